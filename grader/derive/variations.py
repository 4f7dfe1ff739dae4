"""Vary a recorded call's data and history. Not all that the reference accepts is fair to ask, so each says how sure it is."""

import ast
import json
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive import data, sizes
from grader.derive.checks.cases import Case, Fairness, Made, Named, Path, Scaled, Source, Step, encoded
from grader.derive.reading import MarkedSolution
from grader.derive.redrawing import fresh, with_other_coefficients
from grader.derive.tasks import TaskCode
from grader.derive.text_rules import SAME_DTYPE
from grader.gradients.inputs import is_tensor
from grader.sandbox.guest.codec.arrays import is_tensor_copy

FACTORS = (0.7, 1.3, 0.45, 0.85, 1.6)
# A solution that calls one of these functions of a library expects negative numbers.
ABOUT_SIGNS = ("abs", "absolute", "fabs", "sign", "relu")


class Variation(NamedTuple):
    # Its kind, and perhaps a colon and details.
    change: str
    # The first that the reference accepts is used.
    ways: Sequence[Case]
    fairness: Fairness = "fair"
    # What must hold of the reference's answer: that it is not the base's, or that it is no longer random.
    must: Literal["differ", "be exact"] | None = None


def identity(case: Case) -> str:
    """Return a key that is the same for two cases that make the same calls."""
    calls = (step for step in case.steps if step.action != "weights")
    steps = [Step(step.action, step.target, step.name, step.arguments, step.positional) for step in calls]
    return json.dumps(encoded(Case("", steps)))


def other_values(case: Case, recorded: Sequence[Case]) -> Variation:
    """A whole number is taken for a fraction if its parameter is one in any `recorded` call."""
    values = (pair for each in recorded for pair in data.values_in(each))
    fractional = {data.name_of(path) for path, value in values if isinstance(value, float) and value % 1}
    case = data.changed(
        case,
        lambda path, value: (
            float(value) if type(value) is int and data.name_of(path) in fractional else value
        ),
    )
    redrawn = [fresh(each, 1) for each in (_as_fractions(case, _are_measurements), case)]
    return Variation(
        "other values", [way for each in redrawn for way in (with_other_coefficients(each, FACTORS), each)]
    )


def larger(case: Case) -> Variation:
    return Variation("size: larger", [fresh(sizes.larger(case), 9)])


def of_values(case: Case, task: TaskCode, marked: MarkedSolution) -> Iterator[Variation]:
    def another_function(path: Path, value: Any) -> Any:
        is_given = isinstance(value, Source) or (
            isinstance(value, Named) and marked.given_function(value.name)
        )
        return Scaled(value, 0.6) if is_given else value

    yield Variation("exact zeros", [data.changed(case, _with_a_zero)])
    yield Variation("repeated rows", [_with_rows_repeated(case, every=False)])
    yield Variation("another function", [data.changed(case, another_function)])
    linked = data.linked_paths(case)
    called = (node.func for node in task.answer if isinstance(node, ast.Call))
    expects_signs = any(getattr(each, "attr", getattr(each, "id", "")) in ABOUT_SIGNS for each in called)
    for path, value in data.values_in(case):
        array = data.reals_in(value)
        if array is not None and path not in linked and not array.min() < 0 < array.max() and np.ptp(array):
            may_be_probabilities = 0 <= array.min() <= array.max() <= 1
            fairness: Fairness = "bold" if may_be_probabilities else "fair" if expects_signs else "doubtful"
            yield Variation(f"both signs: {data.name_of(path)}", [_with_both_signs(case, array)], fairness)
    fractions = _as_fractions(case, lambda array: not data.are_labels(array))
    if identity(fractions) != identity(case):
        yield Variation("fractions", [fresh(fractions, 2)], "doubtful")
    keeps_dtype = re.search(SAME_DTYPE, " ".join(ast.unparse(task.node).split()))
    yield Variation(
        "another dtype", [data.changed(case, _with_other_precision)], "fair" if keeps_dtype else "bold"
    )


def of_sizes(case: Case, varying: Collection[int]) -> Iterator[Variation]:
    """`varying` are the lengths of the axes that differ among the teacher's own calls."""
    lengths, rows = sizes.lengths_in(case), sizes.rows_in(case)
    # A short vector may be a point.
    may_be_point = rows <= 4 and all(axis == 0 for _, axis in lengths)
    free = list(dict.fromkeys(each for each in (*([] if may_be_point else [rows]), *varying) if each > 1))[:2]
    for length in free:
        yield Variation("size: more rows", [fresh(each, 5) for each in sizes.lengthened(case, length)])
    for count in sorted(
        each for each in sizes.counts_in(case) if rows in free and 1 < each < rows and rows % each
    )[-2:]:
        yield Variation(
            f"size: rows divisible by {count}",
            [fresh(each, 3) for each in sizes.lengthened(case, rows, count)],
        )
    for ways in sizes.not_square(case):
        yield Variation("size: not square", [fresh(each, 6) for each in ways])
    for length in [each for each in dict.fromkeys(lengths.values()) if each > 1 and each not in free][:2]:
        ways = [fresh(each, 4) for each in sizes.lengthened(case, length)]
        yield Variation(
            f"columns: more than {length}", ways, "bold" if length == 2 or may_be_point else "doubtful"
        )
    if rows in free:
        yield Variation("one row", [sizes.with_lengths(case, {rows: 1})], "bold")


