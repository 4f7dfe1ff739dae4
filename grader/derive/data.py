"""The data among a case's arguments, and other values of the same kind: labels stay labels, and shares stay shares."""

import dataclasses
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive.checks.cases import Case, Path
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.guest.replay import MOST_ITEMS
from grader.gradients.inputs import is_tensor
from grader.sandbox.guest.codec.arrays import is_tensor_copy

MOST_IN_VARIABLE = MOST_ITEMS
# A list of integers as short as this is a setting, such as the widths of the layers.
LONGEST_SETTING = 6
LABELS = re.compile(r"^[yYtT](_|\d|$)|label|target|true|class|mask|ind(ex|ices)|idx|ids?$|count")
MAY_BE_NEGATIVE = re.compile(r"^([xXzZwWbrah]|theta)(_|\d|$)|score|logit|input|point|coef")


def is_data(value: Any) -> bool:
    if isinstance(value, list) and value and not has_marks(value):
        is_rows = all(isinstance(each, list) for each in value)
        return is_rows or len(value) > LONGEST_SETTING or all(isinstance(each, float) for each in value)
    return bool((isinstance(value, np.ndarray) or is_tensor(value) or is_table(value)) and value.ndim)


def has_marks(value: Any) -> bool:
    return any(dataclasses.is_dataclass(leaf) for _, leaf in leaves(value))


def shape_of(value: Any) -> tuple[int, ...]:
    """The lengths that may be changed: not the columns of a table."""
    return (len(value),) if isinstance(value, list) or is_table(value) else tuple(value.shape)


def count(value: Any) -> int:
    """Of the numbers in it. Ten letters count as one."""
    sizes = (
        np.prod(leaf.shape)
        if isinstance(getattr(type(leaf), "shape", None), object) and hasattr(type(leaf), "shape")
        else len(repr(leaf)) / 10
        if isinstance(leaf, str | list | set)
        else 1
        for _, leaf in leaves(value)
    )
    return int(sum(sizes))


def size_of(case: Case) -> int:
    return count([step.arguments for step in case.steps if step.action != "weights"])


def values_in(case: Case) -> Iterator[tuple[Path, Any]]:
    """Each piece of data and each setting, by its step, its parameter and the keys below that."""
    found: list[tuple[Path, Any]] = []
    changed(case, lambda path, value: found.append((path, value)))
    return iter(found)


def changed(case: Case, change: Callable[[Path, Any], Any]) -> Case:
    def walked(value: Any, path: Path) -> Any:
        if isinstance(value, dict):
            return (
                type(value)({key: walked(item, (*path, key)) for key, item in value.items()})
                if type(value) is dict
                else value
            )
        if type(value) in (list, tuple) and not is_data(value):
            return type(value)(walked(item, (*path, index)) for index, item in enumerate(value))
        return change(path, value)

    steps = [
        step
        if step.action == "weights"
        else replace(
            step,
            arguments={
                key: walked(each, (number, step.name if step.action == "set" else key))
                for key, each in step.arguments.items()
            },
        )
        for number, step in enumerate(case.steps)
    ]
    return replace(case, steps=steps)


def name_of(path: Path) -> str:
    return next(key for key in reversed(path) if isinstance(key, str))


def like(original: Any, array: Any) -> Any:
    """`array`, as the same kind of thing as `original`."""
    if is_tensor(original):
        return (
            original.detach().new_tensor(np.ascontiguousarray(array)).requires_grad_(original.requires_grad)
        )
    if is_tensor_copy(original):
        copy = np.empty_like(original, shape=np.shape(array))
        copy[...] = array
        return copy
    return array.tolist() if isinstance(original, list) else np.asarray(array, original.dtype)


def taken(value: Any, axis: int, length: int) -> Any:
    """With that axis cut down evenly, or lengthened by repeating it."""
    old = shape_of(value)[axis]
    places = np.linspace(0, old - 1, length).round().astype(int) if length < old else np.arange(length) % old
    return picked(value, axis, places)


def picked(value: Any, axis: int, places: Any) -> Any:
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
        part = np.where(
            part.sum(axis, keepdims=True) > 0,
            part,
            np.arange(length).reshape([-1] + [1] * (array.ndim - axis - 1)) == 0,
        )
        part = part / part.sum(axis, keepdims=True) if array.dtype.kind == "f" else part
    return like(value, part)


def first_array(result: Any) -> Any:
    return np.asarray(without_tensors(result[0] if isinstance(result, tuple) else result))


def in_shape(value: Any, shape: tuple[int, ...]) -> Any:
    if tuple(value.shape) == shape:
        return value
    return like(value, np.random.default_rng(0).normal(size=shape).round(3))


def reals_in(path: Path, value: Any) -> Any:
    """As an array, if it is real numbers that may be changed freely. Otherwise None."""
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


def fresh(case: Case, seed: int) -> Case:
    """Other numbers in the same ranges. Equal arrays stay equal, unless they are all one number."""

    def redrawn(path: Path, value: Any) -> Any:
        if is_table(value):
            return _redrawn_table(value, np.random.default_rng(seed))
        if (array := reals_in(path, value)) is None:
            return _reordered(path, value, seed)
        identity = array.tobytes() if np.ptp(array) else name_of(path).encode()
        return like(value, _redrawn(array, np.random.default_rng([seed, zlib.crc32(identity)])))

    return changed(case, redrawn)


def nudged(case: Case, sign: int) -> Case:
    """Changed by about as much as rounding would."""

    def moved(path: Path, value: Any) -> Any:
        if (array := reals_in(path, value)) is None:
            return value
        step = 3e-7 if array.dtype.itemsize <= 4 else 1e-10
        noise = np.random.default_rng(array.size).choice([-1, -0.6, 0.6, 1], array.shape)
        is_floor = (array == 0) & (array.min() >= 0)
        return like(
            value,
            array + np.where(is_floor, 0, sign * step * noise * np.where(array == 0, 1e-3, np.abs(array))),
        )

    return changed(case, moved)


def _reordered(path: Path, value: Any, seed: int) -> Any:
    """Labels go to other rows, unless they are sorted, which the task may count on."""
    array = as_numbers(value) if is_data(value) and LABELS.search(name_of(path)) else None
    if array is None or array.size < 3 or array.ndim > 2 or "mask" in name_of(path):
        return value
    if (np.diff(array.ravel().astype(float)) >= 0).all():
        return value
    rng = np.random.default_rng([seed, zlib.crc32(array.tobytes())])
    return like(value, rng.permutation(array, axis=int(np.argmax(array.shape))))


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
    """Each number moves part of the way to another one, in its own column where columns differ in scale."""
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
    """Only its columns of fractions change, and their gaps stay."""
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
