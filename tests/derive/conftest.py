import pytest

from grader.derive import trust
from grader.derive.run import derive
from grader.grading.options import Options
from tests.helpers import graded, notebook, write


class Lesson:
    """An assignment derived from `cells`, and students who change some of them."""

    def __init__(self, folder, cells):
        self.cells, self.root, self.folder = cells, folder, folder / "hw"
        solution = write(folder, {"solution.ipynb": notebook(*cells)}) / "solution.ipynb"
        self.report = derive(self.folder, solution, None, Options(), lambda doing: None)
        self.summary = "\n".join(self.report.summary())

    def work(self, *replacements):
        cells = self.cells
        for old, new in replacements:
            assert any(old in cell for cell in cells), old
            cells = [cell.replace(old, new) for cell in cells]
        return notebook(*cells)

    def grade(self, *replacements):
        return graded(
            self.root, self.work(*replacements), assignment=self.folder, limits={"search_seconds": 0}
        )

    def lost(self, *replacements):
        """The mistake of each check that was judged and did not pass."""
        checks = self.grade(*replacements).checks
        return {
            each.id: each.mistake for each in checks if each.status != "passed" and each.cause != "manual"
        }


@pytest.fixture(autouse=True)
def no_mutants(monkeypatch):
    """Most of the time of deriving goes on mutants."""
    monkeypatch.setattr(trust, "MOST_MUTANTS", 0)
    monkeypatch.setattr(trust, "FEWEST_FOR_A_TASK", 0)


@pytest.fixture(scope="session")
def lesson_of(tmp_path_factory):
    made = {}

    def lesson(cells):
        if tuple(cells) not in made:
            made[tuple(cells)] = Lesson(tmp_path_factory.mktemp("lesson"), cells)
        return made[tuple(cells)]

    return lesson
