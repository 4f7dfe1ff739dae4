"""How a value crosses between the grader and a kernel: as JSON that keeps its type.

None, booleans, numbers, text and lists are themselves. Any other value is `{tag: parts}`, such as
`{"tuple": [1, 2]}`. Decoding builds only the types listed in this package, and never unpickles.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.channel import TooLarge
from grader.sandbox.guest.codec import arrays, builtin, frames
from grader.sandbox.guest.codec.parts import Parts, Stream

MAX_DEPTH = 100
# From this length on, it pays to see first whether a list can be taken whole.
LONG_LIST = 20
NESTED = frozenset((list, dict))
TEXT, NESTED_OR_TEXT = "text", NESTED | {str}
BYTES_PER_VALUE = 8
# More than for an item of a list, because each one costs a step of the student's code.
BYTES_PER_STREAMED_ITEM = 64
# pandas comes before the standard library, whose dates its own inherit from.
SPLITTERS = (arrays.split, frames.split, builtin.split)
BUILDERS: dict[str, Callable[..., Any]] = {**builtin.BUILDERS, **arrays.BUILDERS, **frames.BUILDERS}


class Encoder:
    """Turns values into JSON, and raises TooLarge once they add up to more than `max_bytes`.

    `other` is asked about any object that is not plain data. It returns Parts, a Stream, or a plain value.
    """

    def __init__(self, other: Callable[[Any], Any], max_bytes: float = float("inf")) -> None:
        self._other = other
        self._max_bytes = max_bytes
        self.size = 0.0

    def encode(self, value: Any, depth: int = 0) -> Any:
        self.size += BYTES_PER_VALUE
        if depth > MAX_DEPTH or self.size > self._max_bytes:
            raise TooLarge
        kind = type(value)
        if value is None or kind is float or kind is bool or (kind is int and -(2**63) <= value < 2**63):
            return value
        if kind is str:
            self._count(len(value))
            return value
        if kind is list:
            if len(value) > LONG_LIST and (size := _size_of_flat(value)):
                self._count(size)
                return list(value)
            return [self.encode(item, depth + 1) for item in value]
        if kind is Parts:
            return {value.tag: [self.encode(part, depth + 1) for part in value.parts]}
        if kind is Stream:
            return [self._streamed(item, depth + 1) for item in value.items]
        if kind is arrays.Raw:
            # Counted first, so that a vast array is refused without being copied.
            self._count(value.size * 4 / 3)
            return value.as_text()
        for split in (builtin.split,) if kind is tuple or kind is dict else SPLITTERS:
            parts = split(value)
            if parts is not None:
                return self.encode(parts, depth + 1)
        return self.encode(self._other(value), depth + 1)

    def _streamed(self, item: Any, depth: int) -> Any:
        self._count(BYTES_PER_STREAMED_ITEM)
        return self.encode(item, depth)

    def _count(self, size: float) -> None:
        self.size += size
        if self.size > self._max_bytes:
            raise TooLarge


def _size_of_flat(items: list[Any]) -> int:
    """Return the size of a list that is its own JSON, such as a column of text, or 0 for any other list."""
    kinds = set(map(type, items))
    if kinds <= {float, bool, type(None)} or (
        kinds == {int} and min(items) >= -(2**63) and max(items) < 2**63
    ):
        return BYTES_PER_VALUE * len(items)
    return BYTES_PER_VALUE * len(items) + sum(map(len, items)) if kinds == {str} else 0


def decode(encoded: Any, builders: dict[str, Callable[..., Any]]) -> Any:
    """Build the value that `encoded` stands for. Raise ValueError if it is malformed.

    `builders` adds the tags that the encoder's `other` made. Any under TEXT is applied to each string.
    """
    try:
        return _built(encoded, builders, 0)
    except Exception as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def _built(part: Any, builders: dict[str, Callable[..., Any]], depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("too deep")
    if isinstance(part, list):
        if (NESTED_OR_TEXT if TEXT in builders else NESTED).isdisjoint(map(type, part)):
            return list(part)
        return [_built(item, builders, depth + 1) for item in part]
    if isinstance(part, dict):
        ((tag, parts),) = part.items()
        return (builders.get(tag) or BUILDERS[tag])(*_built(list(parts), builders, depth))
    return builders[TEXT](part) if isinstance(part, str) and TEXT in builders else part


def as_literal(text: str) -> str:
    """Return a word as Python gives a literal, so that `mode is "up"` holds as it does in a notebook."""
    return sys.intern(text) if text.isidentifier() else text
