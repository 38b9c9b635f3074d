"""Finds the ledgers that experiments and earlier settings have left, for `aml prune`."""

from pathlib import Path

from aml_pipeline.admission.readings import model_source, shelf_of, training_source
from aml_pipeline.engine.run import Run
from aml_pipeline.ledger.losses import lost_batches
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.settings.sources import PaymentsSource


def unused_ledgers(run: Run) -> list[Path]:
    """No model that has issued or may issue a period reads them, and no payment is only there."""
    if not isinstance(run.settings.source, PaymentsSource):
        return []
    shelf, archive = shelf_of(run), Archive.of(run)
    own, standing = shelf.latest(training_source(run)), archive.standing()
    cards = map(archive.card, filter(None, [*standing.ever_promoted, standing.challenger]))
    read = {own.folder, *(shelf.folder(model_source(run, card)) for card in cards)}
    # What the user went on without is still only in its old ledger.
    contents = own.contents.model_copy(update={"dismissed": []})
    return [
        ledger.folder.path
        for ledger in shelf.all()
        if ledger.folder not in read
        and not lost_batches(shelf, ledger.contents, contents, -FOREVER)
    ]
