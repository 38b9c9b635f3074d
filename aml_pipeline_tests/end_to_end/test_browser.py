"""`aml ui` in a real browser, as a data engineer's first hour goes."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.banks import bank_home, deliver
from aml_pipeline_tests.browser import browser_page, screenshot
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.networks import addresses, beyond_loopback, private_network, tracing
from aml_pipeline_tests.runs import aml, environment
from aml_pipeline_tests.servers import answers, free_port, process, wait_for

pytestmark = pytest.mark.slow

DAGSTER, MLFLOW = "http://127.0.0.1:3000", "http://127.0.0.1:5000"
JOB = f"{DAGSTER}/locations/aml_pipeline.definitions/jobs/bank_training"


def finished_run(home, number):
    with open_instance(home) as instance:

        def ended():
            return [run for run in instance.get_runs(ascending=True) if run.is_finished][number:]

        return wait_for(ended, "the run", 600, every=1)[0]


def materialise_with_a_setting(page, home):
    page.goto(JOB)
    page.get_by_role("button", name="Materialize all").click(modifiers=["Shift"])
    editor = page.locator(".cm-s-config-editor")
    expect(editor).to_contain_text("set: {}")
    typed = "resources: {aml: {config: {set: {gbdt.leaves: 5}}}}"
    editor.evaluate("(element, text) => element.CodeMirror.setValue(text)", typed)
    page.wait_for_timeout(2000)  # the Launchpad takes changes after a pause
    page.get_by_role("dialog").get_by_role("button", name="Materialize").click()
    run = finished_run(home, 0)
    assert run.is_success
    return run


def follow_the_links(page, run):
    page.goto(f"{DAGSTER}/assets/bank/evaluation")
    page.get_by_text("Show Markdown").first.click()
    expect(page.get_by_role("cell", name="gbdt (AF)").first).to_be_visible()
    screenshot(page, "comparison")
    page.reload()
    page.get_by_role("row", name="f1_by_label_ratio").get_by_text("Show Markdown").click()
    chart = page.get_by_alt_text("f1_by_label_ratio")
    expect(chart).to_be_visible()
    assert chart.evaluate("image => image.naturalWidth") > 0

    page.goto(page.locator("a[href*='/#/experiments/']").first.get_attribute("href"))
    expect(page.get_by_text("selected_test_f1").first).to_be_visible()
    screenshot(page, "mlflow_run")
    back = page.get_by_role("link", name="Dagster run").get_attribute("href")
    assert back == f"{DAGSTER}/runs/{run.run_id}"

    page.goto(f"{DAGSTER}/assets/bank/report")
    page.goto(page.locator("a[href*='artifacts/report.html']").first.get_attribute("href"))
    expect(page.frame_locator("iframe").first.get_by_text("Model report: bank")).to_be_visible()
    screenshot(page, "report")


def compare_two_runs(page, home):
    experiment = open_store(home).get_experiment_by_name("bank").experiment_id
    query = "searchFilter=tags.detector%3D%27gbdt%27&workflowType=machine_learning"
    page.goto(f"{MLFLOW}/#/experiments/{experiment}/runs?{query}")
    page.get_by_role("gridcell").filter(has_text="gbdt").get_by_role("button").first.click()
    screenshot(page, "mlflow_runs")
    for name in ("gbdt-af 50% seed 0", "gbdt-af 100% seed 0"):
        page.get_by_role("row").filter(has_text=name).get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
    expect(page.get_by_role("row", name=re.compile("gbdt.leaves 5 5"))).to_be_visible()
    expect(page.get_by_text("test_f1", exact=True).first).to_be_visible()
    screenshot(page, "mlflow_compare")


def find_the_champion(page):
    page.goto(f"{DAGSTER}/assets/bank/champion")
    page.goto(page.locator("a[href*='/#/models/']").first.get_attribute("href"))
    expect(page.get_by_role("row").filter(has_text="Version 1")).to_contain_text("champion")
    screenshot(page, "champion")


def turn_on_the_schedule(page, home):
    page.goto(f"{DAGSTER}/locations/aml_pipeline.definitions/schedules/bank_retraining")
    page.get_by_role("row", name="Running").locator("label").click()
    with open_instance(home) as instance:
        states = instance.all_instigator_state
        running = wait_for(lambda: [s for s in states() if s.is_running], "the schedule")
    assert [state.instigator_name for state in running] == ["bank_retraining"]


def read_a_failed_check(page, home):
    deliver(home, [25], lambda rows: rows.head(1).with_columns(is_laundering=pl.lit("maybe")))
    page.goto(JOB)
    page.get_by_role("button", name="Materialize all").click()
    assert finished_run(home, 1).is_failure
    page.goto(f"{DAGSTER}/assets/bank/validated_tables?view=checks")
    page.get_by_text("known_label_values").first.click()
    expect(page.get_by_text(re.compile(r"day25\.csv.*maybe", re.DOTALL)).first).to_be_visible()
    screenshot(page, "failed_check")


def test_a_first_hour_which_stays_on_loopback_and_leaves_no_process(tmp_path):
    detectors = ["gbdt", "gcpal", "transformer", "ensemble"]
    home = exported_bank(
        tmp_path, 25, detectors=detectors, label_ratios=[0.5, 1.0], label_delay="1d"
    )
    trace, output = tmp_path / "trace", {"stdout": subprocess.PIPE, "text": True}
    with (
        private_network() as enter,
        process([*enter, *tracing(trace), "aml", "ui"], environment(home), **output) as ui,
    ):
        assert {ui.stdout.readline().split()[1] for _ in range(2)} == {DAGSTER, MLFLOW}
        with browser_page(enter, tmp_path) as page:
            follow_the_links(page, materialise_with_a_setting(page, home))
            compare_two_runs(page, home)
            find_the_champion(page)
            read_a_failed_check(page, home)
            turn_on_the_schedule(page, home)
            assert page.goto(f"{MLFLOW}/ajax-api/3.0/mlflow/assistant/config").status == 404
        children = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGINT)
        assert ui.wait(90) == 0
        assert len(children) > 4
        assert psutil.wait_procs(children, timeout=20)[1] == []
    assert {("bind", "127.0.0.1", 3000), ("bind", "127.0.0.1", 5000)} <= addresses(trace)
    assert beyond_loopback(trace) == set()


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        home = bank_home(tmp_path, 0, {"ui": {"dagster_port": busy.getsockname()[1]}})
        done = aml(home, "ui", timeout=120)
    assert (done.returncode, "ui.dagster_port" in done.stderr) == (2, True)


def test_dagster_dev_loads_the_workspace(tmp_path):
    port, checkout = free_port(), Path(__file__).parents[2]
    command = ["dagster", "dev", "--host", "127.0.0.1", "--port", port]
    query = json.dumps({"query": "{ assetNodes { assetKey { path } } }"}).encode()
    request = Request(
        f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"}
    )
    with process(command, os.environ | {"AML_STATE": str(tmp_path)}, cwd=checkout):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}"), "Dagster")
        with urlopen(request, timeout=60) as response:
            assert {"assetKey": {"path": ["demo", "alerts"]}} in json.load(response)["data"][
                "assetNodes"
            ]
