"""Keeps a second core busy during a long admission, and says how far it has come."""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

Item = TypeVar("Item")

_LOG_SECONDS = 10


def one_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Makes each item in a thread while the caller works on the one before.

    Close it after an error, which waits for that thread.
    """
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


@dataclass
class RowCounter:
    log: Callable[[str], None]
    done: str  # what has been done to the rows
    _rows: int = 0
    _logged_at: float = field(default_factory=time.monotonic)

    def add(self, rows: int) -> None:
        self._rows += rows
        if time.monotonic() > self._logged_at + _LOG_SECONDS:
            self.log(f"ledger: {self._rows:,} rows {self.done}")
            self._logged_at = time.monotonic()
