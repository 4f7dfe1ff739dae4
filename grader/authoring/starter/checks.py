"""The checks. A check passes by returning, and fails by a wrong `expect_`, an `assert` or a Mistake."""

import numpy as np
from numpy.random import Generator

from grader import Mistake, Student, check, expect_close


@check(needs="standardise")
def standardise(student: Student, reference: Student, rng: Generator) -> None:
    """Mean 0 and standard deviation 1"""
    for values in (np.array([20.0, -30.0, 40.0]), rng.normal(5, 3, 8).round(1)):
        centred = values - values.mean()
        expect_close(
            student.standardise(values),
            reference.standardise(values),
            (
                centred / values.var(),
                Mistake("variance", "It divides by the variance.", "Take its square root."),
            ),
            (values / values.std(), Mistake("not_centred", "The mean is not subtracted.")),
        )
