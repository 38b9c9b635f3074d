"""Promotes and rolls back. Each decision is recorded before MLflow's aliases follow it."""

import getpass
import os
from dataclasses import dataclass
from typing import Unpack

from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.promotion import Judgement
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.records import PROMOTED, ROLLED_BACK, Standing
from aml_pipeline.model.summaries import Action, Decision, Grounds


@dataclass(frozen=True)
class _Contender:
    """The model that `promote` is about."""

    version: int
    judgement: Judgement
    judged_against: int | None  # the champion at that time


def decide(
    archive: Archive, action: Action, version: int, by: str, reason: str, **grounds: Unpack[Grounds]
) -> Decision:
    decision: Decision = {
        "action": action,
        "version": version,
        "by": by,
        "reason": reason,
        "champion_before": archive.standing().champion,
        **grounds,
    }
    return archive.decisions.append(decision).summary


def mirror_in_mlflow(run: Run) -> None:
    from aml_pipeline.tracking.registry import mirror
    from aml_pipeline.tracking.tracker import Tracker

    archive = Archive.of(run)
    with archive.decisions.lock:
        standing = archive.standing()
        aliases = {"champion": standing.champion, "challenger": standing.challenger}
        mirror(Tracker.of(run), run.dataset, archive.models.all(), aliases, standing.latest)


def promote(run: Run, reason: str | None, force: bool) -> Decision:
    archive = Archive.of(run)
    with archive.decisions.lock:
        standing = archive.standing()
        contender = _contender(archive, standing)
        version, judgement = contender.version, contender.judgement
        objection = None if judgement.passed else judgement.reason
        if contender.judged_against != standing.champion:
            objection = "it was judged against another champion, so run it again"
        if objection and not (force and reason):
            raise UserError(
                f"Version {version} has not passed: {objection}. To promote it all the "
                "same, add --force and --reason."
            )
        why, forced = reason or judgement.reason, bool(objection)
        return _install(run, PROMOTED, version, why, figures=judgement.figures, forced=forced)


def _contender(archive: Archive, standing: Standing) -> _Contender:
    newest = max((model.summary["number"] for model in archive.models.all()), default=None)
    has_passed = standing.challenge and standing.challenge["passed"]
    if newest and newest not in standing.latest and not has_passed:
        # A champion that no longer loads fails every comparison, and must still be replaceable.
        unjudged = Judgement(False, "its run failed before it was judged")
        return _Contender(newest, unjudged, standing.champion)
    # Without a champion, the model that missed the floor can still be forced.
    judged = standing.challenge if standing.champion else next(reversed(standing.decisions), None)
    if not judged:
        dataset = archive.dataset
        raise UserError(f"{dataset} has no challenger. `aml run {dataset}` trains one.")
    judgement = Judgement(judged["passed"], judged["reason"], judged["figures"])
    return _Contender(judged["version"], judgement, judged["champion_before"])


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a pod may run as a user id that has no name
        return f"user {os.getuid()}"


def roll_back(run: Run, reason: str | None) -> Decision:
    archive = Archive.of(run)
    with archive.decisions.lock:
        version = archive.standing().former_champion
        if not version:
            raise UserError(f"{run.dataset} has no earlier champion to go back to.")
        figures = archive.models[version].summary["test"]
        return _install(run, ROLLED_BACK, version, reason or "no reason was given", figures=figures)


def _install(
    run: Run, action: Action, version: int, reason: str, **grounds: Unpack[Grounds]
) -> Decision:
    archive = Archive.of(run)
    archive.package(version)  # one that cannot load must not become champion
    mirror_in_mlflow(run)  # fails before anything changes if MLflow is away
    decision = decide(archive, action, version, _user_name(), reason, **grounds)
    mirror_in_mlflow(run)
    return decision
