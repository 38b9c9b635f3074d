"""Posts failures, held rows and stale scores to the webhook. No message holds any of the data."""

import json
import os
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

import dagster as dg

from aml_pipeline.engine.run import Run
from aml_pipeline.errors import OutageError
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.names import DATASET
from aml_pipeline.orchestration.recovery import fail_dead_runs
from aml_pipeline.settings.home import Home

_TIMEOUT_SECONDS = 10
_POSTING_SECONDS = 30  # Dagster ends a tick after 60, and forgets what it has posted
_OVERLAP_SECONDS = 3600  # the machines that record failures may have other clocks

Message = dict[str, str]


def build_webhook_sensor(
    home: Home, interval: int, dataset_by_step: Mapping[str, str]
) -> dg.SensorDefinition:
    """The cursor holds the time from which failures count, and the keys of what was posted."""

    def evaluate(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        current, now = home.reread(), time.time()
        first: dict[str, Any] = {"since": context.last_sensor_start_time or now, "keys": []}
        cursor = json.loads(context.cursor) if context.cursor else first
        since, posted = cursor["since"], set(cursor["keys"])
        fail_dead_runs(current, context.instance)
        news = _failures(current, context.instance, since, dataset_by_step)
        news |= _stale_scores(current) | _held_rows(current)
        unsent = {key: message for key, message in news.items() if key not in posted}
        sent, problem = _post_each(str(current.services.webhook), unsent)
        # Dagster drops the cursor of a tick that fails, so one that has posted must not fail.
        if problem and not sent:
            raise problem
        left = len(unsent) - len(sent)
        if not left:
            since = max(since, now - _OVERLAP_SECONDS)
        keys = [key for key in news if key in posted or key in sent]
        context.update_cursor(json.dumps({"since": since, "keys": keys}))
        if left:
            return dg.SkipReason(f"Posted {len(sent)} of {len(unsent)} messages. {problem or ''}")
        return dg.SkipReason("Every failure so far has been posted.")

    return dg.SensorDefinition(
        name="failures_to_webhook",
        evaluation_fn=evaluate,
        minimum_interval_seconds=interval,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Posts failed runs, held rows and stale scores to the webhook.",
    )


def _failures(
    home: Home, instance: dg.DagsterInstance, since: float, dataset_by_step: Mapping[str, str]
) -> dict[str, Message]:
    """The failed runs of this home's datasets, oldest first. The instance may hold a team's too."""
    after = datetime.fromtimestamp(since, UTC)
    failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=after)
    news = {}
    for record in instance.get_run_records(failed, ascending=True):
        run = record.dagster_run
        if record.end_time and record.end_time < since:
            continue  # an old failure counts as updated when it gets a new tag
        if (dataset := run.tags.get(DATASET)) in home.datasets:
            subject = run.job_name
        else:
            # A run from the asset graph, from a backfill or of a team's job has no such tag.
            own = [step for step in _steps_at_fault(instance, run) if step in dataset_by_step]
            if not own:
                continue
            dataset = dataset_by_step[own[0]]
            subject = f"A run of the assets of {dataset}"
        text = f"{subject} failed: {home.services.run_url(run.run_id)}"
        news[run.run_id] = {"text": text, "event": "failure", "dataset": dataset}
    return news


def _steps_at_fault(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    """The steps that failed. Where none did, as in a killed run, those that never succeeded."""

    def steps_with(event: dg.DagsterEventType) -> list[str]:
        return [str(entry.step_key) for entry in instance.all_logs(run.run_id, event)]

    if failed := steps_with(dg.DagsterEventType.STEP_FAILURE):
        return failed
    if not run.execution_plan_snapshot_id:
        return []
    plan = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id)
    succeeded = steps_with(dg.DagsterEventType.STEP_SUCCESS)
    return [step for step in plan.step_keys_to_execute if step not in succeeded]


def _stale_scores(home: Home) -> dict[str, Message]:
    news = {}
    for dataset in home.datasets:
        settings, issued = home.settings(dataset), Archive(home, dataset).alerts.all()
        if settings.scores_on_arrival and issued:
            last = issued[-1].summary["recorded_at"]
            age = time.time() - datetime.fromisoformat(last).timestamp()
            if age > settings.stale_after.total_seconds():
                text = f"{dataset} has scored nothing new since {last}."
                news[f"{dataset} {last}"] = {"text": text, "event": "stale", "dataset": dataset}
    return news


def _held_rows(home: Home) -> dict[str, Message]:
    """One message for each admission that holds back more, since no run fails for that."""
    from aml_pipeline.admission.step import held_news

    news = {}
    for dataset in home.datasets:
        if found := held_news(Run(home, dataset, "default", home.settings(dataset), sources={})):
            latest_batch, text = found
            key = f"{dataset} held {latest_batch}"
            news[key] = {"text": text, "event": "held", "dataset": dataset}
    return news


def _post_each(url: str, messages: Mapping[str, Message]) -> tuple[set[str], OutageError | None]:
    """The keys of the messages that were delivered, and why the last of the others was not."""
    sent, problem, deadline = set(), None, time.monotonic() + _POSTING_SECONDS
    for key, message in messages.items():
        if time.monotonic() > deadline:
            break
        try:
            _post(url, message)
            sent.add(key)
        except OutageError as error:
            problem = error
    return sent, problem


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow with a GET that has no message, and a login page answers that well."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


def _post(url: str, message: Message) -> None:
    address, headers = os.path.expandvars(url), {"Content-Type": "application/json"}
    if not address.startswith(("http://", "https://")):
        raise OutageError("webhook must start with http:// or https://, once ${NAME} is filled in.")
    try:
        request = Request(address, json.dumps(message).encode(), headers)
        build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS).close()
    except Exception as error:
        cause = _describe(error)
    else:
        return
    # Raised out here, since Dagster also records the error that was being handled.
    raise OutageError(f"The webhook failed ({cause}). It will be tried again.")


def _describe(error: Exception) -> str:
    """The error's own text is left out, as it may hold the address, which is often a secret."""
    if not isinstance(error, HTTPError):
        return type(error).__name__
    if 300 <= error.code < 400:
        return f"status {error.code}, a redirect: set `webhook` to the address that it leads to"
    return f"status {error.code}"
