"""Has the champion and a challenger score the cases that are new to both, and compares them."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

import polars as pl

from aml_pipeline.cases.owners import owners
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import PlacementError, UserError
from aml_pipeline.evaluation.disagreement import MODELS
from aml_pipeline.evaluation.population_contest import judge_on_population
from aml_pipeline.evaluation.promotion import (
    Entrant,
    Judgement,
    at_look,
    judge_challenger,
    too_few_labels,
)
from aml_pipeline.governance.evidence import Evidence
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import Look
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.operations import PromotionRule
from aml_pipeline.training.tables import ValidatedTables


@dataclass(frozen=True)
class Ruling:
    judgement: Judgement
    look: Look | None = None


class _UnscorableError(Exception):
    """A model cannot score today's cases, and no repair would help."""


@dataclass(frozen=True)
class Contest:
    run: Run
    champion: int
    challenger: int

    @cached_property
    def evidence(self) -> Evidence | None:
        start = Archive.of(self.run).new_to_both(self.champion, self.challenger)
        return None if start is None else Evidence(self.run, start)

    def hold(self) -> Ruling:
        """What can be repaired is raised and not judged, since a judgement would outlast that."""
        evidence, settings = self.evidence, self.run.settings
        if not evidence:
            reason = "only the temporal protocol leaves labels that neither has seen"
            return Ruling(Judgement(False, reason))
        judged, rule = _judged_cases(evidence), settings.promotion_rule
        if too_few := too_few_labels(judged["label"].drop_nulls().to_numpy(), rule):
            is_selected = evidence.basis != "complete"
            return Ruling(with_way_forward(self.run, too_few) if is_selected else too_few)
        look = None
        if evidence.favours_champion or settings.shadow.enabled:
            look = self._look_at(evidence, judged)
            rule = at_look(rule, self._number_of(look, int(judged["time"][0])))
        try:
            compare = self._on_population if evidence.favours_champion else self._on_labels
            judgement = compare(evidence, judged, rule)
        except _UnscorableError as error:
            return Ruling(Judgement(False, str(error)))
        return Ruling(judgement, look)

    def _on_labels(
        self, evidence: Evidence, judged: pl.DataFrame, rule: PromotionRule
    ) -> Judgement:
        cases, labels = self._with_scores(evidence, judged), judged["label"].to_numpy()
        old, new = (
            Entrant(cases[f"{model}_score"].to_numpy(), cases[f"{model}_alerted"].to_numpy())
            for model in MODELS
        )
        judgement = judge_challenger(labels, owners(cases, labels), old, new, rule)
        judgement = replace(judgement, reason=judgement.reason + evidence.whom())
        if evidence.basis == "complete" or not evidence.reviewed["ruled"].any():
            return judgement
        # A model that does worse among the rules' cases may still find more beyond them.
        judgement = replace(judgement, undecided=not judgement.passed)
        return with_way_forward(self.run, judgement)

    def _on_population(
        self, evidence: Evidence, judged: pl.DataFrame, rule: PromotionRule
    ) -> Judgement:
        cases = evidence.every_case.filter(pl.col("period").is_in(judged["period"].implode()))
        known = judged.select("row", "label", "answered", "chance", "raised", judged=True)
        cases = cases.drop("label").join(known, "row", "left", maintain_order="left")
        finds = cases["label"].fill_null(0).to_numpy()
        cases = cases.with_columns(pl.col("judged").fill_null(False), owner=owners(cases, finds))
        judgement = judge_on_population(self._with_scores(evidence, cases), rule)
        source = "an audit" if evidence.basis == "audit" else "labels that our own alerts supplied"
        reason = f"by {source}, {judgement.reason}"
        return with_way_forward(self.run, replace(judgement, reason=reason))

    def _with_scores(self, evidence: Evidence, cases: pl.DataFrame) -> pl.DataFrame:
        run, archive = self.run, Archive.of(self.run)
        rows_by_period = dict(evidence.every_case.group_by("period").len().iter_rows())
        # All of a period's cases compete for its budget, so whole periods are scored.
        first, last = (
            cases["period"][0],
            cases["period"][-1] + microseconds(run.settings.period) - 1,
        )
        for model, version in zip(MODELS, (self.champion, self.challenger), strict=True):
            archive.package(version)  # a failure to load is raised here, outside the `try`
            reader = partial(ValidatedTables(run).between, card=archive.card(version))
            scoring = SlicedScoring(run, version, reader)
            try:
                spans = scoring.spans(rows_by_period, first, last)
                scored = pl.concat(scoring.each(spans, partial(_scores, model)))
            except (PlacementError, CorruptOutputError):
                raise
            except UserError as error:
                message = f"version {version} cannot score today's data ({error})"
                raise _UnscorableError(message) from error
            cases = cases.join(scored, "case_id", "left", maintain_order="left")
            if cases[f"{model}_score"].has_nulls():
                raise _UnscorableError(f"version {version} scores another kind of case")
        return cases

    def _look_at(self, evidence: Evidence, judged: pl.DataFrame) -> Look:
        labels = judged.drop_nulls("label").select("time", "label").to_numpy()
        settings = self.run.settings
        seen = [hashlib.sha256(labels.tobytes()).hexdigest(), settings.alerts, settings.period]
        return {
            "digest": value_digest([self.challenger, *seen]),
            "basis": evidence.basis,
            "last": judged["time"][-1],
        }

    def _number_of(self, look: Look, first: int) -> int:
        """Its place among the looks that any challenger of this champion has had at these cases.

        Looks on another basis are counted apart, or the wait for an audit would use up its risk.
        """
        decisions = Archive.of(self.run).standing().decisions
        earlier = (
            d["look"] for d in decisions if "look" in d and d["champion_before"] == self.champion
        )
        digests = [
            e["digest"] for e in earlier if e["basis"] == look["basis"] and e["last"] >= first
        ]
        return list(dict.fromkeys([*digests, look["digest"]])).index(look["digest"]) + 1


def with_way_forward(run: Run, judgement: Judgement) -> Judgement:
    """Says how to get the labels that an undecided judgement lacks."""
    if not judgement.undecided:
        return judgement
    name = run.dataset
    shadow = "" if run.settings.shadow.enabled else "set shadow.enabled: true, "
    advice = (
        f"These labels cannot tell which model is better for everyone. To decide, {shadow}run "
        f"`aml score {name}`, have a sheet from `aml sample {name} --purpose audit` filled in, and "
        f"run `aml run {name}` again"
    )
    return replace(judgement, reason=f"{judgement.reason}. {advice}")


def _judged_cases(evidence: Evidence) -> pl.DataFrame:
    """An audit's answer is a review of the case itself, so it waits for no maturity."""
    if not evidence.favours_champion:
        return evidence.labelled
    is_covered = pl.col("chance") > 0
    return evidence.reviewed.filter(
        is_covered if evidence.basis == "audit" else is_covered | pl.col("mature")
    )


def _scores(model: str, found: ScoredSlice) -> pl.DataFrame:
    return found.ranked.select("case_id", pl.col("score", "alerted").name.prefix(f"{model}_"))
