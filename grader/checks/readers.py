"""Read a Value as one particular thing. If it is anything else, the check fails with a message that says so."""

import math
from collections import deque
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.checks.mistakes import Mistake
from grader.checks.values import MOST_ITEMS, Value, copy_of, label_of, parts_of, without_tensors, wrong_type
from grader.model.messages import Message, text

Array = NDArray[np.float64]
# None stands for any length.
Shape = Sequence[int | None]
BYTES_PER_NUMBER = 128
MOST_DENSE_ENTRIES = 10**7
SHAPE_HINT = text("Print the shape after each step to see where it changes.")
NOT_FINITE_HINT = text("Look for a division by zero, or the logarithm of zero or of a negative number.")


def as_array(value: Value, shape: Shape | None = None) -> Array:
    """Finite floats of the given shape, whether they came as an array, a list, a tensor or a generator.

    Example::

        probabilities = as_array(student.predict_proba(X), (len(X), None))   # any number of columns
    """
    name = label_of(value)
    room = BYTES_PER_NUMBER * math.prod(float(length or 1) for length in shape or ())
    try:
        numbers = numbers_in(copy_of(value, room), name).astype(float)
        if shape is not None:
            expect_shape(numbers.shape, shape, name)
        if not np.isfinite(numbers).all():
            raise not_finite(name)
    except Mistake as mistake:
        mistake.about = value
        raise
    return numbers


def as_number(value: Value) -> float:
    """One finite number.

    Example::

        assert as_number(student.accuracy) > 0.9, "The accuracy is too low."
    """
    return float(as_array(value, ()))


def as_text(value: Value) -> str:
    """A string.

    Example::

        assert as_text(student.answer).strip().lower() == "b"
    """
    copy = copy_of(value)
    if not isinstance(copy, str):
        raise wrong_type(value, copy, text("text"))
    return str(copy)


def as_items(value: Value, count: int | None = None) -> list[Value]:
    """The items of a list, a tuple, an array or a generator: `count` of them, if that is given.

    Example::

        X_train, X_test = as_items(student.split(X), 2)
    """
    copy = copy_of(value, BYTES_PER_NUMBER * (count or 0))
    items = items_in(copy)
    if items is None:
        raise wrong_type(value, copy, text("a sequence"))
    if len(items) > MOST_ITEMS if count is None else len(items) != count:
        mistake = wrong_count(label_of(value), len(items), f"≤ {MOST_ITEMS}" if count is None else count)
        mistake.about = value
        raise mistake
    return parts_of(value, items)


def items_in(copy: Any) -> Any:
    """Return the copy as something with a length and an order, or None if it is not a sequence."""
    if isinstance(copy, list | tuple):
        return copy
    if isinstance(copy, range | deque | set | frozenset):
        return deque(copy)
    array = _without_labels(without_tensors(copy))
    return array if isinstance(array, np.ndarray) and array.ndim and array.size >= len(array) else None


def numbers_in(copy: Any, name: str, kinds: str = "biuf") -> NDArray[Any]:
    """Return the copy as an array of its own dtype. `kinds` are the numpy kinds that count as numbers."""
    try:
        return np.asarray(_numbers(copy, name, kinds, is_whole=True))
    except ValueError:
        raise Mistake("wrong_shape", text("{name} gives rows of different lengths.", name=name)) from None


def _numbers(copy: Any, name: str, kinds: str, *, is_whole: bool = False) -> Any:
    """Return the copy as nested lists and arrays of numbers, or raise a Mistake.

    This must come before `np.asarray`, which would pad every string to the length of the longest.
    """
    if type(copy) is float:
        return copy
    if isinstance(copy, list | tuple | range | deque | set | frozenset):
        return [_numbers(item, name, kinds) for item in copy]
    if is_sparse(copy) and is_whole and np.prod(copy.shape, dtype=float) <= MOST_DENSE_ENTRIES:
        copy = copy.toarray()
    plain = _without_labels(without_tensors(copy))
    if isinstance(plain, np.ndarray | np.generic):
        if plain.dtype.kind in kinds:
            return plain
        if plain.dtype.kind == "O":
            return _numbers(plain.tolist(), name, kinds)
    elif isinstance(plain, int):
        if plain.bit_length() < 1000:
            return plain if plain.bit_length() < 64 else float(plain)
    elif isinstance(plain, Real) or type(plain).__name__ == "Decimal":
        return _as_float(plain)
    elif isinstance(plain, complex) and "c" in kinds:
        return plain
    elif type(plain).__name__ == "NAType":
        return np.nan
    raise wrong_type(None, copy, text("numbers"), name, is_whole=is_whole)


def _as_float(number: Any) -> float:
    try:
        return float(number)
    except (OverflowError, ValueError):
        return np.inf


def _without_labels(copy: Any) -> Any:
    return copy.to_numpy() if is_pandas(copy) and hasattr(copy, "shape") else copy


def is_pandas(copy: Any) -> bool:
    return type(copy).__module__.startswith("pandas")


def is_sparse(copy: Any) -> bool:
    return type(copy).__module__.startswith("scipy.sparse")


def expect_shape(shape: tuple[int, ...], wanted: Shape, name: str) -> None:
    if len(shape) != len(wanted) or any(
        size not in (None, got) for got, size in zip(shape, wanted, strict=True)
    ):
        raise Mistake("wrong_shape", gives_instead(name, shape_words(shape), shape_words(wanted)), SHAPE_HINT)


def not_finite(name: str) -> Mistake:
    return Mistake("not_finite", text("{name} gives NaN or infinity.", name=name), NOT_FINITE_HINT)


def wrong_count(name: str, got: int, wanted: object) -> Mistake:
    message = text("{name} gives {got} items where {wanted} are expected.", name=name, got=got, wanted=wanted)
    return Mistake("wrong_shape", message)


def gives_instead(name: str, got: object, wanted: object) -> Message:
    return text("{name} gives {got} where {wanted} is expected.", name=name, got=got, wanted=wanted)


def worst_difference(name: str, got: NDArray[Any], expected: NDArray[Any], excess: Any = None) -> Message:
    """Describe the element where `excess`, by default the difference, is largest."""
    excess = np.abs(got - expected) if excess is None else excess
    worst = np.unravel_index(np.argmax(excess), got.shape)
    shown, wanted = _formatted_apart(got[worst].item(), expected[worst].item())
    if not worst:
        return gives_instead(name, shown, wanted)
    index = [int(position) for position in worst]
    return text(
        "{name} gives {got} at {index}, where {expected} is expected.",
        name=name,
        index=index,
        got=shown,
        expected=wanted,
    )


def _formatted_apart(got: complex, wanted: complex) -> list[str]:
    """Format both numbers with six digits, or in full if they would then look the same."""
    short = [str(each) if isinstance(each, int) else f"{each:.6g}" for each in (got, wanted)]
    return short if short[0] != short[1] else [repr(got), repr(wanted)]


def shape_words(shape: Shape) -> Message:
    if not shape:
        return text("a single number")
    return text("shape {shape}", shape=str(tuple(shape)).replace("None", "n"))
