"""Choose the cases of one function or method: the teacher's own calls first, and then variations of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace
from numpy.random import Generator

from grader.checks.comparison import is_table
from grader.derive import data, sizes, variations
from grader.derive.assembling import Assembler, CannotBeRepeated, history_of, task_of
from grader.derive.checks.cases import Case, Fairness
from grader.derive.checks.loading import EXAMPLES_NAME
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.checks.privacy import without
from grader.derive.guest.descriptions import summary
from grader.derive.observing import FittedArguments
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls, NotedCall
from grader.derive.secret_cases import has_same_answers, is_random, secret_pool
from grader.derive.settings import Settings
from grader.derive.tasks import TaskCode
from grader.derive.trials import Trials, Unusable
from grader.derive.variations import Variation, identity

MOST_KINDS, MOST_RECORDED = 10, 6
MOST_VARIED: dict[Fairness, int] = {"fair": 24, "doubtful": 8, "bold": 6}
# A call within these limits is kept as it was. A larger one is cut down, to at most ROOM times the limits.
SMALL_NUMBERS, SMALL_CALLS, ROOM = 1000, 2500, 20
NEVER_CALLED = "it is never called"
# A recorded call: its notebook's recording, and the number of its note.
Example = tuple[NotebookCalls, int]


@dataclass(frozen=True)
class Question:
    """A way in which samples differ from the solution, and which the teacher is to accept or reject."""

    id: str
    students: int
    # Of one of them: how it differs, its code, and the case that shows it.
    difference: str
    code: str
    case: Case | None = None


@dataclass
class Chosen:
    cases: list[Case] = field(default_factory=list)
    # Why it is left to a person, where there are no cases.
    obstacle: str = NEVER_CALLED
    # The calls that the cases were made from.
    examples: list[Example] = field(default_factory=list)
    # How many samples attempted the task, and what they raised.
    attempts: int = 0
    questions: list[Question] = field(default_factory=list)
    # The answers that the task's text gives to questions, for tasks.toml.
    answers: dict[str, str] = field(default_factory=dict)

    @property
    def is_constant(self) -> bool:
        """Whether no case passes any data or setting, and the answer is not random."""
        values = (value for case in self.cases for _, value in data.values_in(case))
        is_open = any(each.network or is_random(each) for each in self.cases)
        return bool(self.cases) and not is_open and not any(True for _ in values)


class Chooser:
    """Chooses the cases of one task. A base is a recorded case that is small enough to vary."""

    def __init__(
        self, task: TaskCode, marked: MarkedSolution, recordings: Sequence[NotebookCalls], trials: Trials
    ) -> None:
        self._task = task
        self._marked = marked
        self._recordings = recordings
        self._trials = trials
        self.result = Chosen()
        self._seen: set[str] = set()
        self._fitted: dict[str, FittedArguments] = {}

    def chosen(self, rng: Generator, made_up: Sequence[Case] = (), *, is_bold: bool = False) -> Chosen:
        """Choose all the cases. `rng` comes from the secret seed. `is_bold` adds those that need samples.

        The `made_up` calls are used if the teacher has made none.
        """
        bases = self.recorded() or [base for each in made_up if (base := self._add(each, SMALL_CALLS))]
        signatures = {
            task.id: note
            for recording in self._recordings
            for note in recording.notes.values()
            if (task := task_of(note, recording, self._marked))
        }
        if bases:
            self._vary(bases, Settings(self._marked, signatures), is_bold)
            self._add_pool(bases, rng)
        cases = self.result.cases
        if cases and all(case.on_boundary for case in cases):
            return Chosen(obstacle="its result jumps at the slightest change of the input, or hangs on a tie")
        return self.result

    def recorded(self) -> list[Case]:
        """Add the teacher's own calls to `result`, and return the bases."""
        bases = self._add_examples(self._own_examples())
        # A network's `__init__` is also judged by what the network does, unless `forward` is a task of its own.
        is_network = any(part.startswith("shapes") for each in bases for part in each.steps[-1].answer)
        forward = self._task.id.replace("__init__", "forward")
        is_forward_a_task = forward != self._task.id and forward in self._marked.tasks
        if (
            not any(map(_has_sure_answer, bases))
            or self._leaves_private_weights
            or (is_network and not is_forward_a_task)
        ):
            bases += self._add_examples(self._uses())
        # The first case to fail is the one that a student is shown.
        self.result.cases.sort(key=_stored_size)
        return bases

    @property
    def _leaves_private_weights(self) -> bool:
        """Whether it updates an attribute that is not compared, and that another method reads."""
        visibility, own = self._marked.visibility, self._task.name.rpartition(".")[2]
        others = (each for name, each in self._marked.methods.items() if name != own)
        read = {name for each in others for name in each.reads - each.writes}
        hidden = visibility.parts(self._task, "private") + visibility.parts(self._task, "unsure")
        updated = read & visibility.accumulated(self._task.holder)
        return own != "__init__" and any(f"self.{name}" in hidden for name in updated)

    def _own_examples(self) -> Iterator[tuple[Example, Sequence[int]]]:
        """Yield the calls to the task, and those from within other tasks only if there is no direct one.

        Such a call may be one that only the teacher's own design makes.
        """
        own = [each for each in self._examples() if task_of(_note(each), each[0], self._marked) is self._task]
        # On an object of a subclass, that class's own tasks take part.
        own = [
            each for each in own if self._class_of(each) in ("", self._task.name.rpartition(".")[0])
        ] or own
        depth = min((_note(each).depth for each in own), default=0)
        return ((each, ()) for each in own if depth or not _note(each).depth)

    def _class_of(self, example: Example) -> str:
        history = history_of(_note(example))
        owner = (example[0].notes[history[0]] if history else _note(example)).values
        return str(owner[0]["named"][1]) if owner and owner[0] and "named" in owner[0] else ""

    def _uses(self) -> Iterator[tuple[Example, Sequence[int]]]:
        """Yield the calls on an object that the task has made or changed, each with the task's own calls."""
        for recording, number in self._examples():
            history = history_of(recording.notes[number])
            own = [
                each
                for each in history
                if task_of(recording.notes[each], recording, self._marked) is self._task
            ]
            if own and task_of(recording.notes[number], recording, self._marked) is not self._task:
                yield (recording, number), own

    def _examples(self) -> list[Example]:
        found = [(recording, number) for recording in self._recordings for number in recording.examples]
        return sorted(found, key=lambda each: (_note(each).depth, _note(each).size > 20 * SMALL_NUMBERS))

    def _add_examples(self, examples: Iterator[tuple[Example, Sequence[int]]]) -> list[Case]:
        """Add a case for each example that there is room for, and return their bases."""
        candidates = []
        for (recording, number), history in examples:
            try:
                candidates.append(((recording, number), self._ways_to_repeat(recording, number, history)))
            except CannotBeRepeated as obstacle:
                self.result.obstacle = f"its calls take {obstacle}"
        bases: list[Case] = []
        for rank, example, ways in _ranked(candidates):
            has_room = sum(map(_stored_size, self.result.cases)) < 3 * SMALL_NUMBERS
            if rank and len(bases) >= (MOST_KINDS if rank == 1 else MOST_RECORDED * has_room):
                continue
            for way in ways:
                if base := self._add_recorded(way, has_room or not rank):
                    bases.append(base)
                    self.result.examples.append(example)
                    break
        return bases

    def _ways_to_repeat(self, recording: NotebookCalls, number: int, history: Sequence[int]) -> list[Case]:
        """Return the cases that may repeat a call, the one that involves the fewest other tasks first."""
        whole_history = (*history, *history_of(recording.notes[number])[1:])
        ways = [
            Assembler(self._task, recording, self._marked, repeated, stands_in=stands_in).case(number)
            for stands_in in (True, False)
            for repeated in dict.fromkeys([tuple(history), whole_history])
        ]
        return list(_distinct(ways))

    def _add_recorded(self, case: Case, has_room: bool) -> Case | None:
        """Add the case whole, cut down, or both. Return its base, or None if it is unusable."""
        has_table = any(is_table(value) for _, value in data.values_in(case))
        is_small = data.size_of(case) <= SMALL_NUMBERS * (5 if has_table else 1) and has_room
        whole = self._add(case, SMALL_CALLS) if is_small else None
        if whole and _stored_size(whole) <= SMALL_NUMBERS / 4 and not _may_repeat_often(whole):
            return whole
        fitted = self._trials.fitted_arguments(case)
        smaller = (
            each for each in _distinct(sizes.smaller(case)) if data.size_of(each) <= SMALL_NUMBERS * ROOM
        )
        cut = (
            self._add(each, SMALL_CALLS * ROOM, fitted, is_kept=not whole or len(self.result.cases) == 1)
            for each in smaller
        )
        with suppress(*data.UNUSUAL_DATA):
            return next(filter(None, cut), whole)
        return whole

    def _vary(self, bases: list[Case], settings: Settings, is_bold: bool) -> None:
        """Give each kind of call other values, and then vary the best one in every other way."""
        best = max(bases, key=_fitness_to_vary)
        kinds = list({_kind(each): each for each in (*reversed(bases), best)}.values())
        room = MOST_VARIED | ({} if is_bold else {"bold": 0})

        def add(base: Case, proposed: Callable[[Case], Iterable[Variation]]) -> Case | None:
            added = None
            with suppress(*data.UNUSUAL_DATA):
                for variation in proposed(base):
                    if room[variation.fairness] and (added := self._add_varied(base, variation)):
                        room[variation.fairness] -= 1
            return added

        for base in [each for each in bases if self._task.draws and is_random(each)][:3]:
            add(base, lambda each: [variations.larger(each)])
        redrawn = [add(base, lambda each: [variations.other_values(each, bases)]) or base for base in kinds]
        # The teacher's own numbers may be zeros and ones, which hide the effect of a change.
        rich = next(new for old, new in zip(kinds, redrawn, strict=True) if old is best)
        add(rich, lambda each: variations.of_values(each, self._task, self._marked))
        for base in kinds[:3]:
            add(base, variations.of_state)
        own, others = sizes.lengths_in(best), [sizes.lengths_in(each) for each in bases]
        varying = [n for axis, n in own.items() if any(other.get(axis, n) != n for other in others)]
        add(best, lambda each: variations.of_sizes(each, varying))
        add(rich, settings.variations)

    def _add_pool(self, bases: list[Case], rng: Generator) -> None:
        """Add the secret cases of the first base that gives any."""
        for base in sorted(bases, key=_fitness_to_vary, reverse=True)[:3]:
            answered = partial(self._new_case, base)
            if pool := secret_pool(base, self._marked.choices, answered, rng):
                self.result.cases += pool
                return

    def _add_varied(self, base: Case, variation: Variation) -> Case | None:
        """Add the first way of the variation that the reference accepts, and return it."""
        for way in _distinct(variation.ways):
            case = self._new_case(base, replace(way, change=variation.change, fairness=variation.fairness))
            if case is None or (variation.must == "be exact" and is_random(case)):
                continue
            if variation.must != "differ" or not has_same_answers(case, base):
                self._keep(case, way)
                return case
        return None

    def _new_case(self, base: Case, case: Case) -> Case | None:
        """Return a variation of `base` with its answers, or None if it is unusable or there already."""
        if identity(case) in self._seen or data.size_of(case) > max(
            5 * SMALL_NUMBERS, 2 * data.size_of(base)
        ):
            return None
        if (key := identity(base)) not in self._fitted:
            self._fitted[key] = self._trials.fitted_arguments(base)
        return self._add(case, SMALL_CALLS * ROOM, self._fitted[key], is_kept=False)

    def _keep(self, answered: Case, asked: Case) -> None:
        if identity(answered) not in self._seen:
            self.result.cases.append(answered)
        self._seen |= {identity(asked), identity(answered)}

    def _add(
        self,
        case: Case,
        most_calls: int,
        fitted: FittedArguments | None = None,
        *,
        is_kept: bool = True,
    ) -> Case | None:
        """Return the case with its answers, or None if it is unusable. With `is_kept`, also add it to `result`."""
        try:
            answered = self._trials.answered(case, most_calls, fitted)
        except Unusable as obstacle:
            if not case.change:
                self.result.obstacle = f"its calls cannot be used, as {obstacle}"
            return None
        if answered.on_boundary and case.change not in ("", "exact zeros"):
            return None
        if is_kept:
            self._keep(answered, case)
        return answered


