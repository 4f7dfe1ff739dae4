"""Holds one part of a student's answer to the reference's, leaf by leaf."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks.comparison import Comparison
from grader.checks.expectations import expect_same
from grader.checks.mistakes import Mistake
from grader.checks.readers import expect_shape, is_pandas, items_in, numbers_in, wrong_count
from grader.checks.values import Value, copy_of, label_of, value_of, wrong_type
from grader.derive.checks.cases import Path, Private, Varying
from grader.derive.checks.leniency import ROUNDING, Leniency
from grader.derive.checks.parts import at, is_container, leaves, spelled
from grader.model.messages import text
from grader.sandbox.guest.codec.arrays import is_tensor_copy

# Beside the largest number of an answer, a gradient this small is the rounding of a zero.
NOISE = {"float32": 1e-6, "float64": 1e-12}


def expect_match(answer: Value, expected: Any, taste: Leniency, *, may_hold_more: bool = False) -> None:
    """`may_hold_more` is for a dict in which the author may also keep things of their own."""
    try:
        _AnswerMatcher(answer, expected, taste, may_hold_more).match(copy_of(answer), expected, ())
    except Mistake as mistake:
        mistake.about = answer if mistake.about is None else mistake.about
        raise


def as_numbers(value: Any) -> Any:
    """An array, or None if `value` is not numbers."""
    try:
        return numbers_in(value, "")
    except Mistake:
        return None


def is_plainly_same(got: Any, expected: Any, tolerance: float) -> bool:
    """A quick test that most right answers pass. One that does not may still be right."""
    if type(got) is not type(expected) or not isinstance(expected, np.ndarray | np.generic | float | list):
        return False
    own, right = as_numbers(got), as_numbers(expected)
    if (
        is_tensor_copy(expected)
        or own is None
        or right is None
        or (own.shape, own.dtype) != (right.shape, right.dtype)
    ):
        return False
    return bool(
        (np.abs(own - right) <= tolerance * np.abs(right) if right.dtype.kind == "f" else own == right).all()
    )


def is_noise(value: Any, whole: Any, room: float = 1) -> bool:
    """Whether `value` is only the rounding of a zero, beside the other numbers of the `whole` answer."""
    numbers = as_numbers(value)
    if numbers is None or numbers.dtype.kind != "f" or np.abs(numbers).max(initial=0) > 1e-3:
        return False
    arrays = [each for _, leaf in leaves(whole) if (each := as_numbers(leaf)) is not None]
    reals = [each for each in arrays if each.dtype.kind == "f" and each.size]
    share = max((NOISE.get(each.dtype.name, 0) for each in reals), default=0)
    largest = max((np.abs(each).max() for each in reals), default=0)
    return bool(np.abs(numbers).max(initial=0) < room * share * largest < np.inf)


class _AnswerMatcher:
    def __init__(self, answer: Value, whole: Any, taste: Leniency, may_hold_more: bool) -> None:
        self._answer = answer
        self._whole = whole
        self._taste = taste
        self._may_hold_more = may_hold_more

    def match(self, got: Any, expected: Any, path: Path) -> None:
        name = spelled(label_of(self._answer), path)
        if isinstance(expected, Private) or is_plainly_same(got, expected, self._taste.tolerance):
            return
        if isinstance(expected, Varying):
            self._outline(got, expected, name)
        elif isinstance(expected, Mapping):
            self._mapping(got, expected, path, name)
        elif is_container(expected):
            items = items_in(got)
            if items is None:
                raise wrong_type(None, got, text("a sequence"), name)
            if len(items) != len(expected):
                raise wrong_count(name, len(items), len(expected))
            for index, pair in enumerate(zip(items, expected, strict=True)):
                self.match(*pair, (*path, index))
        else:
            self._leaf(got, expected, path, name)

    def _outline(self, got: Any, expected: Varying, name: str) -> None:
        numbers = as_numbers(got)
        if got is None or isinstance(got, Value):
            raise wrong_type(None, got, text("plain data"), name)
        if numbers is not None and expected.shape is not None:
            self._shape(numbers.shape, expected.shape, name)

    def _mapping(self, got: Any, expected: Mapping[Any, Any], path: Path, name: str) -> None:
        if not isinstance(got, Mapping):
            raise wrong_type(None, got, "dict", name)
        public = {key: value for key, value in expected.items() if not isinstance(value, Private)}
        same_keys = Comparison().expect
        same_keys(dict.fromkeys(key for key in got if key in public), dict.fromkeys(public), name)
        for key, value in public.items():
            self.match(got[key], value, (*path, key))
        if len(public) == len(expected) and not self._may_hold_more:
            try:
                same_keys(dict.fromkeys(got), dict.fromkeys(public), name)
            except Mistake as difference:
                # In a table of counts or a vocabulary, the keys are the answer.
                if all(isinstance(key, str) and key.isidentifier() for key in got) and _is_record(expected):
                    self._taste.differs("extra_keys", difference)
                else:
                    raise

    def _leaf(self, got: Any, expected: Any, path: Path, name: str) -> None:
        numbers, right, as_recorded = as_numbers(got), as_numbers(expected), expected
        is_real = right is not None and right.dtype.kind == "f"
        comparison = Comparison(self._taste.tolerance if is_real or is_pandas(expected) else None)
        if is_pandas(expected) and not comparison.is_same(got, expected):
            comparison = self._without_labels(got, expected, comparison, name)
        elif numbers is not None and right is not None and not is_pandas(expected):
            if numbers.shape != right.shape and _is_squeezed(numbers.shape, right.shape):
                self._shape(numbers.shape, right.shape, name)
                expected = right = right.reshape(numbers.shape)
            if (
                is_real
                and numbers.shape == right.shape
                and is_noise(right, self._whole)
                and is_noise(numbers, self._whole, 1e3)
            ):
                return
        if comparison.is_same(got, expected):
            self._type(got, as_recorded, numbers, right, name)
            return
        try:
            expect_same(self._value_at(path, got, name), expected, tolerance=comparison.tolerance)
        except Mistake as difference:
            near = replace(comparison, tolerance=ROUNDING * self._taste.tolerance)
            if is_real and near.is_same(got, expected):
                self._taste.differs("rounding", difference)
            elif "other_signs" in self._taste.freedoms and is_real and _has_other_signs(numbers, right, near):
                self._taste.differs("other_signs", difference)
            elif "other_order" in self._taste.freedoms and replace(comparison, ordered=False).is_same(
                got, expected
            ):
                self._taste.differs("other_order", difference)
            else:
                raise

    def _without_labels(self, got: Any, expected: Any, strict: Comparison, name: str) -> Comparison:
        """An array for a table, or rows that are only numbered in another way."""
        loose = replace(strict, labels_optional=True, row_labels=not _is_numbered(expected, got))
        if not loose.is_same(got, expected):
            return strict
        try:
            strict.expect(got, expected, name)
        except Mistake as difference:
            self._taste.differs("other_labels", difference)
        return loose

    def _shape(self, got: tuple[int, ...], expected: tuple[int, ...], name: str) -> None:
        try:
            expect_shape(got, expected, name)
        except Mistake as difference:
            if not _is_squeezed(got, expected):
                raise
            self._taste.differs("other_shape", difference)

    def _type(self, got: Any, expected: Any, numbers: Any, right: Any, name: str) -> None:
        if getattr(expected, "requires_grad", False) and not getattr(got, "requires_grad", False):
            message = text(
                "{name} has the right values, but no gradient can flow back through it.", name=name
            )
            raise Mistake(
                "detached", message, "Look for .item(), .detach(), .numpy() or a new torch.tensor()."
            )
        if numbers is None or right is None or not right.size:
            return
        kinds = [each.dtype.kind.replace("u", "i") for each in (numbers, right)]
        # A lone 0 for 0.0 is not worth anyone's attention, unless the teacher has said so.
        if kinds[0] != kinds[1] and (right.ndim or self._taste.rejects("other_type")):
            words = [{"b": "bool", "i": "int", "f": "float"}[kind] for kind in kinds]
            self._taste.differs("other_type", wrong_type(None, numbers.dtype.type(0).item(), words[1], name))

    def _value_at(self, path: Path, got: Any, name: str) -> Value:
        """In the kernel where that can be done, so that the student's snippet shows just that part."""
        if isinstance(copy_of(self._answer), list | tuple | dict) or not path:
            with suppress(Mistake):
                found: Value = at(self._answer, path)
                return found
        return value_of(got, name)


def _is_squeezed(got: tuple[int, ...], expected: tuple[int, ...]) -> bool:
    """Whether they differ only by axes of length 1, as (1, D) and (D,) do."""
    lengths = [[length for length in shape if length != 1] for shape in (got, expected)]
    return lengths[0] == lengths[1] and len(got) <= max(2, len(expected))


def _has_other_signs(got: Any, expected: Any, comparison: Comparison) -> bool:
    if got is None or got.shape != expected.shape or not got.ndim:
        return False
    signs = (np.sign((got * expected).sum(axis, keepdims=True)) for axis in range(got.ndim))
    return any(comparison.is_same(got * each, expected) for each in signs)


def _is_numbered(*tables: Any) -> bool:
    indexes = [table.index for table in tables if is_pandas(table) and hasattr(table, "iloc")]
    return all(each.dtype.kind in "iu" for each in indexes) and any(
        each.tolist() == list(range(len(each))) and each.name is None for each in indexes
    )


def _is_record(mapping: Mapping[Any, Any]) -> bool:
    return any(np.ndim(as_numbers(value)) for value in mapping.values())
