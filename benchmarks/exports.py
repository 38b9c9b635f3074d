"""CSV files of random payments for timing admission. They are quick to write, and teach nothing."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.engine.fingerprints import file_digest
from benchmarks.harness import require
from benchmarks.homes import write_home

_COLUMNS = ("id", "time", "sender", "receiver", "amount", "currency", "label")
_ENTRY: dict[str, Any] = {
    "format": "ledger",
    "path": "arrived",
    "columns": {name: name for name in _COLUMNS},
    "attributes": ["channel"],
}
_START, _DAY_SECONDS = np.datetime64("2020-01-01", "ms"), 86_400
_ROWS_AT_ONCE = 500_000


def write_exports(folder: Path, files: int, rows: int, accounts: int, days: int | None) -> None:
    """Fills `folder`/exports with files of so many rows each, in no order of time.

    Each file spans all the `days`. Without them, each holds the day after the one before it.
    With AML_BENCH_INPUTS, the files are kept in that folder for the next time.
    """
    kept = folder / "exports"
    if "AML_BENCH_INPUTS" in os.environ:
        name = f"exports-{files}-{rows}-{accounts}-{days}-{file_digest(Path(__file__))[:8]}"
        kept = Path(os.environ["AML_BENCH_INPUTS"]).resolve() / name
        (folder / "exports").symlink_to(kept)
    kept.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        path, span = kept / f"{number:05}.csv", range(days) if days else range(number, number + 1)
        if not path.exists():
            _write_file(path, range(number * rows, (number + 1) * rows), span, accounts)


def exports_in(folder: Path) -> list[Path]:
    return sorted((folder / "exports").glob("*.csv"))


def deliver(home: Path, files: list[Path]) -> None:
    """Links the files into the dataset's folder. The home is made if need be."""
    (home / _ENTRY["path"]).mkdir(parents=True, exist_ok=True)
    write_home(home, _ENTRY)
    for file in files:
        (home / _ENTRY["path"] / file.name).symlink_to(file.resolve())


def count_admitted(home: Path, files: tuple[Path, ...]) -> int:
    """How many payments the Delta table has, once their count and their sum match the files'."""
    [table] = home.glob(".aml/ledgers/*/*/payments")
    totals = pl.len(), (pl.col("amount") * 100).round().cast(pl.Int64).sum()
    stored, written = (
        rows.select(totals).collect(engine="streaming").row(0)
        for rows in (pl.scan_delta(str(table)), pl.scan_csv(list(files)))
    )
    require(stored == written, f"the ledger's rows and cents are {stored}, and not {written}")
    return int(stored[0])


def _write_file(path: Path, numbers: range, days: range, accounts: int) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        for first in range(0, len(numbers), _ROWS_AT_ONCE):
            _payments(numbers[first : first + _ROWS_AT_ONCE], days, accounts).write_csv(
                file, include_header=not first, datetime_format="%Y-%m-%dT%H:%M:%S"
            )
    draft.rename(path)


def _payments(numbers: range, days: range, accounts: int) -> pl.DataFrame:
    rng, count = np.random.default_rng(numbers.start), len(numbers)
    seconds = rng.integers(days.start * _DAY_SECONDS, days.stop * _DAY_SECONDS, count)

    def parties() -> pl.Series:
        return "A" + pl.Series(rng.integers(accounts, size=count)).cast(pl.String)

    def one_of(*words: str) -> pl.Series:
        return pl.Series(words).gather(rng.integers(len(words), size=count))

    return pl.DataFrame(
        {
            "id": "T" + pl.Series(_scrambled(numbers)).cast(pl.String),
            "time": _START + seconds.astype("timedelta64[s]"),
            "sender": parties(),
            "receiver": parties(),
            "amount": np.ceil(rng.lognormal(9, 1.5, count)) / 100,
            "currency": one_of("EUR", "USD", "GBP"),
            "label": (rng.random(count) < 0.001).astype(np.int8),
            "channel": one_of("card", "transfer", "instant", "cheque"),
        }
    )


def _scrambled(numbers: range) -> np.ndarray:
    """They look random, and no two are equal, since each step can be undone."""
    mixed = np.arange(numbers.start + 1, numbers.stop + 1, dtype=np.uint64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(31)
    return mixed
