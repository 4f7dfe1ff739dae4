"""The checks of a table of predictions: its form, and its quality."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from grader.checks.check import Check, Outcome, TableRank, assignment_fault
from grader.checks.mistakes import Mistake
from grader.checks.outside_causes import OutsideCause
from grader.files.notebooks import code_of
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import Message, joined, text
from grader.model.result import CheckResult, Note, note, unscored
from grader.model.submission import KEY_NAME, File
from grader.predictions import oddities
from grader.predictions.form import FoundTable, judge_predictions
from grader.predictions.key import Key, Part
from grader.predictions.metrics import fraction_on_scale, margin
from grader.predictions.task import PredictionTask

if TYPE_CHECKING:
    from grader.checks.work import Work
    from grader.code.program import SourceFile

# These only help to choose among several notebooks of one student.
SIGNS_OF_WORK = (".fit(", ".predict", "to_csv")


@dataclass(frozen=True, kw_only=True, eq=False)
class _PredictionCheck(Check):
    task: PredictionTask

    def found_in(self, work: "Work") -> FoundTable:
        """Return the table to grade. It is found once, for all the task's checks."""
        return work.shared(self.task, lambda: _find_table(self.task, work))

    def rank_table(self, table: File) -> TableRank:
        report = judge_predictions(table.name, table.content, self.task.expected)
        is_filled_in = report.is_attempt and not report.is_template
        return TableRank(not report.problems, is_filled_in, report.is_attempt)


@dataclass(frozen=True, kw_only=True, eq=False)
class FormCheck(_PredictionCheck):
    """Passes if the table has one valid prediction for each test row."""

    def run(self, work: "Work") -> Outcome:
        found = self.found_in(work)
        problems, notes = found.report.problems, found.notes
        result = CheckResult(id=self.id, status="passed", fraction=1)
        if found.obstacle:
            result = unscored(self.id, *found.obstacle)
        elif problems:
            message, hint = _each_with_its_hint(problems)
            result = CheckResult(
                id=self.id,
                status="failed",
                mistake=problems[0].id,
                text=message,
                hint=hint,
                place=found.place,
            )
        else:
            notes = [*found.report.notes, *notes]
        title = text("One valid prediction for each test row")
        if not self.takes_table:
            title = text("The trained model loads and predicts")
        return Outcome(result.changed(title=title), () if self.hidden else notes, found.flags, found.metrics)

    def progress_in(self, source: "SourceFile") -> int:
        code = code_of(source.cells)
        if not any(target in code for target in self.task.settings.targets):
            return 0
        return 1 + sum(sign in code for sign in SIGNS_OF_WORK) + (not source.blanks)


