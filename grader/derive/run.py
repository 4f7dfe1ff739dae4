"""Carry out `grade new NAME --from SOLUTION`: from the teacher's files to a folder and a report."""

import ast
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from grader.assignment.files import CASES_NAME, stored_json
from grader.assignment.folder import Assignment, function_name
from grader.assignment.modules import HIDDEN_MODULE, PUBLIC_MODULE
from grader.authoring.solution import Solution
from grader.checks.check import Check
from grader.checks.definitions.declare import Declared
from grader.checks.reference import LiveReference
from grader.checks.work import Work
from grader.code.plan import names_behind
from grader.code.statements import split_statements
from grader.derive import folder as writing
from grader.derive.assembling import task_named
from grader.derive.budget import (
    CHOOSING_SECONDS,
    MINUTES,
    RECORDING_SECONDS,
    TRYING_SECONDS,
    Budget,
    OutOfTime,
)
from grader.derive.calibration import calibrate, samples_to_use
from grader.derive.checks.cases import Derived, Task, encoded, libraries_in
from grader.derive.checks.leniency import FILE_NAME as RULES_NAME
from grader.derive.checks.loading import EXAMPLES_NAME, code_digest, needs_of, read_settings
from grader.derive.choosing import Chooser, Chosen
from grader.derive.downloads import download_all
from grader.derive.helpers import helpers_of, inputs_of, names_used_by
from grader.derive.networks import NetworkChooser
from grader.derive.open_choices import open_choices
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls
from grader.derive.report import DeriveReport
from grader.derive.secret_cases import gives_away
from grader.derive.solution_runs import record_all, require_examples_run
from grader.derive.sources import CODE, gather
from grader.derive.task_text import TaskText
from grader.derive.tasks import TaskCode
from grader.derive.text_rules import TextRules
from grader.derive.trials import Connect, Trials
from grader.derive.trust import BLANK_PASSES, Trust, try_checks
from grader.derive.variables import VariableChooser
from grader.files.disk import write_files
from grader.files.notebooks import Cell, read_cells
from grader.gate.file_uses import Use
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
    "array_for_number": r"\b(type\(.*\) (==|is)|isinstance\(.*,) (float|int)\b",
}


def derive(
    folder: Path,
    solution: Path | None,
    template: Path | None,
    options: Options,
    progress: Progress,
    samples: Path | None = None,
    minutes: float = MINUTES,
    *,
    is_online: bool = False,
) -> DeriveReport:
    """Derive the assignment in `folder`. With no `solution` or `samples`, use those of the last time."""
    budget = Budget(minutes)
    budget.begin_stage(RECORDING_SECONDS)
    paced = replace(options, pace=budget)
    before = _stored(folder)
    samples = samples_to_use(folder, samples, before)
    kept = msgspec.structs.replace(
        before, samples=0, samples_path=os.path.relpath(samples, folder) if samples else ""
    )
    kept, withheld = _take_in(folder, solution, template, kept, paced)
    not_downloaded: dict[str, str] = {}
    if is_online:
        not_downloaded = download_all(
            folder, _Deriver(Assignment(folder), paced, kept, progress, budget).wanted, progress
        )
        budget.begin_stage(RECORDING_SECONDS)
        # With its data, the solution may read more of the files beside it.
        kept, withheld = _take_in(folder, solution, template, kept, paced)
    deriver = _Deriver(Assignment(folder), paced, kept, progress, budget)
    deriver.marked.visibility.edits = writing.privacy_edits(folder, before)
    derived, chosen = deriver.run(), deriver.chosen
    _write(folder, before, derived, deriver)
    try:
        if samples:
            uncalibrated, derived = derived, calibrate(folder, samples, derived, chosen, options, progress)
            _write(folder, uncalibrated, derived, deriver)
        progress("Trying the checks on the solution, the blank version and mutants")
        budget.begin_stage(TRYING_SECONDS)
        trust = try_checks(Assignment(folder), paced, deriver.marked.tasks, budget)
    finally:
        _mark_out_of_date(folder, derived)
    chosen |= {check_id: Chosen(obstacle=each.fault) for check_id, each in trust.items() if each.fault}
    tasks = {check_id: _after_testing(task, trust.get(check_id)) for check_id, task in derived.tasks.items()}
    for check_id in [name for name, each in trust.items() if each.fault == BLANK_PASSES]:
        if deriver.marked.finder.is_finished_in_template(deriver.marked.tasks[check_id]):
            del tasks[check_id]
    _write(folder, derived, msgspec.structs.replace(derived, tasks=tasks), deriver)
    report = DeriveReport(
        Assignment(folder),
        {check_id: deriver.marked.tasks[check_id] for check_id in tasks},
        chosen,
        trust,
        deriver.recordings,
        _written_by_hand(folder, derived),
        withheld,
        budget.cut_short,
        {check_id: deriver.text_rules(check_id) for check_id in tasks},
        not_downloaded,
    )
    write_files(folder, {REPORT_NAME: report.page().encode()})
    return report


