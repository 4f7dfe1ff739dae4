"""Collect the teacher's own files that students' work is compared with: those they get, and those they must not."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from grader.assignment.files import CASES_NAME, TEMPLATE_FOLDER, files_under, name_in, read_solution
from grader.assignment.folder import PACKAGE, Assignment
from grader.assignment.formats import FormatFiles
from grader.code.solutions import regions, without_regions
from grader.files.notebooks import CODE_SUFFIXES, notebook_of, read_cells
from grader.model.errors import GraderError
from grader.model.settings import NO_FILE_LIMIT
from grader.similarity.authors import Author, LazyFile


@dataclass
class TeachersFiles:
    # What students fill in, and what they only use.
    handouts: list[LazyFile] = field(default_factory=list)
    given: list[LazyFile] = field(default_factory=list)
    # The solution, and the checks with their working helpers.
    solution: list[LazyFile] = field(default_factory=list)
    checks: list[LazyFile] = field(default_factory=list)

    @property
    def shipped(self) -> list[Author]:
        """The solution and the checks, each as an author whom a student may have copied."""
        return [Author("", each, is_shipped=True) for each in (self.solution, self.checks) if each]


def teachers_files(assignment: Assignment) -> TeachersFiles:
    authoring = assignment.format_authoring
    files = _of_format(authoring.files()) if authoring else _of_folder(assignment)
    files.given += _code(assignment.given.items())
    if assignment.prediction_task:
        # The sample submission is among them.
        with suppress(GraderError):
            files.given += [
                LazyFile.of(f"{role}.csv", content) for role, content in assignment.data.files.items()
            ]
    return files


def _of_format(files: FormatFiles) -> TeachersFiles:
    return TeachersFiles(
        handouts=_code(files.handouts), given=_code(files.released), solution=_code(files.solution)
    )


def _of_folder(assignment: Assignment) -> TeachersFiles:
    folder = assignment.folder
    handouts = {path.name: path for path in sorted(folder.glob("handout*.ipynb"))}
    for inner in ("handout", TEMPLATE_FOLDER) if CASES_NAME in assignment.check_files else ("handout",):
        handouts |= {name_in(folder / inner, path): path for path in files_under(folder / inner)}
    solution = _code(_solution(assignment).items())
    return TeachersFiles(
        handouts=[
            *(LazyFile.of(name, path.read_bytes()) for name, path in handouts.items() if _is_code(name)),
            *filter(None, map(_without_answers, solution)),
        ],
        solution=solution,
        checks=[
            LazyFile.of(name, path.read_bytes())
            for name, path in assignment.check_files.items()
            if _is_code(name)
        ],
    )


def _solution(assignment: Assignment) -> dict[str, bytes]:
    """Return the reference's files, the main one first. A built-in assignment has them only in a checkout."""
    in_checkout = PACKAGE.parent / "reference_solutions" / f"{assignment.name}.ipynb"
    with suppress(GraderError):
        found = read_solution(in_checkout) if assignment.is_built_in and in_checkout.is_file() else None
        if (found := assignment.reference or found) and found.main:
            return {found.main: found.files[found.main], **found.files}
    return {}


def _without_answers(source: LazyFile) -> LazyFile | None:
    """Return the file without its solution regions. If it has no marker, all may be solution: return None."""
    with suppress(GraderError):
        cells = read_cells(source.name, source.read(), NO_FILE_LIMIT)
        if any(region.is_solution for cell in cells for region in regions(cell)):
            blank = (replace(cell, source=without_regions(cell, lambda margin: [])) for cell in cells)
            return LazyFile.of(source.name, notebook_of(blank))
    return None


def _code(files: Iterable[tuple[str, bytes]]) -> list[LazyFile]:
    return [LazyFile.of(name, content) for name, content in files if _is_code(name)]


def _is_code(name: str) -> bool:
    return name.lower().endswith(CODE_SUFFIXES)
