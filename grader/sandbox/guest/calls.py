"""Calls, reads and changes the student's objects for a check. It judges nothing.

An object stays in the kernel, and the grader refers to it by its number in a list: its handle.
"""

from __future__ import annotations

import base64
import contextlib
import importlib
import itertools
import json
import operator
import pickle
import sys
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, MappingView, Set
from typing import Any

from grader.feedback.guest.edit_trials import FunctionPatcher, at_most
from grader.sandbox.guest.channel import TooLarge
from grader.sandbox.guest.codec import TEXT, Encoder, as_literal, decode
from grader.sandbox.guest.codec.parts import Parts, Stream
from grader.sandbox.guest.randomness import Randomness
from grader.sandbox.guest.working_helpers import WorkingHelpers, update_in_place, with_own_keywords

# A value up to this size comes with the reply. A larger one is copied only if the check reads it.
SMALL_BYTES = 1 << 16
MOST_REPLAYED_ITEMS = 1000


class NeedsReading(Exception):
    """Copying this value runs the student's code, and may use the value up."""


class UnusableArgument(Exception):
    """This Python cannot build what the check sent: it lacks the library, or has another version of it."""


class Callback:
    """Stands for a function or an object that stays with the grader."""

    def __init__(self, calls: Calls, number: int, name: str) -> None:
        self._calls = calls
        self.number = number
        self.__name__ = name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._calls.call_back(self.number, args, kwargs)

    def __deepcopy__(self, memo: object) -> Callback:
        return self