def _take_in(
    folder: Path, solution: Path | None, template: Path | None, kept: Derived, options: Options
) -> tuple[Derived, Mapping[str, Use]]:
    """Copy the teacher's files into the folder. Return `kept` with a note of them, and those not handed out."""
    withheld: Mapping[str, Use] = {}
    if solution and not solution.resolve().is_relative_to(folder):
        sources = gather(solution, template, folder, options)
        withheld, copied = sources.withheld, writing.copy_in(folder, sources.files, kept.copied)
        kept = msgspec.structs.replace(kept, copied=copied, open_files=sources.open_files)
    writing.start(folder, folder.name)
    _mark_out_of_date(folder, kept)
    return kept, withheld


class _WithoutChecks(Assignment):
    """An assignment that loads no checks: while deriving, the folder's are absent or about to change."""

    checks: list[Check] = []


class _Deriver:
    """Records the solution's calls, and chooses the cases of every task."""

    def __init__(
        self, assignment: Assignment, options: Options, kept: Derived, progress: Progress, budget: Budget
    ) -> None:
        self._budget = budget
        self.chosen: dict[str, Chosen] = {}
        self.recordings: list[NotebookCalls] = []
        self._assignment, self._options, self._kept, self._progress = assignment, options, kept, progress
        self._solution = Solution(assignment)
        self._rng = np.random.default_rng(int(assignment.secret_seed, 16))
        self.marked = MarkedSolution(
            self._solution.files, _cells_of(assignment.given), _cells_of(self._solution.template)
        )
        if not self.marked.tasks:
            raise InputError(
                "No task was found. A task is a function, a method or a variable that students write, and whose name they are told."
            )
        tasks = {
            name: Task(each.name, each.file, each.is_variable) for name, each in self.marked.tasks.items()
        }
        self._outline = msgspec.structs.replace(kept, tasks=tasks)
        content = (assignment.folder / EXAMPLES_NAME).read_bytes()
        self._examples = split_statements(read_cells(EXAMPLES_NAME, content, NO_FILE_LIMIT, is_main=False))

    def _work_maker(self) -> Callable[[], Work]:
        grader = Grader(_WithoutChecks(self._assignment.folder), self._options).require_confinement()
        needs = [needs_of(each, self._outline) for each in self._outline.tasks.values()]
        return partial(grader.work_on, self._solution.submission, None, needs=needs)

    def wanted(self) -> list[str]:
        """Run the solution, and return the addresses that it downloads from and that the folder does not keep."""
        with closing(self._work_maker()()) as work:
            recordings = record_all(work, self._examples, self.marked, self._budget, self._progress)
        return sorted({address for each in recordings for address in each.wanted})

    def run(self) -> Derived:
        found, outline, make_work = self.marked.tasks, self._outline, self._work_maker()
        with closing(make_work()) as work, closing(LiveReference(make_work)) as reference:
            self.recordings = record_all(work, self._examples, self.marked, self._budget, self._progress)
            require_examples_run(self._examples, self.recordings)
            noted = [note.values for each in self.recordings for note in each.notes.values()]
            libraries = tuple(sorted(libraries_in(noted)))
            variables = {
                path: VariableChooser(
                    work, work.program.source(path), self.marked, self.recordings, self._budget
                )
                for path in self._solution.files
            }
            networks = NetworkChooser(self.marked, self.recordings)
            self._budget.begin_stage(CHOOSING_SECONDS)
            for number, task in enumerate(map(found.__getitem__, self._budget.shared_among([*found])), 1):
                self._progress(f"Choosing cases for {task.id} ({number} of {len(found)})")
                needs = needs_of(outline.tasks[task.id], outline)
                needs = replace(needs, of_reference=self.marked.defined_in(task.file), libraries=libraries)
                try:
                    self.chosen[task.id] = (
                        variables[task.file].chosen(task)
                        if task.is_variable
                        else self._choose(task, networks, partial(reference.connect, task.id, needs, 0))
                    )
                except OutOfTime:
                    self.chosen[task.id] = Chosen(obstacle="there was no time to try all its cases")
                except SystemFault:
                    raise
                except Exception as error:
                    # One task of an unforeseen kind must not cost the teacher all the others.
                    why = f"the grader failed to derive its cases ({type(error).__name__}: {error})"
                    self.chosen[task.id] = Chosen(obstacle=why)
        self._hold_back_variables_values()
        tasks = {name: self._task(each) for name, each in found.items()}
        return msgspec.structs.replace(self._kept, code_digest=code_digest(self._assignment), tasks=tasks)

    def _choose(self, task: TaskCode, networks: NetworkChooser, connect: Connect) -> Chosen:
        chooser = Chooser(
            task, self.marked, self.recordings, Trials(task, self.marked, connect, self._budget)
        )
        choose = partial(chooser.chosen, self._rng, is_bold=bool(self._kept.samples_path))
        edited = read_settings(self._assignment.folder / RULES_NAME).rules_for(task.id).answers
        return networks.chosen(self._text_of(task), edited, connect, choose)

    def _text_of(self, task: TaskCode) -> TaskText:
        return TaskText(task, self.marked, self._solution.files[task.file])

    def _hold_back_variables_values(self) -> None:
        tasks = self.marked.tasks
        values = [
            case for name, each in self.chosen.items() if tasks[name].is_variable for case in each.cases
        ]
        for chosen in (each for name, each in self.chosen.items() if not tasks[name].is_variable):
            chosen.cases = [
                msgspec.structs.replace(case, held_back=case.held_back or gives_away(case, values))
                for case in chosen.cases
            ]

    def rejected_kinds(self) -> dict[str, list[str]]:
        """Return, by task, the kinds of difference that an assert in or beside its calls would reject."""
        rejected = {}
        for check_id, chosen in self.chosen.items():
            asserts = [line for example in chosen.examples for line in self._asserts_beside(*example)]
            asserts += [
                ast.unparse(each.test)
                for each in ast.walk(self.marked.tasks[check_id].node)
                if isinstance(each, ast.Assert) and not self.marked.is_answer(each)
            ]
            rejected[check_id] = [
                kind for kind, words in ASSERTED.items() if any(re.search(words, line) for line in asserts)
            ] + self.text_rules(check_id).rejected_kinds
        return rejected

    def text_rules(self, check_id: str) -> TextRules:
        return TextRules(self._text_of(self.marked.tasks[check_id]), self.chosen[check_id].cases)

    def _asserts_beside(self, recording: NotebookCalls, number: int) -> list[str]:
        """Return the conditions that are asserted in the function that made a call, or else in its cell."""
        note = recording.notes[number]
        if note.depth:
            return []
        cell = recording.statements[note.statement].cell
        caller = self.marked.given_function(note.caller)
        in_cell = [top for each in recording.statements if each.cell is cell for top in each.tree]
        nodes = (node for top in ([caller] if caller else in_cell) for node in ast.walk(top))
        return [ast.unparse(node.test) for node in nodes if isinstance(node, ast.Assert)]

    def _choices_behind(self, task: TaskCode) -> list[str]:
        statements = self.marked.statements[task.file]
        behind = names_behind(statements, task.name) if task.is_variable else task.statement.names.reads
        others = (each for each in self.marked.tasks.values() if each.file == task.file and each.is_variable)
        return [each.name for each in others if each.is_choice and each.name in behind]

    def _task(self, found: TaskCode) -> Task:
        cases = self.chosen[found.id].cases
        stored = list(map(encoded, cases))
        beneath = {
            (outer.id, inner.id)
            for recording in self.recordings
            for pair in recording.beneath
            if (outer := task_named(pair[0], recording, self.marked))
            and (inner := task_named(pair[1], recording, self.marked))
        }
        helpers = helpers_of(found, self.marked, self.chosen, beneath)
        rules = self.text_rules(found.id)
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
            freedoms=self.marked.freedoms(found) + open_choices(rules.text, cases),
            title=rules.text.title,
            bans=rules.bans,
            private=self.marked.visibility.found_private(found),
            inputs=list(inputs_of(found, self.marked)),
            uses=[name for name in names_used_by(cases) if name != found.name.partition(".")[0]],
            is_choice=found.is_choice,
            choices=self._choices_behind(found),
            copies=list(found.copies),
            libraries=sorted(libraries_in(stored)),
            cases=stored,
            is_constant=self.chosen[found.id].is_constant,
        )


