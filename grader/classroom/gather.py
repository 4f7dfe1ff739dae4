"""From a folder or a zip, with the teacher's tables, to the students and their assignment."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grader.assignment import load
from grader.assignment.load import Assignment
from grader.classroom import sheets
from grader.classroom.students import Enrolled, group_by_student, without_wrapper
from grader.formats.archives import Entry, folder_entries, zip_entries
from grader.formats.files import readable
from grader.formats.notebooks import read_cells
from grader.grading.request import CODE_SUFFIXES, Options, assignment_for, is_table
from grader.model.errors import InputError
from grader.model.messages import Message, text

SAMPLE_SIZE = 25


@dataclass(frozen=True)
class ClassOptions:
    out: Path = Path("grades")
    jobs: int | None = None
    scheduler: str | None = None
    practice: bool = False
    manifest: Path | None = None
    attempt: Literal["last", "best"] = "last"
    roster: Path | None = None
    overrides: Path | None = None
    extensions: Path | None = None


@dataclass
class Gathered:
    assignment: Assignment
    students: list[Enrolled]
    warnings: list[Message]
    has_code: bool


def gather(source: Path, options: Options, settings: ClassOptions, open_files: ExitStack) -> Gathered:
    named = load.find(options.assignment) if options.assignment else None
    entries = _entries(source, options, settings, named, open_files)
    assignment = named or recognised(source, entries, options)
    warnings: list[Message] = []
    if settings.manifest:
        students, warnings = sheets.from_manifest(settings.manifest, entries, assignment.config)
    else:
        entries = without_wrapper(entries, archive_stem=None if source.is_dir() else readable(source.stem))
        data_names = [name for file in assignment.config.files.values() for name in file.names]
        students = group_by_student(entries, data_names)
    if settings.roster:
        students = sheets.with_roster(settings.roster, students, assignment.config)
    if not students:
        raise InputError(text("{folder} holds no submissions.", folder=source))
    return Gathered(assignment, students, warnings, holds_code(entries))


def holds_code(entries: Sequence[Entry]) -> bool:
    return any(entry.name.lower().endswith((*CODE_SUFFIXES, ".zip")) for entry in entries)


def _entries(
    source: Path, options: Options, settings: ClassOptions, named: Assignment | None, open_files: ExitStack
) -> Sequence[Entry]:
    limits = options.limits_for(named)
    if source.is_dir():
        if source.resolve() == settings.out.resolve():
            raise InputError("--out must not be the folder of submissions itself.")
        own = (
            settings.out,
            options.data,
            named.folder if named else None,
            settings.manifest,
            settings.roster,
            settings.overrides,
            settings.extensions,
        )
        return list(folder_entries(source.resolve(), limits, {path.resolve() for path in own if path}))
    if not source.is_file():
        raise InputError(text("There is no such file: {file}", file=readable(source)))
    return zip_entries(open_files.enter_context(source.open("rb")), readable(source.name), limits)


def recognised(source: Path, entries: Sequence[Entry], options: Options) -> Assignment:
    """By a vote among submissions from across the class."""
    candidates = load.built_in()
    notebooks = [entry for entry in entries if entry.name.lower().endswith(CODE_SUFFIXES)]
    votes = Counter[Assignment | None]()
    limits = options.limits_for(None)
    for entry in notebooks[:: max(1, len(notebooks) // SAMPLE_SIZE)]:
        with suppress(InputError):
            if entry.read:
                votes[assignment_for(read_cells(entry.name, entry.read(), limits), candidates)] += 1
    del votes[None]
    if not votes and any(is_table(entry.name) for entry in entries):
        votes[assignment_for(None, candidates)] += 1
    for winner, count in votes.most_common(1):
        if winner and 3 * count >= 2 * votes.total():
            return winner
    if not any(entry.read for entry in entries):
        raise InputError(text("{folder} holds no submissions.", folder=source))
    raise load.unrecognised(readable(source))
