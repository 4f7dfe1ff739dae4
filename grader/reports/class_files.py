"""The files that a class run leaves beside its results."""

import hashlib
from functools import cache
from pathlib import Path

from grader.classroom.results import ClassResult
from grader.classroom.store import Store
from grader.model.messages import Translator
from grader.model.result import Result
from grader.reports.html import class_page, student_page
from grader.reports.spreadsheet import to_csv


def write_class_files(outcome: ClassResult) -> None:
    store, table = outcome.store, outcome.table()
    store.write(
        store.folder / "gradebook.csv", to_csv([list(table[0]), *(list(row.values()) for row in table)])
    )
    store.write(store.folder / "index.html", class_page(outcome).encode())


def write_student_page(store: Store, result: Result, record: bytes, translator: Translator) -> None:
    """A page ends with a hash of what it was made from, so that a regrade need not render it again."""
    path = store.page_path(result.student)
    stamp = f"<!-- {hashlib.sha256(record + _look(translator)).hexdigest()[:20]} -->\n".encode()
    if not (path.is_file() and path.read_bytes().endswith(stamp)):
        store.write(path, student_page(result, translator).encode() + stamp)


@cache
def _look(translator: Translator) -> bytes:
    templates = sorted(Path(__file__).with_name("templates").iterdir())
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, templates)) + repr(translator.catalog).encode()
    ).digest()
