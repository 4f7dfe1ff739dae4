"""Make the same call on other sizes.

Axes of one length are taken to belong together. Where that guess is wrong, the reference fails and the case is dropped.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive import data
from grader.derive.checks.cases import Case, Path

# A shorter axis may have a meaning of its own: ten digits, three colours.
LONGEST_KEPT = 12
FEW_REPEATS, TABLE_ROWS = 3, 40
# A smaller count equals the length of some axis by chance.
SHORTEST_NAMED = 3
Axis = tuple[Path, int]


def counts_in(case: Case) -> set[int]:
    """Return the whole numbers among the settings. Each may be a length, a number of repeats or anything else."""
    return {value for _, value in data.values_in(case) if type(value) is int}


def loose_counts(case: Case) -> list[int]:
    """Return the large counts that are no length of the data, such as a number of epochs, the largest first."""
    return sorted(
        (each for each in counts_in(case) - {*lengths_in(case).values()} if each > LONGEST_KEPT), reverse=True
    )


def lengths_in(case: Case) -> dict[Axis, int]:
    found = ((path, value) for path, value in data.values_in(case) if data.is_data(value))
    return {(path, axis): length for path, value in found for axis, length in enumerate(data.shape_of(value))}


def rows_in(case: Case) -> int:
    """Return the length of the first piece of data in the last call that has any."""
    firsts: dict[int, int] = {}
    for (path, _), length in lengths_in(case).items():
        if case.steps[path[0]].action == "call":
            firsts.setdefault(path[0], length)
    return [0, *firsts.values()][-1]


def smaller(case: Case) -> Iterator[Case]:
    """Yield ways to cut the case down, the most thorough first."""
    long = sorted(each for each in {*lengths_in(case).values(), *counts_in(case)} if each > LONGEST_KEPT)
    rows, loose = rows_in(case), loose_counts(case)
    yield with_lengths(case, _short_lengths(case, long))
    yield with_lengths(case, {length: min(length, 8 * number) for number, length in enumerate(long, 1)})
    # Some count has to stay as it is, as the size of a picture may.
    cut_counts = dict.fromkeys([tuple(loose), *((each,) for each in loose[:3]), ()])
    longest = max(lengths_in(case).values(), default=0)
    for mapping in ({rows: min(rows, 13)}, {rows: min(rows, 3)}, {longest: min(longest, 13)}, {}):
        for counts in cut_counts:
            yield with_lengths(case, dict.fromkeys(counts, FEW_REPEATS) | mapping)


def _short_lengths(case: Case, long: list[int]) -> dict[int, int]:
    """Map each long length to a short one of its own. Two that differ by 1 still do."""
    lengths = lengths_in(case)
    short: dict[int, int] = {}
    free = (each for each in itertools.count(4) if not {each, each + 1} & {*lengths.values()})
    for length in long:
        if length - 1 in short:
            short[length] = short[length - 1] + 1
        else:
            short[length] = next(each for each in free if each > max(short.values(), default=0))
    rows = rows_in(case)
    if rows in short and rows - 1 not in short and all(axis < 2 for _, axis in lengths):
        has_table = any(is_table(value) for _, value in data.values_in(case))
        # Room for two batches and a part of a third.
        shorter = max((new for old, new in short.items() if old < rows), default=0)
        short[rows] = TABLE_ROWS if has_table else max(13, 2 * shorter + 3)
    # An earlier call may have more rows, as `fit` has before `predict`.
    row_counts = {length for (path, axis), length in lengths.items() if axis == 0 and (path, 1) in lengths}
    for length in long:
        if rows in short and length > rows and length - 1 not in short and length in row_counts:
            short[length] = max(short.values()) + 2
    return {old: min(old, new) for old, new in short.items()}


def larger(case: Case) -> Case:
    """Return the case in a size at which the statistics of a random result tell something."""
    old = sorted(each for each in {*lengths_in(case).values()} or counts_in(case) if each > 1)
    return with_lengths(case, {length: 30 + 7 * number for number, length in enumerate(old)})


def with_lengths(case: Case, mapping: Mapping[int, int], *, with_counts: bool = True) -> Case:
    """Change each length by `mapping` and, `with_counts`, each equal count along with it."""
    lengths = lengths_in(case)

    def resized(path: Path, value: Any) -> Any:
        if type(value) is int:
            is_length = value >= SHORTEST_NAMED or not lengths
            return mapping.get(value, value) if with_counts and is_length else value
        if not data.is_data(value):
            return value
        for axis, length in enumerate(data.shape_of(value)):
            if mapping.get(length, length) != length:
                value = data.resized(value, axis, mapping[length])
        return _within_range(value, mapping)

    return data.changed(case, resized)


def lengthened(case: Case, length: int, multiple_of: int = 0) -> list[Case]:
    """Return the ways to lengthen the axes of that length, to one that the case does not have yet."""
    taken = {*lengths_in(case).values(), *counts_in(case)}
    longer = (
        itertools.count(length - length % multiple_of + multiple_of, multiple_of)
        if multiple_of
        else itertools.count(length + 2, 2)
    )
    mapping = {length: next(each for each in longer if each not in taken)}
    return [with_lengths(case, mapping, with_counts=each) for each in (True, False)]


def not_square(case: Case) -> Iterator[list[Case]]:
    """Yield, for each array with two equal axes side by side, the ways to lengthen the second."""
    lengths = lengths_in(case)
    values = dict(data.values_in(case))
    for (path, axis), length in lengths.items():
        rank = len(data.shape_of(values[path]))
        is_last_pair = lengths.get((path, axis + 1)) != length
        if (
            length < 2
            or lengths.get((path, axis - 1)) != length
            or not is_last_pair
            or (rank > 2 and axis < 2)
        ):
            continue
        if data.reals_in(values[path]) is None:
            continue
        others = [each for each, other in lengths.items() if other == length and each[0] != path][:5]
        groups = (group for size in range(len(others) + 1) for group in itertools.combinations(others, size))
        yield [_with_axes(case, {(path, axis), *group}, length + 2) for group in groups]


def _with_axes(case: Case, axes: set[Axis], length: int) -> Case:
    def resized(path: Path, value: Any) -> Any:
        for axis in sorted(axis for owner, axis in axes if owner == path):
            value = data.resized(value, axis, length)
        return value

    return data.changed(case, resized)


def _within_range(value: Any, mapping: Mapping[int, int]) -> Any:
    """Bring indexes back into range, where the axis that they point into was cut."""
    array = None if isinstance(value, list) or is_table(value) else without_tensors(value)
    if (
        array is None
        or array.dtype.kind != "i"
        or not array.size
        or array.min() < 0
        or array.max() < LONGEST_KEPT
    ):
        return value
    bound = min((old for old in mapping if old > array.max()), default=None)
    return data.of_same_type(value, np.mod(array, mapping[bound])) if bound else value
