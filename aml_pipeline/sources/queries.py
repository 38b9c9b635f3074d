"""Runs a table's query: whole, from a watermark on, or only to learn whether it has changed."""

import re
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError
from aml_pipeline.settings.reading import suggest
from aml_pipeline.settings.remotes import Sql
from aml_pipeline.settings.sources import column_key
from aml_pipeline.sources.database import Database, Rows, connected
from aml_pipeline.sources.query_file import write_rows
from aml_pipeline.sources.watermarks import Watermark

# With a quote after it, a semicolon may lie within a text, so that one stays.
_LAST_SEMICOLON = re.compile(r""";(?:[\s;]|--[^\n'"]*(?:\n|\Z))*\Z""")
_ALIAS = "aml_rows"


def fetch_whole(sql: Sql, file: Path, decimal_mark: str | None) -> None:
    with connected(sql) as database:
        write_rows(*database.stream(_query(sql)), file, decimal_mark or ".")


def fetch_since(
    sql: Sql, watermark: str | None, file: Path, decimal_mark: str | None
) -> tuple[bool, str | None]:
    """Gives whether rows before `watermark` were left out, and the watermark for the next time."""
    with connected(sql) as database:
        column = _watermark_column(database)
        origin = value_digest([database.address.identity, sql.query, column.name])[:16]
        highest = Watermark.restored(column.name, origin, watermark)
        is_increment = highest.value is not None
        statement: sa.Executable = _query(sql)
        if is_increment:
            # With no type, the value goes back to the driver as it came from it.
            since = sa.bindparam("since", highest.value, type_=sa.types.NullType())
            statement = _select(sql, sa.text("*")).where((column >= since) | column.is_(None))
        names, chunks = database.stream(statement)
        position = names.index(column.name)

        def watched() -> Iterator[Rows]:
            for rows in chunks:
                highest.advance(row[position] for row in rows)
                yield rows

        write_rows(names, watched(), file, decimal_mark or ".")
    return is_increment, highest.text


def count_rows(sql: Sql) -> tuple[int, str]:
    """The number of rows, and their highest watermark as text. The database sends no row."""
    with connected(sql) as database:
        highest = sa.func.max(_watermark_column(database)) if sql.watermark else sa.null()
        _, chunks = database.stream(_select(sql, sa.func.count(), highest))
        count, value = next(chunks)[0]
    return count, str(value)


def _query(sql: Sql) -> sa.TextClause:
    """SQLAlchemy would take `:name` for a parameter. The line end closes a last comment."""
    return sa.text(_LAST_SEMICOLON.sub("", sql.query).replace(":", r"\:") + "\n")


def _select(sql: Sql, *columns: sa.ColumnElement | sa.TextClause) -> sa.Select:
    return sa.select(*columns).select_from(_query(sql).columns().subquery(_ALIAS))


def _watermark_column(database: Database) -> sa.ColumnClause:
    """The column as the result spells it, since a quoted name must match in every letter."""
    wanted = database.sql.watermark or ""
    names, _ = database.stream(_select(database.sql, sa.text("*")).where(sa.false()))
    alike = [name for name in names if column_key(name) == column_key(wanted)]
    if not alike:
        raise UserError(
            f"`sql.watermark` is {wanted!r}, but the query gives no such column. Select it too."
            + suggest(wanted, names)
        )
    name = wanted if wanted in alike else alike[0]
    # SQLAlchemy lowers the names of Oracle and its like, and must then decide on quotes itself.
    quote = None if database.dialect.requires_name_normalize else True
    return sa.column(sa.quoted_name(name, quote))
