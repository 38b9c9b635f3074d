"""A ledger as the tables that training reads: its payments with their labels."""

from dataclasses import replace

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.held import IN_SOURCE, held_rows, mendable_batches
from aml_pipeline.ledger.labels import label_rows
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.formats import ledger_format, mapped_source
from aml_pipeline.sources.ledger import labelled_tables
from aml_pipeline.sources.tables import BATCH, Tables


def label_tables(ledger: LedgerVersion, source: PaymentsSource) -> Tables:
    """Every canonical table but `payments`, which are read from the ledger, and also `held`."""
    mapped = mapped_source(source).with_default_unit(ledger.contents.reading["time_unit"])
    standing = ledger.contents.standing()
    batches = [batch for batch in ledger.contents.batches if batch.number in standing]
    unlabelled = [batch.no_labels for batch in batches if batch.no_labels and mapped.columns.label]
    if unlabelled and len(unlabelled) == len(batches):
        raise UserError(unlabelled[0])
    needed = ["id", "sender", "receiver"] if source.labels else ["id"]
    if ledger_format(source).notes(source, True):
        needed = ["id", "time", "sender", "receiver", "amount"]
    payments = ledger.payments().select(needed).collect(engine="streaming")
    rejected = ledger.unreadable().filter(pl.col(BATCH).is_in(mendable_batches(ledger)))
    tables = labelled_tables(
        mapped, payments, label_rows(ledger, mapped), rejected.drop(BATCH), ledger.clock.dated
    )
    tables = ledger_format(source).annotate(source, tables)
    held = held_rows(ledger).select(RULE, "file", "line", "reason", IN_SOURCE)
    counts = {"payments": len(payments), "files": len(batches)} | tables.facts.counts
    facts = replace(tables.facts, counts=counts | {"files_without_labels": len(unlabelled)})
    frames = {name: frame for name, frame in tables.frames.items() if name != "payments"}
    return Tables(frames | {"held": held}, facts)
