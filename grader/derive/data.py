"""Find the data among a case's arguments, and make other values of the same kind.

Labels stay labels, and shares that add up to 1 still do.
"""

import dataclasses
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive.checks.cases import Case, Path, Step
from grader.derive.checks.parts import as_numbers, leaves
from grader.gradients.inputs import is_tensor
from grader.sandbox.guest.codec.arrays import is_tensor_copy

# A list of integers as short as this is a setting, such as the widths of the layers.
LONGEST_SETTING = 6
# What shrinking or varying may raise on data of an unusual kind.
UNUSUAL_DATA = (ValueError, TypeError, IndexError, AttributeError, RuntimeError)
LABELS = re.compile(r"^[yYtT](_|\d|$)|label|target|true|class|mask|ind(ex|ices)|idx|ids?$|count")
MAY_BE_NEGATIVE = re.compile(r"^([xXzZwWbrah]|theta)(_|\d|$)|score|logit|input|point|coef")


def is_data(value: Any) -> bool:
    """Return whether it is an array, a table, or a list that is not just a setting."""
    if isinstance(value, list) and value and not has_marks(value):
        is_rows = all(isinstance(each, list) for each in value)
        return is_rows or len(value) > LONGEST_SETTING or all(isinstance(each, float) for each in value)
    return bool((isinstance(value, np.ndarray) or is_tensor(value) or is_table(value)) and value.ndim)


def has_marks(value: Any) -> bool:
    """Return whether it holds a mark, such as `Made`, in place of plain data."""
    return any(dataclasses.is_dataclass(leaf) for _, leaf in leaves(value))


def shape_of(value: Any) -> tuple[int, ...]:
    """Return the lengths of the axes that may be changed. A table's columns may not."""
    return (len(value),) if isinstance(value, list) or is_table(value) else tuple(value.shape)


def count(value: Any) -> int:
    """Return how many numbers it holds. Ten characters of text, or of a flat list's repr, count as one."""

    def size(leaf: Any) -> Any:
        if hasattr(type(leaf), "shape"):
            return np.prod(leaf.shape)
        return len(repr(leaf)) / 10 if isinstance(leaf, str | list | set) else 1

    return int(sum(size(leaf) for _, leaf in leaves(value)))


def size_of(case: Case) -> int:
    return count([step.arguments for step in case.steps if step.action != "weights"])


def values_in(case: Case) -> Iterator[tuple[Path, Any]]:
    """Yield each piece of data and each setting. Its path is its step, its parameter, and the keys below that."""
    found: list[tuple[Path, Any]] = []
    changed(case, lambda path, value: found.append((path, value)))
    return iter(found)


