"""Score one case from the reports of its pieces, and write what the student is told about it."""

import ast
import doctest
import math
import re
from contextlib import suppress
from dataclasses import dataclass

from grader.compat.guest.remote import LOGGING_METHODS
from grader.compat.kernels import PieceFailure, PieceReport
from grader.compat.ownership import REPORTING
from grader.compat.scripts import Script
from grader.compat.worksheets import TestPart
from grader.model.messages import Message, error_text, joined, shortened, text

# numpy 2 shows `np.True_` and `np.float64(0.5)` where numpy 1 showed `True` and `0.5`.
NUMPY_SCALAR = re.compile(
    r"""\bnp\.(?:(True|False)_|(?:u?int\d+|float\d+|longdouble|str_|bytes_)\((b?'(?:[^'\\]|\\.)*'|b?"[^"]*"|[^()]*)\))"""
)
UNITTEST_FAILED = re.compile(r"^FAILED \(", re.MULTILINE)
# A logger's, and the one that runs a cell such as `%%bash`.
REPORTING_METHODS = {*LOGGING_METHODS, "run_cell_magic"}
FLOAT = re.compile(r"(?<![\w.])\d+\.\d+(?:e[-+]?\d+)?")
# Adding the same numbers in another order moves a sum by less than this share.
ROUNDING_ERROR = 1e-13
LONGEST_SHOWN = 600


@dataclass(frozen=True)
class Judgement:
    """The share of its points that a case earns, and why it lost the rest."""

    fraction: float
    # It may quote any of the case's code and values.
    message: Message | None = None
    error: PieceFailure | None = None


def judge(script: Script, reports: list[PieceReport], case: TestPart) -> Judgement:
    """Score a case by its own tool's rules.

    Any case fails on an unexpected error, and a doctest also on wrong output. An nbgrader cell also fails if it
    reports a failure on standard error, and earns partial credit by ending in a number.
    """
    if script.style == "doctest":
        failures = (_doctest_failure(*pair) for pair in zip(script.examples, reports, strict=True))
        return next(filter(None, failures), Judgement(1))
    (report,), (code,) = reports, script.pieces
    if report.error:
        line = report.error.lines[-1] if report.error.lines else 0
        return Judgement(0, _error_message(report, _statement_at(code, line)), report.error)
    if script.style != "cell":
        return Judgement(1)
    # Libraries and the student's code write to standard error too, so it counts only in a test that reports there.
    complaint, reach, points = report.complaints.strip(), script.reach, case.points
    is_reporting = any(map(REPORTING.match, reach.targets)) or reach.attributes & REPORTING_METHODS
    is_excused = case.harmless_output and re.search(case.harmless_output, complaint)
    if complaint and not is_excused and (is_reporting or UNITTEST_FAILED.search(complaint)):
        return Judgement(0, text("{error}", error=_shown(complaint)))
    if report.number is not None and 0 <= report.number < points:
        printed = [text("{error}", error=_shown(report.printed))] if report.printed.strip() else []
        credit = text("The test gave {score} of {points} points.", score=report.number, points=points)
        return Judgement(report.number / points, joined([*printed, credit], "\n"))
    return Judgement(1)


def without_numpy_types(shown: str) -> str:
    """Rewrite numpy's scalars in printed text as numpy 1 showed them."""
    return NUMPY_SCALAR.sub(lambda found: found[1] or found[2], shown)


def _doctest_failure(example: doctest.Example, report: PieceReport) -> Judgement | None:
    """Compare one example's output or exception as doctest does. Return None if it passes."""
    flags = sum(flag for flag, is_on in example.options.items() if is_on)
    if flags & doctest.SKIP:
        return None
    wanted, got = example.want, report.printed
    if report.error:
        if example.exc_msg is None:
            return Judgement(0, _error_message(report, example.source), report.error)
        wanted, got = example.exc_msg, report.error.summary
        if flags & doctest.IGNORE_EXCEPTION_DETAIL:
            wanted, got = (each.partition(":")[0].strip().rpartition(".")[2] for each in (wanted, got))
    elif got and not got.endswith("\n"):
        got += "\n"
    plain = without_numpy_types(wanted)
    if doctest.OutputChecker().check_output(
        plain, _with_last_digits_of(plain, without_numpy_types(got)), flags
    ):
        return None
    code = _shown(example.source)
    if report.operands and wanted.strip() in ("True", "np.True_"):
        return Judgement(0, _does_not_hold(code, report))
    nothing = text("nothing")
    details = {"expected": _shown(wanted) or nothing, "got": _shown(got) or nothing}
    return Judgement(0, text("{line}\nExpected: {expected}\nGot: {got}", line=code, **details))


def _with_last_digits_of(wanted: str, got: str) -> str:
    """Respell each number in `got` as the one at its place in `wanted`, if only an error of rounding parts them."""
    expected = iter(FLOAT.findall(wanted))

    def respelled(found: re.Match[str]) -> str:
        own, other = found[0], next(expected, found[0])
        # Of `0.50` and `0.5`, the spelling may be what is tested.
        is_near = float(own) != float(other) and math.isclose(
            float(own), float(other), rel_tol=ROUNDING_ERROR
        )
        return other if is_near else own

    return FLOAT.sub(respelled, got)


def _error_message(report: PieceReport, code: str) -> Message:
    """Describe the error that a piece raised at the statement `code`."""
    assert report.error
    error = report.error.origin
    printed = (
        [text("{error}", error=_shown(report.printed[-LONGEST_SHOWN:]))] if report.printed.strip() else []
    )
    if error.kind == "AssertionError" and not error.frames and code.startswith("assert "):
        own = [text("{error}", error=_shown(error.message))] if error.message.strip() else []
        return joined([*own, _does_not_hold(_condition(code), report), *printed], "\n")
    summary = error_text(_shown(f"{error.kind}: {error.message.strip()}".removesuffix(": ")))
    # An error that the test raises on purpose is shown without its kind. A class run would take that for a crash.
    if (
        not error.frames
        and error.message.strip()
        and (error.kind == "AssertionError" or code.startswith("raise "))
    ):
        summary = text("{error}", error=_shown(error.message))
    where = [text("In the test: {line}", line=_shown(code))] if code else []
    return joined([summary, *where, *([_operands(report)] if report.operands else []), *printed], "\n")


def _does_not_hold(condition: str, report: PieceReport) -> Message:
    claim = text("This does not hold: {line}", line=_shown(condition))
    is_telling = report.operands not in ("", "False", "np.False_") and report.operands != condition
    return joined([claim, _operands(report)], "\n") if is_telling else claim


def _operands(report: PieceReport) -> Message:
    return text("With the values: {line}", line=_shown(report.operands))


def _condition(statement: str) -> str:
    """Return the condition of an assert statement. Return any other statement as it is."""
    with suppress(SyntaxError):
        if isinstance(node := ast.parse(statement).body[0], ast.Assert):
            return ast.unparse(node.test)
    return statement


def _statement_at(code: str, line: int) -> str:
    """Return the first line of the innermost statement on that line, or "" if the grader wrote that statement."""
    try:
        statements = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return ""
    found = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    innermost = ast.unparse(found[-1]) if found else ""
    return "" if "_grader_" in innermost else innermost.partition("\n")[0]


def _shown(content: str) -> str:
    return shortened(without_numpy_types(content[: 4 * LONGEST_SHOWN].strip()), LONGEST_SHOWN)
