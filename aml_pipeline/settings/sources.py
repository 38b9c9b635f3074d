"""Where a dataset's files are and what their columns mean."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from aml_pipeline.settings.base import DataPath, Duration, Section
from aml_pipeline.settings.clock import Clock, TimeUnit

Labelled = Literal["payment", "account"]
LetterCase = Literal["lower", "upper", "keep"]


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


def _refuse_shared_columns(inputs: list[str], reserved: dict[str, Iterable[str | None]]) -> None:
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


class Spelling(Section):
    """How files write their values, for when they do not show it themselves."""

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


class Source(Spelling):
    """What every format has."""

    format: str = Field(description="The layout of the files.")
    time_unit: TimeUnit | None = Field(
        None,
        description="What a numeric time counts: millisecond, second, minute, hour, day or week. "
        "A ledger must name it, until a trained model does. A graph's time step is a day.",
    )

    def with_default_unit(self, unit: TimeUnit | None) -> Self:
        """These settings, with `unit` where they name none."""
        return self.model_copy(update={"time_unit": self.time_unit or unit})

    def clock(self, dated: bool) -> Clock:
        """The clock of times that were read with these settings. Dates have no use for a unit."""
        return Clock(dated, self.time_unit or "day")


class NodesSource(Source):
    """What every graph format has. A numeric time is a time step."""

    time_unit: TimeUnit = Field("day", description="How long a time step is.")


class EllipticSource(NodesSource):
    """The Elliptic dataset as downloaded."""

    path: DataPath = Field(description="The folder or zip that holds the three CSV files.")


class NodeFile(Section):
    """A graph's nodes, one a row."""

    path: DataPath = Field(description="A CSV or Parquet file.")
    id: str = Field(description="The column of node ids.")
    label: str = Field(description="The column of labels; an empty one is unknown.")
    features: list[str] = Field(min_length=1, description="The numeric columns to learn from.")
    local_features: list[str] | None = Field(
        None, description="Those of `features` that describe the node alone; all by default."
    )
    time: str | None = Field(None, description="The column of times.")
    part: str | None = Field(None, description="The column that says train, validation or test.")

    @model_validator(mode="after")
    def _features_are_only_features(self) -> Self:
        roles = {"id": self.id, "label": self.label, "time": self.time, "part": self.part}
        _refuse_shared_columns(self.features, {role: [name] for role, name in roles.items()})
        if strangers := [name for name in self.local_features or [] if name not in self.features]:
            raise ValueError(f"local_features names {strangers[0]!r}; add it to features too")
        return self


class EdgeFile(Section):
    """A graph's edges, in the direction of the money."""

    path: DataPath = Field(description="A CSV or Parquet file.")
    source: str = Field(description="The column of the paying node.")
    target: str = Field(description="The column of the paid node.")


class GraphSource(NodesSource):
    """Any graph with features on its nodes."""

    nodes: NodeFile = Field(description="The file of nodes and its columns.")
    edges: EdgeFile = Field(description="The file of edges and its columns.")


class LabelFile(Spelling):
    """Labels kept apart from the payments. Spelling that is not set here is the dataset's."""

    path: DataPath = Field(description="A file, a folder or a glob.")
    id: ColumnNames = Field(description="The column or columns of the payment or account.")
    of: Labelled | None = Field(
        None, description="What `id` names; by default what the column's name says, or `unit`."
    )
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

    def spelling(self, dataset: Spelling) -> Spelling:
        """The dataset's spelling, with what is set here in its place."""
        names = set(Spelling.model_fields)
        own = self.model_dump(include=names, exclude_unset=True, exclude_none=True)
        spelling = dataset.model_dump(include=names) | own
        if "unknown_values" not in own:
            known = self.illicit_values + self.licit_values
            spelling["unknown_values"] = [v for v in dataset.unknown_values if v not in known]
        # The file's unknown values may mean something else in the dataset's label column.
        return Spelling.model_construct(**spelling)

    @property
    def named_after(self) -> Labelled | None:
        """What the name of the id column says that it holds."""
        name = " ".join(self.id).casefold()
        if re.search("account|acct|iban", name):
            return "account"
        return "payment" if re.search("payment|transaction|transfer|^txn?[ _]?id", name) else None


