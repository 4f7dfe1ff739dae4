"""Compare an answer with an expected value: numbers, arrays, tables, and containers nested in any way."""

import contextlib
import math
import sys
from collections import deque
from collections.abc import ItemsView, Iterable, KeysView, Mapping, Set, ValuesView
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Number
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.checks import readers
from grader.checks.mistakes import MaybeRounding, Mistake
from grader.checks.readers import gives_instead, is_pandas, is_sparse
from grader.checks.values import Value, copy_of, handle_of, without_tensors, wrong_type
from grader.model.errors import AssignmentError
from grader.model.messages import shortened, text

TOLERANCE = 1e-5
# An element that should be zero still carries the rounding of the numbers that it was made from. So it is
# judged as if it were this share of the largest element, which counts as at most 1 (or 10 for float32).
NEAR_ZERO, NEAR_ZERO_IN_FLOAT32 = 0.01, 0.1
# The rounding that is left where a zero was meant lies in this range, or is the square of that.
ROUNDING_NOISE = (1e-19, 1e-12)
MOST_ROUNDING_STEPS = 100_000
NUMERIC_KINDS = "biufc"
MOST_LABELS_SHOWN = 5


@dataclass(frozen=True)
class Comparison:
    """The rules by which two values count as equal."""

    # None is the default: integers must be equal, and other numbers within TOLERANCE.
    tolerance: float | None = None
    ordered: bool = True
    row_labels: bool = True
    # Whether a plain array or list may answer for a Series or a DataFrame.
    labels_optional: bool = False

    def is_same(self, got: Any, expected: Any) -> bool:
        return self.difference(got, expected, "") is None

    def difference(self, got: Any, expected: Any, name: str) -> Mistake | None:
        """Return the first difference, or None. Its `id` is its type, such as "wrong_shape", if it has one."""
        try:
            self.expect(got, expected, name)
        except Mistake as mistake:
            return mistake
        return None

    def expect(self, got: Any, expected: Any, name: str) -> None:
        """Raise a Mistake for the first difference. `name` grows into a path, such as `grads['w']`."""
        got, expected = copy_of(got), copy_of(expected)
        try:
            self._expect(got, expected, name)
        except Mistake as mistake:
            mistake.differences.append((got, expected, name))
            raise

    def _expect(self, got: Any, expected: Any, name: str) -> None:
        if isinstance(expected, Value):
            kind = handle_of(expected).class_name
            raise AssignmentError(
                f"{name} is expected to be a {kind}, which is not plain data. Compare its parts."
            )
        if is_table(expected) and (is_table(got) or not self.labels_optional):
            self._tables(got, expected, name)
        elif is_table(expected):
            self.expect(got, expected.to_numpy(), name)
        elif isinstance(expected, SimpleNamespace | Mapping):
            self._mappings(got, expected, name)
        elif isinstance(expected, Set):
            self._sets(got, expected, name)
        elif _fields(expected) and (_fields(got) or isinstance(got, Mapping)):
            self._mappings(_fields(got) or got, _fields(expected), name)
        elif _fields(expected):
            self.expect(got, expected.tolist(), name)
        elif is_sparse(expected):
            self._sparse(got, expected, name)
        elif _is_numeric(expected) and (self.ordered or np.ndim(without_tensors(expected)) == 0):
            self._numbers(got, readers.numbers_in(expected, name, NUMERIC_KINDS), name)
        elif (items := _items(expected)) is not None:
            self._sequences(got, items, name)
        else:
            self._single_values(got, expected, name)

    def _numbers(self, copy: Any, expected: NDArray[Any], name: str) -> None:
        got = readers.numbers_in(copy, name, NUMERIC_KINDS if expected.dtype.kind == "c" else "biuf")
        readers.expect_shape(got.shape, expected.shape, name)
        if np.isfinite(expected).all() and not np.isfinite(got).all():
            raise readers.not_finite(name)
        with np.errstate(all="ignore"):
            is_equal = (got == expected) | (np.isnan(got) & np.isnan(expected))
            excess = np.abs(got.astype(complex) - expected) / self._margin(got, expected)
        if self.tolerance is None and got.dtype.kind in "biu" and expected.dtype.kind in "biu":
            # Integers must be equal, so any difference goes over the margin.
            excess = np.ones(got.shape) + excess * 2
        # An element is wrong where its excess is over 1.
        excess = np.where(is_equal, 0, np.nan_to_num(excess, nan=np.inf) + np.finfo(float).eps)
        if (excess > 1).any():
            kind = MaybeRounding if _may_both_be_rounding(got, expected) else Mistake
            raise kind(None, readers.worst_difference(name, got, expected, excess))

    def _margin(self, got: NDArray[Any], expected: NDArray[Any]) -> Any:
        """Return how far each element may be from its expected value."""
        sizes = np.nan_to_num(np.abs(expected.astype(complex)), posinf=0)
        largest = float(sizes.max(initial=0))
        largest = 1 if _is_rounded_zero(expected, largest) else largest
        if _fits_float32(got) or expected.dtype in (np.float32, np.float16):
            near_zero = NEAR_ZERO_IN_FLOAT32 * min(largest, 10)
        else:
            near_zero = NEAR_ZERO * min(largest, 1)
        return (TOLERANCE if self.tolerance is None else self.tolerance) * np.maximum(sizes, near_zero)

    def _sparse(self, got: Any, expected: Any, name: str) -> None:
        if not is_sparse(got):
            self._numbers(got, expected.toarray(), name)
            return
        readers.expect_shape(got.shape, expected.shape, name)
        places = (abs(got) + abs(expected)).nonzero()
        entries: list[Any] = [
            np.asarray(each.tocsr()[places]).ravel() if len(places[0]) else [] for each in (got, expected)
        ]
        self._numbers(entries[0], np.asarray(entries[1]), f"{name}.data")

    def _sequences(self, copy: Any, expected: Any, name: str) -> None:
        got = None if isinstance(copy, Set) and self.ordered else _items(copy)
        if got is None:
            raise wrong_type(None, copy, text("a sequence"), name)
        if len(got) != len(expected):
            raise readers.wrong_count(name, len(got), len(expected))
        if not self.ordered:
            got, expected = _sorted(got), _sorted(expected)
        # Only the outermost sequence may come in any order.
        inner = replace(self, ordered=True)
        for index, pair in enumerate(zip(got, expected, strict=True)):
            inner.expect(*pair, f"{name}[{index}]" if self.ordered else f"sorted({name})[{index}]")

    def _mappings(self, got: Any, expected: Any, name: str) -> None:
        got, expected = (
            vars(each) if isinstance(each, SimpleNamespace) else each for each in (got, expected)
        )
        if not isinstance(got, Mapping):
            raise wrong_type(None, got, "dict", name)
        _expect_labels(got, expected, name)
        for key, value in expected.items():
            self.expect(got[key], value, f"{name}[{_shown(key)}]")

    def _sets(self, got: Any, expected: Set[Any], name: str) -> None:
        if not isinstance(got, Set) and self.ordered:
            raise wrong_type(None, got, "set", name)
        if isinstance(got, Set) and not any(isinstance(each, float) for each in expected):
            _expect_labels(got, expected, name)
        elif not isinstance(got, Set) or got != expected:
            Comparison(self.tolerance, ordered=False)._sequences(got, list(expected), name)

    def _tables(self, got: Any, expected: Any, name: str) -> None:
        """Compare two Series or DataFrames. Columns are matched by name, and rows by position."""
        if not is_table(got) or got.ndim != expected.ndim:
            raise wrong_type(None, got, type(expected).__name__, name)
        if expected.ndim == 2 and list(got.columns) != list(expected.columns):
            _expect_labels(got.columns, expected.columns, f"{name}.columns")
            if got.columns.is_unique and expected.columns.is_unique:
                got = got[expected.columns]
            else:
                self.expect(list(got.columns), list(expected.columns), f"{name}.columns")
        readers.expect_shape(got.shape, expected.shape, name)
        if not self.ordered:
            got, expected = (_sorted_rows(each, by_label=self.row_labels) for each in (got, expected))
        if self.row_labels:
            self._row_labels(got.index.tolist(), expected.index.tolist(), name)
        for position in range(expected.shape[1] if expected.ndim == 2 else 1):
            pair = [each.iloc[:, position] if each.ndim == 2 else each for each in (got, expected)]
            self._columns(pair[0], pair[1], f"{name}[{_shown(pair[1].name)}]" if expected.ndim == 2 else name)

    def _row_labels(self, got: list[Any], expected: list[Any], name: str) -> None:
        if got == expected or Comparison(self.tolerance).is_same(got, expected):
            return
        _expect_labels(got, expected, f"{name}.index")
        raise Mistake("wrong_order", text("{name} has its rows in another order.", name=name))

    def _columns(self, got: Any, expected: Any, name: str) -> None:
        values = [each.to_numpy() for each in (got, expected)]
        if all(each.dtype.kind in NUMERIC_KINDS for each in values):
            with contextlib.suppress(Mistake):
                self._numbers(values[0], values[1], name)
                return
        # One row at a time, to tell the label of the first that differs.
        cells = Comparison(self.tolerance)
        for label, *pair in zip(expected.index, got.tolist(), expected.tolist(), strict=True):
            is_equal = type(pair[0]) is type(pair[1]) is str and pair[0] == pair[1]
            if not (is_equal or all(map(_is_missing, pair))):
                cells.expect(pair[0], pair[1], f"{name}[{_shown(label)}]")

    def _single_values(self, got: Any, expected: Any, name: str) -> None:
        if _is_missing(got) and _is_missing(expected) and (got is None) == (expected is None):
            return
        if (got is None and not _is_missing(expected)) or isinstance(got, Value):
            raise wrong_type(None, got, type(expected).__name__, name)
        with contextlib.suppress(TypeError, ValueError, ArithmeticError):
            if _items(got) is None and got == expected:
                return
        raise Mistake(None, gives_instead(name, _shown(got), _shown(expected)))


