"""Trains a student's network on one batch, and watches a student's training function on a tiny problem."""

from __future__ import annotations

import time
from typing import Any

from grader.networks.guest.tracing import LINES, as_tensor, tensors_in

BATCH_SIZE = 8


def fit(
    model: Any, arrays: list[Any], y: Any, loss: str, output: int, *, rate: float, steps: int, seconds: float
) -> Any:
    """Train on one batch. Yield the loss at each step, and the loss against the targets of other rows."""
    import torch

    measure, targets, end = getattr(torch.nn.functional, loss), as_tensor(y), time.process_time() + seconds
    model.train()
    # Adam is written out, as the first optimiser of torch's own takes seconds to import.
    moments: dict[Any, Any] = {}
    for step in range(1, steps + 1):
        guess = tensors_in(model(*map(as_tensor, arrays)))[output]
        guess = guess.reshape(targets.shape) if targets.is_floating_point() else guess
        error = measure(guess, targets)
        yield float(error.detach()), float(measure(guess.detach(), targets.roll(1, 0)))
        if time.process_time() > end:
            return
        model.zero_grad()
        error.backward()
        for each in (each for each in model.parameters() if each.grad is not None):
            mean, square = moments.get(each, (0, 0))
            mean, square = moments[each] = 0.9 * mean + 0.1 * each.grad, 0.99 * square + 0.01 * each.grad**2
            each.data -= rate * mean / (1 - 0.9**step) / ((square / (1 - 0.99**step)).sqrt() + 1e-8)


class TinyProblem:
    """A linear model with its optimiser, loss and loaders. It notes each batch, and each update of the weights.

    The last third of the rows are for validation.
    """

    def __init__(self, x: Any, y: Any, loss: str) -> None:
        import torch
        from torch import nn
        from torch.utils.data import DataLoader, TensorDataset

        self._x, self._y, self._split = as_tensor(x), as_tensor(y), len(x) * 2 // 3
        shape = self._y.shape[1:] if self._y.is_floating_point() else (int(y.max()) + 1, *y.shape[1:])
        self._layer = nn.Linear(x[0].size, torch.Size(shape).numel())
        last = nn.Unflatten(1, tuple(shape)) if shape else nn.Flatten(0)
        self.model = nn.Sequential(nn.Flatten(), self._layer, last)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.2 / (1 + (x**2).sum() / len(x)).item())
        self.loss = getattr(nn.functional, loss)
        self.train_loader, self.val_loader = (
            DataLoader(TensorDataset(self._x[rows], self._y[rows]), BATCH_SIZE)
            for rows in (slice(self._split), slice(self._split, None))
        )
        self._first_loss, self._weights = self._training_loss(), self._layer.weight.detach().clone()
        self._batches: list[dict[str, Any]] = []
        self._updates: list[list[int]] = []
        # The batches whose gradients the weights now hold, and whether any came since the last update.
        self._held: list[int] = []
        self._is_fresh = False
        # A hook on the model itself would keep it from being saved.
        self._hook = nn.modules.module.register_module_forward_hook(self._note_batch)

    def report(self) -> dict[str, Any]:
        """Stop watching, and return the fields of a `networks.training.Report`."""
        self._hook.remove()
        self._note_update()
        losses = (self._first_loss, self._training_loss())
        return {"batches": self._batches, "updates": self._updates, "losses": losses}

    def _training_loss(self) -> float:
        return float(self.loss(self.model(self._x[: self._split]).detach(), self._y[: self._split]))

    def _note_batch(self, layer: Any, inputs: Any, output: Any) -> None:
        if layer is not self._layer:
            return
        self._note_update()
        # The nearest row, since the function may have added noise.
        rows = (inputs[0].detach()[:, None] - self._x.flatten(1)).norm(dim=2).argmin(1)
        is_validation, number = bool((rows >= self._split).float().mean() > 0.75), len(self._batches)
        self._batches.append(
            {"is_validation": is_validation, "is_training": layer.training, "line": LINES.current()}
        )
        if output.requires_grad:
            output.register_hook(lambda gradient: self._note_gradient(number))

    def _note_gradient(self, number: int) -> None:
        self._note_update()
        held = self._layer.weight.grad
        self._held = [*(self._held if held is not None and held.any() else ()), number]
        self._batches[number]["has_gradient"] = self._is_fresh = True

    def _note_update(self) -> None:
        if not self._weights.equal(self._layer.weight):
            self._weights = self._layer.weight.detach().clone()
            # Loading the best weights back is no update.
            self._updates += [self._held] if self._is_fresh else []
            self._is_fresh = False
