"""Training beside a real MLflow server that is in trouble."""

import threading
from contextlib import contextmanager

import pytest
from mlflow.server import app, handlers
from werkzeug.serving import make_server

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine import progress
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.graphs import graph_home, graph_tables

EPOCHS = range(1, 21)


class Outage:
    """Holds the first request that comes during training until that has ended, then answers."""

    def __init__(self, status):
        self.status, self.held, self.outlasted = status, [], None
        self.training, self.holding, self.trained = (threading.Event() for _ in range(3))

    def __call__(self, request, respond):
        if self.training.is_set() and not self.trained.is_set():
            self.held.append(request["PATH_INFO"])
            self.holding.set()
            self.outlasted = self.trained.wait(10)
            if not self.outlasted:
                self.trained.set()
            if self.status:
                respond(self.status, [])
                return [b""]
        return app(request, respond)


@contextmanager
def served(home, outage, monkeypatch):
    """The home's own store, behind MLflow's server in this process."""
    monkeypatch.setattr(handlers, "_tracking_store", open_store(home)._tracking_client.store)
    server = make_server("127.0.0.1", 0, outage, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"mlflow_server: http://127.0.0.1:{server.port}\n"
    home.settings_file.write_text(address + home.settings_file.read_text())
    try:
        yield home.reread()
    finally:
        server.shutdown()


@pytest.mark.parametrize("status", ["503 Service Unavailable", None])
def test_training_does_not_wait_for_mlflow_and_its_curve_is_whole(tmp_path, monkeypatch, status):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    outage = Outage(status)

    class Training(TrackedStep):
        asset, fingerprint = "model", "0"
        inputs = params = dict

        def compute(self, folder, reporter):
            outage.training.set()
            for epoch in EPOCHS:
                reporter(epoch, len(EPOCHS), {"loss": 1 / epoch})
                assert outage.holding.wait(60)
            outage.trained.set()
            return {}

    with served(graph_home(tmp_path, *graph_tables()), outage, monkeypatch) as home:
        tracked = Training(start_run(home, "net")).track()
        curve = tracked.client.get_metric_history(tracked.id, "loss")
    assert outage.outlasted
    assert outage.held == ["/api/2.0/mlflow/runs/log-batch"]
    assert sorted((point.step, point.value) for point in curve) == [(n, 1 / n) for n in EPOCHS]
