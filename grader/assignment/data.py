"""Load an assignment's data: the real files from a folder, or practice files from its generator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grader.files.disk import read_file
from grader.files.tables import csv_of, workbook_as_csv
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.settings import NO_FILE_LIMIT, DataFile
from grader.model.submission import KEY_NAME, Data, File

if TYPE_CHECKING:
    from numpy.random import Generator

KEY_WORKBOOK_NAME = "answers.xlsx"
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


def read_data(folder: Path, wanted: Mapping[str, DataFile]) -> Data:
    """Read those of the wanted files that the folder has, and its answer key. Names match in any case."""
    if not folder.is_dir():
        raise InputError(text("There is no such folder: {folder}", folder=folder))
    present = {path.name.lower(): path for path in folder.iterdir()}
    files = {}
    for role, file in wanted.items():
        if path := next((present[name.lower()] for name in file.names if name.lower() in present), None):
            files[role] = read_file(path, NO_FILE_LIMIT)
    key = None
    if path := present.get(KEY_NAME) or present.get(KEY_WORKBOOK_NAME):
        key = File(str(path), workbook_as_csv(path.name, read_file(path, NO_FILE_LIMIT)))
    return Data("real", files, key, str(folder))
