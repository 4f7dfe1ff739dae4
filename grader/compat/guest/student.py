"""The student's side: do what a test asks with the notebook's objects, and judge nothing."""

from __future__ import annotations

import base64
import builtins
import contextlib
import importlib
import io
import pickle
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from grader.compat.guest import pieces, plain
from grader.compat.guest.endpoint import Endpoint, Talk, call_with, description, name_of
from grader.compat.guest.rewriting import HOOKS
from grader.sandbox.guest import colab
from grader.sandbox.guest.calls import conversion_of
from grader.sandbox.guest.channel import MEGABYTE, TooLarge
from grader.sandbox.guest.codec import TEXT, Encoder, as_literal
from grader.sandbox.guest.codec.parts import Parts
from grader.sandbox.guest.interpreter import Interpreter

# Larger data stays here, and is copied only where a test compares it.
COPY_BYTES = 4 * MEGABYTE
ABSENT = object()


class Copied:
    """A value that is to be sent as plain data, however large, and whatever its class."""

    def __init__(self, value: Any) -> None:
        self.value = value


class StudentEndpoint(Endpoint):
    def __init__(self, talk: Talk, interpreter: Interpreter, max_bytes: float) -> None:
        super().__init__(talk, is_student=True, protected_files=[])
        self._interpreter = interpreter
        self._namespace = interpreter.namespace
        self._max_bytes = max_bytes
        self._objects: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        # What the test has looked up, so that it can be told when a name is bound anew.
        self._looked_up: dict[str, Any] = {}
        self._output = pieces.CappedOutput()
        self._depth = 0
        self.actions = {
            "begin": self._begin,
            "settle": lambda: None,
            "lookup": self._lookup,
            "names": lambda: list(self._namespace),
            "assign": self._namespace.__setitem__,
            "delete": self._namespace.__delitem__,
            "call": call_with,
            "apply": lambda module, name, *rest: call_with(
                getattr(importlib.import_module(module), name), *rest
            ),
            "copy": Copied,
        }
        self.builders[TEXT] = as_literal
        self.builders.update(
            object=self._objects.__getitem__,
            pickle=self._unpickled,
            callback=self._callback,
            iterator=lambda number: _items(self._callback(number, "next", None)),
            given=self._lookup,
            built_in_class=lambda name: plain.class_named("builtins", name),
            error=lambda name, message: getattr(builtins, name)(message),
        )
        # As in Jupyter.
        self._namespace["__builtins__"] = builtins

    def answer(self, message: str) -> dict[str, Any]:
        self._depth += 1
        try:
            with contextlib.redirect_stdout(self._output):
                return super().answer(message)
        finally:
            self._depth -= 1

    def run_inside(self, test: dict[str, Any]) -> dict[str, Any]:
        """Run a case in the notebook's own namespace, with no tester."""
        colab.close_figures()
        self.files.adopt({"files": test["files"], "folder": ""})
        for code in test["setup"]:
            with contextlib.suppress(Exception):
                exec(code, self._namespace)
        namespace = pieces.scope_for(test, self._namespace, self._namespace)
        vars(builtins)[HOOKS] = hooks = pieces.ConditionHooks()
        return {"value": ["done", pieces.run_all(test, namespace, hooks, self._interpreter.describe)]}

    def encoded(self, value: Any) -> Any:
        """Encode a value. Data that is too large goes as an object, unless its copy was asked for."""
        if isinstance(value, Copied):
            return Encoder(self._converted, self._max_bytes).encode(value.value)
        try:
            return self.encoded_within(value, COPY_BYTES)
        except TooLarge:
            return Encoder(self.encode_object).encode(self._as_object(value))

    def encode_object(self, value: Any) -> Any:
        """Describe an error, an error's class or a module, so the tester can make its own.

        Send the rest by number.
        """
        kind = type(value)
        if issubclass(kind, BaseException):
            arguments = value.__reduce__()[1] if issubclass(kind, OSError) else value.args
            origin = self._interpreter.describe(value)
            own = {name: each for name, each in vars(value).items() if not name.startswith("_")}
            return Parts("error", kind, tuple(arguments), own, origin)
        if issubclass(kind, type) and issubclass(value, BaseException):
            bases = [base for base in value.__bases__ if issubclass(base, BaseException)]
            return Parts("error_class", self._number_of(value), *name_of(value), bases)
        if issubclass(kind, ModuleType):
            return Parts("module", self._as_object(value), value.__name__)
        return self._as_object(value)

    def extra_fields(self) -> dict[str, Any]:
        namespace = self._namespace
        rebound = [
            name for name, value in self._looked_up.items() if namespace.get(name, ABSENT) is not value
        ]
        for name in rebound:
            del self._looked_up[name]
        return {"printed": self._output.take(), "rebound": rebound}

    def read_extra_fields(self, message: dict[str, Any]) -> None:
        for number in message["dropped"]:
            self.links.drop(number)

    def _begin(self, shares_files: bool) -> None:
        self.shares_files = shares_files
        colab.close_figures()

    def _lookup(self, name: str) -> Any:
        if name not in self._namespace:
            raise NameError(f"name {name!r} is not defined")
        self._looked_up[name] = self._namespace[name]
        return self._namespace[name]

    def _as_object(self, value: Any) -> Parts:
        return Parts("object", self._number_of(value), description(value))

    def _converted(self, value: Any) -> Any:
        """Return the plain data that an object holds, for a copy, or else what stands for the object."""
        if hasattr(type(value), "__array_interface__"):
            return importlib.import_module("numpy").asarray(value)
        conversion = None if isinstance(value, Iterator) else conversion_of(value)
        # A formula has `__float__`, and may still hold a symbol. So has a UserString.
        with contextlib.suppress(TypeError, ValueError):
            if conversion:
                return conversion(value)
        return self.encode_object(value)

    def _number_of(self, value: Any) -> int:
        if id(value) not in self._numbers:
            self._keep(len(self._objects), value)
        return self._numbers[id(value)]

    def _keep(self, number: int, value: Any) -> Any:
        """Remember an object under its number. Those that the tester sends have negative numbers."""
        self._objects[number], self._numbers[id(value)] = value, number
        return value

    def _unpickled(self, number: int, content: str, others: list[Any]) -> Any:
        """Load a pickle, which only the tester ever sends.

        `others` are the objects in it that could not be pickled.
        """

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, index: int) -> Any:
                return others[index]

        return self._keep(number, Unpickler(io.BytesIO(base64.b64decode(content))).load())

    def _callback(self, number: int, name: str, doc: str | None) -> Any:
        """Return a function that calls the test's own function with this number, while that test runs."""

        def callback(*args: Any, **kwargs: Any) -> Any:
            if not self._depth:
                raise RuntimeError(f"{name} belongs to a test that has ended")
            return self.ask("call", number, tuple(kwargs), *args, *kwargs.values())

        callback.__name__ = callback.__qualname__ = name
        callback.__doc__ = doc
        return self._objects.get(number) or self._keep(number, callback)


def _items(next_item: Callable[[], Any]) -> Iterator[Any]:
    while found := next_item():
        yield found[0]
