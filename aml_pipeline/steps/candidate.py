"""Packs the selected model with all that it needs to score raw rows."""

from pathlib import Path
from typing import Any

import numpy as np

from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.evaluation.metrics import HEADLINE
from aml_pipeline.monitoring.card import Card, describe_source
from aml_pipeline.monitoring.drift import Reference
from aml_pipeline.monitoring.package import Package
from aml_pipeline.monitoring.probe import probe_rows
from aml_pipeline.steps.cases import RECIPE, CaseTable
from aml_pipeline.steps.cells import MODEL
from aml_pipeline.steps.evaluation import Evaluation
from aml_pipeline.steps.features import PLAN, Features
from aml_pipeline.steps.split import FITTED_UNTIL, SplitCases
from aml_pipeline.steps.step import Step
from aml_pipeline.store.outputs import Summary


class Candidate(Step):
    asset = "champion"
    code = ("monitoring",)

    def inputs(self) -> dict[str, Any]:
        return {
            "cell": Evaluation(self.run).selected()[0].output().fingerprint,
            "cases": CaseTable(self.run).output().digest(RECIPE),
            "until": SplitCases(self.run).output().digest(FITTED_UNTIL),
            "source": describe_source(self.run.settings.source),
        }

    def build(self, folder: Path) -> Summary:
        cell, split = Evaluation(self.run).selected()[0], SplitCases(self.run)
        features, data = Features(self.run, cell.feature_set), CaseTable(self.run).data()
        saved, visible = cell.output().path(MODEL), split.visible()["count"]
        detector, scores = load_detector(saved), cell.scores()["scores"][:visible]
        until = split.output().json(FITTED_UNTIL)
        # Counts run low while a ledger's history is short, so the latest cases are the reference.
        recent = np.arange(0 if until is None else visible * 3 // 4, visible)
        card = Card(
            name=cell.run_name,
            source=describe_source(self.run.settings.source),
            cases=data.recipe,
            plan=features.output().json(PLAN),
            features=features.columns(),
            local_only=cell.feature_set == "lf",
            sequence_length=self.run.settings.transformer.length if cell.needs_sequences else None,
            hops=detector.hops,
            threshold=cell.output().summary["threshold"],
            reference=Reference.fit(features.load().features, scores, recent),
            ledger_start=None if data.recipe.unit == "node" else data.rows["time"][0],
        )
        Package(card, detector).save(folder, saved, probe_rows(data, scores))
        return {"recipe": card.name, "threshold": card.threshold, "fitted_until": until}

    def test_figures(self) -> dict[str, float]:
        test = Evaluation(self.run).selected()[1]["test"]
        return {name: test[name] for name in HEADLINE}
