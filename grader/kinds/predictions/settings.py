"""The `[predictions]` table of assignment.toml."""

from typing import Annotated

import msgspec

from grader.kinds.predictions.metrics import MetricName
from grader.model.settings import Section, Worth

# The keys under [files] that a prediction task gives a meaning to.
TRAIN, TEST, TEMPLATE = "train", "test", "template"


class Predictions(Section, frozen=True):
    id_column: str
    target_column: str
    format_check: str
    score_check: str
    # Pairs of an inclusive bound and its points.
    scale: Annotated[list[tuple[float, Worth]], msgspec.Meta(min_length=1)]
    metric: MetricName = "accuracy"
    allowed: list[int | str] = []
    # The label in every row of `files.template`, which is generated.
    template_label: int | str | None = None
    require_id: bool = False
    zero_at_chance: bool = False
    # A metric better than this is flagged for staff.
    implausible: float | None = None
