"""A small PyTorch homework, with checks and a generated class: a network, its loss, a step, and a trained model."""

import random

from tests.helpers import assignment, notebook, write

CELLS = [
    """
    import matplotlib.pyplot as plt
    import torch
    from torch import nn
    from torch.utils.data import DataLoader, TensorDataset

    torch.manual_seed(0)
    """,
    """
    def spirals(count):
        labels, radius = torch.arange(count) % 3, torch.rand(count)
        angle = 4 * radius + 2.1 * labels + 0.2 * torch.randn(count)
        return torch.stack([radius * angle.sin(), radius * angle.cos()], dim=1), labels

    X_train, y_train = spirals(900)
    X_test, y_test = spirals(300)
    plt.scatter(*X_train.T, c=y_train, s=5)
    plt.show()
    """,
    """
    class Net(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.layers = nn.Sequential(
                nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3)
            )

        def forward(self, x):
            return self.layers(x)
    """,
    """
    def cross_entropy(logits, labels):
        log_probabilities = logits - logits.logsumexp(dim=1, keepdim=True)
        return -log_probabilities[torch.arange(len(labels)), labels].mean()
    """,
    """
    def train_step(model, optimiser, x, y):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimiser.step()
        return loss.item()
    """,
    """
    def accuracy(logits, labels):
        return (logits.argmax(dim=1) == labels).float().mean().item()
    """,
    """
    model = Net(32)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = DataLoader(TensorDataset(X_train, y_train), batch_size=64, shuffle=True)
    losses = [train_step(model, optimiser, x, y) for epoch in range(20) for x, y in loader]
    """,
    """
    plt.plot(losses)
    plt.show()
    with torch.no_grad():
        print(accuracy(model(X_test), y_test))
    """,
]
CHECKS = """
import torch

@check(needs="Net", points=1)
def network(student, reference):
    for each in (student, reference):
        each.reseed(1)
    x = torch.randn(5, 2)
    expect_same(student.Net(8)(x), reference.Net(8)(x))

@check(needs="cross_entropy", points=1)
def loss(student, reference):
    logits, labels = torch.randn(6, 3), torch.arange(6) % 3
    expect_same(student.cross_entropy(logits, labels), reference.cross_entropy(logits, labels))

@check(needs="train_step", points=1)
def step(student):
    layer, x, y = torch.nn.Linear(2, 3), torch.randn(6, 2), torch.arange(6) % 3
    model = student.keep(layer)
    optimiser = student.imported("torch.optim").SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        student.train_step(model, optimiser, x, y)
        torch.nn.functional.cross_entropy(layer(x), y).backward()
        for weights in layer.parameters():
            weights.data, weights.grad = weights.data - 0.1 * weights.grad, None
    expect_same(model.weight, layer.weight)

@check(needs="accuracy", points=1)
def share_right(student):
    expect_same(student.accuracy(torch.eye(4), torch.tensor([0, 1, 2, 0])), 0.75)

@check(needs="model", points=1)
def trained(student):
    labels, radius = torch.arange(90) % 3, torch.linspace(0.2, 1, 90)
    angle = 4 * radius + 2.1 * labels
    logits = read(student.model(torch.stack([radius * angle.sin(), radius * angle.cos()], dim=1)))
    assert (logits.argmax(dim=1) == labels).float().mean() > 0.9, "The model is not trained well enough."
"""
MISTAKES = [
    ("nn.Linear(width, width), nn.ReLU()", "nn.Linear(width, width)"),
    ("labels].mean()", "labels].sum()"),
    ("optimiser.zero_grad()", "pass"),
    ("argmax(dim=1)", "argmin(dim=1)"),
    ("lr=0.01", "lr=1e-5"),
]


def pytorch_assignment(folder):
    return assignment(folder, CHECKS, files={"reference.ipynb": notebook(*CELLS)})


def pytorch_class(folder, count):
    """Each student makes each mistake with a chance of 15%."""
    for number in range(count):
        chance, cells = random.Random(number), [*CELLS, f"# {number}"]
        for old, new in (each for each in MISTAKES if chance.random() < 0.15):
            cells = [cell.replace(old, new) for cell in cells]
        write(folder, {f"s{number:04}.ipynb": notebook(*cells)})
    return folder
