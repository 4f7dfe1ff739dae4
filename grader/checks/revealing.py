"""Inputs that show up subtly wrong work: both signs, zeros, repeats and long runs.

Each is a fixed pattern of whole numbers, which the seed moves by less than a half. So students get different
numbers, while the signs, the zeros, the repeats and the order are the same on every seed.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pattern = NDArray[np.int64]
# The first four have both signs, a zero and a repeat, in no order.
START = (-3, 2, 0, 2, -1, 4, -3, 0, 1, -4, 3, -2)
LARGEST = 4
# Past the round numbers at which code tends to cut its input short.
LONG = 131


def revealing_lists(rng: Generator, together: int = 1) -> Iterator[list[list[float]]]:
    """Cases of `together` lists of one length, with numbers between -5 and 5.

    The first has both signs, zeros and repeats. Then come one item, two items, only negative ones, only positive
    ones, and 131 items with a long run of equal ones.

    Example::

        for guesses, facts in revealing_lists(rng, together=2):
            expect_same(student.mae(guesses, facts), reference.mae(guesses, facts))
    """
    sizes = np.maximum(np.abs(_pattern(4, together)), 1)
    long = _pattern(LONG, together)
    long[40:80] = long[40]
    for pattern in (_pattern(7, together), _pattern(1, together), _pattern(2, together), -sizes, sizes, long):
        yield _moved(rng, pattern).T.tolist()


def revealing_table(rng: Generator, rows: int, columns: int) -> NDArray[np.float64]:
    """A table of numbers between -5 and 5.

    From five rows on, every column has both signs and a zero, and the last row repeats the second.

    Example::

        X = revealing_table(rng, rows=6, columns=3)
        expect_same(student.standardise(X), reference.standardise(X))
    """
    if rows < 5:
        return _moved(rng, _pattern(rows, columns))
    pattern = _pattern(rows - 1, columns)
    return _moved(rng, np.vstack([pattern, pattern[1]]))


def _pattern(rows: int, columns: int) -> Pattern:
    """Return whole numbers, whose columns hold the same sizes in different orders and with alternating signs."""
    # Squares keep a long column from repeating with a short period.
    rest = np.arange(len(START), max(rows, len(START))) ** 2 % 1009 % (2 * LARGEST + 1) - LARGEST
    first = np.concatenate([START, rest])[: max(rows, 4)]
    return np.column_stack([np.roll(first, -column)[:rows] * (-1) ** column for column in range(columns)])


def _moved(rng: Generator, pattern: Pattern) -> NDArray[np.float64]:
    """Move each number away from zero at random. Equal numbers of a column stay equal, and a zero stays zero."""
    columns = pattern.shape[1]
    # Odd hundredths, so that work which rounds its input gives another answer.
    shifts = (2 * rng.integers(5, 20, (2 * LARGEST + 1, columns)) + 1) / 100
    moved: NDArray[np.float64] = pattern + np.sign(pattern) * shifts[pattern + LARGEST, np.arange(columns)]
    return moved.round(2)
