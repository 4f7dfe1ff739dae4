"""Sort a teacher's files into what the folder keeps: the reference, the template, and what every run is given."""

import difflib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.assignment.files import (
    GIVEN_FOLDER,
    GRADING_ONLY_FOLDER,
    REFERENCE_FOLDER,
    TEMPLATE_FOLDER,
    files_under,
    name_in,
)
from grader.assignment.folder import Assignment
from grader.assignment.settings import FILE_NAME, Settings, read_settings
from grader.checks.check import Check
from grader.code.inspection import INVITES_CODE
from grader.code.markers import refuse_false_markers
from grader.code.program import imported_modules
from grader.code.solutions import bare, regions, require_compiles, without_regions
from grader.code.statements import Statement, split_statements
from grader.derive.marking import BlankFile, with_usual_markers, without_markers
from grader.files.disk import read_file
from grader.files.notebooks import Cell, code_of, read_cells
from grader.gate.file_uses import Use, file_uses
from grader.gate.secrets import marked_cells
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import InputError
from grader.model.settings import MEGABYTE, NO_FILE_LIMIT
from grader.model.submission import Submission

CODE = (".ipynb", ".py")
LARGEST_FILE = 100 * MEGABYTE
NEEDED_BY_RUNS = (Use.SOLUTION, Use.HIDDEN_CALL, Use.CHANGED)


@dataclass(frozen=True)
class Sources:
    # By their paths in the assignment's folder.
    files: dict[str, bytes]
    # Given modules that a student may have added to.
    open_files: list[str]
    # The files that students do not get.
    withheld: Mapping[str, Use]


class _Unfinished(Assignment):
    """An assignment whose folder has no checks yet, and perhaps no settings."""

    checks: list[Check] = []

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.folder) if (self.folder / FILE_NAME).is_file() else Settings()


def gather(solution: Path, template: Path | None, folder: Path, options: Options) -> Sources:
    """Read and sort the files. `folder` is the assignment's own, which may lie inside the solution's."""
    solved, blank = _read(solution, folder), _read(template, folder) if template else {}
    if template and not (solution.is_dir() and template.is_dir()):
        if solution.is_dir() or template.is_dir():
            raise InputError("--from and --template must both be folders, or both be files.")
        solved[_usual_name(template.name)] = solved.pop(_usual_name(solution.name))
    elif template:
        solved = _with_names_of(blank, solved)
    for path in (each for each in solved if each.endswith(CODE)):
        require_compiles(_broken_answers(path, solved[path], blank if template else None))
    marked = {
        path: _marked(path, solved[path], blank if template else None)
        for path in solved
        if path.endswith(CODE)
    }
    with_tasks = [path for path in marked if _has_solution(path, marked[path], blank.get(path))]
    if not with_tasks:
        why = (
            "is the same as its template"
            if template
            else "has no ### BEGIN SOLUTION marker. Add some, or pass --template with the blank version"
        )
        raise InputError(f"{solution.name} {why}.")
    if template:
        given = {
            path: content
            for path, content in blank.items()
            if path not in with_tasks and not path.endswith(".ipynb")
        }
    else:
        given = _given_without_template(solved, marked, with_tasks)
        for cell in (each for path in with_tasks for each in marked_cells(_cells(path, marked[path]))):
            refuse_false_markers(cell)
    # A template's folder is the teacher's own choice of files.
    data = (
        {}
        if template and template.is_dir()
        else {p: each for p, each in given.items() if not p.endswith(CODE)}
    )
    uses = _uses(data, solved | marked, with_tasks, given | blank, folder, options) if data else {}
    withheld = {path: use for path, use in uses.items() if use is not Use.GIVEN}
    reference = {
        path: marked.get(path, content)
        for path, content in solved.items()
        if path not in given or (path.endswith(".py") and not _is_same_code(path, content, given[path]))
    }
    open_files = [
        path
        for path in given
        if path.endswith(".py")
        and (path in reference or INVITES_CODE.search(code_of(_cells(path, given[path]))))
    ]
    # Students' code has no need of what a hidden test opens itself.
    reference |= {path: data[path] for path, use in withheld.items() if use is Use.HIDDEN}
    given, blank = ({p: each for p, each in files.items() if p not in withheld} for files in (given, blank))
    files = _laid_out(reference, given, blank)
    files |= {
        f"{GRADING_ONLY_FOLDER}/{path}": data[path] for path in withheld if uses[path] in NEEDED_BY_RUNS
    }
    return Sources(files, open_files, withheld)


