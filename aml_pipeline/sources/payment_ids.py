"""Ties and ids from a payment's content. Issued alerts hold these ids: never change the recipe."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from aml_pipeline.sources.matching import is_repeated
from aml_pipeline.sources.values.text import only_where

_HASHED_ROWS = 500_000
_FIELD_SEPARATOR = "\x1f"
LABEL_FIELDS = ("label", "known_at", "typology")


def hash_content(fields: Sequence[pl.Series]) -> pl.Series:
    """XXH3 of each row's fields as text. Polars' own hash changes between its versions."""
    hashes = np.empty(len(fields[0]), np.uint64)
    for start in range(0, len(hashes), _HASHED_ROWS):
        spelt = [_spell(field.slice(start, _HASHED_ROWS)) for field in fields]
        rows = pl.select(pl.concat_str(spelt, separator=_FIELD_SEPARATOR)).to_series()
        digests = map(xxh3_64_intdigest, rows.cast(pl.Binary).to_list())
        hashes[start : start + len(rows)] = np.fromiter(digests, np.uint64, len(rows))
    return pl.Series("tie", hashes)


def make_ids(payments: pl.DataFrame, exports: pl.Series) -> pl.Series:
    """The tie in hexadecimal, and the payment's count among the identical rows of its export.

    `exports` has a number for each row, which the parts of one export share.
    """
    # Counted in label order, so that row order cannot move a label from one id to another.
    repeats = (
        payments.select("tie", *LABEL_FIELDS, export=exports)
        .with_row_index()
        .filter(is_repeated(payments["tie"]))
        .sort(*LABEL_FIELDS, "index")
        .select("index", count=pl.int_range(1, pl.len() + 1).over("export", "tie"))
    )
    counts = np.ones(len(payments), np.int32)
    counts[repeats["index"].to_numpy()] = repeats["count"].to_numpy()
    ties = payments["tie"].to_numpy()
    pieces = (
        slice(start, start + _HASHED_ROWS) for start in range(0, len(ties) or 1, _HASHED_ROWS)
    )
    return pl.concat(_spell_ids(ties[piece], counts[piece]) for piece in pieces)


def _spell_ids(ties: np.ndarray, counts: np.ndarray) -> pl.Series:
    digits = np.frombuffer(ties.astype(">u8").tobytes().hex().encode(), "S16")
    text = pl.Series(pa.array(digits, pa.binary())).cast(pl.String)
    return (text + "-" + pl.Series(counts).cast(pl.String)).alias("id")


def _spell(field: pl.Series) -> pl.Series:
    """A float by its bits, since no library promises how it prints one."""
    if field.dtype == pl.Float64:
        bits = pl.Series((field.fill_null(0).to_numpy() + 0.0).view(np.int64))  # -0.0 is 0.0
        field = only_where(bits, field.is_not_null())
    return field.cast(pl.String).fill_null("")
