"""The ensemble's cell, which blends the scores that its members have stored."""

from typing import Any

import numpy as np

from aml_pipeline.detectors.base import DESCRIPTION
from aml_pipeline.detectors.ensemble import Ensemble, blend, equal_weights, fit_weights
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.evaluation.budgets import Budget, folds
from aml_pipeline.training.cells import MODEL, Cell, DetectorCell, Fitted
from aml_pipeline.training.features import Features
from aml_pipeline.training.names import variants

_FOLDS = 5


class EnsembleCell(Cell):
    def members(self) -> dict[str, DetectorCell]:
        cells = (
            DetectorCell(
                self.run,
                detector,
                feature_set,
                self.ratio,
                self.seed,
                on_every_label=self.on_every_label,
            )
            for detector, feature_set in variants(self.run.settings)
            if detector != ENSEMBLE
        )
        return {cell.asset: cell for cell in cells}

    def params(self) -> dict[str, Any]:
        return self.identity | {"members": ", ".join(self.members())}

    def inputs(self) -> dict[str, Any]:
        members = {name: cell.output().fingerprint for name, cell in self.members().items()}
        return members | {"ratio_counts": self.run.settings.split.ratio_counts}

    @property
    def needs_sequences(self) -> bool:
        weights = self.output().json(f"{MODEL}/{DESCRIPTION}")["state"]["weights"]
        return any(self.members()[name].needs_sequences for name in weights)

    def fit(self, budget: Budget, reporter: Reporter) -> Fitted:
        members = self.members()
        stored = [cell.scores() for cell in members.values()]
        weights, validation = equal_weights(len(members)), None
        if "validation" in stored[0]:
            columns = np.column_stack([scores["validation"] for scores in stored])
            validation = columns @ weights
        if budget.validation and self.run.settings.split.ratio_counts == "all":
            weights = fit_weights(columns, budget.validation.labels)
            validation = _cross_fitted(columns, budget.validation)
        kept = {
            name: float(weight) for name, weight in zip(members, weights, strict=True) if weight
        }
        saved = {name: members[name].output().path(MODEL) for name in kept}
        model = Ensemble(saved, kept, Features(self.run, self.feature_set).load().feature_names)
        reporter(1, 1, {f"weight/{name}": weight for name, weight in kept.items()})
        scores = blend([members[name].scores()["scores"] for name in kept], list(kept.values()))
        return Fitted(model, scores, validation)


def _cross_fitted(columns: np.ndarray, validation: Labelled) -> np.ndarray:
    """Each score comes from weights that never saw its label, so the ensemble competes fairly."""
    scores = columns.mean(axis=1)
    for held in folds(validation, _FOLDS):
        scores[held] = columns[held] @ fit_weights(columns[~held], validation.labels[~held])
    return scores
