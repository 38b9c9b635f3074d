"""What a rule counted, before it is judged."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from aml_pipeline.engine.checks import Check

EXAMPLE_COUNT = 5
LONGEST_VALUE = 80


@dataclass(frozen=True)
class Finding:
    """A count of faults, with a few of them and the way to repair them."""

    count: int
    counted: str  # what `count` counts, as a plural noun phrase
    fix: str
    examples: list[dict[str, Any]] = field(default_factory=list)
    allowed: int = 0
    remark: str = ""  # worth knowing whether or not the rule passes

    @classmethod
    def of_rows(cls, *faults: pl.DataFrame, counted: str, fix: str) -> "Finding":
        """From frames made by `faulty`. A line with several faults counts once."""
        rows = pl.concat(faults)
        count = rows.select("file", "line").n_unique()
        examples = rows.sort("file", "line", maintain_order=True).head(EXAMPLE_COUNT).to_dicts()
        return cls(count, counted, fix, examples)

    def check(self, rule: str, passed: bool) -> Check:
        tolerance = f" (allowed: {self.allowed:,})" if self.allowed else ""
        outcome = "passed" if passed else "failed"
        lines = [f"{rule} {outcome}. {self.counted}: {self.count:,}{tolerance}."]
        lines += [f"  {_place(example)}{example['reason']}" for example in self.examples]
        lines += [self.remark, "" if passed else self.fix]
        return Check(rule, passed, self.count, self.examples, "\n".join(filter(None, lines)))


def faulty(rows: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
    """Where each of these rows came from, and what is wrong with it."""
    place = pl.col("file").cast(pl.String), pl.col("line").cast(pl.Int64)
    return rows.with_columns(reason=reason).select(*place, "reason")


def quoted(column: str) -> pl.Expr:
    """A user's value as messages show it."""
    text = pl.col(column).cast(pl.String).fill_null("")
    return pl.format("'{}'", text.str.slice(0, LONGEST_VALUE))


def _place(example: dict[str, Any]) -> str:
    return f"{example['file']}, line {example['line']}: " if example.get("line") else ""
