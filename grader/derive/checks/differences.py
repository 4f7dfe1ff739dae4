"""Find the differences between an answer and the reference's, and say of what kind each one is.

`Comparison` decides whether two leaves are equal. This module adds what stored answers need: it skips their
private and random parts, and names the differences that `Leniency` may accept or ask about.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grader.checks.comparison import Comparison, is_table
from grader.checks.expectations import expect_same
from grader.checks.mistakes import Expected, Mistake
from grader.checks.readers import expect_shape, gives_instead, is_pandas, items_in, wrong_count
from grader.checks.values import Value, copy_of, label_of, value_of, wrong_type
from grader.derive.checks.arrangements import arrangement_of, question_about
from grader.derive.checks.cases import Path, Private, Varying
from grader.derive.checks.leniency import TOLERANCE, Difference, DifferenceKind, Leniency
from grader.derive.checks.parts import as_numbers, at, is_container, leaves, path_name
from grader.model.messages import Message, text
from grader.sandbox.guest.codec.arrays import is_tensor_copy

# A difference of up to this many tolerances is of the kind `rounding`.
ROUNDING = 20
# A number below this share of an answer's largest is what rounding left of a zero.
NOISE = {"float32": 1e-6, "float64": 1e-12}
# A student's way of computing may leave this many times as much.
STUDENT_NOISE = 1e3
TYPE_NAMES = {"b": "bool", "i": "int", "u": "int", "f": "float"}
SAVED_INDEX = "Unnamed: 0"
TO_PYTHON_NUMBER = text("Its method .item() gives a Python number.")


def expect_match(answer: Value, expected: Any, leniency: Leniency, *, may_hold_more: bool = False) -> None:
    """Raise a Mistake for the first difference that `leniency` does not accept."""
    finder = DifferenceFinder(answer, expected, leniency.tolerance, leniency.freedoms, may_hold_more)
    try:
        for difference in finder.differences():
            mistake = difference.mistake
            if mistake.about is None:
                mistake.about = answer
            if difference.question and mistake.expected is None:
                mistake.expected = Expected(expected)
            leniency.apply(difference)
    except Mistake as mistake:
        mistake.about = answer if mistake.about is None else mistake.about
        raise


def is_same(got: Any, expected: Any, tolerance: float = TOLERANCE) -> bool:
    """Return whether two of the reference's own values agree. Objects and private parts are skipped."""
    own, right = (
        {path: leaf for path, leaf in leaves(each) if not isinstance(leaf, Value | Private)}
        for each in (got, expected)
    )
    return own.keys() == right.keys() and all(
        _is_plainly_same(own[path], leaf, tolerance)
        or Comparison(tolerance).is_same(own[path], leaf)
        or (tolerance >= TOLERANCE and _is_noise(leaf, expected) and _is_noise(own[path], expected))
        for path, leaf in right.items()
    )


