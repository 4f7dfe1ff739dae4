from datetime import date
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from grader import Mistake, as_items, expect_close, expect_same
from grader.checks.values import value_of
from tests.checks.test_codec import FRAME, VALUES

PRICES = pd.Series({"mint": 4.5, "vanilla": 1.75})
SALES = pd.DataFrame({"city": ["Omsk", "Tver", "Ufa"], "sold": [3, 1, None]})


def verdict(got, expected, expect=expect_same, **options):
    try:
        expect(value_of(got, "answer"), expected, **options)
    except Mistake as mistake:
        return mistake.id, str(mistake.message)
    return None


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        ((1.0, 2), np.array([1, 2])),
        ([1e6 + 1, 0.5], [1e6, 0.5]),
        (np.float32([1, 3e-8]), [1.0, 0.0]),
        (2e-17, 0.0),
        (0.0, 0.1 + 0.2 - 0.3),
        (0.0, np.sin(np.pi)),
        (1.000001e-30, 1e-30),
        ([True, False], [1, 0]),
        ([np.nan, np.inf], [np.nan, np.inf]),
        (Fraction(1, 3), 1 / 3),
        ({"b": (None, "x"), 1: [0.1 + 0.2]}, {1: [0.3], "b": [None, "x"]}),
        ({0.1 + 0.2, 1}, {0.3, 1}),
        (PRICES, [4.5, 1.75]),
        (SALES[["sold", "city"]], SALES),
        (FRAME.copy(), FRAME),
        (sparse.csr_matrix(np.eye(2)), np.eye(2)),
        (np.array(["a", "b"]), ["a", "b"]),
        (pd.Timestamp("2027-01-02").date(), date(2027, 1, 2)),
        ([], np.zeros(0)),
    ],
)
def test_the_same_in_another_form_passes(got, expected):
    assert verdict(got, expected) is None


@pytest.mark.parametrize(
    ("got", "expected", "name", "said"),
    [
        ([1e6, -7], [1e6, 0.5], None, "-7 at [1], where 0.5"),
        ([1e12, 0.6], [1e12, 0.5], None, "0.6 at [1]"),
        ([0.0, 0.0], [1e-9, 2e-9], None, "where 1e-09"),
        (0.0, 0.1**15, None, "where 1e-15"),
        (-9e-8, 1e-15, None, "where 1e-15"),
        ([0.0, 0.0], [6.674e-31, -1.1e-33], None, "where 6.674e-31"),
        (1_000_001, 1_000_000, "off_by_one", "1000001 where 1000000"),
        (10**30 + 1, 10**30, None, "1000000000000000000000000000001"),
        ({"w": [1, 2.5]}, {"w": [1, 2.0]}, None, "answer['w'][1] gives 2.5"),
        ({"w": 1}, {"w": 1, "b": 2}, "wrong_labels", "lacks: 'b'"),
        ({"1": 1}, {1: 1}, "wrong_labels", "lacks: 1"),
        ({"a", "b"}, {"a"}, "wrong_labels", "should not have: 'b'"),
        ("1", 1, "wrong_type", "type str"),
        (None, [1], "returns_none", "gives None"),
        ([[1.0], [2.0]], [1.0, 2.0], "wrong_shape", "shape (2, 1)"),
        ([np.nan], [1.0], "not_finite", "NaN"),
        ([1.0, 2.0], [1.0, np.nan], None, "where nan"),
        ([-1.0, 2.0], [1.0, -2.0], "sign_flipped", "opposite sign"),
        ([3.0, 6.0, 12.0], [1.0, 2.0, 4.0], "wrong_scale", "3 times"),
        (PRICES.set_axis(["vanilla", "mint"]), PRICES, "wrong_order", "another order"),
        (PRICES.set_axis(["mint", "lime"]), PRICES, "wrong_labels", "answer.index lacks: 'vanilla'"),
        (PRICES.to_numpy(), PRICES, "wrong_type", "Expected: Series"),
        (SALES.rename(columns={"sold": "n"}), SALES, "wrong_labels", "answer.columns lacks: 'sold'"),
        (SALES.fillna(0), SALES, None, "answer['sold'][2] gives 0"),
        (SALES.replace("Tver", "Tula"), SALES, None, "answer['city'][1] gives 'Tula'"),
        (sparse.csr_matrix([[1, 1], [0, 1]]), sparse.csr_matrix(np.eye(2)), None, "where 0"),
    ],
)
def test_a_difference_is_told_with_its_place(got, expected, name, said):
    found, message = verdict(got, expected)
    assert (found, said in message) == (name, True), message


def test_order_and_row_labels_count_unless_the_check_says_otherwise():
    shuffled = SALES.iloc[[2, 0, 1]]
    assert verdict(shuffled, SALES)
    assert verdict(shuffled, SALES, ordered=False) is None
    assert verdict(shuffled.reset_index(drop=True), SALES, ordered=False)
    assert verdict(shuffled.reset_index(drop=True), SALES, ordered=False, row_labels=False) is None
    assert verdict([(2, 1), (1, 2)], [(1, 2), (2, 1)], ordered=False) is None
    assert verdict([1, 1, 2], [1, 2, 2], ordered=False)


def test_expect_close_takes_an_answer_with_no_labels_by_position():
    assert verdict([4.5, 1.75], PRICES, expect_close) is None
    assert verdict(PRICES.set_axis(["vanilla", "mint"]), PRICES, expect_close)


@given(VALUES)
def test_any_value_is_the_same_as_itself(value):
    assert verdict(value, value) is None


@given(
    VALUES,
    st.sampled_from([[[17.5, 3.25]], {"k": {1, 2}}, SALES, PRICES, "some text", 17.25, date(1999, 9, 9)]),
)
def test_whatever_comes_back_is_a_mistake_and_never_an_error(got, expected):
    assert verdict(got, expected)
    with pytest.raises(Mistake):
        expect_close(as_items(value_of(got, "answer"), 2)[1], [[17.5, 3.25]])


@given(st.lists(st.floats(1e-3, 1e12), min_size=1, max_size=5), st.data())
def test_one_wrong_element_is_found_beside_any_others(numbers, data):
    index = data.draw(st.integers(0, len(numbers) - 1))
    assert verdict([each * 1.05 if at == index else each for at, each in enumerate(numbers)], numbers)


@given(st.integers(0, 1000), st.integers(3, 300))
def test_what_rounding_leaves_of_a_zero_counts_as_zero(seed, count):
    numbers = np.random.default_rng(seed).normal(size=count)
    scaled = (numbers - numbers.mean()) / numbers.std()
    for noise in (scaled.mean(), np.sqrt(np.mean((numbers * 3 / 3 - numbers) ** 2)), np.sin(np.pi * 3)):
        assert verdict(0.0, noise) is None
    assert verdict(0.0, (1 + abs(numbers[0])) * 1e-15) is not None
