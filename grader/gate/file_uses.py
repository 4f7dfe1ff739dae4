"""Run the teacher's solution, and find out who needs each of the files beside it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from enum import Enum
from pathlib import PurePosixPath

import msgspec

from grader.checks.connection import KernelConnection
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Work, with_given
from grader.code.program import SourceFile
from grader.code.solutions import regions
from grader.code.statements import Statement, given_statements
from grader.gate.texts import is_named
from grader.model.errors import AssignmentError, SystemFault
from grader.model.submission import Submission
from grader.sandbox.host.protocol import SandboxSpec

WATCHER = "grader.gate.guest.file_watcher"
# A statement that trains for long has opened its data by then.
STATEMENT_SECONDS = 4


class Use(Enum):
    """Who needs a file. The value tells the teacher."""

    GIVEN = "given code reads it, or the task names it"
    SOLUTION = "only the solution uses it"
    HIDDEN_CALL = "only hidden tests have it read"
    HIDDEN = "only hidden tests read it"
    CHANGED = "the solution changes it, or may have made it"
    WRITTEN = "the solution writes it"
    UNUSED = "nothing reads it"


class _Report(msgspec.Struct):
    reads: list[tuple[str, int, bool]] = []
    accessed: list[str] = []
    written: list[str] = []


def file_uses(
    solution: Submission, spec: SandboxSpec, paths: Collection[str], told: str, whole: str
) -> dict[str, Use]:
    """Return the use of each of `paths`, which are among the solution's files.

    `told` is all the code and text that students get, and `whole` is the same with the secrets. Where the run
    does not show a file's use, the text that names it decides.
    """
    readers: dict[str, set[Use]] = defaultdict(set)
    accessed, written = set[str](), set[str]()
    for statements, unfinished, report in _runs(solution, spec, paths):
        for path, number, is_in_function in report.reads:
            readers[path].add(_reader(statements[number], is_in_function=is_in_function))
        for statement in unfinished:
            # It was stopped before it touched the file, which it may have been about to write.
            read = {path for path, number, _ in report.reads if statements[number] is statement}
            if _reader(statement, is_in_function=False) is Use.SOLUTION:
                for path in (each for each in paths if each not in read and is_named(each, statement.code)):
                    readers[path].add(Use.CHANGED)
        accessed.update(report.accessed)
        written.update(report.written)
    uses = {}
    for path in paths:
        if path in written:
            uses[path] = Use.CHANGED if readers[path] - {Use.CHANGED} else Use.WRITTEN
        else:
            uses[path] = _use_of_input(path, readers[path], told, whole, is_accessed=path in accessed)
    return _with_siblings(uses, whole)


def _use_of_input(path: str, readers: set[Use], told: str, whole: str, *, is_accessed: bool) -> Use:
    """Return the use of a file that the run did not write."""
    if Use.CHANGED in readers:
        return Use.CHANGED
    if readers and readers <= {Use.HIDDEN, Use.HIDDEN_CALL}:
        return Use.HIDDEN_CALL if Use.HIDDEN_CALL in readers else Use.HIDDEN
    if is_named(path, told):
        return Use.GIVEN
    # Given code may have called a function that only the solution tells to open this file.
    if is_named(path, whole):
        return Use.SOLUTION
    if Use.GIVEN in readers:
        return Use.GIVEN
    if readers or is_accessed:
        top, _, rest = path.partition("/")
        return Use.GIVEN if rest and is_named(top, told) else Use.SOLUTION
    return Use.UNUSED


def _with_siblings(uses: Mapping[str, Use], whole: str) -> dict[str, Use]:
    """Let a folder's unread files follow those of their type that code read without naming them.

    A run may read only some pictures of a data set, and a student's run others.
    """

    def kind(path: str) -> tuple[str, str]:
        return path.partition("/")[0], PurePosixPath(path).suffix

    followed = {
        kind(path): use
        for use in (Use.SOLUTION, Use.GIVEN)
        for path in uses
        if uses[path] is use and "/" in path and not is_named(path, whole)
    }
    return {path: followed.get(kind(path), use) if use is Use.UNUSED else use for path, use in uses.items()}


def _reader(statement: Statement, *, is_in_function: bool) -> Use:
    """Return whose statement it is, by the markers around its first line."""
    try:
        around = [each for each in regions(statement.cell) if each.begin < statement.line - 1 < each.end]
    except AssignmentError:
        # Another tool's markers need not pair up by our rules.
        return Use.GIVEN
    if not around:
        return Use.GIVEN
    return Use.SOLUTION if around[0].is_solution else Use.HIDDEN_CALL if is_in_function else Use.HIDDEN


def _runs(
    solution: Submission, spec: SandboxSpec, paths: Collection[str]
) -> Iterator[tuple[Sequence[Statement], Collection[Statement], _Report]]:
    """Run the notebooks and the main file. Yield the statements of each, those that did not finish, and its report."""
    limits = msgspec.structs.replace(spec.limits, statement_seconds=STATEMENT_SECONDS)
    runnable = [path for path in solution.files if path.endswith(".ipynb") or path == solution.main]
    with closing(Work(solution, replace(spec, given={}, limits=limits), ())) as work:
        for path in (each for each in runnable if paths and each not in paths):
            try:
                yield _watched(work, work.program.source(path), paths)
            except (ReferenceFailed, SystemFault):
                continue


def _watched(
    work: Work, source: SourceFile, paths: Collection[str]
) -> tuple[Sequence[Statement], Collection[Statement], _Report]:
    statements = with_given(source, "", source.statements)
    interleaved = given_statements(f"_watch = __import__('sys').modules[{WATCHER!r}].start({list(paths)!r})")
    for number, statement in enumerate(statements):
        interleaved += [*given_statements(f"_watch({number})"), statement]
    with closing(work.new_sandbox(source.libraries, interleaved)) as sandbox:
        run = sandbox.run_base()
        session = Session(lambda: KernelConnection(sandbox, run, ["__main__"]), None)
        report = json.loads(copy_of(Student(session).imported(WATCHER).report()))
    return statements, [each for each in statements if each in run.faults], msgspec.convert(report, _Report)
