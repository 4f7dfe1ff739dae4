"""Losses, the Dice metric, SegNet and U-Net.

The course's editions differ on whether logits or masks come first, and on sums and means, so each is accepted.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import (
    Crash,
    Inputs,
    Mistake,
    Student,
    Value,
    as_array,
    check,
    expect_close,
    expect_logits,
    expect_loss,
    expect_output_shape,
    expect_skip_connection,
    expect_trainable,
    expect_unpooling,
)

# A function of logits and masks.
Formula = Callable[..., Any]
Known = tuple[Formula, str, str]
TOLERANCE = 1e-4
# Dice is taken by batch or by picture, with any usual number added above and below the line.
DICES: list[dict[str, Any]] = [
    {"axes": axes, "smooth": smooth} for smooth in (0, 1e-3, 1e-2, 0.1, 1) for axes in (None, (1, 2, 3))
]
NO_SIGMOID = ("no_sigmoid", "The logits are used as if they were probabilities.")


@check(needs="bce_true")
def bce_true(student: Student, rng: Generator) -> None:
    """Binary cross-entropy, as it is defined"""
    # It is only there for comparison, so it needs no gradient.
    _expect_formula(student, student.bce_true, _batches(rng), _reduced(_bce), _bce_mistakes(), is_loss=False)


@check(needs="bce_loss")
def bce_loss(student: Student, rng: Generator) -> None:
    """Binary cross-entropy, in its stable form"""
    call, right = _expect_formula(student, student.bce_loss, _batches(rng), _reduced(_bce), _bce_mistakes())
    logits, masks = np.reshape([30.0, -30, 30, -30], (1, 1, 2, 2)), np.reshape([0.0, 1, 1, 0], (1, 1, 2, 2))
    try:
        expect_close(call(logits, masks), right(logits, masks), tolerance=TOLERANCE)
    except Mistake as mistake:
        message = "It is right for small logits, but not for a logit of 30 or -30."
        hint = "There the sigmoid rounds to 1. Use the form that has no sigmoid."
        raise Mistake("unstable", message, hint, credit=0.5, about=mistake.about) from None


@check(needs="dice_score")
def dice_score(student: Student, rng: Generator) -> None:
    """The Dice metric"""
    scores = [partial(_hard_dice, **each) for each in DICES]
    known: list[Known] = [
        (
            lambda z, y: _dice(_sigmoid(z), y),
            "no_threshold",
            "The probabilities are not turned into 0 and 1.",
        ),
        (lambda z, y: _dice(z > 0.5, y), *NO_SIGMOID),
    ]
    batches = _batches(rng)
    call, right = _expect_formula(student, student.dice_score, batches, scores, known, is_loss=False)
    _expect_option(call, right, batches[0], threshold=0.7)
    if not np.isfinite(np.asarray(call(np.full((2, 1, 2, 2), -5.0), np.zeros((2, 1, 2, 2))), float)).all():
        student.note("empty_masks", "With two empty masks this divides 0 by 0. Add a tiny number to both.")


@check(needs="dice_loss")
def dice_loss(student: Student, rng: Generator) -> None:
    """The Dice loss"""
    known: list[Known] = [
        (
            lambda z, y: 1 - _hard_dice(z, y),
            "thresholded",
            "A threshold leaves no gradient. Use the probabilities.",
        ),
        (
            lambda z, y: _dice(_sigmoid(z), y),
            "not_a_loss",
            "This is the coefficient, which training would lower.",
        ),
        (lambda z, y: 1 - _dice(z, y), *NO_SIGMOID),
    ]
    losses = [lambda z, y, form=each: 1 - _dice(_sigmoid(z), y, **form) for each in DICES]
    _expect_formula(student, student.dice_loss, _batches(rng), losses, known)


@check(needs="focal_loss")
def focal_loss(student: Student, rng: Generator) -> None:
    """The focal loss"""
    known: list[Known] = [(each, "no_focus", "This is plain cross-entropy.") for each in _reduced(_bce)]
    known += [
        (each, "focus_reversed", "The easy pixels get the larger weights.")
        for each in _reduced(lambda z, y: np.exp(-_bce(z, y)) ** 2 * _bce(z, y))
    ]
    batches = _batches(rng)
    call, right = _expect_formula(
        student, student.focal_loss, batches, _reduced(_focal), known, masks_first=True
    )
    _expect_option(call, right, batches[0], gamma=3)


@check(needs="SegNet")
def SegNet(student: Student, rng: Generator) -> None:
    """SegNet"""
    expect_unpooling(*_segmenter(student.SegNet, rng))


@check(needs="UNet")
def UNet(student: Student, rng: Generator) -> None:
    """U-Net"""
    expect_skip_connection(*_segmenter(student.UNet, rng), around_bottleneck=True)


def _segmenter(network: Value, rng: Generator) -> tuple[Value, Any]:
    """Fail unless the network can learn a logit for each pixel. Return it, and a batch that it takes."""
    model, side = _made(network), 32
    try:
        # The course's pictures are slow to run, so they are tried only on a network that needs that size.
        expect_output_shape(model, {(2, 3, side, side): (2, 1, side, side), (1, 3, 64, 64): (1, 1, 64, 64)})
    except Mistake:
        side = 256
        expect_output_shape(model, {(2, 3, side, side): (2, 1, side, side)})
    x = rng.random((2, 3, side, side)).round(2)
    expect_logits(model, x)
    expect_trainable(model, x)
    return model, x


def _made(network: Value) -> Value:
    """Return an instance, even of a class whose numbers of channels have no defaults."""
    try:
        return network()
    except TypeError:
        for channels in ((3, 1), (1,), (3, 1, 64)):
            with suppress(TypeError):
                return network(*channels)
        raise


def _expect_formula(
    student: Student,
    function: Value,
    batches: list[tuple[Any, Any]],
    rights: Sequence[Formula],
    known: Sequence[Known],
    *,
    masks_first: bool = False,
    is_loss: bool = True,
) -> tuple[Formula, Formula]:
    """Fail unless the function is one of `rights`. Return a way to call it on logits and masks, and that one."""

    def caller(step: int) -> Formula:
        torch = student.imported("torch")
        return lambda *arrays, **options: function(
            *(torch.tensor(each.astype(np.float32)) for each in arrays[::step]), **options
        )

    def fits(step: int, formulas: Sequence[Formula]) -> list[Formula]:
        """Return the formulas that agree with the function on the first batch, the closest first."""
        with suppress(Mistake):
            got = as_array(caller(step)(*batches[0]))
            close = [each for each in formulas if np.allclose(got, each(*batches[0]), TOLERANCE, 0)]
            return sorted(close, key=lambda each: np.abs(got - each(*batches[0])).sum())
        return []

    steps, wrongs = (-1, 1) if masks_first else (1, -1), [each[0] for each in known]
    step = next((step for formulas in (rights, wrongs) for step in steps if fits(step, formulas)), steps[0])
    right = (fits(step, rights) or rights)[0]
    for batch in batches:
        others = [(formula(*batch), *words) for formula, *words in known]
        answer = caller(step)(*batch)
        expect_close(answer, np.reshape(right(*batch), _shape_of_one(answer)), *others, tolerance=TOLERANCE)
    if is_loss:
        problem = Inputs(**dict(list(zip(("logits", "masks"), batches[0], strict=True))[::step]))
        in_order = lambda *arrays: np.reshape(right(*arrays[::step]), _shape_of_one(answer))
        expect_loss(function, in_order, [problem], by="logits")
    return caller(step), right


def _shape_of_one(answer: Value) -> tuple[int, ...]:
    """Return the shape that the answer should have: a tensor of one element will do for a number."""
    return (1,) if as_array(answer).shape == (1,) else ()


def _expect_option(call: Formula, right: Formula, batch: tuple[Any, Any], **option: float) -> None:
    """Fail if the function takes the option and misuses it. Not every edition has it."""
    try:
        answer = call(*batch, **option)
    except Crash as crash:
        if crash.kind == "TypeError" and not crash.functions:
            return
        raise
    shape = _shape_of_one(answer)
    ignored = (
        np.reshape(right(*batch), shape),
        "option_ignored",
        "It ignores the value of its last argument.",
    )
    expect_close(answer, np.reshape(right(*batch, **option), shape), ignored, tolerance=TOLERANCE)


def _batches(rng: Generator) -> list[tuple[Any, Any]]:
    """Return logits and masks. Each picture has an object, and logits close to both thresholds that are tried."""
    batches = []
    for shape in [(2, 1, 3, 4), (3, 1, 4, 4)]:
        logits = (rng.choice([-1, 1], shape) * rng.uniform(1, 3, shape)).round(2)
        masks = (rng.random(shape) < 0.4).astype(float)
        logits[:, 0, 0, :3], masks[:, 0, 0, :3] = [0.1, 0.4, 0.75], 1
        # The first picture is all wrong below that row, so that a mean by picture differs from one by batch.
        logits[0, 0, 1:], masks[0, 0, 1:] = np.abs(logits[0, 0, 1:]), 0
        logits[1:, 0, 1], masks[1:, 0, 1] = -np.abs(logits[1:, 0, 1]), 0
        batches.append((logits, masks))
    return batches


def _reduced(by_pixel: Formula) -> list[Formula]:
    """Return the sum over all pixels, the mean, and the mean of the pictures' sums."""
    reductions: list[Formula] = [np.sum, np.mean, lambda losses: losses.sum() / len(losses)]
    return [lambda z, y, reduce=each, **options: reduce(by_pixel(z, y, **options)) for each in reductions]


def _bce_mistakes() -> list[Known]:
    only_objects = _reduced(lambda z, y: y * _bce(z, y))
    negated = _reduced(lambda z, y: -_bce(z, y))
    return [
        *((each, "background_ignored", "The pixels of the background add nothing.") for each in only_objects),
        *((each, "sign_flipped", "The sign is flipped.") for each in negated),
    ]


def _sigmoid(z: Any) -> Any:
    return 1 / (1 + np.exp(-z))


def _bce(z: Any, y: Any) -> Any:
    return np.logaddexp(0, z) - y * z


def _focal(z: Any, y: Any, gamma: float = 2) -> Any:
    return (1 - np.exp(-_bce(z, y))) ** gamma * _bce(z, y)


def _dice(found: Any, y: Any, axes: Any = None, smooth: float = 0) -> Any:
    return np.mean((2 * (found * y).sum(axes) + smooth) / ((found + y).sum(axes) + smooth))


def _hard_dice(z: Any, y: Any, threshold: float = 0.5, **form: Any) -> Any:
    return _dice(_sigmoid(z) > threshold, y, **form)
