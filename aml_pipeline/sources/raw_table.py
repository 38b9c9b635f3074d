"""A file's columns before they are understood, and the rows that were found wanting."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Spelling
from aml_pipeline.sources import delta_rows, parquet_rows
from aml_pipeline.sources.csv_rows import CsvRows
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.header import (
    Header,
    find_likely_header,
    find_named_header,
    locate_columns,
    number_repeats,
    partition_cell,
    with_partition,
)
from aml_pipeline.sources.tables import REJECTED_SCHEMA

SHOWN_LENGTH = 200
_CHUNK_ROWS = 500_000


class UnsettledError(UserError):
    """The rows so far leave open how a file is spelt. Its later rows may settle that."""


@dataclass
class RawTable:
    """Cells are text from CSV and keep their type from Parquet, where a line is a row from 1."""

    file: DataFile
    spelling: Spelling
    delimiter: str | None
    cells: pl.DataFrame
    lines: pl.Series
    faults: list[pl.DataFrame] = field(default_factory=list)
    evidence: dict[Hashable, pl.Series] = field(default_factory=dict)  # one for a file's chunks
    shown: dict[str, str] = field(default_factory=dict)  # the spelling that the rows have proved

    @classmethod
    def concat(cls, pieces: Iterable["RawTable"]) -> "RawTable":
        tables = list(pieces)
        return replace(
            tables[0],
            cells=pl.concat([table.cells for table in tables]),
            lines=pl.concat([table.lines for table in tables]),
            faults=[faults for table in tables for faults in table.faults],
        )

    def with_earlier(self, question: Hashable, values: pl.Series) -> pl.Series:
        """The file's evidence on a question of spelling: the earlier chunks', then `values`."""
        self.evidence[question] = pl.concat([self.evidence.get(question, values.clear()), values])
        return self.evidence[question]

    def text(self, column: str) -> pl.Series:
        """The column without padding, and null where it is empty."""
        text = self.cells[column].cast(pl.String).str.strip_chars()
        if self.cells[column].dtype.is_decimal():
            # A decimal(38,10) column pads the id 12345 with ten zeros.
            text = text.str.replace(r"\.0+$", "")
        return text.set(text == "", None) if (text == "").any() else text

    def nulls(self, dtype: type[pl.DataType]) -> pl.Series:
        """What stands for a column that is not declared."""
        return pl.repeat(None, len(self.lines), dtype=dtype, eager=True)

    def place(self, column: str, where: pl.Series) -> str:
        """The first marked cell, to begin a message with."""
        row = int(where.arg_true()[0])
        return (
            f"{self.file}, line {self.lines[row]}, column {column!r}: {self.cells[column][row]!r}"
        )

    def reject(self, kind: str, column: str, where: pl.Series, reason: str) -> None:
        if where.any():
            values = self.cells[column].filter(where).cast(pl.String)
            self.add_faults(kind, self.lines.filter(where), column, values, reason)

    def add_faults(
        self,
        kind: str,
        lines: pl.Series,
        column: str | None,
        values: pl.Series,
        reason: str | pl.Series,
    ) -> None:
        faults = pl.DataFrame({"line": lines, "value": values.str.head(SHOWN_LENGTH)}).select(
            kind=pl.lit(kind),
            file=pl.lit(self.file.name),
            line="line",
            column=pl.lit(column),
            value="value",
            reason=pl.lit(reason),
        )
        self.faults.append(faults.cast(REJECTED_SCHEMA))

    def rejected(self) -> pl.DataFrame:
        """Each rejected row once, with its first fault."""
        faults = pl.concat([REJECTED_SCHEMA.to_frame(), *self.faults])
        return faults.unique("line", keep="first").sort("line")

    def sound(self) -> pl.Series:
        """Which rows have not been rejected so far."""
        return ~self.lines.is_in(self.rejected()["line"].implode())

    def assemble(self, columns: Mapping[str, pl.Series | pl.Expr]) -> pl.DataFrame:
        """The sound rows of `columns`, with `file` and `line`."""
        frame = pl.DataFrame({"line": self.lines}).with_columns(
            **columns, file=pl.lit(self.file.name)
        )
        frame = frame.select(*columns, "file", "line")
        return frame.filter(self.sound()) if self.faults else frame


def read_table(file: DataFile, spelling: Spelling, columns: Iterable[str | None]) -> RawTable:
    return RawTable.concat(read_pieces(file, spelling, columns))


def read_chunks(file: DataFile, spelling: Spelling, columns: Iterable[str]) -> Iterator[RawTable]:
    """Yields at least one chunk. A file's text takes more memory than all that is read from it."""
    evidence: dict[Hashable, pl.Series] = {}
    pieces = read_pieces(file, spelling, columns)
    for piece in pieces:
        chunk = replace(piece, evidence=evidence)
        while len(chunk.lines) < _CHUNK_ROWS and (following := next(pieces, None)):
            chunk = RawTable.concat([chunk, following])
        yield chunk


def read_pieces(
    file: DataFile, spelling: Spelling, columns: Iterable[str | None], header: Header | None = None
) -> Iterator[RawTable]:
    """The named columns, in at least one piece. None stands for a column that is not declared."""
    wanted = [column for column in dict.fromkeys(columns) if column is not None]
    if file.is_parquet:
        return _parquet_pieces(file, spelling, wanted)
    return _csv_pieces(file, spelling, wanted, header or find_named_header(file, spelling, wanted))


def column_names(file: DataFile, spelling: Spelling) -> list[str]:
    """The columns of a file of which nothing is known."""
    if not file.is_parquet:
        return with_partition(file, number_repeats(find_likely_header(file, spelling).names))
    return with_partition(file, parquet_rows.plain_columns(file))


def _csv_pieces(
    file: DataFile, spelling: Spelling, columns: list[str], header: Header
) -> Iterator[RawTable]:
    positions = locate_columns(file, header.names, columns)
    own = {column: at for column, at in positions.items() if at < len(header.names)}
    shared = {
        column: pl.lit(partition_cell(file, header.names, at)).first()
        for column, at in positions.items()
        if column not in own
    }
    # The rows must be counted even if all that is wanted is in the folders' names.
    for block in CsvRows(file, header, own or {columns[0]: 0}).blocks(spelling.encoding):
        cells = block.cells.with_columns(**shared)[columns]
        table = RawTable(file, spelling, header.delimiter, cells, block.lines)
        if block.misshapen:
            lines, texts, reasons = map(pl.Series, zip(*block.misshapen, strict=True))
            table.add_faults("shape", lines, None, texts, reasons)
        yield table


def _parquet_pieces(file: DataFile, spelling: Spelling, columns: list[str]) -> Iterator[RawTable]:
    line, mark = 1, spelling.decimal_mark or "."
    if file.delta:
        batches = delta_rows.batches(file, file.delta, columns, mark)
    else:
        batches = parquet_rows.batches(file, columns, mark)
    for cells in batches:
        lines = pl.int_range(line, line + len(cells), eager=True)
        line += len(cells)
        if file.delta and len(file.delta.deleted_rows):
            deleted = pl.Series(file.delta.deleted_rows).cast(pl.Int64) + 1
            is_live = ~lines.is_in(deleted.implode())
            cells, lines = cells.filter(is_live), lines.filter(is_live)
        yield RawTable(file, spelling, None, cells, lines)
