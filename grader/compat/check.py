"""Turn the results of an nbgrader test cell or an Otter question into the result of a check."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from grader.checks.check import Check, ManualCheck, Outcome
from grader.checks.outside_causes import OutsideCause, outside_cause
from grader.checks.work import Work
from grader.code.solutions import bare
from grader.compat.runner import SuiteRunner, WorksheetResult, lost_cases
from grader.compat.unanswered import is_unanswered
from grader.compat.worksheets import Test, TestPart, Worksheet
from grader.files.notebooks import code_of
from grader.model.messages import Message, joined, text
from grader.model.result import CheckResult, Status, unscored

if TYPE_CHECKING:
    from grader.code.program import SourceFile
    from grader.compat.notebook_run import CaseResult

MOST_CASES_SHOWN = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class SuiteCheck(Check):
    runner: SuiteRunner
    test: Test
    runs_hidden_cases: bool = True

    def run(self, work: Work) -> Outcome:
        if not work.runs_code:
            return Outcome(unscored(self.id, "not_run", text("The notebook was not run.")))
        results = self.runner.results(work, runs_hidden_cases=self.runs_hidden_cases)
        if results is None:
            message = text("{file} was not handed in.", file=self.runner.worksheet.name)
            return Outcome(CheckResult(id=self.id, status="missing", text=message))
        # AUTOTEST lines are written out into a new worksheet, whose tests are other objects with the same ids.
        test = next(each for each in results.scripts.worksheet.tests if each.id == self.test.id)
        work.tests_import |= work.packages & results.scripts.libraries
        lost = lost_cases({test: results.graded.get(test, {})}).values()
        faults = [fault for each in lost for fault in (each.fault, *each.causes) if fault]
        if test.cases and test not in results.graded:
            # The time was up before it was reached.
            faults += [
                fault for each in work.sandboxes for fault in each.faults.values() if fault.is_training
            ]
        if outside := outside_cause(faults, work):
            return outside.outcome(self.id)
        if names := sorted({name for case in test.cases for name in results.undecided.get(case, ())}):
            message = text(
                "This passes only after your changes to {names}, which a locked cell sets. Your teacher will look at it.",
                names=", ".join(names),
            )
            return OutsideCause("no_key", message, message).outcome(self.id)
        cases = [case for case in test.cases if self.runs_hidden_cases or case in results.scripts.public]
        result = _result(self.id, test, cases, results, work)
        if self.runner.worksheet.lacks_cases(self.test) or not (self.runs_hidden_cases or test.is_public):
            return Outcome(_without_hidden_cases(result, test, cases))
        return Outcome(result.changed(fraction=self.runner.counted(result.fraction, results)))

    def progress_in(self, source: "SourceFile") -> int:
        """Rate how likely a notebook is to hold the answer, from 0 to 2.

        It gets one point if it defines a name that the test uses, and one if it has the worksheet's name
        and is edited.
        """
        worksheet = self.runner.worksheet
        words = {word for case in self.test.cases for word in re.findall(r"\w+", case.code)}
        defines = any(words & (each.names.binds - each.names.imports.keys()) for each in source.statements)
        is_named = source.path.rpartition("/")[2] == worksheet.name
        return defines + (
            is_named and bare(code_of(source.cells)) != bare(code_of(each.cell for each in worksheet.cells))
        )


def _without_hidden_cases(result: CheckResult, test: Test, cases: Sequence[TestPart]) -> CheckResult:
    """Return the result of a test of which only the public `cases` ran.

    They earn no points. They settle the score only if they fail, and the test is passed or failed as a whole.
    """
    is_whole = test.all_or_nothing or any(case.style == "cell" for case in cases)
    if is_whole and result.status in ("failed", "missing"):
        return result
    lines = [result.text] if result.is_lost and result.text else []
    if not result.is_lost and any(bare(case.public_code or "") for case in cases):
        lines = [text("The public part of this test passes.")]
    lines.append(text("This test has hidden cases. Your teacher will run them."))
    return unscored(result.id, "hidden", joined(lines, "\n")).changed(place=result.place)


def _result(
    check_id: str, test: Test, cases: Sequence[TestPart], results: WorksheetResult, work: Work
) -> CheckResult:
    """Return the status and message of a test, of which `cases` were to run.

    passed    no case lost anything
    partial   some points were lost
    missing   all were lost, each case to an answer that was not attempted
    failed    all were lost otherwise
    """
    by_case, fraction = results.graded.get(test, {}), results.fraction_of(test)
    result = CheckResult(
        id=check_id,
        status="passed",
        fraction=fraction,
        ran_inside=any(each.is_inside for each in by_case.values()),
    )
    if not test.cases:
        return result.changed(text=text("This copy of the assignment has no test for it."))
    lost = [case for case in cases if case not in by_case or by_case[case].judgement.fraction < 1]
    if not lost:
        return result
    status: Status = "partial" if fraction else "failed"
    if any(case not in by_case for case in lost):
        stopped = text("Your code was stopped: {why}.", why=work.spec.limits.exceeded("submission_seconds"))
        return result.changed(status=status, text=stopped)
    if not fraction and all(_is_unattempted(by_case[case], results) for case in lost):
        status = "missing"
    shown = {case: results.shown[case] for case in lost if case in results.shown}
    faults = (
        fault for each in shown.values() for fault in (each.fault, *each.causes) if fault and fault.place
    )
    place = next((each.place for each in faults), None)
    return result.changed(status=status, text=joined(_feedback(len(cases), lost, shown), "\n"), place=place)


def _feedback(total: int, lost: list[TestPart], shown: Mapping[TestPart, "CaseResult"]) -> Iterator[Message]:
    """Yield the lines of the message. `shown` holds those of the lost cases that the student may read about."""
    if total > 1:
        yield text("Cases passed: {count} of {total}.", count=total - len(lost), total=total)
    # Cases that fail in the same way are explained once.
    explanations: dict[str, Message] = {}
    for case, case_result in shown.items():
        explanations.setdefault(
            str(case_result.judgement.message).partition("\n")[0], _explanation(case, case_result)
        )
    yield from list(explanations.values())[:MOST_CASES_SHOWN]
    cause = next((each for case_result in shown.values() for each in case_result.causes if each.place), None)
    if cause and cause.place:
        details = {"where": cause.place.describe(), "error": cause.message}
        yield text("An earlier error may be the cause, in {where}: {error}", **details)
    if unexplained := [case for case in lost if case not in shown]:
        is_hidden = not all(case.is_public for case in unexplained)
        yield (
            text("A hidden test failed.")
            if is_hidden
            else text("It fails only after the hidden tests have run.")
        )


def _explanation(case: TestPart, case_result: "CaseResult") -> Message:
    parts = [text("{error}", error=case.failure_message)] if case.failure_message else []
    parts += [case_result.judgement.message] if case_result.judgement.message else []
    return joined(parts, "\n")


def _is_unattempted(case_result: "CaseResult", results: WorksheetResult) -> bool:
    """Return whether the case failed on a stub that is still there, or on a name that the notebook never binds."""
    faults = [each for each in (case_result.fault, *case_result.causes) if each and each.error]
    if any(each.kind == "NotImplementedError" for each in faults):
        return True
    error = case_result.fault.error if case_result.fault else None
    is_undefined = error and error.kind == "NameError" and not error.frames
    return bool(
        error and is_undefined and not case_result.causes and not results.source.index.binds(error.name)
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class WorksheetItem(ManualCheck):
    """An item of an nbgrader or Otter notebook that is graded by hand."""

    runner: SuiteRunner
    # The positions of its prompt and its answer in that notebook.
    cells: Sequence[int]

    @property
    def worksheet(self) -> Worksheet:
        return self.runner.worksheet

    def run(self, work: Work) -> Outcome:
        """Give 0 for an answer that is as it was handed out, and leave any other to a person."""
        result, sheet = super().run(work).result, self.worksheet
        # The teacher's own copy may have no answer, and that says nothing against the item.
        is_teachers = sheet.solution and sheet.solution == work.submission.files.get(sheet.name)
        source = self.runner.source(work) if work.runs_code and not is_teachers else None
        if source and is_unanswered([each.cell for each in sheet.cells], self.cells, source.cells):
            result = result.changed(status="missing", text=text("This question is not answered."))
        return Outcome(result)

    def result_without_work(self) -> CheckResult | None:
        return None
