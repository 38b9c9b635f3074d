"""A ledger's label column as today's settings read it, also where its file has gone."""

from pathlib import Path

import polars as pl

from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.spelling import label_spelling
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.overlap import RANK
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.payments import DOUBTFUL, LABEL_TEXT
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.sources.values.labels import read_labels


def label_rows(ledger: LedgerVersion, source: LedgerSource) -> pl.DataFrame:
    """The labels of the payments that stand, and of the rows that those replaced."""
    contents, today = ledger.contents, label_spelling(source)
    ranks = {batch.number: rank for rank, batch in enumerate(contents.batches)}
    rank = pl.col(BATCH).replace_strict(ranks, return_dtype=pl.Int32).alias(RANK)
    outdated: dict[str, list[int]] = {}
    for batch in contents.batches:
        if batch.label_spelling != today:
            outdated.setdefault(repr(batch.label_spelling), []).append(batch.number)
    columns: list[str | pl.Expr] = ["id", "tie", *LABEL_FIELDS, DOUBTFUL, "file", "line", rank]
    replaced = ledger.aside().filter(pl.col(RULE).is_null())
    rows = pl.concat([ledger.standing(), replaced], how="diagonal")
    is_outdated = pl.col(BATCH).is_in([n for numbers in outdated.values() for n in numbers])
    parts = [rows.filter(~is_outdated).select(columns).collect(engine="streaming")]
    for numbers in outdated.values():
        old = rows.filter(pl.col(BATCH).is_in(numbers)).select(*columns, LABEL_TEXT).collect()
        parts.append(_read_again(old, ledger.batches[numbers[0]].label_spelling, source))
    return pl.concat(parts)


def _read_again(rows: pl.DataFrame, then: dict, source: LedgerSource) -> pl.DataFrame:
    """A column that was not read then is unknown. The label's text gets today's meaning."""
    columns = source.columns
    changed = [name for name in LABEL_FIELDS if then.get(name) != getattr(columns, name)]
    rows = rows.with_columns(pl.lit(None, rows[name].dtype).alias(name) for name in changed)
    if "label" in changed or not columns.label:
        return rows.drop(LABEL_TEXT).with_columns(pl.lit(bool(columns.label)).alias(DOUBTFUL))
    lines = pl.int_range(len(rows), eager=True)
    table = RawTable(DataFile(Path(), ""), source, None, rows.select(LABEL_TEXT), lines)
    labels = read_labels(table, LABEL_TEXT, source.missing)
    # These rows had no label column, or may have had a date that could not be read.
    lacks_date = pl.col("known_at").is_null() & bool(columns.known_at)
    is_unread = ~table.sound() | (pl.col(DOUBTFUL) & (pl.col(LABEL_TEXT).is_null() | lacks_date))
    rows = rows.with_columns(is_unread.alias(DOUBTFUL), label=pl.when(~is_unread).then(labels))
    return rows.drop(LABEL_TEXT)
