"""Grade the files that the user names: one student's notebook, its modules and data, and a table."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from grader.assignment import catalogue
from grader.assignment.folder import Assignment
from grader.files.archives import FileEntry
from grader.files.disk import check_size, read_file, readable
from grader.files.notebooks import CODE_SUFFIXES, code_of, read_cells
from grader.files.tables import is_table, stem_of
from grader.files.trees import lay_out
from grader.files.weights import is_weights
from grader.grading.grader import Grader, again_if_killed
from grader.grading.options import Options, preload
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Result
from grader.model.settings import Limits
from grader.model.submission import File, Submission

OnScored = Callable[[Result, Assignment], None]


def grade_files(paths: Sequence[Path], options: Options, on_scored: OnScored) -> tuple[Result, Assignment]:
    """Grade one student. The main file is the notebook that the assignment names, or else the first code file."""
    named = options.named_assignment()
    limits = options.limits_for(named)
    contents = {path: read_file(path, limits) for path in paths}
    code_files = [path for path in paths if not (is_table(path.name) or is_weights(contents[path]))]
    notebooks = {Path(path).name for path in named.notebooks} if named and len(code_files) > 1 else set()
    main = min(code_files, key=lambda path: path.name not in notebooks, default=None)
    assignment = named
    if main:
        code = code_of(read_cells(readable(main.name), contents[main], limits))
        assignment = named or catalogue.recognise(code, catalogue.built_in())
    elif paths and not named:
        table = File(readable(paths[0].name), contents[paths[0]])
        assignment = catalogue.recognise_table(table, catalogue.built_in())
    if assignment is None or not paths:
        raise catalogue.unrecognised(readable((main or paths[0]).name) if paths else "")
    if main:
        preload(assignment, options)
    with closing(
        Grader(assignment, options, has_code=bool(main), secrets=paths).require_confinement()
    ) as grader:
        submission = _submission(contents, main, grader.assignment, grader.limits)
        result = again_if_killed(grader.grade, submission)
        if main:
            _refuse_if_modules_were_forgotten(result, main)
        on_scored(result, assignment)
        return grader.search(submission, result), assignment


def _submission(
    contents: dict[Path, bytes], main: Path | None, assignment: Assignment, limits: Limits
) -> Submission:
    takes_table = any(check.takes_table for check in assignment.checks) or not main
    tables = [path for path in contents if is_table(path.name) and takes_table]
    notebooks = [
        path for path in contents if ".ipynb" in path.suffixes and path.name not in assignment.notebooks
    ]
    if len(tables) > 1 or len(notebooks) > 1:
        raise InputError(
            text("Give one notebook with its modules, one CSV, or both. For a class, give its folder or zip.")
        )
    for path, content in contents.items():
        check_size(readable(path.name), len(content), limits)
    table = File(readable(tables[0].name), contents[tables[0]]) if tables else None
    if main is None:
        if not tables:
            raise InputError(text("Give the notebook too, and not only its weights."))
        return Submission(stem_of(readable(tables[0].name)), table=table)
    entries = {
        path: FileEntry(tuple(map(readable, Path(os.path.abspath(path)).parts[1:])), partial(bytes, content))  # noqa: PTH100
        for path, content in contents.items()
        if path not in tables
    }
    tree = lay_out(
        entries[main],
        contents[main],
        list(entries.values()),
        assignment.wanted_files,
        limits,
        takes_weights=assignment.takes_weights,
    )
    return Submission(stem_of(readable(main.name)), tree.files, tree.main, table, readable(main.name))


def _refuse_if_modules_were_forgotten(result: Result, main: Path) -> None:
    """Name a module that lies beside the notebook. It is not taken unasked: it may be another student's work."""
    failed = [check for check in result.checks if check.status in ("failed", "missing")]
    missing = (failure.missing_module.partition(".")[0] for check in failed for failure in check.failures)
    for name in filter(None, missing):
        for path in (main.with_name(f"{name}.py"), main.with_name(name)):
            if path != main and os.path.exists(path) and (path.is_dir() or path.suffix in CODE_SUFFIXES):  # noqa: PTH110
                message = text(
                    "{file} imports {module}, which lies beside it. Name that too, or grade the folder with --one.",
                    file=readable(main.name),
                    module=readable(path.name),
                )
                raise InputError(message)
