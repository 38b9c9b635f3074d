"""SAML-D (Oztas et al. 2023). Its `Laundering_type` gives the label away, so it is the typology."""

from collections.abc import Sequence
from pathlib import Path

from aml_pipeline.settings.sources import LedgerColumns, SamldSource
from aml_pipeline.sources.ledger import as_ledger, read_ledger
from aml_pipeline.sources.tables import Tables

COLUMNS = LedgerColumns.model_validate(
    {
        "time": ["Date", "Time"],
        "sender": "Sender_account",
        "receiver": "Receiver_account",
        "amount": "Amount",
        "currency": "Payment_currency",
        "currency_received": "Received_currency",
        "label": "Is_laundering",
        "typology": "Laundering_type",
    }
)
ATTRIBUTES = ["Payment_type", "Sender_bank_location", "Receiver_bank_location"]


def read_saml_d(
    source: SamldSource, labels: bool = True, files: Sequence[Path] | None = None
) -> Tables:
    return read_ledger(as_ledger(source, COLUMNS, ATTRIBUTES), labels, files)
