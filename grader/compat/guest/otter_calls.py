"""Stand in for the two parts of Otter that decide what is tested, and when: `test_case` and `Notebook.check`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from grader.sandbox.guest.stand_ins import Idle, install_module

ABSENT = object()


def install_test_case() -> None:
    def test_case(
        name: Any = None,
        points: Any = None,
        hidden: Any = False,
        success_message: Any = None,
        failure_message: Any = None,
    ) -> Callable[[Any], Any]:
        def mark(function: Any) -> Any:
            case = functools.partial(function)
            vars(case)["otter_case"] = {
                "points": points,
                "hidden": hidden,
                "failure_message": failure_message,
            }
            return case

        return mark

    for module in ("otter.test_files", "otter.test_files.exception_test"):
        install_module(module, test_case=test_case)


class CheckCalls(Idle):
    """Takes the place of `otter.Notebook()`, and notes what each name meant when `check` was called."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._noted: dict[str, dict[str, Any]] = {}
        self._taken: dict[str, dict[str, Any]] = {}
        self._present: dict[str, Any] = {}

    def check(self, question: Any, global_env: Any = None) -> Idle:
        self._noted[str(question)] = dict(self._namespace if global_env is None else global_env)
        return Idle()

    def take_calls(self) -> dict[str, Any]:
        """Reply with the questions that were checked since the last time."""
        self._taken, self._noted = self._noted, {}
        return {"value": list(self._taken)}

    def rewind(self, question: str | None) -> dict[str, Any]:
        """Bind each name as it was when this question was checked. With None, undo that."""
        now, wanted = self._namespace, self._present
        if question is not None:
            then = self._taken[question]
            wanted = {name: then.get(name, ABSENT) for name in {*now, *then}}
            self._present = {
                name: now.get(name, ABSENT) for name in wanted if now.get(name, ABSENT) is not wanted[name]
            }
        for name in self._present:
            now[name] = wanted[name]
            if wanted[name] is ABSENT:
                del now[name]
        return {}
