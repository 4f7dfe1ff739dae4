"""The feedback page of one student, and the teacher's page of a class. Both stand alone and work offline."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from grader.classroom.class_result import ClassResult
from grader.classroom.concerns import GROUP_TITLES
from grader.classroom.store import file_stem
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output import class_view, pictures, view

if TYPE_CHECKING:
    from jinja2 import Environment

TEMPLATES = Path(__file__).with_name("templates")


@cache
def templates(*more: Path) -> "Environment":
    """Return a Jinja environment with the reports' templates, and those in the folders `more`."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader([*more, TEMPLATES]),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: view.printable(value) if type(value) is str else value,
    )
    environment.globals.update(
        bars=pictures.bars, paths=pictures.paths, status_words=view.STATUS_WORDS, group_titles=GROUP_TITLES
    )
    return environment


def student_page(result: Result, translator: Translator) -> str:
    """Render a student's page. The template is given only what a student may see."""
    return (
        templates()
        .get_template("student.html")
        .render(
            _=translator,
            language=translator.language,
            student=result.student,
            assignment=result.assignment,
            files=result.files,
            total=view.total(result, translator),
            items=view.items(result, translator),
            remarks=view.remarks(result.notes, translator),
        )
    )


def class_page(graded: ClassResult, translator: Translator) -> str:
    overview = class_overview(graded, lambda student: f"students/{quote(file_stem(student))}.html")
    return (
        templates()
        .get_template("class.html")
        .render(
            overview,
            _=translator,
            language=translator.language,
            queue=graded.queue,
            questions=graded.questions,
        )
    )


def class_overview(graded: ClassResult, link: Callable[[str], str]) -> dict[str, Any]:
    """Return the variables of overview.html, which `grade review` shows too. `link` gives a student's URL."""
    assignment, rows = graded.assignment, graded.rows
    final = [row for row in rows if row.final and not (row.is_absent or row.excused)]
    return {
        "title": assignment.settings.title or assignment.name,
        "is_practice": any(row.data == "practice" for row in rows),
        "rows": rows,
        "link": link,
        "alarm": graded.alarm,
        "warnings": graded.warnings,
        "absent_count": sum(row.is_absent for row in rows),
        "final_count": len(final),
        "mean": sum(row.score for row in final) / len(final) if final else None,
        "histogram": class_view.histogram(final),
        "pass_rates": class_view.pass_rates(assignment, rows),
        "mistakes": class_view.common_mistakes(rows),
        "mistakes_of": class_view.mistakes_of,
        "badges": class_view.badges,
        "badge_words": class_view.BADGES,
        "checks": assignment.checks,
        "metric": assignment.metric,
    }
