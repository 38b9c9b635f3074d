"""How cases are linked to one another."""

from pydantic import Field

from aml_pipeline.settings.base import Duration, Section


class CaseSettings(Section):
    """The edges between cases."""

    max_neighbours: int = Field(
        500, ge=1, le=10_000, description="The most neighbours that a node or an account keeps."
    )
    recent_payments: int = Field(
        2, ge=1, description="The payments that a payment links to, per account and direction."
    )
    look_back: Duration = Field(
        "30d", description="How far back a payment's edges and sequence reach."
    )
