"""Say how wrong numbers are related to the right ones: by a sign, a factor, a shift, a transposition, an axis.

Each sentence states only what holds of these numbers. Its hint suggests the usual cause.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.checks.comparison import Comparison
from grader.checks.mistakes import MaybeRounding, Mistake
from grader.checks.readers import numbers_in
from grader.model.messages import joined, text

Array = NDArray[np.float64]
# A relation that fewer different numbers satisfy may be chance. Any one number is a multiple of any other.
ENOUGH_NUMBERS = 3
MOST_NUMBERS = 10**6
SUM_OR_MEAN = text("Read again whether the task asks for a sum or a mean.")
CHECK_BOUNDS = text("Check where each range and each slice starts and ends.")


def related(difference: Mistake, comparison: Comparison, sizes: Collection[int]) -> Mistake:
    """Return a mistake that says more than `difference`, if one holds. `sizes` are the arguments' lengths."""
    if difference.id not in (None, "wrong_shape") or isinstance(difference, MaybeRounding):
        return difference
    # What holds of the whole answer says more than what holds of a part.
    for *copies, name in reversed(difference.differences):
        try:
            got, expected = (numbers_in(each, name).astype(float) for each in copies)
        except Mistake:
            continue
        if not all(0 < each.size <= MOST_NUMBERS and np.isfinite(each).all() for each in (got, expected)):
            continue
        relations = _Relations(got, expected, name, comparison)
        holding = relations.of_values(sizes) if got.shape == expected.shape else relations.of_shapes()
        if found := next(holding, None):
            mistake = Mistake(found.id, joined([difference.message, found.message]), found.hint)
            mistake.differences = difference.differences
            # Of a single number, "too large by 1" tells the right value.
            mistake.relation = found.message if expected.size > 1 else None
            return mistake
    return difference


