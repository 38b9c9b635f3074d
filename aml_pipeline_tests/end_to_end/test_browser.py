"""`aml ui` in a real browser."""

import json
import os
import shutil
import signal
import socket
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline_tests.banks import bank_home
from aml_pipeline_tests.runs import aml, environment
from aml_pipeline_tests.servers import answers, free_port, process, wait_for

pytestmark = pytest.mark.slow


@contextmanager
def browser_page():
    """It can reach nothing but loopback."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    closed = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=closed)
        page = browser.new_page(viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        try:
            yield page
        finally:
            screenshot(page, "last")
            browser.close()


def screenshot(page, name):
    if folder := os.environ.get("AML_TEST_SCREENSHOTS"):
        page.wait_for_timeout(1500)
        page.screenshot(path=Path(folder) / f"{name}.png")


def materialise_and_follow_the_links(page, home, dataset, seconds=240):
    dagster = f"http://127.0.0.1:{home.services.ui.dagster_port}"
    page.goto(f"{dagster}/locations/aml_pipeline.definitions/jobs/{dataset}_training")
    page.get_by_role("button", name="Materialize all").click()
    with open_instance(home) as instance:
        ended = wait_for(
            lambda: [r for r in instance.get_runs() if r.is_finished], "the run", seconds, 1
        )
    assert ended[0].is_success
    page.reload()
    expect(page.get_by_text("Latest run:").first).to_be_visible()  # names show only when zoomed in
    screenshot(page, "graph")

    page.goto(f"{dagster}/assets/{dataset}/evaluation")
    expect(page.get_by_role("cell", name="gbdt (AF)").first).to_be_visible()
    screenshot(page, "comparison")
    page.get_by_text("Show Markdown").first.click()
    chart = page.get_by_alt_text("f1_by_label_ratio")
    expect(chart).to_be_visible()
    assert chart.evaluate("image => image.naturalWidth") > 0
    screenshot(page, "chart")

    page.goto(page.locator("a[href*='/#/experiments/']").first.get_attribute("href"))
    expect(page.get_by_text("selected_test_f1").first).to_be_visible()
    screenshot(page, "mlflow_run")
    back = page.get_by_role("link", name="Dagster run").get_attribute("href")
    assert back == f"{dagster}/runs/{ended[0].run_id}"
    page.goto(page.url.partition("/runs/")[0] + "/runs")
    expect(page.get_by_text("gbdt", exact=True).first).to_be_visible()
    screenshot(page, "mlflow_runs")

    page.goto(f"{dagster}/assets/{dataset}/report")
    page.goto(page.locator("a[href*='artifacts/report.html']").first.get_attribute("href"))
    expect(
        page.frame_locator("iframe").first.get_by_text(f"Model report: {dataset}")
    ).to_be_visible()
    screenshot(page, "report")


@contextmanager
def both_uis(home):
    ports = (home.services.ui.dagster_port, home.services.ui.mlflow_port)
    with process(["aml", "ui"], environment(home)) as servers:
        wait_for(lambda: all(answers(f"http://127.0.0.1:{port}") for port in ports), "both UIs")
        yield
        servers.send_signal(signal.SIGINT)
        assert servers.wait(90) == 0
    assert not any(answers(f"http://127.0.0.1:{port}") for port in ports)


def test_a_dataset_is_materialised_from_the_ui(tmp_path):
    ports = {"dagster_port": free_port(), "mlflow_port": free_port()}
    home = bank_home(tmp_path, 25, {"ui": ports}, label_ratios=[0.5, 1.0])
    with both_uis(home), browser_page() as page:
        materialise_and_follow_the_links(page, home, "bank")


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
