"""Synthetic populations with a known truth, and audits of them."""

from dataclasses import dataclass

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Kind:
    cases: int = 18_000
    illicit: int = 300
    separation: float = 4  # of the illicit cases' scores from the others', in standard deviations
    hidden: float = 0  # the share of illicit cases that score as licit ones do
    flagged: int = 250
    undecidable: int = 0  # cases whose row stays blank; they score between the two classes

    def population(self, seed=0):
        """case_id, score, flagged, alerted, disputed and truth."""
        rng = np.random.default_rng(seed)
        truth = np.zeros(self.cases)
        truth[: self.illicit] = 1
        truth[self.illicit : self.illicit + self.undecidable] = np.nan
        shift = np.nan_to_num(truth, nan=0.6) * self.separation
        shift[: round(self.hidden * self.illicit)] = 0
        cases = pl.DataFrame(
            {
                "case_id": [f"c{number}" for number in rng.permutation(self.cases)],
                "score": rng.normal(shift),
                "truth": pl.Series(truth, nan_to_null=True).cast(pl.Int8),
            }
        )
        is_top = pl.col("score").rank("ordinal", descending=True) <= self.flagged
        return cases.with_columns(flagged=is_top, alerted=is_top, disputed=False)


def true_figures(cases):
    known = cases.drop_nulls("truth")
    return {
        "recall": known.filter(truth=1)["flagged"].mean(),
        "precision": known.filter("flagged")["truth"].mean(),
    }
