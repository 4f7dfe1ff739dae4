"""The PyTorch assignments. `grade verify` takes too long for them, so several mistakes share one notebook."""

import pytest

from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from tests.helpers import graded, losses, needs_torch, notebook

OTHER_EDITIONS = {
    "conv_nets": {
        "randn(in_features, out_features)": "randn(out_features, in_features)",
        "x @ self.matrix": "x @ self.matrix.T",
        "nn.Conv2d(1, 6, 3)": "nn.Conv2d(1, 6, 3, padding=1)",
        "nn.Linear(400,": "nn.Linear(576,",
    },
    "segmentation": {
        "def bce_loss(y_pred, y_real)": "def bce_loss(y_real, y_pred)",
        "def focal_loss(y_real, y_pred": "def focal_loss(y_pred, y_real",
        "gamma * log_q).sum()": "gamma * log_q).mean()",
        "in_channels=3, out_channels=1": "in_channels, out_channels",
    },
    "autoencoders": {
        "logsigma.expm1() - logsigma).sum()": "(2 * logsigma).expm1() - 2 * logsigma).sum(1).mean()",
        "logsigma.exp().sqrt()": "logsigma.exp()",
        "return F.binary_cross_entropy": "return -F.binary_cross_entropy",
        "return log_likelihood": "return -log_likelihood",
        "gaussian_sampler": "reparameterize",
        "F.one_hot(class_num, CLASSES)": "class_num",
    },
}


def answers(name, changes):
    """The reference's imports and answers, with these replacements, and without the cells that train and draw."""
    first, *others = (cell.source for cell in Solution(find(name)).code_cells)
    code = "\n".join(
        [first.replace("show(faces)", ""), *(each for each in others if "BEGIN SOLUTION" in each)]
    )
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    return notebook(code.replace("import matplotlib.pyplot as plt", ""))


def automatic_losses(result):
    manual = {each.id for each in result.checks if each.cause == "manual"}
    return {check: loss for check, loss in losses(result).items() if check not in manual}


@needs_torch
@pytest.mark.parametrize("name", OTHER_EDITIONS)
def test_the_answers_of_other_editions_pass(tmp_path, name):
    result = graded(tmp_path, answers(name, OTHER_EDITIONS[name]))
    assert (result.assignment, automatic_losses(result)) == (name, {})


@needs_torch
@pytest.mark.parametrize("name", OTHER_EDITIONS)
def test_a_known_mistake_of_each_check_is_named(tmp_path, name):
    mistakes = {each.check: each for each in reversed(Solution(find(name)).expectations().mistakes)}
    # A sampler is compared only with a right KL term.
    mistakes.pop("KL_divergence", None)
    result = graded(tmp_path, answers(name, {each.old: each.new for each in mistakes.values()}))
    assert automatic_losses(result) == {check: ("failed", each.id) for check, each in mistakes.items()}
