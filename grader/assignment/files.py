"""List and read the files of an assignment's folder."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from grader.files.disk import read_file, readable
from grader.files.notebooks import CODE_SUFFIXES
from grader.model.errors import AssignmentError
from grader.model.settings import MEGABYTE, NO_FILE_LIMIT
from grader.model.submission import Submission

GIVEN_FOLDER, DATA_FOLDER, REFERENCE_FOLDER = "given", "data", "reference"
TEMPLATE_FOLDER = "template"
# Runs get its files as they get those of given/, and students do not.
GRADING_ONLY_FOLDER = "given_when_grading"
RECORDING_NAME, CASES_NAME = "recorded.json", "cases.json"
# Teachers keep these beside their checks, and no check reads them.
OTHER_FOLDERS = ("submissions", "handout", "locale")
# A folder with one of these is a Python environment, a folder of results, or another assignment.
MARKS_OF_OTHER_FOLDERS = ("pyvenv.cfg", "conda-meta", "overrides.csv", "assignment.toml")
OTHER_SUFFIXES = (".ipynb", ".md", ".html", ".zip", "assignment.toml", "mistakes.toml")
LARGEST_HASHED_FILE = 16 * MEGABYTE


def files_under(folder: Path, left_out: Collection[Path] = ()) -> Iterator[Path]:
    """Yield every file under `folder`, except hidden ones and caches.

    Links are followed, since the teacher's own files are trusted.
    """
    seen = set()
    for top, folders, names in os.walk(folder, followlinks=True):
        is_repeat = os.path.realpath(top) in seen
        seen.add(os.path.realpath(top))
        kept = (
            name for name in sorted(folders) if not name.startswith((".", "__pycache__")) and not is_repeat
        )
        folders[:] = [name for name in kept if Path(top, name) not in left_out]
        paths = (Path(top, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and path not in left_out)


def read_tree(folder: Path) -> dict[str, bytes]:
    """Return the content of every file under `folder`, by its relative path."""
    return {name_in(folder, path): read_file(path, NO_FILE_LIMIT) for path in files_under(folder)}


def grading_only(folder: Path) -> set[str]:
    """Return the paths of an assignment's given files that are not handed out."""
    names = (
        name_in(folder / GRADING_ONLY_FOLDER, path) for path in files_under(folder / GRADING_ONLY_FOLDER)
    )
    return {name for name in names if not (folder / GIVEN_FOLDER / name).is_file()}


def name_in(folder: Path, path: Path) -> str:
    return readable(path.relative_to(folder).as_posix())


def check_files(folder: Path, left_out: Collection[Path]) -> list[Path]:
    """Return the files that a check may import or read: all but the settings, the reference and students' work."""
    inner = [path for path in folder.iterdir() if path.is_dir()]
    others = [
        path
        for path in inner
        if path.name in (*OTHER_FOLDERS, GIVEN_FOLDER, GRADING_ONLY_FOLDER, REFERENCE_FOLDER)
        or (path.name == TEMPLATE_FOLDER and (folder / CASES_NAME).exists())
        or any((path / mark).exists() for mark in MARKS_OF_OTHER_FOLDERS)
    ]
    paths = files_under(folder, {*left_out, *others, folder / "reference.py"})
    return [path for path in paths if not path.name.endswith(OTHER_SUFFIXES)]


def digest_of(path: Path) -> str:
    """Return a text that changes when the file does: its hash or, for a large file, its size and time.

    That of a folder is made from the names, sizes and times of its files.
    """
    if path.is_dir():
        listing = [
            (str(each), (status := each.stat()).st_size, status.st_mtime_ns) for each in files_under(path)
        ]
        return hashlib.sha256(repr(listing).encode()).hexdigest()
    status = path.stat()
    if status.st_size > LARGEST_HASHED_FILE:
        return f"{status.st_size} bytes at {status.st_mtime_ns}"
    return hashlib.sha256(read_file(path, NO_FILE_LIMIT)).hexdigest()


def stored_json(path: Path) -> Any:
    """Read cases.json or recorded.json.

    Those of version 0.2 name a module of the kernel that has since moved.
    """
    content = path.read_bytes()
    return json.loads(
        content.replace(b'"grader.sandbox.guest.deriving.replay"', b'"grader.derive.guest.replay"')
    )


def read_solution(path: Path) -> Submission:
    """Read a notebook, a script, or a folder laid out as a student's would be."""
    if not path.is_dir():
        return Submission.of_notebook("reference", path.name, read_file(path, NO_FILE_LIMIT))
    tree = read_tree(path)
    code = [name for name, content in tree.items() if name.endswith(CODE_SUFFIXES) and content.strip()]
    if not code:
        raise AssignmentError(f"{path} holds no notebook and no Python file.")
    # The longest notebook at the top is most likely the one with the tasks.
    main = max(code, key=lambda name: (-name.count("/"), name.endswith(".ipynb"), len(tree[name])))
    return Submission("reference", tree, main)
