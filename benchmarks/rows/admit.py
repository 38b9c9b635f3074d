"""`aml admit` on 50M payments in four files that each span the whole year, in no order of time.

Its ratio is of our time to that of a plain read and write, so less is better.
"""

import shutil
from pathlib import Path
from statistics import median

import polars as pl

from benchmarks.exports import count_admitted, deliver, exports_in, write_exports
from benchmarks.harness import Facts, Session, Trial
from benchmarks.homes import DATASET, aml

_SIZE, _FILES, _DAYS = 50_000_000, 4, 365
_PAYMENTS_AN_ACCOUNT = 50
_MOST_GIGABYTES = 3


def prepare(folder: Path, payments: int) -> None:
    accounts = max(payments // _PAYMENTS_AN_ACCOUNT, 100)
    write_exports(folder, _FILES, max(payments // _FILES, 1), accounts, _DAYS)


def first_admission(trial: Trial) -> Facts:
    home = trial.folder / "home"
    shutil.rmtree(home, ignore_errors=True)
    deliver(home, exports_in(trial.folder))
    with trial.timed():
        aml(home, "admit", DATASET)
    return {}


def validation(trial: Trial) -> Facts:
    with trial.timed():
        aml(trial.folder / "home", "run", DATASET, "--select", "source_tables,validated_tables")
    return {}


def read_and_write(trial: Trial) -> Facts:
    out = trial.folder / "plain.parquet"
    with trial.timed():
        rows = pl.scan_csv(exports_in(trial.folder), schema_overrides={"time": pl.Datetime("us")})
        rows.sink_parquet(out, compression="lz4")
    out.unlink()
    return {}


def summary(trials: list[Trial]) -> Facts:
    seconds = [trial.seconds for trial in trials]
    peak = max(trial.gigabytes for trial in trials)
    return {"seconds": seconds, "median": median(seconds), "gigabytes": peak}


def in_words(side: Facts) -> str:
    times = ", ".join(f"{seconds:.2f}" for seconds in side["seconds"])
    return f"median {side['median']:.2f} s ({times}); peak {side['gigabytes']:.2f} GB"


class Admit:
    def run(self, session: Session) -> Facts:
        size = session.size or _SIZE
        folder = session.prepared(prepare, size)
        plain, ours = (
            summary([session.trial(side, folder, size, n) for n in range(session.repeats or 1)])
            for side in (read_and_write, first_admission)
        )
        admitted = session.once(count_admitted, folder / "home", tuple(exports_in(folder)))
        validated = summary([session.trial(validation, folder, size, 0)])
        shutil.rmtree(folder / "home")
        ratio = ours["median"] / plain["median"]
        return {
            "ratio": ratio,
            "size": admitted,
            "ours": ours,
            "peer": plain,
            "validation": validated,
        }

    def describe(self, figures: Facts) -> str:
        return (
            f"{figures['size']:,} payments in {_FILES} files; target: under {_MOST_GIGABYTES} GB\n"
            f"`aml admit`: {in_words(figures['ours'])}\n"
            f"then `source_tables` and `validated_tables`: {in_words(figures['validation'])}\n"
            f"Polars, from CSV to Parquet with no check or order: {in_words(figures['peer'])}\n"
            f"ratio of times {figures['ratio']:.2f}"
        )


BENCHMARK = Admit()
