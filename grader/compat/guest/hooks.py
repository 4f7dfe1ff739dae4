"""The functions that a test's rewritten code calls in a tester, where a Remote cannot imitate its object."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from grader.compat.guest import plain
from grader.compat.guest.pieces import NOTEBOOK_NAMES, ConditionHooks
from grader.compat.guest.remote import copy_of, info_of, is_remote, is_same
from grader.compat.guest.tester import TesterEndpoint

# Their functions compute on data, so they get copies of whatever has one.
COMPUTING = ("numpy", "pandas", "scipy", "sklearn", "torch", "json", "math", "re", "statistics", "_pytest")
# Their functions look into an object or change it, which only its own kernel can do.
INSPECTING = ("inspect", "dataclasses", "dis", "copy", "typing")


class TesterHooks(ConditionHooks):
    """Makes `type`, `is`, `globals` and library calls see through Remotes.

    `notebook` maps the names a test can read.
    """

    is_outside = True
    is_same = staticmethod(is_same)

    def __init__(self, end: TesterEndpoint, notebook: Any) -> None:
        super().__init__()
        self._end = end
        self._notebook = notebook
        self.current = end.current

    def settle(self) -> None:
        """Send any copy that a statement has changed in place, so that what shares memory with its original follows."""
        if self._end.links.has_changes():
            self._end.ask("settle")

    def type_of(self, thing: Any, /, *others: Any) -> Any:
        if not is_remote(thing):
            return type(thing, *others)
        return plain.class_named(*info_of(thing).classes[0]) or self._end.apply("builtins", "type", thing)

    def is_instance(self, thing: Any, kinds: Any, /) -> bool:
        if is_remote(thing):
            return bool(self._end.apply("builtins", "isinstance", thing, kinds))
        return isinstance(thing, kinds)

    def callee(self, function: Any) -> Any:
        """Return what to call in place of `function`, so that it treats a Remote as the student's object."""
        if is_remote(function):
            return function
        if function is type or function is isinstance:
            return self.type_of if function is type else self.is_instance
        if any(function is each for each in (globals, locals, vars, dir)):
            return functools.partial(self._names, function, sys._getframe(1))
        module = str(
            getattr(function, "__module__", None) or type(getattr(function, "__self__", function)).__module__
        )
        # The figures are in the student's kernel.
        if module == "matplotlib.pyplot":
            return functools.partial(self._end.apply, module, function.__name__)
        if (
            module in INSPECTING
            or function is issubclass
            or module.startswith(("sklearn.utils", "torch.nn.init"))
        ):
            return functools.partial(self._inspect, function)
        if self._end.has_met_objects and module.partition(".")[0] in COMPUTING:
            return functools.partial(_on_copies, function)
        return function

    def _inspect(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` in the student's kernel if its first argument lives there, and otherwise here."""
        if args and is_remote(args[0]) and not hasattr(function, "__func__"):
            return self._end.apply(function.__module__, function.__name__, *args, **kwargs)
        return function(*args, **kwargs)

    def _names(self, function: Any, caller: Any, /, *args: Any) -> Any:
        """Stand in for `globals`, `locals`, `vars` or `dir`, so that a test sees the notebook's names too."""
        if args:
            return (
                self._end.apply("builtins", function.__name__, *args)
                if is_remote(args[0])
                else function(*args)
            )
        names = caller.f_globals if function is globals else caller.f_locals
        names = self._notebook if names is self._notebook.own and NOTEBOOK_NAMES not in names else names
        return sorted(names) if function is dir else names


def _on_copies(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(_copied, args), **{name: _copied(each) for name, each in kwargs.items()})


def _copied(argument: Any) -> Any:
    if type(argument) in (list, tuple) and any(map(is_remote, argument)):
        return type(argument)(map(copy_of, argument))
    return copy_of(argument)
