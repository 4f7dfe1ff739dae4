"""Tries out an edit of one of the student's functions, for the search for the line to fix."""

from __future__ import annotations

import contextlib
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NoReturn


class TooSlow(BaseException):
    """Not an Exception, so that the student's `except Exception` does not swallow it."""


class Edits:
    """A function gets its new code in place, so every class, import and decorator that holds it sees the edit."""

    def __init__(self, cell_of: Callable[[str], int | None]) -> None:
        self._cell_of = cell_of
        self._found: dict[tuple[int, int, str], list[tuple[FunctionType, CodeType]]] = {}

    def apply(self, patch: dict[str, Any] | None) -> None:
        """Any earlier edit is undone."""
        for function, own in (each for found in self._found.values() for each in found):
            function.__code__ = own
        if patch is None:
            return
        where = (patch["cell"], patch["line"], patch["name"])
        if where not in self._found:
            self._found[where] = [
                (each, each.__code__) for each in gc.get_objects() if self._is_at(each, where)
            ]
        for function, own in self._found[where]:
            function.__code__ = next(_named(compile(patch["code"], own.co_filename, "exec"), own.co_name))

    @contextlib.contextmanager
    def lines_run(self) -> Iterator[set[tuple[int, int]]]:
        """Collects the cell and the line of all the student's code that runs within it."""
        lines: set[tuple[int, int]] = set()

        def note(frame: FrameType, event: str, argument: object) -> Any:
            cell = self._cell_of(frame.f_code.co_filename)
            if cell is None:
                return None
            lines.add((cell, frame.f_lineno))
            return note

        sys.settrace(note)
        try:
            yield lines
        finally:
            sys.settrace(None)

    def _is_at(self, function: Any, where: tuple[int, int, str]) -> bool:
        if type(function) is not FunctionType or function.__code__.co_name != where[2]:
            return False
        code = function.__code__
        return (self._cell_of(code.co_filename), code.co_firstlineno) == where[:2]


def _named(outer: CodeType, name: str) -> Iterator[CodeType]:
    for inner in outer.co_consts:
        if isinstance(inner, CodeType):
            yield from [inner] if inner.co_name == name else _named(inner, name)


@contextlib.contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Stops an edit that loops for ever, which is much quicker than having the kernel killed."""
    if not hasattr(signal, "setitimer"):
        yield
        return
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _give_up(*_: object) -> NoReturn:
    raise TooSlow