def _uses(
    data: Mapping[str, bytes],
    solved: Mapping[str, bytes],
    with_tasks: list[str],
    public: Mapping[str, bytes],
    folder: Path,
    options: Options,
) -> dict[str, Use]:
    """Run the solution, to see who needs each data file. `public` has the template and the given modules."""
    marked = [each for path in with_tasks for each in marked_cells(_cells(path, solved[path]))]
    given = [cell.source for path in public if path.endswith(CODE) for cell in _cells(path, public[path])]
    told = "\n".join([*given, *(each.public for each in marked if each.cell.file not in public)])
    whole = "\n".join([told, *(each.cell.source for each in marked)])
    # Another notebook may be an old copy, or the one that made the data.
    files = {path: each for path, each in solved.items() if path in with_tasks or not path.endswith(".ipynb")}
    folder.mkdir(parents=True, exist_ok=True)
    spec = Grader(_Unfinished(folder), options).require_confinement().spec
    return file_uses(Submission("solution", {**files, **data}, with_tasks[0]), spec, data, told, whole)


def _laid_out(
    reference: Mapping[str, bytes], given: Mapping[str, bytes], blank: Mapping[str, bytes]
) -> dict[str, bytes]:
    """Return the files by their paths in the assignment's folder. A lone notebook becomes reference.ipynb."""
    only, *others = reference
    is_single = not others and "/" not in only and only.endswith(".ipynb")
    files = {
        "reference.ipynb" if is_single else f"{REFERENCE_FOLDER}/{path}": each
        for path, each in reference.items()
    }
    files |= {f"{GIVEN_FOLDER}/{path}": content for path, content in given.items()}
    files |= {
        f"{TEMPLATE_FOLDER}/{'reference.ipynb' if is_single and path == only else path}": content
        for path, content in blank.items()
        if path not in given
    }
    return files


def _read(path: Path, left_out: Path) -> dict[str, bytes]:
    """Read a whole folder, or one file with those beside it that its code names."""
    if path.is_dir():
        paths = list(files_under(path.resolve(), {left_out}))
        if not any(each.name.lower().endswith(CODE) for each in paths):
            raise InputError(f"{path} holds no notebook and no Python file.")
        return {_usual_name(name_in(path.resolve(), each)): _content(each) for each in paths}
    main = _usual_name(path.name)
    if not main.endswith(CODE):
        raise InputError(f"{path} is not a notebook, a Python file or a folder.")
    files, pending = {main: read_file(path, NO_FILE_LIMIT)}, [main]
    while pending:
        cells = _cells(pending[-1], files[pending.pop()])
        tops = {name.partition(".")[0] for name in imported_modules(split_statements(cells))} - {""}
        packages = (each for top in sorted(tops) for each in files_under(path.parent / top))
        names = [*(f"{top}.py" for top in sorted(tops)), *(name_in(path.parent, each) for each in packages)]
        for name in (*names, *re.findall(r"""["'](?:\./)?(\w[\w ./-]{0,200}\.\w+)["']""", code_of(cells))):
            if name not in files and ".." not in name and (path.parent / name).is_file():
                files[name] = _content(path.parent / name)
                pending += [name] if name.endswith(CODE) else []
    return files


def _usual_name(path: str) -> str:
    """Return HW.ipynb for HW.IPYNB. A data file keeps its name, by which code opens it."""
    stem, dot, suffix = path.rpartition(".")
    return stem + dot + suffix.lower() if path.lower().endswith(CODE) else path


def _content(path: Path) -> bytes:
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(
            f"{path} is over {LARGEST_FILE // MEGABYTE} MB, and would be copied for every run. Move it out."
        )
    return read_file(path, NO_FILE_LIMIT)