def _has_sure_answer(case: Case) -> bool:
    return bool(without(case.steps[-1], case.steps[-1].unsure).expected)


def _note(example: Example) -> NotedCall:
    return example[0].notes[example[1]]


def _distinct(cases: Iterable[Case]) -> Iterator[Case]:
    seen = set()
    for case in cases:
        # Encoding a large one takes longer than it saves.
        key = identity(case) if data.size_of(case) <= SMALL_NUMBERS * ROOM else object()
        if key not in seen:
            seen.add(key)
            yield case


def _may_repeat_often(case: Case) -> bool:
    """Return whether a large count stands beside other inputs. After many steps, wrong code may converge too."""
    return bool(sizes.loose_counts(case)) and any(type(value) is not int for _, value in data.values_in(case))


def _stored_size(case: Case) -> int:
    """Return how many numbers its arguments and answers hold."""
    return data.size_of(case) + data.count([step.answer for step in case.steps])


def _kind(case: Case) -> object:
    """Return a key shared by calls that differ only in their numbers. A setting of 0 or 1 is often a switch."""

    def outline(value: Any) -> str:
        if data.is_data(value):
            return f"{len(data.shape_of(value))} axes"
        if type(value) in (int, float):
            return "0 or 1" if value in (0, 1) else "a number"
        return "text" if isinstance(value, str) and not value.isidentifier() else repr(summary(value))

    values = tuple((path, outline(value)) for path, value in data.values_in(case))
    return tuple(step.name for step in case.steps), values


