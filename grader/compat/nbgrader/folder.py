"""An nbgrader source or release folder."""

import re
from pathlib import Path

from grader.compat.folder import Suite, TeachersFolder, content_of, text_of
from grader.compat.nbgrader import autotests
from grader.compat.nbgrader import notebook as nbgrader
from grader.compat.nbgrader.runner import NbgraderRunner
from grader.compat.support_files import support_of

GRADED_CELL = re.compile(rb'"(grade|task)":\s*true')


def graded_notebooks(folder: TeachersFolder) -> list[Path]:
    return [each for each in folder.files(".ipynb") if GRADED_CELL.search(content_of(each))]


def read_suite(folder: TeachersFolder) -> Suite:
    config = nbgrader.read_config(_course_file(folder, nbgrader.CONFIG_NAME) or "")
    sheets = [
        nbgrader.read_worksheet(each.name, folder.take(each), config) for each in graded_notebooks(folder)
    ]
    templates = _course_file(folder, autotests.FILE_NAME) if any(map(autotests.are_in, sheets)) else None
    said = "\n".join(cell.solved for each in sheets for cell in each.cells)
    support = support_of(
        folder.take_all(folder.around(said)),
        sheets,
        lambda source, where: nbgrader.without(source, config.solution, config.code_stub, where),
        config.students_files.get(folder.path.name, ()),
    )
    examiners = [
        NbgraderRunner(each, support, [other for other in sheets if other is not each], config, templates)
        for each in sheets
    ]
    return Suite(examiners, folder.taken, config.cell_seconds)


def _course_file(folder: TeachersFolder, name: str) -> str | None:
    """It lies in the assignment's folder, or in the course's, which holds source/ and release/."""
    places = (each / name for each in (folder.path, *folder.path.parents[1:2]))
    return next((text_of(folder.take(path, name)) for path in places if path.is_file()), None)
