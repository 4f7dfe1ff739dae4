"""Write the gradebook, the class's page and the students' pages into a class run's folder."""

import hashlib
from functools import cache
from pathlib import Path

from grader.classroom.class_result import ClassResult
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output.html import TEMPLATES, class_page, student_page
from grader.output.leaderboard import with_alias, write_leaderboard
from grader.output.spreadsheet import to_csv


class ClassFiles:
    """The `Publisher` that a class run and `grade review` use."""

    def __init__(self, language: str) -> None:
        self.language = language
        self._translator: Translator | None = None

    def publish_class(self, graded: ClassResult) -> None:
        store, table = graded.store, graded.table()
        store.write(
            store.folder / "gradebook.csv", to_csv([list(table[0]), *(list(row.values()) for row in table)])
        )
        store.write(store.folder / "index.html", class_page(graded, self._translator_of(graded)).encode())
        write_leaderboard(graded, self._translator_of(graded))

    def publish_student(self, graded: ClassResult, result: Result, record: bytes) -> None:
        """Write a student's page. It ends with a hash of its inputs, and is kept while that matches."""
        translator = self._translator_of(graded)
        path = graded.store.page_path(result.student)
        result = with_alias(result, graded)
        inputs = (
            record + "".join(each.message for each in result.notes).encode() + _templates_hash(translator)
        )
        stamp = f"<!-- {hashlib.sha256(inputs).hexdigest()[:20]} -->\n".encode()
        if not (path.is_file() and path.read_bytes().endswith(stamp)):
            graded.store.write(path, student_page(result, translator).encode() + stamp)

    def _translator_of(self, graded: ClassResult) -> Translator:
        self._translator = self._translator or Translator(self.language, [graded.assignment.folder])
        return self._translator


@cache
def _templates_hash(translator: Translator) -> bytes:
    """Return a hash of the templates and the translations."""
    templates = sorted(TEMPLATES.iterdir())
    return hashlib.sha256(
        b"".join(map(Path.read_bytes, templates)) + repr(translator.catalog).encode()
    ).digest()
