"""Judge whether a network can learn, and whether a training function teaches."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from grader.checks.mistakes import Mistake
from grader.checks.values import Value
from grader.model.errors import AssignmentError
from grader.model.messages import text
from grader.networks.guest import training
from grader.networks.trace import Example, Line, arrays_of, guest_of, mistake_at, record_of, session_of

LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy_with_logits", "binary_cross_entropy", "mse_loss")
# Deep networks need the first, and one that has hardly moved by then needs the second.
LEARNING_RATES = (2e-3, 2e-2)
PARTS = ("model", "optimizer", "loss", "train_loader", "val_loader")


class Batch(msgspec.Struct):
    """One call of the tiny problem's model."""

    is_validation: bool
    is_training: bool
    line: Line
    has_gradient: bool = False


class Report(msgspec.Struct):
    batches: list[Batch]
    # For each change of the weights, the numbers of the batches whose gradients went into it.
    updates: list[list[int]]
    # On the training rows, before and after.
    losses: tuple[float, float]


def expect_overfits(
    model: Value, x: Example, y: Any, loss: str = "", *, output: int = 0, steps: int = 300, seconds: float = 3
) -> None:
    """Train the network on one small batch. Fail unless it halves its loss, and by telling the rows apart.

    `loss` names a function of `torch.nn.functional`: by default cross_entropy for integers, and else mse_loss.
    Each of two learning rates gets `steps` steps. A network too slow for them in `seconds` waits for a person.
    """
    y, counts = np.asarray(y), []
    first = None
    for rate in LEARNING_RATES:
        fitting = guest_of(model, training).fit(
            model, arrays_of(x), y, _loss_for(y, loss), output, rate=rate, steps=steps, seconds=seconds
        )
        counts.append(0)
        for answer in fitting:
            own, of_other_rows = record_of(answer, tuple[float, float])
            first = own if first is None else first
            if own < min(first, of_other_rows) / 2:
                return
            counts[-1] += 1
    hint = "Check that the input reaches the output, and that the last activation suits the loss."
    mistake = Mistake("cannot_overfit", "The network cannot learn even one small batch by heart.", hint)
    mistake.doubt = text("It may only need more time.") if min(counts) < steps else None
    raise mistake


def expect_training(
    function: Value,
    arguments: Callable[[Any], Sequence[Any] | Mapping[str, Any]],
    x: Any = None,
    y: Any = None,
    loss: str = "",
) -> None:
    """Have a training function train a linear model on a tiny problem, and fail if it does so wrongly.

    `arguments` picks the function's arguments, as a tuple or a dict, from the problem's `model`, `optimizer`,
    `loss`, `train_loader` and `val_loader`. `x` and `y` replace the data: 48 rows of 4 numbers, in two classes.

    Example::

        expect_training(student.fit, lambda p: (p.model, p.optimizer, p.loss, p.train_loader, p.val_loader, 2))
    """
    x = arrays_of(np.random.default_rng(0).normal(size=(48, 4)) if x is None else x, 24)[0]
    y = np.asarray(x.reshape(len(x), -1)[:, 0] > np.median(x), int) if y is None else np.asarray(y)
    session_of(function).ask("seed", 0)
    problem = guest_of(function, training).TinyProblem(x, y, _loss_for(y, loss))
    parts = SimpleNamespace(**{name: getattr(problem, name) for name in PARTS})
    given = arguments(parts)
    args, kwargs = ((), given) if isinstance(given, Mapping) else (given, {})
    function(*args, **kwargs)
    report = record_of(problem.report(), Report)
    _expect_updates(function, report)
    _expect_modes(function, report)
    validates = any(each is parts.val_loader for each in (*args, *kwargs.values()))
    if validates and not any(batch.is_validation for batch in report.batches):
        raise Mistake("no_validation", "The model is never run on the validation rows.")
    if not report.losses[1] < report.losses[0]:
        hint = (
            "Check the sign of the loss, and that it gets the predictions first and their own targets second."
        )
        raise Mistake("loss_does_not_fall", "Training does not lower the loss on the training rows.", hint)


def _expect_updates(function: Value, report: Report) -> None:
    uses = Counter(number for update in report.updates for number in update)
    learnt = [number for number, batch in enumerate(report.batches) if batch.has_gradient]
    if not learnt:
        raise Mistake("no_backward", "No gradient is ever computed.", "Call loss.backward() for each batch.")
    for number in learnt:
        if uses[number] and report.batches[number].is_validation:
            message = text("The model is trained on the validation rows.")
            hint = text("Call backward() and step() for training batches only.")
            raise mistake_at(function, report.batches[number].line, "trains_on_validation", message, hint)
    if max(uses.values(), default=0) > 1:
        message = text("The gradients of earlier batches are never cleared, so they add up.")
        raise Mistake("no_zero_grad", message, "Call optimizer.zero_grad() before each backward().")
    # With accumulated gradients, the last few may rightly be left over.
    if 2 * len(uses) < sum(not report.batches[number].is_validation for number in learnt):
        hint = text("Call optimizer.step() for each batch, after backward() and before zero_grad().")
        raise Mistake("no_step", "Gradients are computed, but the weights are not updated by them.", hint)


def _expect_modes(function: Value, report: Report) -> None:
    for batch in report.batches:
        if batch.is_validation and batch.is_training:
            message = text(
                "The model is validated in train mode, where dropout and batch norm act otherwise."
            )
            raise mistake_at(function, batch.line, "no_eval", message, text("Call model.eval() first."))
        if batch.has_gradient and not (batch.is_validation or batch.is_training):
            message = text("The model is trained in eval mode.")
            hint = text("Call model.train() at the start of each epoch.")
            raise mistake_at(function, batch.line, "no_train", message, hint)


def _loss_for(y: Any, loss: str) -> str:
    if loss and loss not in LOSSES:
        raise AssignmentError(f"loss is {loss!r}: make it one of {', '.join(LOSSES)}.")
    return loss or ("mse_loss" if y.dtype.kind == "f" else "cross_entropy")
