"""Read an nbgrader notebook, as its author wrote it or as it was released, with any version of the metadata."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from grader.code.markers import MarkedCell, refuse_false_markers
from grader.code.solutions import bare, nbgrader_metadata
from grader.compat.nbgrader.config import Markers, NbgraderConfig
from grader.compat.worksheets import (
    Role,
    TeacherCell,
    Test,
    TestPart,
    Worksheet,
    cell_metadata,
    cell_with,
    document_of,
    had_hidden_in,
    metadata_of,
    note_of_hidden,
    require_python,
)
from grader.files.notebooks import Cell, read_cells
from grader.model.errors import AssignmentError
from grader.model.settings import NO_FILE_LIMIT

STUB = re.compile(r"YOUR (CODE|ANSWER) HERE|raise NotImplementedError")


def read_worksheet(
    name: str, content: bytes, config: NbgraderConfig, sources: Mapping[int, str] | None = None
) -> Worksheet:
    """Read a notebook into a Worksheet. `sources` replaces the source of some cells, by their number."""
    cells = read_cells(name, content, NO_FILE_LIMIT, is_main=False)
    require_python(name, content)
    cells = [replace(cell, source=(sources or {}).get(cell.number or 0, cell.source)) for cell in cells]
    read = [_teacher_cell(cell, config) for cell in cells]
    graded = [(each, cell) for each, cell in zip(read, cells, strict=True) if _has_points(cell)]
    ids = [each.grade_id for each, _ in graded]
    if repeated := [grade_id for grade_id in ids if ids.count(grade_id) > 1]:
        raise AssignmentError(f"{name}: two cells have the grade_id {repeated[0]}. Rename one.")
    is_solved = any(_holds_solution(each, config) for each in read)
    for each, cell in zip(read, cells, strict=True):
        # Feedback would quote a test that was meant to be hidden.
        if is_solved and each.role == "test":
            refuse_false_markers(MarkedCell(cell, each.cell.source))
    tests = [test for each in read for test in each.tests]
    return Worksheet(
        name,
        read,
        tests=tests,
        had_hidden=had_hidden_in(content),
        variables={"NBGRADER_EXECUTION": "autograde"},
        manual={each.grade_id: _points(cell) for each, cell in graded if each.role != "test"},
        handout={
            name: document_of((each.cell for each in read), metadata_of(content) | note_of_hidden(tests))
        },
        solution=content if is_solved else None,
        manual_cells={
            each.grade_id: _prompt_and_answer(read, read.index(each))
            for each, _ in graded
            if each.role != "test"
        },
    )


def with_header_and_footer(name: str, content: bytes, config: NbgraderConfig) -> bytes:
    """Return the notebook between the course's header and footer, unless it has them already, as a release does."""
    if not (config.header or config.footer):
        return content
    own = read_cells(name, content, NO_FILE_LIMIT, is_main=False)
    ids, sources = (
        {nbgrader_metadata(each).get("grade_id") for each in own} - {None},
        {each.source for each in own},
    )

    def added(part: str, notebook: str) -> list[Cell]:
        cells = (
            read_cells(f"{part}.ipynb", notebook.encode(), NO_FILE_LIMIT, is_main=False) if notebook else []
        )
        is_there = any(nbgrader_metadata(each).get("grade_id") in ids for each in cells)
        if is_there or all(each.source in sources for each in cells):
            return []
        return [replace(each, saved={**each.saved, "id": f"{part}-{each.number}"}) for each in cells]

    return document_of(
        [*added("header", config.header), *own, *added("footer", config.footer)], metadata_of(content)
    )


def _prompt_and_answer(cells: Sequence[TeacherCell], index: int) -> list[int]:
    """Return the positions of a manual item's cells: a task alone, or an answer and the nearest text above it."""
    if nbgrader_metadata(cells[index].cell).get("task"):
        return [index]
    above = (
        at
        for at in reversed(range(index))
        if cells[at].role == "text" and not nbgrader_metadata(cells[at].cell).get("solution")
    )
    return [*islice(above, 1), index]


def without_marked(source: str, markers: Markers, stub: str, where: str) -> str:
    """Replace each region between the markers with `stub`.

    As in nbgrader, a marker may be anywhere in its line.
    """
    begin, end = markers
    lines, opened = [], 0
    for number, line in enumerate(source.split("\n"), 1):
        if begin in line and not opened:
            opened = number
            margin = line.removesuffix(line.lstrip())
            lines += [margin + each for each in stub.split("\n") if stub]
        elif end in line:
            if not opened:
                raise AssignmentError(f"{where}, line {number}: the marker {end} has no {begin} before it.")
            opened = 0
        elif begin in line:
            break
        elif not opened:
            lines.append(line)
    if opened:
        raise AssignmentError(f"{where}, line {opened}: the marker {begin} has no {end} after it.")
    return "\n".join(lines)


