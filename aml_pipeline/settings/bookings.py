"""The settings of `format: bookings`, which has a row for each own account's side of a payment."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from aml_pipeline.settings.base import Duration, Section
from aml_pipeline.settings.ledger_sources import LedgerSource
from aml_pipeline.settings.source_base import ColumnNames, refuse_shared_columns

NO_COUNTERPARTY = "(none)"  # the external account of cash and cards
DebitSign = Literal["positive", "negative"]


class BookingColumns(Section):
    """What a table of bookings calls its columns."""

    time: ColumnNames = Field(max_length=6, description="The column or columns of the time.")
    account: ColumnNames = Field(description="The column or columns of the booked account.")
    counterparty: ColumnNames | None = Field(
        None, description="The column or columns of the other party. It may be empty."
    )
    amount: str | None = Field(None, description="The column of the amount.")
    direction: str | None = Field(
        None, description="The column of the flag, such as D or C. Without it, amounts have signs."
    )
    debit: str | None = Field(None, description="In place of `amount`: the column of money out.")
    credit: str | None = Field(None, description="In place of `amount`: the column of money in.")
    id: str | None = Field(None, description="The column of booking ids; by default they are made.")
    payment: str | None = Field(
        None, description="The column of the reference that the two sides of a payment share."
    )
    currency: str | None = Field(None, description="The column of the booking's currency.")
    label: str | None = Field(None, description="The column of labels.")
    typology: str | None = Field(None, description="The column of the kind of laundering.")
    known_at: str | None = Field(None, description="The column of when the label became known.")

    @model_validator(mode="after")
    def _amounts_are_named_one_way(self) -> Self:
        has_one_column = self.amount and not (self.debit or self.credit)
        has_two_columns = self.debit and self.credit and not (self.amount or self.direction)
        if not (has_one_column or has_two_columns):
            raise ValueError(
                "name `amount` and `direction`, or a signed `amount` alone, or `debit` and `credit`"
            )
        return self

    @model_validator(mode="after")
    def _roles_are_apart(self) -> Self:
        if (self.typology or self.known_at) and not self.label:
            raise ValueError("typology and known_at describe a label; name the label column too")
        if self.id and self.id == self.payment:
            raise ValueError("the two sides of a payment share `payment` but not `id`; remove `id`")
        refuse_shared_columns([*self.amounts, *filter(None, [self.currency])], self.reserved())
        return self

    @property
    def amounts(self) -> list[str]:
        return [name for name in (self.amount, self.debit, self.credit) if name]

    @property
    def is_signed(self) -> bool:
        """Whether only the amount's sign tells a debit from a credit."""
        return bool(self.amount) and not self.direction

    @property
    def ids(self) -> list[str]:
        """The columns that name something, and so must be read as text."""
        names = [self.id, self.payment, *self.account, *(self.counterparty or ())]
        return [name for name in names if name]

    def reserved(self) -> dict[str, Iterable[str | None]]:
        """The columns that no model may learn from, by role."""
        return {
            "booking id": [self.id],
            "payment's reference": [self.payment],
            "account id": [*self.account, *(self.counterparty or ())],
            "direction": [self.direction],
            "time": self.time,
            "label": [self.label],
            "typology": [self.typology],
            "label's known_at": [self.known_at],
        }


def _with_no_counterparty(accounts: list[str]) -> list[str]:
    return accounts if NO_COUNTERPARTY in accounts else [*accounts, NO_COUNTERPARTY]


class BookingsSource(LedgerSource):
    """A bank's bookings. The two sides of a payment between its own accounts become one payment."""

    columns: BookingColumns = Field(description="What the files call each field.")  # type: ignore[assignment]
    external_accounts: Annotated[list[str], AfterValidator(_with_no_counterparty)] = Field(
        [NO_COUNTERPARTY],
        description="Counterparties that stand for the outside world and link nobody. An empty "
        f"counterparty is read as `{NO_COUNTERPARTY}`, which is always among them.",
    )
    debit_values: list[str] = Field([], description="Further flags that mean money going out.")
    credit_values: list[str] = Field([], description="Further flags that mean money coming in.")
    debit_sign: DebitSign | None = Field(
        None,
        description="Whether an ordinary debit is written `positive` or `negative` beside a flag "
        "or in its own column. The other sign is a reversal. By default the first file shows it.",
    )
    pairing_window: Duration = Field(
        "7d", description="How far apart the two sides of one payment may be booked."
    )

    @model_validator(mode="after")
    def _parties_are_alike(self) -> Self:
        if self.parties or self.sender_always_pays:
            raise ValueError("parties and sender_always_pays are for format: ledger; remove them")
        return self

    @model_validator(mode="after")
    def _flags_mean_one_thing(self) -> Self:
        debits = {value.lower() for value in self.debit_values}
        if both := [value for value in self.credit_values if value.lower() in debits]:
            raise ValueError(
                f"debit_values and credit_values both list {both[0]!r}; keep it in one"
            )
        return self
