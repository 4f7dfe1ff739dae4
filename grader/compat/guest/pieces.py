"""Run the pieces of a case, such as a cell or a doctest's examples, and report what each did.

No points are given here.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import io
import itertools
import linecache
import numbers
import re
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from grader.compat.guest import rewriting
from grader.compat.guest.rewriting import GAP

# The name under which a test function's module finds the notebook's names.
NOTEBOOK_NAMES = "_grader_notebook"
MOST_PRINTED, LONGEST_OPERAND, LONGEST_MESSAGE = 1 << 20, 200, 2000
# The place of a condition that a doctest displays, which raises no error.
NO_PLACE = ("", 0)
_piece_numbers = itertools.count()


class CappedOutput(io.StringIO):
    """Keeps the start of what is printed."""

    encoding = "utf-8"

    def write(self, content: str) -> int:
        super().write(content[: max(0, MOST_PRINTED - self.tell())])
        return len(content)

    def take(self) -> str:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content

    def close(self) -> None:
        pass


# One for all pieces, since a logger keeps the stream that it first wrote to.
_complaints = CappedOutput()


class ConditionHooks:
    """Notes the values in a condition, for the message if it fails.

    `rewriting.noted` writes the calls to it.
    """

    is_outside = False

    def __init__(self) -> None:
        self._values: dict[int, Any] = {}
        # Of the last condition that did not hold: the frame's file and line, its text and its operands.
        self._failed: tuple[tuple[str, int], str, list[Any]] | None = None

    def operand(self, number: int, value: Any) -> Any:
        self._values[number] = value
        return value

    def asserted(self, outcome: Any, text: str, *numbers: int) -> bool:
        operands = [self._values.pop(number, ...) for number in numbers]
        if holds := bool(outcome):
            return holds
        caller = sys._getframe(1)
        self._failed = ((caller.f_code.co_filename, caller.f_lineno), text, operands)
        return False

    def displayed(self, outcome: Any, text: str, *numbers: int) -> Any:
        operands = [self._values.pop(number, ...) for number in numbers]
        if type(outcome).__name__ in ("bool", "bool_") and not outcome:
            self._failed = (NO_PLACE, text, operands)
        return outcome

    def settle(self) -> None:
        """Called after each statement. Only a tester has anything to do."""

    def take_failure(self, place: tuple[str, int]) -> str:
        """Return the condition that failed at `place`, with its values written in, or ""."""
        failed, self._failed = self._failed, None
        if not failed or failed[0] != place:
            return ""
        first, *others = failed[1].split(GAP)
        return first + "".join(_shown(value) + text for value, text in zip(failed[2], others))


def scope_for(test: dict[str, Any], shared: dict[str, Any], notebook: Any) -> dict[str, Any]:
    """Return a case's namespace: `shared` for a cell, a copy of it for a doctest, and a new one for a function."""
    if test["style"] == "function":
        return {"__name__": "__main__", NOTEBOOK_NAMES: notebook}
    return shared if test["style"] == "cell" else dict(shared)


def run_all(
    test: dict[str, Any],
    namespace: dict[str, Any],
    hooks: ConditionHooks,
    origin_of: Callable[[BaseException], Any],
) -> list[dict[str, Any]]:
    """Run each piece, and return the fields of its `PieceReport`.

    `origin_of` describes where an error arose.
    """
    reports = []
    warnings.showwarning = _show_own_warning
    _complaints.take()
    for source in test["pieces"]:
        name, printed = f"<test {next(_piece_numbers)}>", CappedOutput()
        linecache.cache[name] = (0, None, source.splitlines(keepends=True), name)
        report: dict[str, Any] = {}
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(_complaints):
            try:
                report = _run(source, name, test["style"], namespace, hooks)
            except BaseException as error:
                report = _failure(error, name, hooks)
                report["error"]["origin"] = origin_of(error)
        reports.append({**report, "printed": printed.getvalue(), "complaints": _complaints.take()})
    return reports


def _show_own_warning(message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
    """Show a warning only if the test's own code called `warn`, and not a library or the student's code."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    code = next(each for each in frames if "warnings" not in str(each.f_globals.get("__name__"))).f_code
    if "warn" in code.co_names and (
        rewriting.HOOKS in code.co_names or code.co_filename.startswith("<test ")
    ):
        _complaints.write(f"{category.__name__}: {message}\n")


def _run(
    source: str, name: str, style: str, namespace: dict[str, Any], hooks: ConditionHooks
) -> dict[str, Any]:
    """Run one piece, statement by statement.

    Report the number that it ends in, and any displayed condition that fails.
    """
    tree = ast.parse(source, name)
    last = tree.body[-1] if tree.body else None
    if style == "doctest" and isinstance(last, ast.Expr):
        last.value = rewriting.noted(last.value, "displayed")
    for function in tree.body if style == "function" else ():
        if isinstance(function, ast.FunctionDef):
            function.body = [
                each for statement in function.body for each in (statement, rewriting.settling(statement))
            ]
    value = None
    for statement in rewriting.rewritten(tree, is_outside=hooks.is_outside).body:
        if style == "doctest":
            _display(compile(ast.Interactive([statement]), name, "single", dont_inherit=True), namespace)
        elif statement is last and isinstance(statement, ast.Expr):
            value = _evaluate(ast.Expression(statement.value), name, "eval", namespace)
        else:
            _evaluate(ast.Module([statement], []), name, "exec", namespace)
        hooks.settle()
    is_number = issubclass(type(value), numbers.Real) and type(value) is not bool
    return {"number": float(value) if is_number else None, "operands": hooks.take_failure(NO_PLACE)}  # type: ignore[arg-type]


def _evaluate(tree: Any, name: str, mode: str, namespace: dict[str, Any]) -> Any:
    code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True, optimize=0)
    outcome = eval(code, namespace)
    if code.co_flags & inspect.CO_COROUTINE:
        import asyncio

        return asyncio.run(outcome)
    return outcome


def _display(code: Any, namespace: dict[str, Any]) -> None:
    """Run a statement, and print its value as Python's prompt would."""

    def display(value: Any) -> None:
        if value is not None:
            print(repr(value))
            namespace["_"] = value

    own, sys.displayhook = sys.displayhook, display
    try:
        exec(code, namespace)
    finally:
        sys.displayhook = own


def _failure(error: BaseException, name: str, hooks: ConditionHooks) -> dict[str, Any]:
    places = [(frame.f_code.co_filename, line or 0) for frame, line in traceback.walk_tb(error.__traceback__)]
    try:
        # As doctest reads it.
        summary = traceback.format_exception_only(type(error), error)[-1]
    except BaseException:
        summary = type(error).__name__
    details = {
        "summary": summary[:LONGEST_MESSAGE],
        "lines": [line for file, line in places if file == name][:20],
    }
    return {"error": details, "operands": hooks.take_failure(places[-1])}


def _shown(value: Any) -> str:
    try:
        text = "…" if value is ... else value.__name__ if type(value) is type else repr(value)
        text = re.sub(r"\n\s*", " ", text[: 4 * LONGEST_OPERAND])
    except BaseException:
        return "…"
    return text if len(text) <= LONGEST_OPERAND else text[: LONGEST_OPERAND - 1] + "…"