def _is_rounded_zero(expected: NDArray[Any], largest: float) -> bool:
    """Return whether the expected numbers are a zero's rounding errors, as in `0.1 + 0.2 - 0.3`.

    A sum that cancels leaves a few steps of a power of two, perhaps averaged or under a root. The sine of pi
    leaves a multiple of pi's own error. Others show by their mixed signs, or by being as small as one such step.
    """
    least, most = ROUNDING_NOISE
    if not least**2 < largest <= most:
        return largest == 0
    if largest > least and (
        largest < 2 * sys.float_info.epsilon or expected.real.min() < 0 < expected.real.max()
    ):
        return True
    fractions = (math.frexp(each)[0] for each in (largest, largest**2, largest / math.sin(math.pi)))
    return any(
        math.isclose(Fraction(each).limit_denominator(MOST_ROUNDING_STEPS), each, rel_tol=1e-14)
        for each in fractions
    )


def _may_both_be_rounding(got: NDArray[Any], expected: NDArray[Any]) -> bool:
    """Return whether both are small enough to be rounding errors, such as two errors of a perfect fit.

    An expected value that is a round number, such as 1e-15, was meant as it stands.
    """
    least, most = ROUNDING_NOISE
    own, right = (float(np.abs(each.astype(complex)).max(initial=0)) for each in (got, expected))
    is_round = math.isclose(right, float(f"{right:.6g}"), rel_tol=1e-13)
    return least < own <= most and least < right <= most and not is_round


