"""Judge `fit` by replaying it: first the weights that it reaches, then the losses that it reports."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from grader import Crash, Mistake, Student, Value, as_array, expect_close, text

from .batches import template_order
from .losses import Array, random_rows, sigmoid, with_ones, working_get_grad

# The rows of each batch, and the weights before the first step and after each one.
Replay = tuple[list[Array], list[Array]]
# Wide enough for a clipped or shifted logarithm, and for float32.
WEIGHT_TOLERANCE, LOSS_TOLERANCE = 1e-4, 2e-3
LOSS_HINT = "The weights are right. Report, for each batch, the summed log loss before its step."
PROBABILITY_HINT = "The gradient and the loss both take probabilities."
STEP_HINT = "Each batch moves the weights once, against the gradient, scaled by the learning rate."


@dataclass(frozen=True)
class Training:
    X: Array
    y: Array
    start: Array
    epochs: int
    lr: float
    batch_size: int
    probability: Callable[[Array], Array] = sigmoid

    def step(self, w: Array, rows: Array) -> Array:
        X = with_ones(self.X[rows])
        return np.asarray(w - self.lr * working_get_grad(X, self.y[rows], self.probability(X @ w)))

    def weights(self, batches: Sequence[Array]) -> list[Array]:
        return list(itertools.accumulate(batches, self.step, initial=self.start))

    @cached_property
    def usual(self) -> Replay:
        batches = list(template_order(len(self.X), self.batch_size)) * self.epochs
        return batches, self.weights(batches)

    @property
    def end(self) -> Array:
        return self.usual[1][-1]

    def replay_that_reaches(self, end: Array) -> Replay | None:
        """A student who makes batches inside `fit` may shuffle in any way, so every way is tried."""
        if _is_close(self.end, end):
            return self.usual
        count = len(self.X) // self.batch_size
        possible = itertools.combinations(range(len(self.X)), self.batch_size)
        epochs = [
            [np.array(batch) for batch in epoch]
            for epoch in itertools.permutations(possible, count)
            if len(set().union(*epoch)) == count * self.batch_size
        ]
        ways: list[tuple[list[Array], Array]] = [([], self.start)]
        for _ in range(self.epochs):
            ways = [
                (done + epoch, replace(self, start=w).weights(epoch)[-1])
                for done, w in ways
                for epoch in epochs
            ]
        batches, reached = min(ways, key=lambda way: float(np.abs(way[1] - end).max()))
        return (batches, self.weights(batches)) if _is_close(reached, end) else None


def plan_trainings(rng: Generator) -> list[Training]:
    """One whole batch, where the order cannot matter; small batches; and a second call on the same model."""
    return [
        Training(
            *random_rows(rng, rows, features), np.random.RandomState(42).randn(features + 1), epochs, lr, size
        )
        for rows, features, epochs, lr, size in ((6, 3, 3, 0.15, 6), (5, 2, 2, 0.3, 2), (4, 2, 1, 0.25, 2))
    ]


def judge_fit(student: Student, trainings: list[Training]) -> None:
    reports = []
    for number, training in enumerate(trainings):
        if number < 2:
            model = student.MyLogisticRegression()
        else:
            training = replace(training, start=as_array(model.w))
        losses = _fit(model, training)
        weights = model.w
        replay = training.replay_that_reaches(as_array(weights, training.start.shape))
        if replay is None:
            suspects = _weight_suspects(training, first_weights=trainings[number].start)
            expect_close(weights, training.end, *suspects, tolerance=WEIGHT_TOLERANCE)
        reports.append((losses, training, replay or training.usual))
    try:
        for losses, training, replay in reports:
            _expect_losses(losses, training, *replay)
    except Mistake as mistake:
        raise Mistake(
            mistake.id or "loss_formula", mistake.message, LOSS_HINT, credit=0.5, about=mistake.about
        ) from None


def _fit(model: Value, training: Training) -> Value:
    try:
        return model.fit(
            training.X, training.y, epochs=training.epochs, lr=training.lr, batch_size=training.batch_size
        )
    except Crash as crash:
        if crash.kind == "ValueError" and "predict_proba" in crash.functions:
            hint = "The batch already has its column of ones, and predict and predict_proba add another."
            raise crash.named("ones_added_twice", hint) from None
        if crash.kind == "AssertionError" and "loss" in crash.place.code and "shape" in crash.place.code:
            raise crash.named(
                "loss_not_scalar", "The loss of a batch is one number: add up its rows."
            ) from None
        raise


def _weight_suspects(training: Training, first_weights: Array) -> Iterator[tuple[Array, Mistake]]:
    yield training.start, Mistake("no_update", "The weights never change.", STEP_HINT)
    yield (
        replace(training, probability=lambda logits: logits).end,
        Mistake("logits_as_probabilities", "It trains on raw logits.", PROBABILITY_HINT),
    )
    yield (
        replace(training, probability=lambda logits: 1.0 * (logits >= 0)).end,
        Mistake("labels_as_probabilities", "It trains on predictions rounded to 0 or 1.", PROBABILITY_HINT),
    )
    yield (
        replace(training, lr=-training.lr).end,
        Mistake("sign_flipped", "The step goes up the loss.", STEP_HINT),
    )
    yield replace(training, lr=1).end, Mistake("lr_ignored", "The learning rate is not used.", STEP_HINT)
    yield (
        replace(training, lr=training.lr / training.batch_size).end,
        Mistake("mean_instead_of_sum", "The step is divided by the size of the batch.", STEP_HINT),
    )
    yield replace(training, epochs=1).end, Mistake("one_epoch", "It trains for one epoch only.", STEP_HINT)
    yield (
        replace(training, start=first_weights).end,
        Mistake(
            "restarts",
            "A second call starts again from new weights.",
            "Draw weights only while there are none.",
        ),
    )
    yield (
        replace(training, start=0 * first_weights).end,
        Mistake("wrong_start", "The weights start at zero.", "The task says how to draw the first weights."),
    )


def _expect_losses(losses: Value, training: Training, batches: list[Array], weights: list[Array]) -> None:
    try:
        as_array(losses, (len(batches),))
    except Mistake as mistake:
        message = text(
            "fit should return {count} numbers here, one for each batch. {found}",
            count=len(batches),
            found=mistake.message,
        )
        raise Mistake("loss_list", message, about=losses) from None

    def per_batch(loss: Callable[[Array, Array], Array], at: list[Array] = weights) -> Array:
        pairs = zip(batches, at, strict=False)
        return np.array(
            [loss(training.y[rows], sigmoid(with_ones(training.X[rows]) @ w)).sum() for rows, w in pairs]
        )

    right, size = per_batch(_cross_entropy), training.batch_size
    if np.allclose(as_array(losses), right, rtol=LOSS_TOLERANCE, atol=0):
        return
    mean = Mistake("mean_loss", "The reported loss is the mean over the batch, not the sum.")
    swapped = Mistake(
        "loss_arguments_swapped", "The loss is given labels and probabilities the wrong way round."
    )
    expect_close(
        losses,
        right,
        (per_batch(lambda y, p: _cross_entropy(p, y)), swapped),
        (right / size, mean),
        (
            -right / size,
            Mistake("mean_loss", "The reported loss is a mean, not a sum, and lacks its minus sign."),
        ),
        (-right, Mistake("loss_sign", "The reported loss lacks its minus sign.")),
        (
            right / np.log(2),
            Mistake("loss_formula", "The reported loss uses logarithms to base 2, not natural ones."),
        ),
        (
            per_batch(_cross_entropy, weights[1:]),
            Mistake("loss_after_step", "The loss is measured after the step."),
        ),
        tolerance=LOSS_TOLERANCE,
    )


def _cross_entropy(y: Array, p: Array) -> Array:
    p = np.clip(p, 1e-10, 1 - 1e-10)
    return np.asarray(-y * np.log(p) - (1 - y) * np.log(1 - p))


def _is_close(weights: Array, others: Array) -> bool:
    return bool(np.abs(weights - others).max() <= WEIGHT_TOLERANCE * np.abs(weights).max())
