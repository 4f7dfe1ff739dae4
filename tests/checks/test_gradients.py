import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Inputs, Mistake, Value, as_array, as_items, expect_close, expect_gradient, numeric_gradient
from grader.checking.values import Facts, Opaque

SEEDS = st.integers(0, 2**32)
TERMS = {
    "wave": lambda p: np.sin(p.A @ p.w).sum(),
    "L1": lambda p: 0.3 * np.abs(p.w[1:]).sum(),
    "L2": lambda p: 0.1 * (p.w[1:] ** 2).sum(),
}


def value(plain):
    return Value(Facts(plain, "answer"))


def parts(p):
    penalised = np.concatenate([[0], p.w[1:]])
    return p.A.T @ np.cos(p.A @ p.w), 0.3 * np.sign(penalised), 0.2 * penalised


def verdict(seed, answer):
    rng = np.random.default_rng(seed)
    problems = [
        Inputs(A=rng.normal(size=shape), w=rng.uniform(0.2, 1, shape[1]) * rng.choice([-1, 1], shape[1]))
        for shape in ((1, 3), (6, 2), (3, 7), (20, 4))
    ]
    problems[2].w[3] = 0
    try:
        expect_gradient(lambda p: value(answer(p)), problems, terms=TERMS, rows="A", bias=0)
    except Mistake as mistake:
        return mistake
    return None


@given(SEEDS)
def test_the_true_gradient_passes_even_in_float32(seed):
    assert verdict(seed, lambda p: sum(parts(p))) is None
    assert (
        verdict(seed, lambda p: sum(parts(Inputs(A=p.A.astype("f4"), w=p.w.astype("f4")))).astype("f4"))
        is None
    )


@given(SEEDS, st.sampled_from(range(3)), st.sampled_from([0.99, 1.01, 0.5, 3]))
def test_a_scaled_term_is_caught_and_named(seed, term, factor):
    mistake = verdict(seed, lambda p: sum(parts(p)) + (factor - 1) * parts(p)[term])
    assert mistake.id == f"{list(TERMS)[term].lower()}_scale"


@given(SEEDS)
def test_common_mistakes_are_named_on_any_loss(seed):
    assert verdict(seed, lambda p: -sum(parts(p))).id == "sign_flipped"
    assert verdict(seed, lambda p: parts(p)[0] / len(p.A) + sum(parts(p)[1:])).id == "mean_instead_of_sum"
    assert verdict(seed, lambda p: sum(parts(p)[:2])).id == "l2_missing"
    assert verdict(seed, lambda p: sum(parts(p)[:2]) + 0.2 * p.w).id == "bias_penalised"


def test_two_mistakes_at_once_are_both_told():
    message = str(verdict(0, lambda p: sum(parts(p)[:2]) + 0.1 * p.w).message)
    assert "L2 term is half" in message
    assert "bias" in message


@given(SEEDS)
def test_a_mistake_that_fits_only_some_inputs_is_shown_and_not_named(seed):
    mistake = verdict(seed, lambda p: sum(parts(p)) * (-1 if len(p.A) == 6 else 1))
    assert mistake.id is None
    assert "is expected. The input: A = [[" in str(mistake.message)


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        (lambda p: None, "returns_none"),
        (lambda p: sum(parts(p)) * np.nan, "not_finite"),
        (lambda p: sum(parts(p))[:, None], "wrong_shape"),
        (lambda p: sum(parts(p))[1:], "wrong_shape"),
        (lambda p: [[1], [1, 2]], "wrong_shape"),
        (lambda p: Opaque("AlwaysEqual"), "wrong_type"),
        (lambda p: sum(parts(p)) + 0j, "wrong_type"),
        (lambda p: [10**400] * len(p.w), "wrong_type"),
        (lambda p: np.full(len(p.w), 1e308), None),
    ],
)
def test_an_answer_of_the_wrong_kind_never_passes(answer, name):
    assert verdict(0, answer).id == name


@given(st.floats(-1e-4, 1e-4) | st.floats(-100, 100))
def test_differences_straddle_the_kink_only_at_zero(w):
    assert numeric_gradient(lambda at: np.abs(at).sum(), [w]) == pytest.approx([np.sign(w)], abs=1e-6)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_whatever_comes_back_is_a_mistake_and_never_a_crash(plain):
    with pytest.raises(Mistake):
        expect_close(as_items(value(plain), 2)[1], [[17.5, 3.25]])


def test_a_value_cannot_be_used_without_saying_what_it_should_be():
    with pytest.raises(TypeError):
        _ = value(1) == 1
    assert as_array(value([1, 2]), (None,)).tolist() == [1, 2]
