"""A ledger's payments as one model reads them, alone or under files that are given by hand."""

from dataclasses import dataclass

import polars as pl

from aml_pipeline.admission.readings import model_source, shelf_of
from aml_pipeline.admission.step import admit_to
from aml_pipeline.cases.order import in_order
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.ledger.version import LedgerVersion, sum_by
from aml_pipeline.model.card import Card
from aml_pipeline.model.stored_history import with_history
from aml_pipeline.model.stored_parties import parties_for, refuse_missing_parties
from aml_pipeline.scoring.history import History, Periods
from aml_pipeline.sources.tables import Facts, Tables, compact


def ledger_of(run: Run, card: Card) -> LedgerVersion:
    """The run has pinned the champion's ledger. A former champion may read another."""
    source = model_source(run, card)
    folder = shelf_of(run).folder(source)
    if run.ledger and run.ledger.name == folder.path.name:
        return pinned_ledger(run)
    ledger: LedgerVersion = run.remember(folder, lambda: admit_to(run, source).ledger)
    if held := [batch for batch in ledger.contents.batches if batch.held_by and batch.is_current]:
        raise UserError(held[0].held_because)
    return ledger


@dataclass(frozen=True)
class _Payments:
    """A worker can be sent this, and read only its own span."""

    ledger: LedgerVersion | None
    card: Card
    given: pl.DataFrame | None
    is_history: bool  # otherwise the ledger gives only its tables of parties

    def between(self, first: int, last: int) -> Tables:
        history = self.ledger if self.is_history else None
        rows = with_history(self.given, history, self.card, first, last)
        clock = history.clock if history else self.card.cases.clock
        payments = in_order(compact(rows).collect(engine="streaming"))
        parties = parties_for(self.card, self.ledger)
        return Tables({"payments": payments, **parties}, Facts(clock, "payment"))


class LedgerHistory(History):
    """`given` payments stand in place of the ledger's with the same ids."""

    def __init__(
        self,
        dataset: str,
        period_length: int,
        ledger: LedgerVersion | None,
        card: Card,
        given: pl.DataFrame | None = None,
    ) -> None:
        super().__init__(period_length)
        if given is None and not (ledger and ledger.contents.span):
            raise UserError(f"The ledger of {dataset} has no payments.")
        refuse_missing_parties(card, ledger)
        # A case that spans the whole file is made of the given payments alone.
        is_history = given is None or not card.cases.spans_whole_file
        self.ledger, self._given = ledger if is_history else None, given
        self.version = self.ledger.label if self.ledger else None
        self.reader = _Payments(ledger, card, given, is_history).between

    def overruled_files(self) -> list[str]:
        assert self.ledger
        numbers = sorted({pair for page in self.ledger.contents.pages for pair in page.overruled})
        pairs = ((self.ledger.batches[a], self.ledger.batches[b]) for a, b in numbers)
        return [
            f"{loser.name} is newer than {winner.name}, but sorts before it, so its changes "
            "are ignored"
            for loser, winner in pairs
            if loser.is_current and loser.modified > winner.modified
        ]

    def _periods(self, length: int) -> Periods:
        totals = self.ledger.periods(length) if self.ledger else {}
        if self._given is not None:  # these counts only cut the given rows' time into slices
            totals |= sum_by(self._given.lazy(), length)
        return {start: (rows, str(ties)) for start, (rows, ties) in totals.items()}
