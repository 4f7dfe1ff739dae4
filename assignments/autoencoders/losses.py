"""The two terms of a VAE's loss, and their sum.

The course leaves open whether `logsigma` is log σ² or log σ, and whether to sum or average, so each is accepted.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Crash, Inputs, Mistake, Student, Value, as_array, check, expect_close, expect_loss

PICTURES, ROWS = (2, 1, 28, 28), (2, 784)
# The shapes of the pictures and of their reconstructions: a student may flatten either.
LAYOUTS = [(PICTURES, PICTURES), (PICTURES, ROWS), (ROWS, ROWS), (ROWS, PICTURES)]
REDUCTIONS: list[Callable[[Any], Any]] = [
    np.sum,
    np.mean,
    lambda losses: losses.sum() / len(losses),
    lambda losses: losses.reshape(len(losses), -1).sum(axis=1),
]
# σ is exp(power * logsigma).
POWERS = (0.5, 1.0)
TOLERANCE = 1e-4


def tensor(student: Student, numbers: Any, *, needs_gradient: bool = False) -> Value:
    array = numbers.astype(np.float32) if numbers.dtype.kind == "f" else numbers
    made = student.imported("torch").tensor(array)
    return made.requires_grad_() if needs_gradient else made


def _kl(mu: Any, logsigma: Any, power: float = 0.5) -> Any:
    return (mu**2 + np.exp(2 * power * logsigma) - 2 * power * logsigma - 1) / 2


def _bce(x: Any, reconstruction: Any, *, of_logits: bool = False) -> Any:
    p = 1 / (1 + np.exp(-reconstruction)) if of_logits else reconstruction
    return -x.reshape(p.shape) * np.log(p) - (1 - x.reshape(p.shape)) * np.log(1 - p)


def _reduction(answer: Value, losses: Any) -> Callable[[Any], Any] | None:
    """Return the sum or the mean of `losses` that the answer is, if it is one."""
    got = as_array(answer)
    fitting = (each for each in REDUCTIONS if np.shape(each(losses)) == got.shape)
    return next((each for each in fitting if np.allclose(got, each(losses), TOLERANCE, 0)), None)


def _codes(rng: Generator, rows: int = 2) -> tuple[Any, Any]:
    return rng.normal(size=(rows, 5)).round(2), (rng.uniform(0.3, 1.5, (rows, 5)) * [1, -1, 1, 1, -1]).round(
        2
    )


def _in_own_layout(student: Student, rng: Generator, function: Any) -> tuple[Any, Any]:
    """Return pictures and reconstructions, in the first shapes that `function` takes."""
    x, noise = rng.choice([0.02, 0.3, 0.98], PICTURES), rng.uniform(0.1, 0.4, PICTURES)
    pairs = [(x.reshape(own), (x / 2 + noise).round(2).reshape(other)) for own, other in LAYOUTS]
    for pair in pairs:
        with suppress(Crash):
            function(*(tensor(student, each) for each in pair))
            return pair
    return pairs[0]


def power_of_sigma(student: Student, rng: Generator) -> float | None:
    """Return how the student's KL term reads `logsigma`, or None if it is wrong or absent."""
    codes = _codes(rng)
    with suppress(Mistake):
        answer = student.KL_divergence(*(tensor(student, each) for each in codes))
        return next((power for power in POWERS if _reduction(answer, _kl(*codes, power))), None)
    return None


def takes_logits(student: Student, rng: Generator) -> bool:
    """Return whether the student's cross-entropy applies the sigmoid itself."""
    with suppress(Mistake):
        pair = _in_own_layout(student, rng, student.log_likelihood)
        answer = student.log_likelihood(*(tensor(student, each) for each in pair))
        return any(_reduction(answer, sign * _bce(*pair, of_logits=True)) for sign in (1, -1))
    return False


@check(needs="KL_divergence")
def KL_divergence(student: Student, rng: Generator) -> None:
    """The KL term"""
    kl = partial(_kl, power=power_of_sigma(student, rng) or POWERS[0])
    codes = [_codes(rng, rows) for rows in (2, 3)]
    answer = student.KL_divergence(*(tensor(student, each) for each in codes[0]))
    if any(_reduction(answer, -_kl(*codes[0], power)) for power in POWERS):
        raise Mistake("sign_flipped", "The sign is flipped: a divergence is never negative.")
    mu, logsigma = codes[0]
    if any(
        _reduction(answer, (mu**2 + np.exp(a * logsigma) - b * logsigma - 1) / 2) for a, b in [(1, 2), (2, 1)]
    ):
        raise Mistake("sigma_mixed", "It reads logsigma as log σ in one place, and as log σ² in another.")
    reduce = _reduction(answer, kl(*codes[0])) or REDUCTIONS[0]
    problems = [Inputs(mu=mu, logsigma=logsigma) for mu, logsigma in codes]
    expect_loss(student.KL_divergence, lambda *pair: reduce(kl(*pair)), problems, by=["mu", "logsigma"])


