"""Labels: 1 illicit, 0 licit, null unknown."""

from collections.abc import Mapping

import polars as pl

from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import LABEL_SCHEMA
from aml_pipeline.sources.values.text import holds_value, per_distinct

_ILLICIT = ["1", "true", "t", "yes", "y", "illicit", "suspicious", "fraud", "laundering", "sar"]
_LICIT = ["0", "false", "f", "no", "n", "licit", "normal", "legitimate"]
USUAL_MEANINGS = dict.fromkeys(_ILLICIT, 1) | dict.fromkeys(_LICIT, 0)
_UNKNOWN = ["unknown", "unlabelled", "unlabeled", "?"]


def read_labels(
    table: RawTable,
    column: str,
    missing: str = "unknown",
    meanings: Mapping[str, int] = USUAL_MEANINGS,
) -> pl.Series:
    """The user's `illicit_values`, `licit_values` and `unknown_values` come before `meanings`."""
    spelling = table.spelling
    declared = dict.fromkeys(_plain_words(spelling.licit_values), 0)
    declared |= dict.fromkeys(_plain_words(spelling.illicit_values), 1)
    declared_unknown = _plain_words(spelling.unknown_values)
    meanings = {**meanings, **declared}
    meanings = {word: label for word, label in meanings.items() if word not in declared_unknown}
    words = per_distinct(table.text(column), _plain)
    labels = words.replace_strict(meanings, default=None, return_dtype=pl.Int8)
    unread = labels.is_null() & words.is_not_null()
    unknown_words = _UNKNOWN + declared_unknown
    unknown = per_distinct(words, lambda words: words.is_in(unknown_words) | ~holds_value(words))
    fix = "correct it, or list it in `illicit_values`, `licit_values` or `unknown_values`"
    table.reject("label", column, unread & ~unknown, f"not a known label; {fix}")
    if missing == "licit":
        # The tables cannot hold "unknown" then, and unknown is not licit.
        fix = "correct it, or set `missing_label` and `labels.missing` to unknown"
        table.reject("label", column, unread, f"unknown, though missing labels are licit; {fix}")
    return labels


def label_table(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a known label, in LABEL_SCHEMA. Only an illicit one has a typology."""
    absent = {name: pl.lit(None) for name in LABEL_SCHEMA if name not in rows.columns}
    present = [name for name in LABEL_SCHEMA if name in rows.columns]
    labels = rows.select(present).drop_nulls("label").with_columns(**absent)
    labels = labels.select(LABEL_SCHEMA.names()).cast(LABEL_SCHEMA)
    return labels.with_columns(typology=pl.when(pl.col("label") == 1).then("typology"))


def _plain_words(words: list[str]) -> list[str]:
    return _plain(pl.Series(words, dtype=pl.String)).to_list()


def _plain(words: pl.Series) -> pl.Series:
    return words.str.normalize("NFKC").str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "${1}")
