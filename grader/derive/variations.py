"""Careful changes to a recorded call. Whatever the reference accepts is not yet fair to ask of a student."""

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
ONLY_TALKS = re.compile(r"verbose|print|plot|show|debug|log|progress|display")
# Typed as 0 or 1, these are still no counts.
FRACTION = re.compile(
    r"^(p|q|lr|l[12].*|[xyz]\d?)$|ratio|rate|prob|keep|drop|reg|lambd|alpha|beta|gamma|scale|decay|momentum|frac|share|thresh"
)
FACTORS = (0.7, 1.3, 0.45, 0.85, 1.6)
# What changed, and the ways to change it. The first that the reference accepts is used.
Variation = tuple[str, Sequence[Case]]


class Variations:
    """`signatures` has a note for each task that the cases call, for the parameters that they left out."""

    def __init__(self, task: TaskCode, reading: MarkedSolution, signatures: Mapping[str, NotedCall]) -> None:
        self._task = task
        self._reading = reading
        self._signatures = signatures

    def of_values(self, case: Case) -> Iterator[Variation]:
        reals = data.fresh(_as_reals(case), 1)
        other = _other_coefficients(reals)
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
        last = case.steps[-1]
        for name in self._signatures[last.task].optional if last.task in self._signatures else ():
            is_last = (
                list(last.arguments).index(name) >= last.positional - 1 if name in last.arguments else False
            )
            if is_last and last.arguments[name] is not None:
                kept = {key: value for key, value in last.arguments.items() if key != name}
                positional = last.positional - (list(last.arguments).index(name) < last.positional)
                without = replace(last, arguments=kept, positional=positional)
                yield f"without {name}", [replace(case, steps=[*case.steps[:-1], without])]

    def of_state(self, case: Case) -> Iterator[Variation]:
        """`case` has its answers, which tell whether the call leaves anything behind."""
        last, number = case.steps[-1], len(case.steps) - 1
        left = [part.partition(" ") for part in (last.answer or (last.chance.outline if last.chance else {}))]
        is_method = isinstance(last.target, Made)
        carried = {
            name: Made(number, argument=name)
            for name, value in last.arguments.items()
            if isinstance(value, dict) and not last.keeps_arguments
        }
        if last.action != "call" or not (
            is_method or carried or any(kind == "weights" for kind, _, _ in left)
        ):
            return
        made = [step for step in case.steps if step.action != "set"]
        if len(made) < len(case.steps) and all(
            step.action == "set" for step in case.steps[len(made) - 1 : -1]
        ):
            yield "a fresh object", [replace(case, steps=made)]
        if is_method and not last.name and last.chance:
            yield (
                "in eval mode",
                [replace(case, steps=[*case.steps[:-1], Step("call", last.target, "eval"), last])],
            )
        *earlier, again = data.fresh(case, 8).steps
        # A layer's backward follows its own forward.
        earlier = [
            step for step in earlier if step.action == "call" and is_method and step.target == last.target
        ]
        second = replace(again, arguments=again.arguments | carried)
        yield "a second call", [replace(case, steps=[*case.steps, *earlier, second])]
        state = [
            Step("set", last.target, name, {"value": last.answer[f"attribute {name}"]})
            for kind, _, name in left
            if kind == "attribute" and last.answer
        ]
        if state and is_method and last.chance and not data.has_marks([each.arguments for each in state]):
            going_on = replace(case, steps=[*case.steps[:-1], *state, last])
            yield "from where a first call ended", [going_on]
            # Neither of these depends on the order in which rows are drawn.
            yield "all rows alike", [_with_rows_repeated(going_on, every=True)]
            yield (
                "setting: one batch",
                [
                    data.changed(
                        going_on,
                        lambda path, value: sizes.rows_in(going_on) if _is_batch(path, value) else value,
                    )
                ],
            )

    def _with_defaults(self, case: Case) -> Case:
        """With the switches that were left out, so that they can be changed."""
        steps = []
        for step in case.steps:
            task = self._reading.tasks.get(step.task)
            defaults = (
                self._signatures[step.task].defaults
                if task and task.has_given_header and step.task in self._signatures
                else {}
            )
            switches = {
                name: value
                for name, value in defaults.items()
                if name not in step.arguments and not ONLY_TALKS.search(name)
                if isinstance(value, bool) or name in self._reading.choices
            }
            steps.append(replace(step, arguments=step.arguments | switches))
        return replace(case, steps=steps)

    def _other_settings(self, path: Path, value: Any, lengths: list[int], rows: int) -> list[Any]:
        name = data.name_of(path)
        if isinstance(value, bool):
            return [] if ONLY_TALKS.search(name) else [not value]
        if value is None or isinstance(value, str):
            return [word for word in self._reading.choices.get(name, ()) if word != value]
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
        lowest = 0 if MAY_BE_ZERO.search(name) else value if sizes.LENGTH.search(name) else 1
        return [
            each
            for each in dict.fromkeys((value + step, value - step, *([0] if "pad" in name and value else [])))
            if each >= lowest and not (each > value > 0 and sizes.TURNS.search(name))
        ]

    def _another_function(self, path: Path, value: Any) -> Any:
        is_function = isinstance(value, Source) or (
            isinstance(value, Named) and self._reading.given_function(value.name)
        )
        return Scaled(value, 0.6) if is_function else value


def identity(case: Case) -> str:
    """The same for two cases that make the same calls."""
    calls = (step for step in case.steps if step.action != "weights")
    steps = [replace(step, answer={}, chance=None, keeps_arguments=False) for step in calls]
    return json.dumps(encoded(Case("", steps)))


def _with_setting(case: Case, paths: Collection[Path], value: Any) -> Case:
    return data.changed(case, lambda path, old: value if path in paths else old)


def _is_batch(path: Path, value: Any) -> bool:
    return sizes.is_count(path, value) and "batch" in data.name_of(path)


def _as_reals(case: Case) -> Case:
    """Weights typed as `[1, 1, 1]` are real numbers all the same."""

    def converted(path: Path, value: Any) -> Any:
        name = data.name_of(path)
        is_whole = type(value) is np.ndarray and value.dtype.kind == "i" and value.size
        is_real = is_whole and data.MAY_BE_NEGATIVE.search(name) and (value.min() < 0 or name[0] in "wWzrb")
        return value.astype(float) if is_real and not data.LABELS.search(name) else value

    return data.changed(case, converted)


def _other_coefficients(case: Case) -> Case:
    """Unequal, not zero, and large enough to show. One as small as an epsilon is left alone."""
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
        factor = factors.setdefault(data.name_of(path), FACTORS[len(factors) % len(FACTORS)])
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
    return data.like(
        value, np.where((np.arange(array.size).reshape(array.shape) % 2 == 1) & (array != 1), -array, array)
    )


def _with_zeros(path: Path, value: Any) -> Any:
    array = data.reals_in(path, value)
    if array is None or not array.min() < 0 < array.max():
        return value
    array = array.copy()
    array.flat[array.size - 1] = 0
    return data.like(value, array)


def _with_rows_repeated(case: Case, *, every: bool) -> Case:
    """The second row, or every row, becomes the first, in each array that has the data's rows."""
    rows = sizes.rows_in(case)

    def repeated(path: Path, value: Any) -> Any:
        is_array = data.is_data(value) and not isinstance(value, list) and not is_table(value)
        if not is_array or len(value) != rows or rows < 4 or case.steps[path[0]].action != "call":
            return value
        array = without_tensors(value).copy()
        array[1 : None if every else 2] = array[0]
        return data.like(value, array)

    return data.changed(case, repeated)
