"""Issues the scores of periods, and of files that are given by hand."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from aml_pipeline.monitoring.card import FOREVER
from aml_pipeline.monitoring.package import Scored
from aml_pipeline.monitoring.volume import missing_before, usual_rows
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.formats import pointed_at
from aml_pipeline.steps.history import GraphHistory, LedgerHistory
from aml_pipeline.steps.periods import Calendar, named_periods, pending_periods
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.step import Outcome
from aml_pipeline.store.fingerprints import file_digest, value_digest
from aml_pipeline.store.outputs import Output, Summary
from aml_pipeline.validation.rules import Verdict

SCORES = "scores.parquet"
_KEPT = (
    "case_id",
    "score",
    "flagged",
    "rank",
    "in_budget",
    "period",
    "account",
    "sender",
    "receiver",
)


def scored_periods(
    run: Run, versions: dict[int, int]
) -> Iterator[tuple[Calendar, int, Scored, pl.DataFrame]]:
    """Each period with the version named for it. A version makes one pass for all of its own."""
    by_version = defaultdict(list)
    for period, version in sorted(versions.items()):
        by_version[version].append(period)
    for version, periods in by_version.items():
        calendar = Calendar.of(run, version)
        scored, ranked = calendar.score(periods)
        yield from ((calendar, period, scored, ranked.filter(period=period)) for period in periods)


def _append(calendar: Calendar, ranked: pl.DataFrame, summary: Summary) -> Output:
    kept = ranked.select(pl.selectors.by_name(_KEPT, require_all=False))
    summary = summary | {
        "version": calendar.version,
        "threshold": calendar.card.threshold,
        "period_length": calendar.length,
        "cases": len(kept),
        "flagged": int(kept["flagged"].sum()),
    }
    return calendar.run.archive.scores.append(summary, lambda to: kept.write_parquet(to / SCORES))


@dataclass(frozen=True)
class Scores:
    run: Run
    names: list[str]
    only_pending: bool

    def materialise(self) -> Outcome:
        run, periods = self.run, named_periods(self.run, self.names)
        champion, pending = Calendar.of(run, run.archive.champion()), pending_periods(run)
        asked = [p for p in periods if p in (pending if self.only_pending else champion.ready)]
        versions = {period: pending.get(period, champion.version) for period in asked}
        with run.archive.scores.lock:
            latest = run.archive.latest_scores()
            due = {p: v for p, v in versions.items() if not self._stands(latest.get(p), v)}
            for calendar, period, scored, ranked in scored_periods(run, due):
                latest[period] = self._issue(calendar, period, scored, ranked)
        records = [latest[period].summary for period in asked]
        metadata = {
            "periods_scored": len(due),
            "cases": sum(record["cases"] for record in records),
            "flagged": sum(record["flagged"] for record in records),
            "records": [record["number"] for record in records],
            "folder": run.archive.scores.folder,
        }
        return Outcome(
            value_digest(metadata["records"])[:32], metadata, self._volume(champion, periods)
        )

    def _stands(self, record: Output | None, version: int) -> bool:
        if not record or record.summary["version"] != version:
            return False
        return not Calendar.of(self.run, version).is_corrected(record.summary)

    def _issue(
        self, calendar: Calendar, period: int, scored: Scored, ranked: pl.DataFrame
    ) -> Output:
        card, rows, scores = calendar.card, ranked["row"].to_numpy(), ranked["score"].to_numpy()
        drift = card.reference.measure(card.features, scored.inputs.features, rows, scores)
        named = {"period": period, "period_name": card.cases.clock.write(period), "drift": drift}
        return _append(calendar, ranked, named | calendar.inputs(period))

    def _volume(self, calendar: Calendar, periods: list[int]) -> list[Verdict]:
        rows = {start: count for start, (count, _) in calendar.history.periods.items()}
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
        return [Verdict.of("no_missing_periods", empty), Verdict.of("usual_volume", thin)]


def score_files(run: Run, paths: Sequence[Path]) -> Output:
    """Every case in the files, with the dataset as their history. They raise no alerts."""
    calendar = Calendar.of(run, run.archive.champion())
    card, source = calendar.card, calendar.card.reading(run.settings.source)
    files = {str(file): file_digest(file) for path in paths for file in find_paths(path)}
    if not isinstance(source, PaymentsSource):
        tables = GraphHistory(run, pointed_at(source, paths), card).tables(-FOREVER, FOREVER)
        ranked, seen = calendar.score_tables(tables, -FOREVER, FOREVER)[1], files
    else:
        given = LedgerHistory(run, source, files).tables(-FOREVER, FOREVER)["payments"]
        review, times = card.cases.review_period, given["time"].to_numpy()
        first, last = int(times.min()), int(times.max())
        last = (last // review + 1) * review - 1 if review else last
        seen = (
            {}
            if card.cases.spans_whole_file
            else {p: d for p, d in run.sources.items() if p not in files}
        )
        seen |= files
        history = LedgerHistory(run, source, seen)
        tables = history.tables(first - card.look_back, last + card.hindsight)
        ranked = calendar.score_tables(tables, first, last)[1]
        if card.cases.unit == "payment":
            ranked = ranked.filter(pl.col("case_id").is_in(given["id"].implode()))
        else:
            ranked = ranked.filter(
                pl.col("account").is_in(pl.concat([given["sender"], given["receiver"]]).implode())
            )
    summary = {"files": list(files), "input_digest": value_digest(list(seen.values()))}
    return _append(calendar, ranked, summary)


def read_scores(record: Output) -> pl.DataFrame:
    scores, summary = pl.read_parquet(record.path(SCORES), glob=False), record.summary
    return scores.with_columns(
        threshold=summary["threshold"],
        model_version=summary["version"],
        input_digest=pl.lit(summary["input_digest"]),
    )
