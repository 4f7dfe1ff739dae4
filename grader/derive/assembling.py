"""Turns a noted call into a case: the steps that make its objects and caches again, then the call itself."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from grader.checks.comparison import Comparison
from grader.derive.checks.cases import Case, Library, Made, Named, Source, Step
from grader.derive.checks.parts import with_leaves
from grader.derive.checks.playing import REPLAY
from grader.derive.reading import MarkedSolution, Method
from grader.derive.recording import NotebookCalls, NotedCall
from grader.derive.tasks import RESULT_ATTRIBUTE, TaskCode
from grader.model.result import Place
from grader.sandbox.guest.codec import decode

TAGS = ("instance", "cache", "named", "library", "source", "built", "bound", "parameters", "unknown")


class CannotBeRepeated(Exception):
    """Names an argument that could be stored only as a pickle, or that students must not see."""


@dataclass(frozen=True)
class _Described:
    """What the recorder wrote in place of an object."""

    tag: str
    parts: tuple[Any, ...]


def where(place: Place) -> str:
    """In short, for the teacher."""
    return str(Place(place.cell, place.line, file=place.file).describe())


def task_of(note: NotedCall, recording: NotebookCalls, reading: MarkedSolution) -> TaskCode | None:
    return task_named(note.name, recording, reading)


def task_named(name: str, recording: NotebookCalls, reading: MarkedSolution) -> TaskCode | None:
    module, _, own = name.partition(":")
    for task in reading.tasks.values():
        if task.name == own and (
            task.file == recording.path if module == "__main__" else task.module == module
        ):
            return task
    return None


def past_of(note: NotedCall) -> list[int]:
    """The notes of the calls that made the object whose method this is, and that it has had since."""
    match note.values:
        case [{"instance": [made_by, calls, *_]}, _]:
            return [made_by, *calls]
    return []


class Assembler:
    """`with_past` are the earlier calls on an object to repeat, beside those that the code shows it to need.

    With `stands_in`, a plain network takes the place of one that is another task, whose mistakes would cost twice.
    """

    def __init__(
        self,
        task: TaskCode,
        recording: NotebookCalls,
        reading: MarkedSolution,
        with_past: Sequence[int],
        *,
        stands_in: bool,
    ) -> None:
        self._task = task
        self._recording = recording
        self._reading = reading
        self._with_past = with_past
        self._stands_in = stands_in
        self._steps: list[Step] = []
        self._made: dict[int, int] = {}
        self._state: dict[tuple[int, str], Any] = {}

    def case(self, number: int) -> Case:
        """Raises CannotBeRepeated."""
        self._call(number)
        return Case(
            where(self._recording.statements[self._recording.notes[number].statement].place()), self._steps
        )

    def _call(self, number: int, *, is_in_past: bool = False) -> int:
        if number in self._made:
            return self._made[number]
        note = self._recording.notes[number]
        task = task_of(note, self._recording, self._reading)
        module, _, name = note.name.partition(":")
        holder, _, method = name.rpartition(".")
        if self._stands_in and (stand_in := self._small_model(note, holder)):
            step = stand_in
        elif note.is_variable:
            step = Step("get", Named(name), task=task.id if task else "")
        else:
            owner, arguments = decode(note.values, {tag: _builder(tag) for tag in TAGS})
            arguments = self._value(arguments)
            if task and task.has_given_header:
                # So that a student who has changed a default is still asked the same question.
                arguments |= {key: each for key, each in note.defaults.items() if type(each) in (int, float)}
            target: Any
            if owner is None:
                target, method = self._named(module, holder or name), method if holder else ""
            elif method == "__init__":
                target, method = self._value(owner), ""
            else:
                target = self._instance(owner, method, is_in_past=is_in_past)
                is_called = method == "__call__" or (method == "forward" and owner.parts[3] is not None)
                method = "" if is_called else _mangled(holder, method)
            is_property = task and "property" in map(
                _decorator_name, getattr(task.node, "decorator_list", ())
            )
            step = Step(
                "get" if is_property else "call",
                target,
                method,
                arguments,
                note.positional,
                task.id if task else "",
            )
        self._made[number] = self._add(step).step
        return self._made[number]

    def _small_model(self, note: NotedCall, holder: str) -> Step | None:
        made_by = task_of(note, self._recording, self._reading)
        own = [
            each
            for each in self._reading.tasks.values()
            if each is made_by or each.name.startswith(f"{holder}.")
        ]
        if not own or self._task in own:
            return None
        match note.maps:
            case [[[_, *dims], "torch.float32"], [[_, n_out], _]] if dims:
                has_modes = bool(re.search("Dropout|BatchNorm|training", own[0].statement.code))
                return Step(
                    "call",
                    Library(REPLAY, "small_model"),
                    "",
                    {"dims": dims, "n_out": n_out, "has_modes": has_modes},
                )
        return None

    def _instance(self, described: _Described, method: str | None, *, is_in_past: bool = False) -> Made:
        if described.tag != "instance":
            raise CannotBeRepeated("an object whose making was not seen")
        made_by, calls, state_json, is_training = described.parts
        is_new = made_by not in self._made
        made, state = Made(self._call(made_by)), json.loads(state_json)
        if is_new:
            self._add(Step("weights", made, arguments={"weights": []}))
        # Weights are set as they were. Anything else that a call left is left again by repeating that call.
        weights = {name for name in state if RESULT_ATTRIBUTE.search(name)}
        left: set[str] = set()
        for number in () if is_in_past else self._needed(calls, method, weights):
            self._call(number, is_in_past=True)
            left |= self._method_of(number).writes - (set() if number in self._with_past else weights)
        for name, encoded in ((name, each) for name, each in state.items() if name not in left):
            value = decode(encoded, {})
            if (made.step, name) not in self._state or not Comparison().is_same(
                value, self._state[made.step, name]
            ):
                self._state[made.step, name] = value
                self._add(Step("set", made, name, {"value": value}))
        if is_training is not None and is_training != self._state.get((made.step, ""), True):
            self._state[made.step, ""] = is_training
            self._add(Step("call", made, "train" if is_training else "eval"))
        return made

    def _needed(self, calls: list[int], method: str | None, settable: set[str]) -> Iterator[int]:
        """The earlier calls that left something private, which `method` reads. With no method, any may be read."""
        for number in calls:
            earlier = self._method_of(number)
            left = earlier.writes - settable
            is_read = left & self._reading.methods.get(method, Method()).reads if method else left
            # Itself, or the call that it is a part of.
            is_same = earlier is self._reading.methods.get(method or "") or method in earlier.reads
            if number in self._with_past or (is_read and not is_same):
                yield number

    def _method_of(self, number: int) -> Method:
        return self._reading.methods.get(self._recording.notes[number].name.rpartition(".")[2], Method())

    def _value(self, value: Any) -> Any:
        return with_leaves(
            value, lambda path, leaf: self._object(leaf) if isinstance(leaf, _Described) else leaf
        )

    def _object(self, described: _Described) -> Any:
        match described.tag, described.parts:
            case "instance", _:
                return self._instance(described, None)
            case "cache", (number, path):
                return Made(self._call(number), tuple(path))
            case "named", (module, name):
                holder, _, method = name.rpartition(".")
                return (
                    self._add(Step("get", self._named(module, holder), method))
                    if holder
                    else self._named(module, name)
                )
            case "library", (module, path):
                return Library(module, path)
            case "source", (source, name, _) if self._reading.holds_answer(source):
                raise CannotBeRepeated(f"{name}, whose code is part of the solution")
            case "source", (source, name, variables):
                return Source(source, name, self._value(variables))
            case "built", (kind, settings, attributes) if kind:
                made = self._add(Step("call", self._value(kind), arguments=self._value(settings)))
                for name, value in self._value(attributes).items():
                    self._add(Step("set", made, name, {"value": value}))
                return made
            case "bound", (owner, name):
                return self._add(Step("get", self._value(owner), name))
            case "parameters", (owner,):
                return self._add(Step("call", self._value(owner), "parameters"))
        raise CannotBeRepeated(f"a {described.parts[0]}, which cannot be stored as plain data")

    def _named(self, module: str, name: str) -> Named:
        is_in_own_file = (
            self._task.file == self._recording.path if module == "__main__" else module == self._task.module
        )
        if module == "__main__" and not is_in_own_file:
            raise CannotBeRepeated(f"{name}, which only the notebook defines")
        return Named(name, "" if is_in_own_file else module)

    def _add(self, step: Step) -> Made:
        self._steps.append(step)
        return Made(len(self._steps) - 1)


def _builder(tag: str) -> Any:
    return lambda *parts: _Described(tag, parts)


def _decorator_name(node: Any) -> str:
    return str(getattr(node, "id", ""))


def _mangled(holder: str, method: str) -> str:
    return (
        f"_{holder.lstrip('_')}{method}" if method.startswith("__") and not method.endswith("__") else method
    )
