"""The step that admits what is new in a dataset's source, and says what it held back."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from aml_pipeline.admission.readings import (
    scoring_source,
    shelf_of,
    standards_for,
    training_source,
)
from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.admit import Admitted, admit
from aml_pipeline.ledger.editing import forget_expired
from aml_pipeline.ledger.held import IN_SOURCE, held_checks, held_rows
from aml_pipeline.ledger.party_faults import party_checks
from aml_pipeline.ledger.retention import kept_from
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.side_checks import side_checks, side_warnings, waiting_note
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.rules import PARTY_RULES
from aml_pipeline.validation.suite_file import suite_checks


def admit_dataset(run: Run, for_scoring: bool, accept_losses: bool = False) -> Admitted:
    """Where training and the champion read two ledgers, neither may miss a file that then goes."""
    shelf, sources = shelf_of(run), [training_source(run), scoring_source(run)]
    wanted, other = reversed(sources) if for_scoring else sources
    admitted = admit_to(run, wanted, accept_losses)
    if shelf.folder(other) != admitted.ledger.folder and shelf.latest(other).number is not None:
        with suppress(UserError):  # the run that reads that ledger reports its trouble
            admit_to(run, other, accept_losses)
    # An experiment on other files must not draw the served model to them.
    if shelf.reading(sources[0])["place"] == _configured_place(run):
        shelf.note_scored(sources[1])
    _expire_others(run, admitted.ledger, standards_for(run, wanted).retention)
    if note := gone_note(admitted.ledger, run.dataset):
        run.log(note)
    if note := waiting_note(admitted.ledger):
        run.log(note)
    if admitted.ledger.contents.has_bookings and not wanted.party_files():
        run.log(
            f"{run.dataset} has neither `accounts` nor `owners`, so every counterparty counts as "
            "the bank's own, and alerts may name other banks' accounts. List yours in `accounts`."
        )
    return admitted


def admit_and_report(run: Run, for_scoring: bool) -> LedgerVersion:
    """For a caller that shows no checks."""
    ledger = admit_dataset(run, for_scoring).ledger
    for check in failed_checks(run, ledger):
        run.log(check.message)
    for warning in side_warnings(ledger):
        run.log(warning)
    return ledger


def admit_to(run: Run, source: PaymentsSource, accept_losses: bool = False) -> Admitted:
    return admit(shelf_of(run), source, standards_for(run, source), run.log, accept_losses)


def _configured_place(run: Run) -> str | None:
    with suppress(UserError):  # the file's entry may need the run's own settings
        source = run.home.settings(run.dataset).source
        return (
            shelf_of(run).reading(source)["place"] if isinstance(source, PaymentsSource) else None
        )
    return None


def _expire_others(run: Run, ledger: LedgerVersion, retention: int | None) -> None:
    if retention is None:
        return
    first_kept = kept_from(ledger.contents.rows_by_day(), retention, ledger.clock.dated)
    with shelf_of(run).lock:
        for other in shelf_of(run).all():
            if other.name != ledger.name and other.clock == ledger.clock:
                forget_expired(other, first_kept)


def gone_note(ledger: LedgerVersion, dataset: str) -> str | None:
    standing = ledger.contents.standing()
    gone = sum(standing.get(batch.number, 0) for batch in ledger.contents.batches if batch.is_gone)
    if not gone:
        return None
    return (
        f"The ledger keeps {gone:,} payments that the source no longer has. "
        f"`aml forget {dataset} --gone` would delete them for good."
    )


def failed_checks(run: Run, ledger: LedgerVersion) -> list[Check]:
    return [check for check in _held_checks(run, ledger) if not check.passed]


def held_news(run: Run) -> tuple[int, str] | None:
    """The latest batch whose rows fail a check, and a sentence that holds none of the data."""
    if not isinstance(run.settings.source, PaymentsSource):
        return None
    with suppress(UserError):  # a run that meets a damaged ledger fails, and is reported for that
        ledger = shelf_of(run).latest(scoring_source(run))
        if failed := {check.rule: check.count for check in failed_checks(run, ledger)}:
            batches = held_rows(ledger).filter(IN_SOURCE, pl.col(RULE).is_in(failed))[BATCH]
            counts = ", ".join(f"{rule} {count:,}" for rule, count in failed.items())
            # Faults in the tables of parties are news again with each batch of payments.
            is_of_parties = failed.keys() & PARTY_RULES.keys()
            latest = ledger.contents.next_batch - 1 if is_of_parties else max(batches)
            return latest, f"{run.dataset} holds rows back ({counts}). See `aml held`."
    return None


def held_report(run: Run, ledger: LedgerVersion) -> list[str]:
    """A message for each rule under which anything is held, whether or not its check fails."""
    rules = set(held_rows(ledger)[RULE])
    checks = (check for check in _held_checks(run, ledger) if check.rule in rules or check.count)
    return [c.message if c.count else f"{c.rule}: {c.message.splitlines()[-1]}" for c in checks]


def _held_checks(run: Run, ledger: LedgerVersion) -> list[Check]:
    source = training_source(run)
    checks = held_checks(ledger, run.dataset, source.max_bad_rows)
    return checks + (party_checks(ledger, source.max_bad_rows) if source.party_files() else [])


@dataclass(frozen=True)
class Admission:
    run: Run
    for_scoring: bool = False

    def materialise(self) -> Outcome:
        admitted = admit_dataset(self.run, self.for_scoring)
        ledger = admitted.ledger
        checks = _held_checks(self.run, ledger)
        failed = [check for check in checks if not check.passed]
        span = ledger.contents.span
        metadata = {
            "payments": ledger.contents.payment_count,
            "newly_read": admitted.files_read,
            "rows_read": admitted.rows_read,
            "rows_replaced_or_expired": admitted.rows_removed,
            "held": sum(check.count for check in failed),
            "held_by": ", ".join(check.rule for check in failed),
            "span": " to ".join(map(ledger.clock.write, span)) if span else "",
            "version": str(ledger.number),
            "delta_table": ledger.folder.table,
        }
        version = value_digest(ledger.digest)[:32]
        return Outcome(
            version, metadata, [*checks, *side_checks(ledger), *self._own_checks(ledger)]
        )

    def _own_checks(self, ledger: LedgerVersion) -> list[Check]:
        suite = self.run.settings.expectations
        present = [batch for batch in ledger.contents.batches if batch.is_current]
        return [
            Check.of(name, [batch.unmet[name] for batch in present if name in batch.unmet])
            for name in (suite_checks(suite) if suite else ())
        ]
