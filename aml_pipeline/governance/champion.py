"""Registers the selected model and applies the promotion rule to it."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import MANIFEST, Output
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.stamps import STAMPS
from aml_pipeline.engine.step import Link, Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.governance.decisions import mirror_in_mlflow
from aml_pipeline.governance.judge import Judge
from aml_pipeline.governance.refit import RefittedCandidate
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import Decision, ModelSummary
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.settings.retraining import recipe, retraining_overrides
from aml_pipeline.tracking.locations import MlflowLocation
from aml_pipeline.training.cases import END, CaseTable
from aml_pipeline.training.evaluation import Evaluation, headline, whom
from aml_pipeline.training.split import SplitCases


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
                note = " ".join(self._decide(candidate))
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

    def _decide(self, candidate: Output) -> Iterator[str]:
        """Judges the challenger that waits in the shadow, and then this run's model if it may."""
        judge, waiting = Judge(self.run), self._waiting_challenge()
        if waiting:
            judge.judge_again(waiting)
            yield self._latest_decision(waiting["version"])
        if waiting and (waiting := self._waiting_challenge()):
            if not self._has_waited_too_long(waiting):
                yield (
                    "It keeps its place in the shadow, so this run's model is not registered. "
                    "To replace it, run with --set shadow.max_wait=0d."
                )
                return
            yield "It has waited for shadow.max_wait, and gives up its place."
        if self._should_refit(candidate, judge):
            candidate = RefittedCandidate(self.run).train_and_pack()
        version = self._record(candidate)
        judge.judge_new(version)
        yield self._latest_decision(version)

    def _latest_decision(self, version: int) -> str:
        decision = Archive.of(self.run).standing().latest[version]
        return "Version {version} {action}: {reason}.".format(**decision)

    def _waiting_challenge(self) -> Decision | None:
        """A challenger in the shadow waits for its evidence or, once it has passed, for a user."""
        archive = Archive.of(self.run)
        challenge = archive.standing().challenge
        if not (self.run.settings.shadow.enabled and challenge):
            return None
        if not (challenge["passed"] or challenge.get("undecided")):
            return None
        try:
            archive.package(challenge["version"])
        except UserError as error:
            self.run.log(f"The challenger cannot be loaded, and gives up its place. {error}")
            return None
        return challenge

    def _has_waited_too_long(self, challenge: Decision) -> bool:
        """Only mature cases count, so that the wait for their labels does not."""
        run = self.run
        longest = microseconds(run.settings.shadow.max_wait)
        if not longest or challenge["passed"]:
            return not longest
        model = Archive.of(run).models[challenge["version"]].summary
        mature = SplitCases(run).parts(run.settings.seeds[0])["mature"]
        times = CaseTable(run).table("time")["time"].filter(mature)
        return bool((times >= model.get("data_end", -FOREVER) + longest).any())

    def _should_refit(self, candidate: Output, judge: Judge) -> bool:
        """An unchecked model has learnt every label already, and a champion is not refitted."""
        shadow, standing = self.run.settings.shadow, Archive.of(self.run).standing()
        if not (shadow.enabled and shadow.refit and standing.champion):
            return False
        can_be_judged = candidate.summary["fitted_until"] is not None
        is_new = self._version_of(candidate) not in standing.ever_promoted
        return (
            can_be_judged and is_new and candidate.summary["checked"] and not judge.misses_floor()
        )

    def _version_of(self, candidate: Output) -> int | None:
        models = (model.summary for model in Archive.of(self.run).models.all())
        return next(
            (m["number"] for m in models if m["fingerprint"] == candidate.fingerprint), None
        )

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
        if version := self._version_of(candidate):
            return version
        fitted, result = candidate.summary, Evaluation(run).selected()[1]
        summary: ModelSummary = {
            "recipe": fitted["recipe"],
            "threshold": fitted["threshold"],
            "checked": fitted["checked"],
            "labels": fitted["labels"],
            "test_from": fitted["test_from"],
            "fitted_until": fitted["fitted_until"],
            "data_end": CaseTable(run).output().json(END),
            "refitted": fitted.get("refitted", False),
            "fingerprint": candidate.fingerprint,
            "test": headline(result),
            "preset": run.preset,
            "settings": run.settings.model_dump(mode="json"),
            "sources": run.sources,
            "ledger": pinned_ledger(run).label if run.ledger else None,
            "usage_log": run.usage_log.name if run.usage_log else None,
        }
        if about := whom(result):
            summary["about"] = about["about"]
        without_manifest = shutil.ignore_patterns(MANIFEST, STAMPS)
        record = archive.models.append(
            summary,
            lambda to: shutil.copytree(
                candidate.path(), to, ignore=without_manifest, dirs_exist_ok=True
            ),
        )
        return record.summary["number"]