def _with_names_of(blank: Mapping[str, bytes], solved: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the solution, with `hw_solved.ipynb` called `hw.ipynb` if that is its name in the template."""
    renamed = dict(solved)
    for path in sorted(path for path in blank.keys() - solved.keys() if path.endswith(".ipynb")):
        unpaired = sorted(each for each in renamed.keys() - blank.keys() if each.endswith(".ipynb"))
        for twin in difflib.get_close_matches(path, unpaired, 1, 0):
            renamed[path] = renamed.pop(twin)
    return renamed


def _broken_answers(path: str, content: bytes, blank: Mapping[str, bytes] | None) -> list[Statement]:
    """Return the statements that do not compile, and that would cost the assignment a task."""
    statements = split_statements(_cells(path, content))
    broken = [each for each in statements if each.bad_syntax or each.bad_methods]
    if blank is None:
        return [
            each
            for each in broken
            if regions(replace(each.cell, source=with_usual_markers(each.cell.source)))
        ]
    told = code_of(_cells(path, blank[path])) if broken and path in blank else ""
    sound = {name for each in statements if each not in broken for name in each.names.binds}
    lacking = set(re.findall(r"\w+", told)) - sound
    return [
        each
        for each in broken
        if each.changed_names & lacking
        and bare(each.cell.excerpt(each.line, each.last_line)) not in bare(told)
    ]


def _marked(path: str, content: bytes, blank: Mapping[str, bytes] | None) -> bytes:
    """Return the file with solution markers: by its template if there is one, and otherwise from its own markers."""
    cells = _cells(path, content)
    if blank is None and not marked_cells(cells):
        return _rewritten(path, content, lambda cell: with_usual_markers(cell.source))
    if blank is None:
        return _rewritten(path, content, lambda cell: cell.source)
    if path not in blank:
        return _rewritten(path, content, lambda cell: without_markers(cell.source), without_markers)
    template = BlankFile(_cells(path, blank[path]))

    return _rewritten(path, content, template.marked, without_markers)


def _rewritten(
    path: str, content: bytes, source_of: Callable[[Cell], str], text_of: Callable[[str], str] = str
) -> bytes:
    """Return the file with `source_of` each code cell and `text_of` any other.

    A notebook loses its outputs, which may run to megabytes.
    """
    cells = _cells(path, content)
    if path.endswith(".py"):
        return source_of(cells[0]).encode()
    saved: list[dict[str, Any]] = [
        {**cell.saved, "cell_type": cell.kind, "metadata": cell.saved.get("metadata", {})}
        | {
            "source": (source_of(cell) if cell.kind == "code" else text_of(cell.source)).splitlines(
                keepends=True
            )
        }
        | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        for cell in cells
    ]
    minor = 5 if all("id" in cell for cell in saved) else 4
    notebook = {"cells": saved, "metadata": {}, "nbformat": 4, "nbformat_minor": minor}
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode(errors="replace") + b"\n"


def _has_solution(path: str, content: bytes, blank: bytes | None) -> bool:
    """Return whether the file holds a task. A module to which the teacher only added helpers does not."""
    cells = _cells(path, content)
    if not any(region.is_solution for cell in cells for region in regions(cell)):
        return False
    if blank is None or not path.endswith(".py"):
        return True
    told = set(re.findall(r"\w+", _cells(path, blank)[0].source))
    spans = regions(cells[0])
    return any(
        statement.names.binds & told - statement.names.imports.keys()
        for statement in split_statements(cells)
        if any(region.begin < statement.last_line and statement.line <= region.end for region in spans)
    )


def _given_without_template(
    solved: Mapping[str, bytes], marked: Mapping[str, bytes], with_tasks: list[str]
) -> dict[str, bytes]:
    """Return the data, and the modules that code outside the markers imports. Any other may be all solution."""
    given = {path: content for path, content in solved.items() if not path.endswith(CODE)}
    pending = [path for path in marked if path in with_tasks or path.endswith(".ipynb")]
    while pending:
        cells = _cells(pending[-1], marked[pending.pop()])
        blank = [
            Cell(None, without_regions(cell, lambda margin: [f"{margin}pass"]))
            for cell in cells
            if cell.kind == "code"
        ]
        words = {word for name in imported_modules(split_statements(blank)) for word in name.split(".")}
        for path in marked.keys() - given.keys() - {*with_tasks}:
            if path.endswith(".py") and Path(path.removesuffix("/__init__.py")).stem in words:
                given[path] = solved[path]
                pending.append(path)
    return given


def _is_same_code(path: str, one: bytes, other: bytes) -> bool:
    return bare(code_of(_cells(path, one))) == bare(code_of(_cells(path, other)))


def _cells(path: str, content: bytes) -> list[Cell]:
    return read_cells(path, content, NO_FILE_LIMIT, is_main=False)
