"""A study's cell. It trains as a run's does, but keeps only its figures."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aml_pipeline.detectors.base import Scorer
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.evaluation.metrics import labelled_figures
from aml_pipeline.reports.tables import percent
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.studies.design import Variant
from aml_pipeline.studies.noise import NoisyFeatures
from aml_pipeline.studies.tail import tail_start
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.cells import DetectorCell
from aml_pipeline.training.features import Features
from aml_pipeline.training.pretraining import KnnGraph, PretrainedEncoder, SliceSource
from aml_pipeline.training.split import SplitCases, parts_file

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun


@dataclass(frozen=True)
class StudyCell(DetectorCell):
    variant: Variant
    study: str
    asset = "study_cells"

    @property
    def run_name(self) -> str:
        return f"{self.variant.name}, {percent(self.ratio)}, seed {self.seed}"

    @property
    def tracking_key(self) -> str:
        """Studies share a cell's output, and each has its own run of it."""
        return value_digest([self.fingerprint, self.study, self.variant.name])

    @property
    def description(self) -> dict[str, Any]:
        protocol = self.run.settings.split.protocol
        return {"variant": self.variant.name, "protocol": protocol} | self.identity

    def tags(self) -> dict[str, Any]:
        return {"study": self.study} | self.description

    def params(self) -> dict[str, Any]:
        noise = {"noise": asdict(self.variant.noise)} if self.variant.noise else {}
        return super().params() | noise | {"knn_features": self.knn_features}

    @property
    def knn_features(self) -> FeatureSet:
        return self.variant.knn_features or self.feature_set

    def _source_of(self, feature_set: FeatureSet) -> SliceSource:
        clean, noise = Features(self.run, feature_set), self.variant.noise
        seed = self.seed if self.run.settings.study.pretrain_per_seed else 0
        return NoisyFeatures(clean, noise, seed) if noise else clean

    @property
    def source(self) -> SliceSource:
        return self._source_of(self.feature_set)

    @property
    def encoder(self) -> PretrainedEncoder | None:
        plain, similar = super().encoder, self.knn_features
        graph = KnnGraph(self.run, similar, other_features=self._source_of(similar))
        return plain and replace(plain, other_features=self.source, other_graph=graph)

    @property
    def _folds(self) -> int:
        return 0

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | self.assessed_on()

    def assessed_on(self) -> dict[str, Any]:
        parts = SplitCases(self.run).output().digest(parts_file(self.seed))
        return {"parts": parts, "tail": tail_start(self.run)}

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        started, budget, device = time.process_time(), self.budget(), self.run.device(self.work)
        model, validation = self.train(budget, reporter, device)
        figures = self.assess(model, budget, validation, folder)
        used = {"labels_used": len(budget.everything), "labels_trained_on": len(budget.train)}
        return figures | used | {"cpu_seconds": time.process_time() - started}

    def score(self, model: Scorer, rows: np.ndarray) -> np.ndarray:
        return self._score(model, rows, "scoring", self.run.device(self.work))

    def assess(
        self, model: Scorer, budget: Budget, validation: np.ndarray | None, folder: Path
    ) -> Summary:
        """The model and its threshold are settled before a test label is read."""
        split, visible = SplitCases(self.run), np.empty(0)
        if budget.cuts_at_prevalence:
            visible = self.score(model, np.arange(split.visible()["count"]))
        threshold = budget.threshold(validation, visible)
        cases = split.parts(self.seed).with_row_index("row")
        test = cases.filter("mature", part="test").drop_nulls("label")
        rows = test["row"].cast(pl.Int64).to_numpy()
        scores = pl.Series(self.score(model, rows))
        test = test.with_columns(score=scores, flagged=scores >= threshold)
        figures = {"threshold": threshold, "test": labelled_figures(test)}
        if (tail := tail_start(self.run)) is not None:
            times = CaseTable(self.run).table("time")["time"].gather(rows)
            figures["without_tail"] = labelled_figures(test.filter(times < tail))
        return figures

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        """Unlike a run's cell, it logs no model."""
        TrackedStep.log_output(self, tracked, replace(output, summary=flat_figures(output.summary)))


def flat_figures(summary: Summary) -> dict[str, Any]:
    """With `test_f1` for `test`'s `f1`, as a run's cells have it in MLflow."""
    flat: dict[str, Any] = {}
    for name, value in summary.items():
        is_part = isinstance(value, dict)
        flat |= {f"{name}_{k}": v for k, v in value.items()} if is_part else {name: value}
    return flat