@check(needs=["log_likelihood", "loss_vae"])
def log_likelihood(student: Student, rng: Generator) -> None:
    """The reconstruction term"""
    x, reconstruction = _in_own_layout(student, rng, student.log_likelihood)
    losses = _bce(x, reconstruction, of_logits=takes_logits(student, rng))
    # A true log-likelihood has the other sign, and is right if the total subtracts it.
    sign = -1 if _is_subtracted(student, rng, x, reconstruction) else 1
    answer = student.log_likelihood(tensor(student, x), tensor(student, reconstruction, needs_gradient=True))
    if _reduction(answer, _bce(reconstruction, x)):
        raise Mistake("arguments_swapped", "The picture and its reconstruction have changed places.")
    if _reduction(answer, (x.reshape(reconstruction.shape) - reconstruction) ** 2):
        raise Mistake("squared_error", "This is the squared error, not the cross-entropy.")
    reduce = _reduction(answer, sign * losses) or REDUCTIONS[0]
    expect_close(answer, reduce(sign * losses), tolerance=TOLERANCE)
    _expect_gradient(answer)


def _is_subtracted(student: Student, rng: Generator, x: Any, reconstruction: Any) -> bool:
    """Return whether `log_likelihood` is negative, while the total is higher for a worse reconstruction."""
    with suppress(Mistake):
        given = [tensor(student, each) for each in (x, *_codes(rng))]
        good, bad = tensor(student, reconstruction), tensor(student, 1 - reconstruction)
        if as_array(student.log_likelihood(given[0], good)).sum() < 0:
            totals = [as_array(student.loss_vae(*given, each)).sum() for each in (good, bad)]
            return bool(totals[0] < totals[1])
    return False


def _expect_gradient(answer: Value) -> None:
    if not getattr(answer, "requires_grad", False):
        hint = "Use only torch's operations: no numpy, item() or detach()."
        raise Mistake(
            "gradient_cut", "The value is right, but no gradient flows through it.", hint, about=answer
        )


def _working_kl(mu: Any, logsigma: Any) -> float:
    return float(_kl(_numbers(mu), _numbers(logsigma)).sum())


def _working_bce(x: Any, reconstruction: Any) -> float:
    return float(_bce(_numbers(x), _numbers(reconstruction)).sum())


def _numbers(given: Any) -> Any:
    return np.array(given.tolist())


@check(
    needs=["loss_vae", "KL_divergence", "log_likelihood"],
    working={"KL_divergence": _working_kl, "log_likelihood": _working_bce},
)
def loss_vae(student: Student, rng: Generator) -> None:
    """The whole loss"""

    def total(x: Any, codes: Any, reconstruction: Any) -> Value:
        return student.loss_vae(x, *(tensor(student, each) for each in codes), reconstruction)

    mu, logsigma = _codes(rng)
    x, good = _in_own_layout(student, rng, lambda x, other: total(x, (mu, logsigma), other))
    # Each term changes alone, and then both do. The codes are far out, lest rounding hide the smaller term.
    cases = [((mu * far, logsigma), each) for far in (10, 30) for each in (good, 1 - good)]
    totals = np.array(
        [as_array(total(tensor(student, x), codes, tensor(student, each))).sum() for codes, each in cases]
    )
    for power, of_logits in [(power, of_logits) for power in POWERS for of_logits in (False, True)]:
        terms = np.array(
            [[_kl(*codes, power).sum(), _bce(x, each, of_logits=of_logits).sum()] for codes, each in cases]
        )
        # Any positive weights will do, as they stand for sums and means too.
        weights = np.linalg.lstsq(terms, totals)[0]
        if np.allclose(terms @ weights, totals, 0, 1e-3 * np.abs(totals).max()):
            break
    else:
        raise Mistake("not_a_sum", "This is not the sum of the KL term and the cross-entropy.")
    shares = weights * terms.max(axis=0) / (np.abs(totals).max() or 1)
    if np.abs(shares).min() < 1e-5:
        raise Mistake("term_missing", "One of the two terms is left out.")
    if shares.min() < 0:
        raise Mistake("sign_flipped", "A term is subtracted, so training would make it grow.")
