"""Note the calls that a teacher's notebook makes: their arguments, and the history of the objects in them.

Results are not noted. They are found by making each call again, which shows that it can be repeated.
"""

from __future__ import annotations

import functools
import inspect
import json
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from grader.derive.guest import descriptions, interception
from grader.derive.guest.descriptions import NotPlain, plain, summary
from grader.derive.guest.replay import held, is_module
from grader.derive.guest.watching import AttributeReads, ResultParts, sum_of
from grader.sandbox.guest.channel import TooLarge
from grader.sandbox.guest.codec import Encoder
from grader.sandbox.guest.codec.parts import Parts
from grader.sandbox.guest.patches import when_imported

# For one function in one statement: how many calls are noted, and how many of those are kept as examples.
MOST_NOTED, MOST_IN_STATEMENT = 24, 8
# For one function in all: how many examples are kept, and how many calls with large arguments.
MOST_EXAMPLES, MOST_LARGE = 32, 3
LARGE_BYTES, MOST_BYTES, MOST_ROWS = 1 << 20, 32 << 20, 256
# The methods through which a library's model is used.
USES = ("forward", "predict", "predict_proba", "transform")
NEVER_WRAPPED = ("__getattribute__", "__getattr__", "__setattr__", "__repr__")


class ObjectHistory:
    """How an object was made, and the latest call of each of its methods, by their numbers among the notes."""

    def __init__(self, thing: Any, made_by: int | None) -> None:
        self.thing = thing
        self.made_by = made_by
        self.calls: dict[str, int] = {}
        # A checksum of each public attribute as it was made.
        self.first_checksums: dict[str, int] = {}
        self.is_variable = False