def _fitness_to_vary(case: Case) -> tuple[int, ...]:
    size = _stored_size(case)
    numbers = (as_numbers(leaf) for _, leaf in leaves(case.steps[-1].expected))
    is_empty = all(each is not None and not each.size for each in numbers)
    return (
        not case.on_boundary,
        not case.held_back,
        not is_empty,
        size < SMALL_NUMBERS,
        _richness(case),
        -size,
    )


def _richness(case: Case) -> int:
    """Return how much there is to vary: the data, and the settings that are in use."""
    values = (value for path, value in data.values_in(case) if case.steps[path[0]].action != "set")
    return sum(2 + (data.count(each) > 2) if data.is_data(each) else not _is_off(each) for each in values)


def _is_off(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and value == 0)


def _ranked(candidates: list[tuple[Example, list[Case]]]) -> list[tuple[int, Example, list[Case]]]:
    """Sort the candidates by rank: 0 for a call in examples.py, and 1 to 3 for the first three of each kind."""
    seen = Counter[object]()
    ranked = []
    for example, ways in candidates:
        seen[kind := _kind(ways[0])] += 1
        ranked.append((0 if ways[0].origin.startswith(EXAMPLES_NAME) else seen[kind], example, ways))
    return sorted((each for each in ranked if each[0] <= 3), key=lambda each: each[0])
