"""Builds the features and sequences, and joins them with the edges into a slice."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aml_pipeline.batches.slices import PADDING, Sequences, Slice
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.features.table import Feature
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.steps.cases import EDGES, CaseTable
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.split import VISIBLE, SplitCases
from aml_pipeline.steps.step import Step
from aml_pipeline.store.arrays import map_arrays, map_graph, write_arrays
from aml_pipeline.store.outputs import Summary

if TYPE_CHECKING:
    from aml_pipeline.features.ledger.plan import FeaturePlan

PLAN = "plan.json"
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
        from aml_pipeline.features.build import build_features

        data = CaseTable(self.run).data()
        plan = None if data.recipe.unit == "node" else _fit_plan(self.run, data.ledger)
        table = build_features(data, plan, local_only=self.feature_set == "lf")
        times = data.cases.table["time"].to_numpy()
        write_arrays(folder / _VALUES, {"values": table.values, "times": times})
        (folder / _COLUMNS).write_text(json.dumps([asdict(column) for column in table.columns]))
        (folder / PLAN).write_text(plan.model_dump_json() if plan else "null")
        families = ", ".join(dict.fromkeys(column.family for column in table.columns))
        return {"cases": len(table.values), "features": len(table.columns), "families": families}

    def columns(self) -> list[Feature]:
        return [Feature(**column) for column in self.output().json(_COLUMNS)]

    def digest(self) -> list[str]:
        """Of all that `load` reads."""
        edges = CaseTable(self.run).output().digest(EDGES)
        return [self.output().digest(), edges, SplitCases(self.run).output().digest(VISIBLE)]

    def load(self) -> Slice:
        """Every case, as a target."""
        arrays = map_arrays(self.output().path(_VALUES))
        names = tuple(column.name for column in self.columns())
        edges = map_graph(CaseTable(self.run).output().path(EDGES))
        return Slice(arrays["values"], names, edges, np.arange(len(edges)), times=arrays["times"])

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
            "length": settings.transformer.length,
            "tokens": _plan_inputs(self.run) if cases.unit == "account" else None,
        }

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.features.build import build_sequences

        data = CaseTable(self.run).data()
        plan = _fit_plan(self.run, data.ledger) if data.recipe.unit == "account" else None
        sequences = build_sequences(data, plan, self.run.settings.transformer.length)
        write_arrays(folder / _SEQUENCES, sequences.to_arrays())
        tokens = np.count_nonzero(sequences.indices != PADDING)
        return {"mean_length": round(tokens / len(sequences.indices), 2)}

    def load(self) -> Sequences:
        return Sequences.from_arrays(map_arrays(self.output().path(_SEQUENCES)))
