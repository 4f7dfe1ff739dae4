"""Run a student's notebook once from top to bottom, with each test at its place."""

import base64
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any

from grader.checks.blame import Blame
from grader.checks.work import Work
from grader.code.program import SourceFile, imported_modules
from grader.code.reach import FAMILIAR
from grader.code.statements import Statement, given_statements, split_statements
from grader.compat.case_setup import CaseSetup
from grader.compat.inside import TARGETS, uses_files
from grader.compat.judging import Judgement, judge
from grader.compat.kernels import Reports, run_case
from grader.compat.locked_values import LockedNames
from grader.compat.matching import KeepValues, NotebookStep, TestRun
from grader.compat.otter.released import question_named
from grader.compat.scripts import Script, Scripts
from grader.compat.worksheets import Support, Test, TestPart
from grader.files.notebooks import Cell, code_of
from grader.model.settings import MEGABYTE
from grader.sandbox.host.kernel import Kernel
from grader.sandbox.host.protocol import Fault, KernelLost, Run
from grader.sandbox.host.sandbox import Sandbox


def _with_statements(
    source: SourceFile, steps: Sequence[NotebookStep]
) -> list[list[Statement] | TestRun | KeepValues]:
    """Replace each cell by its statements. In a script, each statement counts as a cell."""
    by_cell, own = _by_cell(source), set(source.cells)
    found: list[list[Statement] | TestRun | KeepValues] = []
    for step in steps:
        if not isinstance(step, Cell):
            found.append(step)
        elif step in own and step.number is None:
            found += [[each] for each in by_cell[step]]
        elif statements := by_cell[step] if step in own else split_statements([step]):
            found.append(statements)
    return found


def _by_cell(source: SourceFile) -> dict[Cell, list[Statement]]:
    """Group the statements by cell. Those of a file that `%run` names belong to the cell that runs it."""
    by_cell: dict[Cell, list[Statement]] = defaultdict(list)
    own, running, place = set(source.cells), [cell for cell in source.cells if "%run" in cell.source], 0
    for statement in source.statements:
        cell = statement.cell
        if cell in own:
            place = cell.number or 0
        else:
            cell = next((each for each in running if (each.number or 0) >= place), source.cells[0])
        by_cell[cell].append(statement)
    return by_cell


@dataclass(frozen=True)
class CaseResult:
    """How one case went."""

    judgement: Judgement
    is_inside: bool = False
    # The error, if it arose in the student's code, and the earlier ones that may have led to it.
    fault: Fault | None = None
    causes: Sequence[Fault] = ()
    # Whether hidden code had run by then, so that any of the above may give some of it away.
    may_reveal: bool = False
    # Whether running outside may be why it failed: it met more than plain data, or it was stopped.
    is_in_doubt: bool = False
    # The variables of locked cells that it read with other values.
    changed: frozenset[str] = frozenset()


