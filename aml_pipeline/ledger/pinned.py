"""The version of a ledger that a run has pinned, which all of its steps read."""

from aml_pipeline.engine.run import LedgerPin, Run
from aml_pipeline.ledger.shelf import Shelf
from aml_pipeline.ledger.version import LedgerVersion


def pin_of(ledger: LedgerVersion) -> LedgerPin:
    assert ledger.number is not None
    return LedgerPin(ledger.name, ledger.number, ledger.digest)


def pinned_ledger(run: Run) -> LedgerVersion:
    def open_it() -> LedgerVersion:
        assert run.ledger
        path = Shelf(run.home, run.dataset).path / run.ledger.name
        ledger = LedgerVersion.open(path, run.ledger.version)
        assert ledger
        return ledger

    return run.remember(pinned_ledger, open_it)
