"""From paths and options to a result: what the command and the Python API share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.assignment import load
from grader.assignment.data import data_folder, load_data
from grader.assignment.load import Assignment
from grader.formats.files import check_size, read_file, readable
from grader.formats.notebooks import Cell, read_cells
from grader.grading.job import File, Submission, Terms
from grader.grading.submission import grade_submission
from grader.model.errors import InputError
from grader.model.limits import Limits
from grader.model.messages import text
from grader.model.result import Result
from grader.sandbox.host import protection

CODE_SUFFIXES = (".ipynb", ".py")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


@dataclass(frozen=True)
class Options:
    assignment: str | Path | None = None
    data: Path | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    trust: bool = False
    full: bool = False
    csv_only: bool = False

    def limits_for(self, assignment: Assignment | None) -> Limits:
        own = assignment.config.limits if assignment else Limits()
        try:
            return msgspec.convert(msgspec.to_builtins(own) | dict(self.limits), Limits)
        except msgspec.ValidationError as error:
            known = ", ".join(Limits.__struct_fields__)
            raise InputError(
                text("Bad limit: {why}. The limits are {known}.", why=error, known=known)
            ) from None

    def terms(
        self, assignment: Assignment, *, has_code: bool, secrets: Sequence[Path] = (), runs_here: bool = True
    ) -> Terms:
        """Refuses, where code would run and cannot be confined."""
        run_code = has_code and not self.csv_only
        if run_code and runs_here:
            protection.describe(trust=self.trust)
        data = load_data(assignment, self.data, runs_code=run_code)
        hidden = [*secrets, *filter(None, [data_folder(assignment, self.data)])]
        return Terms(assignment, data, self.limits_for(assignment), self.trust, self.full, run_code, hidden)


def is_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES)


def grade_paths(paths: Sequence[Path], options: Options) -> tuple[Result, Assignment]:
    """Grade one student's notebook, table, or both."""
    tables = [path for path in paths if is_table(path.name)]
    code = [path for path in paths if not is_table(path.name)]
    if len(tables) > 1 or len(code) > 1 or not paths:
        raise InputError(
            text("Give one notebook, one CSV, or one of each. For a class, give its folder or zip.")
        )
    assignment = load.find(options.assignment) if options.assignment else None
    limits = options.limits_for(assignment)
    files = {path: File(readable(path.name), read_file(path, limits)) for path in paths}
    submission = Submission(
        readable((code or tables)[0].stem), *(files[kind[0]] if kind else None for kind in (code, tables))
    )
    cells = read_cells(submission.code.name, submission.code.content, limits) if submission.code else None
    return grade_read(submission, cells, assignment, options, secrets=paths)


def grade_read(
    submission: Submission,
    cells: list[Cell] | None,
    assignment: Assignment | None,
    options: Options,
    secrets: Sequence[Path] = (),
) -> tuple[Result, Assignment]:
    assignment = assignment or assignment_for(cells, load.built_in())
    if assignment is None:
        raise load.unrecognised(submission.files[0].name)
    terms = options.terms(assignment, has_code=cells is not None, secrets=secrets)
    for file in submission.files:
        check_size(file.name, len(file.content), terms.limits)
    return grade_submission(submission, terms, cells), assignment


def assignment_for(cells: Sequence[Cell] | None, candidates: Sequence[Assignment]) -> Assignment | None:
    """The assignment that this code answers or, with no code, the only one that takes a table."""
    if cells is not None:
        return load.recognise("\n".join(cell.source for cell in cells), candidates)
    taking_tables = [assignment for assignment in candidates if assignment.config.predictions]
    return taking_tables[0] if len(taking_tables) == 1 else None
