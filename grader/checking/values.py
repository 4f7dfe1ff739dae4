"""What student code returns, and the only ways to read it.

A `Value` cannot be indexed, compared or computed with. A check has to say what it expects, so an answer
of the wrong type or shape is the student's mistake and can never crash the check.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from grader.checking.mistakes import Mistake
from grader.model.messages import Message, shortened, text

Array = NDArray[np.float64]
# None stands for any length.
Shape = Sequence[int | None]
MOST_ITEMS = 100_000


@dataclass(frozen=True)
class Opaque:
    """An object that is not plain data, and stays in the kernel."""

    type_name: str


class Link(Protocol):
    def get(self, owner: "Value", name: str) -> "Value": ...
    def set(self, owner: "Value", name: str, value: object) -> None: ...
    def call(self, function: "Value", args: Sequence[object], kwargs: dict[str, object]) -> "Value": ...


@dataclass
class Facts:
    plain: Any
    # What the student calls it, for messages.
    label: str
    link: Link | None = None
    handle: int | None = None
    # Python for it, and the lines that have to run first.
    expression: str = ""
    script: list[str] = field(default_factory=list)


class Value:
    """Something of the student's. Call it, get or set its attributes, or read it with `as_array` and kin."""

    _facts: Facts

    def __init__(self, facts: Facts) -> None:
        object.__setattr__(self, "_facts", facts)

    def __call__(self, *args: object, **kwargs: object) -> "Value":
        return self._linked().call(self, args, kwargs)

    def __getattr__(self, name: str) -> "Value":
        if name.startswith("__"):
            raise AttributeError(name)
        return self._linked().get(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        self._linked().set(self, name, value)

    def __eq__(self, other: object) -> bool:
        raise TypeError("read a student's value with as_array, as_number, as_items or as_text first")

    def __bool__(self) -> bool:
        return self == True  # noqa: E712

    def _linked(self) -> Link:
        if self._facts.link is None:
            raise TypeError("only a whole answer can be called, not a part of one")
        return self._facts.link


def facts(value: Value) -> Facts:
    return value._facts


def as_array(value: Value, shape: Shape | None = None) -> Array:
    """Finite numbers of the given shape, whether they came as an array, a list, a tuple or a generator."""
    plain, name = _present(value), facts(value).label
    if not _is_numeric(plain):
        raise _wrong_type(value, text("numbers"))
    try:
        numbers = np.asarray(plain, dtype=float)
    except ValueError:
        raise Mistake(
            "wrong_shape", text("{name} gives rows of different lengths.", name=name), about=value
        ) from None
    if shape is not None and not _fits(numbers.shape, shape):
        message = text(
            "{name} gives {got} where {wanted} is expected.",
            name=name,
            got=_shape_words(numbers.shape),
            wanted=_shape_words(shape),
        )
        raise Mistake(
            "wrong_shape", message, "Print the shape after each step to see where it changes.", about=value
        )
    if not np.isfinite(numbers).all():
        hint = "Look for a division by zero, or the logarithm of zero or of a negative number."
        raise Mistake("not_finite", text("{name} gives NaN or infinity.", name=name), hint, about=value)
    return numbers


def as_number(value: Value) -> float:
    return float(as_array(value, ()))


def as_text(value: Value) -> str:
    plain = _present(value)
    if not isinstance(plain, str):
        raise _wrong_type(value, text("text"))
    return plain


def as_items(value: Value, count: int | None = None) -> list[Value]:
    """The items of a list, a tuple, an array or a generator."""
    plain = _present(value)
    if not (
        isinstance(plain, list) or (isinstance(plain, np.ndarray) and plain.ndim and plain.size >= len(plain))
    ):
        raise _wrong_type(value, text("a sequence"))
    if len(plain) > MOST_ITEMS if count is None else len(plain) != count:
        message = text(
            "{name} gives {got} items where {wanted} are expected.",
            name=facts(value).label,
            got=len(plain),
            wanted=f"≤ {MOST_ITEMS}" if count is None else count,
        )
        raise Mistake("wrong_shape", message, about=value)
    return [Value(replace(facts(value), plain=item, link=None, handle=None)) for item in plain]


def expect_close(
    value: Value, expected: ArrayLike, *suspects: tuple[ArrayLike, Mistake], tolerance: float = 1e-5
) -> None:
    """Fail unless `value` is `expected`. Each suspect pairs a wrong result with the mistake that gives it."""
    wanted = np.asarray(expected, dtype=float)
    got = as_array(value, wanted.shape)

    def matches(candidate: ArrayLike) -> bool:
        margin = tolerance * max(float(np.abs(wanted).max(initial=0)), 1e-3)
        return np.shape(candidate) == got.shape and bool(
            (np.abs(got - np.asarray(candidate)) <= margin).all()
        )

    if matches(wanted):
        return
    for wrong, mistake in suspects:
        if matches(wrong):
            mistake.about = value
            raise mistake
    raise Mistake(None, worst_difference(facts(value).label, got, wanted), about=value)


def worst_difference(name: str, got: Array, expected: Array) -> Message:
    worst = np.unravel_index(np.abs(got - expected).argmax(), got.shape)
    numbers = {"got": float(got[worst]), "expected": float(expected[worst])}
    if not worst:
        return text(
            "{name} gives {got} where {wanted} is expected.",
            name=name,
            got=numbers["got"],
            wanted=numbers["expected"],
        )
    index = [int(position) for position in worst]
    return text(
        "{name} gives {got} at {index}, where {expected} is expected.", name=name, index=index, **numbers
    )


def _is_numeric(plain: Any) -> bool:
    """Asked before numpy sees it, which would pad every string to the length of the longest."""
    if isinstance(plain, list):
        return all(map(_is_numeric, plain))
    if isinstance(plain, np.ndarray | np.generic):
        return plain.dtype.kind in "biuf"
    return isinstance(plain, float) or (isinstance(plain, int) and plain.bit_length() < 1000)


def _present(value: Value) -> Any:
    if facts(value).plain is None:
        message = text("{name} gives None.", name=facts(value).label)
        raise Mistake("returns_none", message, "Is a return statement missing or empty?", about=value)
    return facts(value).plain


def _wrong_type(value: Value, wanted: Message) -> Mistake:
    plain = facts(value).plain
    if isinstance(plain, list):
        plain = next((item for item in plain if item is None or isinstance(item, Opaque | str | dict)), plain)
    got = shortened(plain.type_name, 60) if isinstance(plain, Opaque) else type(plain).__name__
    message = text(
        "{name} gives a value of type {got}. Expected: {wanted}.",
        name=facts(value).label,
        got=got,
        wanted=wanted,
    )
    return Mistake("wrong_type", message, about=value)


def _fits(shape: tuple[int, ...], wanted: Shape) -> bool:
    return len(shape) == len(wanted) and all(
        size in (None, got) for got, size in zip(shape, wanted, strict=True)
    )


def _shape_words(shape: Shape) -> Message:
    return (
        text("shape {shape}", shape=str(tuple(shape)).replace("None", "n"))
        if shape
        else text("a single number")
    )
