"""JSON messages over a socket, between the grader and a kernel."""

from __future__ import annotations

import json
import os
import socket
import struct
import threading
from collections.abc import Callable
from typing import Any

MEGABYTE = 1 << 20
HEADER = struct.Struct("!Q")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_from_json = json.JSONDecoder().decode


class TooLarge(Exception):
    """A message or a value is over its limit of size or nesting."""


class Channel:
    """One end of the connection. Each message is its length, and then its JSON.

    `waiting` is called again and again until the other side is ready. It may raise to give up.
    """

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._received = bytearray()

    def send(self, message: object, waiting: Callable[[], None] = lambda: None) -> None:
        body = _to_json(message).encode()
        unsent = memoryview(HEADER.pack(len(body)) + body)
        while unsent:
            try:
                unsent = unsent[self.connection.send(unsent) :]
            except socket.timeout:
                waiting()

    def receive(self, waiting: Callable[[], None] = lambda: None, max_bytes: float = float("inf")) -> Any:
        self._fill(HEADER.size, waiting)
        (length,) = HEADER.unpack_from(self._received)
        if length > max_bytes:
            raise TooLarge
        end = HEADER.size + length
        self._fill(end, waiting)
        body = self._received[HEADER.size : end]
        del self._received[:end]
        return _from_json(body.decode())

    def _fill(self, size: int, waiting: Callable[[], None]) -> None:
        while len(self._received) < size:
            waiting()
            try:
                chunk = self.connection.recv(1 << 16)
            except socket.timeout:
                continue
            if not chunk:
                raise EOFError
            self._received += chunk


class ForkSafeLock:
    """A lock that also holds across a fork. Its holder may enter it again with `with`.

    The lock is one byte in a pipe: whoever has read that byte holds it.
    """

    def __init__(self) -> None:
        self._out, self._in = os.pipe()
        self._holder: tuple[int, int] | None = None
        self._depth = 0
        self.release()

    def acquire(self) -> None:
        os.read(self._out, 1)

    def release(self) -> None:
        os.write(self._in, b".")

    def __enter__(self) -> None:
        me = (os.getpid(), threading.get_ident())
        if self._holder != me:
            self.acquire()
            self._holder, self._depth = me, 0
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = None
            self.release()
