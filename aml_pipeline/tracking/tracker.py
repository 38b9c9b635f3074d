"""MLflow runs. A run is found again by its key, so unchanged work is not logged twice."""

import json
import logging
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from aml_pipeline.engine.liveness import alive
from aml_pipeline.engine.run import Run
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.locations import MlflowLocation, sqlite_uri
from aml_pipeline.tracking.moved_homes import follow_home

_KEY, _MARKER = "aml.key", "aml.marker"
_MOST_INPUTS = 20  # of nightly files, the latest; the tag `dataset_digest` covers them all


def open_store(home: Home) -> MlflowClient:
    for noisy in ("mlflow", "alembic"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    # Two processes that create the SQLite store at once can ruin it.
    with FileLock(home.state_folder("mlflow") / "create.lock"):
        if not home.services.mlflow_server:
            _create_database(MlflowLocation(home).database)
            follow_home(MlflowLocation(home))
        uri = MlflowLocation(home).store_uri
        client = MlflowClient(uri, uri)
        _fail_dead_runs(client, MlflowLocation(home))
    return client


def _create_database(path: Path) -> None:
    """Under another name first, since MLflow cannot continue a creation that was cut short."""
    if not path.exists():
        for abandoned in path.parent.glob("draft-*"):
            abandoned.unlink()
        draft = path.with_name(f"draft-{uuid.uuid4().hex}.db")
        MlflowClient(sqlite_uri(draft)).search_experiments()
        draft.rename(path)


def _safe(name: str) -> str:
    """MLflow takes few characters in a name, and users' currencies and typologies hold any."""
    escaped = re.sub(r"[^\w./ -]|(?<![\w])[./]|[./]$", lambda sign: f"_{ord(sign[0]):x}", name)
    return escaped[:200]


def _fail_dead_runs(client: MlflowClient, location: MlflowLocation) -> None:
    for marker in location.dead_markers():
        experiment_id, _, token = marker.stem.partition("-")
        query = f"tags.`{_MARKER}` = '{token}' and attributes.status = 'RUNNING'"
        for run in client.search_runs([experiment_id], query):
            client.set_terminated(run.info.run_id, "FAILED")
        marker.unlink()


@dataclass(frozen=True)
class TrackedRun:
    client: MlflowClient
    id: str
    url: str
    tags: Mapping[str, str]  # as they were when it was found

    def log_figures(self, figures: Mapping[str, float | None], step: int = 0) -> None:
        self.log_series([(step, figures)])

    def log_series(self, series: list[tuple[int, Mapping[str, float | None]]]) -> None:
        now = int(time.time() * 1000)
        metrics = [
            Metric(_safe(name), value, now, step)
            for step, figures in series
            for name, value in figures.items()
            if value is not None
        ]
        self.client.log_batch(self.id, metrics)

    def offer_series(self, series: list[tuple[int, Mapping[str, float | None]]]) -> bool:
        """Whether it was logged. Training goes on while MLflow is away."""
        try:
            self.log_series(series)
        except MlflowException:
            return False
        return True

    def log_file(self, path: Path) -> None:
        self.client.log_artifact(self.id, str(path))

    def set_tags(self, tags: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(name, str(v)) for name, v in tags.items()])


class Tracker:
    """One dataset's experiment. Every run gets `tags` and the digests of the source files."""

    def __init__(
        self, home: Home, dataset: str, tags: Mapping[str, str], sources: Mapping[str, str]
    ) -> None:
        self.client, self._location = open_store(home), MlflowLocation(home)
        self._tags = dict(tags)
        self._inputs = [
            DatasetInput(Dataset(Path(path).name, digest[:32], "local", json.dumps({"uri": path})))
            for path, digest in list(sources.items())[-_MOST_INPUTS:]
        ]
        with FileLock(home.state_folder("mlflow") / "create.lock"):
            self.experiment_id = self._open_experiment(dataset)

    @classmethod
    def of(cls, run: Run) -> "Tracker":
        """One for each run, whose dataset, preset and executor become its tags."""
        tags = {
            "dataset": run.dataset,
            "dataset_digest": run.source_digest,
            "preset": run.preset,
            "protocol": run.settings.split.protocol,
        }
        tags |= run.executor.place() | dict(run.tags)
        return run.remember("tracker", lambda: cls(run.home, run.dataset, tags, run.sources))

    def _open_experiment(self, dataset: str) -> str:
        experiment = self.client.get_experiment_by_name(dataset)
        if experiment is None:
            # The kind makes MLflow's UI open on the table of runs.
            kind = {"mlflow.experimentKind": "custom_model_development"}
            is_local = not self._location.home.services.mlflow_server
            artifacts = f"{self._location.artifact_uri}/{dataset}" if is_local else None
            return self.client.create_experiment(dataset, artifacts, kind)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _tracked(self, run_id: str, tags: Mapping[str, str]) -> TrackedRun:
        url = self._location.run_url(self.experiment_id, run_id)
        return TrackedRun(self.client, run_id, url, tags)

    def find(self, key: str) -> TrackedRun | None:
        query = f"tags.`{_KEY}` = '{key}' and attributes.status = 'FINISHED'"
        runs = self.client.search_runs([self.experiment_id], query, max_results=1)
        return self._tracked(runs[0].info.run_id, runs[0].data.tags) if runs else None

    @contextmanager
    def start(
        self,
        name: str,
        key: str,
        params: Mapping[str, Any],
        tags: Mapping[str, Any],
        parent: TrackedRun | None = None,
    ) -> Iterator[TrackedRun]:
        token = uuid.uuid4().hex
        all_tags = self._tags | {tag: str(value) for tag, value in tags.items()}
        all_tags |= {_KEY: key, _MARKER: token} | (
            {"mlflow.parentRunId": parent.id} if parent else {}
        )
        marker = self._location.markers / f"{self.experiment_id}-{token}.alive"
        ended = False
        try:
            with alive(marker):
                run_id = self.client.create_run(
                    self.experiment_id, None, all_tags, name
                ).info.run_id
                self.client.log_batch(
                    run_id, params=[Param(_safe(k), str(v)) for k, v in params.items()]
                )
                self.client.log_inputs(run_id, self._inputs)
                yield self._tracked(run_id, all_tags)
                self.client.set_terminated(run_id, "FINISHED")
                ended = True
        finally:
            if not ended:
                # As a killed process leaves it, so that a later run ends it if this one cannot.
                with suppress(MlflowException, OSError):
                    marker.touch()
                    open_store(self._location.home)
