"""`grade new NAME --from SOLUTION`, from the teacher's files to a folder and a report."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from grader.assignment.files import CASES_NAME, stored_json
from grader.assignment.folder import Assignment, function_name
from grader.assignment.modules import HIDDEN_MODULE, PUBLIC_MODULE
from grader.authoring.solution import Solution
from grader.checks.check import Check
from grader.checks.connection import Connection
from grader.checks.definitions.declare import Declared
from grader.checks.reference import LiveReference
from grader.checks.work import Work
from grader.code.statements import split_statements
from grader.derive import folder as writing
from grader.derive.assembling import task_named, task_of
from grader.derive.checks.cases import Derived, Task, encoded
from grader.derive.checks.loading import EXAMPLES_NAME, code_digest, needs_of
from grader.derive.choosing import Chooser, Chosen
from grader.derive.helpers import helpers_of, inputs_of, names_used_by
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls, paths_to_run, record
from grader.derive.report import DeriveReport
from grader.derive.sources import CODE, gather
from grader.derive.tasks import TaskCode
from grader.derive.trials import Trials
from grader.derive.trust import BLANK_PASSES, Trust, examine
from grader.derive.variables import Variables
from grader.files.disk import write_files
from grader.files.notebooks import Cell, read_cells
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError, InputError, SystemFault
from grader.model.settings import NO_FILE_LIMIT

REPORT_NAME = "report.md"
Progress = Callable[[str], None]
# What an assert beside a call must mention to reject a kind of difference.
ASSERTED = {
    "other_shape": r"\.shape\b",
    "other_type": r"\b(type|isinstance)\(.*\b(float|int|bool)\b|\.dtype\b",
}


def derive(
    folder: Path, solution: Path | None, template: Path | None, options: Options, progress: Progress
) -> DeriveReport:
    """With no `solution`, from the reference that the folder has already."""
    before = _stored(folder)
    kept = before
    if solution and not solution.resolve().is_relative_to(folder):
        sources = gather(solution, template, folder)
        copied = writing.copy_in(folder, sources.files, before.copied)
        kept = msgspec.structs.replace(before, copied=copied, open_files=sources.open_files)
    writing.start(folder, folder.name)
    _mark_out_of_date(folder, kept)
    deriving = _Deriving(Assignment(folder), options, kept, progress)
    derived, chosen = deriving.run(), deriving.chosen
    _write(folder, before, derived, deriving)
    progress("Trying the checks on the solution, the blank version and mutants")
    try:
        trust = examine(Assignment(folder), options, deriving.reading.tasks)
    finally:
        _mark_out_of_date(folder, derived)
    chosen |= {check_id: Chosen(obstacle=each.fault) for check_id, each in trust.items() if each.fault}
    tasks = {check_id: _as_trusted(task, trust.get(check_id)) for check_id, task in derived.tasks.items()}
    for check_id in [name for name, each in trust.items() if each.fault == BLANK_PASSES]:
        if deriving.reading.is_finished_in_template(deriving.reading.tasks[check_id]):
            del tasks[check_id]
    _write(folder, derived, msgspec.structs.replace(derived, tasks=tasks), deriving)
    report = DeriveReport(
        Assignment(folder),
        {check_id: deriving.reading.tasks[check_id] for check_id in tasks},
        chosen,
        trust,
        deriving.recordings,
        _written_by_hand(folder, derived),
    )
    write_files(folder, {REPORT_NAME: report.page().encode()})
    return report


class _WithoutChecks(Assignment):
    """While the reference is examined, the folder's checks are absent or about to change."""

    checks: list[Check] = []


