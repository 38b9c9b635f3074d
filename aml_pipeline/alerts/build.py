"""Turns one period's scores into alerts: one for each account, with its reasons and evidence."""

import hashlib
import json
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.alerts.reasons import explain_targets
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.model.card import Card
from aml_pipeline.model.package import Package, Scored
from aml_pipeline.settings.operations import AlertSettings

Alert = dict[str, Any]


def rank_cases(scored: Scored, rule: AlertRule, period: int) -> pl.DataFrame:
    """The scored cases with `period`, `rank` within it, the rule's columns and their accounts."""
    table = scored.table().with_columns(period=pl.col("time") // period * period)
    table = kind_of(scored.data.recipe).with_parties(scored.data, table)
    rank = pl.col("score").rank("ordinal", descending=True).over("period")
    return rule.apply(table.with_columns(rank=rank))


def raise_alerts(
    package: Package, scored: Scored, ranked: pl.DataFrame, dataset: str, settings: AlertSettings
) -> list[Alert]:
    """Groups the alerted ones among one period's ranked cases by account."""
    card = package.card
    cases = card.kind.with_alerted_party(ranked.filter("alerted").sort("rank"))
    groups = cases.partition_by("account", maintain_order=True)
    if not groups:
        return []
    leading = np.array([group["row"][0] for group in groups])
    reasons = explain_targets(package, scored.inputs.aimed_at(leading), settings.reasons)
    evidence = card.kind.evidence(scored.data, card.plan, cases)
    return [
        {
            "alert_id": alert_id(dataset, group["account"][0], group["period"][0]),
            "rank": rank,
            "account": group["account"][0],
            "score": group["score"][0],
            "case_ids": group["case_id"].to_list(),
            "about": _about(group, card),
            "reasons": why,
            "payments": evidence(group),
        }
        for rank, (group, why) in enumerate(zip(groups, reasons, strict=True), 1)
    ]


def _about(group: pl.DataFrame, card: Card) -> str:
    about = card.kind.describe(group.row(0, named=True))
    if card.plan and len(rates := card.plan.money.rates) > 1:
        reference = next((name for name, rate in rates.items() if rate == 1), "one currency")
        about += f" (amounts converted to {reference} at the model's rates)"
    return about


def alert_id(dataset: str, account: str, period: int) -> str:
    """The same whatever model raises it, and however often."""
    return "A" + hashlib.sha256(json.dumps([dataset, account, period]).encode()).hexdigest()[:15]


def revisions(standing: dict[str, Alert], current: list[Alert]) -> list[Alert]:
    """What to append so that a period's alerts become `current`. `standing` is by alert id."""
    changes = []
    for alert in current:
        before = standing.get(alert["alert_id"])
        if before is None:
            changes.append(alert | {"status": "raised", "revision": 1})
        elif before["status"] == "withdrawn" or _differs(before, alert):
            changes.append(alert | {"status": "revised", "revision": before["revision"] + 1})
    kept = {alert["alert_id"] for alert in current}
    return changes + [
        alert | {"status": "withdrawn", "revision": alert["revision"] + 1}
        for identity, alert in standing.items()
        if identity not in kept and alert["status"] != "withdrawn"
    ]


def _differs(before: Alert, after: Alert) -> bool:
    """A move in rank alone, or in a score's last digits, is not worth an investigator's time."""
    moved = abs(before["score"] - after["score"]) > 0.005
    return (
        moved
        or set(before["case_ids"]) != set(after["case_ids"])
        or before["payments"] != after["payments"]
    )
