"""Issues the scores of periods, and of files that are given by hand."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Outcome
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.reference import Profile
from aml_pipeline.monitoring.volume import missing_before, usual_rows
from aml_pipeline.scoring.history import GraphHistory, History
from aml_pipeline.scoring.issued import PROFILE, SCORES, issued_rule
from aml_pipeline.scoring.ledger_history import LedgerHistory
from aml_pipeline.scoring.pending import pending_periods
from aml_pipeline.scoring.period_scores import PeriodScores, recorded_columns, score_periods
from aml_pipeline.scoring.periods import Calendar, PeriodStep
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.file_versions import source_file_digest
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.formats import pointed_at
from aml_pipeline.sources.matching import find_rows


def _append(
    calendar: Calendar, kept: pl.DataFrame, summary: Summary, profile: Profile | None = None
) -> Output:
    def write(folder: Path) -> None:
        kept.write_parquet(folder / SCORES)
        if profile:
            (folder / PROFILE).write_text(profile.model_dump_json(), encoding="utf-8")

    rule = calendar.rule_of(summary.get("period"))
    summary = summary | {
        "version": calendar.version,
        "threshold": rule.threshold,
        "budget": rule.budget,
        "period_length": calendar.length,
        "cases": len(kept),
        "flagged": int(kept["flagged"].sum()),
    }
    return Archive.of(calendar.run).scores.append(summary, write)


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

    def _stands(self, record: Output | None, version: int) -> bool:
        if not record or record.summary["version"] != version:
            return False
        calendar = Calendar.of(self.run, version)
        rule = calendar.rule_of(record.summary["period"])
        return issued_rule(record, rule) == rule and not calendar.is_corrected(record.summary)

    def _issue(self, calendar: Calendar, scores: PeriodScores) -> Output:
        period = scores.period
        named = {"period": period, "period_name": calendar.card.cases.clock.write(period)}
        drift = calendar.drift_judge.measure([scores.profile])
        summary = named | {"drift": drift} | calendar.inputs(period)
        return _append(calendar, scores.ranked, summary, scores.profile)

    def _volume(self, calendar: Calendar, periods: list[int]) -> list[Check]:
        rows = calendar.history.rows_by_period
        write, length = calendar.card.cases.clock.write, calendar.length
        ends = [period for period in periods if period in rows] + periods[-1:]
        missing = sorted({start for p in ends for start in missing_before(rows, p, length)})
        usual = {p: usual_rows(rows, p, length) or 0 for p in periods if p in rows}
        thin = [
            f"{write(period)} has {rows[period]:,} rows; usually {expected:,.0f}"
            for period, expected in usual.items()
            if rows[period] < self.run.settings.scoring.min_volume * expected
        ]
        empty = [f"{write(start)} has no rows" for start in missing]
        return [Check.of("no_missing_periods", empty), Check.of("usual_volume", thin)]


def score_files(run: Run, paths: Sequence[Path]) -> Output:
    """Every case in the files, with the dataset as their history. They raise no alerts."""
    calendar = Calendar.of(run, Archive.of(run).champion())
    card, source = calendar.card, calendar.source
    files = {str(file): source_file_digest(file) for path in paths for file in find_paths(path)}
    if not isinstance(source, PaymentsSource):
        graph, seen = GraphHistory(run, pointed_at(source, paths), card), files
        ranked = _rank_between(calendar, graph, -FOREVER, FOREVER)
    else:
        given = LedgerHistory(run, source, files).reader(-FOREVER, FOREVER)["payments"]
        review, first, last = card.cases.review_period, given["time"][0], given["time"][-1]
        last = (last // review + 1) * review - 1 if review else last
        if card.cases.unit == "payment":
            column, given = "case_id", given.select("id")
        else:
            column, given = "account", given.select(id=pl.col("sender").append(pl.col("receiver")))
        others = {} if card.cases.spans_whole_file else run.sources
        seen = {path: digest for path, digest in others.items() if path not in files} | files
        ranked = _rank_between(calendar, LedgerHistory(run, source, seen), first, last)
        ranked = ranked.filter(find_rows(ranked[column], given["id"].cast(str)).is_not_null())
    summary = {"files": list(files), "input_digest": value_digest(list(seen.values()))}
    return _append(calendar, ranked, summary)


def _rank_between(calendar: Calendar, history: History, first: int, last: int) -> pl.DataFrame:
    scoring = SlicedScoring(calendar.run, calendar.version, history.reader)
    return pl.concat(scoring.each(scoring.spans(history.rows_by_period, first, last), _recorded))


def _recorded(found: ScoredSlice) -> pl.DataFrame:
    return recorded_columns(found.ranked)
