"""Each difference from the reference has a kind, and the teacher's rules decide on kinds."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from grader.checks.mistakes import Mistake
from grader.checks.values import value_of
from grader.derive.checks.arrangements import ARRANGEMENTS
from grader.derive.checks.cases import Private, Varying
from grader.derive.checks.differences import DifferenceFinder, expect_match
from grader.derive.checks.digests import expect_digest
from grader.derive.checks.leniency import DifferenceKind, Leniency, Rules
from grader.derive.guest.replay import digest

W = np.array([[1.5, -2.5], [0.25, 4.75]])
PRICES = pd.Series({"mint": 4.5, "vanilla": 1.75})
WIDE = np.array([[1.5, -2.5, 3.0], [0.25, 4.75, 8.0]])
GROUPS = np.array([0, 0, 1, 2, 1, 2])
RECORDS = np.array([(21, np.nan), (35, 170)], dtype=[("age", int), ("height", float)])
LONG = np.sqrt(np.arange(6000.0))
TABLE = pd.DataFrame({"n": np.arange(2000), "root": LONG[:2000]})
SAVED = TABLE.reset_index(names="Unnamed: 0")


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
        (W > 0, (W > 0) * 1.0, ["other_type", "other_dtype"]),
        (W.astype("float32"), W, ["other_dtype"]),
        (np.array(3), 3, ["array_for_number"]),
        (np.int64(3), 3, []),
        (TABLE[:3], SAVED[:3], ["saved_index"]),
        (SAVED[:3], TABLE[:3], ["saved_index"]),
        (SAVED[:3] * 2, TABLE[:3], ["saved_index", None]),
        (RECORDS.copy(), RECORDS, []),
        (RECORDS[::-1], RECORDS, [None]),
        (PRICES.to_numpy(), PRICES, ["other_labels"]),
        (PRICES.to_numpy() * 2, PRICES, ["other_labels", None]),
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


@pytest.mark.parametrize(
    ("got", "expected", "question"),
    [
        ((GROUPS + 1) % 3, GROUPS, "other_numbering"),
        (GROUPS[::-1] % 2, GROUPS, ""),
        (np.roll(GROUPS, 1), GROUPS, ""),
        (WIDE[::-1], WIDE, "other_numbering"),
        (WIDE.T, WIDE, "other_layout"),
        (WIDE.T * 2, WIDE, ""),
        (W.T, W, ""),
        (WIDE, WIDE.ravel(), "other_layout"),
        (np.append(W[0], 7.5), (W[0], 7.5), "other_layout"),
        ({"w": W[0], "b": 7.5}, (W[0], 7.5), "other_layout"),
        (W[0] * 3, (W[0], 7.5), ""),
        (7.5, (W[0], 7.5), "other_parts"),
        ((7.5, W), 7.5, "other_parts"),
    ],
)
def test_another_arrangement_is_a_question_only_where_the_task_leaves_it_open(got, expected, question):
    def asked(freedoms):
        return [
            each.question
            for each in DifferenceFinder(value_of(got, "answer"), expected, freedoms=freedoms).differences()
        ]

    assert asked(ARRANGEMENTS) == [question]
    assert not any(asked(()))


@pytest.mark.parametrize(
    ("got", "expected", "told"),
    [
        (LONG[:, None], LONG, ""),
        (LONG.tolist(), LONG, ""),
        (LONG, pd.Series(LONG), ""),
        (pd.DataFrame(LONG), LONG, ""),
        (TABLE, SAVED, ""),
        (LONG.reshape(2, -1).T, LONG.reshape(2, -1), "other_layout"),
        (np.arange(6000) % 3 + 1, np.arange(6000) % 3, "other_numbering"),
        (SAVED.drop(columns="root"), SAVED, "big.columns lacks: 'root'."),
        (SAVED[1:], SAVED, "big gives shape (1999, 3) where shape (2000, 3) is expected."),
        (LONG[:9], LONG, "big gives shape (9,) where shape (6000,) is expected."),
        (LONG + 1, LONG, "big does not have the right value."),
        (SAVED.replace({"n": {7: 7000}}), SAVED, "big does not have the right value."),
        ("text", LONG, "big gives a value of type str. Expected: array."),
    ],
)
def test_a_large_value_is_judged_as_a_small_one_is(got, expected, told):
    leniency = Leniency(Rules(), ARRANGEMENTS)
    try:
        expect_digest(value_of(got, "big"), value_of(digest(got), "big"), digest(expected), leniency)
    except Mistake as mistake:
        assert str(mistake.message) == told
    else:
        assert (leniency.asked.question if leniency.asked else "") == told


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
    assert {*get_args(DifferenceKind), "tolerance", "answers", "varied", "private"} == set(
        Rules.__struct_fields__
    )
