"""Registers the selected model and applies the promotion rule to it."""

import shutil
from dataclasses import dataclass

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import MANIFEST, Output
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.stamps import STAMPS
from aml_pipeline.engine.step import Link, Outcome
from aml_pipeline.evaluation.promotion import Judgement, judge_against_unchecked, judge_floor
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.governance.contest import hold_contest
from aml_pipeline.governance.decisions import decide, mirror_in_mlflow
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.records import CHALLENGED, PROMOTED, REFUSED
from aml_pipeline.model.summaries import Action, Grounds, ModelSummary
from aml_pipeline.settings.retraining import recipe, retraining_overrides
from aml_pipeline.tracking.locations import MlflowLocation
from aml_pipeline.training.evaluation import Evaluation, headline
from aml_pipeline.training.split import SplitCases

_RULE = "the promotion rule"


@dataclass(frozen=True)
class Champion:
    run: Run

    def materialise(self) -> Outcome:
        run, candidate = self.run, Candidate(self.run).train_and_pack()
        archive = Archive.of(self.run)
        with archive.decisions.lock:
            if run.preset == "quick" and archive.standing().champion:
                note = "A quick run never challenges the champion."
            else:
                version = self._record(candidate)
                self._judge(version)
                decision = archive.standing().latest[version]
                note = "Version {version} {action}: {reason}.".format(**decision)
            mirror_in_mlflow(run)
            standing = archive.standing()
        run.log(note)
        metadata = {
            "decision": note,
            "champion_version": str(standing.champion or ""),
            "champion_checked": bool(standing.champion and archive.is_checked(standing.champion)),
            "challenger_version": str(standing.challenger or ""),
            "mlflow": Link(MlflowLocation(run.home).page_url(f"models/{run.dataset}")),
            "trained_on": run.source_digest if self._is_configured_recipe() else "",
        }
        return Outcome(value_digest([candidate.fingerprint, standing.champion])[:32], metadata)

    def _is_configured_recipe(self) -> bool:
        """An experiment must not make the schedule think that it has nothing to do."""
        run = self.run
        configured = run.home.settings(run.dataset)
        scheduled = run.home.settings(run.dataset, overrides=retraining_overrides(configured))
        return run.preset == "default" and recipe(run.settings) in map(
            recipe, (configured, scheduled)
        )

    def _record(self, candidate: Output) -> int:
        run, archive = self.run, Archive.of(self.run)
        for model in archive.models.all():
            if model.summary["fingerprint"] == candidate.fingerprint:
                return model.summary["number"]
        fitted = candidate.summary
        summary: ModelSummary = {
            "recipe": fitted["recipe"],
            "threshold": fitted["threshold"],
            "checked": fitted["checked"],
            "labels": fitted["labels"],
            "test_from": fitted["test_from"],
            "fitted_until": fitted["fitted_until"],
            "fingerprint": candidate.fingerprint,
            "test": headline(Evaluation(run).selected()[1]),
            "preset": run.preset,
            "settings": run.settings.model_dump(mode="json"),
            "sources": run.sources,
            "ledger": pinned_ledger(run).label if run.ledger else None,
            "usage_log": run.usage_log.name if run.usage_log else None,
        }
        without_manifest = shutil.ignore_patterns(MANIFEST, STAMPS)
        record = archive.models.append(
            summary,
            lambda to: shutil.copytree(
                candidate.path(), to, ignore=without_manifest, dirs_exist_ok=True
            ),
        )
        return record.summary["number"]

    def _judge(self, version: int) -> None:
        run, archive = self.run, Archive.of(self.run)
        standing = archive.standing()
        if version in standing.ever_promoted:
            return  # it is the champion, or someone rolled it back
        split = SplitCases(run).output().fingerprint
        rules = [run.settings.promotion_rule, run.settings.alerts, run.settings.period]
        evidence = value_digest([split, standing.champion, rules])
        decision = standing.latest.get(version)
        if (
            not decision
            or decision["evidence"] != evidence
            or standing.challenger not in (None, version)
        ):
            test = Evaluation(run).selected_test_cases()
            labels, scores = test["label"].to_numpy(), test["score"].to_numpy()
            judgement = judge_floor(labels, scores, run.settings.promotion_rule)
            archive.package(version)  # one that cannot load must not become champion
            action: Action
            if not standing.champion:
                action = PROMOTED if judgement.passed else REFUSED
            else:
                action = CHALLENGED
                judgement = self._challenge(standing.champion, version, judgement)
            grounds: Grounds = {
                "passed": judgement.passed,
                "figures": judgement.figures,
                "evidence": evidence,
            }
            decision = decide(archive, action, version, _RULE, judgement.reason, **grounds)
        if (
            decision["action"] == CHALLENGED
            and decision["passed"]
            and run.settings.promotion == "auto"
        ):
            reason, figures = decision["reason"], decision["figures"]
            decide(archive, PROMOTED, version, _RULE, reason, figures=figures)

    def _challenge(self, champion: int, challenger: int, floor: Judgement) -> Judgement:
        archive = Archive.of(self.run)
        if not floor.passed:
            return floor
        if archive.is_checked(champion):
            return hold_contest(self.run, champion, challenger)
        old, new = (archive.models[v].summary.get("labels", 0) for v in (champion, challenger))
        return judge_against_unchecked(floor, archive.is_checked(challenger), new, old)
