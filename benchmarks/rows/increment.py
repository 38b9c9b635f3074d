"""`aml score` on the hundredth nightly file, against its first call on the 99 before it.

The champion is trained, untimed, on the first 40 days, which is enough for the longest windows.
"""

import shutil
from pathlib import Path

import polars as pl

from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.homes import DATASET, aml, write_home

_DAYS, _TRAINING_DAYS = 100, 40


def prepare(folder: Path, payments: int) -> None:
    from benchmarks.inputs import bank

    entry = bank(folder, payments, _DAYS)
    rows = pl.read_csv(folder / entry["path"], infer_schema=False)
    (folder / entry["path"]).unlink()
    (folder / "days").mkdir()
    for (day,), table in rows.group_by(pl.col("time").str.head(10)):
        table.write_csv(folder / "days" / f"{day}.csv")
    scoring = {"start": rows["time"][0][:10]}
    write_home(folder, entry | {"path": "arrived", "detectors": ["gbdt"], "scoring": scoring})


def _deliver(folder: Path, days: int) -> None:
    """Leaves the first `days` files in the dataset's folder."""
    (folder / "arrived").mkdir(exist_ok=True)
    for number, file in enumerate(sorted((folder / "days").iterdir())):
        arrived = folder / "arrived" / file.name
        if number >= days:
            arrived.unlink(missing_ok=True)
        elif not arrived.exists():
            shutil.copyfile(file, arrived)


def _score(trial: Trial, days: int) -> Facts:
    _deliver(trial.folder, days)
    out = trial.folder / f"scores{days}.parquet"
    with trial.timed():
        aml(trial.folder, "score", DATASET, "--out", out, state=f".aml{trial.repeat}")
    return {"scores": str(out)}


def every_day(trial: Trial) -> Facts:
    _deliver(trial.folder, _TRAINING_DAYS)
    aml(trial.folder, "run", DATASET, state=f".aml{trial.repeat}")
    return _score(trial, _DAYS - 1)


def new_day(trial: Trial) -> Facts:
    return _score(trial, _DAYS)


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    files, counts = sorted((folder / "days").iterdir()), {}
    for name, side, days in (("new day", ours, files[-1:]), ("the rest", peer, files[:-1])):
        scored = pl.read_parquet(side["scores"]).drop_nulls("score")["case_id"].sort()
        wanted = pl.scan_csv(days).select("payment_id").collect().to_series().sort()
        require(scored.equals(wanted), f"{name}: scored {len(scored):,} of {len(wanted):,}")
        counts[name] = len(scored)
    return counts


BENCHMARK = Row(
    work="scoring one new day of 100, with alerts and drift",
    peer_name="the 99 days before it",
    target=5,
    size=5_000_000,
    prepare=prepare,
    ours=new_day,
    peer=every_day,
    check=check,
    repeats=1,
)
