"""A CSV file's rows as text, a block at a time, each with its true line number."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import IO

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from aml_pipeline.errors import UserError
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.header import Header, check_line_length, read_line

BLOCK_LENGTH = 16 * 2**20


@dataclass(frozen=True)
class Block:
    """Some consecutive rows. Blank rows are left out."""

    cells: pl.DataFrame
    lines: pl.Series
    misshapen: list[tuple[int, str, str]]  # line, text, reason
    next_line: int


@dataclass(frozen=True)
class CsvRows:
    """Reads the columns at `positions`."""

    file: DataFile
    header: Header
    positions: dict[str, int]

    def blocks(self, encoding: str) -> Iterator[Block]:
        """At least one block, also of a file without rows."""
        line = self.header.first_row_line
        with self.file.open_text(encoding) as stream:
            for _ in range(line - 1):
                read_line(stream, self.file)
            while text := stream.read(BLOCK_LENGTH) + read_line(stream, self.file):
                block = self._regular_block(text, line) or self._any_block(text, line, stream)
                line = block.next_line
                yield block
            if line == self.header.first_row_line:
                yield self._any_block("", line, stream)

    def _regular_block(self, text: str, first_line: int) -> Block | None:
        """Arrow is fast but gives no line numbers: it serves where each line is one full row."""
        data = (text if text.endswith("\n") else text + "\n").encode()
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        check_line_length(self.file, int(np.diff(ends, prepend=-1).max()))
        last_line = data[ends[-2] if len(ends) > 1 else 0 :]
        if b'"' in data and (last_line.count(b'"') % 2 or self._has_padded_quote(text)):
            return None
        try:
            cells = self._parse_with_arrow(data)
        except pa.ArrowInvalid:
            return None
        if len(cells) != len(ends) or _has_blank_row(cells):
            return None
        next_line = first_line + len(ends)
        return Block(cells, pl.int_range(first_line, next_line, eager=True), [], next_line)

    def _has_padded_quote(self, text: str) -> bool:
        starts = (self.header.delimiter, "\n", " ")
        return text.startswith(" ") or any(f'{start} "' in text for start in starts)

    def _parse_with_arrow(self, data: bytes) -> pl.DataFrame:
        wanted = [str(position) for position in self.positions.values()]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.header.names))],
                block_size=len(data) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.header.delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
        return pl.DataFrame(table.rename_columns(list(self.positions)))

    def _any_block(self, text: str, first_line: int, rest: IO[str]) -> Block:
        width = max(index + 1 for index, name in enumerate(self.header.names) if name)
        rows, lines, misshapen = [], [], []
        next_line = first_line
        for fields, last_line in self._records(text, first_line, rest):
            line, next_line = next_line, last_line + 1
            if not "".join(fields).strip():
                continue
            if len(fields) >= width and not "".join(fields[len(self.header.names) :]).strip():
                rows.append(fields)
                lines.append(line)
            else:
                reason = f"the row has {len(fields)} fields, not {len(self.header.names)}"
                misshapen.append((line, self.header.delimiter.join(fields), reason))
        cells = [
            pl.Series(column, [row[position] for row in rows], pl.String)
            for column, position in self.positions.items()
        ]
        return Block(pl.DataFrame(cells), pl.Series(lines, dtype=pl.Int64), misshapen, next_line)

    def _records(self, text: str, start: int, rest: IO[str]) -> Iterator[tuple[list[str], int]]:
        """Each record and its last line. A quoted field may run on past the block, into `rest`."""
        lines = io.StringIO(text).readlines()
        reader = csv.reader(
            chain(lines, iter(lambda: read_line(rest, self.file), "")),
            delimiter=self.header.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        while (done := reader.line_num) < len(lines):
            try:
                fields = next(reader)
            except csv.Error as error:
                if reader.line_num > done + 1 or "expected after" not in str(error):
                    raise UserError(
                        f"{self.file}, line {start + done}: a quoted or very long field does not "
                        f"end ({error}). Close the quote, or export the file again."
                    ) from None
                # Text after a closing quote belongs to the field, as Arrow has it.
                fields = next(csv.reader([lines[done]], reader.dialect, strict=False))
            yield fields, start + reader.line_num - 1


def _has_blank_row(cells: pl.DataFrame) -> bool:
    suspects = cells.filter(cells.to_series().str.strip_chars() == "")
    return len(suspects) > 0 and bool(
        suspects.select(pl.all_horizontal(pl.all().str.strip_chars() == "").any()).item()
    )
