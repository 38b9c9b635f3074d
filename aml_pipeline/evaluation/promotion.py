"""The promotion rule."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision, bootstrap_sum
from aml_pipeline.evaluation.metrics import has_evidence
from aml_pipeline.settings.operations import PromotionRule


@dataclass(frozen=True)
class Judgement:
    passed: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)
    undecided: bool = False  # whether it has not passed only for want of evidence


@dataclass(frozen=True)
class Entrant:
    """What one model made of the cases that both are compared on."""

    scores: np.ndarray
    alerted: np.ndarray


def judge_floor(labels: np.ndarray, scores: np.ndarray, rule: PromotionRule) -> Judgement:
    """With too few test labels a model is unchecked, and passes unless it measurably misses."""
    floor = f"the floor of {rule.min_roc_auc:g} and {rule.min_average_precision:g}"
    if has_evidence(labels, rule.min_illicit):
        ranking = Ranking.of(labels, scores)
        auc, precision = ranking.roc_auc, ranking.average_precision
        passed = auc >= rule.min_roc_auc and precision >= rule.min_average_precision
        reason = (
            f"test ROC AUC {auc:.3f} and average precision {precision:.3f} "
            f"{'pass' if passed else 'miss'} {floor}"
        )
        return Judgement(passed, reason, {"roc_auc": auc, "average_precision": precision})
    illicit = int(labels.sum())
    few = f"{illicit:,} illicit and {len(labels) - illicit:,} licit test labels"
    if has_evidence(labels, 1) and _measurably_misses(labels, scores, rule):
        reason = f"ROC AUC and average precision measurably miss {floor}, even on only {few}"
        return Judgement(False, reason, {"illicit": illicit})
    reason = f"it is unchecked, as {few} are too few to claim a figure"
    return Judgement(True, reason, {"illicit": illicit})


def _measurably_misses(labels: np.ndarray, scores: np.ndarray, rule: PromotionRule) -> bool:
    """Whether a model that just meets the floor would hardly ever do as badly on these labels.

    A bootstrap of a handful of cases is far too sure of itself, so the spreads come from formulas:
    Hanley and McNeil's for ROC AUC, and a binomial one for average precision.
    """
    ranking, illicit = Ranking.of(labels, scores), int(labels.sum())
    licit, auc, precision = len(labels) - illicit, rule.min_roc_auc, rule.min_average_precision
    auc_variance = (
        auc * (1 - auc)
        + (illicit - 1) * (auc / (2 - auc) - auc**2)
        + (licit - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    ) / (illicit * licit)
    precision_variance = precision * (1 - precision) / illicit
    deviations = NormalDist().inv_cdf(rule.confidence)
    return bool(
        ranking.roc_auc < auc - deviations * np.sqrt(auc_variance)
        or ranking.average_precision < precision - deviations * np.sqrt(precision_variance)
    )


def judge_against_unchecked(
    floor: Judgement, is_checked: bool, labels: int, champion_labels: int
) -> Judgement:
    """An unchecked champion yields to a checked model, or to one that was fitted on more labels."""
    if is_checked:
        return replace(floor, reason=f"{floor.reason}, and the champion is unchecked")
    reason = (
        f"{floor.reason}; it was fitted on {labels:,} labels, and needs more than the unchecked "
        f"champion's {champion_labels:,}"
    )
    return Judgement(labels > champion_labels, reason, floor.figures)


def at_look(rule: PromotionRule, look: int) -> PromotionRule:
    """The rule for the so-manyth comparison on the same cases, counted from 1.

    Each look is another chance to pass by luck. These take a half, a sixth, a twelfth and so on of
    the rule's risk, which together never exceed it.
    """
    risk = (1 - rule.confidence) / (look * (look + 1))
    return rule.model_copy(update={"confidence": 1 - risk})


def too_few_labels(labels: np.ndarray, rule: PromotionRule) -> Judgement | None:
    if has_evidence(labels, rule.min_illicit):
        return None
    illicit = int(labels.sum())
    reason = (
        f"only {illicit} illicit and {len(labels) - illicit} licit mature labels are new to "
        f"both models, and a comparison needs {rule.min_illicit} of each"
    )
    return Judgement(False, reason, {"illicit": illicit}, undecided=True)


def judge_challenger(
    labels: np.ndarray,
    groups: np.ndarray,
    champion: Entrant,
    challenger: Entrant,
    rule: PromotionRule,
) -> Judgement:
    """From the same cases, which neither model was fitted or chosen on."""
    if too_few := too_few_labels(labels, rule):
        return too_few
    illicit, both = int(labels.sum()), (champion, challenger)
    old, new = (Ranking.of(labels, model.scores).average_precision for model in both)
    samples = bootstrap_average_precision(labels, groups, [model.scores for model in both])
    wins = float(np.mean(samples[1] > samples[0]))
    # A better ranking is of no use behind a threshold that keeps its finds from investigators.
    old_caught, new_caught = (model.alerted & (labels == 1) for model in both)
    gains = bootstrap_sum(new_caught.astype(int) - old_caught, groups)
    catches_fewer = bool(np.mean(gains < 0) >= rule.confidence)
    reason = (
        f"average precision {new:.3f} against the champion's {old:.3f} on {illicit:,} illicit "
        f"cases, ahead in {wins:.0%} of bootstrap samples; it needs a gain of {rule.margin:g} "
        f"and {rule.confidence * 100:.4g}%; its alerts hold {new_caught.sum():,} of those cases "
        f"against the champion's {old_caught.sum():,}"
        f"{', which is measurably fewer' * catches_fewer}"
    )
    figures = {
        "illicit": illicit,
        "champion": old,
        "challenger": new,
        "share_of_wins": wins,
        "champion_recall_at_budget": int(old_caught.sum()) / illicit,
        "challenger_recall_at_budget": int(new_caught.sum()) / illicit,
    }
    ranks_better = new - old >= rule.margin and wins >= rule.confidence
    misses_margin = np.mean(samples[1] - samples[0] < rule.margin) >= rule.confidence
    undecided = not (ranks_better or catches_fewer or misses_margin)
    return Judgement(ranks_better and not catches_fewer, reason, figures, undecided)