@dataclass(frozen=True, kw_only=True, eq=False)
class QualityCheck(_PredictionCheck):
    """Scores the predictions by the task's metric, on one part of the key.

    Nothing that it says depends on the other part. A hidden one leaves the student no notes.
    """

    part: Part = "public"

    def run(self, work: "Work") -> Outcome:
        found = self.found_in(work)
        if found.obstacle:
            outcome = Outcome(unscored(self.id, *found.obstacle))
        elif found.report.problems:
            message = text("There are no valid predictions to score.")
            outcome = Outcome(CheckResult(id=self.id, status="failed", text=message))
        elif self.task.key:
            outcome = self._measured(found, self.task.key)
        else:
            outcome = self._without_key(found)
        result = self.rescored(outcome.result, outcome.metrics).changed(title=self._title)
        if found.doubt and result.metric is not None and result.is_lost:
            held = OutsideCause("assignment", joined([result.text or Message(""), found.doubt])).outcome(
                self.id
            )
            return Outcome(held.result.changed(title=self._title), flags=held.flags)
        return Outcome(result, () if self.hidden else outcome.notes, outcome.flags, outcome.metrics)

    def rescored(self, result: CheckResult, metrics: Mapping[str, float]) -> CheckResult:
        """Apply the scale to the stored metric."""
        settings = self.task.settings
        if result.metric is None:
            return result
        fraction, mistake = fraction_on_scale(settings.chosen_metric, result.metric, settings.scale), None
        best = max(settings.scale, key=lambda step: step[1])[0]
        hint = None if fraction == 1 else text("Full marks start at {bound}.", bound=best)
        z = metrics.get(_stored_name("z_over_chance", self.part), oddities.CHANCE_Z)
        if settings.zero_at_chance and z < oddities.CHANCE_Z:
            fraction, mistake = 0, "no_better_than_chance"
            hint = text("Predictions that are no better than chance earn nothing in this assignment.")
        return result.changed(
            status="passed" if fraction == 1 else "partial" if fraction else "failed",
            fraction=fraction,
            mistake=mistake,
            hint=hint,
            text=text(
                "The {metric} is {value}.", metric=Message(settings.metric), value=f"{result.metric:.4f}"
            ),
        )

    @property
    def _title(self) -> Message:
        if self.part == "private":
            return text("Quality on the private part of the test set")
        if self.task.settings.private_check:
            return text("Quality on the public part of the test set")
        return text("Quality on the test set")

    def _measured(self, found: FoundTable, key: Key) -> Outcome:
        """Compute the metric. `rescored` then turns it into points."""
        settings, measure = self.task.settings, self.task.measure
        assert measure
        truth, predicted = key.only(self.part, key.answers), key.only(self.part, found.report.labels)
        try:
            value = measure(truth, predicted)
        except Exception as error:
            return self._not_measured(error)
        metrics = {_stored_name(settings.metric, self.part): value}
        notes = self._oddities(found)
        if self.task.classes and measure.metric.predicts != "text":
            z = metrics[_stored_name("z_over_chance", self.part)] = measure.z_over_chance(truth, predicted)
            if self.part == "public":
                is_constant = any(each.id == "constant_predictions" for each in notes)
                notes += oddities.near_chance(z, len(truth), is_constant=is_constant)
        flags = list(notes)
        if settings.implausible is not None and margin(measure.metric, value, settings.implausible) > 0:
            message = text(
                "{value} is implausibly good. The answers may have been used.", value=f"{value:.4f}"
            )
            flags.append(note("implausibly_good", message))
        return Outcome(CheckResult(id=self.id, status="passed", metric=value), notes, flags, metrics)

    def _not_measured(self, error: Exception) -> Outcome:
        """Fail the check if the predictions caused the metric's error, and otherwise leave it unscored."""
        name, is_teachers_function = self.task.settings.metric, self.task.settings.predicts is not None
        if isinstance(error, Mistake):
            failed = CheckResult(
                id=self.id, status="failed", mistake=error.id, text=error.message, hint=error.hint
            )
            return Outcome(failed)
        # scikit-learn took this key when it was loaded, so what it refuses now is in the predictions.
        if isinstance(error, ValueError) and not is_teachers_function:
            message = text(
                "The {metric} of these predictions cannot be computed: {why}", metric=name, why=error
            )
            return Outcome(CheckResult(id=self.id, status="failed", mistake="no_metric", text=message))
        # The error's own words may quote the key, so only staff see them.
        why = text("{metric} failed on these predictions.", metric=name)
        line = traceback.extract_tb(error.__traceback__)[-1].line
        details = text("{error}", error=f"{name}: {type(error).__name__}: {error} ({line})")
        return Outcome(
            unscored(self.id, "assignment", assignment_fault(why)), flags=[note("metric_failed", details)]
        )

    def _oddities(self, found: FoundTable) -> list[Note]:
        """Return the notes that need no key. They are about the whole file, so only the public check gives them."""
        if self.part == "private":
            return []
        labels, expected = found.report.labels, self.task.expected
        # The note quotes a prediction, and a model's own numbers could spell out the hidden inputs.
        may_quote = self.takes_table or expected.predicts == "labels"
        constant = oddities.constant(labels, expected) if self.task.classes and may_quote else ()
        return [*constant, *oddities.of_another_kind(labels, expected, self.task.settings.metric)]

    def _without_key(self, found: FoundTable) -> Outcome:
        """Leave the check unscored, with the metric on the practice data if the notebook ran on that."""
        metric, truth = self.task.settings.metric, self.task.practice_labels
        flags = self._oddities(found)
        notes, metrics = list(flags), {}
        # A table that was handed in was made for the real test rows, so practice labels say nothing of it.
        if found.is_written_here and truth and self.part == "public" and self.task.measure:
            # The figure earns no points, so a metric that fails on made-up data is no reason to stop.
            with suppress(Exception):
                value = metrics[f"practice_{metric}"] = self.task.measure(truth, found.report.labels)
                message = text(
                    "The {metric} on made-up practice data is {value}. It earns no points, and the real figure will differ.",
                    metric=Message(metric),
                    value=f"{value:.4f}",
                )
                notes.append(note("practice_metric", message))
        message = text(
            "There is no answer key. To score this, pass --data with a folder that holds the data and {key}.",
            key=KEY_NAME,
        )
        return Outcome(unscored(self.id, "no_key", message), notes, flags, metrics)


def prediction_check(task: PredictionTask, check_id: str, points: float, *, hidden: bool) -> Check | None:
    """Return the check that `[predictions]` gives this id to, if any."""
    settings, takes_table = task.settings, not task.settings.model_input
    if check_id == settings.format_check:
        return FormCheck(id=check_id, points=points, hidden=hidden, task=task, takes_table=takes_table)
    if check_id not in (settings.score_check, settings.private_check):
        return None
    part: Part = "public" if check_id == settings.score_check else "private"
    return QualityCheck(
        id=check_id,
        points=points,
        hidden=hidden,
        task=task,
        takes_table=takes_table,
        part=part,
        metric=_stored_name(settings.metric, part),
        lower_is_better=settings.chosen_metric.lower_is_better,
    )


def _stored_name(metric: str, part: Part) -> str:
    return f"private_{metric}" if part == "private" else metric


def _each_with_its_hint(problems: Sequence[Mistake]) -> tuple[Message, Message | None]:
    """Return the result's message and hint. With several problems, each hint goes in the message, below its own."""
    if len(problems) == 1:
        return problems[0].message, problems[0].hint
    lines = []
    for problem in problems:
        lines.append(problem.message)
        if problem.hint:
            lines.append(text("  {hint}", hint=text("Hint: {hint}", hint=problem.hint)))
    return joined(lines, "\n"), None


def _find_table(task: PredictionTask, work: "Work") -> FoundTable:
    """Judge the table that was handed in, or else the one that the notebook writes or its model predicts."""
    if task.settings.model_input:
        from grader.predictions.trained.run import run_model
        from grader.predictions.trained.task import ModelTask

        return run_model(cast(ModelTask, task), work)
    table = work.submission.table
    handed_in = judge_predictions(table.name, table.content, task.expected) if table else None
    if not work.runs_code:
        if handed_in:
            return FoundTable(handed_in)
        return FoundTable(obstacle=("not_run", text("The notebook was not run, and no CSV came with it.")))
    from grader.predictions.written import run_notebook

    try:
        return run_notebook(task, work, handed_in)
    except (SystemFault, AssignmentError) as error:
        if handed_in is None:
            raise
        return FoundTable(
            handed_in, notes=[note("not_run", text("The notebook was not run. {why}", why=error.message))]
        )
