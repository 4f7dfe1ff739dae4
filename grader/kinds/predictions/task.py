"""A prediction task: its test rows, their key, and the files that a notebook is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from grader.formats.tables import Scalar, Table, cell_value, csv_of, read_table
from grader.kinds.predictions.declare import Feature
from grader.kinds.predictions.form import Expected
from grader.kinds.predictions.settings import TEMPLATE, TEST, TRAIN, Predictions
from grader.model.data import Data
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.settings import DataFile


@dataclass(frozen=True, eq=False)
class PredictionTask:
    """Nothing is read until it is needed. Faulty data then raises InputError."""

    settings: Predictions
    file_settings: Mapping[str, DataFile]
    load_data: Callable[[], Data]
    # Made-up data, whose test rows have labels. It has the real ids, so with it a key is enough to score a table.
    load_practice: Callable[[], Data | None]
    load_features: Callable[[], Sequence[Feature]]
    # For trying an assignment out, when nobody is being graded.
    practice_is_key: bool = False

    @property
    def is_practice(self) -> bool:
        return self.load_data().kind == "practice"

    @cached_property
    def files(self) -> dict[str, bytes]:
        """What reaches a run's folder, by its key under [files]."""
        files = dict(self._data.files)
        test = self.tables[TEST]
        if self._data.kind == "practice":
            kept = [
                at for at in range(len(test.header)) if at not in test.positions(self.settings.target_column)
            ]
            files[TEST] = csv_of([[row[at] for at in kept] for row in (test.header, *test.rows)])
        # A student's own file may lie where the template did, so that one is always generated.
        label = self.settings.template_label
        header = (self.settings.id_column, self.settings.target_column)
        files[TEMPLATE] = csv_of([header, *((each, label) for each in test.named(self.settings.id_column))])
        return files

    @cached_property
    def tables(self) -> dict[str, Table]:
        headings = [self.settings.id_column, self.settings.target_column]
        files = self._data.files
        return {
            role: read_table(f"{role}.csv", files[role], headings) for role in (TRAIN, TEST) if role in files
        }

    @cached_property
    def expected(self) -> Expected:
        settings, folder = self.settings, self.load_data().folder
        ids = {
            role: list(map(cell_value, table.named(settings.id_column)))
            for role, table in self.tables.items()
        }
        if self._data.kind == "real" and any(self.tables[TEST].named(settings.target_column, required=False)):
            message = "The test file in {folder} holds the answers, and students' code would read them."
            raise InputError(text(message, folder=folder))
        if len(set(ids[TEST])) != len(ids[TEST]) or not ids[TEST]:
            message = "The test file in {folder} must have rows, each with an id of its own."
            raise InputError(text(message, folder=folder))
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

    @cached_property
    def practice_labels(self) -> list[Scalar] | None:
        if not self.is_practice:
            return None
        return list(map(cell_value, self.tables[TEST].named(self.settings.target_column)))

    @cached_property
    def key(self) -> list[Scalar] | None:
        """The right labels, in the order of the test rows."""
        expected, file = self.expected, self.load_data().key
        if file is None:
            return self.practice_labels if self.practice_is_key else None
        table = read_table(file.name, file.content, [expected.id_column, expected.target_column])
        answers: dict[Scalar, Scalar] = {}
        columns = (
            map(cell_value, table.named(name)) for name in (expected.id_column, expected.target_column)
        )
        for row_id, answer in zip(*columns, strict=True):
            # Two answers that differ are as good as none.
            answers[row_id] = answer if answers.get(row_id, answer) == answer else ""
        key = [answers.get(test_id, "") for test_id in expected.ids]
        for test_id, answer in zip(expected.ids, key, strict=True):
            if answer not in expected.allowed if expected.allowed else isinstance(answer, str):
                message = text(
                    "{file} does not give one valid answer for id {id}.", file=file.name, id=test_id
                )
                raise InputError(message)
        return key

    @cached_property
    def _data(self) -> Data:
        data = self.load_data()
        if TEST in data.files:
            return data
        if practice := data.key and self.load_practice():
            return practice
        names = ", ".join(self.file_settings[TEST].names)
        raise InputError(text("{folder} holds none of: {names}.", folder=data.folder, names=names))
