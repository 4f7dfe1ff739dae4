"""The control run of an assignment that has no solution: its own code is tried without any student's."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property

from grader.code.program import imported_modules
from grader.code.reach import reach_of
from grader.code.statements import Statement, given_statements
from grader.sandbox.host.protocol import Fault, SandboxSpec


@dataclass(frozen=True)
class TeachersCode:
    """What an assignment shows of itself, with no solution."""

    # For each notebook, the source of each code cell that is not a test. A cell for an answer is None.
    notebooks: Sequence[Sequence[str | None]] = ()
    tests: Sequence[str] = ()
    # All that the notebooks say, tests aside.
    text: str = ""


class GivenCode:
    """Tells whether an error comes from the teacher's own code.

    Nothing runs until a student's error could be such a one. What is found out is kept for the whole class.
    """

    def __init__(self, read_code: Callable[[], TeachersCode], spec: SandboxSpec) -> None:
        self._read_code = read_code
        self._spec = spec
        self._is_absent: dict[str, bool] = {}

    def fails_alike(self, fault: Fault) -> bool:
        """Return whether the teacher's own code meets this error here, whatever a student writes."""
        error = fault.error
        if error is None or error.kind == "NameError":
            return False
        if error.kind in ("AttributeError", "ImportError") and self._uses_removed_name(error.message):
            return True
        if error.kind == "FileNotFoundError" and not error.frames and self._only_a_test_names(error.name):
            return True
        is_at_top_level = all(function == "<module>" for _, _, function in error.frames[:1])
        return is_at_top_level and (error.kind, error.message) in self._errors

    @cached_property
    def _code(self) -> TeachersCode:
        return self._read_code()

    def _uses_removed_name(self, message: str) -> bool:
        """Return whether the message names something, such as `np.float`, that the teacher uses and the library lacks."""
        words = set(re.findall(r"\w+", message))
        suspects = [name for name in self._library_names if name.rpartition(".")[2] in words]
        for name in sorted(set(suspects) - self._is_absent.keys()):
            lookup = given_statements(f"__import__('pkgutil').resolve_name({name!r})")
            self._is_absent[name] = bool(self._faults_of(lookup, {name.partition(".")[0]}))
        return any(self._is_absent[name] for name in suspects)

    def _only_a_test_names(self, path: str) -> bool:
        """Return whether the tests name this file once and the notebook never does, so that no one is told to write it.

        A test that has the student's code write the file names it twice.
        """
        name = path.rpartition("/")[2]
        return bool(name) and name not in self._code.text and "\n".join(self._code.tests).count(name) == 1

    @cached_property
    def _library_names(self) -> set[str]:
        """What the teacher's code uses of installed libraries, such as "numpy.float"."""
        sources = [*(cell for cells in self._code.notebooks for cell in cells if cell), *self._code.tests]
        body = [node for source in sources for each in given_statements(source) for node in each.tree]
        names = reach_of(ast.Module(body, []), {}, {}).targets
        return {name for name in names if self._spec.python.has_package(name.partition(".")[0])}

    @cached_property
    def _errors(self) -> set[tuple[str, str]]:
        """The kind and the message of each error that the given cells raise with no answer filled in."""
        runs = map(_independent_of_answers, self._code.notebooks)
        faults = (fault for each in runs if each for fault in self._faults_of(each, imported_modules(each)))
        return {(fault.error.kind, fault.error.message) for fault in faults if fault.error}

    def _faults_of(self, statements: list[Statement], libraries: set[str]) -> list[Fault]:
        from grader.sandbox.host.sandbox import Sandbox

        with closing(Sandbox(replace(self._spec, libraries=sorted(libraries)), statements)) as sandbox:
            return list(sandbox.run_base().faults.values())


def _independent_of_answers(cells: Sequence[str | None]) -> list[Statement]:
    """Return the given statements that read no variable which an answer above them may have set or changed."""
    kept: list[Statement] = []
    variables: set[str] = set()
    uncertain: set[str] = set()
    for source in cells:
        if source is None:
            uncertain |= variables
            continue
        for statement in given_statements(source):
            names = statement.names
            if uncertain & names.reads:
                uncertain |= statement.changed_names
            else:
                kept.append(statement)
                uncertain -= names.replaces
                variables |= names.binds - names.defines
    return kept
