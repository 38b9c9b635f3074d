"""Promotes and rolls back. Each decision is recorded before MLflow's aliases follow it."""

import getpass
import os
from typing import Any

from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.records import PROMOTED, ROLLED_BACK, Standing


def decide(run: Run, action: str, version: int, by: str, reason: str, **details: Any) -> Summary:
    decision = {"action": action, "version": version, "by": by, "reason": reason}
    archive = Archive.of(run)
    champion = archive.standing().champion
    return archive.decisions.append(decision | {"champion_before": champion} | details).summary


def mirror_in_mlflow(run: Run) -> None:
    from aml_pipeline.tracking.registry import mirror
    from aml_pipeline.tracking.tracker import Tracker

    archive = Archive.of(run)
    with archive.decisions.lock:
        standing = archive.standing()
        aliases = {"champion": standing.champion, "challenger": standing.challenger}
        mirror(Tracker.of(run), run.dataset, archive.models.all(), aliases, standing.latest)


def promote(run: Run, reason: str | None, force: bool) -> Summary:
    archive = Archive.of(run)
    with archive.decisions.lock:
        standing = archive.standing()
        judged = _contender(run, standing)
        objection = None if judged["passed"] else judged["reason"]
        if judged["champion_before"] != standing.champion:
            objection = "it was judged against another champion, so run it again"
        if objection and not (force and reason):
            raise UserError(
                f"Version {judged['version']} has not passed: {objection}. To promote it all the "
                "same, add --force and --reason."
            )
        why = reason or judged["reason"]
        details = {"figures": judged["figures"], "forced": bool(objection)}
        return _install(run, PROMOTED, judged["version"], why, **details)


def _contender(run: Run, standing: Standing) -> Summary:
    """The judgement of the model that `promote` is about."""
    newest = max((model.summary["number"] for model in Archive.of(run).models.all()), default=None)
    has_passed = standing.challenge and standing.challenge["passed"]
    if newest and newest not in standing.latest and not has_passed:
        # A champion that no longer loads fails every comparison, and must still be replaceable.
        reason = "its run failed before it was judged"
        unjudged = {"passed": False, "reason": reason, "figures": {}}
        return unjudged | {"version": newest, "champion_before": standing.champion}
    # Without a champion, the model that missed the floor can still be forced.
    judged = standing.challenge if standing.champion else next(reversed(standing.decisions), None)
    if not judged:
        raise UserError(f"{run.dataset} has no challenger. `aml run {run.dataset}` trains one.")
    return judged


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a pod may run as a user id that has no name
        return f"user {os.getuid()}"


def roll_back(run: Run, reason: str | None) -> Summary:
    archive = Archive.of(run)
    with archive.decisions.lock:
        version = archive.standing().former_champion
        if not version:
            raise UserError(f"{run.dataset} has no earlier champion to go back to.")
        figures = archive.models[version].summary["test"]
        return _install(run, ROLLED_BACK, version, reason or "no reason was given", figures=figures)


def _install(run: Run, action: str, version: int, reason: str, **details: Any) -> Summary:
    Archive.of(run).package(version)  # one that cannot load must not become champion
    mirror_in_mlflow(run)  # fails before anything changes if MLflow is away
    decision = decide(run, action, version, _user_name(), reason, **details)
    mirror_in_mlflow(run)
    return decision
