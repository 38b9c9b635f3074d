"""What new rows are held to, beside the source's own settings."""

from dataclasses import dataclass
from pathlib import Path

from aml_pipeline.settings.clock import FOREVER


@dataclass(frozen=True)
class Standards:
    max_gap: int  # the longest empty time that may part a row from the ledger
    retention: int | None = None
    rated_currencies: list[str] | None = None  # None where no model says which have a rate
    # Rows from before this time were scored without a ledger, and no currency takes them back.
    scored_until: int = -FOREVER
    suite: Path | None = None  # the user's own expectations
    # A model was trained on this reading, so doubts about the reading itself only warn.
    is_trained: bool = False
    customer_attributes: tuple[str, ...] = ()  # that the models in use were trained with
    needs_holders: bool = False  # whether a payment is scored only as part of a customer's case
