"""Posts failures and stale scores to the webhook. A message never holds any of the data."""

import json
import os
import time
from datetime import datetime
from urllib.request import Request, urlopen

import dagster as dg

from aml_pipeline.errors import OutageError
from aml_pipeline.orchestration.names import DATASET
from aml_pipeline.orchestration.recovery import fail_dead_runs
from aml_pipeline.settings.home import Home
from aml_pipeline.steps.archive import Archive

_TIMEOUT_SECONDS = 10


def build_webhook_sensor(home: Home, interval: int) -> dg.SensorDefinition:
    def evaluate(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        current = home.reread()
        told = json.loads(context.cursor or "null") or {"since": time.time(), "keys": []}
        fail_dead_runs(current, context.instance)
        news = _failures(current, context.instance, told["since"]) | _stale_scores(current)
        # Saved only after every post went through, so that none is lost while the hook is down.
        for key in news.keys() - set(told["keys"]):
            _post(str(current.services.webhook), news[key])
        context.update_cursor(json.dumps(told | {"keys": list(news)}))
        return dg.SkipReason("Every failure so far has been posted.")

    return dg.SensorDefinition(
        name="failures_to_webhook",
        evaluation_fn=evaluate,
        minimum_interval_seconds=interval,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Posts failed runs and stale scores to the webhook.",
    )


def _failures(home: Home, instance: dg.DagsterInstance, since: float) -> dict[str, dict[str, str]]:
    after = datetime.fromtimestamp(since).astimezone()
    failed = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=after)
    news = {}
    for run in instance.get_runs(failed, limit=100):
        url = home.services.run_url(run.run_id)
        text = f"{run.job_name} failed: {url}"
        news[run.run_id] = {"text": text, "event": "failure", "dataset": run.tags.get(DATASET, "")}
    return news


def _stale_scores(home: Home) -> dict[str, dict[str, str]]:
    news = {}
    for dataset in home.datasets:
        settings, issued = home.settings(dataset), Archive(home, dataset).alerts.all()
        if settings.scoring.on_arrival and issued:
            last = issued[-1].summary["recorded_at"]
            age = time.time() - datetime.fromisoformat(last).timestamp()
            if age > settings.stale_after.total_seconds():
                text = f"{dataset} has scored nothing new since {last}."
                news[f"{dataset} {last}"] = {"text": text, "event": "stale", "dataset": dataset}
    return news


def _post(url: str, message: dict[str, str]) -> None:
    address, headers = os.path.expandvars(url), {"Content-Type": "application/json"}
    if not address.startswith(("http://", "https://")):
        raise OutageError("webhook must start with http:// or https://, once ${NAME} is filled in.")
    try:
        urlopen(
            Request(address, json.dumps(message).encode(), headers), timeout=_TIMEOUT_SECONDS
        ).close()
    except Exception as error:
        # Its text may hold the address, which is often a secret.
        raise OutageError(
            f"The webhook failed ({type(error).__name__}). It will be tried again."
        ) from None
