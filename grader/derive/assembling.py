"""Turn a noted call into a case: the steps that make its objects and caches again, and then the call itself."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from grader.checks.comparison import Comparison
from grader.derive.checks.cases import Case, Library, Made, Named, Path, Source, Step
from grader.derive.checks.parts import with_leaves
from grader.derive.checks.playing import REPLAY
from grader.derive.given_objects import is_given, maker_of
from grader.derive.reading import MarkedSolution, Method, is_hidden_test
from grader.derive.recording import NotebookCalls, NotedCall
from grader.derive.tasks import TaskCode, called_name
from grader.model.result import Place
from grader.sandbox.guest.codec import decode

TAGS = ("instance", "cache", "named", "library", "source", "built", "bound", "parameters", "unknown")


class CannotBeRepeated(Exception):
    """An argument could be stored only as a pickle, or students must not see it. The message names it."""


@dataclass(frozen=True)
class _Described:
    """What the recorder wrote in place of an object."""

    tag: str
    parts: tuple[Any, ...]


def where(place: Place) -> str:
    """Return a short description of the place, for the teacher."""
    return str(Place(place.cell, place.line, file=place.file).describe())


def task_of(note: NotedCall, recording: NotebookCalls, marked: MarkedSolution) -> TaskCode | None:
    return task_named(note.name, recording, marked)


def task_named(name: str, recording: NotebookCalls, marked: MarkedSolution) -> TaskCode | None:
    module, _, own = name.partition(":")
    for task in marked.tasks.values():
        if task.name == own and task.is_in(module, recording.path):
            return task
    return None


def history_of(note: NotedCall) -> list[int]:
    """Return the notes of the calls that made this method's object, and that were made on it since."""
    match note.values:
        case [{"instance": [made_by, calls, *_]}, _]:
            return [made_by, *calls]
    return []


