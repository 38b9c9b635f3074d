"""The promotion rule."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision
from aml_pipeline.settings.operations import PromotionRule


@dataclass(frozen=True)
class Judgement:
    passed: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def judge_floor(test: dict[str, Any], rule: PromotionRule) -> Judgement:
    auc, precision = test["roc_auc"], test["average_precision"]
    passed = auc >= rule.min_roc_auc and precision >= rule.min_average_precision
    reason = (
        f"test ROC AUC {auc:.3f} and average precision {precision:.3f} "
        f"{'pass' if passed else 'miss'} the floor of {rule.min_roc_auc:g} and "
        f"{rule.min_average_precision:g}"
    )
    return Judgement(passed, reason, {"roc_auc": auc, "average_precision": precision})


def judge_challenger(
    labels: np.ndarray,
    groups: np.ndarray,
    champion: np.ndarray,
    challenger: np.ndarray,
    rule: PromotionRule,
) -> Judgement:
    """From both models' scores of the same cases, which neither was fitted or chosen on."""
    illicit = int(labels.sum())
    if illicit < rule.min_illicit or illicit == len(labels):
        reason = (
            f"only {illicit} illicit and {len(labels) - illicit} licit mature labels are new to "
            f"both models, and a comparison needs {rule.min_illicit} illicit ones and some licit"
        )
        return Judgement(False, reason, {"illicit": illicit})
    old, new = (Ranking.of(labels, scores).average_precision for scores in (champion, challenger))
    samples = bootstrap_average_precision(labels, groups, [champion, challenger])
    wins = float(np.mean(samples[1] > samples[0]))
    reason = (
        f"average precision {new:.3f} against the champion's {old:.3f} on {illicit:,} illicit "
        f"cases, ahead in {wins:.0%} of bootstrap samples; it needs a gain of {rule.margin:g} "
        f"and {rule.confidence:.0%}"
    )
    figures = {"illicit": illicit, "champion": old, "challenger": new, "share_of_wins": wins}
    return Judgement(new - old >= rule.margin and wins >= rule.confidence, reason, figures)
