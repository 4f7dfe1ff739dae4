"""The requests that make a kernel a tester, or the student's side of one."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from grader.compat.guest import pieces
from grader.compat.guest.end import Talk
from grader.compat.guest.hooks import Hooks
from grader.compat.guest.imports import Imports
from grader.compat.guest.names import TesterNames
from grader.compat.guest.student import StudentEnd
from grader.compat.guest.tester import ORIGIN, TesterEnd
from grader.sandbox.guest.interpreter import Interpreter
from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.paths import Paths

Action = Callable[..., dict[str, Any]]


def install(actions: dict[str, Action], talk: Talk, interpreter: Interpreter, paths: Paths) -> None:
    """Each of the two requests adds those that its role answers."""

    def become_student(max_bytes: float) -> dict[str, Any]:
        end = StudentEnd(talk, interpreter, max_bytes)
        actions.update(test=end.run_inside, answer=end.answer)
        return {}

    def become_tester(setup: dict[str, Any]) -> dict[str, Any]:
        paths.stop_finding_by_name()
        tester = Tester(talk, interpreter, setup)
        actions.update(test=tester.run, answer=tester.end.answer)
        return {}

    actions.update(become_student=become_student, become_tester=become_tester)


class Tester:
    def __init__(self, talk: Talk, interpreter: Interpreter, setup: dict[str, Any]) -> None:
        self._interpreter = interpreter
        self.end = TesterEnd(talk, setup)
        imports = Imports(self.end, setup["modules"], setup["library_folders"])
        self._names = TesterNames(self.end, imports.built_in)
        self._hooks = imports.built_in[pieces.HOOKS] = Hooks(self.end, self._names)
        when_imported("unittest.case", lambda module: setattr(module, "isinstance", self._hooks.is_instance))
        sys.stdout = pieces.CappedOutput()

    def run(self, test: dict[str, Any]) -> dict[str, Any]:
        end, kept = self.end, self._interpreter.namespace
        for name in test["forget"]:
            kept.pop(name, None)
        end.looked_up.clear()
        end.has_sent, end.task_classes = False, test["task_classes"]
        end.shares_files = test["uses_files"]
        end.ask("begin", test["uses_files"])
        own = pieces.scope_for(test, kept, self._names)
        self._names.begin(test, own)
        reports = pieces.run_all(test, own, self._hooks, self._origin_of)
        with contextlib.suppress(Exception):
            self._names.finish()
            end.ask("settle")
        return {"value": ["done", reports, end.has_sent, end.has_met_objects]}

    def _origin_of(self, error: BaseException) -> Any:
        return vars(error).get(ORIGIN) or self._interpreter.describe(error)