def _mark_out_of_date(folder: Path, derived: Derived) -> None:
    """Write the cases with no digest, so that a run which is cut short leaves a folder that grades nobody."""
    write_files(folder, {CASES_NAME: msgspec.structs.replace(derived, code_digest="").to_json()})


def _after_testing(task: Task, trust: Trust | None) -> Task:
    """Drop the cases of a task whose check is faulty, and the helpers that cannot be lent."""
    if trust and trust.fault:
        return msgspec.structs.replace(task, cases=[])
    if trust and not task.is_variable:
        return msgspec.structs.replace(task, helpers=list(trust.helpers))
    return task


def _stored(folder: Path) -> Derived:
    if not (folder / CASES_NAME).is_file():
        return Derived()
    try:
        return msgspec.convert(stored_json(folder / CASES_NAME), Derived)
    except (ValueError, msgspec.ValidationError) as error:
        raise AssignmentError(f"{folder / CASES_NAME}: {error}") from None


def _write(folder: Path, before: Derived, after: Derived, deriver: _Deriver) -> None:
    writing.list_tasks(folder, before, after, _written_by_hand(folder, after))
    writing.list_rules(folder, before, after, deriver.rejected_kinds(), deriver.chosen)
    write_files(folder, {CASES_NAME: after.to_json()})


def _written_by_hand(folder: Path, derived: Derived) -> set[str]:
    """Return the ids of the checks that the teacher wrote, including those that replace a derived one."""
    assignment = Assignment(folder)
    names = {
        each.id for module in (PUBLIC_MODULE, HIDDEN_MODULE) for each in assignment.declared(Declared, module)
    }
    return names | {check_id for check_id in derived.tasks if function_name(check_id) in names}


def _cells_of(files: Mapping[str, bytes]) -> Sequence[Cell]:
    code = (path for path in files if path.endswith(CODE))
    return [cell for path in code for cell in read_cells(path, files[path], NO_FILE_LIMIT, is_main=False)]
