"""Packs the selected model with all that it needs to score raw rows."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.model.card import Card, describe_source
from aml_pipeline.model.coverage import long_gaps
from aml_pipeline.model.package import Package, Scored
from aml_pipeline.model.reference import Reference
from aml_pipeline.monitoring.profiles import with_training_periods
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.training.cases import RECIPE, CaseTable
from aml_pipeline.training.cells import MODEL, Cell
from aml_pipeline.training.ensemble import EnsembleCell
from aml_pipeline.training.evaluation import Evaluation
from aml_pipeline.training.features import PLAN, Features
from aml_pipeline.training.split import FITTED_UNTIL, SplitCases

_PROBED = 12  # cases of each sort


def _probed(scores: np.ndarray) -> np.ndarray:
    """The highest cases and ordinary ones, whose rows a model keeps to check later code."""
    ordinary = np.linspace(0, len(scores) - 1, _PROBED).astype(int)
    return np.union1d(np.argsort(scores)[-_PROBED:], ordinary)


class Candidate(Step):
    asset = "champion"

    @cached_property
    def cell(self) -> Cell:
        """Test labels that are too few to check a model are better spent on fitting it."""
        cell, result = Evaluation(self.run).selected()
        return replace(cell, on_every_label=not result["checked"])

    def train_and_pack(self) -> Output:
        if self.cell.on_every_label:
            members = self.cell.members().values() if isinstance(self.cell, EnsembleCell) else ()
            for cell in (*members, self.cell):
                cell.ensure()
        return self.ensure()

    def inputs(self) -> dict[str, Any]:
        return {
            "cell": self.cell.output().fingerprint,
            "cases": CaseTable(self.run).output().digest(RECIPE),
            "until": SplitCases(self.run).output().digest(FITTED_UNTIL),
            "source": describe_source(self.run.settings.source),
            "period": self.run.settings.period,
        }

    def build(self, folder: Path) -> Summary:
        cell, split, settings = self.cell, SplitCases(self.run), self.run.settings
        features, data = Features(self.run, cell.feature_set), CaseTable(self.run).data()
        saved, visible = cell.output().path(MODEL), split.visible()["count"]
        detector, scores = load_detector(saved), cell.scores()["scores"][:visible]
        test_from, inputs = split.output().json(FITTED_UNTIL), features.load_visible()
        # Counts run low while a ledger's history is short, so the latest cases are the reference.
        recent = np.arange(0 if test_from is None else visible * 3 // 4, visible)
        kind = kind_of(data.recipe)
        card = Card(
            name=cell.run_name,
            source=describe_source(settings.source),
            cases=data.recipe,
            plan=features.output().json(PLAN),
            features=features.columns(),
            local_only=cell.feature_set == "lf",
            sequence_length=settings.transformer.length if cell.needs_sequences else None,
            hops=detector.hops,
            threshold=cell.output().summary["threshold"],
            reference=Reference.fit(inputs.features, scores, recent),
            ledger_start=data.rows["time"][0] if kind.has_ledger else None,
            ledger_gaps=long_gaps(data.rows["time"].to_numpy()) if kind.has_ledger else {},
        )
        training = Scored(data, inputs, scores)
        card = with_training_periods(card, training, microseconds(settings.period))
        Package(card, detector).save(folder, saved, kind.probe(data, _probed(scores)))
        fitted_until = test_from
        if cell.on_every_label and test_from is not None:
            last_labelled = int(cell.budget().everything.rows.max())
            fitted_until = max(test_from, data.cases.table["time"][last_labelled] + 1)
        return {
            "recipe": card.name,
            "threshold": card.threshold,
            "checked": not cell.on_every_label,
            "labels": cell.output().summary["labels_used"],
            "test_from": test_from,
            "fitted_until": fitted_until,
        }