@dataclass(frozen=True, eq=False)
class DifferenceFinder:
    """Walks a student's answer beside the expected one."""

    answer: Value
    expected: Any
    tolerance: float = TOLERANCE
    # Which of `other_signs` and `other_order` to look for.
    freedoms: Collection[str] = ()
    # Whether its dicts may also hold entries of the student's own.
    may_hold_more: bool = False

    def differences(self) -> Iterator[Difference]:
        return self._in_part(copy_of(self.answer), self.expected, ())

    def _in_part(self, got: Any, expected: Any, path: Path) -> Iterator[Difference]:
        """Yield the differences or, if another arrangement of the same numbers accounts for them, one question."""
        if isinstance(expected, Private) or _is_plainly_same(got, expected, self.tolerance):
            return
        name = path_name(label_of(self.answer), path)
        found = list(_up_to_first_mistake(self._by_form(got, expected, path, name)))
        is_wrong = not all(each.kind or each.question for each in found)
        if is_wrong and (
            question := arrangement_of(got, expected, Comparison(self.tolerance), self.freedoms)
        ):
            found = [question_about(got, expected, name, question)]
        yield from found

    def _by_form(self, got: Any, expected: Any, path: Path, name: str) -> Iterator[Difference]:
        if isinstance(expected, Varying):
            yield from _in_random_part(got, expected, name)
        elif isinstance(expected, Mapping):
            yield from self._in_mapping(got, expected, path, name)
        elif is_container(expected):
            yield from self._in_sequence(got, expected, path, name)
        else:
            yield from self._in_leaf(got, expected, path, name)

    def _in_sequence(self, got: Any, expected: Any, path: Path, name: str) -> Iterator[Difference]:
        items = items_in(got)
        if items is None:
            yield Difference(None, wrong_type(None, got, text("a sequence"), name))
        elif len(items) != len(expected):
            yield Difference(None, wrong_count(name, len(items), len(expected)))
        else:
            for index, (item, right) in enumerate(zip(items, expected, strict=True)):
                yield from self._in_part(item, right, (*path, index))

    def _in_mapping(
        self, got: Any, expected: Mapping[Any, Any], path: Path, name: str
    ) -> Iterator[Difference]:
        if not isinstance(got, Mapping):
            yield Difference(None, wrong_type(None, got, "dict", name))
            return
        public = {key: value for key, value in expected.items() if not isinstance(value, Private)}
        if missing := _key_mistake([key for key in got if key in public], public, name):
            yield Difference(None, missing)
            return
        for key, value in public.items():
            yield from self._in_part(got[key], value, (*path, key))
        may_hold_more = self.may_hold_more or len(public) < len(expected)
        if not may_hold_more and (extra := _key_mistake(got, public, name)):
            yield Difference("extra_keys" if _is_record(got, expected) else None, extra)

    def _in_leaf(self, got: Any, expected: Any, path: Path, name: str) -> Iterator[Difference]:
        """Allow for other labels or another shape first, and then compare the values."""
        if is_table(got) and is_table(expected) and got.ndim == expected.ndim == 2:
            kept = without_saved_index(got), without_saved_index(expected)
            has_index = kept[0].shape != got.shape or kept[1].shape != expected.shape
            if has_index and (mistake := Comparison(self.tolerance).difference(got, expected, name)):
                if not Comparison().is_same(got.get(SAVED_INDEX, []), expected.get(SAVED_INDEX, [])):
                    yield Difference("saved_index", mistake)
                got, expected = kept
        numbers, right, as_stored = as_numbers(got), as_numbers(expected), expected
        is_real = right is not None and right.dtype.kind == "f"
        comparison = Comparison(self.tolerance if is_real or is_pandas(expected) else None)
        if is_pandas(expected):
            if mistake := comparison.difference(got, expected, name):
                unlabelled = replace(
                    comparison, labels_optional=True, row_labels=not _is_numbered(expected, got)
                )
                real = unlabelled.difference(got, expected, name)
                # Labels that would be accepted are never named as the mistake.
                if real is None or real.message != mistake.message:
                    yield Difference("other_labels", mistake)
                    comparison = unlabelled
                if real and comparison is unlabelled:
                    yield Difference(self._kind_of(got, expected, comparison, is_real=is_real), real)
                    return
        elif numbers is not None and right is not None:
            if _differ_only_in_unit_axes(numbers.shape, right.shape):
                yield from in_shape(numbers.shape, right.shape, name)
                expected = right = right.reshape(numbers.shape)
            if numbers.shape == right.shape and self._are_both_noise(numbers, right):
                return
        if comparison.is_same(got, expected):
            yield from _in_type(got, as_stored, name)
            return
        try:
            # This also looks for a name for the mistake, such as a flipped sign.
            expect_same(self._value_at(path, got, name), expected, tolerance=comparison.tolerance)
        except Mistake as mistake:
            yield Difference(self._kind_of(got, expected, comparison, is_real=is_real), mistake)

    def _kind_of(
        self, got: Any, expected: Any, comparison: Comparison, *, is_real: bool
    ) -> DifferenceKind | None:
        """Return the kind of the difference between two leaves whose values differ."""
        roughly = replace(comparison, tolerance=ROUNDING * self.tolerance)
        if is_real and roughly.is_same(got, expected):
            return "rounding"
        if is_real and "other_signs" in self.freedoms and _has_other_signs(got, expected, roughly):
            return "other_signs"
        if "other_order" in self.freedoms and replace(comparison, ordered=False).is_same(got, expected):
            return "other_order"
        return None

    def _are_both_noise(self, got: Any, expected: Any) -> bool:
        return _is_noise(expected, self.expected) and _is_noise(got, self.expected, STUDENT_NOISE)

    def _value_at(self, path: Path, got: Any, name: str) -> Value:
        """Return that part as a Value, in the kernel if possible, so that the student's snippet shows only it."""
        if isinstance(copy_of(self.answer), list | tuple | dict) or not path:
            with suppress(Mistake):
                found: Value = at(self.answer, path)
                return found
        return value_of(got, name)


