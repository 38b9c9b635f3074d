"""Which cases an audit draws: a simple random sample from each band of scores.

The flagged cases get a fixed share of the sample. The rest is split two ways. One part follows the
line, where misses are likeliest. The other is spread evenly, because the least chance that any case
has decides how many misses can hide from the audit, and so how wide recall's interval is.
"""

import numpy as np
import polars as pl

from aml_pipeline.errors import UserError

_FLAGGED_SHARE, _NEAR_SHARE, _EVEN_SHARE = 0.12, 0.15, 0.73
_DISPUTED_SHARE = 0.5  # on top of those three, which shrink to make room
_BAND_GROWTH = 3  # each band below the line ends this many times as far from it as the one before
_DRAWS_PER_BAND = 20  # a smaller sample has fewer bands
_MOST_BANDS = 5


def draw(cases: pl.DataFrame, size: int, rng: np.random.Generator) -> pl.DataFrame:
    """Adds `stratum`, `chance` and `drawn`. The order of the rows plays no part.

    `cases` has case_id, score, flagged, alerted and disputed. A disputed case is one about which a
    shadow challenger disagrees with the champion. Such cases get strata of their own, by whether
    the champion alerted them, and a higher chance than the others of their band.
    """
    cases = cases.sort("flagged", "score", "case_id", descending=[True, True, False])
    cases = cases.with_columns(band=_bands(cases["flagged"].to_numpy(), size))
    key = pl.struct("band", "disputed", pl.col("alerted") & pl.col("disputed"))
    cases = cases.with_columns(stratum=key.rank("dense").cast(pl.Int32) - 1, claim=_claims())
    strata = cases.group_by("stratum").agg(pl.len(), pl.sum("claim")).sort("stratum")
    if size < len(strata):
        raise UserError(f"--size must be at least {len(strata)}, for every case to have a chance.")
    sizes = strata["len"].cast(pl.Int64).to_numpy()
    counts = _allocate(min(size, len(cases)), sizes, strata["claim"].to_numpy())
    stratum, drawn = cases["stratum"].to_numpy(), np.zeros(len(cases), bool)
    for number, count in enumerate(counts):
        drawn[rng.choice(np.flatnonzero(stratum == number), count, replace=False)] = True
    return cases.drop("band", "claim").with_columns(chance=(counts / sizes)[stratum], drawn=drawn)


def _bands(flagged: np.ndarray, size: int) -> np.ndarray:
    """The band of each case, from the highest score down. The flagged ones have two."""
    above, count = int(flagged.sum()), min(size // _DRAWS_PER_BAND, _MOST_BANDS)
    below = len(flagged) - above
    first = min(max(above // 2, size // 10), below // _BAND_GROWTH**2)
    ends = first * _BAND_GROWTH ** np.arange(count - 1)
    starts = [above // 2 if count > 1 else 0, above, *(above + ends[ends <= below // 2])]
    return np.searchsorted(starts, np.arange(len(flagged)), "right")


def _claims() -> pl.Expr:
    """Each case's claim on the sample. Chances are in proportion, as far as 1."""
    flagged, disputed = pl.col("flagged"), pl.col("disputed")
    nearness = 1 / pl.len().over("band")  # which gives each band as much as any other
    shares = [
        (_FLAGGED_SHARE, flagged),
        (_NEAR_SHARE, ~flagged * nearness),
        (_EVEN_SHARE, pl.repeat(1.0, pl.len())),
        (_DISPUTED_SHARE, disputed),
    ]
    return pl.sum_horizontal((share * part / part.sum()).fill_nan(0) for share, part in shares)


def _allocate(total: int, sizes: np.ndarray, claims: np.ndarray) -> np.ndarray:
    """How many to draw from each stratum: at least one, and in proportion to its claim.

    These are seats by the method of Sainte-Laguë, where no stratum gets more than it has cases.
    """
    stratum = np.repeat(np.arange(len(sizes)), np.minimum(sizes, total))
    seats_before = np.arange(len(stratum)) - np.searchsorted(stratum, stratum)
    priority = np.where(seats_before == 0, np.inf, claims[stratum] / (seats_before + 0.5))
    return np.bincount(stratum[np.argsort(-priority, kind="stable")[:total]])
