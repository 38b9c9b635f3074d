"""Issues the scores of periods."""

from pathlib import Path

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.step import Outcome
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.reference import Profile
from aml_pipeline.model.summaries import ScoresRecord, ScoresSummary, Scoring
from aml_pipeline.monitoring.volume import missing_before, usual_rows
from aml_pipeline.scoring.issued import PROFILE, SCORES, issued_rule
from aml_pipeline.scoring.pending import pending_periods
from aml_pipeline.scoring.period_scores import PeriodScores, score_periods
from aml_pipeline.scoring.periods import Calendar, PeriodStep


def describe_scoring(calendar: Calendar, kept: pl.DataFrame, period: int | None) -> Scoring:
    """`period` is None for files that were given by hand."""
    rule = calendar.rule_of(period)
    return {
        "version": calendar.version,
        "threshold": rule.threshold,
        "budget": rule.budget,
        "period_length": calendar.length,
        "cases": len(kept),
        "flagged": int(kept["flagged"].sum()),
    }


def append_scores(
    archive: Archive, summary: ScoresSummary, kept: pl.DataFrame, profile: Profile | None = None
) -> ScoresRecord:
    def write(folder: Path) -> None:
        kept.write_parquet(folder / SCORES)
        if profile:
            (folder / PROFILE).write_text(profile.model_dump_json(), encoding="utf-8")

    return archive.scores.append(summary, write)


class Scores(PeriodStep):
    def materialise(self) -> Outcome:
        run, periods = self.run, self.periods
        champion, pending = (
            Calendar.of(run, Archive.of(run).champion()),
            pending_periods(run).versions,
        )
        asked = [p for p in periods if p in (pending if self.only_pending else champion.ready)]
        versions = {period: pending.get(period, champion.version) for period in asked}
        with Archive.of(run).scores.lock:
            latest = Archive.of(run).latest_scores()
            due = {p: v for p, v in versions.items() if not self._stands(latest.get(p), v)}
            for calendar, scores in score_periods(run, due):
                latest[scores.period] = self._issue(calendar, scores)
        records = [latest[period].summary for period in asked]
        metadata = {
            "periods_scored": len(due),
            "cases": sum(record["cases"] for record in records),
            "flagged": sum(record["flagged"] for record in records),
            "records": [record["number"] for record in records],
            "folder": Archive.of(run).scores.folder,
        }
        return Outcome(
            value_digest(metadata["records"])[:32], metadata, self._volume(champion, periods)
        )

    def _stands(self, record: ScoresRecord | None, version: int) -> bool:
        if not record or record.summary["version"] != version:
            return False
        calendar = Calendar.of(self.run, version)
        rule = calendar.rule_of(record.summary["period"])
        return issued_rule(record, rule) == rule and not calendar.is_corrected(record.summary)

    def _issue(self, calendar: Calendar, scores: PeriodScores) -> ScoresRecord:
        period = scores.period
        summary: ScoresSummary = {
            "period": period,
            "period_name": calendar.card.cases.clock.write(period),
            "drift": calendar.drift_judge.measure([scores.profile]),
            **calendar.inputs(period),
            **describe_scoring(calendar, scores.ranked, period),
        }
        return append_scores(Archive.of(self.run), summary, scores.ranked, scores.profile)

    def _volume(self, calendar: Calendar, periods: list[int]) -> list[Check]:
        rows = calendar.history.rows_by_period
        write, length = calendar.card.cases.clock.write, calendar.length
        with_rows = [period for period in _covered(calendar, periods) if period in rows]
        ends = with_rows + periods[-1:]
        missing = sorted({start for p in ends for start in missing_before(rows, p, length)})
        usual = {p: usual_rows(rows, p, length) or 0 for p in with_rows}
        thin = [
            f"{write(period)} has {rows[period]:,} rows; usually {expected:,.0f}"
            for period, expected in usual.items()
            if rows[period] < self.run.settings.scoring.min_volume * expected
        ]
        empty = [f"{write(start)} has no rows" for start in missing]
        return [
            Check.of("no_missing_periods", empty),
            Check.of("usual_volume", thin),
            Check.of("full_look_back", _without_look_back(calendar, periods)),
        ]


def _covered(calendar: Calendar, periods: list[int]) -> list[int]:
    """A party's case is scored on one night, but holds the payments of its whole review period."""
    reviews, length = calendar.card.cases.periods, calendar.length
    if not (reviews and periods):
        return periods
    spans = {reviews.span(period) for period in periods}
    ended = [(start, end) for start, end in spans if end // length * length in periods]
    within = (range(start // length * length, end, length) for start, end in ended)
    return sorted(set(periods).union(*within))


def _without_look_back(calendar: Calendar, periods: list[int]) -> list[str]:
    """The ledger may begin later than the model's did, once it is forgotten, lost or made anew."""
    card, begins = calendar.card, min(calendar.history.periods)
    if card.ledger_start is None:
        return []
    write = card.cases.clock.write
    needed = {period: max(card.ledger_start, period - card.look_back) for period in periods}
    return [
        f"{write(period)} needs the payments from {write(first)}, but the ledger begins on "
        f"{write(begins)}, so its scores are unreliable. Put the earlier files back"
        for period, first in needed.items()
        if first < begins
    ]
