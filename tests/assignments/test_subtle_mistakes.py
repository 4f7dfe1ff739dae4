"""Each notebook has a subtle mistake in several tasks at once, and must lose just those."""

import pytest

from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from tests.helpers import graded, losses, notebook

RECORD = "        history.append((w, b, mse(predict_all(xs, w, b), ys)))"
WEATHER = {
    "train": (RECORD, RECORD + "\n        if history[-1][2] < 1e-9: break"),
    "predict_many": ("in zip(features, weights)) + b", "in zip(features, weights)) + abs(b)"),
    "chronological_split": ("    return todays[:cut]", "    temperatures.pop()\n    return todays[:cut]"),
    "scale_by_training": ("for x in test_x]", "for x in test_x if x]"),
    "gradient_step": ("w - lr * slope_w", "w + lr * abs(slope_w)"),
}
EXPLAINABILITY = {
    "pdp_curve": (
        "ice_curves(predict, X, feature, grid).mean",
        "ice_curves(predict, X[:100], feature, grid).mean",
    ),
    "ale_curve": ("changes[intervals == number].mean()", "np.unique(changes[intervals == number]).mean()"),
    "permutation_drop": ("X[order, feature]", "X[np.argsort(order), feature]"),
    "shap_values": ("    return values", "    return values * (x != 0)"),
    "local_line": ("    weights = np.exp", "    samples = np.unique(samples, axis=0)\n    weights = np.exp"),
}


@pytest.mark.parametrize(("name", "changes"), [("weather", WEATHER), ("explainability", EXPLAINABILITY)])
def test_subtle_mistakes_lose_their_checks_on_any_seed(tmp_path, name, changes):
    cells = [cell.source for cell in Solution(find(name)).code_cells[:-1]]
    for old, new in changes.values():
        cells = [cell.replace(old, new) for cell in cells]
    for attempt in range(2):
        assert set(losses(graded(tmp_path, notebook(*cells, f"# attempt {attempt}")))) == set(changes)