def without_saved_index(table: Any) -> Any:
    """Drop the column that `to_csv` and `read_csv` make of the rows' numbers, or its entry in the columns' sums."""
    if not is_table(table) or SAVED_INDEX not in table:
        return table
    is_row_number = table.ndim == 1 or getattr(table[SAVED_INDEX], "dtype", None) == np.int64
    return table.drop(SAVED_INDEX, axis=table.ndim - 1) if is_row_number else table


def _in_random_part(got: Any, expected: Varying, name: str) -> Iterator[Difference]:
    if got is None or isinstance(got, Value):
        wanted = text("plain data") if expected.shape is None else text("numbers")
        yield Difference(None, wrong_type(None, got, wanted, name))
    elif (numbers := as_numbers(got)) is not None and expected.shape is not None:
        yield from in_shape(numbers.shape, expected.shape, name)


def in_shape(got: tuple[int, ...], expected: tuple[int, ...], name: str) -> Iterator[Difference]:
    try:
        expect_shape(got, expected, name)
    except Mistake as mistake:
        yield Difference("other_shape" if _differ_only_in_unit_axes(got, expected) else None, mistake)


def _in_type(got: Any, expected: Any, name: str) -> Iterator[Difference]:
    """Yield what still differs between two leaves whose values are equal."""
    if getattr(expected, "requires_grad", False) and not getattr(got, "requires_grad", False):
        message = text("{name} has the right values, but no gradient can flow back through it.", name=name)
        hint = "Look for .item(), .detach(), .numpy() or a new torch.tensor()."
        yield Difference(None, Mistake("detached", message, hint))
    numbers, right = as_numbers(got), as_numbers(expected)
    if numbers is None or right is None or not right.size:
        return
    if TYPE_NAMES[numbers.dtype.kind] != (wanted := TYPE_NAMES[right.dtype.kind]):
        mistake = wrong_type(None, numbers.dtype.type(0).item(), wanted, name)
        if numbers.ndim:
            mistake.message = _holds_other_type(name, TYPE_NAMES[numbers.dtype.kind], wanted)
        # A lone 0 for 0.0 is not worth anyone's attention.
        yield Difference("other_type", mistake, is_worth_a_note=bool(numbers.ndim))
    if type(expected) in (int, float) and hasattr(got, "shape") and not isinstance(got, np.generic):
        kind = "Tensor" if is_tensor_copy(got) else type(got).__name__
        mistake = Mistake(None, gives_instead(name, kind, type(expected).__name__), TO_PYTHON_NUMBER)
        yield Difference("array_for_number", mistake)
    if right.ndim and hasattr(got, "dtype") and hasattr(expected, "dtype") and numbers.dtype != right.dtype:
        mistake = Mistake(None, _holds_other_type(name, numbers.dtype.name, right.dtype.name))
        yield Difference("other_dtype", mistake, is_worth_a_note=TYPE_NAMES[numbers.dtype.kind] == wanted)