class _Relations:
    """Each `of_` method yields the relations that hold between the two arrays, the most telling first."""

    def __init__(self, got: Array, expected: Array, name: str, comparison: Comparison) -> None:
        self._got, self._expected, self._name, self._is_same = got, expected, name, comparison.is_same
        self._has_order = comparison.ordered
        # Whether there are enough different numbers to rule out chance.
        self._is_varied = len(np.unique(expected[expected != 0])) >= ENOUGH_NUMBERS

    def _answer_is(self, wrong: Any) -> bool:
        return bool(np.isfinite(wrong).all()) and self._is_same(self._got, wrong)

    def of_values(self, sizes: Collection[int]) -> Iterator[Mistake]:
        got, expected, name = self._got, self._expected, self._name
        if self._answer_is(-expected):
            yield Mistake("sign_flipped", text("{what} has the opposite sign.", what=name))
        yield from self._of_factor(sizes)
        shift = float((got - expected).mean())
        is_whole = all((each == each.round()).all() for each in (got, expected))
        if abs(shift) == 1 and (is_whole or self._is_varied) and self._answer_is(expected + shift):
            sentence = "{what} is too large by 1." if shift > 0 else "{what} is too small by 1."
            hint = "Check what counts from 0 and what from 1, and whether the last item is included."
            yield Mistake("off_by_one", text(sentence, what=name), hint)
        if self._is_varied:
            yield from self._of_many_values(shift)

    def _of_factor(self, sizes: Collection[int]) -> Iterator[Mistake]:
        got, expected, name = self._got, self._expected, self._name
        largest = np.abs(expected).argmax()
        factor = float(got.flat[largest] / expected.flat[largest]) if expected.any() else 0
        if not factor or abs(factor - 1) < 0.01 or not self._answer_is(factor * expected):
            return
        # With two rows, a sum cannot be told from a lost factor of 2.
        for size in sorted(size for size in sizes if size > 2):
            if self._answer_is(expected * size):
                sentence = "{what} is {size} times what it should be, and {size} is a size of the input."
                yield Mistake("wrong_scale", text(sentence, what=name, size=size), SUM_OR_MEAN)
            if self._answer_is(expected / size):
                sentence = "{what} is the right answer divided by {size}, which is a size of the input."
                yield Mistake("wrong_scale", text(sentence, what=name, size=size), SUM_OR_MEAN)
        if self._is_varied:
            message = text(
                "{what} is {factor} times what it should be.", what=name, factor=float(f"{factor:.4g}")
            )
            yield Mistake(
                "wrong_scale",
                message,
                "Look for a constant factor, a lost sign, or a sum mixed up with a mean.",
            )

    def _of_many_values(self, shift: float) -> Iterator[Mistake]:
        got, expected, name = self._got, self._expected, self._name
        if expected.ndim == 2 and self._answer_is(expected.T):
            yield Mistake("transposed", text("{what} is the right answer, transposed.", what=name))
        if self._answer_is(expected + shift):
            message = text(
                "Every number in {what} is off by {shift}.", what=name, shift=float(f"{shift:.4g}")
            )
            yield Mistake(
                "shifted", message, "Look for a term that is added or subtracted, or that is left out."
            )
        if self._answer_is(np.abs(expected)):
            yield Mistake("sign_lost", text("{what} is right, apart from its lost minus signs.", what=name))
        if self._answer_is(expected**2):
            yield Mistake("squared", text("{what} is the square of the right answer.", what=name))
        if self._answer_is(np.sqrt(np.where(expected >= 0, expected, np.nan))):
            yield Mistake("root_taken", text("{what} is the square root of the right answer.", what=name))
        if got.any() and any(
            self._answer_is(rounded(expected)) for rounded in (np.trunc, np.floor, np.round)
        ):
            hint = "Look for // in place of /, int() or round(), or an array of integers."
            yield Mistake(
                "rounded", text("{what} is the right answer, rounded to whole numbers.", what=name), hint
            )
        if self._is_same(np.sort(got, axis=None), np.sort(expected, axis=None)):
            yield Mistake("wrong_order", text("{what} holds the right numbers in another order.", what=name))
        if self._has_order and len(got) > ENOUGH_NUMBERS:
            yield from self._of_ends()

    def _of_ends(self) -> Iterator[Mistake]:
        got, expected, name = self._got, self._expected, self._name
        if self._is_same(got[1:], expected[:-1]) or self._is_same(got[:-1], expected[1:]):
            yield Mistake(
                "off_by_one", text("The items of {what} are shifted by one place.", what=name), CHECK_BOUNDS
            )
        if self._is_same(got[1:], expected[1:]):
            yield Mistake(
                "first_item_wrong", text("Only the first item of {what} is wrong.", what=name), CHECK_BOUNDS
            )
        if self._is_same(got[:-1], expected[:-1]):
            yield Mistake(
                "last_item_wrong", text("Only the last item of {what} is wrong.", what=name), CHECK_BOUNDS
            )

    def of_shapes(self) -> Iterator[Mistake]:
        """Compare arrays of different shapes. Every such mistake keeps the id `wrong_shape`."""
        got, expected = self._got, self._expected
        if got.squeeze().shape == expected.squeeze().shape and self._is_same(got.ravel(), expected.ravel()):
            hint = "Look at keepdims, reshape and indexing, which add or drop an axis of length 1."
            yield Mistake("wrong_shape", "The numbers are right.", hint)
        if self._is_varied and self._answer_is(expected.T):
            yield Mistake("wrong_shape", "It is the right answer, transposed.")
        if self._is_varied and got.size == expected.size and self._is_same(got.ravel(), expected.ravel()):
            yield Mistake("wrong_shape", "The numbers are right.")
        hint = "Check the axis of each sum and mean."
        if _is_reduced(expected, got, self._is_same):
            yield Mistake("wrong_shape", "It is the right answer, summed or averaged once too often.", hint)
        if _is_reduced(got, expected, self._is_same):
            yield Mistake("wrong_shape", "One more sum or mean would make it right.", hint)
        if self._has_order and got.ndim and expected.ndim and min(len(got), len(expected)) > 1:
            if any(map(self._answer_is, (expected[1:], expected[:-1]))):
                yield Mistake(
                    "wrong_shape", "One item at an end is lost, and the rest are right.", CHECK_BOUNDS
                )
            if any(self._is_same(each, expected) for each in (got[1:], got[:-1])):
                yield Mistake(
                    "wrong_shape", "One item at an end is extra, and the rest are right.", CHECK_BOUNDS
                )


def _is_reduced(whole: Array, reduced: Array, is_same: Callable[[Any, Any], bool]) -> bool:
    """Whether `reduced` is a sum or a mean of `whole`, along one axis or all."""
    axes = [None, *range(whole.ndim)] if whole.size > reduced.size and reduced.any() else []
    return any(
        is_same(way(whole, axis=axis).squeeze(), reduced.squeeze())
        for axis in axes
        for way in (np.sum, np.mean)
    )
