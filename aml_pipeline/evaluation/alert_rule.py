"""The one rule for which cases are alerted. Every figure, decision and night's alerts follow it."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.settings.operations import AlertSettings
from aml_pipeline.validation.allowance import allowance

PARTIES = ("sender_code", "receiver_code")


def can_alert(columns: Collection[str]) -> pl.Expr:
    """A payment between two external accounts has nobody to be alerted."""
    if PARTIES[0] not in columns:
        return pl.lit(True)
    return pl.any_horizontal(pl.col(PARTIES) != EXTERNAL)


@dataclass(frozen=True)
class AlertRule:
    """A period's alerts are its highest cases that reach the threshold, up to the budget."""

    budget: float  # a count of cases in each period, or a share under 1
    threshold: float | None  # without one, the budget is filled

    @classmethod
    def of(cls, settings: AlertSettings, model_threshold: float) -> "AlertRule":
        if settings.threshold == "model":
            return cls(settings.budget, model_threshold)
        return cls(settings.budget, None if settings.threshold == "none" else settings.threshold)

    def apply(self, cases: pl.DataFrame, alerted_before: Collection[str] = ()) -> pl.DataFrame:
        """Adds `flagged` and `alerted` to the cases of whole periods, with `period` and `score`.

        A case that can raise no alert takes no place in the budget. That is a payment between two
        external accounts, or an account in `alerted_before`. Case order settles ties.
        """
        reaches = pl.lit(True) if self.threshold is None else pl.col("score") >= self.threshold
        competes = reaches & can_alert(cases.columns)
        if alerted_before:
            competes &= ~pl.col("account").is_in(list(alerted_before))
        place = pl.when(competes).then("score").rank("ordinal", descending=True)
        places = allowance(self.budget, pl.len()).ceil()
        cases = cases.with_columns(alerted=(place <= places).fill_null(False).over("period"))
        # Without a threshold, the end of the budget is the only line that there is.
        return cases.with_columns(flagged="alerted" if self.threshold is None else reaches)

    def places(self, cases: int) -> int:
        """How many of a period's cases the budget holds."""
        return int(pl.select(allowance(self.budget, pl.lit(cases)).ceil()).item())

    def __str__(self) -> str:
        top = f"{self.budget * 100:.6g}%" if self.budget < 1 else f"{int(self.budget):,}"
        cut = "" if self.threshold is None else f" that score {self.threshold:.3g} or more"
        return f"the cases among each period's top {top}{cut}"
