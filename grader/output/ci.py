"""Reports for CI: GitHub Actions' step summary and annotations, and JUnit XML."""

import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from grader.classroom.class_result import ClassResult, final_score, status_of
from grader.classroom.concerns import attention
from grader.model.messages import ENGLISH, Translator, shortened
from grader.model.result import Result
from grader.output import view
from grader.output.class_view import common_mistakes, pass_rates

# GitHub drops a larger summary whole, and annotations past the tenth of a kind.
SUMMARY_BYTES = 1 << 20
ANNOTATIONS = 10
ANNOTATION_LENGTH = 1000
LONGEST_LIST = 200


def markdown_report(result: Result, _: Translator) -> list[str]:
    """Return the lines of a Markdown report, with only what a student may see."""
    rows = [[i.id, i.points, _(view.STATUS_WORDS[i.status]), i.explanation] for i in view.items(result, _)]
    table = _table([_("Check"), _("Points"), _("Result"), ""], rows)
    notes = (f"- {_markdown(f'{each.message} {each.where}')}" for each in view.remarks(result.notes, _))
    return [f"## {_markdown(result.assignment)} · {view.total(result, _)}", "", *table, "", *notes]


def report_submission(result: Result, _: Translator) -> None:
    """Write one submission's step summary and annotations."""
    items = view.items(result, _)
    _write_summary(markdown_report(result, _))
    _annotate(
        "error", (f"{i.id} {i.points}: {i.explanation}" for i in items if i.status in ("failed", "missing"))
    )
    _annotate(
        "warning",
        (f"{i.id} {i.points}: {i.explanation}" for i in items if i.status in ("partial", "unscored")),
    )


def report_class(graded: ClassResult) -> None:
    """Write a class's step summary and annotations."""
    rows = graded.rows
    flagged = [[row.student, " ".join(map(ENGLISH, reasons))] for row in rows if (reasons := attention(row))]
    mistakes = [[each.id, ", ".join(each.checks), len(each.students)] for each in common_mistakes(rows)[:10]]
    scores = (
        [row.student, status_of(row) if final_score(row) is None else f"{row.score}/{row.max_score}"]
        for row in rows
    )
    tables = {
        f"Needs attention: {len(flagged)}": _table(["Student", "Why"], flagged[:LONGEST_LIST]),
        "Checks": _table(["Check", "Passed", "Scored"], pass_rates(graded.assignment, rows)),
        "Commonest mistakes": _table(["Mistake", "Checks", "Students"], mistakes),
        "Scores": _table(["Student", "Score"], scores),
    }
    lines = [f"## {_markdown(graded.assignment.name)}: {len(rows)} students"]
    if graded.alarm:
        lines += ["", _markdown(str(graded.alarm))]
    for heading, table in tables.items():
        lines += ["", f"### {heading}", "", *table]
    _write_summary(lines)
    _annotate("error", [str(graded.alarm)] if graded.alarm else [])
    _annotate(
        "warning",
        [
            *map(ENGLISH, [*graded.warnings, *(each.summary for each in graded.questions)]),
            *(f"{student}: {why}" for student, why in flagged),
        ],
    )


def _table(headings: list[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    yield f"| {' | '.join(headings)} |"
    yield "|" + " --- |" * len(headings)
    for row in rows:
        yield f"| {' | '.join(_markdown(str(cell)) for cell in row)} |"


def _markdown(content: str) -> str:
    """Escape text as character references, so that nothing in it is read as Markdown or HTML."""
    safe = "".join(
        f"&#{ord(c)};" if c in "\\`*_[]<>|&!#~$@:" else c for c in view.printable(shortened(content, 500))
    )
    return safe.replace("\n", "<br>")


def _write_summary(lines: list[str]) -> None:
    """Append to the step summary as many lines as fit."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    with Path(name).open("ab") as summary:
        room = SUMMARY_BYTES - summary.tell() - 200
        for line in lines:
            room -= len(encoded := line.encode() + b"\n")
            if room < 0:
                if summary.tell() < SUMMARY_BYTES - 100:
                    summary.write(b"\nThe rest does not fit here. See gradebook.csv.\n")
                return
            summary.write(encoded)


def _annotate(kind: str, messages: Iterable[str]) -> None:
    """Print annotations to standard error, which the runner reads too, so that `--json` output stays JSON."""
    for message in islice(messages, ANNOTATIONS):
        data = view.log_safe(shortened(message, ANNOTATION_LENGTH)).replace("%", "%25").replace("\n", "%0A")
        print(f"::{kind}::{data}", file=sys.stderr)


def junit_xml(results: Iterable[Result], translator: Translator) -> bytes:
    """Return a JUnit report with a suite for each student, and a test case for each check."""
    root = ElementTree.Element("testsuites")
    for result in results:
        student = view.printable(result.student)
        suite = ElementTree.SubElement(root, "testsuite", name=student)
        for item in view.items(result, translator):
            # GitLab drops tests that share a name, even across suites.
            case = ElementTree.SubElement(suite, "testcase", classname=student, name=f"{item.id} [{student}]")
            if item.status != "passed":
                tag = "failure" if not item.is_pending else "error" if result.has_fault else "skipped"
                summary = f"{item.points} {item.message}".partition("\n")[0]
                ElementTree.SubElement(case, tag, message=summary).text = item.explanation
    for element in (root, *root):
        for count, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(count, str(len(list(element.iter(tag)))))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
