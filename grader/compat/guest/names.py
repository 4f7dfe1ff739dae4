"""Resolve the names that a test reads in a tester: its own, then the teacher's, then the student's."""

from __future__ import annotations

import ast
import contextlib
import importlib
import io
from collections.abc import Iterator, MutableMapping
from types import ModuleType
from typing import Any

from grader.compat.guest import plain, rewriting
from grader.compat.guest.kept_values import KeptValues
from grader.compat.guest.remote import is_remote
from grader.compat.guest.tester import TesterEndpoint

ABSENT = object()


def look_up(end: TesterEndpoint, name: str) -> Any:
    """Ask the student's kernel for the value of a name. Return ABSENT if it has none."""
    try:
        return end.ask("lookup", name)
    except NameError:
        return ABSENT


class BuiltinsFallback(dict):  # type: ignore[type-arg]
    """Serves as `__builtins__`, which Python asks for any name that the test has not bound itself."""

    def __init__(self, names: TesterNames) -> None:
        self._names = names

    def __missing__(self, name: str) -> Any:
        own = self._names.own
        return own[name] if name in own else self._names.not_own(name)


class TesterNames(MutableMapping):  # type: ignore[type-arg]
    """The notebook's names, as a test sees them.

    The grader has worked out whose each name is. `CaseSetup.for_tester` explains the fields of a `test`.
    """

    def __init__(self, end: TesterEndpoint, built_in: dict[str, Any], kept: KeptValues) -> None:
        self._end = end
        self._built_in = built_in
        self.fallback = BuiltinsFallback(self)
        # What the present test has bound.
        self.own: dict[str, Any] = {}
        # The globals of the teacher's functions, which outlive a test.
        self._of_helpers = {"__name__": "__main__", "__builtins__": self.fallback}
        self._test: dict[str, Any] = {}
        self._defined: dict[tuple[str, str], Any] = {}
        self._starred: dict[str, Any] = {}
        # The value that each of the test's names has in the student's kernel, as far as is known.
        self._handed_over: dict[str, Any] = {}
        # The notebook's names that were copied into the test's, so that it can delete them.
        self._borrowed: set[str] = set()
        self._kept = kept
        end.before_asking = self._hand_over
        end.after_change = lambda: kept.compare(end.looked_up)

    def begin(self, test: dict[str, Any], own: dict[str, Any]) -> None:
        """Prepare for a case that runs in the namespace `own`."""
        self._test, self.own = test, own
        own["__builtins__"] = self.fallback
        self._starred = {}
        for module, names in test["starred"].items():
            library = importlib.import_module(module)
            public = set(getattr(library, "__all__", None) or dir(library))
            self._starred.update({name: getattr(library, name) for name in public.intersection(names)})
        taken = {*test["definitions"], *test["students"], *test["may_be_data"], *self._starred}
        self.fallback.clear()
        self.fallback.update({name: each for name, each in self._built_in.items() if name not in taken})
        # A class of the student's is recognised only if its library is loaded.
        for name in test["imported"]:
            with contextlib.suppress(Exception):
                self._definition(name)
        # Python deletes only what the test itself has bound.
        self._borrowed = {name for name in test["deleted"] if name not in own and name in self}
        own.update({name: self[name] for name in self._borrowed})
        self._handed_over = dict(own)

    def finish(self) -> None:
        """Leave in the notebook what its later cells may read."""
        self._hand_over(())
        for name in self._test["for_later"]:
            if name in self.own and not callable(self.own[name]):
                self._assign(name, self.own[name])

    def not_own(self, name: str) -> Any:
        """Return the value of a name that the test has not bound. Raises KeyError if nobody has it."""
        test = self._test
        is_teachers = name in test["definitions"] or name in self._starred or name in self._built_in
        if not is_teachers or name in test["students"] or name in test["may_be_data"]:
            value = self._students(name)
            if value is not ABSENT and (name not in test["may_be_data"] or plain.is_plain(value)):
                return value
        if name in test["definitions"]:
            return self._definition(name)
        return self._starred[name] if name in self._starred else self._built_in[name]

    def __getitem__(self, name: str) -> Any:
        if name in self._own_in_notebook:
            return self._end.current(self.own[name])
        if name in self._built_in and name not in self._test["definitions"]:
            if (value := self._students(name)) is ABSENT:
                raise KeyError(name)
            return value
        return self.not_own(name)

    def __setitem__(self, name: str, value: Any) -> None:
        if self._test["style"] == "function":
            self._end.ask("assign", name, value)
        else:
            self.own[name] = value

    def __delitem__(self, name: str) -> None:
        self.own.pop(name, None)
        self._end.ask("delete", name)

    def __iter__(self) -> Iterator[str]:
        self._hand_over(())
        return iter(dict.fromkeys([*self._end.ask("names"), *self._own_in_notebook]))

    def __len__(self) -> int:
        return len(list(iter(self)))

    @property
    def _own_in_notebook(self) -> dict[str, Any]:
        """The test's names that count as the notebook's.

        A test function's module has its own, such as `points`.
        """
        return {} if self._test["style"] == "function" else self.own

    def _students(self, name: str) -> Any:
        """Return the value that the name has in the student's kernel, or ABSENT. A restored value takes its place."""
        if name in self._kept.restored:
            return self._kept.restored[name]
        if name not in self._end.looked_up:
            self._hand_over(())
            value = look_up(self._end, name)
            self._kept.compare({name: value})
            if value is ABSENT:
                return ABSENT
            self._end.looked_up[name] = value
        return self._end.looked_up[name]

    def _definition(self, name: str) -> Any:
        """Return the teacher's function, class or import of this name. Its code runs on first use."""
        code = self._test["definitions"][name]
        if (name, code) not in self._defined:
            tree = rewriting.rewritten(ast.parse(code), is_outside=True)
            bound: dict[str, Any] = {}
            exec(compile(tree, f"<{name}>", "exec", dont_inherit=True), self._of_helpers, bound)
            self._defined[name, code] = bound[name]
            if name in self._test["given"]:
                self._end.given_functions[id(bound[name])] = name
        return self._defined[name, code]

    def _hand_over(self, arguments: tuple[Any, ...]) -> None:
        """Send the student's kernel those of the test's names that the student's functions may read.

        These are the names that the notebook shares with the test, and any that is among the call's `arguments`.
        """
        test = self._test
        for name in (*self._borrowed, *test["shared"], *test["read_by_functions"]):
            value, before = self.own.get(name, ABSENT), self._handed_over.get(name, ABSENT)
            is_due = (
                name in self._borrowed or name in test["shared"] or any(value is each for each in arguments)
            )
            if value is before or not is_due:
                continue
            self._handed_over[name] = value
            if value is ABSENT:
                with contextlib.suppress(KeyError):
                    self._end.ask("delete", name)
            else:
                self._assign(name, value)
                if name in test["set_by_functions"]:
                    del self.own[name], self._handed_over[name]

    def _assign(self, name: str, value: Any) -> None:
        """Bind a name in the student's kernel, unless the value cannot be sent."""
        if is_remote(value) or not isinstance(value, (ModuleType, io.IOBase)):
            self._end.has_sent = True
            with contextlib.suppress(TypeError, ValueError):
                self._end.ask("assign", name, value)
