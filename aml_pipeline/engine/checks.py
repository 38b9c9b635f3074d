"""The result of a check, as Dagster shows it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Check:
    """The outcome of one rule. A rule with a tolerance can pass with a count above zero."""

    rule: str
    passed: bool
    count: int
    examples: list[dict[str, Any]]  # each with a `reason`; rows also have `file` and `line`
    message: str

    @classmethod
    def of(cls, rule: str, problems: list[str], remark: str = "") -> "Check":
        """Passes where there are no problems."""
        outcome = f"{rule} {'failed' if problems else 'passed'}. {remark}".strip()
        examples = [{"reason": problem} for problem in problems[:20]]
        return cls(
            rule, not problems, len(problems), examples, "\n  ".join([outcome, *problems[:5]])
        )
