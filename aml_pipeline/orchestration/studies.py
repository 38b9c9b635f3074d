"""A Dagster job for each study of a dataset."""

import dagster as dg

from aml_pipeline.orchestration.assets import as_metadata, naming_the_cause
from aml_pipeline.orchestration.names import DATASET, job_name, step_name
from aml_pipeline.orchestration.placement import build_executor, step_placement
from aml_pipeline.orchestration.recovery import WATCH
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.layers import merge
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.studies.catalog import STUDIES
from aml_pipeline.studies.design import Study


def build_study_jobs(home: Home, dataset: str, settings: Settings) -> list[dg.JobDefinition]:
    return [_job(home, dataset, settings, study) for study in STUDIES.values()]


def _job(home: Home, dataset: str, settings: Settings, study: Study) -> dg.JobDefinition:
    """An op, not an asset: nothing depends on a study, and "materialise all" must not start one."""
    placement, asset = step_placement(settings.compute, "pretraining"), f"study_{study.name}"

    @dg.op(
        name=step_name(dataset, asset),
        description=study.description,
        required_resource_keys={RESOURCE, WATCH},
        pool=placement["pool"],
        tags=placement["op_tags"],
    )
    def run_study(context: dg.OpExecutionContext) -> None:
        from aml_pipeline.studies.conduct import conduct

        with naming_the_cause():
            resource = getattr(context.resources, RESOURCE)
            run = resource.open_run(context, home.reread(), dataset, settings, "training")
            outcome = conduct(run, study, merge([resource.set]))
        metadata = {name: as_metadata(value) for name, value in outcome.metadata.items()}
        context.log_event(dg.AssetMaterialization([dataset, asset], study.description, metadata))

    @dg.job(
        name=job_name(dataset, asset),
        description=f"{study.description} Finished cells are reused, and the champion stays.",
        tags={DATASET: dataset},
        executor_def=build_executor(home, settings.compute),
    )
    def job() -> None:
        run_study()

    return job
