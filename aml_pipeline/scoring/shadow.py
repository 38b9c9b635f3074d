"""Has the challenger score the periods that the champion has issued. It raises nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.alert_rule import PARTIES, AlertRule
from aml_pipeline.evaluation.disagreement import compare_queues
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord, ShadowSummary
from aml_pipeline.scoring.issued import scan_scores
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.scoring.shadow_records import SHADOW, issued_by_champion, standing_shadows
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import FOREVER

_COUNTS = ("alerted_by_both", "champion_only", "challenger_only", "disputed")


@dataclass(frozen=True)
class ShadowScores:
    """It has a job of its own and no partitions, so each run catches up on all that is owed."""

    run: Run

    def materialise(self) -> Outcome:
        archive = Archive.of(self.run)
        challenger = archive.standing().challenger
        with archive.shadows.lock:
            added = list(self._catch_up(challenger)) if challenger else []
            standing = [record.summary for record in standing_shadows(archive).values()]
        note = _in_words(added, standing) if challenger else "There is no challenger to score."
        self.run.log(note)
        metadata = {
            "disagreement": note,
            "challenger_version": str(challenger or ""),
            "periods_scored": len(added),
            **_totals(added),
            "folder": archive.shadows.folder,
        }
        return Outcome(value_digest([summary["number"] for summary in standing])[:32], metadata)

    def _catch_up(self, challenger: int) -> Iterator[ShadowSummary]:
        archive, calendar = Archive.of(self.run), Calendar.of(self.run, challenger)
        if not (due := self._due(calendar)):
            return
        issued, history = issued_by_champion(archive), calendar.history
        scoring = SlicedScoring(self.run, challenger, history.reader)
        spans = scoring.spans(history.rows_by_period, due[0], due[-1] + calendar.length - 1)
        for (first, last), ranked in zip(spans, scoring.each(spans, _ranked), strict=True):
            for period in (period for period in due if first <= period <= last):
                yield self._record(
                    challenger, ranked.filter(period=period), archive.scores[issued[period]]
                )

    def _due(self, calendar: Calendar) -> list[int]:
        """The periods whose cases the promotion rule will compare on.

        Those are new to both models, and are no trailing windows.
        """
        archive, challenger = Archive.of(self.run), calendar.version
        start = archive.new_to_both(archive.champion(), challenger)
        if start is None:
            start = archive.models[challenger].summary.get("data_end", -FOREVER)
        owed = issued_by_champion(archive).keys() - standing_shadows(archive).keys()
        due = sorted(p for p in owed & calendar.ready if p + calendar.length > start)
        return [p for p in due if not (calendar.trailing and calendar.trailing.window(p))]

    def _record(self, challenger: int, ranked: pl.DataFrame, issued: ScoresRecord) -> ShadowSummary:
        archive = Archive.of(self.run)
        theirs = scan_scores(issued).select("case_id", champion_score="score").collect()
        cases = ranked.join(theirs, "case_id", maintain_order="left")
        if cases.is_empty() and len(ranked) and issued.summary["cases"]:
            raise UserError(
                f"Version {challenger} scores another kind of case than the champion, so it cannot "
                "be compared. Train another challenger, or promote it with --force."
            )
        # Both models alert by today's rule and from a clean slate, as in the promotion rule.
        rule = AlertRule.of(self.run.settings.alerts, archive.card(archive.champion()).threshold)
        cases = cases.with_columns(
            champion_alerted=rule.apply(cases.with_columns(score="champion_score"))["alerted"],
            challenger_score="score",
            challenger_alerted="alerted",
        )
        cases = compare_queues(cases)
        old, new = cases["champion_alerted"], cases["challenger_alerted"]
        summary: ShadowSummary = {
            "period": issued.summary["period"],
            "period_name": issued.summary["period_name"],
            "version": challenger,
            "scores_record": issued.summary["number"],
            "alerted_by_both": int((old & new).sum()),
            "champion_only": int((old & ~new).sum()),
            "challenger_only": int((new & ~old).sum()),
            "disputed": int(cases["disputed"].sum()),
        }
        kept = cases.select("case_id", "score", "rank", "disputed", would_alert="alerted")
        return archive.shadows.append(summary, lambda to: kept.write_parquet(to / SHADOW)).summary


def _ranked(found: ScoredSlice) -> pl.DataFrame:
    kept = "case_id", "period", "score", "rank", "alerted", *PARTIES
    return found.ranked.select(pl.selectors.by_name(kept, require_all=False))


def _totals(summaries: list[ShadowSummary]) -> dict[str, int]:
    table = pl.DataFrame(summaries, schema=dict.fromkeys(_COUNTS, pl.Int64))
    return table.sum().row(0, named=True)


def _in_words(added: list[ShadowSummary], standing: list[ShadowSummary]) -> str:
    if not added:
        return "The challenger has no new period to score in the shadow."
    new = _totals(added)
    return (
        f"In the shadow, version {added[0]['version']} would keep {new['alerted_by_both']:,} of "
        f"the champion's alerted cases, drop {new['champion_only']:,} and add "
        f"{new['challenger_only']:,}. So far it disputes {_totals(standing)['disputed']:,} cases, "
        "which an audit sample draws with a higher chance."
    )
