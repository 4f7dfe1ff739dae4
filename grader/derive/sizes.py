"""Make the same call on other sizes.

Axes of one length are taken to belong together. Where that guess is wrong, the reference fails and the case is dropped.
"""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive import data
from grader.derive.checks.cases import Case, Path

# A shorter axis may have a meaning of its own: ten digits, three colours.
LONGEST_KEPT = 12
FEW_ITERATIONS, TABLE_ROWS = 3, 40
ITERATIONS = re.compile(r"iter|epoch|steps|rounds")
SEED = re.compile(r"seed|random_state")
LENGTH = re.compile(r"^[nmdNMDC]$|^n_|^num_|dim|len|feature|channel|(input|output|hidden|vocab)_size")
Axis = tuple[Path, int]


def is_count(path: Path, value: Any) -> bool:
    return type(value) is int and not SEED.search(data.name_of(path))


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


def is_length(path: Path, value: Any, lengths: Collection[int]) -> bool:
    """Return whether that setting says how long an axis is."""
    name = data.name_of(path)
    return (
        is_count(path, value)
        and value in lengths
        and bool(LENGTH.search(name))
        and not ITERATIONS.search(name)
    )


def smaller(case: Case) -> Iterator[Case]:
    """Yield ways to cut the case down, the most thorough first."""
    long = [each for each in _sizes_in(case) if each > LONGEST_KEPT]
    rows = rows_in(case)
    shortest = _short_lengths(case, long)
    in_eights = {length: min(length, 8 * number) for number, length in enumerate(long, 1)}
    for mapping in (shortest, in_eights, {rows: min(rows, 13)}, {rows: 3}, {max(long, default=0): 13}, {}):
        yield with_lengths(case, mapping, iterations=FEW_ITERATIONS)


def _sizes_in(case: Case) -> list[int]:
    """Return, in order, the lengths of the axes and the integer settings that may be lengths."""
    counts = {
        value
        for path, value in data.values_in(case)
        if is_count(path, value) and not ITERATIONS.search(data.name_of(path))
    }
    return sorted({*lengths_in(case).values(), *counts})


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
    old = [each for each in _sizes_in(case) if each > 1]
    return with_lengths(case, {length: 30 + 7 * number for number, length in enumerate(old)}, shortest=2)


def with_lengths(
    case: Case, mapping: Mapping[int, int], *, iterations: int | None = None, shortest: int = LONGEST_KEPT
) -> Case:
    """Change each length by `mapping`, and cap the counts of iterations.

    A setting of `shortest` or more follows the mapping even where nothing shows that it is a length.
    """
    lengths = set(lengths_in(case).values())

    def resized(path: Path, value: Any) -> Any:
        if is_count(path, value) and ITERATIONS.search(data.name_of(path)):
            return min(value, iterations or value)
        if is_count(path, value):
            return (
                mapping.get(value, value) if value >= shortest or is_length(path, value, lengths) else value
            )
        if not data.is_data(value):
            return value
        for axis, length in enumerate(data.shape_of(value)):
            if mapping.get(length, length) != length:
                value = data.resized(value, axis, mapping[length])
        return _within_range(value, mapping)

    return data.changed(case, resized)


def with_more_rows(case: Case, varying: Collection[int]) -> Iterator[Case]:
    """Yield the case with more rows, and with more of a length that is `varying` among the teacher's calls.

    A short vector may be a point, so it keeps its length.
    """
    lengths = lengths_in(case)
    is_vector = all(axis == 0 for _, axis in lengths)
    rows = [] if is_vector and rows_in(case) <= 4 else [rows_in(case)]
    candidates = dict.fromkeys(each for each in (*rows, *varying) if each > 1 and each in lengths.values())
    for length in list(candidates)[:2]:
        longer = next(each for each in itertools.count(length + 2, 2) if each not in lengths.values())
        yield with_lengths(case, {length: longer}, shortest=10**9)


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
        if data.reals_in(path, values[path]) is None:
            continue
        others = [each for each, other in lengths.items() if other == length and each[0] != path][:5]
        groups = (group for size in range(len(others) + 1) for group in itertools.combinations(others, size))
        yield [_lengthened(case, {(path, axis), *group}, length + 2) for group in groups]


def _lengthened(case: Case, axes: set[Axis], length: int) -> Case:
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
