"""Applies the promotion rule to a registered model, and records the decision."""

from dataclasses import dataclass, replace

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.promotion import Judgement, judge_against_unchecked, judge_floor
from aml_pipeline.governance.contest import Contest, Ruling, with_way_forward
from aml_pipeline.governance.decisions import decide
from aml_pipeline.governance.evidence import Evidence
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.records import CHALLENGED, PROMOTED, REFUSED
from aml_pipeline.model.summaries import Action, Decision, Grounds
from aml_pipeline.training.audit import Audit
from aml_pipeline.training.evaluation import Evaluation
from aml_pipeline.training.origins import origins_digest
from aml_pipeline.training.split import SplitCases

_RULE = "the promotion rule"


@dataclass(frozen=True)
class Judge:
    """Its caller holds the decisions' lock."""

    run: Run

    @property
    def _archive(self) -> Archive:
        return Archive.of(self.run)

    @property
    def _test(self) -> Evidence:
        return self.run.remember(Evidence, lambda: Evidence(self.run))

    def judge_new(self, version: int) -> None:
        """Judges the model that this run has selected."""
        standing = self._archive.standing()
        if version in standing.ever_promoted:
            return  # it is the champion, or someone rolled it back
        decision = standing.latest.get(version)
        if not decision or self._is_stale(decision) or standing.challenger not in (None, version):
            self._archive.package(version)  # one that cannot load must not become champion
            if standing.champion:
                ruling = self._challenge(standing.champion, version)
                decision = self._record(CHALLENGED, version, ruling)
            else:
                floor = self._floor()
                decision = self._record(
                    PROMOTED if floor.passed else REFUSED, version, Ruling(floor)
                )
        self._promote_if_due(decision)

    def judge_again(self, challenge: Decision) -> None:
        """Judges an earlier run's challenger on today's labels. Its floor was judged back then."""
        champion, version = self._archive.champion(), challenge["version"]
        # It may have passed without a comparison, as against an unchecked champion.
        has_passed_for_good = (
            challenge["passed"]
            and "look" not in challenge
            and challenge["champion_before"] == champion
        )
        if self._is_stale(challenge) and not has_passed_for_good:
            ruling = Contest(self.run, champion, version).hold()
            challenge = self._record(CHALLENGED, version, ruling)
        self._promote_if_due(challenge)

    def misses_floor(self) -> bool:
        """Labels that a model chose bend both of the floor's figures, so they refuse nothing."""
        return not self._test.favours_champion and not self._floor().passed

    def _floor(self) -> Judgement:
        test = Evaluation(self.run).selected_test_cases()
        labels, scores = test["label"].to_numpy(), test["score"].to_numpy()
        floor = judge_floor(labels, scores, self.run.settings.promotion_rule)
        whom = self._test.whom() if "roc_auc" in floor.figures else ""
        return replace(floor, reason=floor.reason + whom)

    def _challenge(self, champion: int, challenger: int) -> Ruling:
        if self.misses_floor():
            return Ruling(self._floor())
        contest = Contest(self.run, champion, challenger)
        if self._has_proved_itself(champion):
            return contest.hold()
        if contest.evidence and contest.evidence.basis == "audit":
            return contest.hold()
        models = self._archive.models
        old, new = (models[v].summary.get("labels", 0) for v in (champion, challenger))
        if not self._test.favours_champion:
            is_checked = self._archive.is_checked(challenger)
            return Ruling(judge_against_unchecked(self._floor(), is_checked, new, old))
        no_floor = Judgement(True, "our own alerts chose its test labels, so they cannot check it")
        judgement = judge_against_unchecked(no_floor, False, new, old)
        return Ruling(
            with_way_forward(self.run, replace(judgement, undecided=not judgement.passed))
        )

    def _has_proved_itself(self, champion: int) -> bool:
        """A model that was unchecked at first may have won a comparison on later labels."""
        own = (d for d in self._archive.standing().decisions if d["version"] == champion)
        return self._archive.is_checked(champion) or any("look" in d and d["passed"] for d in own)

    def _evidence_digest(self) -> str:
        run, settings = self.run, self.run.settings
        labels = [SplitCases(run).output().fingerprint, origins_digest(run), Audit.of(run).inputs()]
        rules = [settings.promotion_rule, settings.alerts, settings.period, settings.shadow.enabled]
        return value_digest([labels, self._archive.standing().champion, rules])

    def _is_stale(self, decision: Decision) -> bool:
        return decision["evidence"] != self._evidence_digest()

    def _record(self, action: Action, version: int, ruling: Ruling) -> Decision:
        judgement = ruling.judgement
        grounds: Grounds = {
            "passed": judgement.passed,
            "undecided": judgement.undecided,
            "figures": judgement.figures,
            "evidence": self._evidence_digest(),
        }
        if ruling.look:
            grounds["look"] = ruling.look
        return decide(self._archive, action, version, _RULE, judgement.reason, **grounds)

    def _promote_if_due(self, decision: Decision) -> None:
        has_passed = decision["action"] == CHALLENGED and decision["passed"]
        if has_passed and self.run.settings.promotion == "auto":
            version, reason, figures = decision["version"], decision["reason"], decision["figures"]
            decide(self._archive, PROMOTED, version, _RULE, reason, figures=figures)
