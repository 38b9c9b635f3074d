"""A label's origin: what led someone to judge the case."""

import polars as pl

from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import ORIGIN, ORIGINS
from aml_pipeline.sources.values.text import holds_value, per_distinct, read_text

# "alert" alone could be a rule's or a model's, so only the setting's own word, `alerts`, is ours.
_WORDS = {
    "rules": ["rule", "rule alert", "rule alerts", "rule based", "rules engine", "scenario", "tms"],
    "alerts": ["model", "model alert", "model alerts", "our alerts", "ml"],
    "audit": ["audit sample", "random", "random sample", "sample"],
    "other": ["manual", "referral", "tip", "external", "law enforcement", "learning"],
}
_MEANINGS = {word: origin for origin in ORIGINS for word in (origin, *_WORDS[origin])}
ALERT_ID = "alert_id"  # the column that our verdict sheets have
_OUR_ALERT = "^A[0-9a-f]{15}$"


def read_origins(table: RawTable, column: str | None) -> pl.Series:
    """Null where neither `column` nor an id of our alerts tells it, so that it is inferred."""
    words = per_distinct(read_text(table, column), _plain)
    origins = words.replace_strict(_MEANINGS, default=None, return_dtype=pl.String)
    if column:
        reason = (
            "not a known origin; write rules, alerts (for this pipeline's), audit or other, "
            "or leave it empty to have it inferred"
        )
        table.reject("label", column, origins.is_null() & holds_value(words), reason)
    if ALERT_ID in table.cells.columns:
        origins = origins.set(origins.is_null() & _are_our_alerts(table.text(ALERT_ID)), "alerts")
    return origins.cast(ORIGIN)


def _are_our_alerts(ids: pl.Series) -> pl.Series:
    """The rules' outcomes may have ids too. Theirs may be as long, but then are only digits."""
    fits = ids.str.contains(_OUR_ALERT).fill_null(False)
    return fits & ids.filter(fits).str.contains("[a-f]").any()


def _plain(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().str.replace_all(r"\b[\s_-]+\b|_", " ")
