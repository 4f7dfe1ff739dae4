"""Run one case: pass messages between the tester and the student's kernel, and validate the final report."""

from typing import Annotated, Any

import msgspec

from grader.model.settings import Limits
from grader.sandbox.host.kernel import Kernel
from grader.sandbox.host.protocol import Number, RaisedError

# The tester gets this many times the student's time limit, as it also works on what their code returns.
TESTER_TIME_FACTOR = 2


class PieceFailure(msgspec.Struct):
    """The error that a piece raised."""

    # The last line of its traceback.
    summary: str
    # The lines of the piece that it passed through, outermost first.
    lines: Annotated[list[Number], msgspec.Meta(max_length=20)]
    origin: RaisedError


class PieceReport(msgspec.Struct):
    """What one piece of a case did. A piece is a whole cell or function, or one example of a doctest."""

    printed: str
    # What the teacher's code wrote to standard error.
    complaints: str
    # The condition that did not hold, with its values written in.
    operands: str = ""
    # The value of a cell's last expression, if that is a number.
    number: float | None = None
    error: PieceFailure | None = None


class Reports(msgspec.Struct, array_like=True):
    """What a kernel reports when a case has ended."""

    pieces: list[PieceReport]
    # Whether the student's code was handed anything, and whether the test met more than functions and data.
    has_sent: bool = True
    has_met_objects: bool = False
    # The variables of locked cells that no longer had their values.
    changed: list[str] = []


def run_case(
    test: dict[str, Any], student: Kernel, tester: Kernel | None, limits: Limits, action: str = "test"
) -> Reports:
    """Run a case in the tester or, with no tester, inside the student's kernel. Raises KernelLost.

    A tester's other actions are run in the same way, and have no pieces.
    """
    deadlines = {student: {"check_seconds": student.seconds + limits.check_seconds}}
    if tester:
        deadlines[tester] = {"check_seconds": tester.seconds + TESTER_TIME_FACTOR * limits.check_seconds}
    runs_test = tester or student
    kernel, request = runs_test, dict[str, Any](do=action, test=test)
    while True:
        match kernel.request(request, deadlines[kernel]).value:
            case ["done", *reports] if kernel is runs_test:
                return _checked(reports, len(test.get("pieces", ())), kernel)
            case ["ask" | "answer" as kind, str(message)] if tester:
                request = {"message": message} | ({"do": "answer"} if kind == "ask" else {})
                kernel = student if kernel is tester else tester
            case _:
                raise kernel.garbled()


def _checked(reports: list[Any], count: int, kernel: Kernel) -> Reports:
    try:
        checked = msgspec.convert(reports, Reports)
    except (msgspec.ValidationError, UnicodeError):
        raise kernel.garbled() from None
    if len(checked.pieces) != count:
        raise kernel.garbled()
    return checked
