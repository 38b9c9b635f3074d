"""Where MLflow keeps its data, and the addresses of its pages. Nothing heavy is imported."""

from dataclasses import dataclass
from pathlib import Path

from aml_pipeline.engine.liveness import has_died
from aml_pipeline.settings.home import Home


def sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL  # whose releases differ in what they unquote

    return URL.create("sqlite", database=path.as_posix()).render_as_string()


@dataclass(frozen=True)
class MlflowLocation:
    home: Home

    @property
    def database(self) -> Path:
        return self.home.state_folder("mlflow") / "mlflow.db"

    @property
    def store_uri(self) -> str:
        return self.home.services.mlflow_server or sqlite_uri(self.database)

    @property
    def artifact_uri(self) -> str:
        return (self.home.state_folder("mlflow") / "artifacts").as_uri()

    @property
    def markers(self) -> Path:
        """A locked file for each run in progress."""
        return self.home.state_folder("tracking")

    def dead_markers(self) -> list[Path]:
        return [marker for marker in self.markers.glob("*.alive") if has_died(marker)]

    def run_url(self, experiment_id: str, run_id: str) -> str:
        return self.page_url(f"experiments/{experiment_id}/runs/{run_id}")

    def page_url(self, page: str) -> str:
        # Without the query, MLflow shows its pages for language models.
        return f"{self.url}/#/{page}?workflowType=machine_learning"

    @property
    def url(self) -> str:
        services = self.home.services
        return (services.mlflow_server or f"http://127.0.0.1:{services.ui.mlflow_port}").rstrip("/")
