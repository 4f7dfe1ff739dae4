"""Grades in the form that an LMS imports. Only final scores on real data are ever written."""

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from grader.classroom.matching import Finder
from grader.classroom.results import light
from grader.classroom.sheets import LMS_ID, STUDENT, lms_ids_in, read_sheet, students_in
from grader.classroom.store import Store, read_result
from grader.formats.tables import Table, cell_value, heading_key
from grader.model.errors import InputError
from grader.model.messages import Translator, shortened
from grader.model.result import Points, Result, points
from grader.reports import view
from grader.reports.spreadsheet import to_csv

MOODLE_GRADE = ("Grade", "Оценка")
MOODLE_MAXIMUM = ("Maximum grade", "Максимальная оценка")
MOODLE_COMMENT = ("Feedback comments", "Отзыв в виде комментария", "Отзыв")
CANVAS_IDENTITY = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section")
POINTS_POSSIBLE = "Points Possible"


@dataclass
class Export:
    content: bytes = b""
    graded: int = 0
    # One line for each student who is left without a grade, with the reason.
    left_out: list[str] = field(default_factory=list)


def stored_results(folder: Path) -> list[Result]:
    results = [light(read_result(path)) for path in Store(folder).result_paths()]
    if not results:
        raise InputError(f"{folder} holds no results. Give the --out folder of a class run.")
    if any(result.data == "practice" for result in results):
        raise InputError(
            f"{folder} holds results on practice data, which are never exported. Grade with --data."
        )
    return results


def comment(result: Result, _: Translator) -> str:
    lost = [item for item in view.items(result, _) if item.status != "passed"]
    reasons = {
        shortened(item.teachers_word or item.message, 160).partition("\n")[0]: item for item in reversed(lost)
    }
    losses = [f"{item.id} {item.points}: {reason}" for reason, item in reversed(reasons.items())]
    return shortened(" ".join([view.total(result, _) + ".", *losses]), 600)


def plain_csv(results: list[Result], columns: Sequence[str], translator: Translator) -> Export:
    """Each column is "Heading=field", or just a field."""
    fields: dict[str, Callable[[Result], object]] = {
        **{check.id: _check_score(check.id) for result in results for check in result.checks},
        **{name: _metric(name) for result in results for name in result.metrics},
        "student": lambda result: result.student,
        "lms_id": lambda result: result.lms_id,
        "score": lambda result: result.score if result.final else None,
        "max_score": lambda result: result.max_score,
        "percent": lambda result: _rescaled(result, 100) if result.final else None,
        "comment": lambda result: comment(result, translator),
    }
    pairs = [
        (heading or name, name.strip()) for heading, _, name in (each.rpartition("=") for each in columns)
    ]
    if unknown := [name for _, name in pairs if name not in fields]:
        raise InputError(f"There is no field {unknown[0]!r}. The fields are: {', '.join(fields)}.")
    rows = [[fields[name](result) for _, name in pairs] for result in results]
    left_out = [f"{result.student}: the score is not final" for result in results if not result.final]
    return Export(to_csv([[heading for heading, _ in pairs], *rows]), len(results) - len(left_out), left_out)


def canvas(results: list[Result], gradebook: Path | None, column: str | None) -> Export:
    """Canvas proposes a new assignment for each column that it does not know, so there is only one."""
    export, column, maximum = Export(), column or results[0].assignment, results[0].max_score
    if gradebook is None:
        identity = ["Student", "ID", "Section"]
        people = [[result.student, result.lms_id, ""] for result in results]
        found: list[Result | None] = list(results)
    else:
        table = read_sheet(gradebook, CANVAS_IDENTITY)
        identity = [
            name
            for name in CANVAS_IDENTITY
            if "SIS" not in name or table.position("SIS Login ID") is not None
        ]
        identity = [name for name in identity if name != "SIS User ID" or table.position(name) is not None]
        people = [
            list(row)
            for row in zip(*(table.named(name, required=name == "Student") for name in identity), strict=True)
        ]
        column, maximum = _canvas_column(table, column, maximum)
        people = [person for person in people if person[0] and person[0] != POINTS_POSSIBLE]
        logins = [person[-2] if len(identity) > 3 else "" for person in people]
        finder = Finder(results)
        by_name = finder.find_each([person[0] for person in people], [person[1] for person in people])
        found = [
            result or (finder.find(login) if login else None)
            for result, login in zip(by_name, logins, strict=True)
        ]
    grades = _grades(export, results, found, [person[0] for person in people], [maximum] * len(people))
    # A blank cell would erase a grade that Canvas already has.
    rows = [[*person, grade] for person, grade in zip(people, grades, strict=True) if grade is not None]
    export.content = to_csv(
        [[*identity, column], [POINTS_POSSIBLE, *[""] * (len(identity) - 1), maximum], *rows]
    )
    return export


