"""Where MLflow keeps its data, and the addresses of its pages. Nothing heavy is imported."""

from dataclasses import dataclass
from urllib.parse import quote

from aml_pipeline.settings.home import Home


@dataclass(frozen=True)
class MlflowLocation:
    home: Home

    @property
    def store_uri(self) -> str:
        return (
            f"sqlite:///{quote(self.home.state_folder('mlflow').as_posix(), safe='/: ')}/mlflow.db"
        )

    @property
    def artifact_uri(self) -> str:
        return (self.home.state_folder("mlflow") / "artifacts").as_uri()

    def run_url(self, experiment_id: str, run_id: str) -> str:
        port = self.home.ui.mlflow_port
        return f"http://127.0.0.1:{port}/#/experiments/{experiment_id}/runs/{run_id}"
