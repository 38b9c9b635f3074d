"""Where the heavy steps run."""

from typing import Literal, Self

from pydantic import Field, model_validator

from aml_pipeline.settings.base import Duration, Section

Work = Literal["pretraining", "finetuning", "transformer", "scoring", "cpu"]


class Request(Section):
    """What one task or pod asks for."""

    cpus: int = Field(1, ge=1, description="Cores, which also sets its threads on Ray.")
    memory_gb: float = Field(4, gt=0, description="Memory.")
    gpus: float | None = Field(
        None, ge=0, description="By default 1; 0 for `cpu` work and with `device: cpu`."
    )


class Requests(Section):
    """By kind of work. `cpu` is features, the KNN graph and trees."""

    pretraining: Request = Request()
    finetuning: Request = Request()
    transformer: Request = Request()
    scoring: Request = Request()
    cpu: Request = Request()


class RaySettings(Section):
    """An existing cluster. Its token comes from `RAY_AUTH_TOKEN`."""

    address: str | None = Field(
        None,
        pattern=r"^(ray://)?[\w.-]+:\d{1,5}$",
        description="The head's `HOST:PORT` from one of its nodes, else `ray://HOST:PORT`.",
    )
    wait: Duration = Field(
        "2m", pattern="^[1-9]", description="How long to wait for a node that fits a request."
    )
    retries: int = Field(2, ge=0, description="How often a lost worker's task starts again.")
    parallel: int = Field(8, ge=1, le=256, description="The most tasks that a step has at once.")


class KubernetesSettings(Section):
    """A pod for each step. What is left out comes from Dagster's run launcher."""

    image: str | None = Field(None, description="An image that holds this package.")
    namespace: str | None = Field(None, description="Where the pods run.")
    env_secrets: list[str] = Field([], description="Secrets whose keys become the environment.")
    claim: str | None = Field(None, description="The volume claim with the data and the state.")
    mount_path: str = Field("/aml", pattern="^/", description="Where every pod mounts the claim.")


class ComputeSettings(Section):
    """Where the heavy steps run. None of this changes a result's fingerprint."""

    executor: Literal["local", "ray", "kubernetes"] = Field(
        "local", description="This machine, tasks on a Ray cluster, or a pod for each step."
    )
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|cuda(:\d+)?)$",
        description="`auto` (CUDA where there is one), `cpu`, `cuda` or `cuda:N`.",
    )
    requests: Requests = Requests()
    ray: RaySettings = RaySettings()
    kubernetes: KubernetesSettings = KubernetesSettings()

    def request(self, work: Work) -> Request:
        request: Request = getattr(self.requests, work)
        usual = 0 if "cpu" in (work, self.device) else 1
        return request.model_copy(update={"gpus": usual}) if request.gpus is None else request

    def device_for(self, work: Work) -> str:
        """A worker that was asked for a GPU must use it, and one that was not must not."""
        if work == "cpu":
            return "cpu"
        if self.device == "auto" and self.executor != "local":
            return "cuda" if self.request(work).gpus else "cpu"
        return self.device

    @model_validator(mode="after")
    def _ray_has_an_address(self) -> Self:
        if self.executor == "ray" and not self.ray.address:
            raise ValueError("the ray executor needs compute.ray.address; it starts no cluster")
        return self
