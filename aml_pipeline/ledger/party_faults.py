"""Holds a ledger's tables of parties against each other and against its payments."""

from collections.abc import Iterator

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.index import Index
from aml_pipeline.ledger.plausibility import respelt_accounts
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.aliases import is_own, with_account_ids
from aml_pipeline.sources.parties import Parties, account_rows, party_tables
from aml_pipeline.validation import party_links
from aml_pipeline.validation.findings import faulty, quoted
from aml_pipeline.validation.party_links import FAULTS, under
from aml_pipeline.validation.party_rules import inspect_parties


def party_faults(ledger: LedgerVersion) -> pl.DataFrame:
    """Every stored fault of the tables, in FAULTS."""
    contents = ledger.contents
    digests = [contents.link_faults, *(table.faults for table in contents.parties.values())]
    return pl.concat(ledger.side_table(digest, FAULTS) for digest in digests)


def party_checks(ledger: LedgerVersion, max_bad_rows: float) -> list[Check]:
    findings = inspect_parties(party_faults(ledger), ledger.contents.own_accounts, max_bad_rows)
    return [found.check(rule, found.count <= found.allowed) for rule, found in findings.items()]


def note_link_faults(draft: LedgerVersion, source: PaymentsSource, needs_holders: bool) -> None:
    """Changes the contents of `draft`, a version that is about to be committed."""
    contents = draft.contents
    if not contents.parties:
        contents.link_faults, contents.links_judged, contents.own_accounts = None, "", 0
        return
    _refuse_other_clock(draft)
    tables = {role: table.rows for role, table in contents.parties.items()}
    pages = [page.payments for page in contents.pages]
    settings = [source.external_accounts, source.account_case, needs_holders]
    judged = value_digest([tables, pages, settings])
    if judged == contents.links_judged:
        return
    rows = {role: draft.party_rows(role) for role in contents.parties}
    parties = party_tables(rows, [], [])
    faults = [_unmatched_accounts(draft, rows, source)]
    if "owners" in rows:
        faults.append(party_links.unknown_accounts(rows, parties))
    if "owners" in rows and needs_holders:
        sides = _unheld_sides(draft, parties, source.external_accounts)
        faults.append(party_links.unheld_accounts(sides, draft.clock))
    if "customers" in rows:
        faults.append(party_links.holders_without_attributes(rows))
    contents.link_faults = draft.folder.write_side_table(pl.concat(faults).sort(pl.all()))
    contents.links_judged, contents.own_accounts = judged, parties["accounts"]["id"].n_unique()


def _refuse_other_clock(draft: LedgerVersion) -> None:
    """A new ledger's tables are read before its payments show whether times are dates."""
    dated = draft.contents.conventions.dated
    for role, table in draft.contents.parties.items():
        if None not in (dated, table.dated) and dated != table.dated:
            own, others = ("numbers", "dates") if dated else ("dates", "numbers")
            raise UserError(
                f"The times in `{role}` are {own}, but those of the payments are {others}. "
                "Write them all in one way."
            )


def _unmatched_accounts(
    draft: LedgerVersion, rows: dict[str, pl.DataFrame], source: PaymentsSource
) -> pl.DataFrame:
    """An account under a misspelt id would pass for another bank's, and never be scored."""
    accounts = account_rows(rows)
    assert accounts is not None
    if source.account_case != "keep":
        index = Index(draft.folder, draft.contents.account_index)
        respelt = respelt_accounts(accounts["name"], index, has_accounts=True)
        if len(respelt):
            found = accounts.filter(pl.col("name").is_in(respelt.implode()))
            reason = pl.format(
                "payments write {} in another case or with other zeros", quoted("name")
            )
            return under("accounts_match_ledger", faulty(found, reason))
    example = None
    for page in reversed(draft.contents.pages):
        sides = draft.payment_rows([page]).select("sender", "receiver").collect()
        names = pl.concat([sides["sender"], sides["receiver"]]).unique()
        if is_own(names, accounts).any():
            return FAULTS.to_frame()
        example = example or names.max()
    reason = pl.format(
        "no payment names {} or any other account here; payments name such as {}",
        quoted("id"),
        pl.lit(repr(example)),
    )
    return under("accounts_match_ledger", faulty(accounts.head(1 if example else 0), reason))


def _unheld_sides(
    draft: LedgerVersion, parties: Parties, external: list[str]
) -> Iterator[pl.DataFrame]:
    """A page is read only if some account may lack a holder during it."""
    for page in draft.contents.pages:
        doubted = page.span and party_links.accounts_in_doubt(parties, external, *page.span)
        if doubted is not None and len(doubted):
            names = parties["accounts"].filter(pl.col("id").is_in(doubted.implode()))
            payments = with_account_ids(draft.payment_rows([page]), names)
            yield party_links.unheld_sides(payments, parties["owners"], doubted)
