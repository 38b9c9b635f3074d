"""The settings of every source format. Other packages import them from here."""

from aml_pipeline.settings.bookings import BookingsSource
from aml_pipeline.settings.graph_sources import EdgeFile, EllipticSource, GraphSource, NodeFile
from aml_pipeline.settings.ledger_sources import (
    AmlworldSource,
    Labelled,
    LedgerColumns,
    LedgerLabelFile,
    LedgerSource,
    LetterCase,
    PaymentsSource,
)
from aml_pipeline.settings.remotes import Table
from aml_pipeline.settings.source_base import LabelFile, Source, Spelling, column_key

__all__ = [
    "SOURCE_TYPES",
    "AmlworldSource",
    "BookingsSource",
    "EdgeFile",
    "EllipticSource",
    "GraphSource",
    "LabelFile",
    "Labelled",
    "LedgerColumns",
    "LedgerLabelFile",
    "LedgerSource",
    "LetterCase",
    "NodeFile",
    "PaymentsSource",
    "Source",
    "Spelling",
    "Table",
    "column_key",
]

# Each format's settings, by the name of its module in `sources`.
SOURCE_TYPES: dict[str, type[Source]] = {
    "elliptic": EllipticSource,
    "graph": GraphSource,
    "ledger": LedgerSource,
    "bookings": BookingsSource,
    "amlworld": AmlworldSource,
    "saml_d": PaymentsSource,
}
