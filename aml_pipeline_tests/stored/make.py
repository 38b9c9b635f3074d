"""Stores a small home from simulated data: python -m aml_pipeline_tests.stored.make.

Run it once for each new format version. An archive that is committed is never made again.
"""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.scoring import export_alerts, score
from aml_pipeline.engine.outputs import FORMAT_VERSION
from aml_pipeline.governance.prune import prune
from aml_pipeline.simulator.bank import simulate_bank
from aml_pipeline_tests.banks import SHORT_MEMORY
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.runs import train

# The first becomes champion, and each of the others is recorded as its challenger.
RECIPES = [["gbdt"], ["random_forest"], ["gcpal"], ["transformer"], ["gbdt", "gcpal", "ensemble"]]


def fill(folder):
    entry = simulate_bank(folder, 3000, seed=3, days=30)
    payments = pl.read_csv(folder / "payments.csv", infer_schema=False)
    is_last = pl.col("time").str.head(10) == pl.col("time").max().str.head(10)
    (folder / "days").mkdir()
    payments.filter(~is_last).write_csv(folder / "days" / "history.csv")
    payments.filter(is_last).write_csv(folder / "next_day.csv")
    entry |= SHORT_MEMORY | {"path": "days", "alerts": {"budget": 4}, "detectors": ["gbdt"]}
    home = write_home(folder, {"bank": entry})
    # The ledger also gets a replaced row and a held one, from a file that then goes.
    stray = payments.head(1).with_columns(payment_id=pl.lit("stray"), time=pl.lit("2042-01-01"))
    pl.concat([payments.head(1), stray]).write_csv(folder / "days" / "gone.csv")
    start_run(home, "bank")
    (folder / "days" / "gone.csv").unlink()
    for detectors in RECIPES:
        train(home, {"detectors": detectors})
    score(home.settings_file, "bank", [], folder / "scores.parquet", [])
    export_alerts(home.settings_file, "bank", folder / "alerts.parquet", None, True, False)
    prune(home, dry_run=False)
    (folder / "payments.csv").unlink()
    for service in ("mlflow", "dagster"):  # their databases have migrations of their own
        shutil.rmtree(home.state / service)


if __name__ == "__main__":
    os.environ["LOGNAME"] = "aml"
    target = Path(__file__).with_name(f"format_{FORMAT_VERSION}.tar.xz")
    with tempfile.TemporaryDirectory() as name, tarfile.open(target, "x:xz") as archive:
        fill(Path(name))
        archive.add(name, ".")
