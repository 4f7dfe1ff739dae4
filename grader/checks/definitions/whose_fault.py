"""Decide whether an error that ended a check is the student's mistake or a fault of the assignment.

A teacher's bug must not cost a student points, and a student must not be able to turn a wrong answer into
"not graded". Where the error itself does not tell, the check is run on the reference solution.
"""

from collections.abc import Callable
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from grader.checks.callbacks import CallbackError
from grader.checks.comparison import Comparison
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.mistakes import Crash, FailedAssert, Mistake
from grader.checks.session import ReferenceFailed, Session
from grader.checks.values import Value, handle_of
from grader.feedback.crashes import reword_refusal
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import error_text, shortened, text
from grader.model.result import Note, note

# Runs the check with the reference in the student's place, and returns what it raises.
RunOnReference = Callable[[], BaseException | None]


def students_mistake(
    error: BaseException, session: Session, check: DeclaredCheck, run_on_reference: RunOnReference | None
) -> tuple[Mistake, list[Note]]:
    """Return the mistake that `error` amounts to, and any flags for staff.

    Raises AssignmentError if the fault is the teacher's. `run_on_reference` is None if there is no reference.
    """
    if _is_about_reference(error):
        error = ReferenceFailed(str(error)).with_traceback(error.__traceback__)
    if not isinstance(error, Mistake):
        # The readers and the `expect_` functions raise a Mistake for any answer that they cannot use. So only
        # an answer that was read some other way can have caused this error.
        if _is_bug(error) or not session.was_read_unchecked or (run_on_reference and run_on_reference()):
            raise AssignmentError.at(error, check.folder)
        summary = shortened(f"{type(error).__name__}: {error}", 200)
        mistake = Mistake(
            None, text("The check could not use your answer: {error}", error=error_text(summary))
        )
        return mistake, [_check_raised(error, check)]
    _require_fair(error, check.folder, run_on_reference)
    failure = session.callbacks.error
    if failure is None:
        return error, []
    if isinstance(failure.error, SystemFault):
        raise failure.error
    at_fault = _who_broke_callback(failure, session, run_on_reference)
    if at_fault == "teacher":
        raise AssignmentError.at(failure.error, check.folder)
    if isinstance(error, Crash) and error.is_refusal:
        reword_refusal(error, failure)
    return error, [_check_raised(failure.error, check)] if at_fault == "unknown" else []


def _who_broke_callback(
    failure: CallbackError, session: Session, run_on_reference: RunOnReference | None
) -> Literal["teacher", "student", "unknown"]:
    """Say who is at fault when the student's code calls a function of the check's, and that raises an error.

    The first case that applies decides:

        no argument could have caused the error                     teacher
        the call does not fit the signature, or other calls worked  student
        there is a reference, and it fails the check too            teacher
        there is a reference, and it passes                         student
        the arguments are values that the check handed over         teacher
        anything else                                               unknown
    """
    if _is_bug(failure.error):
        return "teacher"
    ran_in_reference = isinstance(failure.error, ReferenceFailed) or isinstance(failure.function, Value)
    if not ran_in_reference and (
        not failure.fits_signature or id(failure.function) in session.callbacks.working
    ):
        return "student"
    if run_on_reference:
        return "teacher" if run_on_reference() else "student"
    # A broken working helper needs no such care: the check is also tried with the student's own.
    is_working_helper = bool(failure.name)
    arguments = [*failure.args, *failure.kwargs.values()]
    if not is_working_helper and all(_was_handed_over(each, session) for each in arguments):
        return "teacher"
    return "unknown"


def _require_fair(mistake: Mistake, folder: Path, run_on_reference: RunOnReference | None) -> None:
    """Raise AssignmentError for a credit that is out of range, or an assert that the reference fails too."""
    if not (isinstance(mistake.credit, Real) and 0 <= mistake.credit <= 1):
        why = ValueError(f"credit must be a share from 0 to 1, not {mistake.credit!r}")
        raise AssignmentError.at(why.with_traceback(mistake.__traceback__), folder)
    if isinstance(mistake, FailedAssert) and run_on_reference:
        on_reference = run_on_reference()
        if isinstance(on_reference, FailedAssert) and on_reference.message == mistake.message:
            why = ValueError(f"the reference fails this too: {mistake.message}")
            raise AssignmentError.at(why.with_traceback(mistake.__traceback__), folder)


def _is_about_reference(error: BaseException) -> bool:
    """Whether the check found fault with an answer of the reference's, not the student's."""
    if not (isinstance(error, Mistake) and isinstance(error.about, Value)):
        return False
    session = handle_of(error.about).session
    return session is not None and session.is_reference


def _is_bug(error: BaseException) -> bool:
    """Whether no value could have caused the error, as with a misspelt name."""
    is_in_module = isinstance(error, AttributeError) and isinstance(error.obj, ModuleType)
    return is_in_module or isinstance(error, NameError | ImportError | AssignmentError | FileNotFoundError)


def _was_handed_over(argument: Any, session: Session) -> bool:
    return any(_is_same(argument, value) for value in session.handed_over if not callable(value))


def _is_same(argument: Any, value: Any) -> bool:
    try:
        return type(argument) is type(value) and Comparison().is_same(argument, value)
    except AssignmentError:
        return False


def _check_raised(error: BaseException, check: DeclaredCheck) -> Note:
    message = text(
        "{check} raised an error on this student's answer, which was counted as wrong: {why}",
        check=check.id,
        why=AssignmentError.at(error, check.folder).message,
    )
    return note("check_raised", message)
