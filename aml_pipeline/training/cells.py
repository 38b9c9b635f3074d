"""A cell: one detector on one feature set, with one label ratio and one seed."""

import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aml_pipeline.cases.slicing import even_slices
from aml_pipeline.detectors.base import Detector, Lesson, Runtime, Scorer
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.engine.arrays import map_arrays, write_arrays
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.evaluation.budgets import Budget, folds
from aml_pipeline.reports.tables import percent
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.layers import flatten
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.settings.registry import DETECTORS, DetectorKind, section_of
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.features import CaseSequences, Features
from aml_pipeline.training.names import detector_asset, detector_work
from aml_pipeline.training.pretraining import ENCODER, PretrainedEncoder, SliceSource
from aml_pipeline.training.self_supervision import encoder_of
from aml_pipeline.training.split import SplitCases, budget_file

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

MODEL, _SCORES = "model", "scores.safetensors"


@dataclass(frozen=True)
class Fitted:
    model: Scorer
    scores: np.ndarray  # of every case
    # Of the held-out labels, or else of the whole budget by cross-validation; never fitted on.
    validation_scores: np.ndarray | None
    device: str = "cpu"


@dataclass(frozen=True)
class Cell(TrackedStep):
    detector: str
    feature_set: FeatureSet
    ratio: float
    seed: int
    # Such a cell also learns from the test part, so it is never evaluated.
    on_every_label: bool = field(default=False, kw_only=True)

    @abstractmethod
    def fit(self, budget: Budget, reporter: Reporter) -> Fitted: ...

    @property
    def asset(self) -> str:
        return detector_asset(self.detector, self.feature_set)

    @property
    def run_name(self) -> str:
        labels = "every label" if self.on_every_label else percent(self.ratio)
        return f"{self.detector}-{self.feature_set} {labels} seed {self.seed}"

    @property
    def identity(self) -> dict[str, Any]:
        names = {"detector": self.detector, "features": self.feature_set}
        return names | {"label_ratio": self.ratio, "seed": self.seed}

    def tags(self) -> dict[str, Any]:
        return super().tags() | self.identity

    def budget(self) -> Budget:
        split = SplitCases(self.run)
        return split.every_label() if self.on_every_label else split.budget(self.ratio, self.seed)

    @property
    def visible_cases(self) -> int:
        """How many of the earliest cases may shape the model."""
        if self.on_every_label:
            return CaseTable(self.run).output().summary["cases"]
        return SplitCases(self.run).visible()["count"]

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        budget = self.budget()
        fitted = self.fit(budget, reporter)
        fitted.model.save(folder / MODEL)
        arrays, precision = {"scores": fitted.scores}, None
        if fitted.validation_scores is not None:
            arrays["validation"] = fitted.validation_scores
            labels = (budget.validation or budget.everything).labels
            precision = Ranking.of(labels, fitted.validation_scores).average_precision
        write_arrays(folder / _SCORES, arrays)
        visible = fitted.scores[: self.visible_cases]
        return {
            "threshold": budget.threshold(fitted.validation_scores, visible),
            "validation_average_precision": precision,
            "labels_used": len(budget.everything),
            "illicit_labels_used": budget.everything.illicit,
            "labels_held_out": len(budget.validation or ()),
            "device": fitted.device,
        }

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        from aml_pipeline.tracking.models import log_model

        super().log_output(tracked, output)
        tracked.set_tags({"model_uri": log_model(tracked, "detector_model.py", output.path(MODEL))})

    @property
    def needs_sequences(self) -> bool:
        return DETECTORS[self.detector].needs_sequences

    @property
    def source(self) -> SliceSource:
        return Features(self.run, self.feature_set)

    def load_slice(self) -> Slice:
        sequences = CaseSequences(self.run).load() if self.needs_sequences else None
        return replace(self.source.load(), sequences=sequences)

    def scores(self) -> dict[str, np.ndarray]:
        return map_arrays(self.output().path(_SCORES))


