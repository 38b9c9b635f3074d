"""A graph's nodes as cases: one for each node, or one for each node and time."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.labels import labels_by_id, labels_by_period
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.cases.table import Cases
from aml_pipeline.features.graph import node_features
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.sequences import node_sequences
from aml_pipeline.features.table import FeatureTable
from aml_pipeline.kinds.base import MOST_EVIDENCE, CaseKind, Evidence, Subject
from aml_pipeline.settings.clock import FOREVER, parse_moment
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.tensors.slices import Sequences

_PROBE_NODES = 400


class Nodes(CaseKind):
    has_ledger = False

    def build(self, tables: Tables, linked: bool = True) -> CaseData:
        nodes = node_cases(tables, self.recipe.links)
        return CaseData(self.recipe, nodes.cases, nodes.features, nodes.parents)

    def labels(self, tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
        if not self.recipe.per_time:
            return labels_by_id(tables, cases.table["case_id"])
        # A node is labelled as an account is, and each of its periods is a single moment.
        return labels_by_period(tables, cases.table.with_columns(start="time"))

    def features(
        self, data: CaseData, plan: FeaturePlan | None, local_only: bool, rows: range
    ) -> FeatureTable:
        table = node_features(data, local_only)
        return replace(table, values=table.values[rows.start : rows.stop])

    def sequences(self, data: CaseData, plan: FeaturePlan | None, length: int) -> Sequences:
        assert data.parents is not None
        return node_sequences(data.cases.table["time"].to_numpy(), data.parents, length)

    def context(self, hops: int) -> int:
        return FOREVER

    def probe(self, data: CaseData, chosen: np.ndarray) -> Tables:
        assert data.parents
        rows = np.union1d(chosen, data.cases.edges.reach(chosen, 2)[:_PROBE_NODES])
        parents = data.parents.take(rows)
        ends = np.stack([parents.indices, rows[parents.owners()]])
        ends = ends[:, np.isin(parents.indices, rows)]
        ids = pl.Series(rows).cast(pl.String)
        frames = {
            "nodes": data.cases.table[rows].select("time", "part", id=ids),
            "features": data.rows[rows],
            "edges": pl.DataFrame({"source": ends[0], "target": ends[1]}).cast(pl.String),
        }
        return Tables(frames, Facts(self.recipe.clock, "node"))

    def subject(self, case_id: str) -> Subject:
        if not self.recipe.per_time:
            return case_id, None, None
        node, _, written = case_id.rpartition("@")
        time = self.recipe.clock.read(parse_moment(written), case_id)
        return node, time, time

    def with_alerted_party(self, cases: pl.DataFrame) -> pl.DataFrame:
        return cases if "account" in cases.columns else cases.with_columns(account="case_id")

    def evidence(self, data: CaseData, plan: FeaturePlan | None, alerted: pl.DataFrame) -> Evidence:
        return partial(self._edges, data)

    def _edges(self, data: CaseData, alert: pl.DataFrame) -> list[dict[str, Any]]:
        assert data.parents
        table, row = data.cases.table, alert["row"][0]
        payers = set(data.parents.take(np.array([row])).indices.tolist())
        names, edges = self.with_alerted_party(table)["account"], []
        for other in data.cases.edges.take(np.array([row])).indices[-MOST_EVIDENCE:].tolist():
            ends = [names[end] for end in ((other, row) if other in payers else (row, other))]
            time = self.recipe.clock.write(table["time"][other])
            known = {"time": time, "sender": ends[0], "receiver": ends[1], "flagged": False}
            edges.append(dict.fromkeys(("id", "amount", "currency")) | known)
        return edges
