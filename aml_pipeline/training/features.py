"""Builds the features and sequences, and joins them with the edges into a slice."""

import json
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aml_pipeline.cases.slicing import even_slices
from aml_pipeline.engine.arrays import (
    create_arrays,
    map_arrays,
    map_graph,
    map_table,
    write_arrays,
    write_rows,
)
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Step
from aml_pipeline.features.table import Feature, FeatureTable
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.parties import CustomersFile
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.tensors.slices import PADDING, Sequences, Slice
from aml_pipeline.tracking.children import track_all
from aml_pipeline.training.cases import EDGES, CaseTable
from aml_pipeline.training.exchange_rates import exchange_rates
from aml_pipeline.training.split import VISIBLE, SplitCases

if TYPE_CHECKING:
    from aml_pipeline.features.ledger.plan import FeaturePlan

PLAN = "plan.json"
_VALUES, _COLUMNS, _SEQUENCES = "features.safetensors", "columns.json", "sequences.safetensors"


def _customers_file(run: Run) -> CustomersFile | None:
    source = run.settings.source
    return source.customers if isinstance(source, PaymentsSource) else None


def _plan_inputs(run: Run) -> dict[str, Any]:
    known = _customers_file(run)
    return {
        "visible": SplitCases(run).output().digest(VISIBLE),
        "settings": run.settings.model_dump(include={"features", "hindsight"}),
        "rates": exchange_rates(run),
        "customers": known and known.model_dump(include={"attributes", "turnover", "peers"}),
    }


def _fit_plan(run: Run) -> "FeaturePlan":
    from aml_pipeline.features.ledger.build import fit_plan
    from aml_pipeline.features.ledger.customers.review import fit_customer_plan

    until = SplitCases(run).visible()["until"]
    ledger = CaseTable(run).ledger(last=until - 1)
    settings = run.settings.features.model_copy(update={"exchange_rates": exchange_rates(run)})
    plan = fit_plan(ledger, until, settings, microseconds(run.settings.hindsight))
    recipe = CaseTable(run).recipe()
    if recipe.unit != "customer" and not recipe.knows_customers:
        return plan
    cases = CaseTable(run).table().head(SplitCases(run).visible()["count"])
    customers = fit_customer_plan(
        cases, recipe.periods, _customers_file(run), settings.max_categories
    )
    return plan.model_copy(update={"customers": customers})