class DetectorCell(Cell):
    @property
    def kind(self) -> DetectorKind:
        return DETECTORS[self.detector]

    @property
    def work(self) -> Work:
        return detector_work(self.detector)

    @property
    def encoder(self) -> PretrainedEncoder | None:
        return encoder_of(self.run, self.detector, self.feature_set)

    @property
    def _folds(self) -> int:
        """Only the largest ratio competes for selection, so only it is cross-validated."""
        settings = self.run.settings
        return settings.evaluation.folds if self.ratio == max(settings.label_ratios) else 0

    def params(self) -> dict[str, Any]:
        sections = {section_of(self.detector), "split", "hindsight", "label_delay", "cases"}
        sections |= {"pretraining", "knn"} if self.kind.needs_encoder else set()
        sections |= {"features"} if CaseTable(self.run).kind.has_ledger else set()
        return flatten(self.run.settings.model_dump(include=sections)) | self.identity

    def chosen_modules(self) -> list[str]:
        return [self.kind.module]

    def inputs(self) -> dict[str, Any]:
        run, kind, encoder = self.run, self.kind, self.encoder
        split = SplitCases(run).output()
        return self.identity | {
            "options": run.settings.options(self.detector),
            "validation": [self._folds, run.settings.evaluation.refit],
            "budget": split.digest(budget_file(self.ratio, self.seed)),
            "every_label": self.on_every_label and split.fingerprint,
            "cases": self.source.digest(),
            "encoder": encoder and encoder.output().fingerprint,
            "sequences": kind.needs_sequences and CaseSequences(run).output().digest(),
        }

    def train(
        self, budget: Budget, reporter: Reporter, device: str
    ) -> tuple[Scorer, np.ndarray | None]:
        """The model, and its `Fitted.validation_scores`."""
        model = self._learn(
            budget.train, Runtime(device, reporter, self._checkpoint("fit")), budget.validation
        )
        validation: np.ndarray | None = None
        if budget.validation:
            validation = self._score(model, budget.validation.rows, "validation", device)
        elif not self.on_every_label or budget.cuts_by_cross_validation:
            # A model on every label competes with none, so only its threshold needs the folds.
            validation = self._cross_validate(budget.everything, device)
        if budget.validation and (self.run.settings.evaluation.refit or self.on_every_label):
            refitting = self._runtime("refit", device)
            model = self._learn(budget.everything, refitting, stop_after=model.stopped_after)
        return model, validation

    def fit(self, budget: Budget, reporter: Reporter) -> Fitted:
        device = self.run.device(self.work)
        model, validation = self.train(budget, reporter, device)
        started = time.monotonic()
        scores = self._score(model, None, "scoring", device)
        self.run.log(
            f"{self.run_name}: scored {len(scores):,} cases in {time.monotonic() - started:.1f} s"
        )
        return Fitted(model, scores, validation, device)

    def _runtime(self, task: str, device: str) -> Runtime:
        reporter = Reporter(f"{self.run_name}, {task}", self.run.log)
        return Runtime(device, reporter, self._checkpoint(task))

    def _checkpoint(self, task: str) -> Path:
        return self.run.store.checkpoint(self.asset, f"{self.fingerprint}.{task}")

    def _learn(
        self,
        train: Labelled,
        runtime: Runtime,
        validation: Labelled | None = None,
        stop_after: int | None = None,
    ) -> Detector:
        visible = self.load_slice().head(self.visible_cases)
        pretrained = self.encoder.output().path(ENCODER) if self.encoder else None
        lesson = Lesson(visible, train, validation, self.seed, pretrained, stop_after)
        options = self.run.settings.options(self.detector)
        return self.kind.load_class().fit(lesson, options, runtime)

    def _score(self, model: Scorer, rows: np.ndarray | None, task: str, device: str) -> np.ndarray:
        data, runtime = self.load_slice(), self._runtime(task, device)
        rows = data.targets if rows is None else rows

        def score(part: range) -> np.ndarray:
            def progress(done: int, total: int, figures: Mapping[str, float]) -> None:
                runtime.progress(part.start + -(-done * len(part) // total), len(rows), figures)

            targets = rows[part.start : part.stop]
            return model.score(data.aimed_at(targets), replace(runtime, progress=progress))

        parts = even_slices(len(rows), self.run.settings.slice_cases)
        return np.concatenate([score(part) for part in parts])

    def _cross_validate(self, labelled: Labelled, device: str) -> np.ndarray | None:
        scores = np.full(len(labelled), np.nan)
        for number, held in enumerate(folds(labelled, self._folds), 1):
            model = self._learn(labelled[~held], self._runtime(f"fold {number}", device))
            scores[held] = self._score(model, labelled.rows[held], f"fold {number}", device)
        return None if np.isnan(scores).any() else scores