class Assembler:
    """Builds one case. It repeats the earlier calls on an object that the code needs, and those in `repeated`.

    With `stands_in`, a plain network takes the place of one that is another task, whose mistakes would cost twice.
    """

    def __init__(
        self,
        task: TaskCode,
        recording: NotebookCalls,
        marked: MarkedSolution,
        repeated: Sequence[int],
        *,
        stands_in: bool,
    ) -> None:
        self._task = task
        self._recording = recording
        self._marked = marked
        self._repeated = repeated
        self._stands_in = stands_in
        self._steps: list[Step] = []
        # The step that repeats each note.
        self._made: dict[int, int] = {}
        # What the steps so far have set, by object and attribute. The attribute "" is the training mode.
        self._state: dict[tuple[int, str], Any] = {}
        # The step that makes each library object, by its code.
        self._given_objects: dict[str, Made] = {}

    def case(self, number: int) -> Case:
        """Return the case for the note of that number. Raises CannotBeRepeated."""
        self._call(number)
        notes, statements = self._recording.notes, self._recording.statements
        is_hidden = any(is_hidden_test(statements[notes[each].statement]) for each in self._made)
        return Case(where(statements[notes[number].statement].place()), self._steps, held_back=is_hidden)

    def _call(self, number: int, *, is_history: bool = False) -> int:
        """Add the steps for that note, unless they are there already, and return the number of the last."""
        if number not in self._made:
            self._made[number] = self._add(self._step(self._recording.notes[number], is_history)).step
        return self._made[number]

    def _step(self, note: NotedCall, is_history: bool) -> Step:
        """Return the step for one call, after adding those that make its object and arguments."""
        task = task_of(note, self._recording, self._marked)
        task_id = task.id if task else ""
        module, _, name = note.name.partition(":")
        holder, _, method = name.rpartition(".")
        if self._stands_in and (stand_in := self._small_model(note, holder)):
            return stand_in
        if note.is_variable:
            return Step("get", Named(name), task=task_id)
        owner, arguments = decode(note.values, {tag: _builder(tag) for tag in TAGS})
        arguments = self._value(
            with_leaves(arguments, lambda path, leaf: self._given_object(note, arguments, path, leaf) or leaf)
        )
        if task and task.has_given_header:
            # So that a student who has changed a default is still asked the same question.
            arguments |= {key: each for key, each in note.defaults.items() if type(each) in (int, float)}
        target: Any
        if owner is None:
            target, method = self._named(module, holder or name), method if holder else ""
        elif method == "__init__":
            target, method = self._value(owner), ""
        else:
            target = self._instance(owner, method, is_history=is_history)
            # Only a torch module has a training mode, and its `forward` is reached by calling it.
            is_called = method == "__call__" or (method == "forward" and owner.parts[3] is not None)
            method = "" if is_called else _mangled(holder, method)
        is_property = task is not None and _is_property(task)
        return Step("get" if is_property else "call", target, method, arguments, note.positional, task_id)

    def _given_object(self, note: NotedCall, arguments: dict[str, Any], path: Path, leaf: Any) -> Made | None:
        """Add a step that makes a library's object as given code did, if `leaf` is one and that code is found."""
        if not (isinstance(leaf, _Described) and leaf.tag == "unknown"):
            return None
        *earlier, own = self._recording.statements[: note.statement + 1]
        bound = {name for each in earlier for name in each.names.binds} - own.names.binds
        found: list[ast.expr] = [ast.Name(name) for name in leaf.parts[1] if name in bound]
        function = note.name.partition(":")[2].removesuffix(".__init__").rpartition(".")[2]
        calls = [each for each in own.walk() if isinstance(each, ast.Call) and called_name(each) == function]
        if len(calls) == len(path) == 1 and note.caller == "<module>" and is_given(own):
            written = dict(zip(arguments, calls[0].args, strict=False))
            written |= {each.arg or "": each.value for each in calls[0].keywords}
            found += [written[path[0]]] if path[0] in written else []
        maker = maker_of(found[0], earlier) if found else None
        if maker and maker.source not in self._given_objects:
            self._given_objects[maker.source] = self._add(Step("call", maker))
        return self._given_objects[maker.source] if maker else None

    def _small_model(self, note: NotedCall, holder: str) -> Step | None:
        """Return a step that makes a plain network, if the note makes a network that is another task."""
        made_by = task_of(note, self._recording, self._marked)
        own = [
            each
            for each in self._marked.tasks.values()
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

    def _instance(self, described: _Described, method: str | None, *, is_history: bool = False) -> Made:
        """Add the steps that bring an object to the state that it had before `method` was called."""
        if described.tag != "instance":
            raise CannotBeRepeated("an object whose making was not seen")
        made_by, calls, state_json, is_training = described.parts
        is_new = made_by not in self._made
        made, kind = Made(self._call(made_by)), self._class_made_by(made_by)
        settable = self._marked.visibility.settable(kind)
        state = {name: each for name, each in json.loads(state_json).items() if name in settable}
        if is_new:
            self._add(Step("weights", made, arguments={"weights": []}))
        # What many calls have added up to is set as it was. Anything else that a call left is left again by
        # repeating that call, so that it stays true to the call's arguments when those are varied.
        weights = state.keys() & self._marked.visibility.accumulated(kind)
        left: set[str] = set()
        for number in () if is_history else self._needed(calls, method, weights, is_training is False):
            self._call(number, is_history=True)
            left |= self._method_of(number).writes - (set() if number in self._repeated else weights)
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

    def _class_made_by(self, number: int) -> str:
        match self._recording.notes[number].values:
            case [{"named": [_, str(name)]}, _]:
                return name
        return ""

    def _needed(
        self, calls: list[int], method: str | None, settable: set[str], in_eval_mode: bool
    ) -> Iterator[int]:
        """Yield the earlier calls that left something private which `method` reads. With no method, any may be read."""
        for number in calls:
            earlier = self._method_of(number)
            left = earlier.writes - settable
            is_read = left & self._marked.methods.get(method, Method()).reads if method else left
            # The earlier call is of the same method, or of one that calls it. In eval mode, that one trained.
            is_same_call = earlier is self._marked.methods.get(method or "") or method in earlier.reads
            if number in self._repeated or (is_read and (in_eval_mode or not is_same_call)):
                yield number

    def _method_of(self, number: int) -> Method:
        return self._marked.methods.get(self._recording.notes[number].name.rpartition(".")[2], Method())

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
            case "source", (source, name, _) if self._marked.holds_answer(source):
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
        is_in_own_file = self._task.is_in(module, self._recording.path)
        if module == "__main__" and not is_in_own_file:
            raise CannotBeRepeated(f"{name}, which only the notebook defines")
        return Named(name, "" if is_in_own_file else module)

    def _add(self, step: Step) -> Made:
        self._steps.append(step)
        return Made(len(self._steps) - 1)


def _builder(tag: str) -> Any:
    return lambda *parts: _Described(tag, parts)


def _is_property(task: TaskCode) -> bool:
    return any(getattr(each, "id", "") == "property" for each in getattr(task.node, "decorator_list", ()))


def _mangled(holder: str, method: str) -> str:
    """Return the name under which Python stores a method such as `__private`."""
    return (
        f"_{holder.lstrip('_')}{method}" if method.startswith("__") and not method.endswith("__") else method
    )
