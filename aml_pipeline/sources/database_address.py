"""A database's URL with its variables filled in. Only this module sees the password."""

import os
import re
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import sqlalchemy as sa

from aml_pipeline.errors import UserError
from aml_pipeline.settings.passwords import VARIABLE, find_passwords
from aml_pipeline.settings.remotes import Sql


@dataclass(frozen=True)
class Address:
    url: sa.URL = field(repr=False)
    passwords: list[str] = field(repr=False)
    file: Path | None  # SQLite's

    @classmethod
    def of(cls, sql: Sql) -> "Address":
        text = _filled_in(sql.url)
        url = _parsed(text)
        if url is None:
            raise UserError(
                f"`sql.url` ({sql.url}) does not give a URL such as postgresql://user:password@"
                "host/database or sqlite:///bank.db. Within a whole URL, write a password's @ "
                "as %40."
            )
        spellings = {one for found in find_passwords(text) for one in (found, unquote(found))}
        file = None
        if url.get_backend_name() == "sqlite":
            file = sql.folder / os.path.expanduser(url.database or "")  # noqa: PTH111
            if not os.path.isfile(file):  # noqa: PTH113  Unlike pathlib's, these two never raise.
                raise UserError(f"There is no SQLite file at {file}. Correct `sql.url`.")
        return cls(url, sorted(spellings, key=len, reverse=True), file)

    @property
    def identity(self) -> list[object]:
        """What tells this database from another, whatever the password and the home's folder."""
        return [self.url.get_backend_name(), self.url.host, self.url.port, self.url.database]

    def hide_passwords(self, text: str) -> str:
        for password in self.passwords:
            text = text.replace(password, "***")
        return text

    def engine(self, seconds: float) -> sa.Engine:
        """An engine that keeps no connection open. SQLite's may only read."""
        if not self.file:
            return sa.create_engine(self.url, poolclass=sa.NullPool)
        uri = f"{self.file.as_uri()}?mode=ro"
        return sa.create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(uri, uri=True, timeout=seconds),
            poolclass=sa.NullPool,
            paramstyle="named",  # for any other style, SQLAlchemy rewrites %(a)s in a query
        )


def _filled_in(url: str) -> str:
    """A variable that stands for a password alone may hold any sign, so it is escaped."""
    passwords = find_passwords(url)

    def value(variable: re.Match[str]) -> str:
        text = os.environ.get(variable[1])
        if not text:
            raise UserError(
                f"`sql.url` needs the environment variable {variable[1]}, which is not set. "
                "Set it wherever aml or Dagster runs."
            )
        return quote(text, safe="") if variable[0] in passwords else text

    return VARIABLE.sub(value, url)


def _parsed(text: str) -> sa.URL | None:
    """None for a faulty URL, since the parser's own error may quote it."""
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(text)
        # After an @ that was not escaped, the rest of a password would be shown as the host.
        if url.password is None or "@" not in f"{url.host}{url.database}":
            return url
    return None
