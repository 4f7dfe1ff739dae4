"""Chooses the cases of one function or method: the teacher's own calls first, then variations of them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from grader.checks.comparison import is_table
from grader.derive import data, sizes
from grader.derive.assembling import Assembler, CannotBeRepeated, past_of, task_of
from grader.derive.checks.cases import Case
from grader.derive.checks.loading import EXAMPLES_NAME
from grader.derive.guest.descriptions import summary
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls, NotedCall
from grader.derive.tasks import RESULT_ATTRIBUTE, TaskCode, written_attributes
from grader.derive.trials import Trials, Unusable
from grader.derive.upstream import fitted_arguments
from grader.derive.variations import Variation, Variations, identity

MOST_KINDS, MOST_RECORDED, MOST_VARIED = 10, 6, 24
# A call is kept as it was up to these, and after it is cut down up to twenty times as much.
SMALL_NUMBERS, SMALL_CALLS, ROOM = 1000, 2500, 20
UNUSUAL_DATA = (ValueError, TypeError, IndexError, AttributeError, RuntimeError)
NEVER_CALLED = "it is never called"
Example = tuple[NotebookCalls, int]


@dataclass
class Chosen:
    cases: list[Case] = field(default_factory=list)
    # Why it is left to a person, where there are no cases.
    obstacle: str = NEVER_CALLED
    # The calls that the cases were made from.
    examples: list[Example] = field(default_factory=list)


class Chooser:
    def __init__(
        self, task: TaskCode, reading: MarkedSolution, recordings: Sequence[NotebookCalls], trials: Trials
    ) -> None:
        self._task = task
        self._reading = reading
        self._recordings = recordings
        self._trials = trials
        self.result = Chosen()
        self._seen: set[str] = set()

    def chosen(self) -> Chosen:
        bases = self.recorded()
        signatures = {
            task.id: note
            for recording in self._recordings
            for note in recording.notes.values()
            if (task := task_of(note, recording, self._reading))
        }
        variations = Variations(self._task, self._reading, signatures)
        if bases:
            self._vary(bases, variations)
        cases = self.result.cases
        if cases and all(case.on_boundary for case in cases):
            return Chosen(obstacle="its result jumps at the slightest change of the input, or hangs on a tie")
        return self.result

    def recorded(self) -> list[Case]:
        """Adds the teacher's own calls, and returns them in a size to vary."""
        bases = self._from(self._own_examples())
        # What a network does shows more than its shapes, unless that is the task of writing `forward`.
        is_network = any("shapes" in each.steps[-1].answer for each in bases)
        has_own_forward = self._task.id.replace("__init__", "forward") in self._reading.tasks.keys() - {
            self._task.id
        }
        if not bases or self._leaves_private_result or (is_network and not has_own_forward):
            bases += self._from(self._uses())
        # The first case to fail is the one that a student is shown.
        self.result.cases.sort(key=_weight)
        return bases

    @property
    def _leaves_private_result(self) -> bool:
        written = set(written_attributes(self._task.answer)) - self._reading.public_attributes
        return not self._task.name.endswith("__init__") and any(map(RESULT_ATTRIBUTE.search, written))

    def _own_examples(self) -> Iterator[tuple[Example, Sequence[int]]]:
        """A call from within another task may be one that only the teacher's own design makes."""
        own = [
            each for each in self._examples() if task_of(_note(each), each[0], self._reading) is self._task
        ]
        # On an object of a subclass, that class's own tasks take part.
        own = [
            each for each in own if self._class_of(each) in ("", self._task.name.rpartition(".")[0])
        ] or own
        depth = min((_note(each).depth for each in own), default=0)
        return ((each, ()) for each in own if depth or not _note(each).depth)

    def _class_of(self, example: Example) -> str:
        past = past_of(_note(example))
        owner = (example[0].notes[past[0]] if past else _note(example)).values
        return str(owner[0]["named"][1]) if owner and owner[0] and "named" in owner[0] else ""

    def _uses(self) -> Iterator[tuple[Example, Sequence[int]]]:
        """Calls on an object that the task has made or changed."""
        for recording, number in self._examples():
            past = past_of(recording.notes[number])
            own = [
                each
                for each in past
                if task_of(recording.notes[each], recording, self._reading) is self._task
            ]
            if own and task_of(recording.notes[number], recording, self._reading) is not self._task:
                yield (recording, number), own

    def _examples(self) -> list[Example]:
        found = [(recording, number) for recording in self._recordings for number in recording.examples]
        return sorted(found, key=lambda each: (_note(each).depth, _note(each).size > 20 * SMALL_NUMBERS))

    def _from(self, examples: Iterator[tuple[Example, Sequence[int]]]) -> list[Case]:
        candidates = []
        for (recording, number), past in examples:
            try:
                ways = [
                    Assembler(self._task, recording, self._reading, each, stands_in=stands_in).case(number)
                    for stands_in in (True, False)
                    for each in dict.fromkeys([tuple(past), (*past, *past_of(recording.notes[number])[1:])])
                ]
            except CannotBeRepeated as obstacle:
                self.result.obstacle = f"its calls take {obstacle}"
            else:
                candidates.append(
                    ((recording, number), list({identity(each): each for each in ways}.values()))
                )
        bases: list[Case] = []
        for rank, example, ways in _most_varied(candidates):
            has_room = sum(map(_weight, self.result.cases)) < 3 * SMALL_NUMBERS
            if rank and len(bases) >= (MOST_KINDS if rank == 1 else MOST_RECORDED * has_room):
                continue
            if base := next(
                filter(None, (self._add_recorded(way, has_room or not rank) for way in ways)), None
            ):
                bases.append(base)
                self.result.examples.append(example)
        return bases

    def _add_recorded(self, case: Case, has_room: bool) -> Case | None:
        has_table = any(is_table(value) for _, value in data.values_in(case))
        is_small = data.size_of(case) <= SMALL_NUMBERS * (5 if has_table else 1) and has_room
        whole = self._add(case, SMALL_CALLS) if is_small else None
        if whole and _weight(whole) <= SMALL_NUMBERS / 4 and not self._has_many_turns(whole):
            return whole
        fitted = fitted_arguments(case, self._trials)
        smaller = (each for each in sizes.smaller(case) if data.size_of(each) <= SMALL_NUMBERS * ROOM)
        cut = (
            self._add(each, SMALL_CALLS * ROOM, fitted, is_kept=not whole or len(self.result.cases) == 1)
            for each in smaller
        )
        with suppress(*UNUSUAL_DATA):
            return next(filter(None, cut), whole)
        return whole

    def _has_many_turns(self, case: Case) -> bool:
        counts = (
            value
            for path, value in data.values_in(case)
            if sizes.is_count(path, value) and sizes.TURNS.search(data.name_of(path))
        )
        return any(count > sizes.FEW_TURNS for count in counts)

    def _vary(self, bases: list[Case], variations: Variations) -> None:
        first = max(
            bases,
            key=lambda case: (
                not case.on_boundary,
                _weight(case) < SMALL_NUMBERS,
                _richness(case),
                -_weight(case),
            ),
        )
        lengths = [sizes.lengths_in(each) for each in bases]
        own = sizes.lengths_in(first)
        varying = [n for axis, n in own.items() if any(other.get(axis, n) != n for other in lengths)]
        kinds = list({_kind(each): each for each in (*reversed(bases), first)}.values())
        planned: list[tuple[Case, Variation]] = []

        def plan(base: Case, more: Iterator[Variation]) -> None:
            # Data of an unusual kind may allow only some of the variations.
            with suppress(*UNUSUAL_DATA):
                planned.extend((base, each) for each in more)

        for base in [each for each in bases if self._task.draws and any(step.chance for step in each.steps)][
            :3
        ]:
            plan(base, variations.larger(base))
        plan(first, variations.of_values(first))
        for base in kinds[:3]:
            plan(base, variations.of_state(base))
        plan(first, variations.of_sizes(first, varying))
        plan(first, variations.of_settings(first))
        for base in (each for each in kinds if each is not first):
            plan(base, itertools.islice(variations.of_values(base), 1))
        # Each kind of call gets other values before any gets a second variation.
        planned.sort(key=lambda each: each[1][0] not in ("other values", "size: larger"))
        before = len(self.result.cases)
        for base, variation in planned:
            if len(self.result.cases) < before + MOST_VARIED:
                self._add_varied(base, variation)
        with suppress(*UNUSUAL_DATA):
            if self._add_varied(first, ("other values", [data.fresh(first, 10)]), held_back=True):
                return
        cases = self.result.cases
        cases[-1] = replace(cases[-1], held_back=len(cases) > 2 and bool(cases[-1].change))

    def _add_varied(self, base: Case, variation: Variation, *, held_back: bool = False) -> bool:
        change, ways = variation
        for way in ways:
            if data.size_of(way) > max(5 * SMALL_NUMBERS, 2 * data.size_of(base)):
                continue
            if identity(way) in self._seen:
                return False
            if self._add(
                replace(way, change=change, held_back=held_back),
                SMALL_CALLS * ROOM,
                fitted_arguments(base, self._trials),
            ):
                return True
        return False

    def _add(
        self,
        case: Case,
        most_calls: int,
        fitted: dict[tuple[int, str], int] | None = None,
        *,
        is_kept: bool = True,
    ) -> Case | None:
        try:
            tried = self._trials.tried(case, most_calls, fitted).case
        except Unusable as obstacle:
            if not case.change:
                self.result.obstacle = f"its calls cannot be used, as {obstacle}"
            return None
        if tried.on_boundary and case.change not in ("", "exact zeros"):
            return None
        if is_kept and identity(tried) not in self._seen:
            self.result.cases.append(tried)
            self._seen |= {identity(case), identity(tried)}
        return tried


