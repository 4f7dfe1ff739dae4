"""The tables that a teacher supplies: manifest, roster, extensions and overrides."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from grader.assignment.settings import Settings
from grader.classroom.matching import Finder, name_key
from grader.classroom.students import Attempt, Enrolled, with_distinct_names
from grader.formats.archives import Entry, refuse
from grader.formats.files import read_file
from grader.formats.tables import Table, cell_value, is_table, read_table
from grader.formats.times import parse_time
from grader.model.errors import InputError
from grader.model.limits import NO_FILE_LIMIT
from grader.model.messages import Message, text
from grader.model.result import Points, note, points

STUDENT = (
    "student",
    "full name",
    "name",
    "login",
    "user name",
    "user id",
    "студент",
    "полное имя",
    "фио",
    "имя",
)
LMS_ID = ("id", "identifier", "идентификатор")
TIME = (
    "time",
    "submission time",
    "submitted",
    "last modified (submission)",
    "последнее изменение (ответ)",
    "время",
)


@dataclass(frozen=True)
class Correction:
    points: Points
    comment: str


def read_sheet(path: Path, headings: Sequence[str]) -> Table:
    table = read_table(path.name, read_file(path, NO_FILE_LIMIT), headings)
    if overfull := table.overfull_lines():
        raise _at(
            table, overfull[0], "it has more cells than the header; put quotes around text with a comma"
        )
    return table


def students_in(table: Table) -> list[str]:
    """Without the apostrophe that the gradebook puts before a name which looks like a formula."""
    return [re.sub(r"^'(?=\W)", "", name) for name in table.named(*STUDENT)]


def lms_ids_in(table: Table) -> list[str]:
    """Moodle writes "Participant 123"."""
    return [
        re.sub(r"^(participant|участник)\s*", "", cell, flags=re.I)
        for cell in table.named(*LMS_ID, required=False)
    ]


def from_manifest(
    path: Path, entries: Iterable[Entry], settings: Settings
) -> tuple[list[Enrolled], list[Message]]:
    """The students, each with attempts from first to last, and warnings about files that it does not list."""
    table = read_sheet(path, (*STUDENT, "file", *TIME))
    by_path = {entry.path: entry for entry in entries if entry.read}
    unlisted = set(by_path)
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    names: dict[str, str] = {}
    times = _times(table, TIME, settings)
    for line, name, file, time in zip(
        table.lines, students_in(table), table.named("file", "path", "файл"), times, strict=True
    ):
        if not name:
            raise _at(table, line, "the student is blank")
        file = file.replace("\\", "/").removeprefix("./")
        unlisted.discard(file)
        absent = Entry((file,), partial(refuse, text("There is no such file: {file}", file=file)))
        attempts[names.setdefault(name_key(name), name)].append(Attempt([by_path.get(file, absent)], time))
    students = [Enrolled(name, attempts=_paired(sent)) for name, sent in attempts.items()]
    warning = text(
        "Files that the manifest does not list ({count}): {files}",
        count=len(unlisted),
        files=", ".join(sorted(unlisted)[:10]),
    )
    return students, [warning] if unlisted else []


def _paired(sent: list[Attempt]) -> list[Attempt]:
    """A notebook and a table sent at the same time are one attempt."""
    if all(attempt.time for attempt in sent):
        sent = sorted(sent, key=lambda attempt: attempt.time or datetime.max)
    paired: list[Attempt] = []
    for attempt in sent:
        last = paired[-1] if paired else Attempt()
        if last.time == attempt.time and [is_table(e.name) for e in last.entries] == [
            not is_table(attempt.entries[0].name)
        ]:
            last.entries += attempt.entries
        else:
            paired.append(attempt)
    return paired


def with_roster(path: Path, students: list[Enrolled], settings: Settings) -> list[Enrolled]:
    """Add those who sent nothing, flag those who are not on the roster, and take its times."""
    table = read_sheet(path, (*STUDENT, *LMS_ID, *TIME))
    if table.position(*STUDENT) is None and len(table.header) == 1:
        table.rows, table.lines, table.header = (
            [tuple(table.header), *table.rows],
            [1, *table.lines],
            ["student"],
        )
    names, lms_ids, listed, absent = students_in(table), lms_ids_in(table), set(), []
    found = Finder(students).find_each(names, lms_ids)
    for student, name, lms_id, time in zip(found, names, lms_ids, _times(table, TIME, settings), strict=True):
        if student:
            listed.add(student.student)
            student.lms_id = student.lms_id or lms_id
            for attempt in student.attempts:
                attempt.time = attempt.time or time
        elif name and name != "Points Possible":
            absent.append(Enrolled(name, lms_id))
    for student in students:
        if student.student not in listed:
            student.flags.append(note("not_on_roster", text("This student is not on the roster.")))
    return with_distinct_names(students + absent)


def read_extensions(path: Path, settings: Settings) -> dict[str, datetime]:
    table = read_sheet(path, (*STUDENT, "due"))
    dues = _times(table, ("due", "deadline", "срок"), settings, is_deadline=True)
    return {name: due for name, due in zip(students_in(table), dues, strict=True) if due}


def read_overrides(path: Path, worths: Mapping[str, float]) -> dict[str, dict[str, Correction]]:
    table = read_sheet(path, (*STUDENT, "check", "points", "comment"))
    by_lower_case = {check_id.lower(): check_id for check_id in worths}
    overrides: dict[str, dict[str, Correction]] = defaultdict(dict)
    columns = (
        students_in(table),
        table.named("check"),
        table.named("points", "score"),
        table.named("comment", required=False),
    )
    for line, name, check, amount, comment in zip(table.lines, *columns, strict=True):
        check_id, value = by_lower_case.get(check.lower()), cell_value(amount)
        if check_id is None:
            raise _at(table, line, f"there is no check {check!r}; the checks are {', '.join(worths)}")
        if value == "":
            continue
        if isinstance(value, str) or not 0 <= value <= worths[check_id]:
            raise _at(
                table, line, f"points must be a number from 0 to {points(worths[check_id])}, not {amount!r}"
            )
        if overrides[name].setdefault(check_id, Correction(points(value), comment)).points != value:
            raise _at(table, line, f"{name} already has other points for {check_id}")
    return overrides


def _times(
    table: Table, headings: Sequence[str], settings: Settings, *, is_deadline: bool = False
) -> list[datetime | None]:
    times: list[datetime | None] = []
    zone = settings.late.due.tzinfo if settings.late else None
    for line, cell in zip(table.lines, table.named(*headings, required=is_deadline), strict=True):
        try:
            times.append(parse_time(cell, zone, end_of_day=is_deadline) if cell.strip("- ") else None)
        except ValueError as error:
            raise _at(table, line, f"{cell!r}: {error}") from None
    return times


def _at(table: Table, line: int, why: str) -> InputError:
    return InputError(text("{file}, line {line}: {why}", file=table.name, line=line, why=why))
