"""Finds equal values among tens of millions of rows, where a hash table would take gigabytes."""

import numpy as np
import polars as pl

_JOINED_AT_ONCE = 4_000_000
_STRETCH = 100_000


def is_repeated(values: pl.Series) -> pl.Series:
    """As `is_duplicated`. Sorted hashes narrow the search to the few values that may be."""
    hashes = values.hash()
    ordered = np.sort(hashes.to_numpy())
    shared = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    suspects = hashes.is_in(shared.implode())
    return suspects.scatter(suspects.arg_true(), values.filter(suspects).is_duplicated())


def find_rows(ids: pl.Series, among: pl.Series) -> pl.Series:
    """For each id, its row in `among`, or null. Of several such rows it gives any one."""
    if ids.equals(among):  # as with a column of labels
        return pl.int_range(len(ids), dtype=pl.UInt32, eager=True).alias("row")
    count = min(len(ids), len(among)) // _JOINED_AT_ONCE + 1
    parts = [(side.hash() % count).cast(pl.UInt16) for side in (ids, among)]
    rows = np.full(len(ids), -1, np.int32)
    for part in range(count):
        asked, known = (
            pl.DataFrame({"id": side.filter(own == part), "row": (own == part).arg_true()})
            for side, own in zip((ids, among), parts, strict=True)
        )
        found = asked.join(known, "id")
        rows[found["row"].to_numpy()] = found["row_right"].to_numpy()
    return pl.Series("row", rows).cast(pl.UInt32, strict=False)


def without_rows(rows: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
    """Stretches that lose no row are not copied."""
    if places.is_empty():
        return rows
    kept = pl.repeat(True, len(rows), eager=True).scatter(places, False)
    stretches = (slice(start, start + _STRETCH) for start in range(0, len(rows), _STRETCH))
    return pl.concat(rows[at] if kept[at].all() else rows[at].filter(kept[at]) for at in stretches)


def compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy for keeping. Polars' text points into the rows that it came from, and holds them."""
    return pl.DataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
