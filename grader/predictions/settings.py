"""The `[predictions]` table of assignment.toml. docs/predictions.md describes it for teachers."""

import difflib
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from grader.model.messages import Message, as_message
from grader.model.settings import Section, Worth
from grader.predictions.metrics import FIRST_METRICS, METRICS, Metric, Predicts, margin, metric_named

# The keys under [files] that a prediction task gives a meaning to.
TRAIN, TEST, TEMPLATE = "train", "test", "template"
# Results and gradebooks have fields of these names, so a metric may not have one of them.
TAKEN_NAMES = (
    "student", "lms_id", "score", "max_score", "auto_score", "percent", "status", "late_penalty", "attention",
    "comment", "reproduced", "z_over_chance",
)  # fmt: skip
Label = bool | int | float | str


class Predictions(Section, frozen=True, kw_only=True):
    """The settings of a prediction task."""

    id_column: str = "id"
    # Where the test file has no id column: the id of its first row. The rest count on from it.
    first_id: int | None = None
    target_column: str | Annotated[list[str], msgspec.Meta(min_length=1)]
    # With this, students hand in a trained model. It names the key's array of inputs, as `target_column` does answers.
    model_input: str = ""
    format_check: str
    score_check: str
    # With this, `score_check` sees only the rows that the key's `part_column` calls public.
    private_check: str = ""
    part_column: str = "Usage"
    # Pairs of an inclusive bound and its points.
    scale: Annotated[list[tuple[float, Worth]], msgspec.Meta(min_length=1)]
    metric: str = "accuracy"
    # These two make `metric` the name of a function of the teacher's.
    predicts: Predicts | None = None
    lower_is_better: bool | None = None
    allowed: list[Label] = []
    positive_label: Label | None = None
    # The label in every row of `files.template`, which is generated.
    template_label: Label | None = None
    require_id: bool = False
    zero_at_chance: bool = False
    # A metric better than this is flagged for staff.
    implausible: float | None = None

    @property
    def targets(self) -> list[str]:
        return [self.target_column] if isinstance(self.target_column, str) else self.target_column

    @property
    def chosen_metric(self) -> Metric:
        if self.predicts is None:
            metric = metric_named(self.metric)
            assert metric
            return metric
        return Metric(
            self.predicts,
            lower_is_better=bool(self.lower_is_better),
            is_binary=self.predicts in ("probabilities", "scores"),
            is_multiclass=self.predicts == "probabilities" and len(self.targets) == 1,
        )

    def faults(self, public: Collection[str], hidden: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yield each faulty key with what is wrong. `public` and `hidden` are the ids of the listed checks."""
        for key, check_id in (("format_check", self.format_check), ("score_check", self.score_check)):
            if check_id not in (*public, *hidden):
                listed = ", ".join([*public, *hidden]) or "none"
                yield key, f"[checks] must list {check_id}, the {key}. It lists: {listed}"
        if self.private_check and self.private_check not in hidden:
            why = f"[hidden_checks] must list {self.private_check}, so that students never see its metric"
            yield "private_check", why
        if self.private_check in (self.format_check, self.score_check):
            yield "private_check", "private_check must be a check of its own"
        if len({self.id_column, *self.targets}) <= len(self.targets):
            yield "target_column", "the id column and each target column need names of their own"
        if self.model_input and len(self.targets) > 1:
            yield "target_column", "with model_input, this is the name of one array"
        if faults := list(self._metric_faults()):
            yield from faults
        else:
            yield from (("scale", why) for why in self._scale_faults())

    def _metric_faults(self) -> Iterator[tuple[str, str]]:
        if self.predicts is None and metric_named(self.metric) is None:
            close = difflib.get_close_matches(self.metric.lower(), METRICS, 1)
            guess = f" Did you mean {close[0]}?" if close else ""
            own = "For a function of your own, set predicts and lower_is_better too."
            choices = f"Otherwise choose from: {', '.join(METRICS)}"
            yield "metric", f"there is no metric {self.metric}.{guess} {own} {choices}"
        elif (self.predicts is None) != (self.lower_is_better is None):
            why = "predicts and lower_is_better describe a function of your own: set both, or neither"
            yield "predicts" if self.predicts else "lower_is_better", why
        elif self.chosen_metric.predicts == "masks" and not self.model_input:
            yield "metric", f"{self.metric} compares masks, which only a model gives. Set model_input"
        elif self.metric in TAKEN_NAMES:
            yield "metric", f"results have a {self.metric} already, so give your function another name"

    def _scale_faults(self) -> Iterator[str]:
        metric = self.chosen_metric
        best, most = max(self.scale, key=lambda step: step[1])
        if not most:
            yield "the scale gives no points"
        if any(math.isnan(bound) for bound, _ in self.scale):
            yield "each bound of the scale must be a number"
        if metric.is_negated and best > 0:
            yield f"{self.metric} is never above 0. Negate the bounds, or leave out neg_"
        is_reversed = any(points < most and margin(metric, bound, best) > 0 for bound, points in self.scale)
        # Stored assignments may have such a step, which never counts.
        if is_reversed and (self.predicts or self.metric not in FIRST_METRICS):
            better = "lower" if metric.lower_is_better else "higher"
            yield f"a {better} {self.metric} is better, and the scale gives it fewer points"


DataRow = Mapping[str, Any]


@dataclass(frozen=True)
class Feature:
    """A column that the task asks students to build, as declared with `feature`."""

    column: str
    # The right value for one row of the data, or None where the student is free to choose.
    value_for: Callable[[DataRow], object]
    advice: Message


def feature(column: str, advice: Message | str) -> Callable[[Callable[[DataRow], object]], Feature]:
    """Give `advice` to a notebook that builds `column` and never gets it right. It changes no points.

    Example::

        @feature("is_adult", "It should be 1 from the age of 18.")
        def is_adult(row):
            return row["age"] >= 18
    """
    return lambda value_for: Feature(column, value_for, as_message(advice))
