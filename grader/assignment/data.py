"""Load an assignment's data: the real files from a folder, practice files from its generator, and downloads."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from grader.assignment.shared_data import is_large, refuse_secrets
from grader.files.disk import read_file
from grader.files.tables import csv_of, workbook_as_csv
from grader.model.errors import AssignmentError, InputError
from grader.model.messages import text
from grader.model.settings import NO_FILE_LIMIT, DataFile, PlainName
from grader.model.submission import ARRAYS_KEY_NAME, KEY_NAME, Data, File

if TYPE_CHECKING:
    from numpy.random import Generator

KEY_WORKBOOK_NAME = "answers.xlsx"
DOWNLOADS_FOLDER, DOWNLOADS_INDEX = "downloads", "addresses.json"
Tables = Mapping[str, Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class PracticeData:
    """A function that `@practice_data` has marked."""

    make: Callable[["Generator"], Tables]

    def generate(self, seed: int) -> Data:
        import numpy as np

        tables = self.make(np.random.default_rng(seed))
        files = {
            role: csv_of([rows[0], *([row[name] for name in rows[0]] for row in rows)])
            for role, rows in tables.items()
        }
        return Data("practice", files)


def practice_data(make: Callable[["Generator"], Tables]) -> PracticeData:
    """Mark a function that makes up rows for each entry of `[files]`. Test rows keep their label.

    Example::

        @practice_data
        def practice(rng):
            return {"test": [{"id": number, "label": rng.integers(2)} for number in range(100)]}
    """
    return PracticeData(make)


class StoredDownload(msgspec.Struct, frozen=True):
    """An entry of downloads/addresses.json: the file in that folder, and the name that a download gives it."""

    file: PlainName
    name: PlainName


def download_index(folder: Path) -> dict[str, StoredDownload]:
    """Return the downloads that an assignment's folder keeps, by address."""
    path = folder / DOWNLOADS_FOLDER / DOWNLOADS_INDEX
    try:
        return (
            msgspec.json.decode(path.read_bytes(), type=dict[str, StoredDownload]) if path.is_file() else {}
        )
    except msgspec.DecodeError as error:
        raise AssignmentError(f"{path}: {error}") from None


def read_downloads(folder: Path) -> dict[str, File]:
    """Return each download that is kept, by address. One whose file has been deleted is fetched again."""
    paths = {
        each: (folder / DOWNLOADS_FOLDER / kept.file, kept.name)
        for each, kept in download_index(folder).items()
    }
    return {
        each: File(name, read_file(path, NO_FILE_LIMIT))
        for each, (path, name) in paths.items()
        if path.is_file()
    }


def read_data(
    folder: Path, wanted: Mapping[str, DataFile], tables: Collection[str] = (), *, has_arrays: bool = False
) -> Data:
    """Read those of the wanted files that the folder has, and its answer key. Names match in any case.

    What is large is only found, unless it is one of the `tables` that the grader itself reads.
    """
    if not folder.is_dir():
        raise InputError(text("There is no such folder: {folder}", folder=folder))
    present = {path.name.lower(): path for path in folder.iterdir()}
    files, shared = {}, {}
    for role, file in wanted.items():
        path = next((present[name.lower()] for name in file.names if name.lower() in present), None)
        if path and role not in tables and is_large(path):
            shared[role] = path.resolve()
        elif path:
            files[role] = read_file(path, NO_FILE_LIMIT)
    key = None
    if has_arrays and (path := present.get(ARRAYS_KEY_NAME)):
        key = File(str(path), read_file(path, NO_FILE_LIMIT))
    elif path := present.get(KEY_NAME) or present.get(KEY_WORKBOOK_NAME):
        key = File(str(path), workbook_as_csv(path.name, read_file(path, NO_FILE_LIMIT)))
    for each in filter(Path.is_dir, shared.values()):
        refuse_secrets(each, Path(key.name) if key else None, str(each))
    return Data("real", files, key, str(folder), shared)