def _teacher_cell(cell: Cell, config: NbgraderConfig) -> TeacherCell:
    metadata, where = nbgrader_metadata(cell), f"{cell.file}, cell {cell.number}"
    stub = config.code_stub if cell.kind == "code" else config.text_stub
    if metadata.get("solution") and config.solution[0] not in cell.source:
        blank = cell.source if _is_released(cell) else stub
    else:
        blank = without_marked(cell.source, config.solution, stub, where)
    public = without_marked(without_marked(blank, config.hidden, "", where), config.mark_scheme, "", where)
    grade_id = str(metadata.get("grade_id") or "")
    if _has_points(cell) and not grade_id:
        raise AssignmentError(f"{where} has points and no grade_id.")
    role, tests = _role(cell, config), []
    if role == "test":
        has_public_part = public.strip() or public == cell.source
        case = TestPart(
            "cell",
            cell.source,
            public if has_public_part else None,
            _points(cell),
            harmless_output=config.pattern,
        )
        tests = [Test(grade_id or where, [case], is_graded=bool(metadata.get("grade")))]
    return TeacherCell(_released(cell, public, config), role, cell.source, grade_id, tests)


def _role(cell: Cell, config: NbgraderConfig) -> Role:
    """Return the cell's role, from its metadata or else from its markers."""
    metadata = nbgrader_metadata(cell)
    if cell.kind != "code":
        return "text"
    if metadata.get("solution") or (config.solution[0] in cell.source and not metadata.get("grade")):
        return "answer"
    if metadata.get("grade") or config.hidden[0] in cell.source:
        return "test"
    if metadata.get("locked") and not metadata.get("task"):
        return "locked"
    return "given"


def _holds_solution(cell: TeacherCell, config: NbgraderConfig) -> bool:
    """Return whether the cell is an answer that the teacher has solved."""
    if cell.role != "answer" or cell.solved == cell.cell.source:
        return False
    return config.solution[0] in cell.solved or bool(bare(cell.solved) and not STUB.search(cell.solved))


def _is_released(cell: Cell) -> bool:
    """Return whether nbgrader has already taken the cell's solution out, and nobody has written in it since."""
    return nbgrader_metadata(cell).get("checksum") == _checksum(cell)


def _released(cell: Cell, source: str, config: NbgraderConfig) -> Cell:
    """Return the cell with `source`, locked and given a checksum as nbgrader releases it."""
    own = dict(nbgrader_metadata(cell))
    metadata = dict(cell_metadata(cell))
    is_graded = own.get("grade") and config.lock_grade_cells
    is_read_only = (
        not own.get("solution") and (own.get("grade") or own.get("locked")) and config.lock_readonly_cells
    )
    if own.get("solution") and (is_graded or config.lock_solution_cells):
        metadata["deletable"] = False
    elif is_graded or is_read_only or config.lock_all_cells:
        metadata |= {"deletable": False, "editable": False}
    if any(map(own.get, ("grade", "solution", "locked", "task"))):
        own |= {"checksum": _checksum(replace(cell, source=source))}
        is_old = str(own.get("schema_version", 0)) in ("0", "1")
        metadata["nbgrader"] = own | ({} if is_old else {"cell_type": cell.kind})
    return cell_with(source, cell.kind, metadata, cell)


def _checksum(cell: Cell) -> str:
    """Compute nbgrader's checksum, by which `nbgrader validate` knows that a cell is unchanged."""
    metadata = nbgrader_metadata(cell)
    is_graded, is_solution = bool(metadata.get("grade")), bool(metadata.get("solution"))
    is_locked = not is_solution and (is_graded or bool(metadata.get("locked")))
    parts = [cell.source, cell.kind, is_graded, is_solution, is_locked, metadata.get("grade_id", "")]
    spelled = "".join(map(str, [*parts, _points(cell)] if is_graded else parts))
    return hashlib.md5(spelled.encode(), usedforsecurity=False).hexdigest()


def _has_points(cell: Cell) -> bool:
    return bool(nbgrader_metadata(cell).get("grade") or nbgrader_metadata(cell).get("task"))


def _points(cell: Cell) -> float:
    """Return the cell's points. The oldest metadata has them as text, which may be empty."""
    try:
        return max(0.0, float(nbgrader_metadata(cell).get("points") or 0)) if _has_points(cell) else 0.0
    except (TypeError, ValueError):
        raise AssignmentError(f"{cell.file}, cell {cell.number}: its points are not a number.") from None
