import json
import os
from importlib.util import find_spec

import pytest

from tests.helpers import ROOT, assignment, graded, losses, notebook, run, write

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs the [torch] extra")

SOLUTION = """
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, 1))
    def forward(self, x):
        return self.layers(x)

def loss(guess, fact):
    return ((guess - fact) ** 2).mean()

def train_step(model, optimiser, x, y):
    optimiser.zero_grad()
    loss(model(x), y).backward()
    optimiser.step()

def batches(x, transform):
    loader = DataLoader(TensorDataset(x), batch_size=2, num_workers=2, collate_fn=lambda rows: transform(torch.stack([r[0] for r in rows])))
    return list(loader)

x = torch.randn(64, 2)
model = Net(4)
optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
for inputs, targets in DataLoader(TensorDataset(x, x.sum(1, keepdim=True)), batch_size=8, num_workers=2, shuffle=True):
    train_step(model, optimiser, inputs, targets)
torch.save(model.state_dict(), "/content/drive/MyDrive/model.pt")
saved = torch.load("/content/drive/MyDrive/model.pt")
"""
CHECKS = """
import torch

@check(needs="Net", points=1)
def seeded_module(student, reference):
    student.reseed(1)
    reference.reseed(1)
    own, right, x = student.Net(3), reference.Net(3), torch.ones(5, 2)
    expect_same(own.state_dict(), right.state_dict())
    expect_same(own(x), right(x))
    assert read(own(x)).requires_grad

@check(needs="loss", points=1)
def autograd(student):
    guess = student.keep(torch.tensor([1.0, 3.0], requires_grad=True))
    student.loss(guess, torch.zeros(2)).backward()
    expect_same(guess.grad, [1.0, 3.0])
    assert read(student.keep(torch.ones(1, dtype=torch.bfloat16))).dtype == torch.bfloat16

@check(needs="train_step", points=1)
def step(student, reference):
    layer, x, y, weights = torch.nn.Linear(2, 1), torch.randn(4, 2), torch.randn(4, 1), []
    for each in (student, reference):
        model = each.keep(layer)
        optimiser = each.imported("torch.optim").SGD(model.parameters(), lr=0.1)
        for _ in range(2):
            each.train_step(model, optimiser, x, y)
        weights.append(model.weight)
    expect_same(*weights)

@check(needs="batches", points=1)
def workers(student):
    expect_same(student.batches(torch.arange(6.0), lambda batch: batch * 2), [[0, 2], [4, 6], [8, 10]])

@check(needs="saved", points=1)
def trained_and_saved(student, reference):
    expect_same(student.saved, reference.model.state_dict())
"""


@pytest.mark.parametrize(
    ("code", "lost"),
    [(SOLUTION, []), (SOLUTION.replace("    optimiser.zero_grad()\n", ""), ["step", "trained_and_saved"])],
    ids=["right", "no zero_grad"],
)
def test_a_pytorch_homework_is_graded_under_confinement(tmp_path, code, lost):
    folder = assignment(tmp_path, CHECKS, files={"reference.ipynb": notebook(SOLUTION)})
    result = graded(tmp_path, notebook(code), assignment=folder)
    assert (list(losses(result)), result.errors) == (lost, []), [each.message for each in result.checks]
    assert result.protection.startswith("Landlock")


def test_tensors_stay_tensors_where_only_the_courses_python_has_torch(tmp_path):
    solved = "import torch\ndef totals(x):\n    ### BEGIN SOLUTION\n    return x.sum(dim=1)\n    ### END SOLUTION\ntotals(torch.tensor([[0.5, -1.5], [2.0, 4.5]], requires_grad=True))"
    answers = {"right.py": "x @ x.new_ones(x.size(1))", "detached.py": "x.detach().sum(dim=1)"}
    write(tmp_path, {f"class/{name}": f"def totals(x):\n    return {code}" for name, code in answers.items()})
    write(tmp_path, {"hw.py": solved, "hidden/torch.py": "raise ImportError"})
    without_torch = {"cwd": tmp_path, "PYTHONPATH": f"{tmp_path / 'hidden'}{os.pathsep}{ROOT}"}
    run("new", "hw", "--from", "hw.py", **without_torch)
    results = json.loads(run("class", "--assignment", "hw", "--json", **without_torch).stdout)
    assert [(each["score"], each["checks"][0]["mistake"]) for each in results] == [(0, "detached"), (1, None)]
