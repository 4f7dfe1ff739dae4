"""The two checks of a table of predictions: its form, and its quality."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from grader.checking.check import Check, Outcome, TableRank
from grader.formats.notebooks import code_of
from grader.formats.tables import Scalar
from grader.kinds.predictions.form import Judgement, judge_predictions
from grader.kinds.predictions.metrics import LOWER_IS_BETTER, METRICS, fraction_on_scale, z_over_chance
from grader.kinds.predictions.task import PredictionTask
from grader.model.data import KEY_NAME
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import Message, joined, text
from grader.model.result import Cause, CheckResult, Note, Place, note, unscored
from grader.model.submission import File

if TYPE_CHECKING:
    from grader.checking.work import Work
    from grader.formats.code.program import Source

NEARLY_CONSTANT = 0.95
CHANCE_Z, INVERTED_Z = 2.33, -3
SIGNS_OF_WORK = (".fit(", ".predict", "to_csv")


@dataclass
class Found:
    """The table to grade, which the student handed in or their notebook wrote."""

    judgement: Judgement = field(default_factory=Judgement)
    # Why neither check can be scored.
    obstacle: tuple[Cause, Message] | None = None
    is_written_here: bool = False
    place: Place | None = None
    notes: list[Note] = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class _PredictionCheck(Check):
    task: PredictionTask
    takes_table: bool = True

    def found_in(self, work: "Work") -> Found:
        return work.shared(self.task, lambda: _find_table(self.task, work))

    def rank_table(self, table: File) -> TableRank:
        judgement = judge_predictions(table.name, table.content, self.task.expected)
        return TableRank(
            not judgement.problems, judgement.is_attempt and not judgement.is_template, judgement.is_attempt
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class FormCheck(_PredictionCheck):
    def run(self, work: "Work") -> Outcome:
        found = self.found_in(work)
        problems, notes = found.judgement.problems, found.notes
        result = CheckResult(id=self.id, status="passed", fraction=1)
        if found.obstacle:
            result = unscored(self.id, *found.obstacle)
        elif problems:
            hints = [problem.hint for problem in problems if problem.hint]
            result = CheckResult(
                id=self.id,
                status="failed",
                mistake=problems[0].id,
                text=joined((problem.message for problem in problems), "\n"),
                hint=joined(hints[:3]) if hints else None,
                place=found.place,
            )
        else:
            notes = [*found.judgement.notes, *notes]
        title = text("One valid prediction for each test row")
        return Outcome(result.changed(title=title), notes, found.flags, found.metrics)

    def progress_in(self, source: "Source") -> int:
        code = code_of(source.cells)
        if self.task.settings.target_column not in code:
            return 0
        return 1 + sum(sign in code for sign in SIGNS_OF_WORK) + (not source.blanks)


@dataclass(frozen=True, kw_only=True, eq=False)
class QualityCheck(_PredictionCheck):
    def run(self, work: "Work") -> Outcome:
        found = self.found_in(work)
        if found.obstacle:
            outcome = Outcome(unscored(self.id, *found.obstacle))
        elif found.judgement.problems:
            message = text("There are no valid predictions to score.")
            outcome = Outcome(CheckResult(id=self.id, status="failed", text=message))
        else:
            outcome = self._measured(found)
        result = outcome.result.changed(title=text("Quality on the test set"))
        return Outcome(result, outcome.notes, outcome.flags, outcome.metrics)

    def rescored(self, result: CheckResult, metrics: Mapping[str, float]) -> CheckResult:
        """Applies the scale to the stored metric."""
        settings = self.task.settings
        if result.metric is None:
            return result
        fraction, mistake = fraction_on_scale(settings.metric, result.metric, settings.scale), None
        best = max(settings.scale, key=lambda step: step[1])[0]
        hint = None if fraction == 1 else text("Full marks start at {bound}.", bound=best)
        if settings.zero_at_chance and metrics.get("z_over_chance", CHANCE_Z) < CHANCE_Z:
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

    def _measured(self, found: Found) -> Outcome:
        settings, labels, key = self.task.settings, found.judgement.labels, self.task.key
        oddities = list(_constant(labels)) if settings.allowed else []
        if key is None:
            return self._without_key(found, oddities)
        value = min(METRICS[settings.metric](labels, key), 1e300)
        metrics: dict[str, float] = {settings.metric: value}
        if settings.allowed:
            metrics["z_over_chance"] = z_over_chance(labels, key)
            oddities += _near_chance(metrics["z_over_chance"], is_constant=bool(oddities))
        flags = list(oddities)
        direction = -1 if settings.metric in LOWER_IS_BETTER else 1
        if settings.implausible is not None and direction * (value - settings.implausible) > 0:
            message = text(
                "{value} is implausibly good. The answers may have been used.", value=f"{value:.4f}"
            )
            flags.append(note("implausibly_good", message))
        return Outcome(CheckResult(id=self.id, status="passed", metric=value), oddities, flags, metrics)

    def _without_key(self, found: Found, oddities: list[Note]) -> Outcome:
        metric, notes, metrics = self.task.settings.metric, list(oddities), {}
        # A table that was handed in was made for the real test rows, so practice labels say nothing of it.
        if found.is_written_here and self.task.practice_labels:
            value = metrics[f"practice_{metric}"] = METRICS[metric](
                found.judgement.labels, self.task.practice_labels
            )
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
        return Outcome(unscored(self.id, "no_key", message), notes, oddities, metrics)


def _find_table(task: PredictionTask, work: "Work") -> Found:
    table = work.submission.table
    handed_in = judge_predictions(table.name, table.content, task.expected) if table else None
    if not work.runs_code:
        no_table = ("not_run", text("The notebook was not run, and no CSV came with it."))
        return Found(handed_in) if handed_in else Found(obstacle=no_table)  # type: ignore[arg-type]
    from grader.kinds.predictions.written import run_notebook

    try:
        return run_notebook(task, work, handed_in)
    except (SystemFault, AssignmentError) as error:
        if handed_in is None:
            raise
        return Found(
            handed_in, notes=[note("not_run", text("The notebook was not run. {why}", why=error.message))]
        )


def _constant(labels: Sequence[Scalar]) -> Iterator[Note]:
    label, count = Counter(labels).most_common(1)[0]
    if count >= NEARLY_CONSTANT * len(labels):
        message = text(
            "The predictions are constant, or nearly so: {count} of {total} are {label}.",
            count=count,
            total=len(labels),
            label=label,
        )
        yield note("constant_predictions", message)


def _near_chance(z: float, *, is_constant: bool) -> Iterator[Note]:
    if z < INVERTED_Z:
        yield note("inverted", text("The predictions are far worse than chance. Are the classes swapped?"))
    elif z < CHANCE_Z and not is_constant:
        message = text(
            "The predictions are no better than chance. Are they for the test rows, and in their order?"
        )
        yield note("no_better_than_chance", message)
