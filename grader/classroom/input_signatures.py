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
from grader.assignment.files import DATA_FOLDER, GIVEN_FOLDER, GRADING_ONLY_FOLDER, digest_of, files_under
from grader.assignment.settings import FILE_NAME
from grader.classroom import journal
from grader.classroom.decisions import HEADERS
from grader.classroom.gather import data_file_names
from grader.classroom.layouts import NOT_STUDENTS
from grader.classroom.options import PATHS, SHEETS, ClassOptions, assignment_in, path_from
from grader.classroom.register import Register
from grader.files.archives import MOST_LEVELS, is_skipped
from grader.files.disk import readable
from grader.model.errors import InputError


def signatures(out: Path, register: Register) -> dict[str, str]:
    """Return a signature for each sheet, assignment file and data file, under a key such as "roster:roster.csv".

    A file that is no longer where it was is left out.
    """
    settings = register.settings
    paths = {name: path_from(out, settings[name]) for name in (*PATHS, "source") if name in settings}
    found = _sheet_signatures(out, settings, SHEETS) | decision_signatures(out, settings)
    with suppress(InputError):
        assignment = replace(find(assignment_in(out, register)), left_out=[out, *paths.values()])
        found |= {f"assignment:{name}": digest for name, digest in assignment.digests.items()}
        files = list(assignment.folder.glob(FILE_NAME))
        files += files_under(assignment.folder / GIVEN_FOLDER)
        files += files_under(assignment.folder / GRADING_ONLY_FOLDER)
        if reference := assignment.reference_path:
            files += files_under(reference) if reference.is_dir() else [reference]
        found |= {f"assignment:{p.relative_to(assignment.folder).as_posix()}": digest_of(p) for p in files}
        wanted = data_file_names(assignment)
        own_folders = filter(Path.is_dir, assignment.folder.glob(f"{DATA_FOLDER}/*"))
        for path in paths["data"].glob("*") if "data" in paths else own_folders:
            if path.name.lower() in wanted or path.stem.lower() == "answers":
                found[f"data:{path.name}"] = digest_of(path)
    return {readable(key): signature for key, signature in found.items()}


def decision_signatures(out: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the signatures of the files that hold the teacher's decisions: three sheets and the journal."""
    own = [path for name in HEADERS for path in ClassOptions(out=out).sheets(name)]
    own += out.glob(journal.FILE_NAME)
    return _sheet_signatures(out, settings, HEADERS) | {f"out:{path.name}": digest_of(path) for path in own}


def _sheet_signatures(out: Path, settings: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    paths = {name: path_from(out, settings[name]) for name in names if name in settings}
    return {
        readable(f"{name}:{path.name}"): digest_of(path) for name, path in paths.items() if path.is_file()
    }


def submission_signatures(out: Path, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return a signature for each file or folder at the top of the download."""
    own = {path_from(out, settings[name]).resolve() for name in (*PATHS, "assignment") if name in settings}
    source = path_from(out, settings["source"]).resolve()
    return {f"submissions:{readable(top)}": each for top, each in _submissions(source, {out.resolve(), *own})}


def _submissions(source: Path, left_out: Collection[Path]) -> Iterator[tuple[str, str]]:
    """Yield names with signatures made of sizes and times, which are cheap. A rerun compares the contents."""
    stamps = defaultdict(list)
    for path in _files(source, left_out):
        top = path.relative_to(source).parts[0] if path != source else path.name
        if not NOT_STUDENTS.fullmatch(top):
            status = path.stat()
            stamps[top].append(
                f"{quote(bytes(path.relative_to(source)))} {status.st_size} {status.st_mtime_ns}"
            )
    for top, own in stamps.items():
        yield top, hashlib.sha256("\n".join(own).encode()).hexdigest()[:16]


def _files(path: Path, left_out: Collection[Path], depth: int = 0) -> Iterator[Path]:
    """Yield the files under `path`, following no link among them."""
    if path.is_file():
        yield path
    elif depth < MOST_LEVELS:
        with suppress(OSError):
            for inner in sorted(path.iterdir()):
                if not (is_skipped(inner.name) or inner.is_symlink() or inner in left_out):
                    yield from _files(inner, left_out, depth + 1)


def changed_inputs(before: Mapping[str, str], now: Mapping[str, str], ignored: Collection[str]) -> list[str]:
    """Return the names of the inputs whose signatures differ, except `ignored` ones that are not sheets.

    A missing submission is no change, since the store has a copy. Nor is an input that was moved away whole.
    """
    present = {key.partition(":")[0] for key in now} - {"submissions"} | {"out"}
    keys = {*now, *(key for key in before if key.partition(":")[0] in present)}
    names = {key.partition(":")[2] for key in keys if before.get(key) != now.get(key)}
    return sorted(name for name in names if name.rpartition("/")[2] not in ignored or name in _sheets(now))


def _sheets(signed: Mapping[str, str]) -> set[str]:
    return {name for role, _, name in (key.partition(":") for key in signed) if role in (*PATHS, "out")}
