"""Finding a table's header, its delimiter and the columns that the settings name."""

import csv
import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Spelling, column_key
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.other_files import refuse_other_file

MAX_COLUMNS = 10_000
MAX_LINE_LENGTH = 1_000_000
HEADER_SEARCH_LINES = 50
DELIMITERS = ",;\t|"
_DATE_OR_DECIMAL = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T]\d.*)?|-?\d+[.,]\d+")
_SNIFFED_LINES = 4
_SNIFFED_LENGTH = 2_000


@dataclass(frozen=True)
class Header:
    """The names of a CSV file's columns, and where its rows begin."""

    names: list[str]
    delimiter: str
    first_row_line: int


def find_header(
    file: DataFile, spelling: Spelling, fit: Callable[[list[str]], int], perfect: int | None = None
) -> Header:
    """The first of the opening lines whose fields `fit` best. What is above it is a title."""
    refuse_other_file(file)
    with file.open_text(spelling.encoding) as text:
        lines = [read_line(text, file) for _ in range(HEADER_SEARCH_LINES)]
    if not any(line.strip() for line in lines):
        raise UserError(f"{file} is empty. Export it again, or remove it.")
    candidates = []
    for index in (index for index, line in enumerate(lines) if line.strip()):
        delimiter = spelling.delimiter or _sniff(lines[index : index + _SNIFFED_LINES])
        names = _split(lines[index], delimiter, f"{file}, line {index + 1}")
        check_width(file, len(names))
        candidates.append(Header(names, delimiter, index + 2))
        if fit(names) == perfect:
            break
    return max(candidates, key=lambda header: fit(header.names))


def find_named_header(file: DataFile, spelling: Spelling, columns: Sequence[str]) -> Header:
    """The line that names `columns`, or the most of them, or else looks most like a header."""
    wanted = {column_key(column) for column in columns}

    def fit(names: list[str]) -> int:
        return len(wanted & {column_key(name) for name in number_repeats(names)})

    header = find_header(file, spelling, fit, perfect=len(wanted))
    return header if fit(header.names) else find_likely_header(file, spelling)


def find_likely_header(file: DataFile, spelling: Spelling) -> Header:
    """The line that looks most like a header. It is refused if even that one is a row of values."""
    header = find_header(file, spelling, count_words)
    if _are_values(header.names):
        shown = header.delimiter.join(header.names)[:80]
        raise UserError(
            f"{file} has no header: line {header.first_row_line - 1} holds values, {shown!r}. "
            "Add a first line that names the columns."
        )
    return header


def _are_values(fields: list[str]) -> bool:
    # Without names, pandas numbers the columns from 0.
    named = [field for field in fields if field]
    if named == [str(position) for position in range(len(named))]:
        return False
    has_letters = any(map(str.isalpha, "".join(fields)))
    return not has_letters or any(map(_DATE_OR_DECIMAL.fullmatch, fields))


def count_words(names: list[str]) -> int:
    """How much a line looks like a header."""
    return sum(name[:1].isalpha() or name.startswith("_") for name in names)


def number_repeats(names: Sequence[str]) -> list[str]:
    """The second `Account` is `Account.1`, as in a file that went through pandas."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        numbered.append(f"{name}.{seen[name]}" if name and seen[name] else name)
        seen[name] += 1
    return numbered


def with_partition(file: DataFile, names: Sequence[str]) -> list[str]:
    """The file's own columns, and then those that only its partition gives it."""
    own = set(map(column_key, names))
    return [*names, *(key for key in file.partition if column_key(key) not in own)]


def partition_cell(file: DataFile, names: Sequence[str], position: int) -> pl.Series:
    """The one value of a column that `locate_columns` found beyond the file's own."""
    return pl.Series([file.partition[with_partition(file, names)[position]]], dtype=pl.String)


def locate_columns(file: DataFile, names: Sequence[str], columns: Sequence[str]) -> dict[str, int]:
    """The position of each column among `with_partition(file, names)`, in any case and spacing."""
    names = with_partition(file, names)
    numbered = number_repeats(names)
    positions = {column: _locate(file, numbered, column) for column in columns}
    for column, position in positions.items():
        namesakes = {index for index, name in enumerate(names) if name == names[position]}
        if not namesakes <= set(positions.values()):
            raise UserError(f"{file} has several columns called {column!r}. Rename the others.")
    return positions


def check_width(file: DataFile, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{file} has over {MAX_COLUMNS:,} columns, the limit. Export fewer.")


def check_line_length(file: DataFile, length: int) -> None:
    if length > MAX_LINE_LENGTH:
        raise UserError(
            f"{file} has a line of over {MAX_LINE_LENGTH:,} characters, the limit. "
            "Check that it is a CSV file with one row a line."
        )


def read_line(text: IO[str], file: DataFile) -> str:
    line = text.readline(MAX_LINE_LENGTH + 1)
    check_line_length(file, len(line))
    return line


def _locate(file: DataFile, names: list[str], column: str) -> int:
    if re.fullmatch(r"\*|\^.*\$", column):  # Polars takes these names for patterns
        raise UserError(f"{file}: a column cannot be called {column!r}. Rename it.")
    if column in names:
        return names.index(column)
    alike = [index for index, name in enumerate(names) if column_key(name) == column_key(column)]
    if len(alike) == 1:
        return alike[0]
    nearest = difflib.get_close_matches(column, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    shown = ", ".join(repr(name[:40]) for name in names[:30])
    raise UserError(
        f"{file} has no column {column!r}.{hint} Its header has {shown}. "
        "Correct the name in the settings or the file, or set `delimiter` or `encoding`."
    )


def _sniff(lines: list[str]) -> str:
    # Only what the header holds can part it, which rules out the rows' decimal commas.
    present = [delimiter for delimiter in DELIMITERS if delimiter in lines[0]] or [","]
    if len(present) == 1:
        return present[0]
    import clevercsv  # slow to import, and seldom needed

    sample = "\n".join(line[:_SNIFFED_LENGTH].rstrip("\n") for line in lines)
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=present)
    return (dialect and dialect.delimiter) or present[-1]


def _split(line: str, delimiter: str, place: str) -> list[str]:
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise UserError(f"{place}: {error}. Check that this is a CSV file.") from None
    return [field.strip() for field in fields]
