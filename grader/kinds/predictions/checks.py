"""Grade a table of predictions, whether it was handed in or a notebook wrote it."""

from collections import Counter
from collections.abc import Sequence

from grader.assignment.data import KEY_NAME, Data
from grader.assignment.settings import Predictions
from grader.formats.tables import Cell
from grader.grading.scoring import CHANCE_Z, unscored
from grader.kinds.predictions.form import Judgement
from grader.kinds.predictions.metrics import LOWER_IS_BETTER, METRICS, z_over_chance
from grader.model.messages import Message, joined, text
from grader.model.result import CheckResult, Place, Result, note

NEARLY_CONSTANT = 0.95
INVERTED_Z = -3


def record_judgement(
    result: Result, judgement: Judgement, data: Data, *, made_here: bool, place: Place | None = None
) -> None:
    """`made_here` says that the predictions were made for `data`, so that practice labels mean something."""
    settings = data.settings
    assert settings
    title = text("One valid prediction for each test row")
    form = CheckResult(id=settings.format_check, status="passed", fraction=1, title=title)
    if problems := judgement.problems:
        hints = [problem.hint for problem in problems if problem.hint]
        form = CheckResult(
            id=settings.format_check,
            status="failed",
            title=title,
            mistake=problems[0].id,
            text=joined((problem.message for problem in problems), "\n"),
            hint=joined(hints[:3]) if hints else None,
            place=place,
        )
        quality = CheckResult(
            id=settings.score_check, status="failed", text=text("There are no valid predictions to score.")
        )
    else:
        result.notes += judgement.notes
        quality = _quality(result, judgement.labels, data, settings, made_here=made_here)
    quality.title = text("Quality on the test set")
    result.checks += [form, quality]


def _quality(
    result: Result, labels: list[Cell], data: Data, settings: Predictions, *, made_here: bool
) -> CheckResult:
    measure = METRICS[settings.metric]
    is_constant = bool(settings.allowed) and _note_constant(result, labels)
    if data.key is None:
        if made_here and data.practice_labels:
            value = result.metrics[f"practice_{settings.metric}"] = measure(labels, data.practice_labels)
            message = text(
                "The {metric} on made-up practice data is {value}. It earns no points, and the real figure will differ.",
                metric=Message(settings.metric),
                value=f"{value:.4f}",
            )
            result.notes.append(note("practice_metric", message))
        message = text(
            "There is no answer key. To score this, pass --data with a folder that holds the data and {key}.",
            key=KEY_NAME,
        )
        return unscored(settings.score_check, "no_key", message)
    value = result.metrics[settings.metric] = min(measure(labels, data.key), 1e300)
    if settings.allowed:
        z = result.metrics["z_over_chance"] = z_over_chance(labels, data.key)
        if z < INVERTED_Z:
            _note_and_flag(
                result,
                "inverted",
                text("The predictions are far worse than chance. Are the classes swapped?"),
            )
        elif z < CHANCE_Z and not is_constant:
            message = text(
                "The predictions are no better than chance. Are they for the test rows, and in their order?"
            )
            _note_and_flag(result, "no_better_than_chance", message)
    direction = -1 if settings.metric in LOWER_IS_BETTER else 1
    if settings.implausible is not None and direction * (value - settings.implausible) > 0:
        message = text("{value} is implausibly good. The answers may have been used.", value=f"{value:.4f}")
        result.flags.append(note("implausibly_good", message))
    return CheckResult(id=settings.score_check, status="passed", metric=value)


def _note_constant(result: Result, labels: Sequence[Cell]) -> bool:
    label, count = Counter(labels).most_common(1)[0]
    if count < NEARLY_CONSTANT * len(labels):
        return False
    message = text(
        "The predictions are constant, or nearly so: {count} of {total} are {label}.",
        count=count,
        total=len(labels),
        label=label,
    )
    _note_and_flag(result, "constant_predictions", message)
    return True


def _note_and_flag(result: Result, kind: str, message: Message) -> None:
    result.notes.append(note(kind, message))
    result.flags.append(note(kind, message))
