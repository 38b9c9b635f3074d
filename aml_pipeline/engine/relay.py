"""Sends a call to a worker, and replays here what it tells its callbacks there.

The messages go through a file in the shared state, which works from any kind of Ray client.
"""

import io
import json
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any


class Relayed:
    """A callback that stays in the calling process. It takes JSON values and returns nothing."""

    __call__: Callable[..., None]


class Callback(Relayed):
    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function

    def __call__(self, *values: Any) -> None:
        self._function(*values)


class Parcel(pickle.Pickler):
    """The caller's end. The pickled call is never stored."""

    def __init__(self, function: Callable[[], Any], messages: Path) -> None:
        buffer = io.BytesIO()
        super().__init__(buffer, pickle.HIGHEST_PROTOCOL)
        self._callbacks: list[Relayed] = []
        self._read = 0
        self.dump(function)
        self.content, self.messages = buffer.getvalue(), messages

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, Relayed):
            return None
        self._callbacks.append(value)
        return len(self._callbacks) - 1

    def replay(self) -> None:
        # Opened anew each time, since a network file system shows another host's writes on open.
        with self.messages.open("rb") as file:
            file.seek(self._read)
            *lines, _unfinished = file.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            number, values = json.loads(line)
            self._callbacks[number](*values)


class _Unpacker(pickle.Unpickler):
    messages: Path

    def persistent_load(self, number: int) -> Callable[..., None]:
        return partial(self._tell, number)

    def _tell(self, number: int, *values: Any) -> None:
        # It never makes the file: once the caller has removed that, nobody wants the result.
        with self.messages.open("r+") as file:
            file.seek(0, io.SEEK_END)
            file.write(json.dumps([number, values], default=float) + "\n")


def unpack(content: bytes, messages: Path) -> Callable[[], Any]:
    unpacker = _Unpacker(io.BytesIO(content))
    unpacker.messages = messages
    return unpacker.load()
