"""Release and verify an nbgrader or Otter assignment, for `grade handout` and `grade verify`."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from grader.assignment.files import read_solution
from grader.assignment.formats import Finding, FormatFiles
from grader.checks.work import Work
from grader.code.markers import MarkedCell
from grader.compat.folder import Suite, text_of
from grader.compat.runner import SuiteRunner, lost_cases
from grader.compat.worksheets import Worksheet, document_of
from grader.files.notebooks import Cell, notebook_of
from grader.gate.file_uses import Use, file_uses
from grader.gate.texts import is_named
from grader.model.errors import AssignmentError
from grader.model.submission import Submission
from grader.sandbox.host.protocol import SandboxSpec


@dataclass(frozen=True)
class SuiteAuthoring:
    """The FormatAuthoring of both tools."""

    name: str
    suite: Suite
    # The solution that `--reference` names, to be tried in place of the notebook's own.
    other_reference: Path | None

    def handout(self, spec: SandboxSpec) -> dict[str, bytes]:
        """Return the release. It keeps the public tests, so it can serve as an assignment itself."""
        scripts = [runner.scripts(spec) for runner in self.suite.runners]
        if not all(each.worksheet.handout for each in scripts):
            raise AssignmentError(
                f"{self.name} has been released already. A handout is made from the master notebook."
            )
        hidden = set.intersection(*(each.hidden_files("") for each in scripts))
        hidden |= self._files_of_solution(spec)
        files = {path: content for path, content in self.suite.support.files.items() if path not in hidden}
        files = {path: each for path, each in self.suite.reading().items() if path not in hidden} | files
        return files | {path: content for each in scripts for path, content in each.worksheet.handout.items()}

    def marked_cells(self) -> list[MarkedCell]:
        marked = []
        for sheet in (each.worksheet for each in self.suite.runners):
            marked += [
                MarkedCell(replace(each.cell, source=each.solved, file=sheet.name), each.cell.source)
                for each in sheet.cells
            ]
            # Otter's tests are in no cell.
            marked += [
                MarkedCell(Cell(None, case.code, f"the test {test.id}"), case.public_code or "")
                for test in sheet.tests
                for case in test.cases
                if case.style != "cell"
            ]
        support = self.suite.support
        return marked + [
            MarkedCell(Cell(None, text_of(content), path), text_of(support.files[path]))
            for path, content in support.answers.items()
            if content and path in support.files
        ]

    def _files_of_solution(self, spec: SandboxSpec) -> set[str]:
        """Return the data files that a run of the solution shows not to be the students'."""
        support, marked = self.suite.support, self.marked_cells()
        data = [path for path in support.files if not path.endswith(".py")]
        told, whole = (
            "\n".join(each.public for each in marked),
            "\n".join(each.cell.source for each in marked),
        )
        code = "\n".join(each.cell.source for each in marked if each.cell.kind == "code")
        solutions = [each for runner in self.suite.runners if (each := runner.solution())]
        files = {**support.files, **{path: each for part in solutions for path, each in part.files.items()}}
        if not (data and solutions):
            return set()
        uses = file_uses(replace(solutions[0], files=files), spec, data, told, whole)
        listed = support.listed

        def is_students(path: str) -> bool:
            if uses[path] is not Use.SOLUTION:
                return uses[path] in (Use.GIVEN, Use.UNUSED)
            # For nbgrader, the folder is the teacher's list of data. A picture in a written answer is no data.
            if listed is None:
                return is_named(path, code) or not is_named(path, whole)
            return path in listed

        return {path for path in data if not is_students(path)}

    def verify(self, spec: SandboxSpec, work_on: Callable[[Submission], Work]) -> Iterator[Finding]:
        for runner in self.suite.runners:
            worksheet = runner.scripts(spec).worksheet
            worth = {test.id: test.points for test in worksheet.tests if test.is_graded}
            worth.update(worksheet.manual)
            if free := [name for name, points in worth.items() if not points]:
                advice = "Give them points, if they should count. Those graded by hand can get theirs under [manual]."
                yield Finding(
                    f"These are worth nothing in {worksheet.name}: {', '.join(free)}.", advice=advice
                )
            if not worksheet.tests:
                yield Finding(f"{worksheet.name} is graded by hand alone.")
                continue
            solution = read_solution(self.other_reference) if self.other_reference else runner.solution()
            if solution:
                losses = list(_losses(runner, work_on(solution)))
                yield Finding(f"The solution of {worksheet.name} gets full results.", losses)
            else:
                yield Finding(
                    f"No solution of {worksheet.name} is tried: this copy has none. Pass one with --reference."
                )
            if worksheet.cells:
                yield Finding("Its handout gets zero.", list(_gains(runner, work_on(_blank(worksheet)))))
            yield _where_tests_run(runner, worksheet, spec)

    def files(self) -> FormatFiles:
        files = FormatFiles()
        for sheet in (each.worksheet for each in self.suite.runners):
            if sheet.cells:
                solved = (replace(each.cell, source=each.solved) for each in sheet.cells)
                files.handouts.append((sheet.name, notebook_of(each.cell for each in sheet.cells)))
                files.solution.append((sheet.name, notebook_of(solved)))
            files.released.extend(sheet.handout.items())
        files.solution.extend((path, each) for path, each in self.suite.support.answers.items() if each)
        return files


def _blank(worksheet: Worksheet) -> Submission:
    content = document_of((each.cell for each in worksheet.cells), {})
    return Submission.of_notebook("handout", worksheet.name, content)


def _losses(runner: SuiteRunner, solution: Work) -> Iterator[str]:
    """Describe each case that the solution fails.

    Only the teacher reads this, so it quotes hidden tests too.
    """
    with closing(solution):
        results = runner.results(solution)
    if results is None:
        yield f"{runner.worksheet.name} is not among its files."
        return
    for test in results.scripts.worksheet.tests:
        for lost in lost_cases({test: results.graded.get(test, {})}).values():
            causes = [f"{each.place.describe()}: {each.message}" for each in lost.causes[:1] if each.place]
            yield " ".join([f"{test.id} fails.", *str(lost.judgement.message).splitlines(), *causes])
        if test not in results.graded:
            yield f"{test.id} did not run: the solution took too long."


def _gains(runner: SuiteRunner, blank: Work) -> Iterator[str]:
    """Describe each test that gives points to the blank handout."""
    with closing(blank):
        results = runner.results(blank)
    if results is None:
        return
    for test in results.scripts.worksheet.tests:
        if test.id not in runner.worksheet.manual and (earned := test.points * results.fraction_of(test)):
            yield f"{test.id} gives it {earned:g} of {test.points:g}."


def _where_tests_run(runner: SuiteRunner, worksheet: Worksheet, spec: SandboxSpec) -> Finding:
    reasons = runner.inside(spec)
    inside = {test.id: reasons[case] for test in worksheet.tests for case in test.cases if case in reasons}
    remarks = [
        f"{name} runs inside, where it can be read and cheated: it {why}." for name, why in inside.items()
    ]
    count = len(worksheet.tests)
    return Finding(
        f"Tests that run outside the student's process: {count - len(inside)} of {count}.", (), remarks
    )
