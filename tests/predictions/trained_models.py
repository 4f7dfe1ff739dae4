"""A tiny classifier and a tiny segmentation network, with tasks that take their weights."""

import io
import json
import sys
from types import ModuleType
from unittest.mock import patch

import numpy as np
import pytest

import grader
from tests.helpers import notebook, write

torch = pytest.importorskip("torch")

IMPORTS = "import torch\nfrom torch import nn"
NET = """
class Net(nn.Module):
    def __init__(self, width, activation=nn.ReLU):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, width), activation(), nn.Dropout(0.9), nn.Linear(width, 3))
    def forward(self, x):
        return self.layers(x.flatten(1))
"""
# If it ran, it would spoil the weights and never end.
TRAINING = """
def train(network):
    optimiser = torch.optim.SGD(network.parameters(), lr=1)
    torch.save({}, "model.pt")
    while True:
        network(torch.ones(2, 4)).sum().backward()
"""
CELLS = [IMPORTS, NET, "WIDTH = 3\nmodel = Net(WIDTH)", TRAINING, "train(model)"]
# The class of a picture is the brightest of its first three pixels.
PICTURES = np.random.default_rng(0).random((60, 1, 2, 2))
LABELS = PICTURES.reshape(60, 4)[:, :3].argmax(axis=1)
MASKS = PICTURES > 0.5


def namespace(*cells):
    module = ModuleType("__main__")
    exec("\n".join([IMPORTS, *cells]), vars(module))
    return module


def classifier(module=None):
    model = (module or namespace(NET)).Net(3)
    first, *_, last = model.layers
    first.weight.data, last.weight.data = torch.eye(3, 4), 50 * torch.eye(3)
    first.bias.data, last.bias.data = torch.zeros(3), torch.zeros(3)
    return model


def saved(value, module=None, **options):
    file = io.BytesIO()
    with patch.dict(sys.modules, {"__main__": module} if module else {}):
        torch.save(value, file, **options)
    return file.getvalue()


def npz(**arrays):
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


def model_task(folder, *, checks="[checks]\nform = 1\nquality = 4", arrays=(), files=(), **settings):
    defaults = {"model_input": "x", "target_column": "y", "format_check": "form", "score_check": "quality"}
    settings = defaults | {"scale": [[0.99, 4], [0.6, 2]]} | settings
    lines = [checks, "[predictions]", *(f"{name} = {json.dumps(value)}" for name, value in settings.items())]
    key = npz(**{"x": PICTURES, "y": LABELS, **dict(arrays)})
    return write(folder / "hw", {"assignment.toml": "\n".join(lines), "data/answers.npz": key, **dict(files)})


def handed_in(assignment, cells, files, **options):
    folder = write(assignment.parent / "anna", {"hw.ipynb": notebook(*cells), **files})
    return grader.grade(folder, assignment=assignment, **options)
