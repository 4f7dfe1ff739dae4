"""The tester's side: turn the student's objects into Remotes, and send the test's own values to their code."""

from __future__ import annotations

import base64
import contextlib
import enum
import importlib
import inspect
import io
import itertools
import pickle
import sys
from collections.abc import Callable, Collection, ItemsView, Iterator, KeysView, ValuesView
from pathlib import PurePath
from types import BuiltinMethodType, MethodType, ModuleType
from typing import Any

from grader.compat.guest import plain
from grader.compat.guest.endpoint import Endpoint, Talk, call_with, description, name_of
from grader.compat.guest.remote import CallableRemote, Remote, RemoteInfo, info_of, is_remote
from grader.sandbox.guest.codec import builtin
from grader.sandbox.guest.codec.parts import Parts

# The attribute of an error that says where it arose in the student's code.
ORIGIN = "_grader_origin"
# Raising one of their exceptions could have a test counted as skipped.
TEST_RUNNERS = ("unittest", "_pytest", "pytest")
# A longer text is not taken for the name of a file.
LONGEST_PATH = 300


def error_class(module: str, name: str, bases: list[type], make: Callable[..., Any]) -> type:
    """Return the student's exception class if it is loaded here, or else a look-alike.

    `make` calls the real one.
    """
    own = None if module.startswith(TEST_RUNNERS) else plain.class_named(module, name)
    if own and issubclass(own, BaseException):
        return own
    members = {
        "__module__": module,
        "__qualname__": name,
        "__new__": lambda _, *args, **kwargs: make(*args, **kwargs),
        "__init__": lambda *args, **kwargs: None,
        "__str__": lambda error: vars(error)[ORIGIN]["message"],
    }
    return type(name.rpartition(".")[2], tuple(bases) or (Exception,), members)


def error_of(kind: Any, arguments: tuple[Any, ...], attributes: dict[str, Any], origin: Any) -> BaseException:
    """Rebuild an error that the student's code raised. No constructor runs but Python's own."""
    if not issubclass(kind, BaseException):
        raise TypeError("not an exception")
    built_in = next(each for each in kind.__mro__ if each.__module__ == "builtins")
    error: BaseException = built_in.__new__(kind, *arguments)
    try:
        built_in.__init__(error, *arguments)
    except TypeError:
        error.args = arguments
    vars(error).update(
        {name: each for name, each in attributes.items() if name[:1] != "_" and not callable(each)}
    )
    vars(error)[ORIGIN] = origin
    return error


