"""Give a case other values of the same kind. Labels stay labels, and shares that add up to 1 still do."""

import zlib
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from grader.checks.comparison import is_table
from grader.derive.checks.cases import Case, Path
from grader.derive.data import (
    are_labels,
    axes_summing_to_one,
    changed,
    is_sorted,
    linked_paths,
    name_of,
    numbers_of,
    of_same_type,
    reals_in,
    values_in,
)


def fresh(case: Case, seed: int) -> Case:
    """Return the case with other numbers in the same ranges. Equal arrays stay equal, unless they are constant."""
    linked = linked_paths(case)
    parameters = list(dict.fromkeys(name_of(path) for path, _ in values_in(case)))

    def redrawn(path: Path, value: Any) -> Any:
        if is_table(value):
            return _redrawn_table(value, np.random.default_rng(seed))
        if (array := reals_in(value)) is None:
            return _with_labels_shuffled(value, seed)
        identity = zlib.crc32(array.tobytes()) if np.ptp(array) else parameters.index(name_of(path))
        return (
            value
            if path in linked
            else of_same_type(value, _redrawn(array, np.random.default_rng([seed, identity])))
        )

    return changed(case, redrawn)


def with_other_coefficients(case: Case, scales: Sequence[float]) -> Case:
    """Make the coefficients unequal, not zero, and large enough to show. An epsilon is left alone."""
    factors: dict[str, float] = {}
    shares = [value for _, value in values_in(case) if isinstance(value, float) and 0 < value < 1]
    if len(shares) > 1 and np.isclose(sum(shares), 1):
        return case

    def scaled(path: Path, value: Any) -> Any:
        if not isinstance(value, float) or 0 < abs(value) < 1e-4 or not np.isfinite(value):
            return value
        factor = factors.setdefault(name_of(path), scales[len(factors) % len(scales)])
        if 0 <= value < 0.05:
            return type(value)(round(0.15 * factor, 4))
        passes_one = abs(value) <= 1 <= abs(value) * factor
        return type(value)(round(value / factor if passes_one else value * factor, 4))

    return changed(case, scaled)


def with_letters_swapped(case: Case, options: Collection[str], rng: np.random.Generator) -> Case:
    """Swap the letters of the case's texts among themselves, so that case, spaces and repeats stay.

    The parameters in `options` are left alone.
    """

    def is_text(path: Path, value: Any) -> bool:
        items = value if isinstance(value, list) else [value]
        return name_of(path) not in options and all(isinstance(each, str) for each in items) and bool(items)

    texts = "".join("".join(value) for path, value in values_in(case) if is_text(path, value))
    letters = sorted({each for each in texts.lower() if each.isalpha() and len(each.upper()) == 1})
    old, new = "".join(letters), "".join(rng.permutation(letters)) if letters else ""
    table = str.maketrans(old + old.upper(), new + new.upper())

    def swapped(path: Path, value: Any) -> Any:
        if not is_text(path, value):
            return value
        return value.translate(table) if isinstance(value, str) else [each.translate(table) for each in value]

    return changed(case, swapped)


def nudged(case: Case, sign: int) -> Case:
    """Return the case with its real numbers changed by about as much as rounding would."""

    def moved(path: Path, value: Any) -> Any:
        if (array := reals_in(value)) is None:
            return value
        step = 3e-7 if array.dtype.itemsize <= 4 else 1e-10
        noise = np.random.default_rng(array.size).choice([-1, -0.6, 0.6, 1], array.shape)
        is_floor = (array == 0) & (array.min() >= 0)
        return of_same_type(
            value,
            array + np.where(is_floor, 0, sign * step * noise * np.where(array == 0, 1e-3, np.abs(array))),
        )

    return changed(case, moved)


def _with_labels_shuffled(value: Any, seed: int) -> Any:
    """Shuffle a column of labels, or one-hot rows. Sorted ones stay, as the task may count on that."""
    array = numbers_of(value, "if")
    if array is None or array.size < 3 or array.ndim > 2 or is_sorted(array) or not are_labels(array):
        return value
    is_one_hot = axes_summing_to_one(array) == [1]
    if not (is_one_hot or array.size == max(array.shape)):
        return value
    rng = np.random.default_rng([seed, zlib.crc32(array.tobytes())])
    return of_same_type(value, rng.permutation(array, axis=0 if is_one_hot else int(np.argmax(array.shape))))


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
    if array.ndim == 1 and len(array) > 3 and low < high and is_sorted(array):
        drawn = np.sort(drawn)
    for axis in axes_summing_to_one(array)[:1]:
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
