"""A connection that only reads, never waits past its timeout, and explains its failures."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

import sqlalchemy as sa

from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.remotes import Sql
from aml_pipeline.sources.database_address import Address

Value = TypeVar("Value")
Rows = Sequence[Sequence[Any]]

_CHUNK_CELLS = 250_000
_LONGEST_SECONDS = 2_000_000  # PostgreSQL and SQLite count milliseconds in 32 bits
_SHOWN_LENGTH = 300
_TRY_AGAIN = "Nothing was taken from it. Run again when it is back."
# Drivers give no code for a failure to connect, so its words tell a mistake from an outage.
_REFUSALS = (
    "authentication failed",
    "no password supplied",
    "pg_hba.conf",
    "does not exist",
    "access denied",
    "unknown database",
    "login failed",
)
# These classes of SQLSTATE are about the connection, conflicts, resources, locks and shutdowns.
_PASSING_STATES = ("08", "40", "53", "55", "57", "58")
_PASSING_IN_SQLITE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_FULL")


class Database:
    """The driver runs in a thread of its own, since most can wait forever on a silent server."""

    def __init__(self, sql: Sql) -> None:
        self.sql, self.address = sql, Address.of(sql)
        self._seconds = min(microseconds(sql.timeout) / SECOND, _LONGEST_SECONDS)
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._connection: sa.Connection | None = None
        self._sqlite: sqlite3.Connection | None = None
        self._is_waiting = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def connect(self) -> None:
        self._patiently(self._connect)

    @property
    def dialect(self) -> sa.Dialect:
        assert self._connection, "connect first"
        return self._connection.dialect

    def stream(self, statement: sa.Executable) -> tuple[list[str], Iterator[Rows]]:
        """The names of the result's columns, and its rows in chunks from a server-side cursor."""
        connection, options = self._connection, {"stream_results": True}
        assert connection, "connect first"
        result = self._patiently(lambda: connection.execute(statement, execution_options=options))
        if not result.returns_rows:
            raise UserError("`sql.query` gives no table. Write one SELECT statement.")
        names = list(result.keys())
        size = max(_CHUNK_CELLS // max(len(names), 1), 1)

        def chunks() -> Iterator[Rows]:
            while rows := self._patiently(lambda: result.fetchmany(size)):
                yield rows

        return names, chunks()

    def close(self) -> None:
        """A call that still hangs is left to its thread, which disconnects when it ends."""
        if self._sqlite and self._is_waiting:
            self._sqlite.interrupt()
        self._calls.put(None)
        if not self._is_waiting:
            self._thread.join(self._seconds)

    def _connect(self) -> None:
        connection = self._connection = self.address.engine(self._seconds).connect()
        if self.address.file:
            self._sqlite = connection.connection.driver_connection
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            # The server then stops a query that nobody waits for any longer.
            limit = int((self._seconds + 1) * 1000)
            connection.exec_driver_sql(f"SET LOCAL statement_timeout = {limit}")

    def _serve(self) -> None:
        while work := self._calls.get():
            call, answer = work
            try:
                answer.set_result(call())
            except Exception as error:
                answer.set_exception(error)
        if self._connection:
            # Unlike closing, this logs no error of a connection that is already broken.
            with suppress(Exception):
                self._connection.invalidate()

    def _patiently(self, call: Callable[[], Value]) -> Value:
        """No error of the driver is raised in this thread, so none can join a traceback."""
        answer: Future[Value] = Future()
        self._is_waiting = True
        self._calls.put((call, answer))
        if not wait([answer], self._seconds).done:
            raise OutageError(
                f"The database {self.sql.url} gave no answer in {self.sql.timeout}. {_TRY_AGAIN} "
                "If the query needs longer, raise `sql.timeout`."
            )
        self._is_waiting = False
        if error := answer.exception():
            raise self._explained(error)
        return answer.result()

    def _explained(self, error: BaseException) -> Exception:
        words = self.address.hide_passwords(str(getattr(error, "orig", None) or error))
        cause, name = " ".join(words.split())[:_SHOWN_LENGTH], self.sql.url
        if isinstance(error, ImportError | sa.exc.NoSuchModuleError):
            return UserError(
                f"The database {name} needs a driver that is not installed ({cause}). Install "
                "it, such as psycopg2-binary for postgresql://, or correct the start of `sql.url`."
            )
        if self._connection:
            if _may_pass(error):
                return OutageError(f"The database {name} failed midway ({cause}). {_TRY_AGAIN}")
            return UserError(f"The query failed on {name} ({cause}). Correct `sql.query`.")
        is_refusal = any(refusal in words.lower() for refusal in _REFUSALS)
        if _may_pass(error) and not is_refusal:
            return OutageError(f"The database {name} cannot be reached ({cause}). {_TRY_AGAIN}")
        return UserError(
            f"Cannot connect to the database {name} ({cause}). Check `sql.url` and its variables."
        )


@contextmanager
def connected(sql: Sql) -> Iterator[Database]:
    database = Database(sql)
    try:
        database.connect()
        yield database
    finally:
        database.close()


def _may_pass(error: BaseException) -> bool:
    """Whether the same query may work later."""
    if not isinstance(error, sa.exc.DBAPIError):
        return isinstance(error, OSError)
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith(_PASSING_IN_SQLITE)
    if error.connection_invalidated:
        return True
    if state := getattr(error.orig, "pgcode", None) or getattr(error.orig, "sqlstate", None):
        return str(state).startswith(_PASSING_STATES)
    return isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
