"""Vary a recorded call. The changes are cautious, since not all that the reference accepts is fair to ask."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.checks.values import without_tensors
from grader.derive import data, sizes
from grader.derive.checks.cases import Case, Library, Made, Named, Path, Scaled, Source, Step, encoded
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotedCall
from grader.derive.tasks import TaskCode

# Zero of anything else, such as iterations, is where right answers part ways.
MAY_BE_ZERO = re.compile(r"pad|axis|offset|shift")
KEEPS_PARITY = re.compile(r"^k$|neighbou?rs|kernel|window|filter")
ONLY_OUTPUT = re.compile(r"verbose|print|plot|show|debug|log|progress|display")
# These are fractions, even where they are typed as 0 or 1.
FRACTION = re.compile(
    r"^(p|q|lr|l[12].*|[xyz]\d?)$|ratio|rate|prob|keep|drop|reg|lambd|alpha|beta|gamma|scale|decay|momentum|frac|share|thresh"
)
FACTORS = (0.7, 1.3, 0.45, 0.85, 1.6)
# What changed, and the ways to change it. The first that the reference accepts is used.
Variation = tuple[str, Sequence[Case]]


class Variations:
    """Proposes variations of one task's cases.

    `signatures` has a noted call of each task, which shows the parameters that a case left out.
    """

    def __init__(self, task: TaskCode, marked: MarkedSolution, signatures: Mapping[str, NotedCall]) -> None:
        self._task = task
        self._marked = marked
        self._signatures = signatures

    def of_values(self, case: Case) -> Iterator[Variation]:
        reals = data.fresh(_as_reals(case), 1)
        other = with_other_coefficients(reals, FACTORS)
        yield "other values", [other, reals]
        changes: dict[str, Callable[[Case], Case]] = {
            "both signs": lambda each: data.changed(each, _with_both_signs),
            "exact zeros": lambda each: data.changed(each, _with_zeros),
            "repeated rows": lambda each: _with_rows_repeated(each, every=False),
            "another function": lambda each: data.changed(each, self._another_function),
        }
        for name, change in changes.items():
            yield (
                name,
                [varied for each in (other, reals) if identity(varied := change(each)) != identity(each)],
            )

    def larger(self, case: Case) -> Iterator[Variation]:
        yield "size: larger", [data.fresh(sizes.larger(case), 9)]

    def of_sizes(self, case: Case, varying: Collection[int]) -> Iterator[Variation]:
        for longer in sizes.with_more_rows(case, varying):
            yield "size: more rows", [data.fresh(longer, 5)]
        for ways in sizes.not_square(case):
            yield "size: not square", [data.fresh(each, 6) for each in ways]

    def of_settings(self, case: Case) -> Iterator[Variation]:
        case = data.fresh(self._with_defaults(case), 7)
        lengths = list(sizes.lengths_in(case).values())
        for path, value in data.values_in(case):
            if isinstance(case.steps[path[0]].target, Library) or case.steps[path[0]].action == "set":
                continue
            for other in self._other_settings(path, value, lengths, sizes.rows_in(case)):
                # A setting that two calls share, such as a layer's forward and backward, changes in both.
                twins = {
                    each for each, same in data.values_in(case) if each[1:] == path[1:] and same is value
                }
                varied = _with_setting(case, twins, other)
                yield f"setting: {data.name_of(path)}={other!r}", [varied]
        yield from self._without_optional(case)

    def of_state(self, case: Case) -> Iterator[Variation]:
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
            yield "a fresh object", [replace(case, steps=unset)]
        if is_method and not last.name and last.chance:
            yield "in eval mode", [_with_steps_before_last(case, [Step("call", last.target, "eval")])]
        *earlier, again = data.fresh(case, 8).steps
        # A layer's backward follows its own forward.
        earlier = [
            step for step in earlier if step.action == "call" and is_method and step.target == last.target
        ]
        second = replace(again, arguments=again.arguments | carried)
        yield "a second call", [replace(case, steps=[*case.steps, *earlier, second])]
        if is_method and last.chance:
            yield from _of_random_training(case)

    def _without_optional(self, case: Case) -> Iterator[Variation]:
        """Leave out an argument whose default is None, where no positional one follows it."""
        last = case.steps[-1]
        for name in self._signatures[last.task].optional if last.task in self._signatures else ():
            if last.arguments.get(name) is None:
                continue
            index = list(last.arguments).index(name)
            if index >= last.positional - 1:
                kept = {key: value for key, value in last.arguments.items() if key != name}
                without = replace(last, arguments=kept, positional=min(last.positional, index))
                yield f"without {name}", [replace(case, steps=[*case.steps[:-1], without])]

    def _with_defaults(self, case: Case) -> Case:
        """Return the case with the switches that it left at their defaults, so that they can be changed."""
        steps = []
        for step in case.steps:
            task = self._marked.tasks.get(step.task)
            defaults = (
                self._signatures[step.task].defaults
                if task and task.has_given_header and step.task in self._signatures
                else {}
            )
            switches = {
                name: value
                for name, value in defaults.items()
                if name not in step.arguments and not ONLY_OUTPUT.search(name)
                if isinstance(value, bool) or name in self._marked.choices
            }
            steps.append(replace(step, arguments=step.arguments | switches))
        return replace(case, steps=steps)

    def _other_settings(self, path: Path, value: Any, lengths: list[int], rows: int) -> list[Any]:
        """Return the other values that are fair to try for one setting."""
        name = data.name_of(path)
        if isinstance(value, bool):
            return [] if ONLY_OUTPUT.search(name) else [not value]
        if value is None or isinstance(value, str):
            return [word for word in self._marked.choices.get(name, ()) if word != value]
        if (
            not sizes.is_count(path, value)
            or sizes.is_length(path, value, lengths)
            or isinstance(path[-1], int)
        ):
            return []
        if FRACTION.search(name):
            return []
        if _is_batch(path, value):
            return [
                each
                for each in dict.fromkeys((value + 1, max(2, value - 1), rows))
                if each != value and 0 < each <= rows
            ]
        step = 2 if KEEPS_PARITY.search(name) else 1
        lowest = value if sizes.LENGTH.search(name) else 1
        if MAY_BE_ZERO.search(name):
            lowest = 0
        return [
            each
            for each in dict.fromkeys((value + step, value - step, *([0] if "pad" in name and value else [])))
            if each >= lowest and not (each > value > 0 and sizes.ITERATIONS.search(name))
        ]

    def _another_function(self, path: Path, value: Any) -> Any:
        is_function = isinstance(value, Source) or (
            isinstance(value, Named) and self._marked.given_function(value.name)
        )
        return Scaled(value, 0.6) if is_function else value


def identity(case: Case) -> str:
    """Return a key that is the same for two cases that make the same calls."""
    calls = (step for step in case.steps if step.action != "weights")
    steps = [replace(step, answer={}, chance=None, keeps_arguments=False) for step in calls]
    return json.dumps(encoded(Case("", steps)))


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
    yield "from where a first call ended", [resumed]
    # Neither of these depends on the order in which rows are drawn.
    yield "all rows alike", [_with_rows_repeated(resumed, every=True)]
    batch_sizes = {path for path, value in data.values_in(resumed) if _is_batch(path, value)}
    yield "setting: one batch", [_with_setting(resumed, batch_sizes, sizes.rows_in(resumed))]


def _with_steps_before_last(case: Case, steps: Sequence[Step]) -> Case:
    return replace(case, steps=[*case.steps[:-1], *steps, case.steps[-1]])


def _with_setting(case: Case, paths: Collection[Path], value: Any) -> Case:
    return data.changed(case, lambda path, old: value if path in paths else old)


def _is_batch(path: Path, value: Any) -> bool:
    return sizes.is_count(path, value) and "batch" in data.name_of(path)


def _as_reals(case: Case) -> Case:
    """Turn weights that were typed as integers, such as `[1, 1, 1]`, into floats."""

    def converted(path: Path, value: Any) -> Any:
        name = data.name_of(path)
        is_whole = type(value) is np.ndarray and value.dtype.kind == "i" and value.size
        is_real = is_whole and data.MAY_BE_NEGATIVE.search(name) and (value.min() < 0 or name[0] in "wWzrb")
        return value.astype(float) if is_real and not data.LABELS.search(name) else value

    return data.changed(case, converted)


def with_other_coefficients(case: Case, scales: Sequence[float]) -> Case:
    """Make the coefficients unequal, not zero, and large enough to show. An epsilon is left alone."""
    factors: dict[str, float] = {}
    shares = [value for _, value in data.values_in(case) if isinstance(value, float) and 0 < value < 1]
    if len(shares) > 1 and np.isclose(sum(shares), 1):
        return case

    def scaled(path: Path, value: Any) -> Any:
        if (
            type(value) is int
            and value in (0, 1)
            and re.search(r"reg|lambd|l[12]|decay|keep_(prob|ratio)", data.name_of(path))
        ):
            value = float(value)
        if not isinstance(value, float) or 0 < abs(value) < 1e-4 or not np.isfinite(value):
            return value
        factor = factors.setdefault(data.name_of(path), scales[len(factors) % len(scales)])
        if value == 0 or 0 < value < 0.05:
            return type(value)(round(0.15 * factor, 4))
        return type(value)(
            round(value / factor if abs(value) <= 1 <= abs(value) * factor else value * factor, 4)
        )

    return data.changed(case, scaled)


def _with_both_signs(path: Path, value: Any) -> Any:
    array = data.reals_in(path, value)
    if array is None or not data.MAY_BE_NEGATIVE.search(data.name_of(path)):
        return value
    if array.min() < 0 < array.max() or (array.max() <= 1 and data.name_of(path)[0] not in "wWzb"):
        return value
    return data.of_same_type(
        value, np.where((np.arange(array.size).reshape(array.shape) % 2 == 1) & (array != 1), -array, array)
    )


def _with_zeros(path: Path, value: Any) -> Any:
    array = data.reals_in(path, value)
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
