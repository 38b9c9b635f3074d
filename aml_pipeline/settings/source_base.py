"""What the settings of graphs and of ledgers share: spelling, columns and label files."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from aml_pipeline.settings.base import Section
from aml_pipeline.settings.clock import Clock, TimeUnit
from aml_pipeline.settings.remotes import Table

_FOR_TRAINING = ("labels", "rules")  # the roles of the tables that scoring does without


def column_key(name: str) -> str:
    """What two spellings of a column's name share: `From Bank` is `from_bank` and `fromBank`."""
    return "".join(name.casefold().replace("_", " ").split())


def _checked_zone(name: str) -> str:
    if name != "UTC" and name not in available_timezones():
        raise ValueError(f"{name!r} is not a time zone; write it as Europe/Berlin or UTC")
    return name


def _checked_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; try utf-8, cp1252 or utf-16") from None
    return name


def refuse_shared_columns(inputs: list[str], reserved: dict[str, Iterable[str | None]]) -> None:
    """Keep labels, ids and times out of what a model learns from."""
    roles = {column_key(name): role for role, names in reserved.items() for name in names if name}
    for name in inputs:
        if role := roles.get(column_key(name)):
            raise ValueError(f"{name!r} is already the {role}, so it cannot be learnt from")
    if repeated := [name for name, count in Counter(inputs).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")


ColumnNames = Annotated[
    list[str],
    BeforeValidator(lambda names: names if isinstance(names, list | tuple) else [names]),
    Field(min_length=1),
]


class ValueSpelling(Section):
    """How files write their text, numbers and times, for when they do not show it themselves."""

    encoding: Annotated[str, AfterValidator(_checked_encoding)] = Field(
        "utf-8", description="The encoding of CSV files, such as cp1252 or utf-16."
    )
    delimiter: Annotated[str, Field(pattern=r"^[\t !#-~]$")] | None = Field(
        None, description="The character between CSV fields; detected by default."
    )
    decimal_mark: Literal[".", ","] | None = Field(
        None, description="The mark before decimals; needed where numbers such as 1,234 hide it."
    )
    date_order: Literal["day_first", "month_first"] | None = Field(
        None, description="How to read a date such as 03/04/2022."
    )
    date_format: str | None = Field(
        None, description="A strftime pattern, such as %Y%m%d, for times that are not recognised."
    )
    time_zone: Annotated[str, AfterValidator(_checked_zone)] = Field(
        "UTC", description="The zone of times of day that name none, such as Europe/Berlin."
    )


class Spelling(ValueSpelling):
    """How files write their values, labels included."""

    illicit_values: list[str] = Field([], description="Label values that mean illicit.")
    licit_values: list[str] = Field([], description="Label values that mean licit.")
    unknown_values: list[str] = Field([], description="Label values that mean unknown.")

    @model_validator(mode="after")
    def _unknown_values_mean_nothing_else(self) -> Self:
        known = {value.casefold() for value in self.illicit_values + self.licit_values}
        if both := [value for value in self.unknown_values if value.casefold() in known]:
            raise ValueError(
                f"unknown_values and illicit_values or licit_values both list {both[0]!r}; "
                "keep it in one"
            )
        return self

    @property
    def zone_of_dates(self) -> str:
        """The zone in which a date without a time of day begins at midnight."""
        return "UTC"


class _SideSpelling(Spelling):
    """The spelling of a table beside the payments, whose dates follow the dataset's calendar."""

    calendar_zone: str = Field(exclude=True)

    @property
    def zone_of_dates(self) -> str:
        return self.calendar_zone


class Source(Spelling):
    """What every format has."""

    format: str = Field(description="The layout of the files.")
    time_unit: TimeUnit | None = Field(
        None,
        description="What a numeric time counts: millisecond, second, minute, hour, day or week. "
        "A ledger must name it, until a trained model does. A graph's time step is a day.",
    )

    @property
    def calendar_zone(self) -> str:
        """The zone whose calendar the review periods follow."""
        return "UTC"

    def with_default_unit(self, unit: TimeUnit | None) -> Self:
        """These settings, with `unit` where they name none."""
        return self.model_copy(update={"time_unit": self.time_unit or unit})

    def tables(self, labels: bool = True) -> list[Table]:
        """The sections that may be remote, with those that only training reads if `labels`."""
        sections = [self, *(getattr(self, name) for name in type(self).model_fields)]
        tables = [section for section in sections if isinstance(section, Table)]
        return [table for table in tables if labels or table.role not in _FOR_TRAINING]

    def apart_from(self, table: Table) -> list[Table]:
        """The tables whose files `table` leaves out where they share its folder."""
        kind = LabelFile if isinstance(table, SideFile) else SideFile
        return [one for one in self.tables() if isinstance(one, kind) and one is not table]

    def clock(self, dated: bool) -> Clock:
        """The clock of times that were read with these settings. Dates have no use for a unit."""
        return Clock(dated, self.time_unit or "day")


class SideFile(Table, ValueSpelling):
    """A table beside the payments or nodes. Spelling that is not set here is the dataset's."""

    def spelling(self, dataset: Spelling) -> Spelling:
        """The dataset's spelling, with what is set here in its place."""
        names = set(Spelling.model_fields)
        own = self.model_dump(include=names, exclude_unset=True, exclude_none=True)
        spelling = dataset.model_dump(include=names) | own
        if isinstance(self, Spelling) and "unknown_values" not in own:
            known = self.illicit_values + self.licit_values
            spelling["unknown_values"] = [v for v in dataset.unknown_values if v not in known]
        # The file's unknown values may mean something else in the dataset's label column.
        zone = dataset.calendar_zone if isinstance(dataset, Source) else "UTC"
        return _SideSpelling.model_construct(**spelling, calendar_zone=zone)


class LabelFile(SideFile, Spelling):
    """Labels kept in files of their own. Spelling that is not set here is the dataset's."""

    role = "labels"

    id: ColumnNames = Field(description="The column or columns of the payment, account or node.")
    label: str | None = Field(
        None, description="The column of labels; without one, every row is illicit."
    )
    missing: Literal["unknown", "licit"] | None = Field(
        None, description="What a case without a label is; `missing_label` by default."
    )
    known_at: str | None = Field(None, description="The column of when the label became known.")
    active_from: str | None = Field(None, description="The column of when the activity began.")
    active_to: str | None = Field(None, description="The column of when the activity ended.")
    typology: str | None = Field(None, description="The column of the kind of laundering.")
    origin: str | None = Field(
        None,
        description="The column of what led to the review: rules, alerts, audit or other. "
        "Where it is blank or not set, that is inferred.",
    )
