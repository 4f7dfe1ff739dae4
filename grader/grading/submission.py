"""The one function that grades a submission, wherever it is called from."""

from collections.abc import Sequence

from grader.formats.notebooks import Cell, read_cells
from grader.grading.job import Submission, Terms
from grader.grading.scoring import score, unscored
from grader.kinds.predictions.checks import record_judgement
from grader.kinds.predictions.form import judge_predictions
from grader.model.errors import AssignmentError, InputError, SystemFault
from grader.model.messages import Message, text
from grader.model.result import Cause, CheckResult, Result, note
from grader.sandbox.host import protection


def grade_submission(submission: Submission, terms: Terms, cells: Sequence[Cell] | None = None) -> Result:
    """Raises InputError for a file that cannot be graded at all. `cells` saves reading the code again."""
    config = terms.assignment.config
    result = new_result(submission, terms)
    handed_in = None
    if submission.table and config.predictions:
        handed_in = judge_predictions(submission.table.name, submission.table.content, terms.data.expected)
        record_judgement(result, handed_in, terms.data, made_here=False)
    elif submission.code is None:
        raise InputError(text("{assignment} grades code, not a table.", assignment=terms.assignment.name))
    if submission.code and terms.run_code:
        from grader.grading.code import grade_code

        try:
            result.protection = protection.describe(trust=terms.trust)
            if cells is None:
                cells = read_cells(submission.code.name, submission.code.content, terms.limits)
            grade_code(cells, terms, result, handed_in)
        except (InputError, SystemFault, AssignmentError) as error:
            if handed_in is None and isinstance(error, InputError):
                raise
            if result.checks:
                result.notes.append(
                    note("not_run", text("The notebook was not run. {why}", why=error.message))
                )
            else:
                _leave_unscored(
                    result,
                    terms,
                    "assignment" if isinstance(error, AssignmentError) else "environment",
                    error.message,
                )
    elif handed_in is None:
        _leave_unscored(result, terms, "not_run", text("The notebook was not run, and no CSV came with it."))
    return score(result, config)


def grade_whatever_happens(submission: Submission, terms: Terms) -> Result:
    try:
        return grade_submission(submission, terms)
    except InputError as error:
        return ungraded(submission, terms, error.message)
    except Exception as error:
        return failed_to_grade(submission, terms, error)


def failed_to_grade(submission: Submission, terms: Terms, error: BaseException) -> Result:
    reason = text("The grader failed, which is not your fault: {why}", why=f"{type(error).__name__}: {error}")
    return ungraded(submission, terms, reason, cause="environment")


def new_result(submission: Submission, terms: Terms) -> Result:
    return Result(
        student=submission.student,
        assignment=terms.assignment.name,
        files=[file.name for file in submission.files],
        submission_hash=submission.digest,
        data=terms.data.kind,
        versions=terms.versions,
        fingerprint=terms.fingerprint,
    )


def ungraded(submission: Submission, terms: Terms, reason: Message, *, cause: Cause | None = None) -> Result:
    """The result where nothing could be graded: `missing` throughout, or `unscored` if there is a `cause`."""
    result = new_result(submission, terms)
    if cause:
        _leave_unscored(result, terms, cause, reason)
    else:
        result.checks = [
            CheckResult(id=each, status="missing", text=reason) for each in terms.assignment.config.points
        ]
        result.flags.append(note("nothing_graded", reason))
    return score(result, terms.assignment.config)


def _leave_unscored(result: Result, terms: Terms, cause: Cause, reason: Message) -> None:
    result.checks = [unscored(check_id, cause, reason) for check_id in terms.assignment.config.points]
