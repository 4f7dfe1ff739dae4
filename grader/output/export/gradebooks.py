"""What every export of grades shares, and the plain CSV. Only final scores are ever written."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field

from grader.classroom.class_result import check_scores, final_score
from grader.classroom.identity import Identity
from grader.classroom.roster_matching import match
from grader.model.errors import InputError
from grader.model.messages import Translator, shortened
from grader.model.result import Points, Result, points
from grader.output import view
from grader.output.export.current import Grade
from grader.output.spreadsheet import to_csv

NOT_FINAL = "the score is not final"
UNENDED_LINE = re.compile(r"(?<![.!?: \n])\n")


@dataclass
class Export:
    """The file to write, and what to tell the teacher about it."""

    content: bytes = b""
    graded: int = 0
    # One line for each student who is left without a grade, with the reason.
    left_out: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def comment(result: Result, _: Translator) -> str:
    """Return a one-line comment: the total, the teacher's comments, and the start of each other reason for a loss."""
    items = view.items(result, _)
    from_teacher = [
        f"{item.id} {item.points}: {UNENDED_LINE.sub('; ', item.teacher_comment)}"
        for item in items
        if item.teacher_comment
    ]
    lost = [item for item in items if item.status != "passed" and not item.teacher_comment]
    reasons = {shortened(item.message, 160).partition("\n")[0]: item for item in reversed(lost)}
    losses = " ".join(f"{item.id} {item.points}: {reason}" for reason, item in reversed(reasons.items()))
    return " ".join(" ".join([view.total(result, _) + ".", *from_teacher, shortened(losses, 560)]).split())


def plain_csv(results: list[Result], columns: Sequence[str], translator: Translator) -> Export:
    """Export the given columns. Each is "Heading=field", or just a field."""
    fields: dict[str, Callable[[Result], object]] = {
        **{check.id: _check_score(check.id) for result in results for check in result.checks},
        **{name: _metric(name) for result in results for name in result.metrics},
        "student": lambda result: result.student,
        "lms_id": lambda result: result.lms_id,
        "score": final_score,
        "max_score": lambda result: result.max_score,
        "percent": lambda result: None if why_no_grade(result) else rescaled(result, 100),
        "comment": lambda result: comment(result, translator),
    }
    pairs = [
        (heading or name, name.strip()) for heading, _, name in (each.rpartition("=") for each in columns)
    ]
    if unknown := [name for _, name in pairs if name not in fields]:
        raise InputError(f"There is no field {unknown[0]!r}. The fields are: {', '.join(fields)}.")
    rows = [[fields[name](result) for _, name in pairs] for result in results]
    left_out = [f"{result.student}: {why}" for result in results if (why := why_no_grade(result))]
    return Export(to_csv([[heading for heading, _ in pairs], *rows]), len(results) - len(left_out), left_out)


def final_results(
    grades: Sequence[Grade], rows: Sequence[Identity], export: Export, excused: Container[int] = ()
) -> list[Result | None]:
    """Return the final result for each row of an LMS's table, or None.

    Rows without a result, and results without a row, are listed in `export`. The LMS has excused the `excused` rows.
    """
    matching = match([grade.claimant for grade in grades], rows)
    placed = matching.placed()
    # Unmatched work may belong to someone who seems to have handed in nothing.
    unplaced = [at for at in matching.doubts if at not in placed and not grades[at].result.is_absent]
    in_doubt = {
        row
        for at in unplaced
        for row in matching.doubts[at]
        if not grades[at].claimant.identity.contradicts(rows[row])
    }
    found: list[Result | None] = []
    for row, who in enumerate(rows):
        result = grades[matching.counted[row]].result if row in matching.counted else None
        why = why_no_grade(result) if result else "no result matches this row"
        if row in excused:
            why = "is excused in the LMS"
        if result and result.is_absent and row in in_doubt:
            why = why or NOT_FINAL
        found.append(None if why else result)
        if why:
            export.left_out.append(f"{who.shown}: {why}")
    for at, grade in enumerate(grades):
        if at not in placed:
            proposed = "; ".join(rows[row].shown for row in matching.doubts.get(at, ())[:5])
            question = f" (perhaps: {proposed}). Answer in matches.csv" if proposed else ""
            export.left_out.append(f"{grade.result.student}: has a result, but matches no row{question}")
    export.graded = sum(result is not None for result in found)
    return found


def why_no_grade(result: Result) -> str:
    """Return why a result's score may not be exported, or "" if it may."""
    return "is excused" if result.excused else "" if result.final else NOT_FINAL


def rescaled(result: Result, maximum: float) -> Points:
    return points(round(result.score * maximum / result.max_score, 2)) if result.max_score else 0


def _check_score(check_id: str) -> Callable[[Result], object]:
    return lambda result: check_scores(result).get(check_id)


def _metric(name: str) -> Callable[[Result], object]:
    return lambda result: result.metrics.get(name)
