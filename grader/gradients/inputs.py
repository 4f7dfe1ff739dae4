"""Treat a problem as one vector of numbers, whether its inputs are arrays, tensors, lists or tables."""

import math
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.model.errors import AssignmentError

Array = NDArray[np.float64]


class Inputs(SimpleNamespace):
    """One problem to try, such as `Inputs(X=X, y=y, w=w)`."""


Term = Callable[[Inputs], Any]


def is_tensor(given: Any) -> bool:
    """Whether it is a torch tensor. Torch is slow to import, and no tensor exists until someone has."""
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def as_floats(given: Any) -> Array:
    """Return a float64 copy: `as_floats(torch.ones(2))` is `np.array([1.0, 1.0])`."""
    return np.array(given.detach().cpu().double().numpy() if is_tensor(given) else given, dtype=float)


def same_kind(given: Any, numbers: Array) -> Any:
    """Return `numbers` as the kind of object that `given` is: for a Series, a Series with the same index."""
    if isinstance(given, np.ndarray):
        return numbers
    if is_tensor(given):
        return sys.modules["torch"].from_numpy(np.asarray(numbers)).to(given.device)
    if _is_pandas(given, "Series"):
        return type(given)(numbers, index=given.index, name=given.name)
    if _is_pandas(given, "DataFrame"):
        return type(given)(numbers, index=given.index, columns=given.columns)
    if isinstance(given, list | tuple):
        return numbers.tolist() if isinstance(given, list) else tuple(numbers.tolist())
    return numbers[()]


def with_floats_changed(inputs: Inputs, change: Callable[[Array], Array]) -> Inputs:
    """Return a float64 copy, with `change` applied to each input that holds floats. The rest are kept."""

    def changed(given: Any) -> Any:
        if _holds_floats(given):
            return same_kind(given, np.asarray(change(as_floats(given))))
        return given

    return Inputs(**{name: changed(given) for name, given in vars(inputs).items()})


def plain(given: Any) -> Any:
    """Return an input as lists and numbers, to show in a message: `plain(np.ones(2))` is `[1.0, 1.0]`."""
    try:
        return given.tolist() if is_tensor(given) else np.asarray(given).tolist()
    except (ValueError, TypeError, RuntimeError):
        return given


def _is_pandas(given: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(given, getattr(sys.modules["pandas"], kind))


def _holds_floats(given: Any) -> bool:
    if is_tensor(given):
        return bool(given.is_floating_point() and not given.is_sparse)
    try:
        return np.asarray(given).dtype.kind == "f"
    except (ValueError, TypeError, RuntimeError):
        return False


class Point:
    """The inputs named in `by`, laid end to end: `Point(Inputs(w=[1, 2], b=3), ["w", "b"])` is at [1, 2, 3]."""

    def __init__(self, inputs: Inputs, by: Sequence[str]) -> None:
        self.inputs = with_floats_changed(inputs, lambda numbers: numbers)
        self.by = by
        arrays = [self._numbers(name) for name in by]
        self.shapes = [array.shape for array in arrays]
        self.coordinates: Array = np.concatenate([array.ravel() for array in arrays])
        ends = np.cumsum([array.size for array in arrays]).tolist()
        self._places = [
            (name, slice(end - array.size, end), array.shape)
            for name, end, array in zip(by, ends, arrays, strict=True)
        ]

    def _numbers(self, name: str) -> Array:
        try:
            numbers = as_floats(getattr(self.inputs, name))
        except (AttributeError, ValueError, TypeError):
            numbers = np.array([])
        if not numbers.size or not np.isfinite(numbers).all():
            raise AssignmentError(
                f"Every problem needs an input {name!r} of finite numbers: add it, or name another in by=."
            )
        return numbers

    @property
    def names(self) -> list[str]:
        """The names of the coordinates, such as ["w[0]", "w[1]", "b"]."""
        return [
            f"{name}{list(index) or ''}"
            for name, shape in zip(self.by, self.shapes, strict=True)
            for index in np.ndindex(shape)
        ]

    def has_lists(self) -> bool:
        """Whether any input that is moved was given as a list or a tuple."""
        return any(isinstance(getattr(self.inputs, name), list | tuple) for name in self.by)

    def moved_to(self, coordinates: Array, *, keep_lists: bool) -> Inputs:
        """Return the same problem at other coordinates. Lists become arrays, unless `keep_lists` is true."""
        moved = Inputs(**vars(self.inputs))
        for name, place, shape in self._places:
            given, numbers = getattr(moved, name), coordinates[place].reshape(shape).copy()
            if not isinstance(given, np.ndarray) and (keep_lists or not isinstance(given, list | tuple)):
                numbers = same_kind(given, numbers)
            setattr(moved, name, numbers)
        return moved


class Loss:
    """A term as a function of a point's coordinates: `Loss(term, point, "The loss")(point.coordinates + 1)`.

    At the point itself, anything but a finite number is a fault. Elsewhere it gives NaN, since a step may
    leave the domain of a logarithm.
    """

    def __init__(self, term: Term, point: Point, title: str) -> None:
        self.point = point
        self.title = title
        self._term = term
        # A list arrives as an array, so that `p.w ** 2` works, unless the term only works on lists.
        self._keep_lists = False
        if point.has_lists() and math.isnan(self(point.coordinates)):
            self._keep_lists = True
        try:
            result = self._result(point.coordinates)
        except Exception as error:
            raise AssignmentError(
                f"{title} raises {type(error).__name__} ({error}): make it work on every problem, in float64."
            ) from error
        try:
            self.value = _as_number(result)
        except (TypeError, ValueError, RuntimeError, OverflowError):
            raise AssignmentError(
                f"{title} is not a single real number: return a sum or a mean from it."
            ) from None

    def __call__(self, coordinates: Array) -> float:
        try:
            value = _as_number(self._result(coordinates))
        except Exception:
            return math.nan
        return value if math.isfinite(value) else math.nan

    def along(self, index: int) -> Callable[[float], float]:
        """Return a function that gives the change in the loss when one coordinate moves by a step."""

        def change(step: float) -> float:
            moved = self.point.coordinates.copy()
            moved[index] += step
            return self(moved) - self.value

        return change

    def _result(self, coordinates: Array) -> Any:
        return self._term(self.point.moved_to(coordinates, keep_lists=self._keep_lists))


def _as_number(result: Any) -> float:
    if isinstance(result, float):
        return float(result)
    number = result.item() if is_tensor(result) else np.asarray(result).item()
    if isinstance(number, str | bytes):
        raise TypeError("text is not a number")
    return float(number)
