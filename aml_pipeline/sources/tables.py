"""The canonical tables that every source becomes.

Ids are text and times are Int64 microseconds (see `settings.clock`). `file` and `line` say where
a row came from, for messages alone.

Graph
    nodes      id, time (0 throughout without times), part (or null), file, line. Under
               `Facts.per_time`, an id has a row for each of its times.
    features   Float32 under the user's names, row for row with `nodes`, local columns first.
               A missing value is NaN.
    edges      source, target, time (only where it is declared), file, line

Ledger
    payments   id, time, sender, receiver, amount (Float64), currency, amount_received,
               currency_received (the last three null where undeclared), `attribute:<name>`
               (Float64 or String), tie, file, line. `tie` is a UInt64 hash of the declared
               non-label fields, which orders payments that share a time.
    doubtful   id, active_from, active_to: what the labels that could not be read are about.

Beside a ledger's payments, where they are declared
    accounts   id, name: a row for the id itself and for each alias, with IBANs in upper case and
               without spaces. Without a file of accounts, they are those of `owners`.
    owners     account, customer, valid_from, valid_to. Both times are inclusive, and null is open.
               One customer's rows for one account never overlap.
    customers  id, valid_from, valid_to (likewise), `attribute:<name>` (Float64 or String)

Both
    labels     LABEL_SCHEMA. Every verdict, also those that later ones overrule (see
               `verdicts.py`). An unknown label has no row.
    rejected   REJECTED_SCHEMA: what could not be read. Validation decides what follows.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import polars as pl

from aml_pipeline.settings.clock import Clock

ATTRIBUTE = "attribute:"
BATCH = "batch"  # while payments are read and stored: the number of the file that a row came from
# What led to a verdict: the bank's rules, our own alerts, an audit sample, or anything else.
ORIGINS = ("rules", "alerts", "audit", "other")
ORIGIN = pl.Enum(ORIGINS)

LABEL_SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "label": pl.Int8(),  # 1 illicit, 0 licit
        "known_at": pl.Int64(),
        "active_from": pl.Int64(),
        "active_to": pl.Int64(),  # inclusive
        "typology": pl.String(),
        "origin": ORIGIN,  # null unless the file says
        "file": pl.String(),
        "line": pl.Int64(),
    }
)
REJECTED_SCHEMA = pl.Schema(
    {
        "kind": pl.String(),  # shape, id, time, amount, attribute, feature, label or part
        "file": pl.String(),
        "line": pl.Int64(),
        "column": pl.String(),
        "value": pl.String(),
        "reason": pl.String(),
    }
)


Choice = Callable[[pl.LazyFrame], pl.LazyFrame]


def whole(table: pl.LazyFrame) -> pl.LazyFrame:
    return table


def compact(payments: pl.LazyFrame) -> pl.LazyFrame:
    """In half of the memory: text that repeats becomes Categorical, and the rows' places go."""
    repeating = pl.selectors.string() - pl.selectors.by_name("id", require_all=False)
    return payments.drop("file", "line", strict=False).cast({repeating: pl.Categorical})


def plain(table: pl.LazyFrame) -> pl.LazyFrame:
    """With text as text again, as every file holds it."""
    return table.cast({pl.selectors.categorical(): pl.String})


@dataclass(frozen=True)
class Facts:
    """What later steps need to know about a source, beside its rows."""

    clock: Clock
    labelled: Literal["node", "payment", "account", "customer"]  # what `labels.id` names
    missing_label: Literal["unknown", "licit"] = "unknown"
    local_features: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # shown to the user, such as corrections
    per_time: bool = False  # whether a graph's node is a case at each time that it has a row
    middle_time: int | None = None  # of all payments, where the tables hold only an excerpt of them


@dataclass(frozen=True)
class Tables:
    """One dataset, read but not yet validated."""

    frames: dict[str, pl.DataFrame]
    facts: Facts

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self.frames[name]

    def save(self, folder: Path) -> None:
        for name, frame in self.frames.items():
            frame.write_parquet(folder / f"{name}.parquet", compression="lz4")
        (folder / "facts.json").write_text(json.dumps(asdict(self.facts)))

    @classmethod
    def load(cls, folder: Path, **chosen: Choice) -> "Tables":
        """All tables, or those named, each as its choice makes it while it is read."""
        paths = {path.stem: path for path in folder.glob("*.parquet")}
        frames = {
            name: choose(pl.scan_parquet(paths[name], glob=False)).collect(engine="streaming")
            for name, choose in (chosen or dict.fromkeys(paths, whole)).items()
            if name in paths
        }
        facts = json.loads((folder / "facts.json").read_text())
        return cls(frames, Facts(**facts | {"clock": Clock(**facts["clock"])}))
