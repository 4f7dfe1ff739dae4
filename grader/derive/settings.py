"""Vary a recorded call's settings: its whole numbers, switches, options and texts."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from grader.derive import data, sizes
from grader.derive.checks.cases import Case, Fairness, Library, Path
from grader.derive.checks.parts import as_numbers
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotedCall
from grader.derive.variations import Variation, with_setting

Other = tuple[Any, Fairness]
PLAIN_WORDS = re.compile(r"[^\W\d_]+(?:[ ,.!?'-]+[^\W\d_]+)*[.!?]?")


class Settings:
    """`signatures` has a noted call of each task, which shows the parameters that a case left out."""

    def __init__(self, marked: MarkedSolution, signatures: Mapping[str, NotedCall]) -> None:
        self._marked = marked
        self._signatures = signatures

    def variations(self, case: Case) -> Iterator[Variation]:
        """`case` has its answers."""
        whole = self._with_defaults(case)
        values = list(data.values_in(whole))
        for path, value in values:
            step = whole.steps[path[0]]
            if isinstance(step.target, Library) or step.action == "set" or isinstance(path[-1], int):
                continue
            # A setting that two calls share, such as a layer's forward and backward, changes in both.
            twins = {each for each, same in values if each[1:] == path[1:] and same is value}
            kind = (
                "text"
                if isinstance(value, str) and data.name_of(path) not in self._marked.choices
                else "setting"
            )
            for other, fairness in self._others(whole, path, value):
                change = f"{kind}: {data.name_of(path)}={other!r:.40}"
                # A switch that leaves the answer as it is only prints or plots.
                must_differ = kind == "text" or isinstance(other, bool)
                yield Variation(
                    change, [with_setting(whole, twins, other)], fairness, "differ" if must_differ else None
                )
        yield from self._without_optional(case)
        yield from _with_longer_lists(case)

    def _others(self, case: Case, path: Path, value: Any) -> Iterator[Other]:
        if isinstance(value, bool):
            yield not value, "fair"
        elif type(value) is int:
            yield from _other_counts(value, case)
            yield from _bounds(value, case)
        elif options := self._marked.choices.get(data.name_of(path)):
            # Labels may belong to one of the options only, as classes do to a classifier.
            arrays = (data.numbers_of(each, "if") for _, each in data.values_in(case))
            has_labels = any(each is not None and data.are_labels(each) for each in arrays)
            if value is None or isinstance(value, str):
                yield from ((word, "bold" if has_labels else "fair") for word in options if word != value)
        elif isinstance(value, str):
            yield from _other_texts(value)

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
                yield Variation(f"left out: {name}", [replace(case, steps=[*case.steps[:-1], without])])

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
                if name not in step.arguments
                if isinstance(value, bool) or name in self._marked.choices
            }
            steps.append(replace(step, arguments=step.arguments | switches))
        return replace(case, steps=steps)


def _other_counts(value: int, case: Case) -> Iterator[Other]:
    """Yield whole numbers near `value`.

    It is                     Fair               Doubtful
    a length of the data                         (bold) one more or less
    0 or 1                                       one more or less, a fraction
    even                      one more or less   0 for 2
    odd, as a kernel may be   two more or less   one more or less
    the size of each batch    all the rows
    """
    near = [each for each in (value + 1, value - 1) if each >= 0]
    if value >= sizes.SHORTEST_NAMED and value in sizes.lengths_in(case).values():
        yield from ((each, "bold") for each in near)
    elif value in (0, 1):
        yield from ((each, "doubtful") for each in (*near, 0.7 if value else 0.15))
    elif value > 0:
        # One that fits into the rows, as a batch does, still has to.
        most = sizes.rows_in(case) if value < sizes.rows_in(case) else value + 2
        fair, doubtful = ([value + 2, value - 2], near) if value % 2 else (near, [0] * (value == 2))
        yield from ((each, "fair") for each in fair if each <= most)
        yield from ((each, "doubtful") for each in doubtful)
        if value < (rows := sizes.rows_in(case)):
            result = case.steps[-1].expected.get("result")
            cuts_rows = isinstance(result, list) and len(result) in (rows // value, math.ceil(rows / value))
            yield rows, "fair" if cuts_rows else "bold"


def _bounds(value: int, case: Case) -> Iterator[Other]:
    """Where a call with no data gives whole numbers, put the setting on the nearest of those: it may be a bound."""
    found = as_numbers(case.steps[-1].answer.get("result"))
    if found is not None and found.ndim == 1 and found.size and not sizes.lengths_in(case):
        nearest = min(found.tolist(), key=lambda each: abs(each - value))
        if nearest % 1 == 0 and nearest != value and nearest > 0:
            yield int(nearest), "fair"


def _other_texts(value: str) -> Iterator[Other]:
    """Yield the text a little longer and shorter. One with digits or signs may have a format to keep."""
    is_plain = bool(PLAIN_WORDS.fullmatch(value))
    words = value.split(" ")
    if len(words) > 1:
        others = [" ".join([*words[:-1], words[0], words[-1]]), " ".join(words[1:])]
    else:
        others = [value + value[-2:][::-1], value[:-1]] if len(value) > 2 else []
    yield from ((each, "fair" if is_plain else "bold") for each in others)


def _with_longer_lists(case: Case) -> Iterator[Variation]:
    """Lengthen the short lists that are not taken for data, together, as they may belong together."""
    last = case.steps[-1]
    lists = {
        name: [*value, value[0]]
        for name, value in last.arguments.items()
        if type(value) is list and len(value) > 2 and not (data.is_data(value) or data.has_marks(value))
    }
    longer = replace(last, arguments=last.arguments | lists)
    yield Variation("size: longer lists", [replace(case, steps=[*case.steps[:-1], longer])])