def changed(case: Case, change: Callable[[Path, Any], Any]) -> Case:
    """Return the case with each piece of data and each setting replaced by `change(path, value)`."""

    def walked(value: Any, path: Path) -> Any:
        if type(value) is dict:
            return {key: walked(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, dict):
            return value
        if type(value) in (list, tuple) and not is_data(value):
            return type(value)(walked(item, (*path, index)) for index, item in enumerate(value))
        return change(path, value)

    def changed_step(number: int, step: Step) -> Step:
        if step.action == "weights":
            return step
        arguments = {
            key: walked(each, (number, step.name if step.action == "set" else key))
            for key, each in step.arguments.items()
        }
        return replace(step, arguments=arguments)

    return replace(case, steps=[changed_step(number, step) for number, step in enumerate(case.steps)])


def name_of(path: Path) -> str:
    """Return the name of the parameter, or of the innermost dict key."""
    return next(key for key in reversed(path) if isinstance(key, str))


def of_same_type(original: Any, array: Any) -> Any:
    """Return `array` as the same kind of thing as `original`: a tensor, a list or an array."""
    if is_tensor(original):
        return (
            original.detach().new_tensor(np.ascontiguousarray(array)).requires_grad_(original.requires_grad)
        )
    if is_tensor_copy(original):
        copy = np.empty_like(original, shape=np.shape(array))
        copy[...] = array
        return copy
    return array.tolist() if isinstance(original, list) else np.asarray(array, original.dtype)


def resized(value: Any, axis: int, length: int) -> Any:
    """Return the value with that axis cut down evenly, or lengthened by repeating it."""
    old = shape_of(value)[axis]
    places = np.linspace(0, old - 1, length).round().astype(int) if length < old else np.arange(length) % old
    return picked(value, axis, places)


def picked(value: Any, axis: int, places: Any) -> Any:
    """Return the entries at `places` along that axis."""
    old, length = shape_of(value)[axis], len(places)
    if isinstance(value, list):
        return [value[place] for place in places]
    if is_table(value):
        is_numbered = value.index.tolist() == list(range(old))
        return (
            value.iloc[places].reset_index(drop=True) if is_numbered or length > old else value.iloc[places]
        )
    array = without_tensors(value)
    part = np.take(array, places, axis)
    if array.dtype.kind in "fi" and axis in _axes_summing_to_one(array):
        # Shares must add up to 1 again. A row that has lost all of them starts with a 1.
        part = np.where(
            part.sum(axis, keepdims=True) > 0,
            part,
            np.arange(length).reshape([-1] + [1] * (array.ndim - axis - 1)) == 0,
        )
        part = part / part.sum(axis, keepdims=True) if array.dtype.kind == "f" else part
    return of_same_type(value, part)


def first_array(result: Any) -> Any:
    return np.asarray(without_tensors(result[0] if isinstance(result, tuple) else result))


def in_shape(value: Any, shape: tuple[int, ...]) -> Any:
    """Return the value if it has that shape, and otherwise random numbers in that shape."""
    if tuple(value.shape) == shape:
        return value
    return of_same_type(value, np.random.default_rng(0).normal(size=shape).round(3))


def reals_in(path: Path, value: Any) -> Any:
    """Return the value as an array if it is real numbers that may be changed freely. Otherwise return None."""
    array = as_numbers(value) if is_data(value) and not is_table(value) else None
    if array is None or array.dtype.kind != "f" or not array.size or not np.isfinite(array).all():
        return None
    levels = set(np.unique(array).tolist())
    is_coded = (array % 1 == 0).all() and (LABELS.search(name_of(path)) or levels in ({0, 1}, {-1, 1}))
    is_symmetric = (
        array.ndim == 2
        and 1 < len(array) == array.shape[1]
        and np.allclose(array, array.T)
        and len(levels) > 1
    )
    is_cache = any("cache" in str(key) for key in path[1:]) and len(path) > 2 and name_of(path) != "cache"
    return None if is_coded or is_symmetric or is_cache else array


def are_labels(array: Any) -> bool:
    """Return whether these numbers look like classes: -1 and 1, or a few that count from 0 or 1 and repeat."""
    levels = np.unique(array).tolist()
    is_range = (
        bool(levels)
        and levels[0] in (0, 1)
        and levels == list(range(int(levels[0]), int(levels[0]) + len(levels)))
    )
    is_one_column = array.size == max(array.shape, default=0)
    return levels in ([0, 1], [-1, 1]) or (is_range and is_one_column and 1 < len(levels) < array.size)


def with_letters_swapped(case: Case, options: Collection[str], rng: np.random.Generator) -> Case:
    """Swap the letters of the case's texts among themselves, so that case, spaces and repeats stay.

    The parameters in `options` are left alone.
    """

    def is_text(path: Path, value: Any) -> bool:
        items = value if isinstance(value, list) else [value]
        return name_of(path) not in options and all(isinstance(each, str) for each in items)

    texts = "".join("".join(value) for path, value in values_in(case) if is_text(path, value))
    letters = sorted({each for each in texts.lower() if each.isalpha() and len(each.upper()) == 1})
    old, new = "".join(letters), "".join(rng.permutation(letters)) if letters else ""
    table = str.maketrans(old + old.upper(), new + new.upper())

    def swapped(path: Path, value: Any) -> Any:
        if not is_text(path, value):
            return value
        return value.translate(table) if isinstance(value, str) else [each.translate(table) for each in value]

    return changed(case, swapped)


def fresh(case: Case, seed: int) -> Case:
    """Return the case with other numbers in the same ranges. Equal arrays stay equal, unless they are constant."""

    def redrawn(path: Path, value: Any) -> Any:
        if is_table(value):
            return _redrawn_table(value, np.random.default_rng(seed))
        if (array := reals_in(path, value)) is None:
            return _reordered(path, value, seed)
        identity = array.tobytes() if np.ptp(array) else name_of(path).encode()
        return of_same_type(value, _redrawn(array, np.random.default_rng([seed, zlib.crc32(identity)])))

    return changed(case, redrawn)


def nudged(case: Case, sign: int) -> Case:
    """Return the case with its real numbers changed by about as much as rounding would."""

    def moved(path: Path, value: Any) -> Any:
        if (array := reals_in(path, value)) is None:
            return value
        step = 3e-7 if array.dtype.itemsize <= 4 else 1e-10
        noise = np.random.default_rng(array.size).choice([-1, -0.6, 0.6, 1], array.shape)
        is_floor = (array == 0) & (array.min() >= 0)
        return of_same_type(
            value,
            array + np.where(is_floor, 0, sign * step * noise * np.where(array == 0, 1e-3, np.abs(array))),
        )

    return changed(case, moved)


def _reordered(path: Path, value: Any, seed: int) -> Any:
    """Shuffle labels, unless they are sorted, which the task may count on."""
    array = as_numbers(value) if is_data(value) and LABELS.search(name_of(path)) else None
    if array is None or array.size < 3 or array.ndim > 2 or "mask" in name_of(path):
        return value
    if (np.diff(array.ravel().astype(float)) >= 0).all():
        return value
    rng = np.random.default_rng([seed, zlib.crc32(array.tobytes())])
    return of_same_type(value, rng.permutation(array, axis=int(np.argmax(array.shape))))


def _redrawn(array: Any, rng: np.random.Generator) -> Any:
    low, high = float(array.min()), float(array.max())
    if low == high:
        drawn = (low or 0.5) * rng.uniform(0.5, 1.5 if abs(low) >= 1 else 1, array.shape)
    else:
        drawn = _mixed(array, rng)
        # A column of ones stays one.
        for axis in (0, 1) if array.ndim == 2 else ():
            is_ones = (array == 1).all(axis, keepdims=True) & (array.shape[axis] > 1)
            drawn = np.where(is_ones, array, drawn)
    drawn = drawn.round(3 - int(np.floor(np.log10(np.abs(drawn).max() or 1))))
    if array.ndim == 1 and len(array) > 3 and low < high and (np.diff(array) >= 0).all():
        drawn = np.sort(drawn)
    for axis in _axes_summing_to_one(array)[:1]:
        drawn = (drawn + 0.02) / (drawn + 0.02).sum(axis, keepdims=True)
    return drawn


def _mixed(array: Any, rng: np.random.Generator) -> Any:
    """Shuffle the numbers and add noise. Where columns differ in scale, each keeps to its own range."""
    low, high = array.min(), array.max()
    if (
        array.ndim == 2
        and len(array) > 4
        and np.ptp(array, axis=0).max() > 5 * np.ptp(array, axis=0).min() > 0
    ):
        low, high = array.min(axis=0), array.max(axis=0)
        return rng.permuted(array, axis=0) * 0.7 + rng.uniform(low, high, array.shape) * 0.3
    return (
        rng.permutation(array.ravel()).reshape(array.shape) * 0.7 + rng.uniform(low, high, array.shape) * 0.3
    )


def _redrawn_table(table: Any, rng: np.random.Generator) -> Any:
    """Redraw the columns of fractions. Their gaps, and the other columns, stay as they are."""
    if table.ndim == 2:
        return (
            table.apply(lambda column: _redrawn_table(column, rng)).astype(table.dtypes)
            if table.columns.is_unique and len(table)
            else table
        )
    known = table.notna().to_numpy()
    if str(table.dtype) != "float64" or (table[known] % 1 == 0).all() or not np.isfinite(table[known]).all():
        return table
    twin = table.copy()
    twin[known] = _redrawn(table[known].to_numpy(), rng)
    return twin


def _axes_summing_to_one(array: Any) -> list[int]:
    if not array.size or array.min() < 0:
        return []
    return [axis for axis in range(array.ndim) if array.shape[axis] > 1 and np.allclose(array.sum(axis), 1)]
