"""Judges the drift that was measured when each period was scored."""

from aml_pipeline.monitoring.drift import FEWEST_CASES, Drifted
from aml_pipeline.steps.periods import PeriodStep
from aml_pipeline.steps.step import Link, Outcome
from aml_pipeline.store.fingerprints import value_digest
from aml_pipeline.store.outputs import Summary
from aml_pipeline.validation.rules import DRIFT_RULES, Verdict


class Drift(PeriodStep):
    def materialise(self) -> Outcome:
        latest = self.run.archive.latest_scores()
        records = [latest[p].summary for p in self.periods if p in latest]
        problems: dict[str, list[str]] = {rule: [] for rule in DRIFT_RULES}
        for record in reversed(records):
            for rule, found in vars(Drifted.of(record["drift"], self.run.settings.drift)).items():
                problems[rule] += [f"{record['period_name']}: {problem}" for problem in found]
        small = sum(record["cases"] < FEWEST_CASES for record in records)
        remark = (
            f"{small} periods with under {FEWEST_CASES} cases were not judged." if small else ""
        )
        metadata: Summary = {"drifted": any(problems.values())}
        if records:
            metadata |= _figures(records[-1]) | {"mlflow": self._track(records)}
        verdicts = [Verdict.of(rule, found, remark) for rule, found in problems.items()]
        return Outcome(value_digest([r["number"] for r in records])[:32], metadata, verdicts)

    def _track(self, records: list[Summary]) -> Link:
        """One run for the dataset, with a step for each period."""
        tracker = self.run.tracker
        tracked = tracker.find("drift")
        if not tracked:
            with tracker.start("drift", "drift", {}, {"asset": "drift"}) as tracked:
                pass
        tracked.log_series([(r["period"] // r["period_length"], _figures(r)) for r in records])
        return Link(tracked.url)


def _figures(record: Summary) -> Summary:
    figures = {"score_psi": record["drift"]["score_psi"]}
    for name, family in record["drift"]["families"].items():
        figures |= {
            f"psi/{name}": family["psi"],
            f"missing_change/{name}": family["missing_change"],
        }
    return figures
