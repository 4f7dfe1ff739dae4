from importlib.util import find_spec

import pytest

from grader.code.statements import given_statements
from grader.code.training import Training
from tests.helpers import check, ids, judged, notebook, statuses

CODE = """
import numpy as np, torch
from torch import nn
import helper
device = helper.best_device()
size, config, history = 4, {"rate": 0.1}, []
table = np.ones((3, 2))
width = table.shape[1]
criterion = nn.MSELoss()
class Net(nn.Module):
    def forward(self, x): return criterion(x.to(device), width)
class Trainer:
    def __init__(self, model): self.model = model
    def step(self): self.model(0).backward()
    def run(self): self.step()
def predict(x): return model(x)
def last_loss(): return history[-1]
model = Net()
model.train()
trainer = Trainer(model)
trainer.run(history, device)
helper.fit_all(model)
score = predict(0)
code_size = 8
settings = {"layers": 2}
def later(): return code_size
"""


def test_training_is_found_through_methods_and_modules():
    statements = given_statements(CODE)
    training = Training(statements, given_statements("def fit_all(model):\n    model(0).backward()"))
    trainers = [each for each in statements if training.trains(each)]
    assert [each.code.strip() for each in trainers] == [
        "trainer.run(history, device)",
        "helper.fit_all(model)",
    ]
    assert training.results_of(trainers[0]) >= {"trainer", "model", "history"}
    names = ["Net", "later", "code_size", "device", "predict", "last_loss", "model", "score", "history"]
    assert [name for name in names if training.can_skip_for(name)] == names[:4]


@pytest.mark.parametrize(
    ("code", "trains"),
    [
        ("search.fit(X)", True),
        ("class Own:\n    def fit(self):\n        while True: pass\nOwn().fit()", False),
        ("layer.backward(1)", False),
    ],
)
def test_only_a_librarys_training_counts(code, trains):
    statements = given_statements(code)
    assert Training(statements).trains(statements[-1]) == trains


LESSON = """
import torch
code_size = 2
def scaled(x):
    return x * code_size
def penalty(w):
    return w.square().sum()
def fit(w):
    while True:
        penalty(w).backward()
def predict():
    return w.item()
w = torch.ones(1, requires_grad=True)
unrelated = 5
fit(w)
code_size = 3
"""
CHECKS = {
    "scaled": "assert student.scaled(1) == reference.scaled(1)",
    "code_size": "assert student.code_size == 3",
    "penalty": "assert student.penalty(student.imported('torch').ones(2)) == 2",
    "predict": "assert student.predict() == 0",
    "w": "assert student.w == 0",
    "unrelated": "assert student.unrelated == 6",
}
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [torch] extra")


def graded_lesson(folder, names, code, reference=None, **limits):
    checks = "".join(
        f"@check(needs={name!r}, points=1)\ndef {name}(student, reference):\n    {CHECKS[name]}\n"
        for name in names
    )
    files = {"reference.ipynb": notebook(reference)} if reference else {}
    return judged(folder, checks, code, files=files, limits=limits)


@needs_torch
def test_definitions_are_judged_without_the_training(tmp_path):
    code = LESSON.replace("w.square().sum()", "w.square().mean() * torch.rand(1) + torch.initial_seed()")
    result = graded_lesson(tmp_path, ["scaled", "code_size", "penalty"], code, LESSON)
    assert statuses(result) == {"scaled": "passed", "code_size": "passed", "penalty": "failed"}
    assert "limit" not in ids(result.notes)


@needs_torch
def test_a_check_that_asks_for_more_than_it_needs_gets_the_training(tmp_path):
    checks = """
    @check(needs="scaled", points=1)
    def scaled(student, reference):
        assert reference.scaled(1) == 3
        assert student.w.grad == reference.w.grad == 2
    """
    code = LESSON.replace("while True", "if True")
    result = judged(tmp_path, checks, code, files={"reference.ipynb": notebook(code)})
    assert statuses(result) == {"scaled": "passed"}


@needs_torch
@pytest.mark.parametrize("limit", ["statement_seconds", "submission_seconds"])
def test_unfinished_training_holds_only_what_depends_on_it(tmp_path, limit):
    result = graded_lesson(tmp_path, ["predict", "w", "unrelated"], LESSON, **{limit: 0.5})
    assert not result.final and check(result, "w").status == check(result, "predict").status == "unscored"
    if limit == "statement_seconds":
        assert check(result, "unrelated").status == "failed"


@needs_torch
def test_an_endless_function_fails_though_it_stops_the_training(tmp_path):
    code = LESSON.replace("return w.square().sum()", "while True: predict()")
    result = graded_lesson(tmp_path, ["penalty"], code, statement_seconds=0.3, check_seconds=0.3)
    assert (result.checks[0].status, result.checks[0].mistake) == ("failed", "over_check_seconds")
