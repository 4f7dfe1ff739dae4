"""Work out a task's classes from its settings and its training file. Never from the key, which is secret."""

from collections.abc import Iterable

from grader.files.tables import Scalar, Table, cell_value
from grader.model.errors import AssignmentError
from grader.predictions.expected import BLANKS
from grader.predictions.metrics import FIRST_METRICS
from grader.predictions.settings import Predictions

CLASSES_WHERE_ONE_IS_POSITIVE = ({0, 1}, {-1, 1})


def classes_of(settings: Predictions, train: Table | None) -> dict[Scalar, str]:
    """Return each class with its spelling, or none for a task about numbers. Of two, the positive one is last.

    Raises AssignmentError if the metric needs another number of classes.
    """
    metric = settings.chosen_metric
    classes = _by_value(map(str, settings.allowed))
    needs_classes = metric.is_binary or metric.is_multiclass
    # With accuracy, stored assignments leave `allowed` out to mean any number, whatever the training file holds.
    may_be_text = metric.predicts == "labels" and settings.metric not in FIRST_METRICS
    if not classes and (needs_classes or may_be_text):
        seen = _training_classes(settings, train)
        if needs_classes or all(isinstance(label, str) for label in seen):
            classes = seen
    if not needs_classes and settings.positive_label is None:
        return classes
    classes = classes or _by_value("01")
    takes_two = metric.is_binary or len(settings.targets) > 1
    if len(classes) == 2 and (takes_two or not needs_classes):
        positive = _positive(settings, classes)
        return dict(sorted(classes.items(), key=lambda each: each[0] == positive))
    if len(classes) > 2 and metric.is_multiclass and len(settings.targets) == 1:
        return classes
    if not needs_classes:
        raise AssignmentError(f"positive_label is for two classes, and there are: {_listed(classes)}.")
    wanted = "two classes" if takes_two else "three classes or more"
    raise AssignmentError(
        f"{settings.metric} needs {wanted}, and the task has: {_listed(classes)}. Set `allowed` to the classes, or "
        "choose another metric: f1 and roc_auc are for two classes, and f1_macro and roc_auc_ovr for more."
    )


def _training_classes(settings: Predictions, train: Table | None) -> dict[Scalar, str]:
    """Return the labels in the training file, sorted, with numbers before text."""
    if train is None:
        return {}
    cells = {cell for name in settings.targets for cell in train.named(name, required=False)}
    classes = _by_value(sorted(cells, reverse=True))
    in_order = sorted(classes, key=lambda label: (isinstance(label, str), label))
    return {label: classes[label] for label in in_order if label not in BLANKS}


def _positive(settings: Predictions, classes: dict[Scalar, str]) -> Scalar:
    if settings.positive_label is None and set(classes) in CLASSES_WHERE_ONE_IS_POSITIVE:
        return 1
    if settings.positive_label is None or cell_value(str(settings.positive_label)) not in classes:
        why = f"{settings.metric} needs to know which class is positive"
        raise AssignmentError(f"{why}. In assignment.toml, set positive_label to one of: {_listed(classes)}.")
    return cell_value(str(settings.positive_label))


def _by_value(spellings: Iterable[str]) -> dict[Scalar, str]:
    return {cell_value(spelling): spelling for spelling in spellings}


def _listed(classes: dict[Scalar, str]) -> str:
    return ", ".join(list(classes.values())[:10]) + ("…" if len(classes) > 10 else "")
