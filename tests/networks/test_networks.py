"""Right networks of many designs pass each property, and each mistake is named at its line."""

from importlib.util import find_spec
from textwrap import indent

import pytest

from tests.helpers import check, judged

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs the [torch] extra")

START = "import numpy as np\nimport torch\nfrom torch import nn\nimport torch.nn.functional as F"
INPUTS = """
rng = np.random.default_rng(0)
ROWS, PICTURES = rng.normal(size=(4, 3)), rng.random((2, 1, 8, 8))
PAIRS = [Inputs(guess=ROWS, fact=ROWS[::-1])]
EVERYTHING = lambda p: (p.model, p.optimizer, p.loss, p.train_loader, p.val_loader)
def squares(guess, fact):
    return ((guess - fact) ** 2).mean()
"""
LINEAR, CONV = (
    "self.a, self.b = nn.Linear(3, 8), nn.Linear(8, 3)",
    "self.a, self.b = nn.Conv2d(1, 1, 1), nn.Conv2d(1, 1, 1)",
)
SHAPE = "expect_output_shape(it(), {(2, 3): (2, 3), (1, 3): (1, None)})"
LOGITS, TRAINABLE = "expect_logits(it(), ROWS)", "expect_trainable(it(), ROWS)"
ROWS, MODES = "expect_independent_rows(it(), ROWS)", "expect_modes_differ(it(), ROWS)"
SKIP = "expect_skip_connection(it(), PICTURES, around_bottleneck=True)"
OVERFITS = "expect_overfits(it(), ROWS, [0, 1, 2, 1], steps=100)"
LOSS, TRAINING = "expect_loss(it, squares, PAIRS)", "expect_training(it, EVERYTHING)"
UNPOOLED = "h, at = F.max_pool2d(self.a(x), 2, return_indices=True)\nreturn F.max_unpool2d(self.b(h), at, 2)"
LOOP = """def It(model, optimizer, loss, train, val):
    for epoch in range(2):
        model.train()
        for x, y in train:
            optimizer.zero_grad()
            loss(model(x), y).backward()
            optimizer.step()
        model.eval()
        for x, y in val:
            error = loss(model(x), y)
"""


def net(forward, layers=LINEAR):
    start = "class It(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    return f"{start}{indent(layers, ' ' * 8)}\n    def forward(self, x):\n{indent(forward, ' ' * 8)}"


def loss(body):
    return f"def It(guess, fact):\n    {body}"


