"""Each difference from the reference has a kind, and the teacher's rules decide on kinds."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from grader.checks.mistakes import Mistake
from grader.checks.values import value_of
from grader.derive.checks.cases import Private, Varying
from grader.derive.checks.differences import DifferenceFinder, expect_match
from grader.derive.checks.leniency import DifferenceKind, Leniency, Rules

W = np.array([[1.5, -2.5], [0.25, 4.75]])
PRICES = pd.Series({"mint": 4.5, "vanilla": 1.75})


@pytest.mark.parametrize(
    ("got", "expected", "kinds"),
    [
        (W.tolist(), W, []),
        ((W, "anything"), (W, Private()), []),
        ((W, np.array([3e-13])), (W, np.array([-1e-15])), []),
        (W * 7, Varying((2, 2)), []),
        (W[0], Varying((2, 2)), [None]),
        (W[:1], W[0], ["other_shape"]),
        (W[:1] * 1.001, W[0], ["other_shape", "rounding"]),
        (W * 1.01, W, [None]),
        (np.array([1.5, 0]), np.array([1.5, -np.inf]), [None]),
        (np.array([1.5, -1e9]), np.array([1.5, -np.inf]), []),
        (W > 0, (W > 0) * 1.0, ["other_type"]),
        (PRICES.to_numpy(), PRICES, ["other_labels"]),
        ({"w": W, "steps": 3}, {"w": W}, ["extra_keys"]),
        ({"the": 2, "a": 0}, {"the": 2}, [None]),
        ({}, {"w": W}, [None]),
        (W * [1, -1], W, ["other_signs"]),
        (["b", "a"], ["a", "b"], ["other_order"]),
    ],
)
def test_each_difference_has_its_kind(got, expected, kinds):
    finder = DifferenceFinder(value_of(got, "answer"), expected, freedoms=["other_signs", "other_order"])
    assert [each.kind for each in finder.differences()] == kinds


@pytest.mark.parametrize(("decision", "notes"), [(None, ["taste_rounding"]), ("accept", [])])
def test_an_accepted_difference_is_noted_until_the_teacher_decides(decision, notes):
    leniency = Leniency(Rules(rounding=decision))
    expect_match(value_of(W * 1.001, "answer"), W, leniency)
    assert list(leniency.notes("task")) == notes


def test_a_lone_integer_for_a_float_gets_no_note_and_can_still_be_rejected():
    leniency = Leniency(Rules())
    expect_match(value_of(0, "answer"), 0.0, leniency)
    assert not leniency.notes("task")
    with pytest.raises(Mistake, match="Expected: float"):
        expect_match(value_of(0, "answer"), 0.0, Leniency(Rules(other_type="reject")))


def test_each_kind_has_a_rule():
    assert {*get_args(DifferenceKind), "tolerance", "answers", "varied"} == set(Rules.__struct_fields__)
