"""The tables that a bank keeps beside its payments: accounts, owners, customers and rules."""

from typing import Literal, Self

from pydantic import Field, model_validator

from aml_pipeline.settings.source_base import ColumnNames, SideFile, refuse_shared_columns

PARTY_TABLES = ("accounts", "owners", "customers")  # these are stored with the ledger


class AccountsFile(SideFile):
    """The bank's own accounts. Every other party is an outside counterparty."""

    role = "accounts"

    id: ColumnNames = Field(description="The column or columns of the account.")
    aliases: list[str] = Field(
        [], description="Columns with other names of the account, such as its IBAN."
    )

    def declared_columns(self) -> list[str | None]:
        return [*self.id, *self.aliases]


class OwnersFile(SideFile):
    """Who holds each account. A joint account has a row for each holder."""

    role = "owners"

    account: ColumnNames = Field(description="The column or columns of the account.")
    customer: ColumnNames = Field(description="The column or columns of the customer.")
    valid_from: str | None = Field(None, description="The column of when the holding began.")
    valid_to: str | None = Field(None, description="The column of its last day.")

    def declared_columns(self) -> list[str | None]:
        return [*self.account, *self.customer, self.valid_from, self.valid_to]


class CustomersFile(SideFile):
    """What the bank knows of each customer, with a row for each change."""

    role = "customers"

    id: ColumnNames = Field(description="The column or columns of the customer.")
    valid_from: str | None = Field(None, description="The column of when the row began to hold.")
    valid_to: str | None = Field(
        None, description="The column of its last day; by default it holds until the next row."
    )
    attributes: list[str] = Field([], description="The columns that may be features.")
    text_attributes: list[str] = Field(
        [], description="Those of `attributes` that are categories although written as numbers."
    )
    turnover: str | None = Field(
        None,
        description="The attribute with the declared turnover; by default the first number "
        "whose name has `turnover` or `income` in it.",
    )
    peers: str | None = Field(
        None,
        description="The attribute that a customer's peers share; by default the first that is "
        "text.",
    )

    @model_validator(mode="after")
    def _attributes_are_only_attributes(self) -> Self:
        dates = [self.valid_from, self.valid_to]
        refuse_shared_columns(self.attributes, {"customer id": self.id, "row's date": dates})
        named: dict[str, list] = {
            "text_attributes": self.text_attributes,
            "turnover": [self.turnover],
            "peers": [self.peers],
        }
        for setting, names in named.items():
            if strangers := [name for name in names if name and name not in self.attributes]:
                raise ValueError(f"{setting} names {strangers[0]!r}; add it to attributes too")
        return self

    def declared_columns(self) -> list[str | None]:
        return [*self.id, self.valid_from, self.valid_to, *self.attributes]


PartyFile = AccountsFile | OwnersFile | CustomersFile


class RulesFile(SideFile):
    """The alerts of the rules that the bank runs today."""

    role = "rules"

    id: ColumnNames = Field(description="The column or columns of what was alerted.")
    of: Literal["payment", "account", "customer"] | None = Field(
        None, description="What `id` names; by default what the column's name says, or `unit`."
    )
    active_from: str | None = Field(None, description="The column of when the activity began.")
    active_to: str | None = Field(None, description="The column of when the activity ended.")
    scenario: str | None = Field(None, description="The column of the rule that fired.")
    miss_rate: float = Field(
        0.05,
        ge=0,
        lt=1,
        description="The share of their confirmed cases that dropping alerts may lose.",
    )
