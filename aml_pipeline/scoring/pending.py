"""Which periods are still to be issued, and by which model."""

from dataclasses import dataclass, field

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import CorrectionsWaitError, UserError
from aml_pipeline.features.ledger.windows import duration_words
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import AlertsSummary
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.settings.clock import FOREVER


@dataclass
class Pending:
    """A corrected period keeps the model that issued it, so that only the data moves its alerts."""

    versions: dict[int, int] = field(default_factory=dict)  # by period: who must score it
    blocked: dict[int, str] = field(default_factory=dict)  # by period: why its model cannot load
    unwatched: list[str] = field(default_factory=list)  # why a model cannot look for corrections

    def refuse_blocked(self) -> None:
        """Call it last, since a former champion must not hold up the new periods."""
        if self.blocked:
            causes = " ".join(dict.fromkeys(self.blocked.values()))
            raise CorrectionsWaitError(
                f"{len(self.blocked)} issued periods wait for their corrections, since the model "
                f"that issued them cannot be loaded. {causes} If it cannot be repaired, move "
                "scoring.start past those periods, which leaves them as they were issued."
            )


def pending_periods(run: Run) -> Pending:
    champion = Calendar.of(run, Archive.of(run).champion())
    issued = {period: record.summary for period, record in Archive.of(run).latest_alerts().items()}
    state = ("pending", champion.version, *(summary["number"] for summary in issued.values()))
    return run.remember(state, lambda: _find_pending(champion, issued))


def may_alert(run: Run, periods: set[int]) -> set[int]:
    """Those from `scoring.start` on, which by default is the first champion's test window."""
    champion = Calendar.of(run, Archive.of(run).champion())
    if run.settings.scoring.start is not None:
        start = champion.card.cases.read_time(run.settings.scoring.start, "scoring.start")
    else:
        first = Archive.of(run).models[Archive.of(run).standing().ever_promoted[0]].summary
        test_from = first.get("test_from", first["fitted_until"])
        start = -FOREVER if test_from is None else test_from
    return {period for period in periods if champion.last_case_time(period) >= start}


def _find_pending(champion: Calendar, issued: dict[int, AlertsSummary]) -> Pending:
    run = champion.run
    if lengths := {summary["period_length"] for summary in issued.values()} - {champion.length}:
        raise UserError(
            f"period is {run.settings.period}, but {run.dataset}'s alerts were issued by periods "
            f"of {duration_words(lengths.pop())}. Set it back, or go on under a new dataset name."
        )
    new = may_alert(run, champion.ready - issued.keys())
    pending = Pending(dict.fromkeys(new, champion.version))
    for version in sorted({summary["version"] for summary in issued.values()}):
        own = [summary for summary in issued.values() if summary["version"] == version]
        _add_corrections(pending, Calendar.of(run, version), own)
    pending.blocked = {p: pending.blocked[p] for p in may_alert(run, set(pending.blocked))}
    return pending


def _add_corrections(pending: Pending, calendar: Calendar, issued: list[AlertsSummary]) -> None:
    try:
        corrected = [summary["period"] for summary in issued if calendar.is_corrected(summary)]
    except CorruptOutputError as error:  # without its card, any of its periods may be corrected
        pending.blocked |= {summary["period"]: str(error) for summary in issued}
        return
    except UserError as error:  # no repair helps where the files have lost one of its columns
        pending.unwatched.append(
            f"version {calendar.version} cannot read today's files, so corrections to the "
            f"{len(issued)} periods that it issued are not seen: {error}"
        )
        return
    try:
        if corrected:
            Archive.of(calendar.run).package(calendar.version)
    except UserError as error:
        pending.blocked |= dict.fromkeys(corrected, str(error))
    else:
        pending.versions |= dict.fromkeys(corrected, calendar.version)
