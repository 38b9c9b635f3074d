"""Refuses a ledger that would lack payments which only another of the dataset's ledgers has."""

from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Batch, Contents
from aml_pipeline.ledger.shelf import Shelf
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.folders import pattern_root


def refuse_losses(
    shelf: Shelf, before: LedgerVersion, after: Contents, first_kept: int, accept: bool
) -> None:
    """With `accept`, it notes the losses in `after`, so that nobody is asked again."""
    for other in shelf.all():
        reading = other.contents.reading
        is_same_place = reading["place"] == after.reading["place"]
        if other.name == before.name or not (before.number is None or is_same_place):
            continue
        lost = lost_batches(shelf, other.contents, after, first_kept)
        if lost and not accept:
            standing = other.contents.standing()
            changed = [name for name, value in after.reading.items() if value != reading[name]]
            raise UserError(
                f"The settings of {shelf.dataset} differ from those of a stored ledger in "
                f"{', '.join(changed).replace('place', 'path or sql')}, so its files must be read "
                f"anew. That would leave out {sum(standing[b.number] for b in lost):,} payments "
                f"whose files are gone or overwritten, such as {lost[0].name}. Put those files "
                "back, or undo the change. To go on without those payments, run: "
                f"aml admit {shelf.dataset} --anew"
            )
        after.dismissed = sorted({*after.dismissed, *(batch.digest for batch in lost)})


def lost_batches(shelf: Shelf, other: Contents, own: Contents, first_kept: int) -> list[Batch]:
    """The batches of the other ledger whose payments are neither in `own` nor in their files."""
    seen = {*own.dismissed, *(batch.digest for batch in own.batches)}
    paths, standing = {batch.path for batch in own.batches}, other.standing()
    missing_days = {day for day in _days(other) - _days(own) if day >= first_kept}
    is_as_large = sum(own.standing().values()) >= sum(standing.values())
    has_moved = other.reading["place"] != own.reading["place"]
    old_root = pattern_root(shelf.home.settings_file.parent / Path(other.reading["place"]))

    def is_lost(batch: Batch) -> bool:
        if batch.number not in standing or batch.digest in seen:
            return False
        # What still lies in the old place was left there on purpose.
        if has_moved and batch.is_current and (old_root / batch.path).exists():
            return False
        first, last = batch.span or other.span or (0, 0)
        if last < first_kept:
            return False
        # A file that has grown has its earlier rows, and so has a database with all of their days.
        may_have_rows = is_as_large or (batch.is_current and batch.path in paths)
        return not may_have_rows or any(first - DAY < day <= last for day in missing_days)

    return list(filter(is_lost, other.batches))


def _days(contents: Contents) -> set[int]:
    return {day for page in contents.pages for day in page.days}
