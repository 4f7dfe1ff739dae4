"""Recognise the right numbers in another arrangement, which may or may not be what the task allows."""

import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from grader.checks.comparison import Comparison
from grader.checks.mistakes import Mistake
from grader.derive.checks.leniency import Difference
from grader.derive.checks.parts import as_numbers, leaves
from grader.model.messages import Message, joined, text

# By the id of the question. cases.json lists those that a task leaves open among its `freedoms`.
ARRANGEMENTS: dict[str, Message] = {
    "other_numbering": text("It has the same groups as the solution, numbered in another way."),
    "other_layout": text("It has the same numbers as the solution, laid out in another way."),
    "other_parts": text("It has fewer or more parts than the solution, and those that both have agree."),
}
MOST_AXES = 4


def arrangement_of(got: Any, expected: Any, comparison: Comparison, freedoms: Collection[str]) -> str:
    """Return which of `freedoms` accounts for all that differs between two values, or ""."""
    tests = {
        "other_numbering": _is_renumbered,
        "other_layout": _is_laid_out_otherwise,
        "other_parts": _shares_parts,
    }
    return next((name for name in tests if name in freedoms and tests[name](got, expected, comparison)), "")


def question_about(got: Any, expected: Any, name: str, question: str) -> Difference:
    """Return the difference between two values that `question` accounts for."""
    mistake = Mistake(
        question, joined([text("{name} differs from the solution.", name=name), ARRANGEMENTS[question]])
    )
    mistake.differences.append((got, expected, name))
    return Difference(None, mistake, question=question)


def _is_renumbered(got: Any, expected: Any, comparison: Comparison) -> bool:
    """Return whether only the numbers of groups differ, or the order of rows or columns that stand for groups."""
    own, right = as_numbers(got), as_numbers(expected)
    if own is None or right is None or own.shape != right.shape or own.ndim not in (1, 2) or not own.size:
        return False
    columns = zip(own.reshape(len(own), -1).T, right.reshape(len(own), -1).T, strict=True)
    if all(comparison.is_same(*pair) or _are_same_groups(*pair) for pair in columns):
        return True
    # Labels in another order are other groups.
    if own.ndim == 1 and _are_labels(right) and right.max() < len(set(right.tolist())):
        return False
    unordered = replace(comparison, ordered=False)
    return unordered.is_same(own, right) or unordered.is_same(own.T, right.T)


def _are_same_groups(own: Any, right: Any) -> bool:
    counts = {len(set(each)) for each in (own.tolist(), right.tolist(), zip(own, right, strict=True))}
    return _are_labels(own) and _are_labels(right) and len(counts) == 1 and counts != {1}


def _are_labels(numbers: Any) -> bool:
    return bool((numbers % 1 == 0).all()) and len(set(numbers.tolist())) < len(numbers)


def _is_laid_out_otherwise(got: Any, expected: Any, comparison: Comparison) -> bool:
    """Return whether it has its axes in another order, or the same run of numbers in another shape or nesting."""
    own, right = as_numbers(got), as_numbers(expected)
    if own is not None and right is not None:
        # In the same shape, a transposed answer is far more often a wrong product than a choice.
        # An array that has lost an axis has lost its rows.
        if own.shape == right.shape or own.ndim < right.ndim:
            return False
        orders = itertools.permutations(range(own.ndim)) if own.ndim <= MOST_AXES else ()
        if any(comparison.is_same(own.transpose(order), right) for order in orders):
            return True
    elif isinstance(got, dict) == isinstance(expected, dict) and _shapes(got) == _shapes(expected):
        return False
    if isinstance(got, dict) and isinstance(expected, dict):
        return False
    own, right = _flattened(got), _flattened(expected)
    return own is not None and right is not None and right.size > 1 and comparison.is_same(own, right)


def _shapes(value: Any) -> list[tuple[int, ...]]:
    return [np.shape(as_numbers(leaf)) for _, leaf in leaves(value)]


def _flattened(value: Any) -> Any:
    arrays = [as_numbers(leaf) for _, leaf in leaves(value)]
    is_numeric = arrays and all(each is not None for each in arrays)
    return np.concatenate([each.ravel() for each in arrays]) if is_numeric else None


def _shares_parts(got: Any, expected: Any, comparison: Comparison) -> bool:
    """Return whether one of the two is a tuple, and the other is one of its items or its start."""
    if isinstance(got, tuple) and isinstance(expected, tuple):
        count = min(len(got), len(expected))
        return len(got) != len(expected) and count > 0 and comparison.is_same(got[:count], expected[:count])
    if isinstance(expected, tuple):
        return got is not None and any(comparison.is_same(got, each) for each in expected)
    return isinstance(got, tuple) and any(comparison.is_same(each, expected) for each in got)
