"""Refuses a ledger that would lack payments which only another of the dataset's ledgers has."""

from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Batch, Contents
from aml_pipeline.ledger.shelf import Shelf
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.folders import pattern_root


class LossError(UserError):
    """Going on would leave payments behind. The user must say that this is meant."""


def refuse_losses(shelf: Shelf, before: LedgerVersion, after: Contents, accept: bool) -> None:
    """With `accept`, it notes the losses in `after`, so that nobody is asked again."""
    for other in shelf.all():
        is_same_place = other.contents.reading["place"] == after.reading["place"]
        if other.name == before.name or not (before.number is None or is_same_place):
            continue
        lost = _lost_batches(shelf, other, after)
        if lost and not accept:
            standing, reading = other.contents.standing(), other.contents.reading
            changed = [name for name, value in after.reading.items() if value != reading[name]]
            raise LossError(
                f"The settings of {shelf.dataset} differ from those of its stored ledger in "
                f"{', '.join(changed).replace('place', 'path or sql')}, so its files must be read "
                f"anew. That would leave out {sum(standing[b.number] for b in lost):,} payments "
                f"whose files are gone or overwritten, such as {lost[0].name}. Put those files "
                "back, or undo the change. To go on without those payments, run: "
                f"aml admit {shelf.dataset} --anew"
            )
        after.given_up = sorted({*after.given_up, *(batch.digest for batch in lost)})


def _lost_batches(shelf: Shelf, other: LedgerVersion, contents: Contents) -> list[Batch]:
    known = {*contents.given_up, *(batch.digest for batch in contents.batches)}
    names, span = {batch.path for batch in contents.batches}, contents.span
    standing = other.contents.standing()
    is_as_large = sum(contents.standing().values()) >= sum(standing.values())
    old_place = shelf.home.settings_file.parent / Path(other.contents.reading["place"])
    has_moved = other.contents.reading["place"] != contents.reading["place"]

    def is_lost(batch: Batch) -> bool:
        is_covered = span and batch.span and span[0] <= batch.span[0] and batch.span[1] <= span[1]
        # A file that has grown, or a database that holds all of the files' time, has their rows.
        if is_covered and (is_as_large or (batch.is_current and batch.path in names)):
            return False
        # What still lies in the old place was left there on purpose.
        return not (
            has_moved and batch.is_current and (pattern_root(old_place) / batch.path).exists()
        )

    unknown = (b for b in other.contents.batches if b.number in standing and b.digest not in known)
    return list(filter(is_lost, unknown))
