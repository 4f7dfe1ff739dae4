"""Find a class's submissions in a folder or zip, recognise their assignment, and check the course's data."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from grader.assignment import catalogue
from grader.assignment.data import PracticeData
from grader.assignment.folder import Assignment
from grader.classroom.gradescope_export import from_gradescope
from grader.classroom.layouts import NOT_STUDENTS, Arrival, group_by_student, without_wrapper
from grader.classroom.manifest import from_manifest
from grader.classroom.nbgrader_folders import of_one_assignment, with_timestamp
from grader.classroom.options import SHEETS, ClassOptions
from grader.files.archives import FileEntry, folder_entries, zip_entries
from grader.files.disk import readable
from grader.files.notebooks import CODE_SUFFIXES, code_of, read_cells
from grader.files.tables import is_table
from grader.grading.options import Options
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.settings import Limits
from grader.model.submission import File

# About this many submissions vote on which assignment it is.
SAMPLE_SIZE = 25
# The winner needs one vote for this many files that were not recognised.
MOST_OTHERS_PER_VOTE = 8
OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs"}


@dataclass
class GatheredClass:
    assignment: Assignment
    arrivals: list[Arrival]
    # Files that belong to no student.
    unassigned_files: list[str]
    # Whether it came from nbgrader's `submitted/`, where folders are named by the course's ids.
    is_from_nbgrader: bool = False

    @property
    def unlisted_work(self) -> list[str]:
        """The unassigned files that may be somebody's submission."""
        data_names = data_file_names(self.assignment)
        return [
            path
            for path in self.unassigned_files
            if (is_table(path) or path.lower().endswith((*CODE_SUFFIXES, ".zip")))
            and not (NOT_STUDENTS.fullmatch(path) or path.lower() in data_names)
        ]


def gather(source: Path, options: ClassOptions, open_files: ExitStack) -> GatheredClass:
    """Find the assignment, and what each student sent. A zip stays open until `open_files` is closed."""
    named = options.named_assignment()
    if source.resolve() == options.out.resolve():
        raise InputError("--out must not be the folder of submissions itself.")
    entries = entries_of(source, options.limits_for(named), _teachers_paths(options), open_files)
    assignment = named or recognised(source, entries, options)
    if refusal := assignment.course_records.refusal:
        raise InputError(refusal)
    if options.manifest:
        return GatheredClass(assignment, *from_manifest(options.manifest, entries, assignment.settings.late))
    if exported := from_gradescope(entries):
        return GatheredClass(assignment, *exported)
    notebooks, submitted = assignment.nbgrader_notebooks, None
    if notebooks:
        submitted = of_one_assignment(entries, source.resolve().stem, assignment.name, notebooks)
    is_from_nbgrader = submitted is not None
    if submitted is None:
        submitted = without_wrapper(entries, archive_stem=None if source.is_dir() else readable(source.stem))
    arrivals, unassigned_files = group_by_student(submitted, data_file_names(assignment))
    return GatheredClass(
        assignment,
        [*map(with_timestamp, arrivals)] if notebooks else arrivals,
        unassigned_files,
        is_from_nbgrader,
    )


def _teachers_paths(options: ClassOptions) -> list[Path | None]:
    """Return the teacher's own files and folders, which may lie among the submissions."""
    named = options.named_assignment()
    return [
        options.out,
        options.data,
        *options.earlier,
        named.path if named else None,
        *(getattr(options, s) for s in SHEETS),
    ]


def data_file_names(assignment: Assignment) -> set[str]:
    """Return every name that one of the course's data files may have, in lower case."""
    return {name.lower() for file in assignment.settings.files.values() for name in file.names}


def holds_code(entries: Sequence[FileEntry]) -> bool:
    return any(entry.name.lower().endswith((*CODE_SUFFIXES, ".zip")) for entry in entries)


def entries_of(
    source: Path, limits: Limits, left_out: Iterable[Path | None], open_files: ExitStack
) -> Sequence[FileEntry]:
    """List the files in a folder or zip, without the paths in `left_out`."""
    if source.is_dir():
        return list(folder_entries(source.resolve(), limits, {path.resolve() for path in left_out if path}))
    if not source.is_file():
        raise InputError(text("There is no such file: {file}", file=readable(source)))
    return zip_entries(open_files.enter_context(source.open("rb")), readable(source.name), limits)


def recognised(source: Path, entries: Sequence[FileEntry], options: Options) -> Assignment:
    """Return the built-in assignment that a sample of the submissions votes for. Raise if none clearly wins."""
    candidates = catalogue.built_in()
    notebooks = [entry for entry in entries if entry.name.lower().endswith(CODE_SUFFIXES)]
    votes = Counter[Assignment | None]()
    limits = options.limits_for(None)
    for entry in notebooks[:: max(1, len(notebooks) // SAMPLE_SIZE)]:
        with suppress(InputError):
            if entry.read:
                code = code_of(read_cells(entry.name, entry.read(), limits))
                votes[catalogue.recognise(code, candidates)] += 1
    tables = [] if votes else [entry for entry in entries if is_table(entry.name)]
    for entry in tables[:: max(1, len(tables) // SAMPLE_SIZE)]:
        content = b""
        with suppress(InputError):
            content = entry.read() if entry.read else b""
        votes[catalogue.recognise_table(File(entry.name, content), candidates)] += 1
    # Repositories hold other notebooks too, but one stray file must not decide for a class.
    others = votes.pop(None, 0)
    for winner, count in votes.most_common(1):
        if winner and 3 * count >= 2 * votes.total() and MOST_OTHERS_PER_VOTE * count >= others:
            return winner
    if not any(entry.read for entry in entries):
        raise InputError(text("{folder} holds no submissions.", folder=source))
    raise catalogue.unrecognised(readable(source))


def check_course_data(assignment: Assignment) -> bool:
    """Raise InputError if a CSV file of the real data is unlike the practice data, as after a resave.

    Return whether a file looks wrong but has no practice file to be compared with.
    """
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
    """Say what is wrong with a CSV file that should have these columns, or return None."""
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
