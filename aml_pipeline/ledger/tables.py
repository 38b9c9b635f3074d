"""Writes the tables that training reads beside a ledger's payments, a page at a time."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.excerpt import middle_day, telling_labels, telling_payments
from aml_pipeline.ledger.held import IN_SOURCE, held_rows, mendable_batches
from aml_pipeline.ledger.labels import label_rows
from aml_pipeline.ledger.party_faults import party_faults
from aml_pipeline.ledger.party_removal import is_dropped_customer
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import LedgerSource, PaymentsSource
from aml_pipeline.sources.formats import ledger_format, mapped_source
from aml_pipeline.sources.ledger_labels import LedgerLabels
from aml_pipeline.sources.matching import compacted
from aml_pipeline.sources.parties import Parties, known_customers
from aml_pipeline.sources.tables import BATCH, Tables

# What validation reads in place of `payments` and `labels`.
EXCERPTS = {"payments": "telling_payments", "labels": "telling_labels"}
_ROW_GROUP = 250_000  # fixed, so that equal content gives an equal file


def write_label_tables(
    ledger: LedgerVersion, source: PaymentsSource, folder: Path
) -> dict[str, int]:
    """Every canonical table but `payments`, and also `held` and the EXCERPTS. Returns counts."""
    mapped = mapped_source(source).with_default_unit(ledger.contents.reading["time_unit"])
    counts = _count_files(ledger, mapped)
    parties = ledger.parties()
    merger = LedgerLabels(mapped, ledger.contents.conventions.dated, parties)
    if source.labelled == "customer":
        ids = merger.listed["id"]
        is_known = ids.is_in(known_customers(parties).implode())
        merger.listed = merger.listed.filter(is_known | ~is_dropped_customer(ledger, ids))
    if ledger.contents.has_bookings and source.labelled == "payment":
        merger.name_payments(ledger.standing(), ledger.pairs().collect())
    (folder / "parts").mkdir()
    parts, telling = [], []
    for number, rows in enumerate(label_rows(ledger, mapped)):
        own = merger.of_column(rows)
        parts.append(folder / "parts" / f"{number}.parquet")
        own.write_parquet(parts[-1], compression="lz4")
        telling.append(compacted(telling_labels(own, rows, merger.listed["id"])))
    column = pl.concat(telling)
    payments = telling_payments(
        ledger, column["id"], merger.listed["id"], source.labelled == "payment"
    )
    rejected = ledger.unreadable().filter(pl.col(BATCH).is_in(mendable_batches(ledger))).drop(BATCH)
    tables = ledger_format(source).annotate(source, merger.tables(payments, column, rejected))
    labels = pl.concat(
        [pl.scan_parquet(parts, glob=False, hive_partitioning=False), merger.listed.lazy()]
    )
    if ledger_format(source).notes(source, True):
        labels = _with_typologies(labels, tables["labels"])
    labels.sink_parquet(folder / "labels.parquet", compression="lz4", row_group_size=_ROW_GROUP)
    shutil.rmtree(folder / "parts")
    frames = {EXCERPTS.get(name, name): frame for name, frame in tables.frames.items()}
    frames["held"] = held_rows(ledger).select(RULE, "file", "line", "reason", IN_SOURCE)
    if parties:
        frames["party_faults"] = party_faults(ledger)
        counts |= _count_parties(parties)
    counts |= tables.facts.counts
    Tables(frames, replace(tables.facts, counts=counts, middle_time=middle_day(ledger))).save(
        folder
    )
    written = pl.scan_parquet(folder / "labels.parquet", glob=False).select(pl.len()).collect()
    sizes = {name: len(frames[name]) for name in ("rejected", "doubtful", "held")}
    return counts | {"labels": written.item()} | sizes


def _count_files(ledger: LedgerVersion, source: LedgerSource) -> dict[str, int]:
    """A label column that no file has is a mistake in the settings."""
    standing = ledger.contents.standing()
    batches = [batch for batch in ledger.contents.batches if batch.number in standing]
    unlabelled = [batch.no_labels for batch in batches if batch.no_labels and source.columns.label]
    if unlabelled and len(unlabelled) == len(batches):
        raise UserError(unlabelled[0])
    return {
        "payments": ledger.contents.payment_count,
        "files": sum(b.is_current or b.number in standing for b in ledger.contents.batches),
        "files_without_labels": len(unlabelled),
    }


def _count_parties(parties: Parties) -> dict[str, int]:
    counts = {"own_accounts": parties["accounts"]["id"].n_unique()}
    return counts | ({"customers": len(known_customers(parties))} if "owners" in parties else {})


def _with_typologies(labels: pl.LazyFrame, annotated: pl.DataFrame) -> pl.LazyFrame:
    """A format's notes describe only illicit payments, which are all in the excerpt."""
    noted = annotated.drop_nulls("typology").unique("id", keep="first")
    typology = pl.col("id").replace_strict(
        noted["id"], noted["typology"], default=pl.col("typology")
    )
    return labels.with_columns(typology=pl.when(pl.col("label") == 1).then(typology))