class _Deriving:
    def __init__(self, assignment: Assignment, options: Options, kept: Derived, progress: Progress) -> None:
        self.chosen: dict[str, Chosen] = {}
        self.recordings: list[NotebookCalls] = []
        self._assignment, self._options, self._kept, self._progress = assignment, options, kept, progress
        self._solution = Solution(assignment)
        self.reading = MarkedSolution(
            self._solution.files, _cells_of(assignment.given), _cells_of(self._solution.template)
        )
        if not self.reading.tasks:
            raise InputError(
                "No task was found. A task is a function, a method or a variable that students write, and whose name they are told."
            )

    def run(self) -> Derived:
        found = self.reading.tasks
        outline = msgspec.structs.replace(
            self._kept,
            tasks={name: Task(each.name, each.file, each.is_variable) for name, each in found.items()},
        )
        grader = Grader(_WithoutChecks(self._assignment.folder), self._options).require_confinement()
        make_work = partial(
            grader.work_on,
            self._solution.submission,
            None,
            needs=[needs_of(each, outline) for each in outline.tasks.values()],
        )
        with closing(make_work()) as work, closing(LiveReference(make_work)) as reference:
            self._record(work)
            variables = {
                path: Variables(work, work.program.source(path), self.reading, self.recordings)
                for path in self._solution.files
            }
            for number, task in enumerate(found.values(), 1):
                self._progress(f"Choosing cases for {task.id} ({number} of {len(found)})")
                needs = needs_of(outline.tasks[task.id], outline)
                needs = replace(needs, of_reference=self.reading.defined_in(task.file))
                try:
                    self._choose(task, variables[task.file], partial(reference.connect, task.id, needs, 0))
                except SystemFault:
                    raise
                except Exception as error:
                    # One task of an unforeseen kind must not cost the teacher all the others.
                    why = f"the grader failed to derive its cases ({type(error).__name__}: {error})"
                    self.chosen.setdefault(task.id, Chosen(obstacle=why))
        tasks = {name: self._task(each) for name, each in found.items()}
        return msgspec.structs.replace(self._kept, code_digest=code_digest(self._assignment), tasks=tasks)

    def _choose(
        self, task: TaskCode, variables: Variables, connect: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        if task.is_variable:
            self.chosen[task.id] = variables.chosen(task)
            return
        trials = Trials(task, self.reading, connect)
        self.chosen[task.id] = Chooser(task, self.reading, self.recordings, trials).chosen()

    def asserted(self) -> dict[str, list[str]]:
        """Return, by task, the kinds of difference that an assert in or beside its calls would reject."""
        strict = {}
        for check_id, chosen in self.chosen.items():
            asserts = [line for example in chosen.examples for line in self._asserts_beside(*example)]
            asserts += [
                ast.unparse(each.test)
                for each in ast.walk(self.reading.tasks[check_id].node)
                if isinstance(each, ast.Assert) and not self.reading.is_answer(each)
            ]
            strict[check_id] = [
                kind for kind, words in ASSERTED.items() if any(re.search(words, line) for line in asserts)
            ]
        return strict

    def _asserts_beside(self, recording: NotebookCalls, number: int) -> Iterator[str]:
        note = recording.notes[number]
        cell = recording.statements[note.statement].cell
        caller = self.reading.given_function(note.caller)
        trees = (
            [caller]
            if caller
            else [top for each in recording.statements if each.cell is cell for top in each.tree]
        )
        nodes = (node for top in trees for node in ast.walk(top)) if not note.depth else ()
        return (ast.unparse(node.test) for node in nodes if isinstance(node, ast.Assert))

    def _record(self, work: Work) -> None:
        content = (self._assignment.folder / EXAMPLES_NAME).read_bytes()
        examples = split_statements(read_cells(EXAMPLES_NAME, content, NO_FILE_LIMIT, is_main=False))
        for path in paths_to_run(self._solution.submission, self._assignment.given, self.reading):
            self._progress(f"Running {path}")
            self.recordings.append(record(work, work.program.source(path), examples, self.reading))
        called = {
            task_of(note, each, self.reading) for each in self.recordings for note in each.notes.values()
        }
        # What was cut short may have led to the only call of some task.
        if any(not task.is_variable and task not in called for task in self.reading.tasks.values()):
            for number, hasty in enumerate(self.recordings):
                if any(fault.limit == "statement_seconds" for fault in hasty.faults.values()):
                    self._progress(f"Running {hasty.path} again, with more time")
                    source, seconds = work.program.source(hasty.path), work.spec.limits.statement_seconds
                    self.recordings[number] = record(work, source, examples, self.reading, seconds)
        for example in examples:
            if all(example in each.faults for each in self.recordings):
                fault = self.recordings[0].faults[example]
                if not fault.limit:
                    raise AssignmentError(f"{example.place().describe()}: {fault.message}")

    def _task(self, found: TaskCode) -> Task:
        cases = self.chosen[found.id].cases
        beneath = {
            (outer.id, inner.id)
            for recording in self.recordings
            for pair in recording.beneath
            if (outer := task_named(pair[0], recording, self.reading))
            and (inner := task_named(pair[1], recording, self.reading))
        }
        helpers = helpers_of(found, self.reading, self.chosen, beneath)
        return Task(
            found.name,
            found.file,
            found.is_variable,
            helpers=[each.name for each in helpers],
            random_helpers=[
                each.name
                for each in helpers
                if any(step.chance for case in self.chosen[each.id].cases for step in case.steps)
            ],
            draws=found.draws,
            freedoms=self.reading.freedoms(found),
            inputs=list(inputs_of(found, self.reading)),
            uses=[name for name in names_used_by(cases) if name != found.name.partition(".")[0]],
            cases=list(map(encoded, cases)),
        )


def _mark_out_of_date(folder: Path, derived: Derived) -> None:
    """So that a run which is cut short leaves a folder that grades nobody."""
    write_files(folder, {CASES_NAME: msgspec.structs.replace(derived, code_digest="").to_json()})


def _as_trusted(task: Task, trust: Trust | None) -> Task:
    if trust and trust.fault:
        return msgspec.structs.replace(task, cases=[])
    return (
        msgspec.structs.replace(task, helpers=list(trust.helpers)) if trust and not task.is_variable else task
    )


def _stored(folder: Path) -> Derived:
    if not (folder / CASES_NAME).is_file():
        return Derived()
    try:
        return msgspec.convert(stored_json(folder / CASES_NAME), Derived)
    except (ValueError, msgspec.ValidationError) as error:
        raise AssignmentError(f"{folder / CASES_NAME}: {error}") from None


def _write(folder: Path, before: Derived, after: Derived, deriving: _Deriving) -> None:
    writing.list_tasks(folder, before, after, _written_by_hand(folder, after))
    writing.list_rules(folder, before, after, deriving.asserted())
    write_files(folder, {CASES_NAME: after.to_json()})


def _written_by_hand(folder: Path, derived: Derived) -> set[str]:
    assignment = Assignment(folder)
    names = {
        each.id for module in (PUBLIC_MODULE, HIDDEN_MODULE) for each in assignment.declared(Declared, module)
    }
    return names | {check_id for check_id in derived.tasks if function_name(check_id) in names}


def _cells_of(files: Mapping[str, bytes]) -> Sequence[Cell]:
    code = (path for path in files if path.endswith(CODE))
    return [cell for path in code for cell in read_cells(path, files[path], NO_FILE_LIMIT, is_main=False)]
