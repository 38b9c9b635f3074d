"""The order of nodes and accounts, in which a position tells nothing but time."""

from hashlib import blake2b

import numpy as np
import polars as pl


def shuffled_order(ids: pl.Series) -> np.ndarray:
    """The positions of `ids`, sorted by a hash that is the same in every file and version.

    Sorting by the ids themselves would not do: they are often issued class by class.
    """
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in ids)
    keys = pl.DataFrame({"hash": np.frombuffer(digests, "<u8"), "id": ids})
    return keys.select(pl.arg_sort_by("hash", "id")).to_series().to_numpy()
