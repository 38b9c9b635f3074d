"""Replays a ledger as arriving files under the real Dagster daemon, and asserts the whole story."""

import time
from contextlib import contextmanager

import yaml

from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.launch import dagster_home, open_instance
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.runs import aml, environment
from aml_pipeline_tests.servers import free_port, listens, process, wait_for

UNATTENDED = {
    "schedule": "* * * * *",
    "label_delay": "2d",
    "promotion": "auto",
    "scoring": {"on_arrival": True, "settle": "1s"},
}


class Replay:
    """`deliver(stage)` writes the files of stage 0 to 3. `weak` and `strong` are gbdt settings."""

    def __init__(self, home, deliver, posted, patience=400):
        self.home, self.deliver, self.posted, self.patience = home, deliver, posted, patience
        self.name = next(iter(home.datasets))
        self.archive, self.begun = Archive(home, self.name), time.monotonic()

    def configure(self, **gbdt):
        document = yaml.safe_load(self.home.settings_file.read_text())
        draft = self.home.settings_file.with_name("draft")
        draft.write_text(yaml.safe_dump(document | {"gbdt": gbdt}))
        draft.replace(self.home.settings_file)

    def until(self, what, condition):
        found = wait_for(condition, what, self.patience, every=1)
        print(f"{time.monotonic() - self.begun:4.0f} s  {what}", flush=True)
        return found

    def decision(self, what, number):
        found = self.until(what, lambda: self.archive.standing().decisions[number - 1 :])[0]
        print("        version {version} {action}: {reason}".format(**found), flush=True)
        return found

    @contextmanager
    def daemon(self):
        variables = environment(self.home) | {"DAGSTER_HOME": str(dagster_home(self.home))}
        port = free_port()
        code = ["api", "grpc", "--module-name", "aml_pipeline.definitions"]
        code += ["--host", "127.0.0.1", "--port", port]
        command = ["dagster-daemon", "run", "--grpc-host", "127.0.0.1", "--grpc-port", port]
        with forked("aml_pipeline_tests.code_server", code, variables):
            self.until("the code server", lambda: listens(port))
            with (
                (self.home.state / "daemon.log").open("w") as log,
                process(command, variables, stdout=log, stderr=log, cwd=self.home.state),
                open_instance(self.home) as instance,
            ):
                yield instance

    def play(self, fair, weak, strong):
        self.configure(**fair)
        self.deliver(0)
        with self.daemon() as instance:
            assert self.decision("first champion", 1)["action"] == "promoted"
            first = self.until("scoring on arrival", self.archive.alerts.all)
            self.until("a skipped tick", lambda: self._skipped(instance))
            assert len(self.archive.models.all()) == 1

            self.configure(**weak)
            self.deliver(1)
            worse = self.decision("a retraining, and a worse challenger refused", 2)
            assert (worse["action"], worse["passed"]) == ("challenged", False)
            assert worse["figures"]["challenger"] < worse["figures"]["champion"]
            ends = [model.summary["fitted_until"] for model in self.archive.models.all()]
            assert ends[1] > ends[0]
            assert aml(self.home, "promote", self.name).returncode == 2

            self.configure(**strong)
            self.deliver(2)
            assert self.decision("a better challenger", 3)["passed"]
            assert self.decision("its promotion", 4)["action"] == "promoted"
            self.until("both runs' end", lambda: not self._active(instance))

            assert (
                aml(self.home, "promote", self.name, "--rollback", "--reason", "drill").returncode
                == 0
            )
            assert self.decision("a rollback", 5)["version"] == 1
            assert (
                int(open_store(self.home).get_registered_model(self.name).aliases["champion"]) == 1
            )
            self._recover_from_a_failure()
        issued = self.archive.alerts.all()
        assert issued[: len(first)] == first
        assert len({record.summary["period"] for record in issued}) == len(issued)

    def _recover_from_a_failure(self):
        """The same files fail while the settings are wrong, and succeed when tried again."""
        settings = self.home.settings_file.read_text()
        wrong = settings.replace("amount: amount", "amount: no_such_column")
        self.home.settings_file.write_text(wrong)
        last = self.deliver(3)
        self.until(
            "a failure at the webhook", lambda: any("arrivals" in p["text"] for p in self.posted)
        )
        self.home.settings_file.write_text(settings)
        self.until(
            "another try, which scores the last files",
            lambda: last in [record.summary["period_name"] for record in self.archive.alerts.all()],
        )

    def _active(self, instance):
        return [run for run in instance.get_runs(limit=20) if not run.is_finished]

    def _skipped(self, instance):
        return any(
            "Neither the data nor the labels" in (tick.skip_reason or "")
            for state in instance.all_instigator_state()
            for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=3)
        )
