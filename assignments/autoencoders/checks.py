"""Three autoencoders, whose layers the student chooses. The checks of the VAE's loss are in losses.py."""

import itertools
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import (
    Crash,
    Mistake,
    Student,
    Value,
    as_array,
    as_items,
    check,
    expect_modes_differ,
    expect_probabilities,
    expect_trainable,
    text,
)

from .losses import POWERS, power_of_sigma, takes_logits, tensor
from .losses import KL_divergence as KL_divergence
from .losses import log_likelihood as log_likelihood
from .losses import loss_vae as loss_vae

ROWS = 3
# Students choose the layout of a picture, and may resize the faces.
FACES = [shape for side in (64, 45, 32, 128) for shape in ((3, side, side), (side, side, 3), (3 * side**2,))]
DIGITS = [(1, 28, 28), (784,), (28, 28)]
SAMPLERS = ("gaussian_sampler", "reparameterize", "reparametrize")
DRAWS = 8000


@check(needs="Autoencoder")
def Autoencoder(student: Student, rng: Generator) -> None:
    """A plain autoencoder"""
    examples = [(_pictures(rng, shape),) for shape in FACES]
    model, inputs, _ = _working_model(student, student.Autoencoder, examples, outputs=2)
    expect_trainable(model, inputs)


@check(needs=["VAE", "KL_divergence", "log_likelihood"])
def VAE(student: Student, rng: Generator) -> None:
    """The variational autoencoder"""
    examples = [(_pictures(rng, shape),) for shape in (*DIGITS, *FACES[:3])]
    _expect_variational(student, rng, *_working_model(student, student.VAE, examples, outputs=3))


@check(needs=["CVAE", "KL_divergence", "log_likelihood"])
def CVAE(student: Student, rng: Generator) -> None:
    """The conditional autoencoder"""
    classes = rng.permutation(10)[:ROWS]
    forms = [classes, np.eye(10)[classes], classes[:, None], classes[:, None].astype(float)]
    examples = list(itertools.product([_pictures(rng, shape) for shape in DIGITS], forms))
    model, (x, labels), at = _working_model(student, student.CVAE, examples, outputs=3)
    _expect_variational(student, rng, model, (x, labels), at)
    both = [tensor(student, each) for each in (labels, np.roll(labels, 1, axis=0))]
    means = [_mean_and_spread(model.eval()(tensor(student, x), each), at)[0] for each in both]
    if np.array_equal(as_array(means[0]), as_array(means[1])):
        raise Mistake("encoder_ignores_class", "The code is the same whatever the class is.")
    # A student's decode may want the class in a form of their own.
    with suppress(Crash):
        first, second = (as_array(model.decode(means[0], each)) for each in both)
        if np.array_equal(first, second):
            raise Mistake("decoder_ignores_class", "One code gives the same picture whatever the class is.")


def _pictures(rng: Generator, shape: tuple[int, ...]) -> Any:
    return rng.random((ROWS, *shape)).round(2)


def _working_model(
    student: Student, network: Value, examples: Iterable[Any], outputs: int
) -> tuple[Value, Any, int]:
    """Return an instance, the first inputs that it reconstructs, and the place of that among its outputs."""
    failures: list[Mistake] = []
    for model, is_guessed in _instances(network):
        for inputs in examples:
            try:
                answer = model.eval()(*(tensor(student, each) for each in inputs))
                return model, inputs, _place_of_reconstruction(answer, inputs[0], outputs)
            except Mistake as mistake:
                if isinstance(mistake, Crash):
                    mistake.hint = text(
                        "It was tried on a batch of shape {shape}, among others.", shape=inputs[0].shape
                    )
                if is_guessed:
                    mistake.doubt = text(
                        "The class takes arguments, and the check may have guessed them wrongly."
                    )
                failures.append(mistake)
    # An input that it takes says more than one that it does not.
    raise next((each for each in failures if not isinstance(each, Crash)), failures[0])


def _instances(network: Value) -> list[tuple[Value, bool]]:
    """Return instances, each with whether its arguments are a guess. The handout's classes need none."""
    try:
        return [(network(), False)]
    except TypeError as error:
        guessed = []
        for arguments in [(16,), (16, 10), (784, 16), (784, 64, 16), (784, 64, 16, 10)]:
            with suppress(Crash):
                guessed.append((network(*arguments), True))
        if not guessed:
            raise error from None
        return guessed


def _place_of_reconstruction(answer: Value, x: Any, outputs: int) -> int:
    shapes = [as_array(each).shape for each in as_items(answer, outputs)]
    places = (0, 1) if outputs == 2 else (2, 0)
    for at in places:
        if math.prod(shapes[at]) == x.size:
            return at
    message = text(
        "For pictures of shape {given}, the reconstruction has the shape {got}.",
        given=x.shape,
        got=shapes[places[0]],
    )
    raise Mistake("wrong_shape", message, about=answer)


def _mean_and_spread(answer: Value, reconstruction_at: int) -> list[Value]:
    return [each for at, each in enumerate(as_items(answer, 3)) if at != reconstruction_at]


def _expect_variational(student: Student, rng: Generator, model: Value, inputs: Any, at: int) -> None:
    mu, logsigma = map(as_array, _mean_and_spread(model(*(tensor(student, each) for each in inputs)), at))
    if np.array_equal(mu, logsigma):
        raise Mistake(
            "one_head", "mu and logsigma are the same numbers.", "Give each a last layer of its own."
        )
    if not takes_logits(student, rng):
        expect_probabilities(model, inputs, output=at)
    if name := next((name for name in SAMPLERS if hasattr(model, name)), None):
        _expect_sampler(student, rng, getattr(model.train(), name), mu.shape[1:])
    expect_modes_differ(model, inputs, random=True)
    expect_trainable(model, inputs)


def _expect_sampler(student: Student, rng: Generator, sampler: Value, shape: tuple[int, ...]) -> None:
    """Fail unless the draws are normal, have the σ that the student's KL term assumes, and pass gradients on."""
    shape = (50 + DRAWS // max(1, math.prod(shape)), *shape)
    means, logs = rng.uniform(1, 3, shape).round(1), rng.choice([-2.0, 1.5], shape)
    mu, logsigma = (tensor(student, each, needs_gradient=True) for each in (means, logs))
    answer = sampler(mu.clone(), logsigma.clone())
    noise = as_array(answer, shape) - means

    def fits(power: float) -> bool:
        standard = noise / np.exp(power * logs)
        spreads = [standard[logs > 0].std(), standard[logs < 0].std(), standard.std(axis=0).mean()]
        return bool(abs(standard.mean()) < 0.1 and np.allclose(spreads, 1, atol=0.1))

    if not any(map(fits, POWERS)):
        message = "In train mode, the codes do not follow a normal distribution with mean mu and that sigma."
        hint = "Scale standard normal noise by sigma, then shift it. Each number needs noise of its own."
        raise Mistake("wrong_distribution", message, hint, about=answer)
    if (power := power_of_sigma(student, rng)) and not fits(power):
        message = "The sampler and KL_divergence disagree on whether logsigma is log σ or log σ²."
        raise Mistake("sigma_mismatch", message, about=answer)
    if getattr(answer, "requires_grad", False):
        answer.sum().backward()
    if any(each.grad is None or not as_array(each.grad).any() for each in (mu, logsigma)):
        hint = "Draw the noise apart from mu and logsigma, and then compute the code from all three."
        raise Mistake("not_reparameterised", "No gradient flows through the draw.", hint, about=answer)
