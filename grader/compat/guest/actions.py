"""Handle the requests that make a kernel a tester, or the student's side of one."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from typing import Any

from grader.compat.guest import pieces
from grader.compat.guest.endpoint import Talk
from grader.compat.guest.hooks import TesterHooks
from grader.compat.guest.imports import TesterImports
from grader.compat.guest.kept_values import KeptValues
from grader.compat.guest.names import ABSENT, TesterNames, look_up
from grader.compat.guest.otter_calls import CheckCalls, install_test_case
from grader.compat.guest.rewriting import HOOKS
from grader.compat.guest.student import StudentEndpoint
from grader.compat.guest.teacher_files import run_teachers_files
from grader.compat.guest.tester import ORIGIN, TesterEndpoint
from grader.sandbox.guest.interpreter import Interpreter
from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.paths import Paths

Action = Callable[..., dict[str, Any]]


def install(actions: dict[str, Action], talk: Talk, interpreter: Interpreter, paths: Paths) -> None:
    """Add the requests that give a kernel its role. Each then adds the requests that its role answers."""
    install_test_case()

    def become_student(max_bytes: float, variables: dict[str, str]) -> dict[str, Any]:
        os.environ.update(variables)
        end, calls = StudentEndpoint(talk, interpreter, max_bytes), CheckCalls(interpreter.namespace)
        vars(sys.modules["otter"])["Notebook"] = lambda *args, **kwargs: calls
        actions.update(
            test=end.run_inside, answer=end.answer, take_calls=calls.take_calls, rewind=calls.rewind
        )
        return {}

    def become_tester(setup: dict[str, Any], variables: dict[str, str]) -> dict[str, Any]:
        os.environ.update(variables)
        paths.stop_finding_by_name()
        tester = Tester(talk, interpreter, setup)
        actions.update(
            test=tester.run, keep=tester.keep, inspect_kept=tester.inspect_kept, answer=tester.end.answer
        )
        return {}

    actions.update(
        become_student=become_student, become_tester=become_tester, run_teachers_files=run_teachers_files
    )


class Tester:
    """The state of a tester kernel, which runs all of one notebook's cases in turn."""

    def __init__(self, talk: Talk, interpreter: Interpreter, setup: dict[str, Any]) -> None:
        self._interpreter = interpreter
        self.end = TesterEndpoint(talk, setup)
        imports = TesterImports(self.end, setup["modules"], setup["library_folders"])
        self._kept = KeptValues()
        self._names = TesterNames(self.end, imports.built_in, self._kept)
        self._hooks = imports.built_in[HOOKS] = TesterHooks(self.end, self._names)
        when_imported("unittest.case", lambda module: setattr(module, "isinstance", self._hooks.is_instance))
        sys.stdout = pieces.CappedOutput()

    def run(self, test: dict[str, Any]) -> dict[str, Any]:
        """Run one case, as `CaseSetup.for_tester` describes it. The reply is read as `kernels.Reports`."""
        end, kept = self.end, self._interpreter.namespace
        for name in test["forget"]:
            kept.pop(name, None)
        end.looked_up.clear()
        end.has_sent, end.task_classes = False, test["task_classes"]
        end.shares_files = test["uses_files"]
        end.ask("begin", test["uses_files"])
        own = pieces.scope_for(test, kept, self._names)
        self._kept.begin(test["watched"], test["restored"])
        self._names.begin(test, own)
        reports = pieces.run_all(test, own, self._hooks, self._origin_of)
        with contextlib.suppress(Exception):
            self._names.finish()
            end.ask("settle")
        self._kept.compare(end.looked_up)
        for name in test["left"]:
            self._kept.keep(name, own.get(name, ABSENT))
        return {"value": ["done", reports, end.has_sent, end.has_met_objects, list(self._kept.changed)]}

    def keep(self, test: dict[str, Any]) -> dict[str, Any]:
        """Keep the values of a locked cell: computed here where that is possible, or else copied from the student's."""
        for name, code in test["recipes"].items():
            if not self._kept.compute(name, code):
                self._kept.keep(name, look_up(self.end, name))
        return {"value": ["done", []]}

    def inspect_kept(self, test: dict[str, Any]) -> dict[str, Any]:
        """Before a case that runs in the student's kernel, compare the kept values with those there, or restore them."""
        self._kept.begin(test["watched"], test["restored"])
        self._kept.compare({name: look_up(self.end, name) for name in test["watched"]})
        for name in self._kept.changed & self._kept.restored.keys():
            self.end.ask("assign", name, self._kept.restored[name])
        return {"value": ["done", [], False, False, list(self._kept.changed)]}

    def _origin_of(self, error: BaseException) -> Any:
        """Describe where an error arose: in the student's kernel if it came from there, or else here."""
        return vars(error).get(ORIGIN) or self._interpreter.describe(error)
