"""The schedule and the drift sensor, which both ask for retraining."""

import dagster as dg

from aml_pipeline.admission.start import trained_digest
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.activity import is_running
from aml_pipeline.orchestration.names import UNATTENDED, job_name, latest_metadata
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.retraining import retraining_overrides

_WEEKLY = "0 3 * * 1"
_UNCHANGED = dg.SkipReason("Neither the data nor the labels have changed since the last training.")


def request_retraining(
    home: Home, dataset: str, instance: dg.DagsterInstance
) -> dg.RunRequest | dg.SkipReason:
    if is_running(home, instance, job_name(dataset, "training")):
        return dg.SkipReason("A training run is in progress.")
    digest = trained_digest(home, dataset)
    if digest and digest == latest_metadata(instance, dataset, "champion").get("trained_on"):
        return _UNCHANGED
    config = {
        "resources": {RESOURCE: {"config": {"set": retraining_overrides(home.settings(dataset))}}}
    }
    return dg.RunRequest(run_config=config, tags={UNATTENDED: "true"})


def build_schedule(home: Home, dataset: str, cron: str | None) -> dg.ScheduleDefinition:
    """Without a cron expression it is weekly, and off until someone turns it on."""

    def evaluate(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        current = home.reread()
        current.settings(dataset, overrides={"schedule": _WEEKLY})  # it needs `label_delay`
        return request_retraining(current, dataset, context.instance)

    status = dg.DefaultScheduleStatus
    try:
        return dg.ScheduleDefinition(
            name=f"{dataset}_retraining",
            job_name=job_name(dataset, "training"),
            cron_schedule=cron or _WEEKLY,
            execution_timezone="UTC",
            execution_fn=evaluate,
            default_status=status.RUNNING if cron else status.STOPPED,
            description=(
                "Retrains on the latest data, unless neither data nor labels changed. "
                "It needs `label_delay` in aml.yaml."
            ),
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise UserError(
            f"{home.settings_file}, dataset {dataset}: schedule is {cron!r}. Write it as a cron "
            f"expression, such as '{_WEEKLY}' for Mondays at 03:00 UTC."
        ) from error


def build_drift_sensor(home: Home, dataset: str, interval: int) -> dg.SensorDefinition:
    def evaluate(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        event = context.instance.get_latest_materialization_event(dg.AssetKey([dataset, "drift"]))
        if not event or not latest_metadata(context.instance, dataset, "drift")["drifted"]:
            return dg.SkipReason("The latest scores show no drift.")
        if str(event.timestamp) == context.cursor:
            return dg.SkipReason("This drift has been answered.")
        request = request_retraining(home.reread(), dataset, context.instance)
        if isinstance(request, dg.RunRequest) or request is _UNCHANGED:
            context.update_cursor(str(event.timestamp))
        return request

    return dg.SensorDefinition(
        name=f"{dataset}_retrain_on_drift",
        job_name=job_name(dataset, "training"),
        evaluation_fn=evaluate,
        minimum_interval_seconds=interval,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Asks for retraining when the latest scores fail a drift check.",
    )
