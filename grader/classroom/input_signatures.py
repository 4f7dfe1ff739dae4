"""Take signatures of the files that grades are made from, so that an export can tell if the grades are stale."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from grader.assignment.catalogue import find
from grader.assignment.course_records import CourseRecords
from grader.assignment.files import DATA_FOLDER, GIVEN_FOLDER, GRADING_ONLY_FOLDER, digest_of, files_under
from grader.assignment.settings import FILE_NAME
from grader.classroom import journal
from grader.classroom.decisions import HEADERS
from grader.classroom.gather import data_file_names
from grader.classroom.layouts import NOT_STUDENTS
from grader.classroom.options import PATHS, SHEETS, ClassOptions, assignment_in, home_of, path_from
from grader.classroom.register import Register
from grader.files.archives import MOST_LEVELS, is_skipped
from grader.files.disk import readable
from grader.model.errors import InputError

# A student's larger file is known by its size and its start, so that it cannot hold a run up.
MOST_HASHED_BYTES = 256 << 20
JOURNAL_INPUT = f"out:{journal.FILE_NAME}"


def signatures(out: Path, register: Register) -> dict[str, str]:
    """Return a signature for each sheet, assignment file and data file, under a key such as "roster:roster.csv".

    A file that is no longer where it was is left out. Version 0.2 knew large files by their times.
    """
    digest = _content_hash if register.home else digest_of
    settings = register.settings
    paths = {name: path_from(out, settings[name]) for name in (*PATHS, "source") if name in settings}
    found = _sheet_signatures(out, settings, SHEETS) | decision_signatures(out, settings)
    with suppress(InputError):
        assignment = replace(find(assignment_in(out, register)), left_out=[out, *paths.values()])
        found |= {f"assignment:{name}": digest(path) for name, path in assignment.check_files.items()}
        files = list(assignment.folder.glob(FILE_NAME))
        files += files_under(assignment.folder / GIVEN_FOLDER)
        files += files_under(assignment.folder / GRADING_ONLY_FOLDER)
        if reference := assignment.reference_path:
            files += files_under(reference) if reference.is_dir() else [reference]
        found |= {f"assignment:{p.relative_to(assignment.folder).as_posix()}": digest(p) for p in files}
        wanted = data_file_names(assignment)
        own_folders = filter(Path.is_dir, assignment.folder.glob(f"{DATA_FOLDER}/*"))
        for path in paths["data"].glob("*") if "data" in paths else own_folders:
            if path.name.lower() in wanted or path.stem.lower() == "answers":
                found[f"data:{path.name}"] = digest(path)
        # Only this assignment's records count, so that marking the next one leaves these grades current.
        if (records := assignment.course_records) != CourseRecords():
            found["assignment:gradebook.db"] = hashlib.sha256(ascii(records).encode()).hexdigest()
    return {readable(key): signature for key, signature in found.items()}


def decision_signatures(out: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the signatures of the files that hold the teacher's decisions: three sheets and the journal."""
    own = [path for name in HEADERS for path in ClassOptions(out=out).sheets(name).values() if path]
    found = {f"out:{path.name}": digest_of(path) for path in own}
    return _sheet_signatures(out, settings, HEADERS) | found | journal_signature(out)


def journal_signature(out: Path) -> dict[str, str]:
    path = out / journal.FILE_NAME
    return {JOURNAL_INPUT: _content_hash(path)} if path.exists() else {}


def is_decision(key: str) -> bool:
    """Return whether `decision_signatures` makes this key."""
    return key.partition(":")[0] in ("out", *HEADERS)


def require_journal(out: Path, register: Register) -> None:
    """Raise InputError if the journal that the grades were made from is gone."""
    if JOURNAL_INPUT in register.inputs and not (path := out / journal.FILE_NAME).exists():
        raise InputError(
            f"{path} held your decisions, and is gone. Put it back or, to start again from the sheets, create it empty."
        )


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sheet_signatures(out: Path, settings: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    paths = {name: path_from(out, settings[name]) for name in names if name in settings}
    return {
        readable(f"{name}:{path.name}"): digest_of(path) for name, path in paths.items() if path.is_file()
    }


def submission_signatures(out: Path, settings: Mapping[str, Any], *, by_time: bool = False) -> dict[str, str]:
    """Return a signature for each file or folder at the top of the download. Those of version 0.2 were `by_time`."""
    own = {path_from(out, settings[name]).resolve() for name in (*PATHS, "assignment") if name in settings}
    source, stamps = path_from(out, settings["source"]).resolve(), defaultdict(list)
    for path in _files(source, {out.resolve(), *own}):
        top = path.relative_to(source).parts[0] if path != source else path.name
        if not NOT_STUDENTS.fullmatch(top):
            status = path.stat()
            stamp = status.st_mtime_ns if by_time else _start_hash(path)
            stamps[top].append(f"{quote(bytes(path.relative_to(source)))} {status.st_size} {stamp}")
    return {
        f"submissions:{readable(top)}": hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]
        for top, lines in stamps.items()
    }


def _start_hash(path: Path) -> str:
    """Return a hash of a file's first MOST_HASHED_BYTES, or "" if it cannot be read."""
    digest = hashlib.sha256()
    with suppress(OSError), path.open("rb") as file:
        while file.tell() < MOST_HASHED_BYTES and (chunk := file.read(1 << 20)):
            digest.update(chunk)
        return digest.hexdigest()
    return ""


def _files(path: Path, left_out: Collection[Path], depth: int = 0) -> Iterator[Path]:
    """Yield the files under `path`, following no link among them."""
    if path.is_file():
        yield path
    elif depth < MOST_LEVELS:
        with suppress(OSError):
            for inner in sorted(path.iterdir()):
                if not (is_skipped(inner.name) or inner.is_symlink() or inner in left_out):
                    yield from _files(inner, left_out, depth + 1)


def missing_inputs(out: Path, register: Register) -> list[str]:
    """Return the options whose files cannot be found, each with its path.

    A download may be deleted, since the store has a copy. It is missed only if the folder has moved, and
    nothing else shows where its inputs are.
    """
    settings = register.settings
    names = [name for name in ("assignment", "data", *SHEETS) if name in settings]
    if not names and register.home not in ("", home_of(out)):
        names = ["source"]
    return [f"the {name} {path}" for name in names if not (path := path_from(out, settings[name])).exists()]


def changed_inputs(out: Path, register: Register, ignored: Collection[str]) -> list[str]:
    """Return the names of the inputs that have changed since the last run, except `ignored` ones that are not sheets."""
    before, now = register.inputs, signatures(out, register)
    now |= submission_signatures(out, register.settings, by_time=not register.home)
    keys = {*now, *(key for key in before if not key.startswith("submissions:"))}
    names = {key.partition(":")[2] for key in keys if before.get(key) != now.get(key)}
    return sorted(name for name in names if name.rpartition("/")[2] not in ignored or name in _sheets(now))


def _sheets(signed: Mapping[str, str]) -> set[str]:
    return {name for role, _, name in (key.partition(":") for key in signed) if role in (*PATHS, "out")}