def is_table(value: Any) -> bool:
    """Return whether it is a Series or a DataFrame."""
    return is_pandas(value) and hasattr(value, "iloc")


def _fields(value: Any) -> dict[str, Any]:
    """Return the columns of a structured array by name, and an empty dict for anything else."""
    names = value.dtype.names if isinstance(value, np.ndarray | np.void) else None
    return {name: value[name] for name in names or ()}


def _is_missing(value: Any) -> bool:
    is_nan = isinstance(value, float | np.floating | np.datetime64 | np.timedelta64) and np.isnan(value)
    return bool(value is None or is_nan or type(value).__name__ in ("NAType", "NaTType"))


def _is_numeric(value: Any) -> bool:
    """Return whether it is a number, an array of numbers, or a flat list of numbers of one type.

    A mixed list is compared item by item, so that its integers stay exact.
    """
    if isinstance(value, list | tuple):
        return bool(value) and len(set(map(type, value))) == 1 and _is_number(value[0])
    value = without_tensors(value)
    return value.dtype.kind in NUMERIC_KINDS if isinstance(value, np.ndarray) else _is_number(value)


def _is_number(value: Any) -> bool:
    if isinstance(value, np.generic):
        return value.dtype.kind in NUMERIC_KINDS
    # Longer integers are compared as they are, since floats would round them.
    return value.bit_length() < 64 if isinstance(value, int) else isinstance(value, Number)


