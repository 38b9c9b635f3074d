"""The exchange rates that a run's features are given."""

import polars as pl

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.features.ledger.money import UNNAMED
from aml_pipeline.features.ledger.rates import MONEY_COLUMNS, complete_rates
from aml_pipeline.model.archive import Archive
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.split import SplitCases


def exchange_rates(run: Run) -> dict[str, float]:
    """Those of the settings, with any that the training window's conversions leave open."""
    return run.remember(exchange_rates, lambda: _find_rates(run))


def _find_rates(run: Run) -> dict[str, float]:
    given, cases = run.settings.features.exchange_rates, CaseTable(run)
    if not cases.kind.has_ledger:
        return given
    is_visible = pl.col("time") < SplitCases(run).visible()["until"]
    is_conversion = pl.col("currency") != pl.col("currency_received")
    later = cases.rows().filter(~is_visible, is_conversion).select(MONEY_COLUMNS).collect()
    earlier = _earlier_rates(Archive.of(run))
    if later.is_empty() and earlier.keys() <= {*given, UNNAMED}:
        return given  # nothing could be added, so the payments need not be read
    payments = cases.rows().filter(is_visible).select(MONEY_COLUMNS).collect()
    rates = complete_rates(given, payments, earlier, later)
    if rates != given:
        added = ", ".join(f"{name} {rate:.4g}" for name, rate in rates.items() if name not in given)
        run.log(
            f"Exchange rates from an earlier model or the ledger's conversions: {added}. "
            "If they are wrong, set features.exchange_rates."
        )
    return rates


def _earlier_rates(archive: Archive) -> dict[str, float]:
    try:
        version = archive.standing().predecessor
        plan = archive.card(version).plan if version else None
    except CorruptOutputError:
        return {}  # a damaged model must not prevent the training of its successor
    return plan.money.rates if plan else {}
