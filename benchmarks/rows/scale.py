"""`aml run` on 32M payments against 5M. The smaller run is shared with the `ledger` row.

Its ratio is of the time per payment, so less is better. The larger run needs 22 GB of disk.
"""

from benchmarks.harness import Facts, Session, require
from benchmarks.homes import write_bank_home
from benchmarks.rows.ledger import first_run

_SMALL, _LARGE = 5_000_000, 32_000_000
_MOST_RATIO, _MOST_GIGABYTES = 1.3, 12


def _count_scored(predictions: str) -> int:
    import polars as pl

    scored = pl.scan_parquet(predictions).select(pl.col("score").is_between(0, 1).sum())
    return int(scored.collect().item())


def _measure(session: Session, size: int) -> Facts:
    trial = session.trial(first_run, session.prepared(write_bank_home, size), size)
    scored = session.once(_count_scored, trial.facts["predictions"])
    require(trial.facts["champion"], f"{size:,} payments gave no champion")
    require(scored == size, f"{scored:,} of {size:,} payments were scored")
    return {"scored": scored, "seconds": trial.seconds, "gigabytes": trial.gigabytes}


class Scale:
    def run(self, session: Session) -> Facts:
        size = session.size or _LARGE
        small, large = (_measure(session, n) for n in (size * _SMALL // _LARGE, size))
        ratio = large["seconds"] / large["scored"] / (small["seconds"] / small["scored"])
        return {"ratio": ratio, "target": _MOST_RATIO, "runs": [small, large]}

    def describe(self, figures: Facts) -> str:
        runs = (
            f"{run['scored']:,} payments scored by a champion: {run['seconds']:.0f} s, "
            f"{run['seconds'] / run['scored'] * 1e6:.1f} µs each; peak {run['gigabytes']:.2f} GB"
            for run in figures["runs"]
        )
        targets = f"targets: at most {_MOST_RATIO}, and under {_MOST_GIGABYTES} GB"
        return "\n".join([f"ratio of time per payment {figures['ratio']:.2f}; {targets}", *runs])


BENCHMARK = Scale()
