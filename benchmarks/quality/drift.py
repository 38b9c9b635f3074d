"""False alarms of the drift checks on stationary banks, and how soon they name a real change."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine.run import Run
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.model.package import Package
from aml_pipeline.model.reference import Profile
from aml_pipeline.monitoring.drift import DriftJudge
from aml_pipeline.monitoring.profiles import profile_periods
from aml_pipeline.monitoring.share_drift import LONGEST_POOL
from aml_pipeline.orchestration.launch import run_scoring, run_training
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.home import Home
from aml_pipeline.simulator.retail.bank import RetailBank
from aml_pipeline.sources.formats import read_source
from benchmarks.detection.runs import build
from benchmarks.harness import Facts, Session
from benchmarks.homes import DATASET, write_home
from benchmarks.inputs import PUBLIC_DATA
from benchmarks.monitoring import banks
from benchmarks.monitoring.banks import CHANGES, Bank
from benchmarks.monitoring.retail import MONTHLY_CHANGES, MonthlyWatch, monthly_alarms

_SEEDS, _WITHIN = 3, 3
_ONSETS = range(3, 17, 2)  # days into the test; they fall on every weekday
_DEMO_PAYMENTS = 100_000
_MONTHLY_ONSET = date(2024, 10, 1)  # the second month of the demo's test


@dataclass(frozen=True)
class Watch:
    """A model trained on a bank's past, and what its checks say of each later day."""

    run: Run
    package: Package
    bank: Bank

    @classmethod
    def train(cls, scratch: Path, bank: Bank, payments: pl.DataFrame) -> "Watch":
        folder = Path(mkdtemp(dir=scratch))
        payments.write_parquet(folder / "payments.parquet")
        write_home(folder, bank.entry | {"path": "payments.parquet", "detectors": ["gbdt"]})
        run = start_run(Home(folder / "aml.yaml", folder / ".aml"), DATASET)
        build(run, "evaluation")
        return cls(run, Package.load(Candidate(run).train_and_pack().path()), bank)

    def profiles(self, payments: pl.DataFrame, days: range) -> list[Profile]:
        file, card = self.run.home.state / "scored.parquet", self.package.card
        payments.filter(pl.col("day") < days.stop).write_parquet(file)
        assert card.ledger_start is not None
        starts = [(card.ledger_start // DAY + day) * DAY for day in days]
        tables = read_source(self.run.settings.source, [file], labels=False)
        return list(profile_periods(card, self.package.score(tables, starts[0]), starts, DAY))

    def alarms(self, profiles: list[Profile], count: int) -> list[list[str]]:
        """What each of the last `count` periods is warned of."""
        judge, limits = DriftJudge(self.package.card), self.run.settings.drift
        ends = range(len(profiles) - count + 1, len(profiles) + 1)
        judged = (judge.judge(profiles[:end][-LONGEST_POOL:], DAY, limits) for end in ends)
        return [[text for found in vars(drifted).values() for text in found] for drifted in judged]


def measure(scratch: Path, make: Callable[[Path, int], Bank], seed: int) -> Facts:
    """New accounts can only double in a bank that has some, so that change has its own model."""
    bank = make(Path(mkdtemp(dir=scratch)), seed)
    days = range(bank.test_from, bank.payments["day"][-1] + 1)
    false_alarms, delays = [], {}
    for payments, words in (
        (bank.payments, ("amount", "channel")),
        (bank.with_newcomers(doubled_from=days.stop), ("new accounts",)),
    ):
        watch = Watch.train(scratch, bank, payments)
        steady = watch.profiles(payments, days)
        false_alarms += watch.alarms(steady, len(steady))
        for word in words:
            delays[word] = [_delay(watch, steady[:onset], word) for onset in _ONSETS]
    return {"false_alarms": false_alarms, "delays": delays}


def _delay(watch: Watch, before: list[Profile], word: str) -> int | None:
    """In which period a change that follows `before` is first named, from 1."""
    day = watch.bank.test_from + len(before)
    changed = watch.profiles(CHANGES[word](watch.bank, day), range(day, day + _WITHIN))
    return _first_naming(word, watch.alarms(before + changed, _WITHIN))


def _first_naming(word: str, alarms: list[list[str]]) -> int | None:
    named = [any(word in text for text in found) for found in alarms]
    return named.index(True) + 1 if any(named) else None


def measure_demo(scratch: Path, seed: int) -> Facts:
    """The demo's bank, whose customers are scored by the month."""
    bank = RetailBank.draw(_DEMO_PAYMENTS, seed)
    watch, delays = MonthlyWatch.train(scratch, bank), {}
    for word, change in MONTHLY_CHANGES.items():
        changed = monthly_alarms(watch.scored_home(change(bank, _MONTHLY_ONSET)))
        delays[word] = [_first_naming(word, changed[-_WITHIN:])]
    return {"false_alarms": monthly_alarms(watch.scored_home(bank)), "delays": delays}


def measure_retail_bank(scratch: Path) -> Facts:
    """Its files are used as they stand, so no change is planted in them."""
    name, overrides = "retail_bank", {"detectors": ["gbdt"]}
    home = Home(PUBLIC_DATA.resolve() / name / "aml.yaml", Path(mkdtemp(dir=scratch)))
    run_training(home, name, "default", overrides)
    run_scoring(home, name, overrides)
    return {"false_alarms": monthly_alarms(home, name), "delays": {}}


def _row(found: list[Facts]) -> Facts:
    words = found[0]["delays"]
    periods = [alarms for one in found for alarms in one["false_alarms"]]
    delays = {word: [d for one in found for d in one["delays"][word]] for word in words}
    alarmed = [alarms for alarms in periods if alarms]
    return {"periods": len(periods), "alarmed": alarmed, "delays": delays}


class DriftQuality:
    def run(self, session: Session) -> Facts:
        scratch, seeds = session.scratch, range(session.repeats or _SEEDS)
        found = {
            "plain": [session.once(measure, scratch, banks.plain, seed) for seed in seeds],
            "paydays": [session.once(measure, scratch, banks.paydays, seed) for seed in seeds],
            "gentex": [session.once(measure, scratch, banks.gentex, 0)],
            "demo": [session.once(measure_demo, scratch, seed) for seed in seeds],
            "retail_bank": [session.once(measure_retail_bank, scratch)],
        }
        rows = {name: _row(measured) for name, measured in found.items()}
        worst = max(len(row["alarmed"]) / row["periods"] for row in rows.values())
        return {"ratio": worst, "banks": rows}

    def describe(self, figures: Facts) -> str:
        lines = [f"At worst {figures['ratio']:.1%} of periods raise a false alarm (target: 2%)"]
        for name, row in figures["banks"].items():
            lines.append(f"{name}: false alarms in {len(row['alarmed'])} of {row['periods']}")
            for word, delays in row["delays"].items():
                named = [delay for delay in delays if delay]
                lines.append(
                    f"  {word}: {len(named)} of {len(delays)} changes named within {_WITHIN} "
                    f"periods, the slowest in period {max(named, default=0)}"
                )
        return "\n".join(lines)


BENCHMARK = DriftQuality()
