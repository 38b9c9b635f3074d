"""Finds the kind of a dataset's cases."""

from aml_pipeline.cases.build import CaseRecipe, Unit
from aml_pipeline.kinds.accounts import Accounts
from aml_pipeline.kinds.base import CaseKind
from aml_pipeline.kinds.customers import Customers
from aml_pipeline.kinds.nodes import Nodes
from aml_pipeline.kinds.payments import Payments
from aml_pipeline.settings.sources import PaymentsSource, Source

_KINDS: dict[Unit, type[CaseKind]] = {
    "node": Nodes,
    "payment": Payments,
    "account": Accounts,
    "customer": Customers,
}


def kind_of(recipe: CaseRecipe) -> CaseKind:
    return _KINDS[recipe.unit](recipe)


def kind_for(source: Source) -> type[CaseKind]:
    """The kind that the settings ask for, before any case is made."""
    return _KINDS[source.unit if isinstance(source, PaymentsSource) else "node"]
