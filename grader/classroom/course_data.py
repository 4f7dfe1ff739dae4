"""Check the teacher's data before anyone is graded on it. Students' code reads it as the course handed it out."""

import csv

from grader.assignment.data import PracticeData
from grader.assignment.folder import Assignment
from grader.model.errors import InputError

OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs"}


def check_course_data(assignment: Assignment) -> bool:
    """Refuses a table that is unlike the practice data. Returns whether one is odd, with none to compare it with."""
    data = assignment.data
    if data.kind != "real":
        return False
    practice = [each.generate(assignment.settings.seed).files for each in assignment.declared(PracticeData)]
    is_odd = False
    for role, content in data.files.items():
        name = assignment.settings.files[role].names[0]
        if not name.lower().endswith(".csv"):
            continue
        if not practice or role not in practice[0]:
            is_odd |= _fault(content, []) is not None
        elif fault := _fault(content, _header(practice[0][role].decode())):
            raise InputError(
                f"The {role} file in {data.folder} {fault}, so students' code would fail on it. "
                "Use the file as it was handed out."
            )
    return is_odd


def _fault(content: bytes, columns: list[str]) -> str | None:
    try:
        source = content.decode("utf-8-sig").lstrip("\r\n")
    except UnicodeDecodeError:
        return "is not UTF-8 text"
    header = _header(source)
    if len(header) == 1:
        for separator, word in OTHER_SEPARATORS.items():
            if separator in header[0]:
                return f"has {word} between its columns, not commas"
    if 2 * len(set(columns) & set(header)) < len(columns):
        return f"does not start with its columns ({', '.join(columns[:3])}, ...)"
    return None if len(source[: 1 << 20].strip().splitlines()) > 1 else "has no rows"


def _header(source: str) -> list[str]:
    return next(csv.reader(source[: 1 << 16].splitlines()[:1]), [])
