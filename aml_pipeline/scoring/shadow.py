"""Has the challenger score the periods that the champion has issued. It raises nothing."""

from dataclasses import dataclass

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.disagreement import compare_queues
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord, ShadowSummary
from aml_pipeline.scoring.issued import scan_scores
from aml_pipeline.scoring.period_scores import score_periods
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.scoring.shadow_records import SHADOW, issued_by_champion, standing_shadows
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
            issued = issued_by_champion(archive)
            due = dict.fromkeys(self._due(challenger), challenger) if challenger else {}
            added = [
                self._record(calendar.version, scores.ranked, archive.scores[issued[scores.period]])
                for calendar, scores in score_periods(self.run, due)
            ]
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

    def _due(self, challenger: int) -> list[int]:
        """Cases that either model was fitted on cannot decide between them, and are left out."""
        archive, calendar = Archive.of(self.run), Calendar.of(self.run, challenger)
        start = archive.new_to_both(archive.champion(), challenger)
        if start is None:
            start = archive.models[challenger].summary.get("data_end", -FOREVER)
        owed = issued_by_champion(archive).keys() - standing_shadows(archive).keys()
        return [p for p in owed if p + calendar.length > start and p in calendar.ready]

    def _record(self, challenger: int, ranked: pl.DataFrame, issued: ScoresRecord) -> ShadowSummary:
        champions = scan_scores(issued).select(
            "case_id", champion_score="score", champion_alerted="alerted"
        )
        cases = ranked.join(champions.collect(), "case_id", maintain_order="left")
        if cases.is_empty() and len(ranked) and issued.summary["cases"]:
            raise UserError(
                f"Version {challenger} scores another kind of case than the champion, so it cannot "
                "be compared. Train another challenger, or promote it with --force."
            )
        cases = cases.with_columns(challenger_score="score", challenger_alerted="alerted")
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
        shadows = Archive.of(self.run).shadows
        return shadows.append(summary, lambda folder: kept.write_parquet(folder / SHADOW)).summary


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