def of_state(case: Case) -> Iterator[Variation]:
    """Vary what happened before the call. `case` has its answers, which tell what the call leaves behind."""
    last, number = case.steps[-1], len(case.steps) - 1
    is_method = isinstance(last.target, Made)
    changes_weights = any(part.startswith("weights ") for part in last.expected)
    carried = {
        name: Made(number, argument=name)
        for name, value in last.arguments.items()
        if isinstance(value, dict) and not last.keeps_arguments
    }
    if last.action != "call" or not (is_method or carried or changes_weights):
        return
    unset = [step for step in case.steps if step.action != "set"]
    are_sets_last = all(step.action == "set" for step in case.steps[len(unset) - 1 : -1])
    if len(unset) < len(case.steps) and are_sets_last:
        yield Variation("a fresh object", [replace(case, steps=unset)])
    if is_method and not last.name and last.chance:
        yield Variation("in eval mode", [_with_steps_before_last(case, [Step("call", last.target, "eval")])])
    *earlier, again = fresh(case, 8).steps
    # A layer's backward follows its own forward.
    earlier = [step for step in earlier if step.action == "call" and is_method and step.target == last.target]
    second = replace(again, arguments=again.arguments | carried)
    yield Variation("a second call", [replace(case, steps=[*case.steps, *earlier, second])])
    if is_method and last.chance:
        yield from _of_random_training(case)


def _of_random_training(case: Case) -> Iterator[Variation]:
    """Vary a random method, such as a `fit` that shuffles, by starting it from the attributes that it left."""
    last = case.steps[-1]
    state = [
        Step("set", last.target, part.removeprefix("attribute "), {"value": value})
        for part, value in last.answer.items()
        if part.startswith("attribute ")
    ]
    if not state or data.has_marks([each.arguments for each in state]):
        return
    resumed = _with_steps_before_last(case, state)
    yield Variation("from where a first call ended", [resumed])
    # Neither of these depends on the order in which rows are drawn.
    yield Variation("all rows alike", [_with_rows_repeated(resumed, every=True)])
    counts = [path for path, value in data.values_in(resumed) if type(value) is int]
    ways = [with_setting(resumed, [path], sizes.rows_in(resumed)) for path in counts]
    yield Variation("setting: one batch", ways, must="be exact")


def _with_steps_before_last(case: Case, steps: Sequence[Step]) -> Case:
    return replace(case, steps=[*case.steps[:-1], *steps, case.steps[-1]])


def with_setting(case: Case, paths: Collection[Path], value: Any) -> Case:
    return data.changed(case, lambda path, old: value if path in paths else old)


def _are_measurements(array: Any) -> bool:
    """Return whether whole numbers can hardly be labels, counts or indexes: they have both signs, or fill a table."""
    is_table_of_many = (
        sum(length > 1 for length in array.shape) > 1 and len(np.unique(array)) > array.size / 2
    )
    return bool(not data.are_labels(array) and (array.min() < 0 < array.max() or is_table_of_many))


def _as_fractions(case: Case, is_chosen: Callable[[Any], bool]) -> Case:
    """Turn the chosen arrays of integers into floats."""

    def converted(path: Path, value: Any) -> Any:
        array = data.numbers_of(value, "i")
        return (
            _with_dtype(value, array.astype(float), "float32")
            if array is not None and is_chosen(array)
            else value
        )

    return data.changed(case, converted)


def _with_other_precision(path: Path, value: Any) -> Any:
    array = None if isinstance(value, list) else data.numbers_of(value, "f")
    return (
        value if array is None or array.itemsize == 8 else _with_dtype(value, array.astype(float), "float64")
    )


def _with_dtype(value: Any, floats: Any, for_tensor: str) -> Any:
    """Return `floats` as the kind of thing that `value` is."""
    if is_tensor(value):
        return (
            value.detach().to(getattr(sys.modules["torch"], for_tensor)).requires_grad_(value.requires_grad)
        )
    if is_tensor_copy(value):
        twin = value.astype(for_tensor)
        twin.tensor_dtype = for_tensor
        return twin
    return floats.tolist() if isinstance(value, list) else floats


def _with_both_signs(case: Case, chosen: Any) -> Case:
    """Flip every other number of that array, wherever it is passed. A column of ones stays."""
    is_flipped = (np.arange(chosen.size).reshape(chosen.shape) % 2 == 1) & (chosen != 1)

    def flipped(path: Path, value: Any) -> Any:
        is_chosen = np.array_equal(data.reals_in(value), chosen)
        return data.of_same_type(value, np.where(is_flipped, -chosen, chosen)) if is_chosen else value

    return data.changed(case, flipped)


def _with_a_zero(path: Path, value: Any) -> Any:
    array = data.reals_in(value)
    if array is None or not array.min() < 0 < array.max():
        return value
    array = array.copy()
    array.flat[array.size - 1] = 0
    return data.of_same_type(value, array)


def _with_rows_repeated(case: Case, *, every: bool) -> Case:
    """Copy the first row over the second, or over every row, in each array that has the data's rows."""
    rows = sizes.rows_in(case)

    def repeated(path: Path, value: Any) -> Any:
        is_array = data.is_data(value) and not isinstance(value, list) and not is_table(value)
        if not is_array or len(value) != rows or rows < 4 or case.steps[path[0]].action != "call":
            return value
        array = without_tensors(value).copy()
        array[1 : None if every else 2] = array[0]
        return data.of_same_type(value, array)

    return data.changed(case, repeated)