class Calls:
    """Does the actions that `checks.session.Session` asks for. `ask` sends a callback to the grader."""

    def __init__(
        self, ask: Callable[[dict[str, Any]], dict[str, Any]], randomness: Randomness, edits: FunctionPatcher
    ) -> None:
        self._ask = ask
        self._objects: list[Any] = []
        self._max_bytes = 0.0
        self._helpers = WorkingHelpers()
        self._edits = edits
        self._keywords: list[str] = []
        self._actions: dict[str, Callable[..., Any]] = {
            "lookup": _lookup,
            "import": importlib.import_module,
            "keep": lambda value: value,
            "get": getattr,
            "set": setattr,
            "item": operator.getitem,
            "set_item": operator.setitem,
            "len": len,
            "iter": iter,
            "next": _next_item,
            "call": self._call,
            "instance": _instance,
            "seed": randomness.reseed,
            "has_drawn": randomness.has_drawn_unseeded,
            "replace": self._helpers.replace,
            "restore": self._helpers.restore,
            "edit": edits.apply,
            "replay": self._replay,
            "trace": self._trace,
        }
        self._builders: dict[str, Callable[..., Any]] = {
            "handle": self._object,
            "callback": lambda number, name: Callback(self, number, name),
            "iterator": _lazy_items,
            # Only the grader's own requests are decoded here.
            "pickle": lambda content: pickle.loads(base64.b64decode(content)),
        }

    def answer(self, action: str, arguments: list[Any], max_bytes: float) -> dict[str, Any]:
        """Do one action, and return the fields of its `Reply`."""
        self._max_bytes = max_bytes
        if action == "decode":
            # Only tries whether this Python can build the arguments.
            self._decode(arguments, {**self._builders, "handle": lambda *path: None})
            return {}
        decoded = self._decode(arguments, self._builders)
        if action == "read":
            return self._read(*decoded)
        reply: dict[str, Any] = {}
        if action == "call":
            reply["arguments"] = self._keep([*decoded[1], *decoded[2].values()])
        value = self._actions[action](*decoded)
        reply["handle"] = self._keep(value)
        try:
            reply["value"] = Encoder(self._unconverted, min(max_bytes, SMALL_BYTES)).encode(value)
        except TooLarge:
            reply["withheld"] = "large"
        except NeedsReading:
            reply["withheld"] = _lazy_kind(value)
        return reply

    def take_keywords(self) -> list[str]:
        """Return and forget the latest call's keywords, if the function spells them unlike the check."""
        keywords, self._keywords = self._keywords, []
        return keywords

    def _call(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        own = with_own_keywords(function, len(args), kwargs)
        if list(own) != list(kwargs):
            self._keywords = [name[:100] for name in own][:100]
        return function(*args, **own)

    def _replay(
        self, patch: dict[str, Any] | None, script: str, seconds: float, modules: list[str]
    ) -> list[Any]:
        """Repeat a check's steps on edited code. Returns the answer in a list, which is empty if a step failed."""
        try:
            self._edits.apply(patch)
            return [self._run_script(script, seconds, modules)]
        except BaseException:
            return []

    def _trace(self, script: str, seconds: float, modules: list[str]) -> list[tuple[int, int]]:
        """Return the cell and number of each line that a check's steps run, up to any error.

        Returns none if the steps take too long.
        """
        self._edits.apply(None)
        try:
            with self._edits.lines_run() as lines, contextlib.suppress(Exception):
                self._run_script(script, seconds, modules)
        except BaseException:
            return []
        return sorted(lines)

    def _run_script(self, script: str, seconds: float, modules: list[str]) -> Any:
        """Run a script from `Transcript.script`, and return its answer."""
        plan, value = json.loads(script), None
        numbers = [number for _, _, made in plan["steps"] for number in made]
        self._objects = [None] * (max(numbers, default=0) + 1)
        try:
            with at_most(seconds):
                for action, arguments, made in plan["steps"]:
                    value = self._repeat(action, self._decode(arguments, self._builders), made, modules)
                return _used_up(self._object(*plan["answer"]) if plan["answer"] else value)
        finally:
            self._helpers.restore()

    def _repeat(self, action: str, arguments: list[Any], made: list[int], modules: list[str]) -> Any:
        """Do one step of a script, and keep its results under the handles in `made`."""
        if action == "read":
            value = _used_up(arguments[0])
        else:
            value = self._actions[action](*arguments, *([modules] if action in ("lookup", "replace") else []))
        results = [value, [*arguments[1], *arguments[2].values()]] if action == "call" else [value]
        for number, result in zip(made, results):
            self._objects[number] = result
        return value

    def call_back(self, number: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Have the grader call a function that the check handed over, and return its result."""
        encoded = Encoder(self._converted, self._max_bytes).encode([args, kwargs])
        answer = self._ask({"callback": number, "value": encoded})
        if "refusal" in answer:
            raise ValueError(answer["refusal"])
        if "changed" in answer:
            update_in_place([args, kwargs], self._decode(answer["changed"], self._builders))
        return self._decode(answer["value"], self._builders)

    @staticmethod
    def _decode(encoded: Any, builders: dict[str, Callable[..., Any]]) -> Any:
        try:
            return decode(encoded, {**builders, TEXT: as_literal})
        except ValueError as error:
            raise UnusableArgument(error) from None

    def _read(self, value: Any, may_use_up: bool) -> dict[str, Any]:
        """Copy `value` whole. Unless `may_use_up`, withhold it if that would run the student's code."""
        if may_use_up and isinstance(value, Iterator):
            items: list[Any] = []
            encoded = Encoder(self._converted, self._max_bytes).encode(Stream(_appending_to(value, items)))
            return {"value": encoded, "handle": self._keep(items)}
        try:
            encoder = Encoder(self._converted if may_use_up else self._unconverted, self._max_bytes)
            return {"value": encoder.encode(value), "handle": self._keep(value)}
        except NeedsReading:
            return {"withheld": "lazy"}

    def _keep(self, value: Any) -> int:
        """Keep `value`, and return its handle."""
        self._objects.append(value)
        return len(self._objects) - 1

    def _object(self, handle: int, *indexes: int) -> Any:
        value = self._objects[handle]
        for index in indexes:
            value = value[index]
        return value

    def _unconverted(self, value: Any) -> Any:
        """Return the handle of an object that is not plain data. Raise NeedsReading if it could be converted."""
        if conversion_of(value):
            raise NeedsReading
        return self._handle_of(value)

    def _converted(self, value: Any) -> Any:
        """Return the plain data that an object behaves like, or else its handle."""
        conversion = conversion_of(value)
        if conversion:
            with contextlib.suppress(TypeError):
                return conversion(value)
        return self._handle_of(value)

    def _handle_of(self, value: Any) -> Parts:
        if isinstance(value, Callback):
            return Parts("callback", value.number)
        kind = "type" if isinstance(value, type) else type(value).__name__[:100]
        return Parts("object", self._keep(value), kind, callable(value))


def conversion_of(value: Any) -> Callable[[Any], Any] | None:
    """Return the function that makes plain data of an object which only behaves like some, if any does."""
    if isinstance(value, type):
        return None
    if hasattr(type(value), "__array__") and "numpy" in sys.modules:
        return sys.modules["numpy"].asarray  # type: ignore[no-any-return]
    if isinstance(value, (Iterator, MappingView)):
        return Stream
    if isinstance(value, Mapping):
        return dict
    if isinstance(value, Set):
        return set
    return float if hasattr(type(value), "__float__") else None


def _lazy_kind(value: Any) -> str:
    if isinstance(value, Iterator):
        return "iterator"
    return "set_view" if isinstance(value, (KeysView, ItemsView)) else "lazy"


def _lookup(name: str, modules: list[str]) -> Any:
    """Return the value of `name` in the first of `modules` that is loaded and has it."""
    for module in modules:
        if module in sys.modules and name in vars(sys.modules[module]):
            return vars(sys.modules[module])[name]
    raise NameError(f"name {name!r} is not defined")


def _used_up(value: Any) -> Any:
    """Return an iterator's items in a list, and anything else as it is."""
    if not isinstance(value, Iterator):
        return value
    items = list(itertools.islice(value, MOST_REPLAYED_ITEMS))
    if len(items) == MOST_REPLAYED_ITEMS:
        raise TooLarge
    return items


def _instance(kind: Any, attributes: dict[str, Any]) -> Any:
    """Make an object of class `kind` that has `attributes`, without calling its `__init__`."""
    instance = kind.__new__(kind)
    vars(instance).update(attributes)
    return instance


def _next_item(iterator: Iterator[Any]) -> list[Any]:
    """Return the next item in a list, or an empty list at the end."""
    for item in iterator:
        return [item]
    return []


def _lazy_items(next_item: Callback) -> Iterator[Any]:
    while found := next_item():
        yield found[0]


def _appending_to(iterator: Iterator[Any], items: list[Any]) -> Iterator[Any]:
    for item in iterator:
        items.append(item)
        yield item
