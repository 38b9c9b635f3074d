"""Reads the files of `accounts`, `owners` and `customers` into rows that know their place."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from aml_pipeline.settings.parties import AccountsFile, CustomersFile, OwnersFile, PartyFile
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.accounts import without_quotes
from aml_pipeline.sources.aliases import plain_names
from aml_pipeline.sources.attributes import NUMBER, read_attribute
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.raw_table import RawTable, read_table
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.sources.values.numbers import drop_currency_sign, find_decimal_mark
from aml_pipeline.sources.values.text import holds_value, in_case, only_where, read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader

# By table: the column whose rows are only right or wrong together.
SUBJECTS = {"accounts": "name", "owners": "account", "customers": "id"}
WRITTEN_END = "written_end"  # `valid_to` before it is taken to include all of its day
_OPEN_END = r"^(?:9999\D?12\D?31|31\D*(?:12|\p{L}+)\D*9999|12\D?31\D?9999)"


@dataclass(frozen=True)
class PartyRows:
    """One table's files, before its rows are compared with each other."""

    rows: pl.DataFrame
    rejected: pl.DataFrame  # in REJECTED_SCHEMA
    doubtful: pl.Series  # the subjects of the rejected rows


def party_schema(role: str, attributes: Sequence[str] = ()) -> pl.Schema:
    """Of the rows as they are stored. An attribute has both of its readings."""
    dates: dict[str, pl.DataType] = {"valid_from": pl.Int64(), "valid_to": pl.Int64()}
    by_role: dict[str, dict[str, pl.DataType]] = {
        "accounts": {"id": pl.String(), "name": pl.String()},
        "owners": {"account": pl.String(), "customer": pl.String(), **dates},
        "customers": {"id": pl.String(), **dates},
    }
    own = by_role[role] | {ATTRIBUTE + name: pl.String() for name in attributes}
    own |= {NUMBER + name: pl.Float64() for name in attributes}
    return pl.Schema(own | {"file": pl.String(), "line": pl.Int64()})


@dataclass(frozen=True)
class PartyReader:
    source: PaymentsSource
    times: TimeReader

    def read(self, settings: PartyFile, files: Sequence[DataFile]) -> PartyRows:
        found = [self._read_file(settings, file) for file in files]
        return PartyRows(
            pl.concat(one.rows for one in found),
            pl.concat(one.rejected for one in found),
            pl.concat(one.doubtful for one in found),
        )

    def _read_file(self, settings: PartyFile, file: DataFile) -> PartyRows:
        table = read_table(file, settings.spelling(self.source), settings.declared_columns())
        if isinstance(settings, AccountsFile):
            parts = self._accounts(table, settings)
        elif isinstance(settings, OwnersFile):
            parts = [self._owners(table, settings)]
        else:
            parts = [self._customers(table, settings)]
        subject = SUBJECTS[settings.role]
        return PartyRows(
            pl.concat(table.assemble(part) for part in parts).drop_nulls(subject),
            table.rejected(),
            parts[0][subject].filter(~table.sound()),
        )

    def _accounts(self, table: RawTable, settings: AccountsFile) -> list[dict[str, pl.Series]]:
        """The columns of the ids' own rows, and then those of each column of aliases."""
        ids = self._account_ids(table, settings.id)
        names = [ids]
        for column in settings.aliases:
            text = in_case(read_text(table, column), self.source.account_case).fill_null("")
            is_blank = (text == "") | ~holds_value(text)
            aliases = self._account_ids(table, [column], text.filter(is_blank).unique().to_list())
            names.append(aliases.set(is_blank, None))
        return [{"id": ids, "name": plain_names(some)} for some in names]

    def _owners(self, table: RawTable, settings: OwnersFile) -> dict[str, pl.Series]:
        columns = {
            "account": self._account_ids(table, settings.account),
            "customer": read_ids(table, settings.customer),
        }
        return columns | self._dates(table, settings)

    def _customers(self, table: RawTable, settings: CustomersFile) -> dict[str, pl.Series]:
        columns = {"id": read_ids(table, settings.id)} | self._dates(table, settings)
        numeric = [name for name in settings.attributes if name not in settings.text_attributes]
        for name in numeric:
            drop_currency_sign(table, name)
        mark = find_decimal_mark(table, numeric)
        readings = {name: read_attribute(table, name, mark) for name in settings.attributes}
        columns |= {ATTRIBUTE + name: found.text for name, found in readings.items()}
        return columns | {NUMBER + name: found.number for name, found in readings.items()}

    def _account_ids(
        self, table: RawTable, columns: Sequence[str], allowed: Sequence[str] = ()
    ) -> pl.Series:
        ids = read_ids(table, columns, allowed, self.source.account_case)
        return without_quotes(ids, self.source)

    def _dates(self, table: RawTable, settings: OwnersFile | CustomersFile) -> dict[str, pl.Series]:
        start, column = self.times.read_optional(table, settings.valid_from), settings.valid_to
        if not column:
            never = table.nulls(pl.Int64)
            return {"valid_from": start, "valid_to": never, WRITTEN_END: never}
        # The last day of the year 9999 does not exist in every time zone, so it is not parsed.
        is_open = table.text(column).str.contains(_OPEN_END).fill_null(False)
        table.cells = table.cells.with_columns(only_where(table.cells[column], ~is_open))
        written, end = self.times.read_optional(table, column), self.times.read_ends(table, column)
        table.reject("time", column, end < start, f"this lies before {settings.valid_from}")
        return {"valid_from": start, "valid_to": end, WRITTEN_END: written}
