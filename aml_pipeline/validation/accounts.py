"""Rules about a whole ledger's accounts. One night's file is too little to judge them by."""

import re

import polars as pl

from aml_pipeline.settings.bookings import NO_COUNTERPARTY
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.values.text import holds_value
from aml_pipeline.validation.findings import EXAMPLE_COUNT, Finding, faulty, quoted
from aml_pipeline.validation.parties import why_two_kinds

_PATTERN = re.compile(r"[*?%^$\[|]")


def inspect_accounts(payments: pl.DataFrame, source: PaymentsSource) -> dict[str, Finding]:
    senders, receivers = (payments[side].drop_nulls().unique() for side in ("sender", "receiver"))
    accounts = pl.concat([senders, receivers]).unique().sort()
    return {
        "one_id_per_account": _ids_in_two_cases(payments, accounts, source),
        "one_account_per_id": _two_kinds_of_party(senders, receivers, source),
        "external_accounts_occur": _absent_external_accounts(accounts, source),
    }


def _ids_in_two_cases(
    payments: pl.DataFrame, accounts: pl.Series, source: PaymentsSource
) -> Finding:
    counted = "Accounts whose id is written in more than one case"
    if source.account_case:
        return Finding(0, counted, "")
    spellings = pl.DataFrame({"id": accounts, "lower": accounts.str.to_lowercase()})
    twins = (
        spellings.filter(pl.col("lower").is_duplicated())
        .group_by("lower", maintain_order=True)
        .agg(pl.first("id"), twin=pl.last("id"))
    )
    if twins.is_empty():
        return Finding(0, counted, "")
    in_upper = (accounts == accounts.str.to_uppercase()).sum()
    usual = "upper" if in_upper > (accounts == spellings["lower"]).sum() else "lower"
    reason = pl.format("{} is {} in other rows", quoted("id"), quoted("twin"))
    examples = faulty(_first_rows(payments, twins.head(EXAMPLE_COUNT)), reason)
    fix = (
        f"If these are the same accounts, set `account_case: {usual}`. "
        "If the case tells accounts apart, set `account_case: keep`."
    )
    return Finding(len(twins), counted, fix, examples.to_dicts())


def _first_rows(payments: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """The accounts, each with the file and line of the first payment that names its `id`."""
    sides = ["sender", "receiver"]
    is_party = pl.any_horizontal(pl.col(sides).is_in(accounts["id"].implode()))
    rows = payments.select(*sides, "file", "line").filter(is_party)
    named = rows.unpivot(sides, index=["file", "line"], value_name="id").sort("file", "line")
    return named.unique("id", keep="first").join(accounts, on="id").sort("file", "line")


def _two_kinds_of_party(
    senders: pl.Series, receivers: pl.Series, source: PaymentsSource
) -> Finding:
    reason = why_two_kinds(senders, receivers, source)
    examples = [{"reason": reason}] if reason else []
    fix = (
        "If senders and receivers are two kinds of party, as customers and terminals are, set "
        "`parties: separate`. If an id names the same account on both sides, give `sender` and "
        "`receiver` matching columns and set `parties: same`."
    )
    return Finding(len(examples), "Signs that one id names two parties", fix, examples)


def _absent_external_accounts(accounts: pl.Series, source: PaymentsSource) -> Finding:
    declared = pl.Series(source.external_accounts, dtype=pl.String)
    # A blank or a placeholder is a bad row unless it is listed, so listing one is a precaution.
    may_be_absent = (
        declared.is_in(["", NO_COUNTERPARTY]) | ~holds_value(declared) | accounts.is_empty()
    )
    absent = declared.filter(~declared.is_in(accounts.implode()) & ~may_be_absent)
    examples = [{"reason": _why_absent(name, accounts)} for name in absent.head(EXAMPLE_COUNT)]
    fix = "In `external_accounts`, write each id as the ledger has it, or remove it."
    return Finding(len(absent), "External accounts that no payment names", fix, examples)


def _why_absent(name: str, accounts: pl.Series) -> str:
    if _PATTERN.search(name):
        return f"{name!r} looks like a pattern, but `external_accounts` takes only whole ids"
    # The ledger may have the id in another case, or with a bank or leading zeros before it.
    alike = accounts.filter(accounts.str.to_lowercase().str.ends_with(name.lower()))
    if alike.is_empty():
        return f"{name!r} is no sender or receiver; their ids look like {accounts[-1]!r}"
    return f"{name!r} is no sender or receiver, but {alike[0]!r} is"
