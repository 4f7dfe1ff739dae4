"""How plain values cross between the grader and a kernel: JSON with raw arrays, capped in size, no pickle."""

import base64
import json
import re
import socket
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

HEADER = struct.Struct("!Q")
PLAIN_DTYPE = re.compile(r"[<>|][biufc]\d{1,2}")
MAX_DEPTH = 32
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class TooLarge(Exception):
    pass


class Channel:
    """Messages over a socket. `waiting` is called while the other side dawdles, and may raise."""

    def __init__(self, connection: socket.socket, max_bytes: float = float("inf")) -> None:
        self.connection = connection
        self.max_bytes = max_bytes
        self._received = bytearray()

    def send(self, message: object, waiting: Callable[[], None] = lambda: None) -> None:
        body = _to_json(message).encode()
        unsent = memoryview(HEADER.pack(len(body)) + body)
        while unsent:
            try:
                unsent = unsent[self.connection.send(unsent) :]
            except TimeoutError:
                waiting()

    def receive(self, waiting: Callable[[], None] = lambda: None) -> Any:
        self._fill(HEADER.size, waiting)
        (length,) = HEADER.unpack_from(self._received)
        if length > self.max_bytes:
            raise TooLarge
        end = HEADER.size + length
        self._fill(end, waiting)
        body = self._received[HEADER.size : end]
        del self._received[:end]
        return json.loads(body)

    def _fill(self, size: int, waiting: Callable[[], None]) -> None:
        while len(self._received) < size:
            waiting()
            try:
                chunk = self.connection.recv(1 << 16)
            except TimeoutError:
                continue
            if not chunk:
                raise EOFError
            self._received += chunk


class Encoder:
    """Turns values into JSON. `other` says what becomes of an object that is not plain."""

    def __init__(self, other: Callable[[Any], Any], max_bytes: float = float("inf")) -> None:
        self._other = other
        self._room = max_bytes

    def encode(self, value: Any, depth: int = 0) -> Any:
        self._spend(8)
        if depth > MAX_DEPTH:
            raise TooLarge
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str):
            self._spend(len(value))
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray):
            if value.dtype.kind not in "biufc":
                self._spend(value.size)
                return self.encode(value.tolist(), depth + 1)
            self._spend(value.nbytes * 4 / 3)
            data = base64.b64encode(np.asarray(value).tobytes()).decode()
            return {"array": data, "dtype": value.dtype.str, "shape": value.shape}
        if isinstance(value, list | tuple):
            return [self.encode(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {"dict": {str(key): self.encode(item, depth + 1) for key, item in value.items()}}
        converted = self._other(value)
        if isinstance(converted, Tagged):
            return {converted.tag: self.encode(converted.content, depth + 1)}
        if isinstance(converted, Items):
            items = []
            for item in converted.iterator:
                # More than in a list, since each item costs a step of the student's code.
                self._spend(256)
                items.append(self.encode(item, depth + 1))
            return items
        return self.encode(converted, depth + 1)

    def _spend(self, size: float) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLarge


class Tagged:
    """Something that stays on its own side, known to the other side by `tag` and `content`."""

    def __init__(self, tag: str, content: object) -> None:
        self.tag = tag
        self.content = content


class Items:
    """An iterable whose items are encoded one by one, as they are produced."""

    def __init__(self, iterator: Any) -> None:
        self.iterator = iterator


def decode(encoded: Any, tagged: Callable[[str, Any], object], depth: int = 0) -> Any:
    """The value that `encoded` stands for. Anything malformed raises ValueError or TypeError."""
    if depth > MAX_DEPTH + 1:
        raise ValueError("too deep")
    match encoded:
        case list():
            return [decode(item, tagged, depth + 1) for item in encoded]
        case {"array": str(data), "dtype": str(dtype), "shape": list(shape)} if PLAIN_DTYPE.fullmatch(dtype):
            array = np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
            # An empty array costs its sender nothing, however many rows it claims.
            if max(array.shape, default=0) > max(array.size, 10_000):
                raise ValueError("too long for its size")
            return array.copy()
        case {"dict": dict(items)}:
            return {key: decode(item, tagged, depth + 1) for key, item in items.items()}
        case dict():
            ((tag, content),) = encoded.items()
            return tagged(tag, decode(content, tagged, depth + 1))
    return encoded
