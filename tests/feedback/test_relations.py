import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Mistake, expect_same
from grader.checks.values import value_of
from tests.helpers import judged

ROW = np.array([1.5, -2.25, 7.75, 4.5, 3.25])
TABLE = np.array([[1.5, 2.0, 7.0], [4.0, 0.5, 3.0]])
SQUARE = np.vstack([TABLE, [9, 8, 6]])


def told(got, expected):
    with pytest.raises(Mistake) as caught:
        expect_same(value_of(got, "f"), expected)
    return caught.value


@pytest.mark.parametrize(
    ("got", "expected", "mistake", "words"),
    [
        (-ROW, ROW, "sign_flipped", "opposite sign"),
        (ROW * 3, ROW, "wrong_scale", "3 times"),
        (ROW + 0.25, ROW, "shifted", "off by 0.25"),
        (6, 7, "off_by_one", "too small by 1"),
        (abs(ROW), ROW, "sign_lost", "minus signs"),
        (ROW**2, ROW, "squared", "square"),
        (np.trunc(ROW), ROW, "rounded", "whole numbers"),
        (ROW[::-1], ROW, "wrong_order", "another order"),
        (np.append(ROW[1:], 0), ROW, "off_by_one", "one place"),
        (np.append(ROW[:-1], 0), ROW, "last_item_wrong", "Only the last"),
        (SQUARE.T, SQUARE, "transposed", "transposed"),
        (TABLE.T, TABLE, "wrong_shape", "transposed"),
        (ROW[:, None], ROW, "wrong_shape", "numbers are right"),
        (TABLE.mean(0), TABLE, "wrong_shape", "once too often"),
        (TABLE, TABLE.sum(1), "wrong_shape", "One more sum"),
        (ROW[:-1], ROW, "wrong_shape", "is lost"),
        ({"b": 1.0, "w": ROW / 2}, {"b": 1.0, "w": ROW}, "wrong_scale", "f['w'] is 0.5 times"),
    ],
)
def test_a_relation_to_the_right_answer_is_named(got, expected, mistake, words):
    found = told(got, expected)
    assert found.id == mistake
    assert words in str(found.message)


@given(st.integers(0, 10**6), st.sampled_from([(), (1,), (2,), (5,), (3, 3), (2, 4)]))
def test_unrelated_numbers_get_no_relation(seed, shape):
    got, expected = np.random.default_rng(seed).normal(size=(2, *shape))
    assert told(got, expected).id is None


def test_a_sum_in_place_of_a_mean_is_told_by_the_size_of_the_input(tmp_path):
    checks = (
        '@check(needs="f", points=1)\ndef f(student): expect_same(student.f([1.0, 2.5, 4.0, 5.0]), 3.125)'
    )
    result = judged(tmp_path, checks, "def f(xs): return sum(xs)").checks[0]
    assert result.message.endswith("f is 4 times what it should be, and 4 is a size of the input.")
