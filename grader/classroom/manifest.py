"""Read a manifest: a table that says who sent which file, and when. Stepik's report of submissions is one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from grader.assignment.settings import Late
from grader.classroom.identity import Identity, ids_count_rows, name_key
from grader.classroom.layouts import Arrival, Upload
from grader.classroom.sheets import LMS_ID, TIME, WHO, identities_in, read_sheet, times_in
from grader.files.archives import FileEntry
from grader.files.tables import error_at, is_table
from grader.model.errors import InputError
from grader.model.messages import text

FILE, SUBMISSION_ID, STEP_ID = ("file", "path", "файл"), "submission id", "step id"


def from_manifest(
    path: Path, entries: Iterable[FileEntry], late: Late | None
) -> tuple[list[Arrival], list[str]]:
    """Return what each student sent, from first attempt to last, and the files that the manifest omits."""
    table = read_sheet(path, (*WHO, *FILE, SUBMISSION_ID, *TIME))
    files = [entry for entry in entries if entry.read]
    by_name = table.position(*FILE) is not None
    listed: dict[str, list[FileEntry]] = defaultdict(list)
    for entry in files:
        for key in _paths_to(entry) if by_name else set(re.findall(r"\d+", entry.parts[0])):
            listed[key].append(entry)
    unlisted = {entry.path for entry in files}
    arrivals: dict[object, Arrival] = {}
    people = identities_in(table)
    if ids_count_rows(people) and table.position(*LMS_ID) == table.position("id"):
        people = [Identity(who.name, "", who.logins) for who in people]
    columns = (people, table.named(*FILE, SUBMISSION_ID), times_in(table, TIME, late))
    # Stepik's report also has rows for quizzes and other homeworks, none of whose files are here.
    steps = table.named(STEP_ID, required=False)
    own_steps = {step for step, file in zip(steps, columns[1], strict=True) if listed[_as_listed(file)]}
    for line, step, who, file, time in zip(table.lines, steps, *columns, strict=True):
        if own_steps and step not in own_steps:
            continue
        if not who.shown:
            raise error_at(table.name, line, "the student is blank")
        own = listed[_as_listed(file)]
        if len({entry.parts[0] for entry in own}) > 1 and _is_ambiguous(own):
            raise error_at(table.name, line, f"both {own[0].path} and {own[-1].path} have the number {file}")
        unlisted -= {entry.path for entry in own}
        key = who.lms_id or who.logins or name_key(who.name)
        arrival = arrivals.setdefault(key, Arrival(Identity(who.shown, who.lms_id, who.logins)))
        lost = None if own else text("There is no such file: {file}", file=file)
        arrival.attempts.append(Upload(list(own), time, lost))
    if arrivals and len(unlisted) == len(files):
        raise InputError(f"{path.name} lists none of these files. Pass another, or --forget manifest.")
    for arrival in arrivals.values():
        arrival.attempts = _paired(arrival.attempts)
    return list(arrivals.values()), sorted(unlisted)


def _as_listed(path: str) -> str:
    return path.replace("\\", "/").removeprefix("./").rstrip("/")


def _paths_to(entry: FileEntry) -> list[str]:
    """Return a file's path, and the paths of the folders that it is in."""
    return ["/".join(entry.parts[: depth + 1]) for depth in range(len(entry.parts))]


def _is_ambiguous(entries: list[FileEntry]) -> bool:
    """Return whether these files are anything but a pair of one table and one other file."""
    return sorted(is_table(entry.name) for entry in entries) != [False, True]


def _paired(sent: list[Upload]) -> list[Upload]:
    """Sort attempts by time, and join a notebook and a table that were sent at the same time into one."""
    if all(attempt.time for attempt in sent):
        sent = sorted(sent, key=lambda attempt: attempt.time or datetime.max)
    paired: list[Upload] = []
    for attempt in sent:
        last = paired[-1] if paired else Upload()
        is_other_half = last.entries and attempt.entries and not _is_ambiguous(last.entries + attempt.entries)
        if last.time == attempt.time and is_other_half:
            last.entries += attempt.entries
        else:
            paired.append(attempt)
    return paired
