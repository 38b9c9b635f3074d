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


def read_origins(table: RawTable, column: str | None) -> pl.Series:
    """Null where the cell is blank or the column is not declared, so that it is inferred."""
    words = per_distinct(read_text(table, column), _plain)
    origins = words.replace_strict(_MEANINGS, default=None, return_dtype=pl.String)
    if column:
        reason = (
            "not a known origin; write rules, alerts (for this pipeline's), audit or other, "
            "or leave it empty to have it inferred"
        )
        table.reject("label", column, origins.is_null() & holds_value(words), reason)
    return origins.cast(ORIGIN)


def _plain(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().str.replace_all(r"\b[\s_-]+\b|_", " ")