def _note(example: Example) -> NotedCall:
    return example[0].notes[example[1]]


def _weight(case: Case) -> int:
    """How many numbers it stores."""
    return data.size_of(case) + data.count([step.answer for step in case.steps])


def _kind(case: Case) -> object:
    """Calls of one kind differ only in their numbers. A setting of 0 or 1 often switches something off."""

    def outline(value: Any) -> str:
        if data.is_data(value):
            return f"{len(data.shape_of(value))} axes"
        if type(value) in (int, float):
            return "0 or 1" if value in (0, 1) else "a number"
        return "text" if isinstance(value, str) and not value.isidentifier() else repr(summary(value))

    values = tuple((path, outline(value)) for path, value in data.values_in(case))
    return tuple(step.name for step in case.steps), values


def _richness(case: Case) -> int:
    """A call with more data and more settings in use has more to vary."""
    values = (value for path, value in data.values_in(case) if case.steps[path[0]].action != "set")
    return sum(2 + (data.count(each) > 2) if data.is_data(each) else not _is_off(each) for each in values)


def _is_off(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and value == 0)


def _most_varied(candidates: list[tuple[Example, list[Case]]]) -> list[tuple[int, Example, list[Case]]]:
    """With their ranks: 0 for the teacher's added examples, 1 for the first of its kind, and so on up to 3."""
    seen = Counter[object]()
    ranked = []
    for example, ways in candidates:
        seen[kind := _kind(ways[0])] += 1
        ranked.append((0 if ways[0].origin.startswith(EXAMPLES_NAME) else seen[kind], example, ways))
    return sorted((each for each in ranked if each[0] <= 3), key=lambda each: each[0])