def _fits_float32(numbers: NDArray[Any]) -> bool:
    """Return whether these look like float32 results, even if they were turned into Python floats."""
    if numbers.dtype.kind != "f":
        return numbers.dtype == np.complex64
    is_round = numbers == np.round(numbers, 4)
    return numbers.dtype.itemsize <= 4 or bool(
        (numbers.astype(np.float32) == numbers).all() and not is_round.all()
    )


def _items(value: Any) -> Any:
    """Return the items of anything that counts as a sequence, or None."""
    if isinstance(value, range | deque | KeysView | ValuesView | ItemsView):
        return list(value)
    if is_pandas(value) and not is_table(value) and hasattr(value, "shape"):
        return list(value)
    if isinstance(value, np.ndarray) and value.ndim and not value.size:
        return []
    return readers.items_in(value)


def _sorted(items: Iterable[Any]) -> list[Any]:
    plain = [each.tolist() if isinstance(each, np.ndarray | np.generic) else each for each in items]
    plain = [tuple(each) if isinstance(each, list) else each for each in plain]
    try:
        return sorted(plain, key=lambda item: sorted(item) if isinstance(item, Set) else item)
    except (TypeError, ValueError, Mistake):
        return sorted(plain, key=repr)


def _sorted_rows(table: Any, *, by_label: bool) -> Any:
    rows = table.to_numpy(dtype=object).reshape(len(table), -1).tolist() if len(table) else []
    keys = [(label, *row) if by_label else tuple(row) for label, row in zip(table.index, rows, strict=True)]

    def sort_key(cell: Any) -> str:
        return f"{cell:.6g}" if isinstance(cell, int | float) and abs(cell) < 1e300 else repr(cell)

    return table.iloc[sorted(range(len(keys)), key=lambda number: list(map(sort_key, keys[number])))]


def _expect_labels(got: Iterable[Any], expected: Iterable[Any], name: str) -> None:
    """Raise a Mistake if a key or a label is missing or extra. Their order does not count."""
    try:
        own, wanted = dict.fromkeys(got), dict.fromkeys(expected)
    except TypeError:
        own, wanted = dict.fromkeys(map(repr, got)), dict.fromkeys(map(repr, expected))
    if missing := [label for label in wanted if label not in own]:
        raise Mistake("wrong_labels", text("{name} lacks: {labels}.", name=name, labels=_first_few(missing)))
    if extra := [label for label in own if label not in wanted]:
        raise Mistake(
            "wrong_labels", text("{name} should not have: {labels}.", name=name, labels=_first_few(extra))
        )


def _first_few(labels: list[Any]) -> str:
    return ", ".join(map(_shown, labels[:MOST_LABELS_SHOWN])) + (", …" if labels[MOST_LABELS_SHOWN:] else "")


def _shown(value: Any) -> str:
    try:
        return shortened(repr(value.item() if isinstance(value, np.generic) else value), 80)
    except ValueError:
        # Python refuses to print an integer of thousands of digits.
        return "…"
