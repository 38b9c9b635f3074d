"""How one budget of labels is spent on fitting, stopping and the threshold."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.splits import VALIDATION

FEWEST_HELD_OUT_ILLICIT = 20
_RARE = 0.05


@dataclass(frozen=True)
class Budget:
    everything: Labelled
    train: Labelled
    validation: Labelled | None  # None where too few would be illicit to choose anything by
    early: np.ndarray  # the rows whose verdict came before their case was mature

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Budget":
        everything = Labelled(table["row"].to_numpy(), table["label"].to_numpy())
        held = table["part"].to_numpy() == VALIDATION
        train, validation = everything[~held], everything[held]
        early = everything.rows[~table["mature"].to_numpy() if "mature" in table else []]
        if "counted" in table and not table["counted"].all():  # those are never trained on
            if validation.illicit and validation.licit:
                return cls(everything, train, validation, early)
            return cls(train, train, None, early)
        enough = validation.illicit >= FEWEST_HELD_OUT_ILLICIT and validation.licit
        if enough and train.illicit and train.licit:
            return cls(everything, train, validation, early)
        return cls(everything, everything, None, early)

    @property
    def reason_to_skip(self) -> str | None:
        labels = self.train
        if labels.illicit and labels.licit:
            return None
        return f"it holds {labels.illicit} illicit and {labels.licit} licit labels, and needs both"

    @property
    def prevalence(self) -> float:
        """The illicit share of the mature labels, since early verdicts are mostly reports.

        Without a mature report, it is the share of all labels.
        """
        mature = self.train[~np.isin(self.train.rows, self.early)]
        labels = mature if mature.illicit else self.train
        return labels.illicit / len(labels)

    @property
    def cuts_at_prevalence(self) -> bool:
        """Only then does the threshold need the scores of all visible cases."""
        return not self.validation and self.prevalence < _RARE

    @property
    def _is_mature(self) -> np.ndarray:
        return ~np.isin(self.everything.rows, self.early)

    @property
    def cuts_by_cross_validation(self) -> bool:
        """Its scores serve better, since labels of picked cases overstate everyone's prevalence."""
        mature = self.everything[self._is_mature]
        return self.cuts_at_prevalence and mature.illicit >= FEWEST_HELD_OUT_ILLICIT

    def threshold(self, validation_scores: np.ndarray | None, visible_scores: np.ndarray) -> float:
        """The score from which a case is flagged, chosen without any test label."""
        if self.validation:
            assert validation_scores is not None
            return _best_f1_cut(self.validation.labels, validation_scores)
        if not self.cuts_at_prevalence:
            return 0.5
        if validation_scores is not None and self.cuts_by_cross_validation:
            is_mature = self._is_mature
            return _best_f1_cut(self.everything.labels[is_mature], validation_scores[is_mature])
        # A calibrated model of a rare class hardly ever says 0.5.
        distinct, counts = np.unique(visible_scores, return_counts=True)
        flagged = np.cumsum(counts[::-1])
        nearest = np.argmin(np.abs(flagged - self.prevalence * len(visible_scores)))
        return _midway_below(distinct[::-1], int(nearest))


def _best_f1_cut(labels: np.ndarray, scores: np.ndarray) -> float:
    ranking = Ranking.of(labels, scores)
    return _midway_below(ranking.scores, int(np.argmax(ranking.f1)))


def _midway_below(descending: np.ndarray, index: int) -> float:
    return float(descending[index : index + 2].mean())


def folds(labelled: Labelled, count: int) -> Iterator[np.ndarray]:
    """Masks of stratified folds; none if a class cannot be split.

    Folds are stretches of time, so that one laundering pattern seldom lies on both sides.
    """
    count = min(count, labelled.illicit, labelled.licit)
    fold = np.empty(len(labelled), np.int64)
    for label in (0, 1):
        members = np.flatnonzero(labelled.labels == label)
        fold[members] = np.arange(len(members)) * count // len(members)
    return (fold == index for index in range(count if count > 1 else 0))
