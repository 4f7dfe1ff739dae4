"""The metrics that assignment.toml can name, and the scale that turns one into a share of the points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

# What a cell of the predictions holds. Scores rank the rows as probabilities do, and may be any numbers.
Predicts = Literal["labels", "numbers", "probabilities", "scores", "text", "masks"]


@dataclass(frozen=True)
class Metric:
    """What is known of a metric without computing it.

    >>> METRICS["log_loss"].predicts, METRICS["log_loss"].lower_is_better
    ('probabilities', True)
    """

    predicts: Predicts
    # Its name in sklearn.metrics or in measure.py, with the arguments to give it. Empty for a function of the teacher's.
    function: str = ""
    arguments: Mapping[str, object] = field(default_factory=dict)
    lower_is_better: bool = False
    is_negated: bool = False
    # Whether it can judge two classes, of which one is the positive one.
    is_binary: bool = False
    # Whether it can take a probability for each class, which add up to 1 in each row.
    is_multiclass: bool = False


_ERRORS = {
    "mean_absolute_error": "mae",
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_squared_log_error": "msle",
    "root_mean_squared_log_error": "rmsle",
    "mean_absolute_percentage_error": "mape",
}
_OTHER_ERRORS = ("median_absolute_error", "max_error", "mean_poisson_deviance", "mean_gamma_deviance")
_AVERAGED = ("f1", "precision", "recall", "jaccard")
_OF_CLUSTERS = (
    "adjusted_mutual_info", "adjusted_rand", "completeness", "fowlkes_mallows", "homogeneity", "mutual_info",
    "normalized_mutual_info", "rand", "v_measure",
)  # fmt: skip

METRICS: dict[str, Metric] = {
    **{name: Metric("labels", f"{name}_score") for name in ("accuracy", "balanced_accuracy", "cohen_kappa")},
    "matthews_corrcoef": Metric("labels", "matthews_corrcoef"),
    **{name: Metric("labels", f"{name}_score", is_binary=True) for name in _AVERAGED},
    **{
        f"{name}_{average}": Metric("labels", f"{name}_score", {"average": average})
        for name in _AVERAGED
        for average in ("macro", "micro", "weighted", "samples")
    },
    **{name: Metric("scores", f"{name}_score", is_binary=True) for name in ("roc_auc", "average_precision")},
    **{
        f"roc_auc_{pairs}{suffix}": Metric(
            "probabilities", "roc_auc_score", {"multi_class": pairs, "average": average}, is_multiclass=True
        )
        for pairs in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    "top_k_accuracy": Metric("probabilities", "top_k_accuracy_score", is_multiclass=True),
    "log_loss": Metric("probabilities", "log_loss", lower_is_better=True, is_binary=True, is_multiclass=True),
    "brier_score": Metric("probabilities", "brier_score_loss", lower_is_better=True, is_binary=True),
    **{
        name: Metric("numbers", f"{name}_score") for name in ("r2", "explained_variance", "d2_absolute_error")
    },
    **{short: Metric("numbers", name, lower_is_better=True) for name, short in _ERRORS.items()},
    **{name: Metric("numbers", name, lower_is_better=True) for name in _OTHER_ERRORS},
    **{name: Metric("text", f"{name}_score") for name in _OF_CLUSTERS},
    **{name: Metric("masks", name) for name in ("iou", "dice")},
}
# A metric also answers to the name of its function, and a loss to scikit-learn's "neg_" before either name.
_SPELLINGS = METRICS | {metric.function: metric for metric in METRICS.values() if not metric.arguments}
_SPELLINGS |= {
    f"neg_{name}": replace(metric, lower_is_better=False, is_negated=True)
    for name, metric in _SPELLINGS.items()
    if metric.lower_is_better
}
# The metrics that the first release knew. Their names are translated, and their settings are checked less strictly,
# so that assignments written for it still load.
FIRST_METRICS = ("accuracy", "balanced_accuracy", "mae", "rmse")


def metric_named(name: str) -> Metric | None:
    """Find one of scikit-learn's metrics, by any of its usual names.

    >>> metric_named("neg_mean_squared_error").function
    'mean_squared_error'
    """
    return _SPELLINGS.get(name)


def margin(metric: Metric, value: float, bound: float) -> float:
    """Return by how much `value` is better than `bound`. It is negative if `value` is worse."""
    return bound - value if metric.lower_is_better else value - bound


def fraction_on_scale(metric: Metric, value: float, scale: Sequence[tuple[float, float]]) -> float:
    """Return the share of a check's points that `value` earns.

    `scale` pairs inclusive bounds with points. Its best step is worth the whole check.

    >>> fraction_on_scale(METRICS["rmse"], 2, [(1, 4), (3, 2)])
    0.5
    """
    earned = [
        points for bound, points in scale if margin(metric, value, bound) >= -1e-12 * max(1, abs(bound))
    ]
    return max(earned, default=0) / max(points for _, points in scale)
