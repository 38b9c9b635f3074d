"""Times each command, the code location and a served request, from process start to end.

python -m benchmarks.commands [PAYMENTS]...

The ledger is awkward: it has a hub, a long chain and duplicate rows.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

import polars as pl

from benchmarks.homes import DATASET, aml, environment, write_home
from benchmarks.inputs import awkward_bank

Timing = tuple[str, Callable[[], object]]


def _write_input(folder: Path, payments: int) -> None:
    entry = awkward_bank(folder, payments)
    rows = pl.read_csv(folder / entry["path"], infer_schema=False)
    is_last = pl.col("time").str.head(10) == pl.col("time").max().str.head(10)
    (folder / "days").mkdir()
    rows.filter(~is_last).write_csv(folder / "days" / "history.csv")
    rows.filter(is_last).write_csv(folder / "last.csv")
    ports = {"dagster_port": _free_port(), "mlflow_port": _free_port()}
    write_home(folder, entry | {"path": "days", "detectors": ["gbdt"]})
    with (folder / "aml.yaml").open("a") as file:
        file.write(f"ui: {json.dumps(ports)}\n")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _server(command: list[str], variables: dict[str, str]) -> Iterator[subprocess.Popen]:
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with subprocess.Popen(
        [sys.executable, "-m", *command],
        env=variables | path,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as server:
        try:
            yield server
        finally:
            os.killpg(server.pid, signal.SIGINT)


def _commands(folder: Path) -> Iterator[Timing]:
    run, out = partial(aml, folder), folder / "out.parquet"
    load = [sys.executable, "-c", "import aml_pipeline.definitions"]
    yield "aml --help", partial(run, "--help")
    yield "aml init", partial(run, "init", folder / "other")
    other = folder / "other" / "aml.yaml"
    yield "aml add", partial(run, "add", "found", folder / "days", "--config", other)
    yield "code location", partial(subprocess.check_call, load, env=environment(folder))
    yield "aml run", partial(run, "run", DATASET)
    yield "aml run, unchanged", partial(run, "run", DATASET)
    report = ("--select", "report", "--set", "alerts.reasons=3")
    yield "the report", partial(run, "run", DATASET, *report)
    yield "aml score, the test window", partial(run, "score", DATASET, "--out", out)
    yield "aml score FILE", partial(run, "score", DATASET, folder / "last.csv", "--out", out)
    shutil.copy(folder / "last.csv", folder / "days")
    yield "aml score, a new day", partial(run, "score", DATASET, "--out", out)
    yield "aml alerts, HTML", partial(run, "alerts", DATASET, "--out", folder / "alerts.html")
    yield "aml alerts, Parquet", partial(run, "alerts", DATASET, "--out", out)
    yield "aml explain", partial(run, "explain", DATASET, pl.read_parquet(out)["account"][0])
    yield "aml prune", partial(run, "prune")
    with _server(["aml_pipeline", "ui"], environment(folder)) as ui:
        assert ui.stdout
        lines = ui.stdout
        yield "aml ui, until both listen", lambda: (lines.readline(), lines.readline())


def _requests(folder: Path) -> Iterator[Timing]:
    port, store = _free_port(), f"sqlite:///{folder}/.aml/mlflow/mlflow.db"
    serve = ["mlflow", "models", "serve", "-m", f"models:/{DATASET}@champion", "-p", str(port)]
    rows = pl.read_csv(folder / "days" / "history.csv", infer_schema=False)

    def post(count: int) -> None:
        body = json.dumps({"dataframe_records": rows.tail(count).to_dicts()}).encode()
        url, headers = f"http://127.0.0.1:{port}/invocations", {"Content-Type": "application/json"}
        with urlopen(Request(url, body, headers)) as response:
            assert len(json.load(response)["predictions"]) == count

    def await_first_answer() -> None:
        while server.poll() is None:
            try:
                return post(1)
            except OSError:
                time.sleep(0.1)
        sys.exit("The model's server stopped.")

    variables = environment(folder) | {"MLFLOW_TRACKING_URI": store}
    with _server([*serve, "--env-manager", "local"], variables) as server:
        yield "serving, until it answers", await_first_answer
        yield "a request of 100 rows", partial(post, 100)
        yield "a request of 10,000 rows", partial(post, 10_000)


def main(sizes: list[int]) -> None:
    table: dict[str, list[str]] = {"Seconds": [f"{size:,} payments" for size in sizes]}
    for size in sizes:
        with TemporaryDirectory() as name:
            _write_input(Path(name), size)
            for timings in (_commands, _requests):
                for what, do in timings(Path(name)):
                    started = time.perf_counter()
                    do()
                    table.setdefault(what, []).append(f"{time.perf_counter() - started:.2f}")
    for what, cells in table.items():
        print(f"| {' | '.join([what, *cells])} |")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [40_000, 1_000_000])
