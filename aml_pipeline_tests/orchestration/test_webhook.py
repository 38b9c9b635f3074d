"""What reaches the webhook from an instance that a team shares."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pytest

from aml_pipeline.errors import OutageError
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline_tests.graphs import graph_home, graph_tables


class Hook(BaseHTTPRequestHandler):
    """Gives its server's next statuses, and then takes every message."""

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 204
        if status == 204:
            self.server.messages.append(message)
        self.send_response(status)
        self.send_header("Location", "/login")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()


@dg.asset(key=["net", "export"])
def their_export():
    raise RuntimeError("theirs")


class Team:
    def __init__(self, home, hook):
        theirs = dg.Definitions([their_export], jobs=[dg.define_asset_job("own", [their_export])])
        self.home, self.hook, self.cursor = home, hook, None
        self.definitions = dg.Definitions.merge(theirs, build_definitions(home))
        self.instance = dg.DagsterInstance.ephemeral()
        self.tick()

    def run(self, job, *assets, mistaken=True):
        """Without a job's name, as the asset graph and a backfill launch it."""
        resolve = self.definitions.resolve_job_def
        job = resolve(job) if job else self.definitions.resolve_implicit_global_asset_job_def()
        mistake = {"resources": {"aml": {"config": {"set": {"knn.k": 0}}}}}
        result = job.execute_in_process(
            mistake if mistaken else {},
            self.instance,
            raise_on_error=False,
            asset_selection=[dg.AssetKey(["net", name]) for name in assets] or None,
        )
        assert not result.success
        return result.run_id

    def tick(self):
        context = dg.build_sensor_context(self.instance, self.cursor)
        self.definitions.resolve_sensor_def("failures_to_webhook")(context)
        self.cursor = context.cursor  # as the daemon does, only after a tick that has not failed

    def posted_runs(self):
        assert all(message["dataset"] == "net" for message in self.hook.messages)
        return [message["text"].rpartition("/")[2] for message in self.hook.messages]


@pytest.fixture
def team(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.statuses, hook.messages = [], []
        threading.Thread(target=hook.serve_forever, args=[0.01], daemon=True).start()
        home = graph_home(tmp_path, *graph_tables(), detectors=["gbdt"])
        address = f"webhook: http://127.0.0.1:{hook.server_port}/secret\n"
        home.settings_file.write_text(address + home.settings_file.read_text())
        yield Team(home, hook)
        hook.shutdown()


def test_only_our_failures_are_posted_however_they_were_launched(team):
    ours = [team.run("net_training"), team.run(None, "source_tables")]
    team.run("own", mistaken=False)
    team.run(None, "export", "source_tables", mistaken=False)
    graph = team.definitions.resolve_implicit_global_asset_job_def()
    ours_only, theirs_only = (
        graph.get_subset(asset_selection={dg.AssetKey(["net", name])})
        for name in ("source_tables", "export")
    )
    for job in (theirs_only, ours_only):
        never_started = team.instance.create_run_for_job(job)
        team.instance.report_run_failed(never_started)
    team.tick()
    team.tick()
    assert team.posted_runs() == [*ours, never_started.run_id]


def test_a_refused_message_is_tried_again_and_no_other_is_repeated(team):
    first, second = team.run("net_training"), team.run("net_training")
    for status in (301, 302, 303, 307, 308, 503):
        team.hook.statuses = [status, status]
        with pytest.raises(OutageError, match=f"status {status}") as failure:
            team.tick()
        assert "secret" not in str(failure.value)
        assert failure.value.__context__ is None
    team.hook.statuses = [500]
    team.tick()
    assert team.posted_runs() == [second]
    team.tick()
    team.tick()
    assert team.posted_runs() == [second, first]
