"""Carries the messages of one case between a tester and a student's kernel, and reads what the case did."""

from typing import Annotated, Any

import msgspec

from grader.model.settings import Limits
from grader.sandbox.host.kernel import Kernel
from grader.sandbox.host.protocol import Number, RaisedError

# The tester's own work on what the student's code returns may take as long again.
TESTERS_SHARE = 2


class PieceFailure(msgspec.Struct):
    # The last line of its traceback.
    summary: str
    # The lines of the piece that it passed through, outermost first.
    lines: Annotated[list[Number], msgspec.Meta(max_length=20)]
    origin: RaisedError


class PieceReport(msgspec.Struct):
    """What one piece of a case did."""

    printed: str
    # What the teacher's code wrote to standard error.
    complaints: str
    # The condition that did not hold, with its values written in.
    operands: str = ""
    # The value of a cell's last expression, if that is a number.
    number: float | None = None
    error: PieceFailure | None = None


class Reports(msgspec.Struct, array_like=True):
    pieces: list[PieceReport]
    # Whether the student's code was handed anything, and whether the test met more than functions and data.
    has_sent: bool = True
    has_met_objects: bool = False


def run_case(test: dict[str, Any], student: Kernel, tester: Kernel | None, limits: Limits) -> Reports:
    """With no tester, it runs inside the student's kernel. Raises KernelLost."""
    deadlines = {student: {"check_seconds": student.seconds + limits.check_seconds}}
    if tester:
        deadlines[tester] = {"check_seconds": tester.seconds + TESTERS_SHARE * limits.check_seconds}
    judge = tester or student
    kernel, request = judge, dict[str, Any](do="test", test=test)
    while True:
        match kernel.request(request, deadlines[kernel]).value:
            case ["done", *reports] if kernel is judge:
                return _checked(reports, len(test["pieces"]), kernel)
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
