"""An nbgrader test cell or an Otter question, as a check."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from grader.checks.check import Check, Outcome
from grader.checks.outside_causes import outside_cause
from grader.checks.work import Work
from grader.code.solutions import bare
from grader.compat.runner import Marks, SuiteRunner, lost_cases
from grader.compat.worksheets import Test, TestPart
from grader.files.notebooks import code_of
from grader.model.messages import Message, joined, text
from grader.model.result import CheckResult, Status, unscored

if TYPE_CHECKING:
    from grader.code.program import SourceFile
    from grader.compat.notebook_run import Marked

MOST_CASES_SHOWN = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class SuiteCheck(Check):
    examiner: SuiteRunner
    test: Test

    def run(self, work: Work) -> Outcome:
        if not work.runs_code:
            return Outcome(unscored(self.id, "not_run", text("The notebook was not run.")))
        marks = self.examiner.marks(work)
        if marks is None:
            message = text("{file} was not handed in.", file=self.examiner.worksheet.name)
            return Outcome(CheckResult(id=self.id, status="missing", text=message))
        # Where tests are generated, the worksheet that ran is another than the one that was read.
        test = next(each for each in marks.scripts.worksheet.tests if each.id == self.test.id)
        work.tests_import |= work.packages & marks.scripts.libraries
        lost = lost_cases({test: marks.graded.get(test, {})}).values()
        faults = (fault for each in lost for fault in (each.fault, *each.causes) if fault)
        if outside := outside_cause(faults, work):
            return outside.outcome(self.id)
        result = _result(self.id, test, marks, work)
        return Outcome(result.changed(fraction=self.examiner.counted(result.fraction, marks)))

    def progress_in(self, source: "SourceFile") -> int:
        """A notebook that defines what the test names, and all the more one that has kept its name too."""
        worksheet = self.examiner.worksheet
        words = {word for case in self.test.cases for word in re.findall(r"\w+", case.code)}
        defines = any(words & (each.names.binds - each.names.imports.keys()) for each in source.statements)
        is_named = source.path.rpartition("/")[2] == worksheet.name
        return defines + (
            is_named and bare(code_of(source.cells)) != bare(code_of(each.cell for each in worksheet.cells))
        )


def fraction_of(test: Test, marks: Marks) -> float:
    marked = marks.graded.get(test, {})
    fractions = {case: marked[case].judgement.fraction if case in marked else 0 for case in test.cases}
    if all(each == 1 for each in fractions.values()):
        return 1
    if test.all_or_nothing or not test.points:
        return 0
    return sum(case.points * fraction for case, fraction in fractions.items()) / test.points


def _result(check_id: str, test: Test, marks: Marks, work: Work) -> CheckResult:
    marked, fraction = marks.graded.get(test, {}), fraction_of(test, marks)
    result = CheckResult(
        id=check_id,
        status="passed",
        fraction=fraction,
        ran_inside=any(each.is_inside for each in marked.values()),
    )
    lost = [case for case in test.cases if case not in marked or marked[case].judgement.fraction < 1]
    if not lost:
        return (
            result
            if test.cases
            else result.changed(text=text("This copy of the assignment has no test for it."))
        )
    status: Status = "partial" if fraction else "failed"
    if any(case not in marked for case in lost):
        stopped = text("Your code was stopped: {why}.", why=work.spec.limits.exceeded("submission_seconds"))
        return result.changed(status=status, text=stopped)
    if not fraction and all(_is_unattempted(marked[case], marks) for case in lost):
        status = "missing"
    shown = {case: marks.shown[case] for case in lost if case in marks.shown}
    faults = (
        fault for each in shown.values() for fault in (each.fault, *each.causes) if fault and fault.place
    )
    place = next((each.place for each in faults), None)
    return result.changed(status=status, text=joined(_told(test, lost, shown), "\n"), place=place)


def _told(test: Test, lost: list[TestPart], shown: Mapping[TestPart, "Marked"]) -> Iterator[Message]:
    if len(test.cases) > 1:
        total = len(test.cases)
        yield text("Cases passed: {count} of {total}.", count=total - len(lost), total=total)
    # Cases that fail in the same way are told once.
    ways: dict[str, Message] = {}
    for case, marked in shown.items():
        ways.setdefault(str(marked.judgement.message).partition("\n")[0], _explanation(case, marked))
    yield from list(ways.values())[:MOST_CASES_SHOWN]
    cause = next((each for marked in shown.values() for each in marked.causes if each.place), None)
    if cause and cause.place:
        details = {"where": cause.place.describe(), "error": cause.message}
        yield text("An earlier error may be the cause, in {where}: {error}", **details)
    if untold := [case for case in lost if case not in shown]:
        is_hidden = not all(case.is_public for case in untold)
        yield (
            text("A hidden test failed.")
            if is_hidden
            else text("It fails only after the hidden tests have run.")
        )


def _explanation(case: TestPart, marked: "Marked") -> Message:
    parts = [text("{error}", error=case.failure_message)] if case.failure_message else []
    parts += [marked.judgement.message] if marked.judgement.message else []
    return joined(parts, "\n")


def _is_unattempted(marked: "Marked", marks: Marks) -> bool:
    faults = [each for each in (marked.fault, *marked.causes) if each and each.error]
    if any(each.kind == "NotImplementedError" for each in faults):
        return True
    error = marked.fault.error if marked.fault else None
    is_undefined = error and error.kind == "NameError" and not error.frames
    return bool(error and is_undefined and not marked.causes and not marks.source.planner.binds(error.name))
