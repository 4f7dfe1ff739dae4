"""A prediction task: its test rows, their key, and the files that a notebook is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from grader.files.tables import Scalar, Table, cell_value, csv_of, read_table, values_of
from grader.model.errors import AssignmentError, InputError
from grader.model.messages import text
from grader.model.settings import DataFile
from grader.model.submission import KEY_NAME, Data, File
from grader.predictions.classes import classes_of
from grader.predictions.expected import Answer, ExpectedForm
from grader.predictions.key import Key, read_key
from grader.predictions.measure import Measure
from grader.predictions.settings import TEMPLATE, TEST, TRAIN, Feature, Predictions


@dataclass(frozen=True, eq=False)
class PredictionTask:
    """The settings and data of a prediction task. Nothing is read until it is needed, and faulty data then raises."""

    settings: Predictions
    file_settings: Mapping[str, DataFile]
    load_data: Callable[[], Data]
    # Made-up data, whose test rows have labels. It has the real ids, so with it a key is enough to score a table.
    load_practice: Callable[[], Data | None]
    load_features: Callable[[], Sequence[Feature]]
    # The teacher's function of that name, if this copy of the assignment has it.
    load_function: Callable[[str], Callable[..., Any] | None]
    # For trying an assignment out, when nobody is being graded.
    practice_is_key: bool = False

    @property
    def is_practice(self) -> bool:
        return self.load_data().kind == "practice"

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The key's arrays by name, in a task that takes a model."""
        return {}

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The files that a notebook is given, by their keys under [files]. None of them holds an answer to a test row."""
        files, test, expected = dict(self._data.files), self.tables[TEST], self.expected
        if self._data.kind == "practice":
            answers = test.positions(*self.settings.targets)
            kept = [at for at in range(len(test.header)) if at not in answers]
            files[TEST] = csv_of([[row[at] for at in kept] for row in (test.header, *test.rows)])
        # A student's own file may lie where the template did, so that one is always generated.
        ids = expected.ids if expected.ids_count_rows else test.named(expected.id_column)
        labels = [self.settings.template_label] * len(expected.columns)
        files[TEMPLATE] = csv_of([expected.header, *((each, *labels) for each in ids)])
        return files

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The training table, if there is one, and then the test table, by their keys under [files]."""
        return ({TRAIN: self._train} if self._train else {}) | {TEST: self._read_test()}

    @cached_property
    def _train(self) -> Table | None:
        return self._read(TRAIN) if TRAIN in self._data.files else None

    def _read_test(self) -> Table:
        if self._train and self.settings.first_id is not None:
            # The file may have neither ids nor answers. Only the features then tell its header from a title.
            return self._read(TEST, *filter(str.strip, self._train.header))
        return self._read(TEST)

    def _read(self, role: str, *other_headings: str) -> Table:
        name = self.file_settings[role].names[0] if role in self.file_settings else role
        headings = [self.settings.id_column, *self.settings.targets, *other_headings]
        return read_table(name, self._data.files[role], headings)

    @cached_property
    def classes(self) -> dict[Scalar, str]:
        return classes_of(self.settings, self._train)

    @cached_property
    def expected(self) -> ExpectedForm:
        """What a student's table must hold."""
        settings, metric = self.settings, self.settings.chosen_metric
        # Not from `tables`, which would keep every row in memory. Scoring a CSV needs only the ids.
        test = self._read_test()
        has_answers = any(any(test.named(each)) for each in settings.targets if test.positions(each))
        if has_answers and self._data.kind == "real":
            message = "The test file in {folder} holds the answers, and students' code would read them."
            raise InputError(text(message, folder=self.load_data().folder))
        has_column_for_each_class = metric.is_multiclass and len(self.classes) > 2
        columns = list(self.classes.values()) if has_column_for_each_class else settings.targets
        template_label = settings.template_label
        return ExpectedForm(
            id_column=settings.id_column,
            columns=columns,
            ids=self._test_ids(test),
            allowed={} if metric.predicts in ("scores", "probabilities", "text") else self.classes,
            predicts=metric.predicts,
            adds_up_to_one=metric.is_multiclass and len(columns) > 1,
            ids_count_rows=settings.first_id is not None,
            require_id=settings.require_id,
            template_label=None if template_label is None else cell_value(str(template_label)),
            training_ids=self._training_ids(),
        )

    @cached_property
    def key_form(self) -> ExpectedForm:
        """What the key must hold: classes, even where students give their probabilities."""
        form = replace(self.expected, columns=self.settings.targets)
        if form.predicts in ("scores", "probabilities"):
            return replace(form, allowed=self.classes, predicts="labels")
        return form

    @cached_property
    def practice_labels(self) -> Sequence[Answer] | None:
        if not self.is_practice:
            return None
        return read_key(File("the practice data", self._data.files[TEST]), self.key_form, None).answers

    @cached_property
    def key(self) -> Key | None:
        """The answer key, if there is one. Raises AssignmentError if the metric cannot be computed on it."""
        settings, form, file = self.settings, self.key_form, self.load_data().key
        if file:
            key = read_key(file, form, settings.part_column if settings.private_check else None)
        elif self.practice_is_key and self.practice_labels:
            key = Key(self.practice_labels)
        else:
            return None
        self._check_metric(key)
        return key

    def key_files(self) -> dict[str, bytes]:
        """Return the key as a data folder would hold it, by file name."""
        return {KEY_NAME: self.key.to_csv(self.key_form, self.settings.part_column)} if self.key else {}

    def _check_metric(self, key: Key) -> None:
        name = self.settings.metric
        if self.measure is None:
            raise AssignmentError(
                f"Neither checks.py nor hidden_checks.py has the metric's function, {name}."
            )
        if self.measure.own_function:
            return
        for part in ("public", "private") if key.parts else ("public",):
            try:
                self.measure.try_out(key.only(part, key.answers))
            except (ValueError, ArithmeticError) as error:
                rows = f"the {part} part of the key" if key.parts else "this key"
                raise AssignmentError(f"{name} cannot be computed on {rows}: {error}") from None

    @cached_property
    def measure(self) -> Measure | None:
        """What computes the metric. None if that is a function of the teacher's which this copy of the assignment lacks."""
        metric = self.settings.chosen_metric
        if metric.function:
            return Measure(metric, self.classes)
        function = self.load_function(self.settings.metric)
        return Measure(metric, self.classes, function) if function else None

    def is_for_another_task(self, file: File) -> bool:
        """Whether a table's headings are words, none of them this task's, and it has another number of rows."""
        headings = [self.settings.id_column, *self.settings.targets]
        test_rows = len(self.tables[TEST].rows)
        try:
            table = read_table(file.name, file.content, headings, most_rows=test_rows + 1)
        except InputError:
            return False
        has_words = len(table.header) > 1 and all(isinstance(cell_value(each), str) for each in table.header)
        return has_words and not table.positions(*headings) and len(table.rows) != test_rows

    def _training_ids(self) -> Sequence[Scalar]:
        train, column = self._train, self.settings.id_column
        if self.settings.first_id is None and train and train.positions(column):
            return values_of(train.column_called(column))
        return ()

    def _test_ids(self, test: Table) -> Sequence[Scalar]:
        column, first = self.settings.id_column, self.settings.first_id
        has_ids = bool(test.positions(column))
        if first is None and not has_ids:
            raise AssignmentError(
                f"{test.name} has no {column} column. In assignment.toml, set id_column to one of: "
                f"{', '.join(test.header[:20])}. Or, if ids just count the rows, set first_id to 0 or 1."
            )
        own_ids = values_of(test.column_called(column)) if has_ids else []
        ids: Sequence[Scalar] = own_ids if first is None else list(range(first, first + len(test.rows)))
        if has_ids and own_ids != ids:
            raise AssignmentError(
                f"{test.name} has ids of its own, in {column}. Take first_id out of assignment.toml."
            )
        if not ids or len(set(ids)) < len(ids) or "" in ids:
            message = "The test file in {folder} must have rows, each with an id of its own."
            raise InputError(text(message, folder=self.load_data().folder))
        return ids

    @cached_property
    def _data(self) -> Data:
        """The data to use: what was supplied, or the practice data if only a key was."""
        data = self.load_data()
        if TEST in data.files:
            return data
        if practice := data.key and self.load_practice():
            return practice
        names = ", ".join(self.file_settings[TEST].names)
        raise InputError(text("{folder} holds none of: {names}.", folder=data.folder, names=names))
