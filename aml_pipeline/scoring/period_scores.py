"""All that follows from a period's features: its scores, its profile and its alerts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import polars as pl

from aml_pipeline.alerts.build import Alert, raise_alerts
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.reference import Profile
from aml_pipeline.monitoring.profiles import profile_periods
from aml_pipeline.scoring.alerted_before import AlertedBefore
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import microseconds

_RECORDED = (
    *("case_id", "score", "flagged", "rank", "alerted", "alerted_earlier"),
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
    before = AlertedBefore(run)
    for calendar, periods in _rounds(run, versions):
        for result in _score_round(calendar, periods, before):
            yield calendar, result


def period_alerts(run: Run, versions: Mapping[int, int]) -> dict[int, list[Alert]]:
    """Periods that this process has just scored are not scored again."""
    before, alerts = AlertedBefore(run), {}
    for calendar, periods in _rounds(run, versions):
        for period in periods:
            if (key := (calendar.version, period, before.on(calendar, period))) in _raised(run):
                alerts[period] = _raised(run)[key]
                before.note(period, alerts[period])
        if others := [period for period in periods if period not in alerts]:
            alerts |= {r.period: r.alerts for r in _score_round(calendar, others, before)}
    return alerts


def _rounds(run: Run, versions: Mapping[int, int]) -> Iterator[tuple[Calendar, list[int]]]:
    """The periods that can be scored together. A trailing night depends on the one before it."""
    for version, named in groupby(sorted(versions), versions.__getitem__):
        calendar, periods = Calendar.of(run, version), list(named)
        for together in [[period] for period in periods] if calendar.trailing else [periods]:
            yield calendar, together


def _score_round(
    calendar: Calendar, periods: list[int], before: AlertedBefore
) -> Iterator[PeriodScores]:
    run, length = calendar.run, calendar.length
    window = calendar.trailing.window(periods[0]) if calendar.trailing else None
    scoring = SlicedScoring(run, calendar.version, calendar.history.reader, window)
    spans = scoring.spans(calendar.history.rows_by_period, periods[0], periods[-1] + length - 1)
    asked = ([p for p in periods if first <= p <= last] for first, last in spans)
    spans = [(own[0], own[-1] + length - 1) for own in asked if own]
    alerted = {period: before.on(calendar, period) for period in periods}
    rules = {period: calendar.rule_of(period) for period in periods}
    for results in scoring.each(spans, partial(_by_period, run, rules, alerted)):
        for result in results:
            _raised(run)[calendar.version, result.period, alerted[result.period]] = result.alerts
            before.note(result.period, result.alerts)
            yield result


def _raised(run: Run) -> dict[tuple[int, int, frozenset[str]], list[Alert]]:
    return run.remember(_raised, dict)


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
        if alerted[period] and found.package.card.cases.periods:
            # These parties have their alert, so no figure may count them as missed.
            earlier = pl.col("account").is_in(list(alerted[period]))
            ranked = ranked.with_columns(
                alerted=pl.col("alerted") | earlier, alerted_earlier=earlier
            )
        results.append(PeriodScores(period, recorded_columns(ranked), profile, alerts))
    return results
