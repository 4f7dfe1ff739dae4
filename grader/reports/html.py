"""The feedback page of one student, and the teacher's page of a class. Both stand alone and work offline."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from grader.classroom.results import ClassResult, attention, is_unmatched
from grader.classroom.store import file_stem
from grader.model.messages import ENGLISH, Translator
from grader.model.result import Result
from grader.reports import pictures, view

if TYPE_CHECKING:
    from jinja2 import Environment

HISTOGRAM_STEPS = 10


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: view.printable(value) if type(value) is str else value,
    )


def student_page(result: Result, translator: Translator) -> str:
    """The template is given only what a student may see."""
    return (
        _templates()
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
            status_words={status: translator(words) for status, words in view.STATUS_WORDS.items()},
            bars=pictures.bars,
            paths=pictures.paths,
        )
    )


def class_page(graded: ClassResult) -> str:
    assignment, rows = graded.assignment, graded.rows
    final = [row for row in rows if row.final]
    return (
        _templates()
        .get_template("class.html")
        .render(
            language="en",
            title=assignment.settings.title or assignment.name,
            is_practice=any(row.data == "practice" for row in rows),
            rows=[(row, {check.id: check for check in row.checks}) for row in rows],
            link=lambda student: f"students/{quote(file_stem(student))}.html",
            alarm=graded.alarm and ENGLISH(graded.alarm),
            warnings=list(map(ENGLISH, graded.warnings)),
            attention=_attention_groups(rows),
            final_count=len(final),
            mean=sum(row.score for row in final) / len(final) if final else None,
            histogram=_histogram(final),
            pass_rates=pass_rates(graded),
            mistakes=common_mistakes(rows),
            check_ids=list(assignment.points),
            metric=assignment.metric,
        )
    )


def _attention_groups(rows: list[Result]) -> list[tuple[str, list[str]]]:
    """Each reason with its students. Those that hold a grade up come first."""
    groups: dict[str, list[str]] = defaultdict(list)
    for row in sorted(
        rows, key=lambda row: (not row.has_fault, not is_unmatched(row), row.final, bool(row.files))
    ):
        for reason in attention(row):
            groups[str(reason)].append(row.student)
    return list(groups.items())


def _histogram(rows: list[Result]) -> list[tuple[str, int]]:
    top = max((row.max_score for row in rows), default=0)
    step = 1 if 1 < top <= 2 * HISTOGRAM_STEPS else top / HISTOGRAM_STEPS
    counts = [0] * (int(top / step + 1e-9) + 1 if top else 0)
    for row in rows if top else ():
        counts[min(int(row.score / step + 1e-9), len(counts) - 1)] += 1
    return [(f"{number * step:g}", count) for number, count in enumerate(counts)]


def pass_rates(graded: ClassResult) -> list[tuple[str, int, int]]:
    """For each check, how many passed it, and for how many it was scored."""
    automatic = (check for check in graded.assignment.checks if check.result_without_work() is None)
    statuses: dict[str, list[str]] = {check.id: [] for check in automatic}
    for check in (check for row in graded.rows for check in row.checks if check.status != "unscored"):
        statuses.setdefault(check.id, []).append(check.status)
    return [(check_id, scored.count("passed"), len(scored)) for check_id, scored in statuses.items()]


def common_mistakes(rows: list[Result]) -> list[dict[str, Any]]:
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for row in rows:
        named = [
            (check.id, check.mistake, check.message, check.repair) for check in row.checks if check.mistake
        ]
        named += [("advice", each.id, each.message, None) for each in row.notes]
        for where, name, message, repair in named:
            entry = {"check": where, "id": name, "example": message.partition("\n")[0], "students": {}}
            found.setdefault((where, name), entry)["students"][row.student] = repair
    return sorted(found.values(), key=lambda entry: -len(entry["students"]))
