"""Gradient descent, batches, logistic regression and Elastic Net."""

import numpy as np
from numpy.random import Generator

from grader import Crash, Inputs, Mistake, Student, Value, as_array, check, expect_gradient

from .batches import judge_batches, working_batches
from .descent import judge_descent
from .losses import l1_penalty, l2_penalty, log_loss, random_problems, sigmoid, working_get_grad
from .suspects import CHAIN_RULE, LEAST_SQUARES, PENALTIES
from .training import judge_fit, plan_trainings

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
    expect_gradient(
        lambda p: student.grad_f(p.r),
        [Inputs(r=point) for point in points],
        by="r",
        terms={"f": lambda p: (np.sin(p.r) ** 2).sum()},
        suspects=CHAIN_RULE,
    )


@check(needs="grad_descent_2d")
def grad_descent_2d(student: Student, rng: Generator) -> None:
    """Gradient descent on any function"""
    judge_descent(student, rng)


@check(needs="generate_batches")
def generate_batches(student: Student, rng: Generator) -> None:
    """Full, shuffled batches"""
    judge_batches(student, rng)


@check(needs="MyLogisticRegression.get_grad")
def logreg_get_grad(student: Student, rng: Generator) -> None:
    """The gradient of the summed log loss"""
    problems = random_problems(rng)

    def judge(*, with_weights: bool) -> None:
        def answer(p: Inputs) -> Value:
            model = student.MyLogisticRegression()
            if with_weights:
                model.w = p.w
            return _get_grad(model, p)

        expect_gradient(answer, problems, terms={"data": log_loss}, rows="y", suspects=LEAST_SQUARES)

    try:
        judge(with_weights=False)
    except Crash as crash:
        # With weights it may get far enough to show a mistake that has a name.
        judge(with_weights=True)
        raise crash.named(
            "needs_weights", "It has to work before fit, while w is None. The predictions are given."
        ) from None


@check(needs="MyLogisticRegression.fit")
def logreg_fit(student: Student, rng: Generator) -> None:
    """Training: one step and one loss per batch"""
    trainings = plan_trainings(rng)
    student.with_working(
        {"generate_batches": working_batches, "MyLogisticRegression.get_grad": working_get_grad},
        lambda: judge_fit(student, trainings),
        own_checks=["generate_batches", "logreg_get_grad"],
    )


@check(needs="MyElasticLogisticRegression.get_grad", given=PARENT)
def elastic_get_grad(student: Student, rng: Generator) -> None:
    """The gradient with L1 and L2 penalties"""
    problems = random_problems(rng)
    for problem in problems:
        problem.l1_coef, problem.l2_coef = (
            rng.permutation(rng.uniform([0.2, 0.9], [0.4, 1.3])).round(2).tolist()
        )
    problems.append(Inputs(**{**vars(problems[0]), "l1_coef": 0.0}))
    problems.append(Inputs(**{**vars(problems[1]), "l2_coef": 0.0}))

    def judge() -> None:
        models = []

        def answer(p: Inputs) -> Value:
            models.append(student.MyElasticLogisticRegression(l1_coef=p.l1_coef, l2_coef=p.l2_coef))
            models[-1].w = p.w
            return _get_grad(models[-1], p)

        terms = {"data": log_loss, "L1": l1_penalty, "L2": l2_penalty}
        expect_gradient(
            answer, problems, terms=terms, rows="y", bias=0, suspects=[*PENALTIES, *LEAST_SQUARES]
        )
        weights = models[0].w
        if not np.allclose(as_array(weights, problems[0].w.shape), problems[0].w):
            message = "The gradient is right, but computing it changes the model's weights."
            hint = "Assigning an array to a new name does not copy it."
            raise Mistake("weights_changed", message, hint, credit=0.5, about=weights)

    student.with_working({"MyLogisticRegression.get_grad": working_get_grad}, judge)


def _get_grad(model: Value, p: Inputs) -> Value:
    """Calls get_grad, and names the mistakes that the template's own asserts stop."""
    try:
        return model.get_grad(p.X, p.y, sigmoid(p.X @ p.w))
    except Crash as crash:
        if crash.kind == "AssertionError" and "[0] == 0" in crash.place.code:
            raise crash.named(
                "bias_penalised",
                "The bias is left out of the penalties, but not out of the rest of the loss.",
            ) from None
        if (crash.kind == "AssertionError" and ".shape" in crash.place.code) or "broadcast" in str(
            crash.message
        ):
            raise crash.named(
                "wrong_shape", "Every part of the gradient has one entry for each weight, the bias included."
            ) from None
        raise
