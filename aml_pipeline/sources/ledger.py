"""Any ledger: files of payments, with labels in a column or in files of their own."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.sources import (
    BookingsSource,
    LedgerColumns,
    LedgerSource,
    PaymentsSource,
)
from aml_pipeline.sources import attributes
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.booking_signs import refuse_bookings
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.exports import number_exports
from aml_pipeline.sources.files import find_tables, listed_files
from aml_pipeline.sources.label_file import find_label_paths
from aml_pipeline.sources.layout import LedgerFormat
from aml_pipeline.sources.ledger_labels import LedgerLabels
from aml_pipeline.sources.loose_bookings import refuse_unsigned, split_off_strangers
from aml_pipeline.sources.loose_parties import read_parties
from aml_pipeline.sources.matching import without_rows
from aml_pipeline.sources.overlap import RANK, replaced_rows
from aml_pipeline.sources.parties import Parties
from aml_pipeline.sources.payment_ids import make_ids
from aml_pipeline.sources.payment_reader import Parsed, PaymentReader
from aml_pipeline.sources.payments import LABEL_COLUMNS, without_labels
from aml_pipeline.sources.rule_alerts import find_rule_paths
from aml_pipeline.sources.side_labels import labels_of_payments
from aml_pipeline.sources.sides import Sides
from aml_pipeline.sources.tables import BATCH, REJECTED_SCHEMA, Facts, Tables


def as_ledger(source: PaymentsSource, columns: LedgerColumns, text: list[str]) -> LedgerSource:
    """A known layout's settings, as if the user had mapped its columns. `text` are attributes."""
    shared = {name: getattr(source, name) for name in PaymentsSource.model_fields}
    return LedgerSource.model_construct(
        **shared, columns=columns, attributes=text, text_attributes=text
    )


def fixed_ledger(columns: LedgerColumns, attributes: list[str]) -> LedgerFormat:
    """The format of a ledger whose columns are always these. Its attributes are text."""
    header = [*columns.time, *columns.sender, *attributes]
    return LedgerFormat(lambda source: as_ledger(source, columns, attributes), header)


def other_files(layout: LedgerFormat, source: PaymentsSource) -> list[Path]:
    """The files that may share the payments' folder and hold none."""
    return [*layout.notes(source, False), *listed_files(source.apart_from(source))]


def label_files(layout: LedgerFormat, source: PaymentsSource) -> list[Path]:
    """The files that only training reads, which include the rules' alerts."""
    rules = find_rule_paths(source)
    return [*layout.notes(source, True), *find_label_paths(source.labels), *rules]


def read_ledger(
    layout: LedgerFormat,
    source: PaymentsSource,
    labels: bool = True,
    files: Sequence[Path] | None = None,
    conventions: Conventions | None = None,
    parties: Parties | None = None,
) -> Tables:
    """Reads files into memory and stores nothing. A run reads its dataset's ledger instead."""
    if files is None:
        tables = find_tables(source.path, but=other_files(layout, source))
    elif files:
        tables = [table for path in files for table in find_tables(path.absolute())]
    else:
        raise UserError("No payment files were given. Name at least one.")
    parties, unread = (
        read_parties(source) if parties is None else (parties, REJECTED_SCHEMA.to_frame())
    )
    mapped = layout.mapped(source)
    if labels:
        refuse_bookings(tables, mapped)
    mapped = mapped if labels else without_labels(mapped)
    # Files that are named by hand follow a ledger's conventions only where they leave them open.
    as_written = range(len(tables)) if conventions else ()
    conventions = conventions.model_copy(deep=True) if conventions else Conventions()
    reader = PaymentReader(mapped, conventions, layout.mend, as_written)
    parsed = list(reader.read(enumerate(tables)))
    if trouble := reader.unlabelled | reader.refused:
        raise trouble[min(trouble)]
    rows, rejected = _join(parsed, mapped, conventions, number_exports(tables))
    if isinstance(mapped, BookingsSource):
        refuse_unsigned(rows, mapped, is_whole=files is None)
        rows, strangers = split_off_strangers(rows, mapped, parties.get("accounts"))
        rejected = pl.concat([rejected, strangers])
    unpublished = pl.selectors.by_name(RANK, *LABEL_COLUMNS)
    payments = without_rows(rows.drop(unpublished), replaced_rows(rows))
    payments = with_account_ids(payments.lazy(), parties.get("accounts")).collect()
    merger, beside = LedgerLabels(mapped, conventions.dated, parties), dict(parties)
    if isinstance(mapped, BookingsSource):
        sides = Sides.of(payments, parties.get("accounts"), microseconds(mapped.pairing_window))
        beside |= {"bookings": payments, "pairs": sides.pairs}
        merger.name_payments(payments.lazy(), sides.pairs)
        payments, rows = sides.payments(), labels_of_payments(rows, sides.pairs)
    found = merger.tables(payments, merger.of_column(rows), pl.concat([rejected, unread]))
    found.frames.update(beside)
    found.facts.counts["files"] = len(tables)
    if not labels:
        return Tables(found.frames, Facts(found.facts.clock, mapped.labelled))
    return layout.annotate(source, found)


def _join(
    parsed: Iterable[Parsed], source: LedgerSource, conventions: Conventions, exports: list[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sound rows in the order of their files, each with an id, and the rejected ones."""
    rows = pl.concat(some.payments for some in parsed).sort(BATCH, "line")
    rejected = pl.concat(some.rejected for some in parsed).sort(BATCH, "line").drop(BATCH)
    if not source.columns.id:
        rows = rows.with_columns(make_ids(rows, pl.Series(exports).gather(rows[BATCH])))
    attributes.settle(conventions, attributes.tally(rows, source.attributes))
    numeric = attributes.numeric_attributes(source, conventions)
    strays = attributes.stray_words(rows, numeric)
    rows = without_rows(rows, strays["index"]).rename({BATCH: RANK})
    typed = attributes.with_one_reading(rows.lazy(), numeric).collect()
    return typed, pl.concat([rejected, strays.drop("index")])


FORMAT = LedgerFormat(lambda source: source)