def _canvas_column(table: Table, wanted: str, maximum: Points) -> tuple[str, Points]:
    """Canvas calls a column "Title (id)". Its own maximum stays, and scores are scaled to it."""
    titles = [heading_key(re.sub(r" \(\d+\)$", "", heading)) for heading in table.header]
    position = table.position(wanted) or next(
        (at for at, title in enumerate(titles) if title == heading_key(wanted)), None
    )
    if position is None:
        return wanted, maximum
    possible = [
        cell_value(cell)
        for name, cell in zip(table.named("Student"), table.column(position), strict=True)
        if name == POINTS_POSSIBLE
    ]
    return table.header[position], next(
        (each for each in possible if not isinstance(each, str) and each), maximum
    )


def moodle(results: list[Result], worksheet: Path, translator: Translator) -> Export:
    """The teacher's own worksheet, with only the grade and comment cells changed."""
    table = read_sheet(worksheet, (*LMS_ID, *STUDENT, *MOODLE_GRADE))
    table.named(*MOODLE_GRADE)
    grade_at, comment_at = table.position(*MOODLE_GRADE) or 0, table.position(*MOODLE_COMMENT)
    lms_ids = lms_ids_in(table)
    names = students_in(table) if table.position(*STUDENT) is not None else table.named("Identifier", *LMS_ID)
    found = Finder(results).find_each(names, lms_ids)
    export = Export()
    maximums = list(map(cell_value, table.named(*MOODLE_MAXIMUM, required=False)))
    grades = _grades(export, results, found, names, maximums)
    # Moodle reads numbers in the language that it wrote the sheet in.
    mark = "," if any("," in cell for cell in table.named(*MOODLE_MAXIMUM, required=False)) else "."
    rows = [[*row, *[""] * (len(table.header) - len(row))] for row in table.rows]
    for row, result, grade in zip(rows, found, grades, strict=True):
        if result and grade is not None:
            row[grade_at] = str(grade).replace(".", mark)
            if comment_at is not None:
                # Moodle shows this cell as HTML.
                row[comment_at] = html.escape(comment(result, translator), quote=False)
    export.content = to_csv([table.header, *rows], guard=False)
    return export


def _grades(
    export: Export,
    results: list[Result],
    found: list[Result | None],
    names: list[str],
    maximums: Sequence[object],
) -> list[Points | None]:
    """The grade for each row of an LMS's table. Whoever gets none, on either side, is listed."""
    grades: list[Points | None] = []
    for result, name, maximum in zip(found, names, maximums, strict=True):
        if result and result.final:
            grades.append(
                _rescaled(result, maximum if isinstance(maximum, int | float) else result.max_score)
            )
        else:
            grades.append(None)
            export.left_out.append(
                f"{name}: {'the score is not final' if result else 'no result matches this row'}"
            )
    matched = {result.student for result in found if result}
    export.left_out += [
        f"{r.student}: has a result, but matches no row" for r in results if r.student not in matched
    ]
    export.graded = sum(grade is not None for grade in grades)
    return grades


def _rescaled(result: Result, maximum: float) -> Points:
    return points(round(result.score * maximum / result.max_score, 2)) if result.max_score else 0


def _check_score(check_id: str) -> Callable[[Result], object]:
    return lambda result: next(
        (c.score for c in result.checks if c.id == check_id and not c.is_pending), None
    )


def _metric(name: str) -> Callable[[Result], object]:
    return lambda result: result.metrics.get(name)
