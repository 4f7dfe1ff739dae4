"""Try out an edit of one of the student's functions, for the search for the line to fix."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NoReturn

from grader.sandbox.guest import platforms


class TooSlow(BaseException):
    """An edit ran too long. The student's `except Exception` must not swallow this."""


class FunctionPatcher:
    """Swaps a function's code in place, so every class, import and decorator that holds it sees the edit."""

    def __init__(self, cell_of: Callable[[str], int | None]) -> None:
        self._cell_of = cell_of
        # By cell, line and name: the functions defined there, each with its original code.
        self._found: dict[tuple[int, int, str], list[tuple[FunctionType, CodeType]]] = {}

    def apply(self, patch: dict[str, Any] | None) -> None:
        """Undo any earlier edit, and then apply `patch` unless it is None."""
        for function, original in (each for found in self._found.values() for each in found):
            function.__code__ = original
        if patch is None:
            return
        where = (patch["cell"], patch["line"], patch["name"])
        if where not in self._found:
            self._found[where] = [
                (each, each.__code__) for each in gc.get_objects() if self._is_at(each, where)
            ]
        for function, original in self._found[where]:
            function.__code__ = next(
                _nested_code(compile(patch["code"], original.co_filename, "exec"), original.co_name)
            )

    @contextlib.contextmanager
    def lines_run(self) -> Iterator[set[tuple[int, int]]]:
        """Collect the cell and the line of all the student's code that runs within the block."""
        lines: set[tuple[int, int]] = set()

        def trace(frame: FrameType, event: str, argument: object) -> Any:
            cell = self._cell_of(frame.f_code.co_filename)
            if cell is None:
                return None
            lines.add((cell, frame.f_lineno))
            return trace

        sys.settrace(trace)
        try:
            yield lines
        finally:
            sys.settrace(None)

    def _is_at(self, function: Any, where: tuple[int, int, str]) -> bool:
        if type(function) is not FunctionType or function.__code__.co_name != where[2]:
            return False
        code = function.__code__
        return (self._cell_of(code.co_filename), code.co_firstlineno) == where[:2]


def _nested_code(outer: CodeType, name: str) -> Iterator[CodeType]:
    for inner in outer.co_consts:
        if isinstance(inner, CodeType):
            yield from [inner] if inner.co_name == name else _nested_code(inner, name)


@contextlib.contextmanager
def at_most(seconds: float) -> Iterator[None]:
    """Raise TooSlow after `seconds` of processor time, which is much quicker than having the kernel killed."""
    platforms.set_processor_timer(_give_up, seconds)
    try:
        yield
    finally:
        platforms.set_processor_timer(_give_up, 0)


def _give_up(*_: object) -> NoReturn:
    raise TooSlow
