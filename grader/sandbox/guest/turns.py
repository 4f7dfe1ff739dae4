"""Lets one thread or forked process at a time talk to the grader."""

from __future__ import annotations

import os
import threading


class Turns:
    """A lock that also holds across a fork, and that its holder may enter again.

    The turn is one byte in a pipe: whoever has read it has the turn.
    """

    def __init__(self) -> None:
        self._out, self._in = os.pipe()
        self._holder: tuple[int, int] | None = None
        self._depth = 0
        self.give_up()

    def take(self) -> None:
        os.read(self._out, 1)

    def give_up(self) -> None:
        os.write(self._in, b".")

    def __enter__(self) -> None:
        me = (os.getpid(), threading.get_ident())
        if self._holder != me:
            self.take()
            self._holder, self._depth = me, 0
        self._depth += 1

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = None
            self.give_up()