def _holds_other_type(name: str, got: str, wanted: str) -> Message:
    return text("{name} holds numbers of type {got}. Expected: {wanted}.", name=name, got=got, wanted=wanted)


def _up_to_first_mistake(differences: Iterator[Difference]) -> Iterator[Difference]:
    for difference in differences:
        yield difference
        if not (difference.kind or difference.question):
            return


def _key_mistake(got: Collection[Any], expected: Collection[Any], name: str) -> Mistake | None:
    return Comparison().difference(dict.fromkeys(got), dict.fromkeys(expected), name)


def _is_plainly_same(got: Any, expected: Any, tolerance: float) -> bool:
    """Make a quick test that most right answers pass. One that fails it may still be right."""
    if type(got) is not type(expected) or not isinstance(expected, np.ndarray | np.generic | float | list):
        return False
    own, right = as_numbers(got), as_numbers(expected)
    if is_tensor_copy(expected) or own is None or right is None:
        return False
    if (own.shape, own.dtype) != (right.shape, right.dtype):
        return False
    if right.dtype.kind != "f":
        return bool((own == right).all())
    is_close = np.abs(own - right) <= tolerance * np.abs(right)
    # Masks are often written with -1e4 or -1e9 in place of minus infinity.
    stands_for_infinity = own * np.sign(right) >= 1e4
    return bool(np.where(np.isinf(right), stands_for_infinity, is_close).all())


def _is_noise(value: Any, whole: Any, room: float = 1) -> bool:
    """Return whether `value` is only a rounded zero, beside the other numbers of the `whole` answer."""
    numbers = as_numbers(value)
    if numbers is None or numbers.dtype.kind != "f" or np.abs(numbers).max(initial=0) > 1e-3:
        return False
    arrays = [each for _, leaf in leaves(whole) if (each := as_numbers(leaf)) is not None]
    reals = [each for each in arrays if each.dtype.kind == "f" and each.size]
    share = max((NOISE.get(each.dtype.name, 0) for each in reals), default=0)
    largest = max((np.abs(each).max() for each in reals), default=0)
    return bool(np.abs(numbers).max(initial=0) < room * share * largest < np.inf)


def _differ_only_in_unit_axes(got: tuple[int, ...], expected: tuple[int, ...]) -> bool:
    """Return whether two shapes differ, and only by axes of length 1, as (1, D) and (D,) do."""
    lengths = [[length for length in shape if length != 1] for shape in (got, expected)]
    return got != expected and lengths[0] == lengths[1] and len(got) <= max(2, len(expected))


def _has_other_signs(got: Any, expected: Any, comparison: Comparison) -> bool:
    """Return whether flipping whole rows, or whole columns, makes the two equal."""
    own, right = as_numbers(got), as_numbers(expected)
    if own is None or own.shape != right.shape or not own.ndim or not np.isfinite(right).all():
        return False
    signs = (np.sign((own * right).sum(axis, keepdims=True)) for axis in range(own.ndim))
    return any(comparison.is_same(own * each, right) for each in signs)


def _is_numbered(*tables: Any) -> bool:
    """Return whether the row labels are mere numbers: all integers, and 0, 1, 2... in one of the tables."""
    indexes = [table.index for table in tables if is_table(table)]
    return all(each.dtype.kind in "iu" for each in indexes) and any(
        each.tolist() == list(range(len(each))) and each.name is None for each in indexes
    )


def _is_record(got: Mapping[Any, Any], expected: Mapping[Any, Any]) -> bool:
    """Return whether these are dicts of named results. In counts or a vocabulary, the keys are the answer."""
    has_names = all(isinstance(key, str) and key.isidentifier() for key in got)
    return has_names and any(np.ndim(as_numbers(value)) for value in expected.values())
