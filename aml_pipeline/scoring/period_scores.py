"""All that follows from a period's features: its scores, its profile and its alerts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from aml_pipeline.alerts.build import Alert, raise_alerts
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.reference import Profile
from aml_pipeline.monitoring.profiles import profile_periods
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import microseconds

ALERTS = "alerts.json"
_RECORDED = (
    *("case_id", "score", "flagged", "rank", "alerted"),
    *("period", "account", "sender", "receiver"),
)


@dataclass(frozen=True)
class PeriodScores:
    period: int
    ranked: pl.DataFrame
    profile: Profile
    alerts: list[Alert]


def recorded_columns(ranked: pl.DataFrame) -> pl.DataFrame:
    return ranked.select(pl.selectors.by_name(_RECORDED, require_all=False))


def score_periods(run: Run, versions: Mapping[int, int]) -> Iterator[tuple[Calendar, PeriodScores]]:
    """Each period, by the version that is named for it."""
    by_version = defaultdict(list)
    for period, version in sorted(versions.items()):
        by_version[version].append(period)
    for version, periods in by_version.items():
        calendar = Calendar.of(run, version)
        scoring, length = SlicedScoring(run, version, calendar.history.reader), calendar.length
        spans = scoring.spans(calendar.history.rows_by_period, periods[0], periods[-1] + length - 1)
        asked = ([p for p in periods if first <= p <= last] for first, last in spans)
        spans = [(own[0], own[-1] + length - 1) for own in asked if own]
        alerted = {period: _alerted_before(calendar, period) for period in periods}
        rules = {period: calendar.rule_of(period) for period in periods}
        for results in scoring.each(spans, partial(_by_period, run, rules, alerted)):
            for result in results:
                _raised(run)[version, result.period, alerted[result.period]] = result.alerts
                yield calendar, result


def period_alerts(run: Run, versions: Mapping[int, int]) -> dict[int, list[Alert]]:
    """Periods that this process has just scored are not scored again."""
    alerts = {
        period: _raised(run)[key]
        for period, version in versions.items()
        if (key := (version, period, _alerted_before(Calendar.of(run, version), period)))
        in _raised(run)
    }
    others = {period: version for period, version in versions.items() if period not in alerts}
    return alerts | {result.period: result.alerts for _, result in score_periods(run, others)}


def _raised(run: Run) -> dict[tuple[int, int, frozenset[str]], list[Alert]]:
    return run.remember(_raised, dict)


def _alerted_before(calendar: Calendar, period: int) -> frozenset[str]:
    """Where every night scores all accounts again, the same few would take the whole budget."""
    if not calendar.card.cases.spans_whole_file:
        return frozenset()
    others = [r for r in Archive.of(calendar.run).alerts.all() if r.summary["period"] != period]
    return frozenset(alert["account"] for record in others for alert in record.json(ALERTS))


def _by_period(
    run: Run,
    rules: Mapping[int, AlertRule],
    alerted: Mapping[int, frozenset[str]],
    found: ScoredSlice,
) -> list[PeriodScores]:
    periods, results = (
        [period for period in alerted if found.span[0] <= period <= found.span[1]],
        [],
    )
    length = microseconds(run.settings.period)
    profiles = profile_periods(found.package.card, found.scored, periods, length)
    for period, profile in zip(periods, profiles, strict=True):
        ranked = rules[period].apply(found.ranked.filter(period=period), alerted[period])
        alerts = raise_alerts(found.package, found.scored, ranked, run.dataset, run.settings.alerts)
        results.append(PeriodScores(period, recorded_columns(ranked), profile, alerts))
    return results
