"""Features and sequences for any kind of case. Training and scoring both come through here."""

from dataclasses import replace

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.features import sequences
from aml_pipeline.features.graph import neighbour_aggregates
from aml_pipeline.features.ledger.build import account_features, payment_features
from aml_pipeline.features.ledger.own_fields import escaped
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.table import Feature, FeatureTable
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.tensors.slices import Sequences


def build_features(
    data: CaseData, plan: FeaturePlan | None, local_only: bool, rows: range
) -> FeatureTable:
    """For the consecutive cases `rows`. A graph needs no plan."""
    if plan is None:
        table = _node_features(data, local_only)
        return replace(table, values=table.values[rows.start : rows.stop])
    if data.recipe.unit == "payment":
        return payment_features(data.ledger, plan, rows, local_only)
    return account_features(data.ledger, plan, data.cases.table[rows.start : rows.stop], local_only)


def _node_features(data: CaseData, local_only: bool) -> FeatureTable:
    local = data.recipe.local_features
    given = data.rows.select(pl.selectors.by_name(local)) if local_only else data.rows
    values, names = given.to_numpy(order="c"), given.columns
    if data.recipe.add_aggregates and not local_only:
        assert data.parents
        own = values[:, : len(local)]
        added, added_names = neighbour_aggregates(own, local, data.cases.edges, data.parents)
        values, names = np.hstack([values, added]), names + added_names
    families = ["local"] * len(local) + ["neighbours"] * (len(names) - len(local))
    columns = zip(names, families, strict=True)
    return FeatureTable(values, [Feature(n, f, f"{escaped(n)} is {{value}}") for n, f in columns])


def build_sequences(data: CaseData, plan: FeaturePlan | None, length: int) -> Sequences:
    """Only accounts need the plan, for their tokens."""
    if data.parents is not None:
        return sequences.node_sequences(data.cases.table["time"].to_numpy(), data.parents, length)
    if data.recipe.unit == "payment":
        look_back = microseconds(data.recipe.links.look_back)
        return sequences.payment_sequences(data.ledger, length, look_back)
    assert plan
    tokens = payment_features(data.ledger, plan, range(len(data.rows)), local_only=True).values
    return replace(sequences.account_sequences(data.ledger, data.cases, length), tokens=tokens)
