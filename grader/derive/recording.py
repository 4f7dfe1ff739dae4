"""Run each of the teacher's notebooks, confined, and bring back the calls that the recorder noted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import psutil

from grader.checks.connection import KernelConnection
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Work, with_given
from grader.code.program import SourceFile, module_name
from grader.code.statements import Statement, given_statements
from grader.derive.budget import Budget
from grader.derive.callers import preparation, test_calls
from grader.derive.reading import MarkedSolution
from grader.derive.tasks import TaskCode
from grader.model.errors import AssignmentError
from grader.model.settings import MEGABYTE
from grader.sandbox.host.protocol import Fault

RECORDER = "grader.derive.guest.recorder"


class NotedCall(msgspec.Struct, frozen=True):
    """One call, as guest/recorder.py noted it. Its name is "module:name"."""

    name: str
    is_variable: bool = False
    # Encoded: the object or class whose method it is, and the arguments by parameter.
    values: Any = None
    positional: int = 0
    # The parameters whose default is None, and the plain defaults of those that the call left out.
    optional: list[str] = []
    defaults: dict[str, Any] = {}
    # How many tasks were running when it was made.
    depth: int = 0
    statement: int = 0
    caller: str = ""
    # In bytes.
    size: float = 0
    # For the making of a network: the shape and dtype of an input, and of its output.
    maps: Any = None


class _Report(msgspec.Struct):
    notes: dict[int, NotedCall]
    examples: list[int]
    beneath: list[tuple[str, str]]
    reads: list[tuple[str, str]]
    facts: list[tuple[str, int, str]]


@dataclass
class NotebookCalls:
    """The calls that one notebook or script made."""

    path: str
    statements: Sequence[Statement]
    notes: dict[int, NotedCall]
    # The notes that may become cases. The others only make their objects.
    examples: list[int]
    # Each pair of a task and one that ran within it.
    beneath: list[tuple[str, str]]
    faults: dict[Statement, Fault] = field(default_factory=dict)
    # The addresses that it tried to download from.
    wanted: set[str] = field(default_factory=set)
    # The files that it had from other notebooks, and those that it wrote for them.
    earlier: dict[str, bytes] = field(default_factory=dict)
    written: dict[str, bytes] = field(default_factory=dict)


def record(
    work: Work,
    source: SourceFile,
    examples: Sequence[Statement],
    marked: MarkedSolution,
    budget: Budget,
    earlier: dict[str, bytes],
    seconds: float,
) -> NotebookCalls:
    """Run the file and then the examples, giving each statement `seconds`, and return the calls that they made.

    `earlier` are the files that other notebooks have written.
    """
    by_module = _tasks_by_module(work, source, marked)
    tasks = {f"{module}:{each.name}": each for module, own in by_module.items() for each in own}
    names = {module: [each.name for each in own] for module, own in by_module.items()}
    settings = json.dumps({"tasks": names, **marked.visibility.to_watch(tasks)})
    statements = [*preparation(source, work), *with_given(source, "", source.statements), *examples]
    statements += test_calls(source, work, marked)
    start = f"_before_statement = __import__('sys').modules[{RECORDER!r}].start({settings!r})"
    interleaved = given_statements(start)
    for number, statement in enumerate(statements):
        interleaved += [*given_statements(f"_before_statement({number})"), statement]
    budget.allow_again(statements)
    # All of a notebook runs here, with what Colab would keep on its GPU. Grading runs only what a check needs.
    memory_mb = max(work.spec.limits.memory_mb, psutil.virtual_memory().total / 2 / MEGABYTE)
    limits = msgspec.structs.replace(
        work.spec.limits, statement_seconds=seconds * budget.scale, check_seconds=60, memory_mb=memory_mb
    )
    sandbox = work.sandbox_for(source, interleaved, limits=limits, written=earlier)
    try:
        run = sandbox.run_base()
        session = Session(lambda: KernelConnection(sandbox, run, ["__main__"]), None)
        report = msgspec.convert(
            json.loads(copy_of(Student(session).imported(RECORDER).report())), _Report, strict=False
        )
        written = sandbox.written_files() if source.path in work.notebooks and work.notebooks[1:] else {}
    except ReferenceFailed as failure:
        raise AssignmentError(f"{source.path} could not be run: {failure}") from None
    finally:
        sandbox.close()
    marked.visibility.add_seen(report.reads, [(tasks[name].id, at, fact) for name, at, fact in report.facts])
    faults = {each: run.faults[each] for each in statements if each in run.faults}
    return NotebookCalls(
        source.path,
        statements,
        report.notes,
        report.examples,
        report.beneath,
        faults,
        run.wanted,
        earlier,
        written,
    )


def _tasks_by_module(work: Work, source: SourceFile, marked: MarkedSolution) -> dict[str, list[TaskCode]]:
    modules = {module_name(path) for path in (*work.submission.files, *work.spec.given)} - {""}
    return {
        module: [each for each in marked.tasks.values() if each.is_in(module, source.path)]
        for module in (*sorted(modules), "__main__")
    }
