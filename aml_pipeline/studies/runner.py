"""The one runner: from variants to finished cells, each a child of the study's MLflow run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from aml_pipeline.catalog import data_entries
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UnsuitedError, UserError
from aml_pipeline.evaluation.comparison import Result
from aml_pipeline.evaluation.metrics import IS_TESTED, about_test, has_evidence
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.studies.design import Study, Variant
from aml_pipeline.studies.estimate import announcement
from aml_pipeline.studies.variation import pretraining_seeds, vary
from aml_pipeline.tracking.children import track_all
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.features import CaseSequences, Features
from aml_pipeline.training.grid import skipped_budgets
from aml_pipeline.training.origins import case_origins, origins_matter
from aml_pipeline.training.split import SplitCases

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

_PARENT = "mlflow.parentRunId"


@dataclass
class Runner:
    run: Run
    study: Study
    parent: "TrackedRun"
    skipped: dict[str, None] = field(default_factory=dict)  # the reasons, in order
    counts: dict[str, int] = field(default_factory=lambda: {"trained": 0, "reused": 0})
    _runs: dict[str, Run] = field(default_factory=dict)
    _unusable: dict[str, set[tuple[float, int]]] = field(default_factory=dict)  # by protocol
    _unsuited: set[tuple[str, str]] = field(default_factory=set)  # detector and protocol

    @property
    def ratios(self) -> list[float]:
        ratios = sorted(self.run.settings.label_ratios)
        return ratios if self.study.by_ratio else ratios[-1:]

    def cells(
        self,
        variants: Iterable[Variant],
        kind: type[StudyCell] = StudyCell,
        seeds: Sequence[int] = (),
    ) -> list[StudyCell]:
        """Those that the data allows. `skipped` says why it does not allow the others."""
        cells = []
        for variant, seed in product(variants, seeds or self.run.settings.seeds):
            run = self._varied(pretraining_seeds(self.run.settings, seed) | dict(variant.changes))
            identity = (run, variant.detector, variant.features)
            cells += [
                kind(*identity, ratio, seed, variant, self.study.name)
                for ratio in self.ratios
                if (ratio, seed) not in self._unusable_budgets(run)
            ]
        self._require(cells)
        return cells

    def announce(self, cells: Sequence[StudyCell], repeats: int = 1) -> None:
        self.run.log(f"{self.study.name}: {announcement(cells, repeats)}")

    def finish(self, cells: Sequence[StudyCell]) -> dict[StudyCell, Result]:
        """Each stage is whole before the next, so that no two cells build one input at once."""
        for step in _distinct(step for cell in cells for step in _tables(cell)):
            step.ensure()
        encoders = [(cell, encoder) for cell in cells if (encoder := cell.encoder)]
        graphs = [(cell, encoder.graph) for cell, encoder in encoders if cell.kind.needs_encoder]
        self._track_distinct("KNN graphs", graphs)
        self._track_distinct("encoders", encoders)
        runs = track_all(self.run, f"{self.study.name}, cells", cells, lambda c: self._track(c, c))
        results = {
            cell: cell.description | cell.output().summary | {"mlflow_run_id": tracked.id}
            for cell, tracked in zip(cells, runs, strict=True)
            if tracked
        }
        self._require(results)
        for cell in results:
            self.counts["trained" if cell.output().fresh else "reused"] += 1
        return results

    def _varied(self, changes: Mapping[str, Any]) -> Run:
        key = value_digest(changes)
        if key not in self._runs:
            self._runs[key] = vary(self.run, changes)
        return self._runs[key]

    def _unusable_budgets(self, run: Run) -> set[tuple[float, int]]:
        """Variants differ in their split only by its protocol."""
        protocol = run.settings.split.protocol
        if protocol not in self._unusable:
            *tables, split = (entry.bind(run) for entry in data_entries(run.settings))
            for step in tables:
                step.ensure()
            try:
                split.ensure()
                reasons = skipped_budgets(run)
                if self.study.reads_test:
                    self._check_test_labels(run)
            except UserError as error:
                reason = f"The {protocol} protocol is skipped: {error}"
                reasons = dict.fromkeys(product(self.ratios, run.settings.seeds), reason)
            self.skipped |= {
                why: None for (ratio, _), why in reasons.items() if ratio in self.ratios
            }
            self._unusable[protocol] = set(reasons)
        return self._unusable[protocol]

    def _check_test_labels(self, run: Run) -> None:
        """A study exists for its figures, so it gives them, with a warning, on few labels."""
        settings = run.settings
        cases = SplitCases(run).parts(settings.seeds[0])
        if origins_matter(run) and (about := about_test(cases.with_columns(case_origins(run)))):
            if about["recall_withheld"]:
                raise UserError(
                    "our own alerts or audits supplied reports in its test, so recall and F1 "
                    "would flatter. Point `labels.path` at the other labels with --set."
                )
            if about["origins"]["other"] < about["labelled"]:
                self.skipped[about["text"]] = None
        labels = cases.filter(IS_TESTED)["label"].drop_nulls().to_numpy()
        held = f"test holds {labels.sum():,} illicit and {np.sum(labels == 0):,} licit labels"
        if not has_evidence(labels, 1):
            raise UserError(f"its {held}, and needs both.")
        if not has_evidence(labels, settings.promotion_rule.min_illicit):
            protocol = settings.split.protocol
            warning = f"Unchecked: the {protocol} {held}, too few to claim these figures."
            self.skipped[warning] = None

    def _track_distinct(self, task: str, steps: Sequence[tuple[StudyCell, TrackedStep]]) -> None:
        distinct = list({step.fingerprint: (cell, step) for cell, step in steps}.values())
        track_all(self.run, f"{self.study.name}, {task}", distinct, lambda pair: self._track(*pair))

    def _track(self, cell: StudyCell, step: TrackedStep) -> "TrackedRun | None":
        """None where the cell's detector does not fit the data."""
        suiting = (cell.detector, cell.run.settings.split.protocol)
        if suiting in self._unsuited:
            return None
        try:
            tracked = step.track(self.parent)
        except UnsuitedError as error:
            self._unsuited.add(suiting)
            self.skipped[f"{cell.detector} is skipped: {error}"] = None
            return None
        if step is cell and tracked.tags.get(_PARENT) != self.parent.id:
            tracked.set_tags({_PARENT: self.parent.id})  # an interrupted study had finished it
        return tracked

    def _require(self, cells: Sequence[StudyCell] | Mapping[StudyCell, Result]) -> None:
        if not cells:
            raise UserError("\n".join([f"{self.study.name} has no cell to run.", *self.skipped]))


def _tables(cell: StudyCell) -> list[Step]:
    features = [Features(cell.run, kind) for kind in (cell.feature_set, cell.knn_features)]
    return [*features, *[CaseSequences(cell.run)] * cell.needs_sequences]


def _distinct(steps: Iterable[Step]) -> list[Step]:
    return list({step.fingerprint: step for step in dict.fromkeys(steps)}.values())
