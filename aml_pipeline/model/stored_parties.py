"""A ledger's accounts, owners and customers, as one model was trained to read them."""

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card
from aml_pipeline.settings.parties import PARTY_TABLES
from aml_pipeline.sources.parties import Parties
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.party_links import accounts_in_doubt, unheld_accounts, unheld_sides

_REPAIR = "Put it back until a model that was trained without it is promoted."


def parties_for(card: Card, ledger: LedgerVersion | None) -> Parties:
    """Tables and attributes that were declared after its training are left out."""
    refuse_missing_parties(card, ledger)
    roles = _roles(card)
    if not ledger or not roles:
        return {}
    customers = card.source.get("customers") or {}
    found = ledger.parties(customers.get("attributes", []), customers.get("text_attributes", []))
    return {role: table for role, table in found.items() if role in ["accounts", *roles]}


def refuse_missing_parties(card: Card, ledger: LedgerVersion | None) -> None:
    roles = _roles(card)
    if roles and not ledger:
        raise UserError(
            f"This model reads the bank's {' and '.join(roles)} from its dataset's ledger, which "
            "was not found. Set AML_STATE to the state folder of the home that trained it."
        )
    stored = ledger.contents.parties if ledger else {}
    if missing := [role for role in roles if role not in stored]:
        raise UserError(
            f"The model was trained with `{missing[0]}`, which aml.yaml no longer has. {_REPAIR}"
        )
    needed = (card.source.get("customers") or {}).get("attributes", [])
    if missing := [name for name in needed if name not in stored["customers"].stored_attributes]:
        raise UserError(
            f"The model was trained with the customers' attribute {missing[0]!r}, which their "
            f"table or `customers.attributes` no longer has. {_REPAIR}"
        )


def refuse_unheld(given: Tables, card: Card) -> None:
    """A customers' model would leave such a payment out of its answer, and say nothing."""
    if card.source.get("unit") != "customer":
        return
    first, last = given["payments"]["time"].sort().gather([0, -1])
    doubted = accounts_in_doubt(given.frames, card.cases.external_accounts, first, last)
    sides = unheld_sides(given["payments"].lazy(), given["owners"], doubted)
    if len(faults := unheld_accounts([sides], given.facts.clock).sort("file", "line")):
        row = faults.row(0, named=True)
        raise UserError(
            f"{row['file']}, line {row['line']}: {row['reason']}. Add its holder to `owners`."
        )


def _roles(card: Card) -> list[str]:
    return [role for role in PARTY_TABLES if card.source.get(role)]
