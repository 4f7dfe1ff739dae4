"""Track the mutable values of which both kernels hold a copy. Each has a number that both know."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import sys
import zlib
from typing import Any

from grader.compat.guest.plain import DATA_LIBRARIES, library_of


class Links:
    """One kernel's linked values. One kernel gives out the odd numbers, and the other the even ones."""

    def __init__(self, first_number: int) -> None:
        self._unused_numbers = itertools.count(first_number, 2)
        self._values: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self._checksums: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, number: int) -> Any:
        return self._values[number]

    def number_of(self, value: Any) -> int | None:
        return self._numbers.get(id(value))

    def add(self, value: Any, number: int | None = None) -> int:
        """Link a value as it now is, under `number` or else a new one. Return the number."""
        number = next(self._unused_numbers) if number is None else number
        self._values[number], self._numbers[id(value)] = value, number
        self._checksums[number] = _checksum(value)
        return number

    def drop(self, number: int) -> None:
        self._numbers.pop(id(self._values.pop(number, None)), None)
        self._checksums.pop(number, None)

    def keep_first(self, count: int) -> None:
        """Drop all but the `count` oldest links."""
        for number in list(self._values)[count:]:
            self.drop(number)

    def has_changes(self) -> bool:
        return any(_checksum(value) != self._checksums[number] for number, value in self._values.items())

    def take_changed(self) -> list[int]:
        """Return the numbers of the values that have changed since the last call."""
        before = self._checksums
        self._checksums = {number: _checksum(value) for number, value in self._values.items()}
        return [number for number, checksum in self._checksums.items() if checksum != before[number]]

    def drop_unused(self) -> list[int]:
        """Drop the values that nothing else refers to, and return their numbers."""
        dropped = []
        # Newest first: a container is linked after its items, and has to let go of them.
        for number in list(self._values)[::-1]:
            # One reference is the table's, and one is the argument's.
            if sys.getrefcount(self._values[number]) <= 2:
                self.drop(number)
                dropped.append(number)
        return dropped


class _Checksum:
    """A file that keeps only a checksum of what is written to it."""

    value = 0

    def write(self, content: Any) -> None:
        self.value = zlib.crc32(content, self.value)


class _DataPickler(pickle.Pickler):
    """Walks a value's data quickly, for a checksum.

    Any other object counts by its id. Nothing is ever unpickled.
    """

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind.__name__ == "Tensor" and library_of(kind) == "torch":
            return tuple, (value.detach().numpy(),)
        is_function = kind.__name__ == "function"
        owner = value if is_function or issubclass(kind, type) else kind
        if library_of(owner) in (*DATA_LIBRARIES, "copyreg") and kind.__name__ != "generator":
            return NotImplemented
        return int, (id(value),)


def _checksum(value: Any) -> int:
    checksum = _Checksum()
    pickler = _DataPickler(checksum, protocol=4)
    # Otherwise it would also record which equal items are the same object.
    pickler.fast = True
    with contextlib.suppress(Exception):
        pickler.dump(value)
    return checksum.value
