"""Work out whose each file is, from the layout of a folder or of an LMS's zip."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import PurePosixPath

from grader.classroom.matching import name_key
from grader.formats.archives import Entry
from grader.formats.notebooks import CODE_SUFFIXES
from grader.formats.tables import is_table
from grader.model.messages import text
from grader.model.result import Note, note

MOODLE = re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+(?:_(?P<file>.*))?")
CANVAS = re.compile(r"(?:LATE_)?(?P<name>[^\W_]+(?:[-'][^\W_]+)*)_(?:LATE_)?(?P<id>\d+)_\d+_(?P<file>.+)")
CANVAS_LATE = re.compile(r"(?:[^_]+_)?LATE_")
NOT_STUDENTS = re.compile(
    r"(readme|license|licence|requirements|roster|manifest|overrides|extensions|gradebook|answers)(\.\w+)?",
    re.IGNORECASE,
)


@dataclass
class Attempt:
    entries: list[Entry] = field(default_factory=list)
    time: datetime | None = None


@dataclass
class Enrolled:
    """A student and what they sent, which may be nothing."""

    student: str
    lms_id: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)


def without_wrapper(entries: Sequence[Entry], *, archive_stem: str | None) -> Sequence[Entry]:
    """Drop the one folder around a whole class. A folder with little in it is taken for one student's."""
    while len({entry.parts[0] for entry in entries}) == 1 and not MOODLE.fullmatch(
        top := entries[0].parts[0]
    ):
        inner = [replace(entry, parts=entry.parts[1:]) for entry in entries if len(entry.parts) > 1]
        with_code = {e.parts[0] for e in inner if e.name.lower().endswith(CODE_SUFFIXES)}
        owners = with_code or {entry.parts[0] for entry in inner if is_table(entry.name)}
        if not inner or not (top == archive_stem or len(owners) >= (4 if archive_stem is None else 2)):
            break
        entries, archive_stem = inner, archive_stem and ""
    return entries


def group_by_student(entries: Iterable[Entry], data_names: Iterable[str]) -> list[Enrolled]:
    course_files = {name.lower() for name in data_names}
    entries = [
        e
        for e in entries
        if len(e.parts) > 1
        or not (e.read and (NOT_STUDENTS.fullmatch(e.name) or e.name.lower() in course_files))
    ]
    folders = {entry.parts[0] for entry in entries if len(entry.parts) > 1 or entry.read is None}
    loose = [entry.name for entry in entries if entry.parts[0] not in folders]
    is_canvas = 2 * sum(bool(CANVAS.fullmatch(name)) for name in loose) > len(loose)
    groups: dict[tuple[str, str, bool], Enrolled] = {}
    for entry in entries:
        top = entry.parts[0]
        lms = MOODLE.fullmatch(top) or (CANVAS.fullmatch(top) if is_canvas and top not in folders else None)
        name = lms["name"] if lms else top if top in folders else PurePosixPath(top).stem
        lms_id = lms["id"] if lms else ""
        enrolled = groups.setdefault(
            (name, lms_id, not lms and top in folders), Enrolled(name, lms_id, [Attempt()])
        )
        if entry.read:
            own_name = lms["file"] if lms and len(entry.parts) == 1 else None
            enrolled.attempts[0].entries.append(replace(entry, own_name=own_name or ""))
        if lms and lms.re is CANVAS and CANVAS_LATE.match(top) and not enrolled.flags:
            enrolled.flags.append(
                note("marked_late", text("Canvas marks this submission late, but does not say by how much."))
            )
    return with_distinct_names(_joined_across_case(groups.values()))


def _joined_across_case(students: Iterable[Enrolled]) -> list[Enrolled]:
    """Ivanov.ipynb and ivanov.csv are one student's pair."""
    alike: dict[tuple[str, str], list[Enrolled]] = defaultdict(list)
    for enrolled in students:
        alike[name_key(enrolled.student), enrolled.lms_id].append(enrolled)
    joined = []
    for group in alike.values():
        kinds = [
            {is_table(e.name) if len(e.parts) == 1 else None for e in each.attempts[0].entries}
            for each in group
        ]
        if kinds in ([{True}, {False}], [{False}, {True}]):
            owner, other = group if kinds[0] == {False} else group[::-1]
            owner.attempts[0].entries += other.attempts[0].entries
            group = [owner]
        joined += group
    return joined


def with_distinct_names(students: list[Enrolled]) -> list[Enrolled]:
    counts = Counter(name_key(enrolled.student) for enrolled in students)
    taken = set(counts)
    for enrolled in students:
        if counts[name_key(enrolled.student)] > 1 or (enrolled.student == "anon" and enrolled.lms_id):
            if not enrolled.lms_id:
                message = text(
                    "Another submission is also called {name}. Each is graded on its own.",
                    name=enrolled.student,
                )
                enrolled.flags.append(note("name_clash", message))
            suffixes = (str(each) for each in (enrolled.lms_id, *range(1, len(students) + 2)) if each)
            enrolled.student = next(
                name for each in suffixes if name_key(name := f"{enrolled.student} ({each})") not in taken
            )
            taken.add(name_key(enrolled.student))
    return students
