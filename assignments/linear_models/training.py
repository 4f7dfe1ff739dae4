"""Judge `fit` by replaying it: first the weights that it reaches, then the losses that it reports."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Crash, Mistake, Student, Value, as_array, check, expect_close, expecting, text

from .batches import template_order, working_batches
from .gradients import random_rows, sigmoid, working_get_grad

LOSS_HINT = "The weights are right. Report, for each batch, the summed log loss before its step."
PROBABILITY_HINT = "The gradient and the loss both take probabilities."
ALL_ROWS = "It predicts on all the rows, in their first order, and not on the batch."
BATCH_HINT = "The predictions have to belong to the rows of this batch."
STEP_HINT = "Each batch moves the weights once, against the gradient, scaled by the learning rate."


@dataclass(frozen=True)
class Training:
    X: Any
    y: Any
    start: Any
    lr: float
    # The row numbers of each batch, through all the epochs.
    batches: Any
    probability: Any = sigmoid
    # Whether the predictions are made on all rows, in their own order. That runs only with one whole batch.
    ignores_batch: bool = False

    @cached_property
    def weights(self) -> list[Any]:
        """Before the first step, and after each one."""

        def step(w: Any, rows: Any) -> Any:
            predicted = self.X[: len(rows)] if self.ignores_batch else self.X[rows]
            return w - self.lr * working_get_grad(self.X[rows], self.y[rows], self.probability(predicted @ w))

        return list(itertools.accumulate(self.batches, step, initial=self.start))

    def probabilities(self, weights: list[Any]) -> Any:
        """For each batch, under its own weights."""
        return sigmoid(np.einsum("brf,bf->br", self.X[np.array(self.batches)], weights))

    @property
    def losses(self) -> Any:
        return _cross_entropy(self.y[np.array(self.batches)], self.probabilities(self.weights[:-1]))

    def shuffled_in_every_way(self, epochs: int) -> Iterator["Training"]:
        """A student who makes batches inside `fit` may shuffle them as they like."""
        yield self
        count, size = len(self.batches) // epochs, len(self.batches[0])
        choices = itertools.permutations(itertools.combinations(range(len(self.X)), size), count)
        ways = [np.array(epoch) for epoch in choices if len(np.unique(epoch)) == count * size]
        yield from (
            replace(self, batches=np.concatenate(each)) for each in itertools.product(ways, repeat=epochs)
        )


@check(
    needs="MyLogisticRegression.fit",
    working={"generate_batches": working_batches, "MyLogisticRegression.get_grad": working_get_grad},
)
def logreg_fit(student: Student, rng: Generator) -> None:
    """Training: one step and one loss per batch"""
    reports = []
    # One whole batch, where the order cannot matter; small batches; and a second call on the same model.
    for rows, features, epochs, lr, size in ((6, 3, 3, 0.15, 6), (4, 2, 2, 0.3, 2), (5, 2, 1, 0.25, 2)):
        (X, y), first = random_rows(rng, rows, features), np.random.RandomState(42).randn(features + 1)
        if epochs > 1:
            model = student.MyLogisticRegression()
        start = first if epochs > 1 else as_array(model.w)
        usual = Training(X, y, start, lr, list(template_order(rows, size)) * epochs)
        with expecting(usual.losses.tolist()):
            losses = _fit(model, X[:, 1:], y, epochs=epochs, lr=lr, batch_size=size)
        with expecting(usual.weights[-1]):
            reached = as_array(model.w, start.shape)
        # Wide enough for float32.
        matching = (
            each
            for each in usual.shuffled_in_every_way(epochs)
            if np.allclose(each.weights[-1], reached, 0, 1e-4)
        )
        if (training := next(matching, None)) is None:
            expect_close(model.w, usual.weights[-1], *_wrong_weights(usual, epochs, first), tolerance=1e-4)
        reports.append((losses, training or usual))
    try:
        for losses, training in reports:
            with expecting(training.losses.tolist()):
                _expect_losses(losses, training)
    except Mistake as mistake:
        name = "loss_formula" if mistake.id in (None, "wrong_scale") else mistake.id
        raise Mistake(name, mistake.message, LOSS_HINT, credit=0.5, about=mistake.about) from None


def _fit(model: Value, X: Any, y: Any, **settings: float) -> Value:
    try:
        return model.fit(X, y, **settings)
    except Crash as crash:
        if crash.kind == "ValueError" and "predict_proba" in crash.functions:
            hint = "The batch already has its column of ones, and predict and predict_proba add another."
            crash.named("ones_added_twice", hint)
        elif crash.kind == "AssertionError" and "loss" in crash.place.code and "shape" in crash.place.code:
            crash.named("loss_not_scalar", "The loss of a batch is one number: add up its rows.")
        raise


def _wrong_weights(right: Training, epochs: int, first: Any) -> Iterator[tuple[Any, ...]]:
    rounded = "It trains on predictions rounded to 0 or 1."
    for changes, *mistake in (
        ({"lr": 0}, "no_update", "The weights never change.", STEP_HINT),
        ({"probability": lambda z: z}, "logits_as_probabilities", "It trains on raw logits.", PROBABILITY_HINT),
        ({"probability": lambda z: 1.0 * (z >= 0)}, "labels_as_probabilities", rounded, PROBABILITY_HINT),
        ({"ignores_batch": right.batches[0].size == len(right.X)}, "predicts_all_rows", ALL_ROWS, BATCH_HINT),
        ({"lr": -right.lr}, "sign_flipped", "The step goes up the loss.", STEP_HINT),
        ({"lr": 1}, "lr_ignored", "The learning rate is not used.", STEP_HINT),
        ({"lr": right.lr / len(right.batches[0])}, "mean_instead_of_sum", "The step is divided by the size of the batch.", STEP_HINT),
        ({"batches": right.batches[: len(right.batches) // epochs]}, "one_epoch", "It trains for one epoch only.", STEP_HINT),
        ({"start": first}, "restarts", "A second call starts again from new weights.", "Draw weights only while there are none."),
        ({"start": 0 * first}, "wrong_start", "The weights start at zero.", "The task says how to draw the first weights."),
    ):  # fmt: skip
        yield replace(right, **changes).weights[-1], *mistake


def _expect_losses(losses: Value, training: Training) -> None:
    count, size, weights = len(training.batches), len(training.batches[0]), training.weights
    try:
        as_array(losses, (count,))
    except Mistake as mistake:
        if mistake.id == "not_finite":
            raise Mistake("loss_formula", mistake.message, about=losses) from None
        sentence = "fit should return {count} numbers here, one for each batch. {found}"
        raise Mistake("loss_list", text(sentence, count=count, found=mistake.message), about=losses) from None
    labels = training.y[np.array(training.batches)]
    before, after = training.probabilities(weights[:-1]), training.probabilities(weights[1:])
    right = training.losses
    expect_close(
        losses,
        right,
        (_cross_entropy(before, labels), "loss_arguments_swapped", "The loss is given labels and probabilities the wrong way round."),
        (right / size, "mean_loss", "The reported loss is the mean over the batch, not the sum."),
        (-right / size, "mean_loss", "The reported loss is a mean, not a sum, and lacks its minus sign."),
        (-right, "loss_sign", "The reported loss lacks its minus sign."),
        (right / np.log(2), "loss_formula", "The reported loss uses logarithms to base 2, not natural ones."),
        (_cross_entropy(labels, after), "loss_after_step", "The loss is measured after the step."),
        # Wide enough for a clipped or shifted logarithm.
        tolerance=2e-3,
    )  # fmt: skip


def _cross_entropy(y: Any, p: Any) -> Any:
    p = np.clip(p, 1e-10, 1 - 1e-10)
    return (-y * np.log(p) - (1 - y) * np.log(1 - p)).sum(axis=1)
