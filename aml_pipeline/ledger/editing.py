"""What a user can do to a ledger by hand: admit what is held, or forget something."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import polars as pl

from aml_pipeline.ledger import retention
from aml_pipeline.ledger.contents import Batch, Contents, Page
from aml_pipeline.ledger.decisions import ADMIT, DECISIONS, FORGET, OWN_ID, row_key
from aml_pipeline.ledger.index import Index
from aml_pipeline.ledger.joining import join_pages
from aml_pipeline.ledger.party_removal import drop_accounts, drop_expired, mentions_any
from aml_pipeline.ledger.plausibility import note_accounts
from aml_pipeline.ledger.revision import Choose, Revision
from aml_pipeline.ledger.rows import IS_HELD, RULE
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.aliases import plain_name, plain_names
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.rules import ADMISSIBLE_RULES

_ID_RULES = ["unique_ids", "no_reused_ids"]


@dataclass(frozen=True)
class Selection:
    """Some of the held rows. Where it names no rule or no file, it means all of them."""

    rules: Sequence[str] = ()
    files: Sequence[str] = ()  # names or globs

    def has_file(self, batch: Batch) -> bool:
        names = (batch.name, batch.path)
        patterns = self.files or ["*"]
        return any(name == glob or fnmatchcase(name, glob) for glob in patterns for name in names)

    def has_rule(self, rule: str | None) -> bool:
        return bool(rule) and (not self.rules or rule in self.rules)

    def chooses(self, ledger: LedgerVersion) -> pl.Expr:
        numbers = [batch.number for batch in ledger.contents.batches if self.has_file(batch)]
        is_of_file = pl.col(BATCH).is_in(numbers)
        return is_of_file & pl.col(RULE).is_in(list(self.rules)) if self.rules else is_of_file


def admit_held(ledger: LedgerVersion, selection: Selection) -> bool:
    """Returns whether anything was admitted. Held files are only marked, for the next admission."""
    after, rows = (
        _copy(ledger),
        _held(ledger, selection).filter(pl.col(RULE).is_in(ADMISSIBLE_RULES)),
    )
    files = [
        batch.digest
        for batch in filter(selection.has_file, after.batches)
        if batch.is_current
        and selection.has_rule(batch.held_by)
        and batch.held_by in ADMISSIBLE_RULES
    ]
    if not files and rows.is_empty():
        return False
    after.as_written += files
    accounts = pl.concat([rows["sender"], rows["receiver"]]).unique()
    after.account_index = note_accounts(accounts, Index(ledger.folder, after.account_index))
    decision = pl.when(pl.col(RULE).is_in(_ID_RULES)).then(pl.lit(OWN_ID)).otherwise(pl.lit(ADMIT))
    _decide(ledger, after, rows, decision)
    _commit(ledger, after, lambda page: page.held > 0, None, keep_history=True)
    return True


def forget_held(ledger: LedgerVersion, selection: Selection) -> None:
    after = _copy(ledger)
    _decide(ledger, after, _held(ledger, selection), pl.lit(FORGET))
    batches = list(filter(selection.has_file, after.batches))
    _give_up([batch for batch in batches if selection.has_rule(batch.held_by)])
    if selection.has_rule("readable_rows"):
        is_chosen = pl.col(BATCH).is_in([batch.number for batch in batches])
        after.watermark, after.next_watermark = after.next_watermark or after.watermark, None
        _drop_unreadable(ledger, after, is_chosen & (pl.col("kind") != "label"))
    _commit(ledger, after, lambda page: page.held > 0, None, keep_history=False)


def forget_batches(ledger: LedgerVersion, is_chosen: Callable[[Batch], bool]) -> int:
    """Returns how many payments left. A file that is still there is read again once it changes."""
    after = _copy(ledger)
    batches = list(filter(is_chosen, after.batches))
    numbers = {batch.number for batch in batches}
    _give_up(batches)
    _drop_unreadable(ledger, after, pl.col(BATCH).is_in(numbers))
    return _commit(
        ledger,
        after,
        lambda page: bool(numbers.intersection(page.batches)),
        lambda rows: rows[BATCH].is_in(numbers),
        keep_history=False,
    )


def forget_accounts(ledger: LedgerVersion, accounts: Sequence[str]) -> int:
    """Returns how many payments left."""
    after, is_party = _copy(ledger), names_any(accounts)
    # A held row may be dated after the time until which the account is forgotten.
    _decide(ledger, after, _held(ledger, Selection()).filter(is_party), pl.lit(FORGET))
    _drop_unreadable(ledger, after, mentions_any(pl.col("value"), accounts))
    drop_accounts(LedgerVersion(ledger.folder, None, after), accounts)
    return _commit(
        ledger,
        after,
        lambda page: ledger.every_row([page]).select(is_party.any()).collect().item(),
        lambda rows: rows.select(is_party).to_series(),
        keep_history=False,
    )


def names_any(accounts: Sequence[str]) -> pl.Expr:
    """Whether a payment is from or to one of the accounts, in any case."""
    lower = plain_names(pl.Series(accounts, dtype=pl.String)).str.to_lowercase().implode()
    sides = (plain_name(pl.col(side)) for side in ("sender", "receiver"))
    return pl.any_horizontal(side.str.to_lowercase().is_in(lower) for side in sides)


def forget_expired(ledger: LedgerVersion, first_kept: int) -> None:
    """For a ledger that nothing is admitted to any more."""
    span = ledger.contents.span
    if span and span[0] < first_kept:
        after = ledger.contents.model_copy(deep=True)
        drop_expired(LedgerVersion(ledger.folder, None, after), first_kept)
        _commit(
            ledger,
            after,
            lambda page: page.first < first_kept,
            lambda rows: rows.select(retention.is_expired(first_kept)).to_series(),
            keep_history=True,
        )


def _copy(ledger: LedgerVersion) -> Contents:
    return ledger.contents.model_copy(deep=True, update={"edits": ledger.contents.edits + 1})


def _held(ledger: LedgerVersion, selection: Selection) -> pl.DataFrame:
    pages = [page for page in ledger.contents.pages if page.held]
    return ledger.aside(pages).filter(IS_HELD, selection.chooses(ledger)).collect()


def _decide(ledger: LedgerVersion, after: Contents, rows: pl.DataFrame, decision: pl.Expr) -> None:
    new = rows.select(row_key(after.has_ids), decision=decision)
    decisions = pl.concat([ledger.side_table(after.decisions, DECISIONS), new])
    decisions = decisions.unique("key", keep="last").sort("key")
    after.decisions = ledger.folder.write_side_table(decisions)


def _give_up(batches: list[Batch]) -> None:
    for batch in batches:
        batch.is_forgotten = True
        batch.held_by, batch.held_because, batch.unmet, batch.span = None, "", {}, None


def _drop_unreadable(ledger: LedgerVersion, after: Contents, where: pl.Expr) -> None:
    kept = ledger.unreadable().filter(~where.fill_null(False))
    after.unreadable = ledger.folder.write_side_table(kept)


def _commit(
    ledger: LedgerVersion,
    after: Contents,
    is_reviewed: Callable[[Page], bool],
    leaving: Choose | None,
    keep_history: bool,
) -> int:
    reviewed = list(filter(is_reviewed, ledger.contents.pages))
    ids = Index(ledger.folder, after.id_index)
    revision = Revision(ledger, after, ids, None, reviewed, leaving)
    revision.apply()
    join_pages(ledger, after)
    ledger.folder.commit(ledger.contents, after, keep_history)
    return ledger.contents.payment_count - after.payment_count
