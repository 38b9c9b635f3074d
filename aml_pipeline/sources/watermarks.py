"""The highest value of a watermark column, and the text that keeps it until the next fetch."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from aml_pipeline.errors import UserError

_READERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "bytes": bytes.fromhex,
}
# A number without leading zeros, or a date that does not begin with its year.
_SORTS_WRONGLY = re.compile(r"[1-9]\d{0,6}|\d\d?[-/.]\d\d?[-/.].*")


@dataclass
class Watermark:
    column: str
    origin: str  # a digest of the database, the query and the column
    value: Any = None

    @classmethod
    def restored(cls, column: str, origin: str, text: str | None) -> "Watermark":
        """It has no value if the text is of another origin, so that every row is fetched."""
        stored = json.loads(text or "{}")
        if stored.get("origin") != origin:
            return cls(column, origin)
        return cls(column, origin, _READERS[stored["type"]](stored["value"]))

    @property
    def text(self) -> str | None:
        if self.value is None:
            return None
        value = self.value.hex() if isinstance(self.value, bytes) else str(self.value)
        stored = {"origin": self.origin, "type": type(self.value).__name__, "value": value}
        return json.dumps(stored)

    def advance(self, values: Iterable[Any]) -> None:
        # One date far in the future would hide every row until then.
        last_day = (date.today() + timedelta(days=1)).toordinal()
        usable = [
            value
            for value in [self.value, *values]
            if value is not None and not (isinstance(value, date) and value.toordinal() > last_day)
        ]
        try:
            self.value = max(usable, default=None)
        except (TypeError, ArithmeticError):
            raise self._unusable() from None
        if self.value is not None and type(self.value).__name__ not in _READERS:
            raise self._unusable()
        if isinstance(self.value, str) and _SORTS_WRONGLY.fullmatch(self.value):
            raise UserError(
                f"The watermark {self.column!r} is text such as {self.value!r}, which does not "
                "rise with time: '10' sorts before '9'. Cast it to a number or a time in the query."
            )

    def _unusable(self) -> UserError:
        return UserError(
            f"The values of the watermark {self.column!r} cannot be put in order. Set "
            "`sql.watermark` to a column that holds only numbers, only times or only text."
        )
