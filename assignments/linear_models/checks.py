"""Gradient descent, batches, logistic regression and Elastic Net. The three longer checks have files of their own."""

import numpy as np
from numpy.random import Generator

from grader import Crash, Inputs, Mistake, Student, Value, as_array, check, expect_gradient, expecting

from .batches import generate_batches as generate_batches
from .descent import grad_descent_2d as grad_descent_2d
from .gradients import (
    CHAIN_RULE,
    DATA,
    EXAMPLE,
    LEAST_SQUARES,
    PENALTIES,
    WRONG_PENALTIES,
    random_problems,
    sigmoid,
    working_get_grad,
)
from .training import logreg_fit as logreg_fit

PARENT = """
class MyLogisticRegression:
    w = None

    def get_weights(self):
        return self.w.copy()
"""


@check(needs="grad_f")
def grad_f(student: Student, rng: Generator) -> None:
    """The gradient of sin²x + sin²y"""
    points = [np.array([1.0, 2.0]), np.array([0.0, -0.5]), *rng.uniform(-4, 4, (6, 2)).round(2)]
    problems, terms = [Inputs(r=point) for point in points], {"f": lambda p: (np.sin(p.r) ** 2).sum()}
    expect_gradient(
        lambda p: student.grad_f(p.r), problems, terms=terms, by="r", suspects=[CHAIN_RULE, EXAMPLE]
    )


@check(needs="MyLogisticRegression.get_grad")
def logreg_get_grad(student: Student, rng: Generator) -> None:
    """The gradient of the summed log loss"""
    problems = [Inputs(X=p.X, y=p.y, w=p.w) for p in random_problems(rng)]

    def judge(*, with_weights: bool) -> None:
        expect_gradient(
            lambda p: _get_grad(student.MyLogisticRegression(), p, with_weights=with_weights),
            problems,
            terms=DATA,
            rows="y",
            suspects=[LEAST_SQUARES],
        )

    try:
        judge(with_weights=False)
    except Crash as crash:
        # With weights it may get far enough to show a mistake that has a name.
        judge(with_weights=True)
        crash.named("needs_weights", "It has to work before fit, while w is None. The predictions are given.")
        raise


@check(
    needs="MyElasticLogisticRegression.get_grad",
    given=PARENT,
    working={"MyLogisticRegression.get_grad": working_get_grad},
)
def elastic_get_grad(student: Student, rng: Generator) -> None:
    """The gradient with L1 and L2 penalties"""
    problems, models = random_problems(rng), []
    problems += [
        Inputs(**vars(problems[0]) | {"l1_coef": 0.0}),
        Inputs(**vars(problems[1]) | {"l2_coef": 0.0}),
    ]

    def answer(p: Inputs) -> Value:
        models.append(student.MyElasticLogisticRegression(l1_coef=p.l1_coef, l2_coef=p.l2_coef))
        return _get_grad(models[-1], p, with_weights=True)

    suspects = [*WRONG_PENALTIES, LEAST_SQUARES]
    expect_gradient(
        answer, problems, terms=DATA | PENALTIES, rows="y", bias=0, at_kink="middle", suspects=suspects
    )
    if not np.allclose(as_array(weights := models[0].w, problems[0].w.shape), problems[0].w):
        message = "The gradient is right, but computing it changes the model's weights."
        hint = "Assigning an array to a new name does not copy it."
        with expecting(problems[0].w):
            raise Mistake("weights_changed", message, hint, credit=0.5, about=weights)


def _get_grad(model: Value, p: Inputs, *, with_weights: bool) -> Value:
    """Calls get_grad, and names the mistakes that the template's own asserts stop."""
    if with_weights:
        model.w = p.w
    try:
        return model.get_grad(p.X, p.y, sigmoid(p.X @ p.w))
    except Crash as crash:
        failed_assert = crash.place.code if crash.kind == "AssertionError" else ""
        if "[0] == 0" in failed_assert:
            crash.named(
                "bias_penalised",
                "The bias is left out of the penalties, but not out of the rest of the loss.",
            )
        elif ".shape" in failed_assert or "broadcast" in str(crash.message):
            crash.named(
                "wrong_shape", "Every part of the gradient has one entry for each weight, the bias included."
            )
        raise
