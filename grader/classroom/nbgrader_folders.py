"""Read nbgrader's layout, `submitted/STUDENT/ASSIGNMENT`, where a student's folder holds every assignment."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from dateutil import tz

from grader.classroom.layouts import Arrival
from grader.files.archives import FileEntry
from grader.files.disk import decode
from grader.files.times import parse_time
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import note

SUBMITTED, TIMESTAMP = "submitted", "timestamp.txt"
# `nbgrader submit` adds this file. Feedback is released, and fetched, under a hash of it.
SECRET = "submission_secret.txt"


def of_one_assignment(
    entries: Sequence[FileEntry], source_name: str, name: str, notebooks: Collection[str]
) -> Sequence[FileEntry] | None:
    """Return each student's files for this assignment, or None if the layout is not nbgrader's.

    The assignment's folder is the one called `name` or, failing that, the one that holds its `notebooks`.
    """
    if top := _submitted_folder(entries):
        entries = [
            replace(each, parts=each.parts[len(top) :]) for each in entries if each.parts[: len(top)] == top
        ]
    files = [each for each in entries if len(each.parts) > 2 and each.read]
    students = {each.parts[0] for each in entries if each.parts}
    stamped = {each.parts[0] for each in files if each.parts[2:] == (TIMESTAMP,)}
    if not files or not (top or source_name == SUBMITTED or 2 * len(stamped) > len(students)):
        return None
    folders = {each.parts[1] for each in files}
    holders = Counter(each.parts[1] for each in files if each.name in notebooks).most_common(2)
    if name not in folders:
        if len(holders) > 1 or (not holders and len(folders) > 1):
            raise InputError(
                f"No student has a folder called {name}. Name the assignment's folder as theirs is named."
            )
        name = holders[0][0] if holders else folders.pop()
    loose = [each for each in entries if len(each.parts) in (1, 2) and each.read]
    return [*(each for each in files if each.parts[1] == name), *loose]


def _submitted_folder(entries: Sequence[FileEntry]) -> tuple[str, ...] | None:
    """Return the path of `submitted` in a course's folder or in a zip, or None if there is no such folder."""
    depths = [
        each.parts.index(SUBMITTED) for each in entries if SUBMITTED in each.parts[:2] and len(each.parts) > 3
    ]
    if not depths:
        return None
    depth = min(depths)
    paths = {each.parts[: depth + 1] for each in entries if len(each.parts) > depth}
    found, names = [path for path in paths if path[-1] == SUBMITTED], {path[-1] for path in paths}
    # A student may have a folder of that name too, so it must stand alone or beside nbgrader's others.
    is_nbgraders = len(names) == 1 or names & {"source", "release"}
    return found[0] if len(found) == 1 and is_nbgraders else None


def with_timestamp(arrival: Arrival) -> Arrival:
    """Take a submission's time from the timestamp.txt that nbgrader wrote as it collected the work.

    In an LMS's download the file is ignored, since the student could have written it.
    """
    (attempt,) = arrival.attempts
    stamps = [each for each in attempt.entries if each.name == TIMESTAMP and len(each.parts) in (2, 3)]
    if arrival.identity.lms_id or len(stamps) != 1:
        return arrival
    attempt.entries.remove(stamps[0])
    attempt.time = _time_in(stamps[0])
    if attempt.time is None:
        message = text("{file} does not hold a time, so no late rule is applied.", file=stamps[0].path)
        arrival.flags.append(note("bad_timestamp", message))
    return arrival


def _time_in(stamp: FileEntry) -> datetime | None:
    """Parse a time such as "2027-02-02 14:58:23.948203 America/Los_Angeles". With no zone, it is UTC."""
    with suppress(InputError, ValueError):
        words = (decode(stamp.read()) or "" if stamp.read else "").split()
        is_named = len(words) == 3 and words[2][0].isalpha() and "." not in words[2]
        zone = tz.gettz(words[2]) if is_named else None
        return parse_time(" ".join(words[:2] if zone else words), zone)
    return None
