"""Turns one period's scores into alerts: one for each account, with its reasons and evidence."""

import hashlib
import json
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.alerts.reasons import explain_targets
from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.cases.owners import owners
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.card import Card
from aml_pipeline.model.package import Package, Scored
from aml_pipeline.settings.operations import AlertSettings

Alert = dict[str, Any]

_MOST_PAYMENTS = 30


def rank_cases(scored: Scored, rule: AlertRule, period: int) -> pl.DataFrame:
    """The scored cases with `period`, `rank` within it, the rule's columns and their accounts."""
    table = scored.table().with_columns(period=pl.col("time") // period * period)
    if scored.data.recipe.unit == "payment":
        parties = scored.data.rows.select("sender", "receiver")[scored.inputs.targets]
        table = table.hstack(parties.cast(pl.String))
    rank = pl.col("score").rank("ordinal", descending=True).over("period")
    return rule.apply(table.with_columns(rank=rank))


def raise_alerts(
    package: Package, scored: Scored, ranked: pl.DataFrame, dataset: str, settings: AlertSettings
) -> list[Alert]:
    """Groups the alerted ones among one period's ranked cases by account."""
    cases = ranked.filter("alerted").sort("rank")
    cases = _with_accounts(cases, scored.data.recipe.unit)
    groups = cases.partition_by("account", maintain_order=True)
    if not groups:
        return []
    leading = np.array([group["row"][0] for group in groups])
    reasons = explain_targets(package, scored.inputs.aimed_at(leading), settings.reasons)
    flows = _Flows(
        scored.data, cases, package.card.plan.window_lengths[-1] if package.card.plan else 0
    )
    return [
        {
            "alert_id": alert_id(dataset, group["account"][0], group["period"][0]),
            "rank": rank,
            "account": group["account"][0],
            "score": group["score"][0],
            "case_ids": group["case_id"].to_list(),
            "about": _about(group, package.card),
            "reasons": why,
            "payments": flows.around(group),
        }
        for rank, (group, why) in enumerate(zip(groups, reasons, strict=True), 1)
    ]


def _about(group: pl.DataFrame, card: Card) -> str:
    """Which case the reasons describe, since they speak of its sender and its receiver."""
    case = group.row(0, named=True)
    about = f"{card.cases.unit} {case['case_id']}"
    if card.cases.unit == "payment":
        about += f" from {case['sender']} to {case['receiver']}"
    if card.plan and len(rates := card.plan.money.rates) > 1:
        reference = next((name for name, rate in rates.items() if rate == 1), "one currency")
        about += f" (amounts converted to {reference} at the model's rates)"
    return about


def alert_id(dataset: str, account: str, period: int) -> str:
    """The same whatever model raises it, and however often."""
    return "A" + hashlib.sha256(json.dumps([dataset, account, period]).encode()).hexdigest()[:15]


def _with_accounts(cases: pl.DataFrame, unit: str) -> pl.DataFrame:
    if unit != "payment":
        return cases if "account" in cases.columns else cases.with_columns(account="case_id")
    owner = pl.Series(owners(cases, cases["score"].to_numpy()))
    account = pl.when(owner == pl.col("sender_code")).then("sender").otherwise("receiver")
    return cases.with_columns(account=account, account_code=owner)


class _Flows:
    """The payments around alerted accounts, or the edges around alerted nodes."""

    def __init__(self, data: CaseData, cases: pl.DataFrame, window: int) -> None:
        self._data, self._window = data, window
        if data.recipe.unit != "node":
            party = pl.col("sender_code", "receiver_code").is_in(cases["account_code"].implode())
            self._payments = data.rows.filter(pl.any_horizontal(party))

    def around(self, group: pl.DataFrame) -> list[dict[str, Any]]:
        return self._edges(group["row"][0]) if self._data.parents else self._latest(group)

    def _latest(self, group: pl.DataFrame) -> list[dict[str, Any]]:
        """The flagged payments, then the account's other latest ones; none from after them."""
        last = int(group["time"].to_numpy().max())
        first = group["start"][0] if "start" in group.columns else last - self._window
        is_flagged = pl.col("id").is_in(group["case_id"].implode())
        party = pl.any_horizontal(
            pl.col("sender_code", "receiver_code") == group["account_code"][0]
        )
        shown = (
            self._payments.filter(party, pl.col("time").is_between(first, last) | is_flagged)
            .with_columns(flagged=is_flagged & (self._data.recipe.unit == "payment"))
            .with_columns(outside=pl.min_horizontal("sender_code", "receiver_code") == EXTERNAL)
            .sort("flagged", ~pl.col("outside"), "time", maintain_order=True)
            .tail(_MOST_PAYMENTS)
            .sort("time", maintain_order=True)
            .select("id", "time", "sender", "receiver", "amount", "currency", "flagged")
        )
        clock = self._data.recipe.clock
        return [payment | {"time": clock.write(payment["time"])} for payment in shown.to_dicts()]

    def _edges(self, row: int) -> list[dict[str, Any]]:
        assert self._data.parents
        table, rows = self._data.cases.table, np.array([row])
        payers = set(self._data.parents.take(rows).indices.tolist())
        names, edges = _with_accounts(table, "node")["account"], []
        for other in self._data.cases.edges.take(rows).indices[-_MOST_PAYMENTS:].tolist():
            ends = [names[end] for end in ((other, row) if other in payers else (row, other))]
            time = self._data.recipe.clock.write(table["time"][other])
            known = {"time": time, "sender": ends[0], "receiver": ends[1], "flagged": False}
            edges.append(dict.fromkeys(("id", "amount", "currency")) | known)
        return edges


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
