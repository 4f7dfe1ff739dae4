"""Find the data and the settings among a case's arguments, and tell from the numbers what kind of data it is."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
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
# A dict with more entries is a table of data, and not a set of settings.
MOST_SETTINGS = 50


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
        if type(value) is dict and len(value) <= MOST_SETTINGS:
            return {key: walked(item, (*path, key)) for key, item in value.items()}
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
    if array.dtype.kind in "fi" and axis in axes_summing_to_one(array):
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


def numbers_of(value: Any, kinds: str) -> Any:
    """Return data that is no table as an array, if it is finite numbers of these numpy kinds. Otherwise return None."""
    array = as_numbers(value) if is_data(value) and not is_table(value) else None
    is_usable = array is not None and array.dtype.kind in kinds and array.size and np.isfinite(array).all()
    return array if is_usable else None


def reals_in(value: Any) -> Any:
    """Return the value as an array if it is real numbers that may be changed freely. Otherwise return None."""
    array = numbers_of(value, "f")
    if array is None or are_labels(array):
        return None
    is_square = array.ndim == 2 and 1 < len(array) == array.shape[1]
    return None if is_square and np.ptp(array) and np.allclose(array, array.T) else array


def are_labels(array: Any) -> bool:
    """Return whether these numbers look like classes: -1 and 1, or a few that count from 0 or 1 and repeat.

    >>> are_labels(np.array([2, 0, 1, 2])), are_labels(np.array([2, 0, 1, 3]))
    (True, False)
    """
    levels = np.unique(array).tolist()
    is_count = levels in ([*range(len(levels))], [*range(1, len(levels) + 1)])
    is_one_column = array.size == max(array.shape)
    return levels in ([0, 1], [-1, 1]) or (is_count and is_one_column and 1 < len(levels) < array.size)


def linked_paths(case: Case) -> set[Path]:
    """Return the arrays of which one rises with another, as `sigmoid(z)` does with `z`.

    Changing one alone would break a link that a right answer may count on.
    """
    arrays = {path: each for path, value in values_in(case) if (each := reals_in(value)) is not None}
    linked: set[Path] = set()
    for (path, array), (other_path, other) in itertools.permutations(arrays.items(), 2):
        is_telling = array.size > 5 and not is_sorted(array) and np.ptp(other)
        is_comparable = is_telling and array.shape == other.shape and not np.array_equal(array, other)
        if is_comparable and is_sorted(other.ravel()[array.ravel().argsort()]):
            linked |= {path, other_path}
    return linked


def is_sorted(array: Any) -> bool:
    return bool((np.diff(array.ravel().astype(float)) >= 0).all())


def axes_summing_to_one(array: Any) -> list[int]:
    if not array.size or array.min() < 0:
        return []
    return [axis for axis in range(array.ndim) if array.shape[axis] > 1 and np.allclose(array.sum(axis), 1)]
