"""Read the tables that a teacher supplies, and the names, ids and times in them."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from grader.assignment.settings import Late
from grader.classroom.identity import Identity
from grader.classroom.register import Member
from grader.files.disk import read_file
from grader.files.tables import Table, error_at, heading_key, read_table, workbook_as_csv
from grader.files.times import parse_time
from grader.model.errors import InputError
from grader.model.settings import NO_FILE_LIMIT

# In each list, the first heading that a table has is the one that is read.
FULL_NAME = ("student", "full name", "student name", "студент", "полное имя", "фио")
FIRST_NAME = ("first name", "given name", "имя", "name")
LAST_NAME = ("last name", "surname", "family name", "фамилия")
LMS_ID = ("lms id", "canvas user id", "id", "identifier", "идентификатор", "user id")
LOGINS = (
    *("email", "email address", "адрес электронной почты", "почта", "login", "user name", "логин"),
    *("sis login id", "login id", "sis user id", "student id", "id number"),
)
TEAM = ("team", "group name", "group", "команда", "группа")
WHO = (*FULL_NAME, *FIRST_NAME, *LAST_NAME, *LMS_ID, *LOGINS, *TEAM)
TIME = (
    *("time", "submission time", "submission time utc", "submitted", "last modified (submission)"),
    *("последнее изменение (ответ)", "время"),
)
POINTS_POSSIBLE = "Points Possible"
# Rows of Canvas's gradebook that are not students.
NOT_PEOPLE = {POINTS_POSSIBLE, "Student, Test", "Student Test", "Test Student"}
# A word that mixes Latin and Cyrillic letters, has accented letters only, or has symbols in it, comes of the wrong encoding.
MISREAD_WORD = re.compile(
    r"(?i).*(?:[a-z][\u0400-\u04ff]|[\u0400-\u04ff][a-z]).*|[À-ÿ¨¸]{2,}|.*[®¤¬¦¥\xad\ufffd].*"
)


def read_sheet(path: Path, headings: Sequence[str]) -> Table:
    """Read a CSV file or a workbook whole, or raise InputError. `headings` are those that it may have."""
    content = workbook_as_csv(path.name, read_file(path, NO_FILE_LIMIT))
    table = read_table(path.name, content, headings, delimiters=",;\t|", strict=True)
    for line in table.overfull_lines():
        raise error_at(
            path.name, line, "it has more cells than the header; put quotes around text with a comma"
        )
    for heading in headings:
        if len({tuple(table.column(position)) for position in table.positions(heading)}) > 1:
            raise InputError(f"{path.name} has two different columns called {heading}.")
    _refuse_if_misread(table, content)
    return table


def _refuse_if_misread(table: Table, content: bytes) -> None:
    """Raise InputError if most non-ASCII words look as if they were decoded with the wrong encoding."""
    words = [
        (line, word)
        for line, row in zip([1, *table.lines], [table.header, *table.rows], strict=True)
        for word in re.findall(r"[^ ,.\n-]+", " ".join(row))
        if not word.isascii()
    ]
    misread = [(line, word) for line, word in words if MISREAD_WORD.fullmatch(word)]
    is_unicode = content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or all(
        w.encode() in content for _, w in misread[:1]
    )
    if 2 * len(misread) > len(words) and not is_unicode:
        line, word = misread[0]
        raise error_at(
            table.name, line, f"its encoding is in doubt, as it reads {word!r}; save it as CSV UTF-8"
        )


def identities_in(table: Table) -> list[Identity]:
    """Return who each row is about."""
    if table.position(*(heading for heading in WHO if heading not in TEAM)) is None:
        # This raises the error about a missing column.
        table.named("student")
    parts = [LAST_NAME, FIRST_NAME, ("middle name", "отчество")]
    if table.position(*FULL_NAME) is not None:
        parts = [FULL_NAME, LAST_NAME if table.position(*FIRST_NAME) is None else ()]
    names = zip(*(table.named(*headings, required=False) for headings in parts), strict=True)
    logins = zip(*(table.named(heading, required=False) for heading in LOGINS), strict=True)
    ids, teams = table.named(*LMS_ID, required=False), table.named(*TEAM, required=False)
    identities = []
    for line, name, lms_id, own_logins, team in zip(table.lines, names, ids, logins, teams, strict=True):
        if "\n" in "".join((*name, lms_id, *own_logins, team)):
            raise error_at(table.name, line, "a quote is not closed on its line")
        identities.append(
            Identity(
                without_guard(" ".join(filter(None, name))),
                # Moodle writes "Participant 123", and pandas 123.0.
                re.sub(r"(?i)^(participant|участник)\s*|(?<=\d)[.,]0+$", "", lms_id),
                tuple(dict.fromkeys(login for login in own_logins if login.strip("- "))),
                team,
            )
        )
    return identities


def without_guard(name: str) -> str:
    """Remove the apostrophe that the gradebook puts before a name which looks like a formula."""
    return re.sub(r"^'(?=\W)", "", name)


def is_person(who: Identity) -> bool:
    return bool(who.shown) and who.name not in NOT_PEOPLE


def read_roster(path: Path, late: Late | None) -> list[Member]:
    """Read a roster. A single column with no known heading is a plain list of names."""
    table = read_sheet(path, (*WHO, *TIME))
    if table.position(*WHO) is None and len(table.header) == 1:
        table.rows, table.lines = [tuple(table.header), *table.rows], [1, *table.lines]
        table.header = ["student"]
    members: dict[object, Member] = {}
    columns = (table.lines, table.rows, identities_in(table), times_in(table, TIME, late))
    for line, row, who, time in zip(*columns, strict=True):
        member = Member(identity=who, time=time)
        # Rows without an id that differ in any cell are namesakes.
        if is_person(who) and members.setdefault(who.lms_id or who.logins or row, member) != member:
            raise error_at(
                table.name, line, f"an earlier row says otherwise of {who.lms_id or who.logins[0]}"
            )
    return list(members.values())


def times_in(
    table: Table, headings: Sequence[str], late: Late | None, *, is_deadline: bool = False
) -> list[datetime | None]:
    """Return the time in each row, or None for a blank. A time with no zone is in that of the due date, or UTC."""
    cells, position = table.named(*headings, required=is_deadline), table.position(*headings)
    is_utc = position is not None and heading_key(table.header[position]).endswith("utc")
    zone = late.clocks if late and not is_utc else UTC
    times: list[datetime | None] = []
    for line, cell in zip(table.lines, cells, strict=True):
        try:
            times.append(parse_time(cell, zone, end_of_day=is_deadline) if cell.strip("- ") else None)
        except ValueError as error:
            raise error_at(table.name, line, f"{cell!r}: {error}") from None
    return times
