"""The handout of an nbgrader or Otter assignment, and the proof that its tests can be trusted."""

from collections.abc import Iterator
from contextlib import closing

from grader.assignment.folder import read_solution
from grader.authoring.verify import Finding
from grader.compat.assignment import SuiteAssignment
from grader.compat.check import fraction_of
from grader.compat.runner import SuiteRunner, lost_cases
from grader.compat.worksheets import Worksheet, document_of
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from grader.model.submission import Submission


def suite_handout(assignment: SuiteAssignment, options: Options) -> dict[str, bytes]:
    """What the assignment's own tool would release, by path. It can be graded against, with its public tests."""
    examiners, spec = assignment.suite.examiners, Grader(assignment, options).spec
    scripts = [examiner.scripts(spec) for examiner in examiners]
    if not all(each.worksheet.handout for each in scripts):
        raise AssignmentError(
            f"{assignment.name} has been released already. A handout is made from the master notebook."
        )
    hidden = set.intersection(*(each.hidden_files("") for each in scripts))
    files = {path: content for path, content in assignment.given.items() if path not in hidden}
    return files | {path: content for each in scripts for path, content in each.worksheet.handout.items()}


def verify_suite(assignment: SuiteAssignment, options: Options) -> Iterator[Finding]:
    grader = Grader(assignment, options).require_confinement()
    for examiner in assignment.suite.examiners:
        worksheet = examiner.scripts(grader.spec).worksheet
        if not worksheet.tests:
            yield Finding(f"{worksheet.name} is graded by hand alone.")
            continue
        named = read_solution(assignment.other_reference) if assignment.other_reference else None
        if solution := named or examiner.solution():
            yield Finding(
                f"The solution of {worksheet.name} gets full marks.",
                list(_losses(grader, examiner, solution)),
            )
        else:
            yield Finding(
                f"No solution of {worksheet.name} is tried: this copy has none. Pass one with --reference."
            )
        if blank := _blank(worksheet):
            yield Finding("Its handout gets zero.", list(_gains(grader, examiner, blank)))
        yield _where_tests_run(grader, examiner, worksheet)


def _blank(worksheet: Worksheet) -> Submission | None:
    content = document_of((each.cell for each in worksheet.cells), {})
    return Submission.of_notebook("handout", worksheet.name, content) if worksheet.cells else None


def _losses(grader: Grader, examiner: SuiteRunner, solution: Submission) -> Iterator[str]:
    """This is for the teacher, so it quotes hidden tests too."""
    with closing(grader.work_on(solution, None)) as work:
        marks = examiner.marks(work)
    if marks is None:
        yield f"{examiner.worksheet.name} is not among its files."
        return
    for test in marks.scripts.worksheet.tests:
        for marked in lost_cases({test: marks.graded.get(test, {})}).values():
            causes = [f"{each.place.describe()}: {each.message}" for each in marked.causes[:1] if each.place]
            yield " ".join([f"{test.id} fails.", *str(marked.judgement.message).splitlines(), *causes])
        if test not in marks.graded:
            yield f"{test.id} did not run: the solution took too long."


def _gains(grader: Grader, examiner: SuiteRunner, blank: Submission) -> Iterator[str]:
    with closing(grader.work_on(blank, None)) as work:
        marks = examiner.marks(work)
    for test in marks.scripts.worksheet.tests if marks else ():
        if marks and (earned := test.points * fraction_of(test, marks)):
            yield f"{test.id} gives it {earned:g} of {test.points:g}."


def _where_tests_run(grader: Grader, examiner: SuiteRunner, worksheet: Worksheet) -> Finding:
    reasons = examiner.inside(grader.spec)
    inside = {test.id: reasons[case] for test in worksheet.tests for case in test.cases if case in reasons}
    remarks = [
        f"{name} runs inside, where it can be read and cheated: it {why}." for name, why in inside.items()
    ]
    count = len(worksheet.tests)
    return Finding(
        f"Tests that run outside the student's process: {count - len(inside)} of {count}.", (), remarks
    )
