"""The parties that a period must not alert, because an alert covers the same payments already."""

from collections import defaultdict

from aml_pipeline.alerts.build import Alert
from aml_pipeline.engine.run import Run
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.issued import ALERTS
from aml_pipeline.scoring.pending import may_alert
from aml_pipeline.scoring.periods import Calendar


class AlertedBefore:
    """Where every night scores the same payments again, the same few would take the budget."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._recorded: dict[int, dict[str, str]] | None = None
        self._raised: dict[int, set[str]] = {}

    def on(self, calendar: Calendar, period: int) -> frozenset[str]:
        if calendar.card.cases.spans_whole_file:
            others = (parties for night, parties in self._statuses().items() if night != period)
            return frozenset().union(*others)
        if not (trailing := calendar.trailing):
            return frozenset()
        standing = {
            night: {party for party, status in parties.items() if status != "withdrawn"}
            for night, parties in self._statuses().items()
            if trailing.covers(period, night)
        }
        standing |= {n: raised for n, raised in self._raised.items() if trailing.covers(period, n)}
        return frozenset().union(*standing.values())

    def note(self, period: int, alerts: list[Alert]) -> None:
        """A catch-up scores many nights before it records the alerts of any."""
        if self._run.settings.scoring.trailing and may_alert(self._run, {period}):
            self._raised[period] = {alert["account"] for alert in alerts}

    def _statuses(self) -> dict[int, dict[str, str]]:
        """For each period, the latest status of each party's alert."""
        if self._recorded is None:
            self._recorded = defaultdict(dict)
            for record in Archive.of(self._run).alerts.all():
                statuses = {alert["account"]: alert["status"] for alert in record.json(ALERTS)}
                self._recorded[record.summary["period"]] |= statuses
        return self._recorded
