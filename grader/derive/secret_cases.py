"""Make the pool of secret cases, and hold back the cases that would give a variable's value away."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from grader.checks.comparison import Comparison, is_table
from grader.derive import data, sizes
from grader.derive.checks.cases import Case, Path
from grader.derive.checks.differences import is_same
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.redrawing import fresh, with_letters_swapped, with_other_coefficients
from grader.derive.variations import identity

POOL_SIZE, MOST_DRAWS = 6, 12
# Whole numbers up to this one turn up everywhere, so that seeing one tells nothing.
COMMON_NUMBER = 20
Redraw = Callable[[Case, Generator], Case]


def secret_pool(
    base: Case, options: Collection[str], answered: Callable[[Case], Case | None], rng: Generator
) -> list[Case]:
    """Return cases like `base` whose answers cannot be told from its own, or none if there are none.

    Each kind of input is changed only if the safer kinds before it leave the answer as it was. `options` are the
    parameters whose text chooses what the code does, and `answered` gives None for a case that is unusable.
    """
    redraws: list[Redraw] = []
    for redraw in (_other_reals, _other_rows, _other_wholes, _texts_other_than(options), _other_counts):
        tried = [*redraws, redraw]
        pool = _drawn(base, tried, answered, rng)
        if pool and any(is_random(each) or not has_same_answers(each, base) for each in pool):
            return [replace(each, held_back=True, in_pool=True) for each in pool]
        # A kind of change that the solution refuses would spoil the kinds after it.
        redraws = tried if pool else redraws
    return []


def _drawn(
    base: Case, redraws: Sequence[Redraw], answered: Callable[[Case], Case | None], rng: Generator
) -> list[Case]:
    """Return new cases, of which at most two share an answer. So no three can be passed with one answer."""
    pool: list[Case] = []
    seen = {identity(base)}
    for draw in range(MOST_DRAWS):
        if len(pool) == POOL_SIZE or (draw == 3 and not pool):
            break
        case = replace(base, change="setting: secret" if _other_counts in redraws else "other values")
        with suppress(*data.UNUSUAL_DATA):
            for redraw in redraws:
                case = redraw(case, rng)
        if identity(case) not in seen:
            seen.add(identity(case))
            new = answered(case)
            if new and (is_random(new) or sum(has_same_answers(new, each) for each in pool) < 2):
                pool.append(new)
    return pool


def is_random(case: Case) -> bool:
    return any(step.chance for step in case.steps)


def has_same_answers(one: Case, other: Case) -> bool:
    return is_same([step.answer for step in one.steps], [step.answer for step in other.steps])


def _other_reals(case: Case, rng: Generator) -> Case:
    return with_other_coefficients(
        fresh(case, int(rng.integers(1 << 32))), rng.uniform(0.6, 0.95, 5).round(3).tolist()
    )


def _other_rows(case: Case, rng: Generator) -> Case:
    """Leave out about a quarter of the rows, the same ones wherever data has that many. Add some to a short table."""
    rows = sizes.rows_in(case)
    if rows <= 4:
        is_table_of_rows = rows > 1 and any(axis for _, axis in sizes.lengths_in(case))
        return sizes.with_lengths(case, {rows: rows + int(rng.integers(3, 9))}) if is_table_of_rows else case
    kept = np.sort(rng.permutation(rows)[int(rng.integers(1, 2 + rows // 4)) :])

    def picked(path: Path, value: Any) -> Any:
        return data.picked(value, 0, kept) if data.is_data(value) and len(value) == rows else value

    return data.changed(case, picked)


def _other_wholes(case: Case, rng: Generator) -> Case:
    """Stretch the whole numbers in arrays and lists. Their order, signs, zeros and repeats stay."""

    def stretched(path: Path, value: Any) -> Any:
        array = data.numbers_of(value, "i")
        if array is None or data.are_labels(array):
            return value
        levels, places = np.unique(np.abs(array), return_inverse=True)
        shifts = rng.integers(0, 4, len(levels)).cumsum()
        return data.of_same_type(value, array + np.sign(array) * shifts[places].reshape(array.shape))

    return data.changed(case, stretched)


def _texts_other_than(options: Collection[str]) -> Redraw:
    def other_texts(case: Case, rng: Generator) -> Case:
        return with_letters_swapped(case, options, rng)

    return other_texts


def _other_counts(case: Case, rng: Generator) -> Case:
    """Move each whole number over 1 by an even step, and not past another one or a length of the data.

    A large one only goes down, as a student's right code may be far slower than the solution.
    """
    lengths = set(sizes.lengths_in(case).values())
    old = sorted(sizes.counts_in(case) | lengths | {1})
    new = dict(zip(old, old, strict=True))
    for below, value, above in zip(old, old[1:], [*old[2:], np.inf], strict=False):
        if value > 1 and value not in lengths:
            steps = range(-2 * min(value // 4, 50), 2 + (8 if value < COMMON_NUMBER else 0), 2)
            new[value] = int(
                rng.choice([value + n for n in steps if new[below] < value + n < above] or [value])
            )
    return data.changed(case, lambda path, value: new[value] if type(value) is int else value)


def gives_away(case: Case, variables: Sequence[Case]) -> bool:
    """Return whether the case shows the right value of a variable. `variables` are the cases of those."""
    own = [leaf for _, leaf in leaves([[step.arguments, step.answer] for step in case.steps])]
    for variable in variables:
        if case.origin == variable.origin and not case.change:
            return True
        if any(_holds(leaf, secret) for secret in _telling_parts(variable) for leaf in own):
            return True
    return False


def _telling_parts(variable: Case) -> Iterator[Any]:
    """Yield the parts of a variable's value that a case would not hold by chance."""
    for _, leaf in leaves(variable.steps[-1].answer.get("result")):
        numbers = as_numbers(leaf)
        if numbers is None:
            is_telling = is_table(leaf) or bool(re.search(r"\w{4}", leaf if isinstance(leaf, str) else ""))
        else:
            is_telling = numbers.size > 2 or bool(((numbers % 1 != 0) | (abs(numbers) > COMMON_NUMBER)).any())
        if is_telling:
            yield leaf


def _holds(leaf: Any, secret: Any) -> bool:
    numbers, wanted = as_numbers(leaf), as_numbers(secret)
    if numbers is not None and wanted is not None and wanted.size == 1:
        return bool(np.isclose(numbers, wanted.item(), rtol=1e-9, atol=0).any())
    return type(leaf) is type(secret) and Comparison(1e-9).is_same(leaf, secret)
