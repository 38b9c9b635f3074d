"""Banks of bookings whose customers are scored by the month, and the changes that must be named."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.launch import run_scoring, run_training
from aml_pipeline.scoring.drift import judge_periods
from aml_pipeline.settings.home import Home
from aml_pipeline.simulator.retail.bank import RetailBank
from benchmarks.homes import DATASET, write_home

_FOLDER = "bank"


@dataclass(frozen=True)
class MonthlyWatch:
    """A home with a champion. Copies of it are scored, so that each trial starts alike."""

    folder: Path

    @classmethod
    def train(cls, scratch: Path, bank: RetailBank, **settings: Any) -> "MonthlyWatch":
        folder = Path(mkdtemp(dir=scratch))
        bank.write(folder / _FOLDER)
        write_home(folder, bank.entry(_FOLDER) | {"detectors": ["gbdt"]} | settings)
        run_training(_home(folder), DATASET, "default", {})
        return cls(folder)

    def scored_home(self, bank: RetailBank) -> Home:
        """After scoring the months since the test began, with `bank` in place of the files."""
        copy = Path(mkdtemp(dir=self.folder.parent))
        shutil.copytree(self.folder, copy, dirs_exist_ok=True)
        bank.write(copy / _FOLDER)
        run_scoring(_home(copy), DATASET, {})
        return _home(copy)


def monthly_alarms(home: Home, dataset: str = DATASET) -> list[list[str]]:
    """What each scored month is warned of, oldest first."""
    run = start_run(home, dataset, labels=False)
    judged = judge_periods(run, sorted(Archive.of(run).latest_scores()))
    return [[text for found in vars(month).values() for text in found] for month in judged.values()]


def _home(folder: Path) -> Home:
    return Home(folder / "aml.yaml", folder / ".aml")


def _in_cents(bank: RetailBank, day: date) -> RetailBank:
    factor = pl.when(pl.col("booked_at") >= day).then(100).otherwise(1)
    return replace(bank, bookings=bank.bookings.with_columns(pl.col("amount") * factor))


def _without_cash(bank: RetailBank, day: date) -> RetailBank:
    is_lost = (pl.col("booked_at") >= day) & (pl.col("channel") == "cash")
    return replace(bank, bookings=bank.bookings.filter(~is_lost))


def _with_kyc(bank: RetailBank, day: date, **columns: pl.Expr) -> RetailBank:
    """From `day` on, every customer's row has these columns."""
    before = bank.kyc.filter(pl.col("valid_from") < day)
    latest = before.unique("customer", keep="last").with_columns(valid_from=day)
    after = pl.concat([latest, bank.kyc.filter(pl.col("valid_from") > day)])
    kyc = pl.concat([before, after.with_columns(**columns)])
    return replace(bank, kyc=kyc.sort("customer", "valid_from"))


def _yearly_turnover(bank: RetailBank, day: date) -> RetailBank:
    return _with_kyc(bank, day, monthly_turnover=pl.col("monthly_turnover") * 12)


def _without_medium_risk(bank: RetailBank, day: date) -> RetailBank:
    return _with_kyc(bank, day, risk_rating=pl.col("risk_rating").replace("medium", "low"))


def _without_turnover(bank: RetailBank, day: date) -> RetailBank:
    return _with_kyc(bank, day, monthly_turnover=pl.lit(None, pl.Int64))


# By the words that a check's message must hold: the bank, changed from a month's first day on.
MONTHLY_CHANGES: dict[str, Callable[[RetailBank, date], RetailBank]] = {
    "amount": _in_cents,
    "channel": _without_cash,
    "turnover": _yearly_turnover,
    "risk_rating": _without_medium_risk,
    "missing share": _without_turnover,
}