@dataclass(frozen=True)
class Features(Step):
    feature_set: FeatureSet

    @property
    def asset(self) -> str:
        return f"features_{self.feature_set}"

    def inputs(self) -> dict[str, Any]:
        return {"cases": CaseTable(self.run).output().digest()} | _plan_inputs(self.run)

    def build(self, folder: Path) -> Summary:
        cases = CaseTable(self.run)
        count = cases.output().summary["cases"]
        plan = _fit_plan(self.run) if cases.kind.has_ledger else None
        if plan and cases.kind.is_payment:
            columns = self._write_in_slices(folder / _VALUES, plan, count)
        else:
            columns = self.run.dispatch("cpu", self._write_whole, folder / _VALUES, plan, count)
        (folder / _COLUMNS).write_text(json.dumps([asdict(column) for column in columns]))
        (folder / PLAN).write_text(plan.model_dump_json() if plan else "null")
        families = ", ".join(dict.fromkeys(column.family for column in columns))
        return {"cases": count, "features": len(columns), "families": families}

    def _write_whole(self, path: Path, plan: "FeaturePlan | None", count: int) -> list[Feature]:
        data = CaseTable(self.run).data()
        table = kind_of(data.recipe).features(data, plan, self.feature_set == "lf", range(count))
        write_arrays(path, {"values": table.values, "times": data.cases.table["time"].to_numpy()})
        return table.columns

    def _write_in_slices(self, path: Path, plan: "FeaturePlan", count: int) -> list[Feature]:
        blank, times = self._of_payments(plan, range(0)), CaseTable(self.run).table("time")["time"]
        create_arrays(path, {"values": blank.values, "times": times.to_numpy()}, count)
        write_rows(path, {"times": times.to_numpy()}, 0)
        slices = even_slices(count, self.run.settings.slice_cases)
        write = partial(self.run.dispatch, "cpu", self._write_slice, path, plan)
        track_all(self.run, f"{self.asset}, slices", slices, write)
        return blank.columns

    def _write_slice(self, path: Path, plan: "FeaturePlan", rows: range) -> None:
        write_rows(path, {"values": self._of_payments(plan, rows).values}, rows.start)

    def _of_payments(self, plan: "FeaturePlan", rows: range) -> FeatureTable:
        from aml_pipeline.features.ledger.build import payment_features

        local_only = self.feature_set == "lf"
        before, after = (0, 0) if local_only else (plan.look_back, plan.hindsight)
        ledger, own = CaseTable(self.run).ledger_around(rows, before, after)
        return payment_features(ledger, plan, own, local_only)

    def columns(self) -> list[Feature]:
        return [Feature(**column) for column in self.output().json(_COLUMNS)]

    def digest(self) -> list[str]:
        """Of all that `load` reads."""
        edges = CaseTable(self.run).output().digest(EDGES)
        return [self.output().digest(), edges, SplitCases(self.run).output().digest(VISIBLE)]

    def load(self) -> Slice:
        """Every case, as a target."""
        path = self.output().path(_VALUES)
        values, times = map_table(path, "values"), map_arrays(path)["times"]
        names = tuple(column.name for column in self.columns())
        edges = map_graph(CaseTable(self.run).output().path(EDGES))
        return Slice(values, names, edges, np.arange(len(values)), times=times)

    def load_visible(self) -> Slice:
        """Only the cases that may shape a model."""
        return self.load().head(SplitCases(self.run).visible()["count"])


class CaseSequences(Step):
    asset = "sequences"

    def inputs(self) -> dict[str, Any]:
        cases, settings = CaseTable(self.run), self.run.settings
        return {
            "cases": cases.output().digest(),
            "length": settings.transformer.length,
            "tokens": _plan_inputs(self.run) if cases.kind.is_party else None,
        }

    def build(self, folder: Path) -> Summary:
        cases, path = CaseTable(self.run), folder / _SEQUENCES
        count = cases.output().summary["cases"]
        if cases.kind.is_payment:
            create_arrays(path, self._of_payments(range(0)).to_arrays(), count)
            write = partial(self.run.dispatch, "cpu", self._write_slice, path)
            slices = even_slices(count, self.run.settings.slice_cases)
            tokens = sum(track_all(self.run, "sequences, slices", slices, write))
        else:
            tokens = self.run.dispatch("cpu", self._write_whole, path)
        return {"mean_length": round(tokens / count, 2)}

    def _write_whole(self, path: Path) -> int:
        data = CaseTable(self.run).data()
        plan = _fit_plan(self.run) if CaseTable(self.run).kind.is_party else None
        sequences = kind_of(data.recipe).sequences(data, plan, self.run.settings.transformer.length)
        write_arrays(path, sequences.to_arrays())
        return int(np.count_nonzero(sequences.indices != PADDING))

    def _write_slice(self, path: Path, rows: range) -> int:
        sequences = self._of_payments(rows)
        write_rows(path, sequences.to_arrays(), rows.start)
        return int(np.count_nonzero(sequences.indices != PADDING))

    def _of_payments(self, rows: range) -> Sequences:
        from aml_pipeline.features.sequences import payment_sequences

        cases = CaseTable(self.run)
        look_back = microseconds(cases.recipe().links.look_back)
        ledger, own = cases.ledger_around(rows, look_back, 0)
        found = payment_sequences(ledger, self.run.settings.transformer.length, look_back, own)
        # From rows of this stretch to rows of the whole ledger.
        np.add(found.indices, rows.start - own.start, found.indices, where=found.indices != PADDING)
        return found

    def load(self) -> Sequences:
        return Sequences.from_arrays(map_arrays(self.output().path(_SEQUENCES)))
