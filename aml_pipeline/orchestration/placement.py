"""Which Dagster executor runs a dataset's steps, and what each step asks of it."""

import math
import sys
from typing import Any

import dagster as dg

from aml_pipeline.errors import UserError
from aml_pipeline.settings.compute import ComputeSettings, Work
from aml_pipeline.settings.home import Home

POOL = "aml_machine"


def step_placement(compute: ComputeSettings, work: Work | None) -> dict[str, Any]:
    """A heavy step's pool and tags. The pool keeps two runs off one machine's GPU and memory."""
    if work is None:
        return {}
    request = compute.request(work)
    asked = {"cpu": str(request.cpus), "memory": f"{round(request.memory_gb * 1000)}M"}
    resources = {"requests": asked}
    if request.gpus:
        resources["limits"] = {"nvidia.com/gpu": str(math.ceil(request.gpus))}
    is_here = compute.executor == "local" or (compute.executor == "ray" and work == "cpu")
    return {
        "pool": POOL if is_here else None,
        "op_tags": {"dagster-k8s/config": {"container_config": {"resources": resources}}},
    }


def build_executor(home: Home, compute: ComputeSettings) -> dg.ExecutorDefinition:
    """Steps run one at a time, since each uses every core, and share a process to share imports.

    On macOS, torch and FAISS or LightGBM each bring an OpenMP runtime and can crash together.
    """
    if compute.executor == "kubernetes":
        return _pod_for_each_step(home, compute)
    if sys.platform == "darwin":
        return dg.multiprocess_executor.configured({"max_concurrent": 1})
    return dg.in_process_executor


def _pod_for_each_step(home: Home, compute: ComputeSettings) -> dg.ExecutorDefinition:
    try:
        from dagster_k8s import K8sRunLauncher, k8s_job_executor
    except ModuleNotFoundError as error:
        raise UserError(
            "compute.executor is kubernetes, but dagster-k8s is missing. In a clone, run: "
            'pip install ".[kubernetes]"'
        ) from error
    pods = compute.kubernetes
    config: dict[str, Any] = {
        "job_image": pods.image,
        "job_namespace": pods.namespace,
        "env_secrets": pods.env_secrets,
        "env_vars": [f"AML_CONFIG={home.settings_file}", f"AML_STATE={home.state}"],
    }
    if pods.claim:
        config["volumes"] = [{"name": "aml", "persistentVolumeClaim": {"claimName": pods.claim}}]
        config["volume_mounts"] = [{"name": "aml", "mountPath": pods.mount_path}]

    schema = k8s_job_executor.config_schema.as_field()

    @dg.executor("kubernetes", schema, k8s_job_executor.get_requirements)
    def executor(context: dg.InitExecutorContext) -> dg.Executor:
        if not isinstance(context.instance.run_launcher, K8sRunLauncher):
            raise UserError(
                "compute.executor is kubernetes, which needs the K8sRunLauncher in dagster.yaml, "
                "as Dagster's Helm chart sets it. Name that file's folder in dagster_home."
            )
        assert k8s_job_executor.executor_creation_fn
        return k8s_job_executor.executor_creation_fn(context)

    given = {name: value for name, value in config.items() if value is not None}
    return executor.configured(given)
