"""Tell when lost points come down to something other than the student's work. The check is then not graded."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace

from grader.checks.check import STAFF_CAUSE, Outcome
from grader.checks.work import Work
from grader.code.statements import given_statements
from grader.files.notebooks import code_of
from grader.model.messages import Message, text
from grader.model.result import Cause, note, unscored
from grader.sandbox.host.protocol import Fault, RaisedError
from grader.sandbox.host.sandbox import Sandbox

MOST_IMPORTS_TRIED = 3
# What code gets for taking shared data for a copy of its own.
SHARED_DATA_ERRORS = ("PermissionError", "SameFileError")
# What pip calls the packages that are imported under another name.
PIP_NAMES = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}
NOT_YOUR_FAULT = text(
    "This is not graded yet, for a reason that is not in your work. Your teacher will see why."
)


@dataclass(frozen=True)
class OutsideCause:
    """Why a check is not graded, in words for staff and for the student."""

    cause: Cause
    # It may quote hidden tests or the solution.
    for_staff: Message
    for_student: Message = NOT_YOUR_FAULT

    def outcome(self, check_id: str) -> Outcome:
        return Outcome(
            unscored(check_id, self.cause, self.for_student), flags=[note(STAFF_CAUSE, self.for_staff)]
        )


def outside_cause(causes: Iterable[Fault], work: Work) -> OutsideCause | None:
    """Return why the student is not to blame, if that holds of any of the errors behind a lost point."""
    causes = list(causes)
    faults = [fault for fault in causes if fault.error]
    found = _missing_package(faults, work) or _broken_machine(faults, work) or _broken_given(faults, work)
    return found or next((_unfinished_training(fault) for fault in causes if fault.is_training), None)


def _unfinished_training(fault: Fault) -> OutsideCause:
    for_staff = text(
        "Training did not finish within the limits. Raise them, or grade this by hand. {error}",
        error=fault.message,
    )
    for_student = text(
        "This is not graded yet: your training did not finish within the grading machine's limits."
    )
    return OutsideCause("environment", for_staff, for_student)


def _missing_package(faults: list[Fault], work: Work) -> OutsideCause | None:
    """Return a cause if an error is about a package that should be installed, and the grader sees that it is not."""
    needed = []
    for error in (fault.error for fault in faults if fault.error):
        package = error.name.partition(".")[0]
        is_owed = error.kind == "ModuleNotFoundError" and package in {*work.owed_packages, *work.tests_import}
        if (is_owed or error.origin == "dependency") and work.lacks(package):
            needed.append(package)
    if not needed:
        return None
    # The teacher should not have to find them one run at a time.
    absent = dict.fromkeys([*needed, *(each for each in work.owed_packages if each in work.packages)])
    to_install = ", ".join(PIP_NAMES.get(each, each) for each in absent)
    return OutsideCause(
        "environment",
        text("Install these where student code runs, and grade again: {packages}.", packages=to_install),
        text(
            "This is not graded yet: it needs {package}, which the grading machine lacks.", package=needed[0]
        ),
    )


def _broken_machine(faults: list[Fault], work: Work) -> OutsideCause | None:
    """Return a cause if a library cannot be imported here, a stand-in failed, or the sandbox refused a library."""
    for fault in faults:
        error = fault.error
        assert error
        if error.importing and _fails_to_import(error, work):
            message = text(
                "{name} cannot be imported here: {error}", name=error.importing, error=fault.message
            )
        elif error.origin == "grader":
            message = text("The grader's own stand-in for Colab failed: {error}", error=fault.message)
        elif error.kind in SHARED_DATA_ERRORS and _names_shared_data(error, work):
            message = text(
                "The code changes the course's data, which is read-only here: {error}", error=fault.message
            )
        elif error.origin == "refusal" and not _is_named_by_student(error.name, work):
            message = text("A library was refused a file or the network: {error}", error=fault.message)
        else:
            continue
        return OutsideCause("environment", message)
    return None


def _fails_to_import(error: RaisedError, work: Work) -> bool:
    """Return whether importing the module fails in the same way in a kernel that has nothing of the student's."""
    tried: dict[str, RaisedError | None] = work.shared(_fails_to_import, dict)
    if error.importing not in tried and len(tried) < MOST_IMPORTS_TRIED:
        handed_in = work.submission.files
        given = {path: each for path, each in work.spec.given.items() if handed_in.get(path, each) == each}
        spec = replace(work.spec, given=given, files={}, modules=())
        with closing(Sandbox(spec, given_statements(f"__import__({error.importing!r})"))) as sandbox:
            tried[error.importing] = next((each.error for each in sandbox.run_base().faults.values()), None)
    again = tried.get(error.importing)
    return bool(again and again.importing and again.kind == error.kind)


def _names_shared_data(error: RaisedError, work: Work) -> bool:
    shared = [file for file in work.spec.course_files if file.shared]
    names = {name for file in shared for name in file.names}
    names |= {entry.name for file in shared if file.unpacked for entry in file.unpacked.iterdir()}
    return ".." not in error.message and not names.isdisjoint(re.split("[/']", error.message))


def _is_named_by_student(path: str, work: Work) -> bool:
    return bool(path) and any(path in code_of(source.cells) for source in work.sources)


def _broken_given(faults: list[Fault], work: Work) -> OutsideCause | None:
    for fault in faults:
        if work.given_code and work.given_code.fails_alike(fault):
            message = text("The assignment's own code fails here: {error}", error=fault.message)
            return OutsideCause("assignment", message)
    return None
