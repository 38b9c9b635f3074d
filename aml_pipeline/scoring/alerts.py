"""Issues the alerts of scored periods. What was issued is never rewritten."""

import json
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Final

from aml_pipeline.alerts.build import Alert, revisions
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.step import Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import AlertsRecord, AlertsSummary, ScoresSummary
from aml_pipeline.reports.alert_files import write_alerts
from aml_pipeline.scoring.issued import ALERTS
from aml_pipeline.scoring.pending import may_alert, pending_periods
from aml_pipeline.scoring.period_scores import period_alerts
from aml_pipeline.scoring.periods import Calendar, PeriodStep

_STATUSES: Final = ("raised", "revised", "withdrawn")


def read_alerts(records: list[AlertsRecord]) -> list[Alert]:
    """Every revision, oldest first."""
    return [
        alert | {"issued_at": record.summary["recorded_at"]}
        for record in records
        for alert in record.json(ALERTS)
    ]


def standing_alerts(records: list[AlertsRecord]) -> dict[str, Alert]:
    return {alert["alert_id"]: alert for alert in read_alerts(records)}


def current_alerts(records: list[AlertsRecord]) -> list[Alert]:
    """The standing alerts, ranked anew, since a move in rank alone is recorded as no revision."""
    by_period = defaultdict(list)
    for alert in standing_alerts(records).values():
        by_period[alert["period"]].append(alert)

    def place(alert: Alert) -> tuple[bool, float, int]:
        return alert["status"] == "withdrawn", -alert["score"], alert["rank"]

    return [
        alert | {"rank": rank}
        for alerts in by_period.values()
        for rank, alert in enumerate(sorted(alerts, key=place), 1)
    ]


class Alerts(PeriodStep):
    def materialise(self) -> Outcome:
        run, periods = self.run, self.periods
        with Archive.of(run).alerts.lock:
            scores, earlier = Archive.of(run).latest_scores(), Archive.of(run).alerts.all()
            issued = {record.summary["period"]: record.summary for record in earlier}
            pending = pending_periods(run)
            # A period's alerts change only with its data: a new champion leaves them alone.
            first_time = may_alert(run, scores.keys() - issued.keys())
            due = [period for period in periods if period in pending.versions.keys() | first_time]
            if unscored := [period for period in due if period not in scores]:
                raise UserError(
                    f"{len(unscored)} periods have no scores. Materialise scores first."
                )
            versions = {period: scores[period].summary["version"] for period in due}
            if any(Calendar.of(run, versions[p]).is_corrected(scores[p].summary) for p in due):
                raise UserError("The data has changed since it was scored. Materialise scores.")
            appended = []
            for period, current in sorted(period_alerts(run, versions).items()):
                own = [record for record in earlier if record.summary["period"] == period]
                appended.append(self._append(scores[period].summary, standing_alerts(own), current))
        if pending.blocked.keys() & set(periods):
            pending.refuse_blocked()
        counts = {s: sum(record.summary[s] for record in appended) for s in _STATUSES}
        folder = appended[-1].folder if appended else Archive.of(run).alerts.folder
        numbers = [record.summary["number"] for record in earlier + appended]
        return Outcome(value_digest(numbers)[:32], counts | {"folder": folder})

    def _append(
        self, scores: ScoresSummary, standing: dict[str, Alert], current: list[Alert]
    ) -> AlertsRecord:
        shown = {
            "period": scores["period_name"],
            "model_version": scores["version"],
            "threshold": scores["threshold"],
            "input_digest": scores["input_digest"],
        }
        changes = [alert | shown for alert in revisions(standing, current)]
        statuses = Counter(change["status"] for change in changes)
        summary: AlertsSummary = {
            "period": scores["period"],
            "period_name": scores["period_name"],
            "period_length": scores["period_length"],
            "version": scores["version"],
            "threshold": scores["threshold"],
            "input_digest": scores["input_digest"],
            "oldest_input": scores["oldest_input"],
            "own_input": scores["own_input"],
            "cases": scores["cases"],
            "ledger": scores.get("ledger"),
            "raised": statuses["raised"],
            "revised": statuses["revised"],
            "withdrawn": statuses["withdrawn"],
            "scores_record": scores["number"],
        }
        return Archive.of(self.run).alerts.append(summary, partial(self._write, changes))

    def _write(self, changes: list[Alert], folder: Path) -> None:
        (folder / ALERTS).write_text(json.dumps(changes))
        for suffix in ("parquet", "csv", "html"):
            write_alerts(changes, self.run.dataset, folder / f"alerts.{suffix}")
