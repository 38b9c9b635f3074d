"""Where a ledger's files are and what their columns mean."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from aml_pipeline.settings.base import DataPath, Section
from aml_pipeline.settings.parties import (
    AccountsFile,
    CustomersFile,
    OwnersFile,
    PartyFile,
    RulesFile,
)
from aml_pipeline.settings.remotes import Table
from aml_pipeline.settings.review_periods import CALENDAR_PERIODS, checked_review_period
from aml_pipeline.settings.source_base import ColumnNames, LabelFile, Source, refuse_shared_columns

Labelled = Literal["payment", "account", "customer"]
LetterCase = Literal["lower", "upper", "keep"]


def _named_after(id_columns: list[str]) -> Labelled | None:
    """What the name of an id column says that it holds."""
    name = " ".join(id_columns).casefold()
    if re.search("account|acct|iban", name):
        return "account"
    if re.search("payment|transaction|transfer|^txn?[ _]?id", name):
        return "payment"
    return "customer" if re.search(r"customer|client|^cust(?:[\W_]|id|no)|^cif", name) else None


class LedgerLabelFile(LabelFile):
    """A ledger's label files, which name payments, accounts or customers."""

    of: Labelled | None = Field(
        None, description="What `id` names; by default what the column's name says, or `unit`."
    )

    @property
    def named_after(self) -> Labelled | None:
        return _named_after(self.id)


class PaymentsSource(Table, Source):
    """What every ledger format has."""

    role = "payments"

    unit: Labelled = Field("payment", description="What gets a score.")
    review_period: Annotated[str, AfterValidator(checked_review_period)] = Field(
        "30d",
        description="The time that the case of an account or a customer covers: a duration, or "
        "the calendar's `month` or `week`.",
    )
    accounts: AccountsFile | None = Field(None, description="Which accounts are the bank's own.")
    owners: OwnersFile | None = Field(None, description="Which customers hold them.")
    customers: CustomersFile | None = Field(None, description="The customers' attributes.")
    rules: RulesFile | None = Field(None, description="The alerts of today's rules.")
    external_accounts: list[str] = Field(
        [],
        description="The whole ids of accounts that stand for the outside world and link nobody.",
    )
    account_case: LetterCase | None = Field(
        None,
        description="Read account ids in `lower` or `upper` case, or `keep` them as they are. "
        "Needed where two ids differ only in case.",
    )
    labels: LedgerLabelFile | None = Field(None, description="A separate file of labels.")
    missing_label: Literal["unknown", "licit"] = Field(
        "unknown", description="What a case without a label is, as for a blank in the label column."
    )
    max_bad_rows: Annotated[float, Field(ge=0)] = Field(
        0, description="Unreadable rows to quarantine and go on: a count, or a share under 1."
    )
    trusted_attributes: list[str] = Field(
        [], description="Attributes to keep although they seem to give the label away."
    )

    @model_validator(mode="after")
    def _increments_have_ids(self) -> Self:
        if self.sql and self.sql.watermark and not self.has_id_column:
            raise ValueError(
                "with sql.watermark, only its id tells a changed payment from a new one; name "
                "the column in columns.id, under format: ledger, or remove the watermark"
            )
        return self

    @model_validator(mode="after")
    def _customers_have_owners(self) -> Self:
        named = [self.unit, *(table.of for table in (self.labels, self.rules) if table)]
        if ("customer" in named or self.customers) and not self.owners:
            raise ValueError("customers need `owners`, the table of who holds each account")
        return self

    @model_validator(mode="after")
    def _rule_alerts_have_dates(self) -> Self:
        rules = self.rules
        if rules and self.rules_need_dates and not (rules.active_from or rules.active_to):
            raise ValueError(
                f"an alert without a date would cover every case of its {self.ruled}; name the "
                "column of its date in rules.active_from, or set rules.of if it names payments"
            )
        return self

    @property
    def calendar_zone(self) -> str:
        is_calendar = self.unit != "payment" and self.review_period in CALENDAR_PERIODS
        return self.time_zone if is_calendar else "UTC"

    @property
    def zone_of_dates(self) -> str:
        """A payment's bare date is the later of two midnights, the calendar's and UTC's.

        That moment lies in the right review period, and also in the right night, which is in UTC.
        """
        zone = ZoneInfo(self.calendar_zone)
        is_west = datetime(2000, 1, 1, tzinfo=zone) > datetime(2000, 1, 1, tzinfo=UTC)
        return self.calendar_zone if is_west else "UTC"

    @property
    def ruled(self) -> Labelled:
        """What the rules' alerts name."""
        assert self.rules
        named = _named_after(self.rules.id)
        if named == "customer" and not self.owners:
            named = "account"
        return self.rules.of or named or self.unit

    @property
    def rules_need_dates(self) -> bool:
        """Whether what an alert names has more than one case."""
        return self.ruled != "payment" and (self.unit == "payment" or self.has_review_periods)

    def party_files(self) -> list[PartyFile]:
        """Those of `accounts`, `owners` and `customers` that are set."""
        return [table for table in (self.accounts, self.owners, self.customers) if table]

    @property
    def labels_named_after(self) -> Labelled | None:
        """Without `owners`, a ledger's parties are its accounts, whatever the user calls them."""
        named = self.labels.named_after if self.labels else None
        return None if named == "customer" and not self.owners else named

    @property
    def has_id_column(self) -> bool:
        """No known layout has one."""
        return False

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
        return self.labels_named_after or self.unit

    @property
    def has_review_periods(self) -> bool:
        """Whether a party has a case in each period, and not one for the whole ledger."""
        if self.unit == "payment":
            return False
        has_dates = bool(self.labels and (self.labels.active_from or self.labels.active_to))
        is_calendar = self.review_period in CALENDAR_PERIODS
        return is_calendar or self.unit == "customer" or self.labelled == "payment" or has_dates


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
            refuse_shared_columns([name], self.reserved())
        return self

    @property
    def amounts(self) -> list[str]:
        return [name for name in (self.amount, self.amount_received) if name]

    @property
    def ids(self) -> list[str]:
        """The columns that name something, and so must be read as text."""
        return [name for name in (self.id, *self.sender, *self.receiver) if name]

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
        refuse_shared_columns(self.attributes, self.columns.reserved())
        if strangers := [name for name in self.text_attributes if name not in self.attributes]:
            raise ValueError(f"text_attributes names {strangers[0]!r}; add it to attributes too")
        return self

    @property
    def has_id_column(self) -> bool:
        return self.columns.id is not None

    @property
    def has_label_column(self) -> bool:
        return self.columns.label is not None


class AmlworldSource(PaymentsSource):
    """IBM's AMLworld ledgers, such as HI-Small_Trans.csv."""

    patterns: DataPath | None = Field(
        None, description="The patterns file, which gives laundering payments their typology."
    )