class TesterEndpoint(Endpoint):
    def __init__(self, talk: Talk, setup: dict[str, Any]) -> None:
        super().__init__(talk, is_student=False, protected_files=setup["protected_files"])
        self._libraries = set(setup["libraries"])
        self._own_modules = {"__main__", *setup["hidden_modules"]}
        # Names of the classes, and of the libraries, whose operators the present test is about.
        self.task_classes: Collection[str] = ()
        # By id, the names of the notebook's given functions, which the student's kernel has too.
        self.given_functions: dict[int, str] = {}
        # The student's names that the present test has read, until the student's code binds them anew.
        self.looked_up: dict[str, Any] = {}
        self.before_asking: Callable[[tuple[Any, ...]], None] = lambda arguments: None
        self.after_change: Callable[[], None] = lambda: None
        # Whether the test met more than functions and data.
        self.has_met_objects = False
        self._own_numbers = itertools.count(-1, -1)
        # By number, what each of the student's objects is here.
        self._objects: dict[int, Any] = {}
        # By id, each object of ours that the student's kernel knows, and its number there.
        self._sent: dict[int, tuple[Any, int]] = {}
        # All that the student's code can call here.
        self._callbacks: dict[int, Callable[..., Any]] = {}
        self.actions = {"call": lambda number, *rest: call_with(self._callbacks[number], *rest)}
        # A copy with attributes of the student's choosing could answer for `equals`.
        self.builders.update(named_tuple=lambda name, fields, items: tuple(items), namespace=dict)
        self.builders.update(
            object=self._object, module=self._module, error=error_of, error_class=self._error_class
        )

    def call(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call a function of the student's.

        An argument that names a protected file has that file sent along.
        """
        values = (*args, *kwargs.values())
        self.has_sent |= bool(values)
        for value in values if self.shares_files else ():
            if issubclass(type(value), (str, PurePath)) and 0 < len(str(value)) < LONGEST_PATH:
                self.files.offer(str(value))
        self.before_asking(values)
        return self.ask("call", function, tuple(kwargs), *values)

    def apply(self, module: str, function: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call a library's function in the student's kernel."""
        self.has_met_objects = self.has_sent = True
        self.before_asking(())
        return self.ask("apply", module, function, tuple(kwargs), *args, *kwargs.values())

    def is_task(self, remote: Remote, other: Any = None) -> bool:
        """Return whether the teacher's files ask for an object of this class, which may then answer for its operators."""
        classes = info_of(remote).classes
        if classes[0] == name_of(type(other)) and not plain.is_plain(other):
            return True
        words = {
            word for module, name in classes for word in (module.partition(".")[0], name.rpartition(".")[2])
        }
        return not words.isdisjoint(self.task_classes)

    def current(self, value: Any) -> Any:
        """Return the Remote for an object that was sent, as the student's code may have changed it, or else `value`."""
        sent = self._sent.get(id(value))
        return value if sent is None else self._objects[sent[1]]

    def encode_object(self, value: Any) -> Any:
        """Send a library's object as a pickle, and the teacher's function or iterator as a way to call it here."""
        if is_remote(value):
            return Parts("object", info_of(value).number)
        if id(value) in self._sent:
            return Parts("object", self._sent[id(value)][1])
        if id(value) in self.given_functions:
            return Parts("given", self.given_functions[id(value)])
        if isinstance(value, BaseException):
            base = next(each for each in type(value).__mro__ if each.__module__ == "builtins")
            return Parts("error", base.__name__, str(value))
        if isinstance(value, type) and value.__module__ == "builtins":
            return Parts("built_in_class", value.__qualname__)
        if isinstance(value, io.IOBase) and not isinstance(value, (io.StringIO, io.BytesIO)):
            content = value.read()
            return self._pickled(
                io.StringIO(content) if isinstance(content, str) else io.BytesIO(content), value
            )
        if isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            return Parts("iterator", self._callback(lambda: next(((item,) for item in value), ())))
        if isinstance(value, (KeysView, ValuesView, ItemsView)):
            return list(value)
        if not self._is_ours(value):
            with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError):
                return self._pickled(value, value)
        if callable(value):
            name = getattr(value, "__name__", "function")
            return Parts("callback", self._callback(value), name, getattr(value, "__doc__", None))
        if (parts := builtin.split(value)) is not None:
            return parts
        raise TypeError(f"a {type(value).__name__} cannot be handed to the student's code")

    def extra_fields(self) -> dict[str, Any]:
        return {"dropped": self.links.drop_unused()}

    def read_extra_fields(self, message: dict[str, Any]) -> None:
        sys.stdout.write(message["printed"])
        if message["changed"]:
            self.after_change()
        for name in message["rebound"]:
            self.looked_up.pop(name, None)

    def _is_ours(self, value: Any) -> bool:
        """Return whether the value must stay here: it is the teacher's code, or a method bound to an object."""
        if isinstance(value, (MethodType, BuiltinMethodType)):
            return not isinstance(value.__self__, (ModuleType, type(None)))
        is_local = "<" in str(getattr(value, "__qualname__", ""))
        return is_local or getattr(value, "__module__", None) in self._own_modules

    def _lend(self, value: Any) -> int:
        """Give one of the test's objects a number by which the student's kernel knows it."""
        number = next(self._own_numbers)
        self._objects[number], self._sent[id(value)] = value, (value, number)
        return number

    def _callback(self, function: Callable[..., Any]) -> int:
        number = self._lend(function)
        self._callbacks[number] = function
        return number

    def _pickled(self, value: Any, original: Any) -> Parts:
        """Pickle `value`, which stands for `original`.

        Remotes and the teacher's functions in it are sent apart.
        """
        others: list[Any] = []
        is_ours = self._is_ours

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if not is_remote(part) and not (inspect.isfunction(part) and is_ours(part)):
                    if isinstance(part, type) and is_ours(part):
                        raise pickle.PicklingError("the student's kernel has no such class")
                    return None
                others.append(part)
                return len(others) - 1

        content = io.BytesIO()
        Pickler(content, protocol=4).dump(value)
        number, details = self._lend(original), description(value)
        if not (details["name"] or isinstance(value, enum.Enum)):
            self._objects[number] = self._remote(number, details)
        return Parts("pickle", number, base64.b64encode(content.getvalue()).decode(), others)

    def _remote(self, number: int, details: dict[str, Any]) -> Remote:
        return (CallableRemote if details["is_callable"] else Remote)(RemoteInfo(self, number, **details))

    def _object(self, number: int, details: dict[str, Any]) -> Any:
        """Return the Remote with this number. A class of plain data, such as `int`, is this kernel's own."""
        if number not in self._objects:
            own = plain.class_named(*details["name"]) if details["name"] else None
            is_of_data = own and (
                plain.library_of(own) in plain.DATA_LIBRARIES or details["name"] == ["torch", "Tensor"]
            )
            self._objects[number] = own if is_of_data else self._remote(number, details)
            self.has_met_objects |= details["classes"] != [["builtins", "function"]]
        return self._objects[number]

    def _module(self, remote: Remote, name: str) -> Any:
        """Return this kernel's copy of a library, since the student's may have been changed.

        Other modules stay remote.
        """
        return importlib.import_module(name) if name.partition(".")[0] in self._libraries else remote

    def _error_class(self, number: int, module: str, name: str, bases: list[type]) -> Any:
        if number not in self._objects:
            kind: type = error_class(module, name, bases, lambda *a, **k: self.call(kind, a, k))
            self._objects[number], self._sent[id(kind)] = kind, (kind, number)
        return self._objects[number]
