"""Registers the selected model and applies the promotion rule to it."""

import shutil
from dataclasses import dataclass

import polars as pl

from aml_pipeline.cases.owners import owners
from aml_pipeline.errors import PlacementError, UserError
from aml_pipeline.evaluation.promotion import Judgement, judge_challenger, judge_floor
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.steps.archive import CHALLENGED, PROMOTED, REFUSED
from aml_pipeline.steps.candidate import Candidate
from aml_pipeline.steps.cases import CaseTable
from aml_pipeline.steps.decisions import decide, mirror_in_mlflow
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.steps.split import SplitCases
from aml_pipeline.steps.step import Link, Outcome
from aml_pipeline.steps.tables import ValidatedTables
from aml_pipeline.store.fingerprints import value_digest
from aml_pipeline.store.outputs import MANIFEST, Output
from aml_pipeline.store.stamps import STAMPS
from aml_pipeline.tracking.locations import MlflowLocation

_RULE = "the promotion rule"


@dataclass(frozen=True)
class Champion:
    run: Run

    def materialise(self) -> Outcome:
        run, candidate = self.run, Candidate(self.run).ensure()
        with run.archive.decisions.lock:
            if run.preset == "quick" and run.archive.standing().champion:
                note = "A quick run never challenges the champion."
            else:
                version = self._record(candidate)
                self._judge(version)
                decision = run.archive.standing().latest[version]
                note = "Version {version} {action}: {reason}.".format(**decision)
            mirror_in_mlflow(run)
            standing = run.archive.standing()
        run.log(note)
        metadata = {
            "decision": note,
            "champion_version": str(standing.champion or ""),
            "challenger_version": str(standing.challenger or ""),
            "mlflow": Link(MlflowLocation(run.home).page_url(f"models/{run.dataset}")),
            "trained_on": run.source_digest if self._is_configured_recipe() else "",
        }
        return Outcome(value_digest([candidate.fingerprint, standing.champion])[:32], metadata)

    def _is_configured_recipe(self) -> bool:
        """An experiment must not make the schedule think that it has nothing to do."""
        both = self.run.settings, self.run.home.settings(self.run.dataset)
        ours, configured = (s.model_dump(exclude={"label_ratios", "seeds", "split"}) for s in both)
        return ours == configured and self.run.preset == "default"

    def _record(self, candidate: Output) -> int:
        run = self.run
        for model in run.archive.models.all():
            if model.summary["fingerprint"] == candidate.fingerprint:
                return model.summary["number"]
        summary = candidate.summary | {
            "fingerprint": candidate.fingerprint,
            "test": Candidate(run).test_figures(),
            "preset": run.preset,
            "settings": run.settings.model_dump(mode="json"),
            "sources": run.sources,
            "usage_log": run.usage_log and run.usage_log.name,
        }
        without_manifest = shutil.ignore_patterns(MANIFEST, STAMPS)
        record = run.archive.models.append(
            summary,
            lambda to: shutil.copytree(
                candidate.path(), to, ignore=without_manifest, dirs_exist_ok=True
            ),
        )
        return record.summary["number"]

    def _judge(self, version: int) -> None:
        run, standing = self.run, self.run.archive.standing()
        if version in standing.ever_promoted:
            return  # it is the champion, or someone rolled it back
        split = SplitCases(run).output().fingerprint
        evidence = value_digest([split, standing.champion, run.settings.promotion_rule])
        decision = standing.latest.get(version)
        if (
            not decision
            or decision["evidence"] != evidence
            or standing.challenger not in (None, version)
        ):
            judgement = judge_floor(Candidate(run).test_figures(), run.settings.promotion_rule)
            run.archive.package(version)  # one that cannot load must not become champion
            if not standing.champion:
                action = PROMOTED if judgement.passed else REFUSED
            else:
                action = CHALLENGED
                judgement = (
                    self._compare(standing.champion, version) if judgement.passed else judgement
                )
            details = {
                "passed": judgement.passed,
                "figures": judgement.figures,
                "evidence": evidence,
            }
            decision = decide(run, action, version, _RULE, judgement.reason, **details)
        if (
            decision["action"] == CHALLENGED
            and decision["passed"]
            and run.settings.promotion == "auto"
        ):
            decide(run, PROMOTED, version, _RULE, decision["reason"], figures=decision["figures"])

    def _compare(self, champion: int, challenger: int) -> Judgement:
        run = self.run
        ends = [run.archive.models[v].summary["fitted_until"] for v in (champion, challenger)]
        if ends[0] is None or ends[1] is None:
            return Judgement(
                False, "only the temporal protocol leaves labels that neither has seen"
            )
        start, labels = max(ends[0], ends[1]), SplitCases(run).parts(run.settings.seeds[0])["label"]
        cases = CaseTable(run).table().with_columns(label=labels).filter(pl.col("time") >= start)
        length = microseconds(run.settings.period)
        periods = dict(cases.group_by(pl.col("time") // length * length).len().iter_rows())
        cases = cases.drop_nulls("label")
        columns = []
        for version in (champion, challenger) if len(cases) else ():
            scoring = SlicedScoring(run, version, ValidatedTables(run).between)
            spans = scoring.spans(periods, start, cases["time"][-1])
            try:
                scored = pl.concat(scoring.each(spans, _scores))
            except PlacementError:
                raise  # a verdict would outlast the repair
            except UserError as error:
                return Judgement(False, f"version {version} cannot score today's data ({error})")
            scores = cases.select("case_id").join(scored, "case_id", "left", maintain_order="left")
            if scores["score"].has_nulls():
                return Judgement(False, f"version {version} scores another kind of case")
            columns.append(scores["score"].to_numpy())
        known = cases["label"].to_numpy()
        old, new = columns or (known, known)
        return judge_challenger(known, owners(cases, known), old, new, run.settings.promotion_rule)


def _scores(found: ScoredSlice) -> pl.DataFrame:
    return found.ranked.select("case_id", "score")
