"""A ledger's label column as today's settings read it, also where its file has gone."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from aml_pipeline.ledger.contents import Page
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.spelling import label_spelling
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.matching import compacted
from aml_pipeline.sources.overlap import RANK
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.payments import DOUBTFUL, LABEL_COLUMNS, LABEL_TEXT
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.side_labels import labels_of_payments
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.sources.values.labels import read_labels


def label_rows(ledger: LedgerVersion, source: LedgerSource) -> Iterator[pl.DataFrame]:
    """The labels of the payments that stand and of the rows that those replaced, page by page.

    The versions of one id come together, so the few that lie on several pages come last. So do
    the two bookings of a payment.
    """
    ranks = {batch.number: rank for rank, batch in enumerate(ledger.contents.batches)}
    pages = ledger.contents.pages
    pairs = ledger.pairs(pages if source.columns.label else []).collect()
    scattered = pl.concat(
        [pairs["id"], pairs["payment"], *(_scattered_ids(ledger, [page]) for page in pages)]
    )
    is_scattered, last = pl.col("id").is_in(scattered.implode()), [_rows_of(ledger, [])]
    for page in pages:
        rows = _rows_of(ledger, [page])
        if len(scattered):
            last.append(compacted(rows.filter(is_scattered)))
            rows = rows.filter(~is_scattered)
        yield _as_of_today(rows, ledger, ranks, source)
    rows = _as_of_today(pl.concat(last), ledger, ranks, source)
    yield labels_of_payments(rows, pairs) if len(pairs) else rows


def _rows_of(ledger: LedgerVersion, pages: list[Page]) -> pl.DataFrame:
    rows = ledger.every_row(pages).filter(pl.col(RULE).is_null())
    return rows.select("id", "time", "tie", *LABEL_COLUMNS, "file", "line", BATCH).collect()


def _scattered_ids(ledger: LedgerVersion, pages: list[Page]) -> pl.Series:
    """The ids of the replaced rows here whose payment stands elsewhere."""
    replaced = ledger.aside(pages).filter(pl.col(RULE).is_null()).select("id").collect()
    if replaced.is_empty():
        return replaced["id"]
    return replaced.join(ledger.standing(pages).select("id").collect(), "id", "anti")["id"]


def _as_of_today(
    rows: pl.DataFrame, ledger: LedgerVersion, ranks: dict[int, int], source: LedgerSource
) -> pl.DataFrame:
    rows = rows.with_columns(rows[BATCH].replace_strict(ranks, return_dtype=pl.Int32).alias(RANK))
    spellings = {number: ledger.batches[number].label_spelling for number in rows[BATCH].unique()}
    outdated = {
        number: then for number, then in spellings.items() if then != label_spelling(source)
    }
    parts = [rows.filter(~pl.col(BATCH).is_in(outdated)).drop(LABEL_TEXT)]
    for number, then in sorted(outdated.items()):
        parts.append(_read_again(rows.filter(pl.col(BATCH) == number), then, source))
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
