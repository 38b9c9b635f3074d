"""How a dataset writes its dates, numbers and attributes. Its first files settle that."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from aml_pipeline.errors import UserError
from aml_pipeline.settings.bookings import DebitSign
from aml_pipeline.settings.sources import LedgerSource

SETTLED = ("date_order", "decimal_mark")  # the settings that a convention can stand in for
# The numbers of one file prove their own decimal mark, so that alone may differ between files.
_BINDING = {
    "date_order": "dates are",
    "currency_sign": "amounts are in",
    "debit_sign": "debits are",
}

# What goes with each of SETTLED in a locale: the mark within a date, and the one between fields.
Marks = dict[str, str | None]


class ChangedConventionError(UserError):
    """A file is readable, but not in the way that the dataset's other files are written."""


class Conventions(BaseModel):
    """None stands for what no file has shown yet, and `mixed` for what files show both ways."""

    dated: bool | None = None  # whether times are dates, and not numbers
    date_order: Literal["day_first", "month_first", "mixed"] | None = None
    decimal_mark: Literal[".", ",", "mixed"] | None = None
    currency_sign: str | None = None
    debit_sign: Literal[DebitSign, "mixed"] | None = None  # of bookings
    is_numeric: dict[str, bool] = {}  # by attribute
    marks: Marks = {}  # of the files that settled each convention

    @property
    def usual_debit_sign(self) -> DebitSign | None:
        return None if self.debit_sign == "mixed" else self.debit_sign

    def fitting(self, marks: Marks) -> list[str]:
        """A file with other marks was saved in another locale, and may follow neither."""
        pairs = {name: (marks[name], self.marks.get(name)) for name in SETTLED}
        return [
            name for name, (own, usual) in pairs.items() if own == usual or None in (own, usual)
        ]

    def fill_in(self, source: LedgerSource, names: Collection[str] = SETTLED) -> LedgerSource:
        """The settings, with the named conventions where the settings say nothing."""
        usual = {name: getattr(self, name) for name in names if getattr(source, name) is None}
        return source.model_copy(update={name: v for name, v in usual.items() if v != "mixed"})

    def refuse_change(self, shown: dict[str, str], file: str) -> None:
        for name, words in _BINDING.items():
            usual = getattr(self, name)
            if name in shown and usual not in (None, "mixed", shown[name]):
                raise ChangedConventionError(
                    f"{file}: its {words} {shown[name]}, but earlier files' {words} {usual}."
                )

    def learn(self, shown: dict[str, str], marks: Marks) -> None:
        """Takes note of how a file that was accepted is written."""
        for name, value in shown.items():
            if getattr(self, name) is None:
                setattr(self, name, value)
                self.marks[name] = marks.get(name)
            elif getattr(self, name) != value and name in [*self.fitting(marks), *_BINDING]:
                setattr(self, name, "mixed")
