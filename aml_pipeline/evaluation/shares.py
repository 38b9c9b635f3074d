"""A share of cases with its 95% interval, which holds for few cases and for recurring parties."""

from typing import TypedDict

import numpy as np
from scipy.stats import beta

_TAIL = 0.025


class Share(TypedDict):
    count: int
    of: int
    share: float | None  # None where the cases are too few to claim it
    interval: list[float]


def measure_share(hits: np.ndarray, parties: np.ndarray, fewest: int) -> Share:
    """The share of `hits` that are true, with Clopper and Pearson's interval.

    A party's cases tend to be found or missed together, and a handful cannot show how strongly.
    The interval therefore assumes that they always are, and uses Kish's effective number of cases.
    """
    count, cases = int(hits.sum()), len(hits)
    if not cases:
        return Share(count=0, of=0, share=None, interval=[0.0, 1.0])
    sizes = np.unique(parties, return_counts=True)[1]
    effective = cases**2 / float(np.square(sizes, dtype=float).sum())
    true, false = effective * count / cases, effective * (cases - count) / cases
    low = beta.ppf(_TAIL, true, false + 1) if true else 0
    high = beta.ppf(1 - _TAIL, true + 1, false) if false else 1
    share = count / cases if cases >= fewest else None
    return Share(count=count, of=cases, share=share, interval=[float(low), float(high)])