class NotebookRun:
    """One run of a notebook and its tests.

    `chosen` are the cases to run, whole or in their public form. Those in `inside` run in the student's kernel.
    `locked` names each case's locked variables. Of those, it reads the `restored` ones with their first values.
    When code takes a kernel down or runs out of time, everything runs again in new kernels, without that code.
    """

    def __init__(
        self,
        work: Work,
        source: SourceFile,
        steps: Sequence[NotebookStep],
        scripts: Scripts,
        support: Support,
        chosen: Mapping[TestPart, Script],
        inside: Collection[TestPart],
        locked: Mapping[TestPart, LockedNames],
        restored: Mapping[TestPart, Collection[str]],
    ) -> None:
        self._locked, self._restored = locked, restored
        self._work, self._scripts, self._chosen, self._inside = work, scripts, chosen, inside
        self._steps = _with_statements(source, steps)
        statements = [each for step in self._steps if isinstance(step, list) for each in step]
        self._setup = CaseSetup(scripts, statements, [chosen[case] for case in inside if case in chosen])
        self._hidden_files = {
            path: support.files[path] for path in scripts.hidden_files(code_of(source.cells))
        }
        sent = support.answers.keys() & work.submission.files.keys()
        self._given = {path: each for path, each in support.files.items() if path not in sent}
        self._sandbox = work.new_sandbox(
            imported_modules(statements) | scripts.libraries | _unnamed_libraries(source),
            [],
            given={path: each for path, each in self._given.items() if path not in self._hidden_files},
            modules=(),
            written=work.written_before(source),
        )
        self._limits = work.spec.limits
        # The cases that took a kernel down, by the number of their step.
        self._stopped: dict[tuple[int, TestPart], Fault] = {}
        self._follows_calls = bool(scripts.worksheet.called_as)
        # The numbers of the steps that did so while keeping values.
        self._not_kept: set[int] = set()
        self._results: dict[Test, dict[TestPart, CaseResult]] = {}
        # The notebook's errors from before hidden code first handed it anything. None until then.
        self._shown_faults: dict[Statement, Fault] | None = None

    def run(self) -> dict[Test, dict[TestPart, CaseResult]]:
        """Return the result of each case. A test that was not reached in time is absent."""
        with closing(self._sandbox):
            while True:
                self._run = Run([])
                self._sandbox.run_base()
                with ExitStack() as self._cleanup:
                    if not self._sandbox.kernel.is_alive or self._run_steps():
                        break
        # The student's code could put what hidden tests handed it into an error of a later cell.
        if self._shown_faults is not None:
            self._sandbox.faults = self._shown_faults
        return self._results

    def _run_steps(self) -> bool:
        """Run every step in a new kernel.

        Return False if the kernel died, so that the run has to start again.
        """
        self._tester: Kernel | None = None
        self._since_last_test: list[Statement] = []
        self._cells_run: list[str] = []
        self._tried: set[Test] = set()
        # Whether hidden code has handed the student's code anything, or has bound names that later tests can read.
        self._is_exposed = self._has_hidden_names = False
        # The tests that the last cell called `grader.check` for, each with the name that it gave.
        self._called: dict[Test, str] = {}
        self._give_role(self._sandbox.kernel, "become_student", max_bytes=self._limits.value_mb * MEGABYTE)
        for number, step in enumerate([*self._steps, []]):
            if isinstance(step, list):
                for test in list(self._called):
                    self._run_test(number, TestRun(test))
                self._run_cell(step)
                self._note_calls()
            elif isinstance(step, KeepValues):
                self._keep_values(number, step)
            else:
                self._run_test(number, step)
            if not self._sandbox.kernel.is_alive:
                return False
        return True

    def _run_cell(self, statements: list[Statement]) -> None:
        """Run a cell as Jupyter does: an error ends it, and a syntax error keeps all of it from running."""
        run, fault = self._run, None
        run.statements = [*run.statements, *statements]
        self._since_last_test += statements
        self._cells_run += [each.cell.source for each in statements[:1]]
        for each in statements:
            if not fault and (bad := each.bad_syntax or next(iter(each.bad_methods.values()), None)):
                fault = self._sandbox.faults[each] = Fault.of_syntax(each, bad)
        for each in statements:
            if fault:
                run.faults[each] = fault
            elif self._sandbox.kernel.is_alive:
                self._sandbox.run_next(each, run)
                # The cell goes on after a failed import: this machine may lack a package that only a plot needs.
                if each in run.faults and run.faults[each].kind != "ModuleNotFoundError":
                    fault = run.faults[each]

    def _note_calls(self) -> None:
        names, tests = self._ask_about_calls("take_calls"), self._scripts.worksheet.called_as
        names = [each for each in names if isinstance(each, str)] if isinstance(names, list) else []
        self._called = {tests[key]: name for name in names if (key := question_named(name)) in tests}

    def _ask_about_calls(self, action: str, **arguments: object) -> object:
        """Make a request of `guest.otter_calls`. If that takes the kernel down, the next run makes none."""
        kernel = self._sandbox.kernel
        try:
            deadlines = {"check_seconds": kernel.seconds + self._limits.check_seconds}
            if self._follows_calls and kernel.is_alive:
                return kernel.request({"do": action, **arguments}, deadlines).value
        except KernelLost:
            self._follows_calls = False
            kernel.kill()
        return None

    def _keep_values(self, number: int, step: KeepValues) -> None:
        try:
            if number not in self._not_kept:
                self._ask_tester({"recipes": dict(step.recipes)}, "keep")
        except KernelLost:
            self._not_kept.add(number)
            self._sandbox.kernel.kill()

    def _run_test(self, number: int, step: TestRun) -> None:
        """Run the chosen cases of a test, and keep their results unless an earlier try earned as much."""
        if question := self._called.pop(step.test, None):
            self._ask_about_calls("rewind", question=question)
            self._run_test(number, TestRun(step.test))
            self._ask_about_calls("rewind", question=None)
            return
        earlier = self._results[step.test] if step.is_second_try and step.test in self._tried else {}
        self._tried.add(step.test)
        if earlier and all(each.judgement.fraction == 1 for each in earlier.values()):
            return
        results = {}
        for case in (case for case in step.test.cases if case in self._chosen):
            if (number, case) not in self._stopped and self._sandbox.kernel.is_alive:
                try:
                    results[case] = self._run_case(case)
                except KernelLost as lost:
                    self._stopped[number, case] = Fault.of_stop(lost, None)
                    self._sandbox.kernel.kill()
            if fault := self._stopped.get((number, case)):
                results[case] = CaseResult(
                    Judgement(0, fault.message), case in self._inside, is_in_doubt=True
                )
        if not earlier or _earned(results) > _earned(earlier):
            self._results[step.test] = results

    def _run_case(self, case: TestPart) -> CaseResult:
        """Run and judge one case. If it loses points, find the errors in the notebook that may be the cause."""
        script, is_inside = self._chosen[case], case in self._inside
        is_hidden = script is not self._scripts.public.get(case)
        may_expose_first = is_hidden and self._shown_faults is None
        if may_expose_first:
            # Set beforehand, since a case that is stopped does not report whether it handed anything over.
            self._shown_faults = dict(self._sandbox.faults)
        reports = self._run_inside(case, script) if is_inside else self._run_outside(case, script)
        if may_expose_first and not reports.has_sent:
            self._shown_faults = None
        self._is_exposed |= is_hidden and reports.has_sent
        self._has_hidden_names |= is_hidden and script.style == "cell"
        judgement = judge(script, reports.pieces, case)
        result = CaseResult(
            judgement, is_inside, is_in_doubt=reports.has_met_objects, changed=frozenset(reports.changed)
        )
        if judgement.fraction == 1:
            return result
        origin = judgement.error.origin if judgement.error else None
        blame = Blame(self._run)
        names = [origin.name] if origin and origin.kind == "NameError" else sorted(script.names)
        causes = [self._run.faults[blame.origin(each)] for name in names for each in blame.causes_of(name)]
        return replace(
            result,
            fault=self._sandbox.fault(origin, None) if origin else None,
            causes=causes,
            may_reveal=is_hidden or self._is_exposed or self._has_hidden_names,
        )

    def _run_inside(self, case: TestPart, script: Script) -> Reports:
        """Run a case in the student's kernel, which gets only those hidden files that the case names."""
        named = "\n".join([*script.reach.strings, *script.reach.targets])
        needed = (path for path in self._hidden_files if path.rpartition("/")[2].removesuffix(".py") in named)
        files = {path: base64.b64encode(self._hidden_files[path]).decode() for path in needed}
        setup = self._setup.code_for_inside(script, self._cells_run)
        request = {"style": script.style, "pieces": script.pieces, "files": files, "setup": setup}
        if script.style == "cell":
            self._since_last_test += given_statements("\n".join(script.pieces))
        locked = self._locked_names(case)
        changed = self._ask_tester(locked, "inspect_kept").changed if locked["watched"] else []
        reports = run_case(request, self._sandbox.kernel, None, self._limits)
        reports.changed = changed
        return reports

    def _run_outside(self, case: TestPart, script: Script) -> Reports:
        """Run a case in the tester.

        The student's kernel gets the imports and functions that its cells count on.
        """
        self._run_given(self._setup.code_before(script))
        request = self._setup.for_tester(script, self._since_last_test, self._cells_run)
        self._since_last_test = []
        reports = self._ask_tester(request | self._locked_names(case), "test")
        if public := self._scripts.public.get(case):
            self._run_given(self._setup.code_after(public))
        return reports

    def _locked_names(self, case: TestPart) -> dict[str, list[str]]:
        """Return the fields of a request that say which kept values to compare, to restore and to keep."""
        names = self._locked.get(case, LockedNames())
        return {
            "watched": list(names.read),
            "restored": list(self._restored.get(case, ())),
            "left": list(names.left),
        }

    def _ask_tester(self, request: dict[str, Any], action: str) -> Reports:
        tester = self._tester or self._start_tester()
        return run_case(request, self._sandbox.kernel, tester, self._limits, action)

    def _run_given(self, code: str) -> None:
        for statement in given_statements(code):
            self._sandbox.run_next(statement, Run())

    def _start_tester(self) -> Kernel:
        """Start the kernel in which tests run outside. It gets files only if some test may use them."""
        scripts, spec = self._scripts, self._sandbox.spec
        needs_files = scripts.modules or any(uses_files(each.reach) for each in self._chosen.values())
        needs_files = needs_files or any(map(scripts.names_a_file, self._chosen.values()))
        # Here, nothing that the student's notebooks wrote replaces a file of the teacher's.
        spec = replace(spec, given=self._given, files={**spec.files, **spec.written}, written={})
        spec = spec if needs_files else replace(spec, given={}, files={})
        # The history that a test reads is the notebook's, so the tester keeps none.
        spec = replace(spec, libraries=[name for name in spec.libraries if name != "IPython"])
        sandbox = self._cleanup.enter_context(closing(Sandbox(spec, [])))
        sandbox.run_base()
        inside_only = {name for names in TARGETS.values() for name in names.split()}
        setup = {
            "modules": {name: [path, source] for name, (path, source, _) in scripts.modules.items()},
            "hidden_modules": [
                name for name, (path, *_) in scripts.modules.items() if path in self._hidden_files
            ],
            "protected_files": [*self._hidden_files, *scripts.files_of_tests],
            "libraries": [*FAMILIAR - inside_only, *scripts.modules],
            "library_folders": [*spec.python.standard_library, *spec.python.packages],
        }
        self._tester = self._give_role(sandbox.kernel, "become_tester", setup=setup)
        return self._tester

    def _give_role(self, kernel: Kernel, action: str, **arguments: object) -> Kernel:
        """Make a new kernel the student's or the tester. No student code has run in it, so an error is the grader's."""
        reply = kernel.request(
            {"do": action, "variables": self._scripts.worksheet.variables, **arguments}, {}
        )
        if reply.error:
            raise RuntimeError(f"{action}: {reply.error.kind}: {reply.error.message}")
        return kernel


def _unnamed_libraries(source: SourceFile) -> set[str]:
    """Return what to preload although no cell imports it: matplotlib, which pandas takes half a second to import."""
    return {"matplotlib.pyplot"} if re.search(r"\.(plot|hist|boxplot)\b", code_of(source.cells)) else set()


def _earned(results: Mapping[TestPart, CaseResult]) -> tuple[float, float]:
    """Return a key for comparing two tries: the points, and then the cases passed, which may have no points."""
    fractions = {case: each.judgement.fraction for case, each in results.items()}
    return sum(case.points * fraction for case, fraction in fractions.items()), sum(fractions.values())
