"""SAML-D (Oztas et al. 2023). Its `Laundering_type` gives the label away, so it is the typology."""

from aml_pipeline.settings.sources import LedgerColumns
from aml_pipeline.sources.ledger import fixed_ledger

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
FORMAT = fixed_ledger(COLUMNS, ATTRIBUTES)
