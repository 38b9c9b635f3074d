"""Judges drift from the profiles that were recorded when each period was scored."""

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Link, Outcome
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.reference import Profile
from aml_pipeline.model.summaries import ScoresRecord, ScoresSummary
from aml_pipeline.monitoring.drift import Drifted
from aml_pipeline.monitoring.share_drift import LONGEST_POOL
from aml_pipeline.scoring.issued import PROFILE
from aml_pipeline.scoring.periods import Calendar, PeriodStep
from aml_pipeline.validation.rules import DRIFT_RULES


def judge_periods(run: Run, periods: list[int]) -> dict[int, Drifted]:
    """Each is judged with the periods just before it that the same model scored."""
    latest = {
        p: r for p, r in sorted(Archive.of(run).latest_scores().items()) if PROFILE in r.files
    }
    judged = {}
    for period in (period for period in periods if period in latest):
        summary = latest[period].summary
        own = [
            record
            for start, record in latest.items()
            if start <= period and record.summary["version"] == summary["version"]
        ]
        recent = [_profile(run, record) for record in own[-LONGEST_POOL:]]
        judge = Calendar.of(run, summary["version"]).drift_judge
        judged[period] = judge.judge(recent, summary["period_length"], run.settings.drift)
    return judged


def _profile(run: Run, record: ScoresRecord) -> Profile:
    return run.remember((PROFILE, record.folder), lambda: Profile(**record.json(PROFILE)))


class Drift(PeriodStep):
    def materialise(self) -> Outcome:
        latest = Archive.of(self.run).latest_scores()
        records = [latest[p].summary for p in self.periods if p in latest]
        problems: dict[str, list[str]] = {rule: [] for rule in DRIFT_RULES}
        for period, drifted in reversed(judge_periods(self.run, self.periods).items()):
            name = latest[period].summary["period_name"]
            for rule, found in vars(drifted).items():
                problems[rule] += [f"{name}: {problem}" for problem in found]
        metadata: Summary = {"drifted": any(problems.values())}
        remark = ""
        if records:
            metadata |= _figures(records[-1]) | {"mlflow": self._track(records)}
            remark = Calendar.of(self.run, records[-1]["version"]).drift_judge.remark
        checks = [Check.of(rule, found, remark) for rule, found in problems.items()]
        return Outcome(value_digest([r["number"] for r in records])[:32], metadata, checks)

    def _track(self, records: list[ScoresSummary]) -> Link:
        """One run for the dataset, with a step for each period."""
        from aml_pipeline.tracking.tracker import Tracker

        tracker = Tracker.of(self.run)
        tracked = tracker.find("drift")
        if not tracked:
            with tracker.start("drift", "drift", {}, {"asset": "drift"}) as tracked:
                pass
        tracked.log_series([(r["period"] // r["period_length"], _figures(r)) for r in records])
        return Link(tracked.url)


def _figures(record: ScoresSummary) -> Summary:
    figures = {"score_psi": record["drift"]["score_psi"]}
    for name, family in record["drift"]["families"].items():
        figures |= {
            f"psi/{name}": family["psi"],
            f"missing_change/{name}": family["missing_change"],
        }
    return figures