class PaymentsSource(Source):
    """What every ledger format has."""

    path: DataPath = Field(description="A file, a folder or a glob.")
    unit: Literal["payment", "account"] = Field("payment", description="What gets a score.")
    review_period: Duration = Field(
        "30d", description="The time that an account's case covers, where labels say when."
    )
    external_accounts: list[str] = Field(
        [],
        description="The whole ids of accounts that stand for the outside world and link nobody.",
    )
    account_case: LetterCase | None = Field(
        None,
        description="Read account ids in `lower` or `upper` case, or `keep` them as they are. "
        "Needed where two ids differ only in case.",
    )
    labels: LabelFile | None = Field(None, description="A separate file of labels.")
    missing_label: Literal["unknown", "licit"] = Field(
        "unknown", description="What a case without a label is, as for a blank in the label column."
    )
    max_bad_rows: Annotated[float, Field(ge=0)] = Field(
        0, description="Unreadable rows to quarantine and go on: a count, or a share under 1."
    )
    trusted_attributes: list[str] = Field(
        [], description="Attributes to keep although they seem to give the label away."
    )

    @property
    def missing(self) -> Literal["unknown", "licit"]:
        """What a case without a label is."""
        return (self.labels and self.labels.missing) or self.missing_label

    @property
    def has_label_column(self) -> bool:
        """Every known layout has one."""
        return True

    @property
    def labelled(self) -> Labelled:
        """What the labels name. Settings alone decide, so that no verdict can change it."""
        if self.labels and self.labels.of:
            return self.labels.of
        if not self.labels or self.has_label_column or self.unit == "payment":
            return "payment"
        return self.labels.named_after or "account"

    @property
    def has_review_periods(self) -> bool:
        """Whether cases are accounts, and their labels can say when the activity took place."""
        has_dates = bool(self.labels and (self.labels.active_from or self.labels.active_to))
        return self.unit == "account" and (self.labelled == "payment" or has_dates)


class LedgerColumns(Section):
    """What a ledger calls its columns."""

    time: ColumnNames = Field(
        max_length=6,
        description="The column of times; or those of the date and the time of day; or those of "
        "the year, month and day, and then any of the time of day.",
    )
    sender: ColumnNames = Field(description="The column or columns of the paying account.")
    receiver: ColumnNames = Field(description="The column or columns of the paid account.")
    amount: str = Field(description="The column of the amount paid.")
    id: str | None = Field(None, description="The column of payment ids; by default they are made.")
    currency: str | None = Field(None, description="The column of the currency paid.")
    amount_received: str | None = Field(None, description="The column of the amount received.")
    currency_received: str | None = Field(None, description="The column of the currency received.")
    label: str | None = Field(None, description="The column of labels.")
    typology: str | None = Field(None, description="The column of the kind of laundering.")
    known_at: str | None = Field(None, description="The column of when the label became known.")

    @model_validator(mode="after")
    def _roles_are_apart(self) -> Self:
        if (self.typology or self.known_at) and not self.label:
            raise ValueError("typology and known_at describe a label; name the label column too")
        learnt = [self.amount, self.currency, self.amount_received, self.currency_received]
        for name in filter(None, learnt):
            _refuse_shared_columns([name], self.reserved())
        return self

    def reserved(self) -> dict[str, Iterable[str | None]]:
        """The columns that no model may learn from, by role."""
        return {
            "payment id": [self.id],
            "account id": [*self.sender, *self.receiver],
            "time": self.time,
            "label": [self.label],
            "typology": [self.typology],
            "label's known_at": [self.known_at],
        }


class LedgerSource(PaymentsSource):
    """Any table of payments."""

    columns: LedgerColumns = Field(description="What the files call each field.")
    attributes: list[str] = Field([], description="Further columns that may be features.")
    text_attributes: list[str] = Field(
        [], description="Those of `attributes` that are categories although written as numbers."
    )
    parties: Literal["same", "separate"] | None = Field(
        None,
        description="Whether sender 7 and receiver 7 are the `same` account or `separate` parties. "
        "Needed where the ids or the columns' names suggest two kinds of party.",
    )
    sender_always_pays: bool = Field(
        False, description="Read a file as payments although it looks like an account's bookings."
    )

    @model_validator(mode="after")
    def _same_parties_have_matching_columns(self) -> Self:
        if self.parties == "same" and len(self.columns.sender) != len(self.columns.receiver):
            raise ValueError("with parties: same, sender and receiver need equally many columns")
        return self

    @model_validator(mode="after")
    def _attributes_are_only_attributes(self) -> Self:
        _refuse_shared_columns(self.attributes, self.columns.reserved())
        if strangers := [name for name in self.text_attributes if name not in self.attributes]:
            raise ValueError(f"text_attributes names {strangers[0]!r}; add it to attributes too")
        return self

    @property
    def has_label_column(self) -> bool:
        return self.columns.label is not None


class AmlworldSource(PaymentsSource):
    """IBM's AMLworld ledgers, such as HI-Small_Trans.csv."""

    patterns: DataPath | None = Field(
        None, description="The patterns file, which gives laundering payments their typology."
    )


# Each format's settings, by the name of its module in `sources`.
SOURCE_TYPES: dict[str, type[Source]] = {
    "elliptic": EllipticSource,
    "graph": GraphSource,
    "ledger": LedgerSource,
    "amlworld": AmlworldSource,
    "saml_d": PaymentsSource,
}
