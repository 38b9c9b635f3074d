"""Builds the features and sequences, and joins them with the edges into a slice."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aml_pipeline.batches.slices import PADDING, Sequences, Slice
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.features.table import Feature, FeatureTable
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.steps.cases import EDGES, FACTS, PARENTS, CaseTable
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.split import VISIBLE, SplitCases
from aml_pipeline.steps.step import Step
from aml_pipeline.store.arrays import map_arrays, map_graph, write_arrays
from aml_pipeline.store.outputs import Summary

if TYPE_CHECKING:
    from aml_pipeline.features.ledger.plan import FeaturePlan

_VALUES, _COLUMNS, _SEQUENCES = "features.safetensors", "columns.json", "sequences.safetensors"


def _plan_inputs(run: Run) -> dict[str, Any]:
    return {
        "visible": SplitCases(run).output().digest(VISIBLE),
        "settings": run.settings.model_dump(include={"features", "hindsight"}),
    }


def _fit_plan(run: Run, ledger: Ledger) -> "FeaturePlan":
    from aml_pipeline.features.ledger.build import fit_plan

    until = SplitCases(run).visible()["until"]
    return fit_plan(ledger, until, run.settings.features, microseconds(run.settings.hindsight))


@dataclass(frozen=True)
class Features(Step):
    feature_set: FeatureSet
    code = ("features", "cases")

    @property
    def asset(self) -> str:
        return f"features_{self.feature_set}"

    def inputs(self) -> dict[str, Any]:
        return {"cases": CaseTable(self.run).output().digest()} | _plan_inputs(self.run)

    def build(self, folder: Path) -> Summary:
        cases = CaseTable(self.run)
        table = self._of_nodes(cases) if cases.unit == "node" else self._of_ledger(cases, folder)
        write_arrays(folder / _VALUES, {"values": table.values})
        (folder / _COLUMNS).write_text(json.dumps([asdict(column) for column in table.columns]))
        families = ", ".join(dict.fromkeys(column.family for column in table.columns))
        return {"cases": len(table.values), "features": len(table.columns), "families": families}

    def _of_nodes(self, cases: CaseTable) -> FeatureTable:
        output, rows = cases.output(), cases.rows()
        local = output.json(FACTS)["local"]
        given = (
            rows.select(pl.selectors.by_name(local)) if self.feature_set == "lf" else rows
        ).collect()
        values, names = given.to_numpy(order="c"), given.columns
        if self.feature_set == "af" and self.run.settings.source.format != "elliptic":
            from aml_pipeline.features.graph import neighbour_aggregates

            graphs = map_graph(output.path(EDGES)), map_graph(output.path(PARENTS))
            added, added_names = neighbour_aggregates(values[:, : len(local)], local, *graphs)
            values, names = np.hstack([values, added]), names + added_names
        family = dict.fromkeys(local, "local")
        phrases = (name.replace("{", "{{").replace("}", "}}") + " is {value}" for name in names)
        columns = zip(names, phrases, strict=True)
        return FeatureTable(
            values, [Feature(n, family.get(n, "neighbours"), p) for n, p in columns]
        )

    def _of_ledger(self, cases: CaseTable, folder: Path) -> FeatureTable:
        from aml_pipeline.features.ledger.build import account_features, payment_features

        ledger, local_only = cases.ledger(), self.feature_set == "lf"
        plan = _fit_plan(self.run, ledger)
        (folder / "plan.json").write_text(plan.model_dump_json())
        if cases.unit == "payment":
            return payment_features(ledger, plan, range(len(ledger)), local_only)
        return account_features(ledger, plan, cases.table(), local_only)

    def digest(self) -> list[str]:
        """Of all that `load` reads."""
        edges = CaseTable(self.run).output().digest(EDGES)
        return [self.output().digest(), edges, SplitCases(self.run).output().digest(VISIBLE)]

    def load(self) -> Slice:
        """Every case, as a target."""
        values = map_arrays(self.output().path(_VALUES))["values"]
        names = tuple(column["name"] for column in self.output().json(_COLUMNS))
        edges = map_graph(CaseTable(self.run).output().path(EDGES))
        return Slice(values, names, edges, np.arange(len(values)))

    def load_visible(self) -> Slice:
        """Only the cases that may shape a model."""
        return self.load().head(SplitCases(self.run).visible()["count"])


class CaseSequences(Step):
    asset = "sequences"
    code = ("features", "cases")

    def inputs(self) -> dict[str, Any]:
        cases, settings = CaseTable(self.run), self.run.settings
        return {
            "cases": cases.output().digest(),
            "shape": [settings.transformer.length, settings.cases.look_back],
            "tokens": _plan_inputs(self.run) if cases.unit == "account" else None,
        }

    def build(self, folder: Path) -> Summary:
        sequences = self._sequences(CaseTable(self.run), self.run.settings.transformer.length)
        write_arrays(folder / _SEQUENCES, sequences.to_arrays())
        tokens = np.count_nonzero(sequences.indices != PADDING)
        return {"mean_length": round(tokens / len(sequences.indices), 2)}

    def _sequences(self, cases: CaseTable, length: int) -> Sequences:
        from aml_pipeline.features import sequences

        if cases.unit == "node":
            parents = map_graph(cases.output().path(PARENTS))
            return sequences.node_sequences(cases.table("time")["time"].to_numpy(), parents, length)
        ledger = cases.ledger()
        if cases.unit == "payment":
            look_back = microseconds(self.run.settings.cases.look_back)
            return sequences.payment_sequences(ledger, length, look_back)
        from aml_pipeline.features.ledger.build import payment_features

        tokens = payment_features(ledger, _fit_plan(self.run, ledger), range(len(ledger)), True)
        return replace(
            sequences.account_sequences(ledger, cases.load(), length), tokens=tokens.values
        )

    def load(self) -> Sequences:
        return Sequences.from_arrays(map_arrays(self.output().path(_SEQUENCES)))
