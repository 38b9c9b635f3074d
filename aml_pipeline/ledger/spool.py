"""Holds parsed rows on disk until all are read, and gives them back by time span."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

_BLOCK_ROWS = 4096
_SAMPLE_STEP = 64


@dataclass(frozen=True)
class _Chunk:
    """A file of rows in time order, with the first and the last time of each of its blocks."""

    path: Path
    firsts: np.ndarray
    lasts: np.ndarray


@dataclass
class Spool:
    folder: Path
    schema: pl.Schema
    _chunks: list[_Chunk] = field(default_factory=list)
    _samples: list[np.ndarray] = field(default_factory=list)

    def add(self, rows: pl.DataFrame) -> None:
        rows = rows.select(self.schema.names()).sort("time").rechunk()
        path, times = self.folder / f"{len(self._chunks)}.arrow", rows["time"].to_numpy()
        table = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
            writer.write_table(table, _BLOCK_ROWS)
        starts = np.arange(0, len(times), _BLOCK_ROWS)
        ends = (starts + _BLOCK_ROWS).clip(max=len(times)) - 1
        self._chunks.append(_Chunk(path, times[starts], times[ends]))
        self._samples.append(times[::_SAMPLE_STEP].copy())

    def between(self, first: int, last: int) -> pl.DataFrame:
        blocks = []
        for chunk in self._chunks:
            wanted = np.flatnonzero((chunk.firsts <= last) & (chunk.lasts >= first))
            if len(wanted):
                with pa.OSFile(str(chunk.path)) as file:
                    reader = pa.ipc.open_file(file)
                    blocks += [_within(reader.get_batch(n), first, last) for n in wanted]
        if not blocks:
            return self.schema.to_frame()
        return pl.DataFrame(pa.Table.from_batches(blocks).combine_chunks())

    def cuts(self, rows: int) -> np.ndarray:
        """Times that part the rows into stretches of about this many."""
        step = max(rows // _SAMPLE_STEP, 1)
        sample = np.sort(np.concatenate([np.zeros(0, np.int64), *self._samples]))
        return np.unique(sample[step::step])


def _within(block: pa.RecordBatch, first: int, last: int) -> pa.RecordBatch:
    times = np.from_dlpack(block["time"])  # `to_numpy` would take a second to import pandas
    start, stop = np.searchsorted(times, [first, last + 1])
    return block.slice(start, stop - start)
