"""Work out whose each file is, from the layout of a folder or of an LMS's zip."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from grader.classroom.identity import OTTER_TIME, Identity, name_key
from grader.files.archives import FileEntry
from grader.files.notebooks import CODE_SUFFIXES
from grader.files.tables import is_table, stem_of
from grader.model.messages import Message, text
from grader.model.result import Note, note

# Moodle's default team has no id.
MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_+assignsubmission_[a-z]+(?:_(?P<file>.*))?")
MOODLE_BLIND = re.compile(r"(participant|участник)[ _]*\d*", re.IGNORECASE)
# An upload has a number of its own after the student's. A link or typed text has none.
CANVAS_FILE = r"(?:\d+_(?P<file>.+)|(?:link|text)\.html)"
CANVAS_ANONYMOUS = re.compile(rf"(?:LATE_)?(?P<id>anon_[A-Za-z0-9]+)_{CANVAS_FILE}(?P<name>)")
CANVAS = re.compile(rf"(?:LATE_)?(?P<name>\w[\w'-]*?)_(?:LATE_)?(?P<id>\d+)_{CANVAS_FILE}")
CANVAS_LATE = re.compile(r"LATE_|\w[\w'-]*?_LATE_\d")
NOT_STUDENTS = re.compile(
    r"(readme|license|licence|requirements|roster|manifest|overrides|extensions|matches|gradebook|answers)(\.\w+)?"
    # What a download says about itself.
    r"|(submission_)?meta(data)?\.(ya?ml|json|csv)|index\.html",
    re.IGNORECASE,
)


@dataclass
class Upload:
    """One attempt: the files that were sent together."""

    entries: list[FileEntry] = field(default_factory=list)
    time: datetime | None = None
    # Why the attempt that a manifest lists cannot be found.
    lost: Message | None = None


@dataclass
class Arrival:
    """What one student or team sent, as found in the folder or zip."""

    identity: Identity
    # The file or folder that it came in. Empty if an LMS named the files.
    place: str = ""
    attempts: list[Upload] = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)


def without_wrapper(entries: Sequence[FileEntry], *, archive_stem: str | None) -> Sequence[FileEntry]:
    """Strip the folders that wrap a whole class. A folder with few submissions in it is one student's."""
    while len({entry.parts[0] for entry in entries}) == 1:
        top = entries[0].parts[0]
        if MOODLE.fullmatch(top):
            break
        inner = [replace(entry, parts=entry.parts[1:]) for entry in entries if len(entry.parts) > 1]
        with_code = {e.parts[0] for e in inner if e.name.lower().endswith(CODE_SUFFIXES)}
        owners = with_code or {entry.parts[0] for entry in inner if is_table(entry.name)}
        fewest_owners = 4 if archive_stem is None else 2
        if not inner or not (top == archive_stem or len(owners) >= fewest_owners):
            break
        entries, archive_stem = inner, archive_stem and ""
    return entries


def group_by_student(
    entries: Sequence[FileEntry], data_names: Collection[str]
) -> tuple[list[Arrival], list[str]]:
    """Return what each student sent, and the unassigned files. `data_names` are the course's, in lower case."""
    folders = {entry.parts[0] for entry in entries if len(entry.parts) > 1 or entry.read is None}
    loose = {entry.parts[0] for entry in entries} - folders
    unassigned = {name for name in loose if NOT_STUDENTS.fullmatch(name) or name.lower() in data_names}
    from_canvas = _canvas_names(loose - unassigned)
    groups: dict[tuple[Identity, str], Arrival] = {}
    for entry in entries:
        top = entry.parts[0]
        if top in unassigned:
            continue
        lms = MOODLE.fullmatch(top) or from_canvas.get(top)
        who, place = _sender_of(top, lms, is_folder=top in folders)
        arrival = groups.setdefault((who, place), Arrival(who, place, [Upload()]))
        if entry.read:
            own_name = lms["file"] if lms and len(entry.parts) == 1 else None
            arrival.attempts[0].entries.append(replace(entry, own_name=own_name or ""))
        if top in from_canvas and CANVAS_LATE.match(top) and not arrival.flags:
            arrival.flags.append(
                note("marked_late", text("Canvas marks this submission late, but does not say by how much."))
            )
    return _joined_across_case(groups.values()), sorted(unassigned)


def _sender_of(top: str, lms: re.Match[str] | None, *, is_folder: bool) -> tuple[Identity, str]:
    """Return the identity and the place that a top-level name gives. `lms` is the name as an LMS's, if it is one."""
    if lms:
        name = "" if MOODLE_BLIND.fullmatch(lms["name"]) else lms["name"]
        return Identity(name, lms["id"] or ""), ""
    if is_folder:
        return Identity(top), f"{top}/"
    return Identity(stem_of(top)), stem_of(top)


def _canvas_names(names: Collection[str]) -> dict[str, re.Match[str]]:
    """Parse the file names that Canvas made. Return none unless the download as a whole looks like Canvas's."""
    parsed = {name: found for name in names if (found := _canvas(name))}
    ids = {(found["name"], found["id"]) for found in parsed.values()}
    # In "ann_2027_01_hw.py" and "bob_2027_01_hw.py" the numbers are a date, which no two uploads would share.
    uploads = [name[found.end("id") : found.start("file")] for name, found in parsed.items() if found["file"]]
    is_dated = len(set(uploads)) < len(uploads) and len({number for _, number in ids}) < len(ids)
    # Nor would two of Otter's zips, as "lab_1_2_intro_TIME.zip" from two students.
    is_dated |= len(set(uploads)) < len(uploads) and all(map(OTTER_TIME.search, parsed))
    return {} if is_dated or 2 * len(parsed) < len(names) else parsed


def is_from_lms(name: str) -> bool:
    return bool(MOODLE.fullmatch(name) or _canvas(name))


def _canvas(name: str) -> re.Match[str] | None:
    found, time = CANVAS_ANONYMOUS.fullmatch(name) or CANVAS.fullmatch(name), OTTER_TIME.search(name)
    # The numbers of Otter's time are nobody's id. Canvas puts its own before the whole name.
    return None if found and time and time.start() < found.start("file") else found


def _joined_across_case(arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Join a notebook and a table whose names differ only in case, such as Ivanov.ipynb and ivanov.csv."""
    alike: dict[tuple[str, str], list[Arrival]] = defaultdict(list)
    for arrival in arrivals:
        alike[name_key(arrival.identity.name), arrival.identity.lms_id].append(arrival)
    joined = []
    for group in alike.values():
        # True stands for a loose table, False for any other loose file, and None for a file in a folder.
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
