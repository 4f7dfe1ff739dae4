"""Derived checks of PyTorch code: free designs, fixed ones in any layout, and the gradients of losses."""

import pytest

import grader
from grader.derive import trust
from tests.derive.conftest import Lesson
from tests.helpers import check, write

pytest.importorskip("torch")

CELLS = [
    "import numpy as np\nimport torch\nfrom torch import nn\nfrom torch.nn import functional as F",
    '''
class Masker(nn.Module):
    """Give a logit for each pixel, as logits. Choose the layers yourself. You may use dropout or skip connections."""

    def __init__(self):
        super().__init__()
        ### BEGIN SOLUTION
        self.first, self.last = nn.Conv2d(3, 3, 3, padding=1), nn.Conv2d(3, 1, 1)
        self.drop = nn.Dropout()
        ### END SOLUTION

    def forward(self, x):
        ### BEGIN SOLUTION
        return self.last(x + self.drop(self.first(x).relu()))
        ### END SOLUTION
''',
    '''
class Gate(nn.Module):
    """Return the layer `value` of x, times the sigmoid of the layer `gate` of x, plus `shift`."""

    def __init__(self, n_in, n_out):
        super().__init__()
        ### BEGIN SOLUTION
        self.value, self.gate = nn.Linear(n_in, n_out), nn.Linear(n_in, n_out)
        self.shift = nn.Parameter(torch.zeros(n_out))
        ### END SOLUTION

    def forward(self, x):
        ### BEGIN SOLUTION
        return self.value(x) * self.gate(x).sigmoid() + self.shift
        ### END SOLUTION
''',
    '''
def build():
    """Return a network from 4 numbers to 2."""
    ### BEGIN SOLUTION
    return nn.Sequential(nn.Linear(4, 13), nn.ReLU(), nn.Linear(13, 2))
    ### END SOLUTION


def gap(guess, fact):
    ### BEGIN SOLUTION
    return torch.log(1 + (guess - fact) ** 2).sum()
    ### END SOLUTION


def error(guess, fact):
    ### BEGIN SOLUTION
    return (guess - fact).abs().mean()
    ### END SOLUTION


def surprise(logit, fact):
    """The loss to train with."""
    ### BEGIN SOLUTION
    return (torch.log(1 + logit.exp()) - fact * logit).sum()
    ### END SOLUTION


def overlap(one, other):
    """A loss to train with."""
    ### BEGIN SOLUTION
    return (one * other).sum()
    ### END SOLUTION


def step(model, criterion, x, y):
    cost = criterion(model(x), y)
    cost.backward()
    print(error(model(x).detach(), y))
''',
    """
Gate(3, 2)(torch.randn(5, 3))
gap(torch.randn(3, 2), torch.randn(3, 2))
surprise(torch.randn(3, 2), torch.rand(3, 2))
surprise(torch.randn(4), torch.tensor([0.0, 1, 1, 0]))
overlap(torch.randn(3), torch.randn(3))
step(build(), gap, torch.randn(3, 4), torch.randn(3, 2))
""",
]
MASKER_LAYERS = "nn.Conv2d(3, 3, 3, padding=1), nn.Conv2d(3, 1, 1)"
MASKER = "self.last(x + self.drop(self.first(x).relu()))"
GATE = "self.value(x) * self.gate(x).sigmoid() + self.shift"
BUILD = "nn.Linear(4, 13), nn.ReLU(), nn.Linear(13, 2)"
GAP = "torch.log(1 + (guess - fact) ** 2).sum()"
STUDENTS = {
    "right": [
        (MASKER_LAYERS, "nn.Conv2d(3, 5, 1), nn.Conv2d(8, 1, 1)"),
        (MASKER, "self.last(torch.cat([x, self.first(x).tanh()], 1))"),
        ("self.value, self.gate =", "self.a, self.b ="),
        ("torch.zeros(n_out)", "torch.zeros(1, n_out)"),
        (GATE, "self.b(x) * self.a(x).sigmoid() + self.shift"),
        (BUILD, "nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 2)"),
        (GAP, "torch.log1p((fact - guess).square()).sum()"),
        ("(guess - fact).abs().mean()", "(guess - fact).abs().mean().detach()"),
    ],
    "wrong": [
        (MASKER, f"{MASKER}.sigmoid()"),
        (GATE, "self.value(x) * self.gate(x).tanh() + self.shift"),
        (BUILD, "nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 3)"),
        (GAP, "np.log(1 + (guess - fact) ** 2).sum()"),
        ("torch.log(1 + logit.exp())", "np.log(1 + logit.exp())"),
    ],
    "plain": [(MASKER, "self.last(self.first(x).relu())"), ("(one * other)", "(one * other.detach())")],
}
VERDICTS = [
    *(
        ("right", task, "passed", None)
        for task in ("Masker.__init__", "Masker.forward", "build", "gap", "error")
    ),
    ("right", "Gate.__init__", "passed", None),
    ("right", "Gate.forward", "passed", None),
    ("wrong", "Masker.forward", "failed", "last_activation"),
    ("wrong", "Gate.__init__", "passed", None),
    ("wrong", "Gate.forward", "failed", None),
    ("wrong", "build", "failed", "wrong_shape"),
    ("wrong", "gap", "failed", "gradient_cut"),
    ("wrong", "surprise", "failed", "gradient_cut"),
    ("plain", "overlap", "unscored", "gradient_partly_cut"),
    ("plain", "Masker.forward", "unscored", "no_skip_connection"),
]


@pytest.fixture(scope="module")
def grades(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trust, "MOST_MUTANTS", 0)
        patch.setattr(trust, "FEWEST_FOR_A_TASK", 0)
        lesson = Lesson(folder, CELLS)
    write(folder / "class", {f"{name}.ipynb": lesson.work(*edits) for name, edits in STUDENTS.items()})
    grader.grade_class(
        folder / "class", folder / "grades", assignment=lesson.folder, jobs=1, limits={"search_seconds": 0}
    )
    return folder / "grades" / "results"


def test_a_design_is_judged_as_its_task_leaves_it_free_or_fixes_it(grades):
    found = []
    for student, task, _, _ in VERDICTS:
        verdict = check(grader.load_result(grades / f"{student}.json"), task)
        found.append((student, task, verdict.status, verdict.mistake))
    assert found == VERDICTS