class CallRecorder:
    """Wraps the tasks, and notes each call to them. An example is a note that may become a case.

    `settings` has the `tasks` by module, the attributes that are noted as `state`, and what to watch for.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self._tasks: dict[str, list[str]] = settings["tasks"]
        self._state_names = set(settings["state"])
        self._parts = ResultParts(settings["inspected"])
        self._reads = AttributeReads(settings["readers"])
        self._statement = 0
        self._notes: list[dict[str, Any]] = []
        self._examples: dict[Any, int] = {}
        self._counts: Counter[Any] = Counter()
        self._histories: dict[int, ObjectHistory] = {}
        self._wrappers: dict[Any, Any] = {}
        # The tasks that are running, and each pair of a task and one that ran within it.
        self._running: list[str] = []
        self._beneath: set[tuple[str, str]] = set()
        self._is_noting = False
        when_imported("torch", self._follow_torch)

    def before_statement(self, number: int) -> None:
        """Wrap what the statements so far have defined, under every name that it goes by."""
        self._statement, self._running = number, []
        interception.adopt_modules(self._tasks)
        spaces = {name: vars(sys.modules[name]) for name in self._tasks if name in sys.modules}
        for module, space in spaces.items():
            for name, value in list(space.items()):
                if isinstance(value, type) and value.__module__ == module:
                    self._wrap_class(value, f"{module}:{name}.")
                    self._reads.watch(value)
                elif name in self._tasks[module] and isinstance(value, FunctionType):
                    wrap = functools.partial(self._wrapper_of, name=f"{module}:{name}")
                    self._wrappers[value] = interception.divert(value, wrap)
        for name in self._tasks["__main__"]:
            value = spaces["__main__"].get(name)
            is_new = not (id(value) in self._histories and self._histories[id(value)].is_variable)
            if is_new and not isinstance(value, type) and any(hasattr(type(value), use) for use in USES):
                self._notes.append({"name": f"__main__:{name}", "is_variable": True, "uses": []})
                self._follow_uses(value, len(self._notes) - 1).is_variable = True
        for space in spaces.values():
            functions = [(name, value) for name, value in space.items() if isinstance(value, FunctionType)]
            space.update({name: self._wrappers.get(value, value) for name, value in functions})

    def report(self) -> str:
        """Return the examples, and the notes that they depend on, as JSON."""
        wanted, pending = {}, list(self._examples.values())
        while pending:
            number = pending.pop()
            if number not in wanted:
                wanted[number] = self._notes[number]
                pending += self._notes[number]["uses"]
        examples = list(self._examples.values())
        seen = {"reads": sorted(self._reads.seen), "facts": sorted(self._parts.facts)}
        return json.dumps({"notes": wanted, "examples": examples, "beneath": sorted(self._beneath), **seen})

    def _follow_torch(self, torch: Any) -> None:
        for package in (torch.nn, torch.optim, torch.optim.lr_scheduler, torch.utils.data):
            for name, kind in list(vars(package).items()):
                if isinstance(kind, type) and kind.__module__.startswith("torch") and name != "Module":
                    self._wrap_class(kind, f"{kind.__module__}:{name}.", ["__init__"])

    def _wrap_class(self, kind: type, prefix: str, names: list[str] | None = None) -> None:
        for name in names or list(vars(kind)):
            member = vars(kind).get(name)
            if isinstance(member, FunctionType) and name not in NEVER_WRAPPED:
                setattr(kind, name, self._wrapper_of(member, prefix + name, is_method=True))
            elif isinstance(member, (staticmethod, classmethod)) and self._is_task(prefix + name):
                setattr(kind, name, type(member)(self._wrapper_of(member.__func__, prefix + name)))
            elif isinstance(member, property) and self._is_task(prefix + name):
                setattr(
                    kind, name, member.getter(self._wrapper_of(member.fget, prefix + name, is_method=True))
                )

    def _is_task(self, name: str) -> bool:
        module, _, own_name = name.partition(":")
        return own_name in self._tasks.get(module, ())

    def _wrapper_of(self, function: Any, name: str, *, is_method: bool = False) -> Any:
        if hasattr(function, "recorded_as"):
            return function
        if function not in self._wrappers:

            @functools.wraps(function)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                if self._is_noting:
                    return function(*args, **kwargs)
                # An optimiser is given `model.parameters()`, which can be read only once.
                if name.startswith("torch.optim"):
                    args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
                return self._called(function, name, is_method, args, kwargs)

            vars(wrapper)["recorded_as"] = name
            self._wrappers[function] = wrapper
        return self._wrappers[function]

    def _called(self, function: Any, name: str, is_method: bool, args: Any, kwargs: Any) -> Any:
        """Note the call, make it, and update the history of its object."""
        method, is_task = name.rpartition(".")[2], self._is_task(name)
        history = self._history_of(args[0]) if is_method else None
        inputs = [*args[is_method:], *kwargs.values()]
        if is_task:
            self._parts.hand_over(name, inputs)
        is_constructor = is_method and method == "__init__" and history is None
        is_wanted = is_constructor or (method != "__init__" and (history or not is_method))
        number = self._note(function, name, is_method, args, kwargs) if is_wanted else None
        sums = [sum_of(each) if number is not None else "" for each in inputs]
        earlier = dict(history.calls) if history else {}
        if is_constructor:
            history = self._histories[id(args[0])] = ObjectHistory(args[0], number)
        elif history and number is not None:
            # A call replaces the last one of its method, unless it takes other objects, as `add(layer)` does.
            slot = " ".join([method, *(str(id(each)) for each in args[1:] if id(each) in self._histories)])
            history.calls = {**{key: each for key, each in earlier.items() if key != slot}, slot: number}
        after = dict(history.calls) if history else {}
        depth = len(self._running)
        if is_task:
            self._beneath.update((outer, name) for outer in self._running)
            self._running.append(name)
        try:
            result = function(*args, **kwargs)
        finally:
            del self._running[depth:]
            if history:
                # The calls that it made itself are repeated by repeating it.
                history.calls = after
        if method == "forward" and history and history.made_by is not None and len(args) == 2:
            self._notes[history.made_by]["maps"] = [summary(args[1]), summary(result)]
        if history and is_constructor:
            history.first_checksums = self._checksums(args[0])
        elif is_task:
            self._follow_model(result, number)
            unchanged = [each for each, total in zip(inputs, sums) if not total or total == sum_of(each)]
            return self._parts.follow(result, name, unchanged, number, depth)
        return result

    def _history_of(self, thing: Any) -> ObjectHistory | None:
        """Return an object's history. One whose class has no `__init__` is noted as made when it is first used."""
        kind: Any = type(thing)
        is_bare = getattr(kind.__init__, "__qualname__", "") in ("object.__init__", "Module.__init__")
        if id(thing) not in self._histories and is_bare and kind.__new__ is object.__new__:
            name = f"{kind.__module__}:{kind.__name__}.__init__"
            made_by = self._note(lambda self: None, name, True, (thing,), {})
            self._histories[id(thing)] = ObjectHistory(thing, made_by)
        return self._histories.get(id(thing))

    def _follow_model(self, result: Any, number: int | None) -> None:
        """Watch a task's result if it is a model."""
        history = self._histories.get(id(result))
        if (
            number is not None
            and not (history and history.calls)
            and any(hasattr(type(result), use) for use in USES)
        ):
            self._follow_uses(result, number)

    def _follow_uses(self, model: Any, made_by: int) -> ObjectHistory:
        """Note the calls to a model that a task gave, since it is judged by what it does."""
        kind = type(model)
        for use in USES:
            # scikit-learn hides some methods behind a descriptor, which hands out a function.
            if isinstance(method := getattr(kind, use, None), FunctionType):
                label = f"{kind.__module__}:{kind.__name__}.{use}"
                setattr(kind, use, self._wrapper_of(method, label, is_method=True))
        history = self._histories[id(model)] = ObjectHistory(model, made_by)
        history.first_checksums = self._checksums(model)
        return history

    def _checksums(self, thing: Any) -> dict[str, int]:
        return {name: zlib.crc32(repr(each).encode()) for name, each in self._state(thing).items()}

    def _note(self, function: Any, name: str, is_method: bool, args: Any, kwargs: Any) -> int | None:
        """Note a call, and return the note's number. Return None if it is not worth noting, or cannot be noted."""
        is_constructor, depth = name.endswith(".__init__"), len(self._running)
        is_library = name.partition(":")[0] not in self._tasks
        history = self._histories.get(id(args[0])) if is_method else None
        quotas = {
            ("kept", name, bool(depth)): MOST_EXAMPLES,
            ("kept", name, depth, self._statement): MOST_IN_STATEMENT,
        }
        key = None
        if all(self._counts[quota] < most for quota, most in quotas.items()) and not (
            is_library and is_constructor
        ):
            origin = history and (history.made_by, tuple(history.calls))
            key = (name, tuple(map(summary, args)), summary(kwargs), origin, -1 if depth else self._statement)
        is_example = key is not None and key not in self._examples
        self._counts[name, self._statement, depth] += 1
        most = MOST_NOTED * (20 if is_library and is_constructor else 1)
        if self._counts[name, self._statement, depth] > most and not is_example:
            return None
        was_noting, self._is_noting = self._is_noting, True
        try:
            note = self._new_note(function, name, is_method, args, kwargs)
        except Exception:
            # It counts against the statement, so that a call which cannot be noted is not tried for ever.
            self._counts["kept", name, depth, self._statement] += is_example
            return None
        finally:
            self._is_noting = was_noting
        self._notes.append(note)
        if is_example:
            self._examples[key] = len(self._notes) - 1
            self._counts.update(quotas.keys())
        return len(self._notes) - 1

    def _new_note(self, function: Any, name: str, is_method: bool, args: Any, kwargs: Any) -> dict[str, Any]:
        parameters = list(inspect.signature(function).parameters.values())
        names = [
            each.name
            for each in parameters
            if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        ]
        names += [f"argument {index + 1}" for index in range(len(names), len(args))]
        first = int(is_method or names[:1] == ["cls"])
        arguments = {**dict(zip(names[first:], args[first:])), **kwargs}
        defaults = {
            each.name: each.default
            for each in parameters
            if each.name not in arguments and isinstance(each.default, (bool, int, float, str, type(None)))
        }
        uses: list[int] = []
        arguments = {key: self._linked(name, key, value, uses) for key, value in arguments.items()}
        owner = None if not is_method else type(args[0]) if name.endswith(".__init__") else args[0]
        encoder = Encoder(lambda other: self._described(other, uses), MOST_BYTES)
        try:
            encoded = encoder.encode([owner, arguments])
        except TooLarge:
            encoder = Encoder(lambda other: self._described(other, uses), MOST_BYTES)
            encoded = encoder.encode([owner, _first_rows(arguments)])
        self._counts["large", name] += encoder.size > LARGE_BYTES
        if encoder.size > LARGE_BYTES and self._counts["large", name] > MOST_LARGE:
            raise TooLarge
        return {
            "name": name,
            "values": encoded,
            "positional": len(args) - first,
            "optional": [each.name for each in parameters if each.default is None],
            "defaults": defaults,
            "uses": uses,
            "depth": len(self._running),
            "statement": self._statement,
            # Skip the frames of `_note`, `_called` and the wrapper.
            "caller": sys._getframe(4).f_code.co_name,
            "size": encoder.size,
        }

    def _linked(self, task: str, parameter: str, value: Any, uses: list[int]) -> Any:
        """Replace a handed part by the call that made it, and an optimiser's parameters by the model that has them."""
        for history in self._histories.values() if parameter == "params" and isinstance(value, list) else ():
            if is_module(history.thing) and list(map(id, history.thing.parameters())) == list(map(id, value)):
                owner = history.thing
                if not any(
                    is_module(each.thing) and owner in each.thing.children()
                    for each in self._histories.values()
                ):
                    return Parts("parameters", owner)
        part = self._parts.maker_of(value, task, len(self._running))
        if part is None:
            return value
        if part.note is None:
            raise NotPlain
        uses.append(part.note)
        return Parts("cache", part.note, [part.place])

    def _described(self, thing: Any, uses: list[int]) -> Any:
        """Describe how an object can be made again, and add the notes needed for that to `uses`."""
        is_own = type(thing).__module__ in self._tasks
        history = self._history_of(thing) if is_own else self._histories.get(id(thing))
        if history and history.made_by is not None:
            uses += [history.made_by, *history.calls.values()]
            state, now = self._state(thing), self._checksums(thing)
            changed = {
                name: value for name, value in state.items() if history.first_checksums.get(name) != now[name]
            }
            mode = thing.training if is_module(thing) else None
            return Parts("instance", history.made_by, list(history.calls.values()), json.dumps(changed), mode)
        if type(thing).__name__ == "method":
            return Parts("bound", thing.__self__, thing.__name__)
        module = getattr(thing, "__module__", None)
        if isinstance(thing, (type, FunctionType)) and module in self._tasks:
            name = getattr(thing, "recorded_as", f"{module}:{thing.__name__}")
            is_named = isinstance(thing, type) or self._is_task(name)
            found = Parts("named", *name.split(":")) if is_named else descriptions.function_source(thing)  # type: ignore[arg-type]
        else:
            found = descriptions.library_name(thing) or descriptions.library_object(thing)
        names = (name for name, each in vars(sys.modules["__main__"]).items() if each is thing)
        return found or Parts("unknown", type(thing).__name__, list(names))

    def _state(self, thing: Any) -> dict[str, Any]:
        """Return the object's public attributes that are plain data, encoded."""
        state, own = {}, held(thing)
        for name in (name for name in own if name in self._state_names):
            try:
                state[name] = plain(own[name], LARGE_BYTES)
            except (NotPlain, TooLarge):
                continue
        return state


def _first_rows(arguments: dict[str, Any]) -> dict[str, Any]:
    """Cut down a whole data set: shorten every axis that is as long as the longest."""
    shapes = {key: tuple(each.shape) for key, each in arguments.items() if hasattr(each, "shape")}
    longest = max(length for shape in shapes.values() for length in shape)
    cuts = {
        key: tuple(slice(MOST_ROWS if n == longest else None) for n in shape) for key, shape in shapes.items()
    }
    return {
        key: getattr(each, "iloc", each)[cuts[key]] if key in cuts else each
        for key, each in arguments.items()
    }


_recorders: list[CallRecorder] = []


def start(settings: str) -> Callable[[int], None]:
    """Start recording, and return the function to call before each statement."""
    _recorders.append(CallRecorder(json.loads(settings)))
    return _recorders[-1].before_statement


def report() -> str:
    return _recorders[-1].report()
