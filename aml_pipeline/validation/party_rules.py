"""Counts the faults of the tables of parties under each of PARTY_RULES."""

from dataclasses import replace

import polars as pl

from aml_pipeline.validation.findings import EXAMPLE_COUNT, Finding
from aml_pipeline.validation.ledger import allowed_bad_rows
from aml_pipeline.validation.party_links import WITHOUT_ATTRIBUTES

_MEANWHILE = "Until then, scoring uses the earlier rows of those whom they concern."
# By rule: what it counts, and what to do.
_ADVICE = {
    "readable_parties": (
        "Unreadable files and rows of accounts, owners and customers",
        f"Correct them. {_MEANWHILE}",
    ),
    "one_account_per_alias": (
        "Rows that give another account's name to an account",
        f"Keep each alias for one account, or take its column out of `aliases`. {_MEANWHILE}",
    ),
    "one_row_per_date": (
        "Rows of customers that overlap another",
        "Give each customer one row for any one time, and name the column that dates the rows in "
        f"`customers.valid_from`. {_MEANWHILE}",
    ),
    "owners_hold_own_accounts": (
        "Rows of owners with an unknown account",
        "Add the accounts to `accounts`, or write them as it does. Ids are text, so 007 is not 7.",
    ),
    "accounts_match_ledger": (
        "Accounts that the payments do not name as they are written",
        "Write the ids as the payments do, or name a column that does in `accounts.aliases`. "
        "Ids are text, so 007 is not 7. If only their case differs, set `account_case: lower`.",
    ),
    "accounts_have_holders": (
        "Own accounts with payments that belong to no customer",
        "These payments are in no customer's case. Add the holders to `owners`, former ones too. "
        "List an account that no customer holds, such as a till, in `external_accounts`.",
    ),
    "customers_match_owners": (
        "Holders whose id `customers` does not have as it is written",
        "Write the ids alike in both tables, and check the columns given as `owners.customer` "
        "and `customers.id`.",
    ),
}
# The faults of these rules are mistakes in a whole column, which no allowance covers.
_STRICT = ("accounts_match_ledger", "customers_match_owners")


def inspect_parties(faults: pl.DataFrame, accounts: int, max_bad_rows: float) -> dict[str, Finding]:
    """A share in `max_bad_rows` is one of the bank's `accounts`. It covers no whole file."""
    findings = {}
    for rule, (counted, fix) in _ADVICE.items():
        own = faults.filter(rule=rule).drop("rule").sort("file", "line", "reason")
        is_strict = rule in _STRICT or own["line"].has_nulls()
        allowed = 0 if is_strict else allowed_bad_rows(max_bad_rows, accounts)
        findings[rule] = Finding(
            len(own), counted, fix, own.head(EXAMPLE_COUNT).to_dicts(), allowed
        )
    if len(bare := faults.filter(rule=WITHOUT_ATTRIBUTES).sort("file", "line")):
        remark = (
            f"Holders without a row in `customers`, whose attributes are missing: {len(bare):,}, "
            f"such as the one on line {bare['line'][0]} of {bare['file'][0]}."
        )
        findings["customers_match_owners"] = replace(
            findings["customers_match_owners"], remark=remark
        )
    return findings
