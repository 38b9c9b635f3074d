"""Refuses a ledger that would lack payments which only another of the dataset's ledgers has."""

from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Batch, Contents
from aml_pipeline.ledger.shelf import Shelf
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.folders import pattern_root

_LEAST_SHARE = 0.9


def refuse_losses(
    shelf: Shelf, before: LedgerVersion, after: Contents, first_kept: int, accept: bool
) -> None:
    """With `accept`, it notes the losses in `after`, so that nobody is asked again."""
    for other in shelf.all():
        reading = other.contents.reading
        is_same_place = reading["place"] == after.reading["place"]
        if other.name == before.name or not (before.number is None or is_same_place):
            continue
        # A ledger that is in use may since have followed deletions which the other has not seen.
        least_share = 1 if before.number is None else _LEAST_SHARE
        lost = lost_batches(shelf, other.contents, after, first_kept, least_share)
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


def lost_batches(
    shelf: Shelf, other: Contents, own: Contents, first_kept: int, least_share: float = 1
) -> list[Batch]:
    """The batches of the other ledger whose payments are neither in `own` nor in their files.

    A day of which `own` has at least this share of the other's rows counts as whole.
    """
    seen, standing = {*own.dismissed, *(batch.digest for batch in own.batches)}, other.standing()
    own_days = own.rows_by_day()
    short_days = [
        day
        for day, rows in other.rows_by_day().items()
        if day >= first_kept and own_days[day] < least_share * rows
    ]
    has_moved = other.reading["place"] != own.reading["place"]
    old_root = pattern_root(shelf.home.settings_file.parent / Path(other.reading["place"]))

    def is_lost(batch: Batch) -> bool:
        if batch.number not in standing or batch.digest in seen:
            return False
        # What still lies in the old place was left there on purpose.
        if has_moved and batch.is_current and (old_root / batch.path).exists():
            return False
        # A file that has grown has its earlier rows, and so may a database.
        first, last = batch.span or other.span or (0, 0)
        return any(first - DAY < day <= last for day in short_days)

    return list(filter(is_lost, other.batches))
