"""An assignment's data: the real files from a folder, or practice files from its generator."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from grader.assignment.declare import PracticeData, Row
from grader.assignment.load import Assignment
from grader.assignment.settings import Predictions
from grader.formats.files import read_file
from grader.formats.tables import Cell, Table, cell_value, read_table
from grader.kinds.predictions.form import Expected
from grader.model.errors import AssignmentError, InputError
from grader.model.limits import Limits
from grader.model.messages import text

KEY_NAME = "answers.csv"
TRAIN, TEST, TEMPLATE = "train", "test", "template"
TEACHERS_OWN = Limits(file_mb=1e6)


@dataclass
class Data:
    kind: Literal["real", "practice", "none"]
    # By their key under [files].
    files: dict[str, bytes]
    settings: Predictions | None = None
    # In the order of the test rows. Only the real key gives points.
    key: list[Cell] | None = None
    practice_labels: list[Cell] | None = None

    @cached_property
    def given_files(self) -> dict[str, bytes]:
        """All that reaches a run's folder."""
        if self.settings is None:
            return self.files
        id_column, target, label = (
            self.settings.id_column,
            self.settings.target_column,
            self.settings.template_label,
        )
        return self.files | {
            TEMPLATE: _as_csv(
                [{id_column: each, target: label} for each in self.table(TEST).named(id_column)]
            )
        }

    def table(self, role: str) -> Table:
        assert self.settings
        return self._tables[role]

    @cached_property
    def _tables(self) -> dict[str, Table]:
        headings = [self.settings.id_column, self.settings.target_column] if self.settings else []
        return {
            role: read_table(f"{role}.csv", self.files[role], headings)
            for role in (TRAIN, TEST)
            if role in self.files
        }

    @cached_property
    def expected(self) -> Expected:
        settings = self.settings
        assert settings
        ids = {
            role: list(map(cell_value, table.named(settings.id_column)))
            for role, table in self._tables.items()
        }
        return Expected(
            id_column=settings.id_column,
            target_column=settings.target_column,
            ids=ids[TEST],
            allowed=[cell_value(str(label)) for label in settings.allowed],
            require_id=settings.require_id,
            template_label=None
            if settings.template_label is None
            else cell_value(str(settings.template_label)),
            training_ids=frozenset(ids.get(TRAIN, ())),
        )


def data_folder(assignment: Assignment, given: Path | None) -> Path | None:
    own = assignment.folder / "data"
    return given or (own if own.is_dir() else None)


def load_data(assignment: Assignment, given: Path | None, *, runs_code: bool = True) -> Data:
    config = assignment.config
    folder = data_folder(assignment, given)
    if not config.files:
        return Data("none", {})
    if folder is None:
        return _practice(assignment)
    if not folder.is_dir():
        raise InputError(text("There is no such folder: {folder}", folder=folder))
    present = {path.name.lower(): path for path in folder.iterdir()}
    files = {}
    # A student's own submission.csv may lie where the template did, so that one is always generated.
    for role in config.files.keys() - ({TEMPLATE} if config.predictions else set()):
        names = config.files[role].names
        if path := next((present[name.lower()] for name in names if name.lower() in present), None):
            files[role] = read_file(path, TEACHERS_OWN)
        elif runs_code or (role == TEST and not (KEY_NAME in present and assignment.declared(PracticeData))):
            raise InputError(text("{folder} holds none of: {names}.", folder=folder, names=", ".join(names)))
    if config.predictions is None:
        return Data("real", files)
    # To score a table, the key is enough: practice data has the real ids.
    data = Data("real", files if TEST in files else _practice(assignment).files, config.predictions)
    if any(data.table(TEST).named(config.predictions.target_column, required=False)):
        raise InputError(
            text(
                "The test file in {folder} holds the answers, and students' code would read them.",
                folder=folder,
            )
        )
    if len(set(data.expected.ids)) != len(data.expected.ids) or not data.expected.ids:
        raise InputError(
            text("The test file in {folder} must have rows, each with an id of its own.", folder=folder)
        )
    data.key = _read_key(present[KEY_NAME], data.expected) if KEY_NAME in present else None
    return data


def _read_key(path: Path, expected: Expected) -> list[Cell]:
    table = read_table(path.name, read_file(path, TEACHERS_OWN), [expected.id_column, expected.target_column])
    answers: dict[Cell, Cell] = {}
    columns = (map(cell_value, table.named(name)) for name in (expected.id_column, expected.target_column))
    for row_id, answer in zip(*columns, strict=True):
        # Two answers that differ are as good as none.
        answers[row_id] = answer if answers.get(row_id, answer) == answer else ""
    key = [answers.get(test_id, "") for test_id in expected.ids]
    for test_id, answer in zip(expected.ids, key, strict=True):
        if answer not in expected.allowed if expected.allowed else isinstance(answer, str):
            raise InputError(
                text("{file} does not give one valid answer for id {id}.", file=path, id=test_id)
            )
    return key


def _practice(assignment: Assignment) -> Data:
    import numpy as np

    generators = assignment.declared(PracticeData)
    if not generators:
        raise InputError(text("This assignment needs its data files. Pass --data with their folder."))
    settings = assignment.config.predictions
    try:
        tables = dict(generators[0].make(np.random.default_rng(assignment.config.seed)))
        if settings is None:
            return Data("practice", {role: _as_csv(rows) for role, rows in tables.items()})
        labels = [cell_value(str(row[settings.target_column])) for row in tables[TEST]]
        tables[TEST] = [
            {name: row[name] for name in row if name != settings.target_column} for row in tables[TEST]
        ]
        return Data(
            "practice",
            {role: _as_csv(rows) for role, rows in tables.items()},
            settings,
            practice_labels=labels,
        )
    except Exception as error:
        raise AssignmentError(assignment.crash(error)) from None


def _as_csv(rows: Sequence[Row]) -> bytes:
    content = io.StringIO()
    writer = csv.DictWriter(content, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return content.getvalue().encode()