# The check, the student's code, and the mistake. A line that ends in "# here" is where it is to be shown.
CASES = {
    "shape": (SHAPE, net("return self.b(self.a(x))"), None),
    "squeezed": (SHAPE, net("return self.b(self.a(x)).squeeze()"), "wrong_shape"),
    "two_outputs": ("expect_output_shape(it(), {(2, 3): [(2, None), (2, 3)]})", net("return self.a(x), x"), None),
    "log_softmax": (LOGITS, net("return self.b(self.a(x).relu()).softmax(1).log()"), None),
    "frozen_head": (LOGITS, net("return self.b.requires_grad_(False)(self.a(x).relu())"), None),
    "last_relu": (
        LOGITS,
        net("return self.a(x).view(-1, 8)", "self.a = nn.Sequential(\nnn.Linear(3, 8),\nnn.ReLU(True),  # here\n)"),
        "last_activation",
    ),
    "own_softmax": (LOGITS, net("e = self.a(x).exp()\nreturn e / e.sum(1, True)  # here"), "last_activation"),
    "own_sigmoid": ("expect_probabilities(it(), ROWS)", net("return 1 / (1 + (-self.a(x)).exp())"), None),
    "small_scores": ("expect_probabilities(it(), ROWS)", net("return self.a(x) / 99 + 0.5"), "not_probabilities"),
    "batch_softmax": ("expect_probabilities(it(), ROWS, 1)", net("return self.a(x).softmax(0)"), "wrong_axis"),
    "dead_and_unused": (TRAINABLE, net("return (self.a(x) - 99).relu()"), None),
    "lazy": (TRAINABLE, net("return self.a(x)", "self.a = nn.Sequential(nn.LazyLinear(2), nn.LazyBatchNorm1d())"), None),
    "recurrent": (TRAINABLE, net("return self.a(x[:, None])", "self.a = nn.LSTM(3, 2, batch_first=True)"), None),
    "unused": ("expect_trainable(it(), ROWS, allow_unused=False)", net("return self.a(x)"), "no_gradient"),
    "plain_list": (TRAINABLE, net("return self.a[0](x)  # here", "self.a = [nn.Linear(3, 2)]"), "parameter_not_registered"),
    "made_in_forward": (TRAINABLE, net("return nn.Linear(8, 2)(self.a(x))  # here"), "layer_made_in_forward"),
    "detached": (TRAINABLE, net("return self.b(self.a(x).data)", LINEAR + "  # here"), "no_gradient"),
    "through_numpy": (TRAINABLE, net("return self.b(torch.tensor(self.a(x).detach().numpy()))"), "no_gradient"),
    "sampling": (ROWS, net("h = self.a(x)\nreturn h + torch.randn_like(h), h.mean()"), None),
    "centred": (ROWS, net("h = self.a(x)\nh = h - h.mean(0)  # here\nreturn self.b(h)"), "rows_mixed"),
    "dropout": (MODES, net("return self.b(F.dropout(self.a(x), 0.5, self.training))"), None),
    "always_dropout": (MODES, net("h = F.dropout(self.a(x))  # here\nreturn self.b(h)"), "random_in_eval"),
    "no_dropout": (MODES, net("return self.b(self.a(x))"), "modes_alike"),
    "batch_norm": ("expect_buffers_update(it(), ROWS)", net("return self.a(x)", "self.a = nn.BatchNorm1d(3)"), None),
    "no_statistics": ("expect_buffers_update(it(), ROWS)", net("return self.a(x)"), "buffers_not_updated"),
    "residual": ("expect_skip_connection(it(), ROWS)", net("h = self.b(self.a(x))\nh += x\nreturn h"), None),
    "u_net": (SKIP, net("return torch.cat([x, F.interpolate(self.a(F.max_pool2d(x, 2)), 8)], 1)", CONV), None),
    "only_residual": (SKIP, net("return x + self.a(x)", CONV), "no_skip_connection"),
    "only_indices": (SKIP, net(UNPOOLED, CONV), "no_skip_connection"),
    "unpools": ("expect_unpooling(it(), PICTURES)", net(UNPOOLED, CONV), None),
    "upsamples": ("expect_unpooling(it(), PICTURES)", net("return F.interpolate(F.max_pool2d(x, 2), 8)"), "no_unpooling"),
    "learns": (OVERFITS, net("return self.b(self.a(x).sigmoid())"), None),
    "ignores_input": (OVERFITS, net("return self.b(self.a(x * 0))"), "cannot_overfit"),
    "in_place_loss": (LOSS, loss("guess -= fact; return guess.square().mean()"), None),
    "numpy_loss": (LOSS, loss("return np.square((guess - fact).numpy()).mean()  # here"), "gradient_cut"),
    "number_loss": (LOSS, loss("return F.mse_loss(guess, fact).item()"), "gradient_cut"),
    "half_detached": (LOSS, loss("return ((guess - fact) * (guess - fact).detach()).mean()"), "wrong_gradient"),
    "loop": (TRAINING, LOOP + "    torch.save(model, 'model.pt')", None),
    "cleared_after": (TRAINING, LOOP.replace("optimizer.zero_grad()", "").replace("step()", "step(); model.zero_grad()"), None),
    "no_zero_grad": (TRAINING, LOOP.replace("optimizer.zero_grad()", ""), "no_zero_grad"),
    "no_step": (TRAINING, LOOP.replace("optimizer.step()", ""), "no_step"),
    "no_backward": (TRAINING, LOOP.replace(".backward()", ""), "no_backward"),
    "no_eval": (TRAINING, LOOP.replace("model.eval()", "").rstrip() + "  # here", "no_eval"),
    "no_train": (TRAINING, LOOP.replace("model.train()", ""), "no_train"),
    "learns_validation": (TRAINING, LOOP.replace("in train", "in [*train, *val]"), "trains_on_validation"),
    "validates_on_train": (TRAINING, LOOP.replace("in val", "in train"), "no_validation"),
    "climbs": (TRAINING, LOOP.replace(".backward", ".neg().backward"), "loss_does_not_fall"),
}  # fmt: skip


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Grade all cases in one check, so that torch and its optimisers are imported once."""
    checks = INPUTS + "@check(points=1)\ndef all_cases(student):\n"
    for name, (call, _, _) in CASES.items():
        checks += f"    it = student.{name}\n    try:\n        {call}\n    except Mistake as mistake:\n"
        checks += f"        student.note('{name}', mistake.id or mistake.message, mistake.place)\n"
    cells = [code.replace(" It(", f" {name}(") for name, (_, code, _) in CASES.items()]
    return judged(tmp_path_factory.mktemp("networks"), checks, START, *cells, limits={"check_seconds": 60})


@pytest.mark.parametrize("name", CASES)
def test_verdict_and_line(result, name):
    _, code, mistake = CASES[name]
    assert check(result, "all_cases").status == "passed", check(result, "all_cases").message
    notes = [note for note in result.notes if note.id == name]
    assert " ".join(note.message for note in notes) == (mistake or "")
    if "# here" in code:
        assert notes[0].place.code.endswith("# here")
