"""An unchanged `aml run` against the first, which is shared with the `ledger` row."""

from pathlib import Path

from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.homes import aml_run, write_bank_home
from benchmarks.rows.ledger import first_run


def unchanged_run(trial: Trial) -> Facts:
    with trial.timed():
        return aml_run(trial.folder, state=".aml0")


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    require(ours["test"] == peer["test"], "the runs' test figures differ")
    return {"test AP of both": ours["test"]["average_precision"]}


BENCHMARK = Row(
    work="an unchanged `aml run`",
    peer_name="the first run",
    target=20,
    size=5_000_000,
    prepare=write_bank_home,
    ours=unchanged_run,
    peer=first_run,
    check=check,
    peer_repeats=1,
)
