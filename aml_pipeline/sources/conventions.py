"""How a dataset writes its dates, numbers and attributes. Its first files settle that."""

from typing import Literal

from pydantic import BaseModel

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LedgerSource

_SPELLINGS = ("date_order", "decimal_mark", "currency_sign")
# The numbers of one file prove their own decimal mark, so that alone may differ between files.
_BINDING = {"date_order": "dates are", "currency_sign": "amounts are in"}


class ChangedConventionError(UserError):
    """A file is readable, but not in the way that the dataset's other files are written."""


class Conventions(BaseModel):
    """None stands for what no file has shown yet, and `mixed` for what files show both ways."""

    dated: bool | None = None  # whether times are dates, and not numbers
    date_order: Literal["day_first", "month_first", "mixed"] | None = None
    decimal_mark: Literal[".", ",", "mixed"] | None = None
    currency_sign: str | None = None
    is_numeric: dict[str, bool] = {}  # by attribute

    def fill_in(self, source: LedgerSource) -> LedgerSource:
        """The settings, with these conventions where they say nothing."""
        usual = {name: getattr(self, name) for name in ("date_order", "decimal_mark")}
        unset = {
            name: value
            for name, value in usual.items()
            if value != "mixed" and getattr(source, name) is None
        }
        return source.model_copy(update=unset)

    def refuse_change(self, shown: dict[str, str], file: str) -> None:
        for name, words in _BINDING.items():
            usual = getattr(self, name)
            if name in shown and usual not in (None, "mixed", shown[name]):
                raise ChangedConventionError(
                    f"{file}: its {words} {shown[name]}, but earlier files' {words} {usual}."
                )

    def learn(self, shown: dict[str, str]) -> None:
        """Takes note of how a file that was accepted is written."""
        for name in shown.keys() & _SPELLINGS:
            agrees = getattr(self, name) in (None, shown[name])
            setattr(self, name, shown[name] if agrees else "mixed")
