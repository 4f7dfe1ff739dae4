"""Read a course's gradebook.db, without changing it: its students, deadline, extensions, marks and comments."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from grader.assignment.course_records import CourseRecords, RecordedMark, StudentRecord
from grader.assignment.settings import FILE_NAME, Late
from grader.compat.nbgrader.config import NbgraderConfig

SQLITE = "sqlite:///"
# SQLAlchemy stores an interval as the time that long after this one.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
STUDENTS = """
    select student.*, sent.timestamp, sent.extension from student
    left join submitted_assignment sent on sent.student_id = student.id and sent.assignment_id = ?
    order by student.id
"""
NOTEBOOKS = """
    select own.*, notebook.name, sent.student_id from submitted_notebook own
    join submitted_assignment sent on sent.id = own.assignment_id
    join notebook on notebook.id = own.notebook_id
    where sent.assignment_id = ? order by notebook.name
"""
# A written answer is two cells of one name: the one with the grade, and the one with the comment.
GRADES = """
    select grade.*, cell.name from grade join base_cell cell on cell.id = grade.cell_id
    where grade.notebook_id = ? order by cell.name
"""
COMMENTS = """
    select cell.name, manual_comment from comment join base_cell cell on cell.id = comment.cell_id
    where comment.notebook_id = ? and trim(manual_comment) != '' order by cell.name
"""


def read_records(
    folder: Path,
    config: NbgraderConfig,
    notebooks: Collection[str],
    checks: Collection[str],
    *,
    has_own_late_rule: bool,
) -> CourseRecords:
    """Return what the course around `folder` has recorded of it. `notebooks` and `checks` are the assignment's."""
    if config.database and not config.database.startswith(SQLITE):
        return CourseRecords(
            refusal=f"CourseDirectory.db_url names a {config.database} database, and only SQLite can be read. "
            "Copy it to an SQLite file, and name that."
        )
    path = folder.parent.parent / (config.database.removeprefix(SQLITE) or "gradebook.db")
    if not path.is_file():
        is_gone = config.database and (folder.parent.name == "source")
        return CourseRecords(
            refusal=f"CourseDirectory.db_url names {path}, which is not there." if is_gone else ""
        )
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            # One transaction, since somebody may be marking in nbgrader meanwhile.
            database.execute("begin")
            found = database.execute("select id, duedate from assignment where name = ?", [folder.name])
            assignment_id, due = found.fetchone() or (None, None)
            due, students = _time(due), list(_students(database, assignment_id, notebooks, checks))
    except (sqlite3.Error, ValueError, TypeError, IndexError) as error:
        return CourseRecords(
            refusal=f"{path} cannot be read: {error}. If an older nbgrader made it, run `nbgrader db upgrade`."
        )
    refusal = _lost_marks(path, students, checks)
    if has_own_late_rule:
        return CourseRecords(students, None, refusal)
    if unknown := _unknown_late_rule(path, config, due, students):
        refusal = f"{unknown}. Write your rule under [late] in {folder / FILE_NAME}."
    late = Late(due, penalty_per_day=int(config.late_method == "zero")) if due else None
    return CourseRecords(students, late, refusal)


def _students(
    database: sqlite3.Connection,
    assignment_id: str | None,
    notebooks: Collection[str],
    checks: Collection[str],
) -> Iterator[StudentRecord]:
    if not database.execute("select 1 from sqlite_master where name = 'student'").fetchone():
        return
    sent = defaultdict(list)
    for notebook in database.execute(NOTEBOOKS, [assignment_id]):
        if f"{notebook['name']}.ipynb" in notebooks:
            sent[notebook["student_id"]].append(notebook)
    for row in database.execute(STUDENTS, [assignment_id]):
        extended = _time(row["extension"])
        student = StudentRecord(
            row["id"],
            " ".join(filter(None, (row["first_name"], row["last_name"]))),
            row["email"] or "",
            row["lms_user_id"] or "",
            submitted_at=_time(row["timestamp"]),
            extension=extended - EPOCH if extended else None,
        )
        yield _with_marks(student, database, sent[student.id], checks)


def _with_marks(
    student: StudentRecord, database: sqlite3.Connection, sent: Sequence[sqlite3.Row], checks: Collection[str]
) -> StudentRecord:
    """Return a student's record with what was given to the notebooks that they `sent`."""
    marks, comments, score = {}, dict[str, str](), 0.0
    for notebook in sent:
        said, prefix = dict(database.execute(COMMENTS, [notebook["id"]])), f"{notebook['name']}/"
        for grade in database.execute(GRADES, [notebook["id"]]):
            cell, by_hand, extra = grade["name"], grade["manual_score"], grade["extra_credit"] or 0
            if (base := grade["auto_score"] if by_hand is None else by_hand) is not None:
                score += base + extra
            if by_hand is not None or extra:
                # A check has its notebook's name only where notebooks share the id.
                marks[cell if cell in checks else prefix + cell] = RecordedMark(
                    by_hand, extra, said.pop(cell, "")
                )
        comments |= {prefix + cell if len(sent) > 1 else cell: comment for cell, comment in said.items()}
    penalties = [each for notebook in sent if (each := notebook["late_submission_penalty"]) is not None]
    return replace(
        student,
        marks=marks,
        comments=comments,
        is_flagged=any(notebook["flagged"] for notebook in sent),
        late_penalty=sum(penalties) if penalties else None,
        score=max(0, score - sum(penalties)),
    )


def _lost_marks(path: Path, students: Sequence[StudentRecord], checks: Collection[str]) -> str:
    """Say which points were given by hand to a cell that the assignment no longer has, or return ""."""
    for student in students:
        for cell, mark in student.marks.items():
            if cell not in checks and (mark.points or mark.extra_credit):
                return (
                    f"{path} gives {student.id} points for {cell}, and the assignment has no such graded cell. "
                    "Give the cell its id back, or clear those points in nbgrader."
                )
    return ""


def _unknown_late_rule(
    path: Path, config: NbgraderConfig, due: datetime | None, students: Sequence[StudentRecord]
) -> str:
    """Name what takes points for lateness and cannot be followed, or return ""."""
    if due and config.late_plugin and not config.late_plugin.endswith(".LateSubmissionPlugin"):
        return f"AssignLatePenalties.plugin_class is {config.late_plugin}, a late plugin that cannot be run"
    if due and config.late_method not in ("none", "zero"):
        return f"LateSubmissionPlugin.penalty_method is {config.late_method!r}, which is not 'none' or 'zero'"
    for student in students:
        is_late = due and student.submitted_at and student.submitted_at > due
        if student.late_penalty and not (is_late and config.late_method == "zero"):
            return f"{path} has a late penalty for {student.id} that penalty_method does not explain"
    return ""


def _time(stored: str | None) -> datetime | None:
    """Parse a time as nbgrader stores it: in UTC, with no zone."""
    return datetime.fromisoformat(stored).replace(tzinfo=UTC) if stored else None
