"""The questions that files leave open, and what becomes of one that nobody answers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from aml_pipeline.settings.layers import BLANK

_MOST_LISTED = 12


@dataclass(frozen=True)
class Question:
    """Asks for one of `choices`, each of which comes with a hint such as a column's values."""

    setting: str
    wanted: str  # completes the sentences "Choose ..." and "Write ..."
    choices: Mapping[str, str]
    takes_several: bool = False

    def as_blank(self) -> str:
        return blank(f"{self.wanted}, from among {listed(self.choices)}")


# Returns what was chosen, which is nothing when the user does not know or is not there.
Ask = Callable[[Question], list[str]]


def ask_nobody(question: Question) -> list[str]:
    return []


@dataclass
class Interview:
    """Puts questions to the user, and collects what they should be told afterwards."""

    ask: Ask
    notes: list[str] = field(default_factory=list)
    # Values for blanks that let the summary read the files. They are never written.
    stand_ins: dict[str, Any] = field(default_factory=dict)

    def decide(self, question: Question) -> str:
        """The setting's value, which is the user's choice or else a blank."""
        chosen = self.ask(question)
        return chosen[0] if chosen else question.as_blank()


def blank(wanted: str) -> str:
    return f"{BLANK} {wanted}"


def is_blank(value: object) -> bool:
    return isinstance(value, str) and value.startswith(BLANK)


def as_text(name: str) -> str:
    """A user's name or value for a message. One with control characters is quoted with escapes."""
    return name if name.isprintable() else repr(name)


def listed(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    shown = [as_text(name) for name in names]
    more = f" and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more
