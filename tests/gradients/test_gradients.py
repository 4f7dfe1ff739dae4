import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import (
    Inputs,
    Mistake,
    Suspect,
    Value,
    as_items,
    expect_close,
    expect_gradient,
    numeric_gradient,
)
from grader.checks.values import Handle, value_of
from grader.model.errors import AssignmentError
from grader.model.result import Picture

SEEDS = st.integers(0, 2**32)
POWERS = st.lists(st.integers(-6, 6), min_size=3, max_size=3)
FEW = settings(max_examples=12)
TERMS = {
    "wave": lambda p: np.sin(p.A @ p.w).sum(),
    "L1": lambda p: 0.3 * np.abs(p.w[1:]).sum(),
    "L2": lambda p: 0.1 * (p.w[1:] ** 2).sum(),
}


def value(plain):
    return value_of(plain, "answer")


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
        (lambda p: Value(Handle("answer", class_name="AlwaysEqual")), "wrong_type"),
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


def judged(answer, problems, loss=None, **options):
    try:
        expect_gradient(lambda p: value(answer(p)), problems, loss=loss, **options)
    except Mistake as mistake:
        return mistake
    return None


def at(*weights):
    return [Inputs(w=np.array(weights, dtype=float))]


def regressions(seed, feature_scales=1.0, weight_scales=1.0):
    rng = np.random.default_rng(seed)
    return [
        Inputs(
            X=rng.normal(size=(rows, 3)) * feature_scales,
            y=rng.integers(2, size=rows).astype(float),
            w=rng.normal(size=3) * weight_scales,
        )
        for rows in (7, 15)
    ]


def log_loss(p):
    return (np.logaddexp(0, p.X @ p.w) - p.y * (p.X @ p.w)).sum()


def log_loss_gradient(p):
    return p.X.T @ ((1 + np.tanh(p.X @ p.w / 2)) / 2 - p.y)


def squares(p):
    return ((p.X @ p.w - p.y) ** 2).sum()


def squares_gradient(p):
    return 2 * p.X.T @ (p.X @ p.w - p.y)


def in_float32(p):
    return Inputs(**{name: given.astype("f4") for name, given in vars(p).items()})


@FEW
@given(SEEDS, POWERS, st.sampled_from(range(3)))
def test_each_component_is_judged_on_its_own_scale(seed, powers, spoiled):
    scales = 10.0 ** np.array(powers)
    problems = regressions(seed, scales, 1 / scales)
    assert judged(log_loss_gradient, problems, log_loss) is None
    assert judged(lambda p: log_loss_gradient(in_float32(p)), problems, log_loss) is None
    assert judged(lambda p: log_loss_gradient(p) * (1 + 0.01 * np.eye(3)[spoiled]), problems, log_loss)


@FEW
@given(SEEDS, POWERS, POWERS)
def test_features_and_weights_may_have_unrelated_scales(seed, features, weights):
    problems = regressions(seed, 10.0 ** np.array(features), 10.0 ** np.array(weights))
    assert judged(squares_gradient, problems, squares) is None
    assert judged(lambda p: 1.01 * squares_gradient(p), problems, squares).id == "gradient_scale"


@pytest.mark.parametrize(
    "loss",
    [
        lambda p: log_loss(p) + 1e9,
        lambda p: (log_loss(p) + 1e9) - 1e9,
        lambda p: round(log_loss(p), 6),
        lambda p: log_loss(in_float32(p)),
    ],
    ids=["offset", "hidden offset", "rounded", "float32"],
)
@settings(max_examples=5)
@given(seed=SEEDS)
def test_a_loss_with_few_digits_still_tells_one_percent(loss, seed):
    assert judged(log_loss_gradient, regressions(seed), loss) is None
    assert judged(lambda p: 1.01 * log_loss_gradient(p), regressions(seed), loss)


@pytest.mark.parametrize(
    ("loss", "gradient", "weights"),
    [
        (lambda p: np.sin(1e5 * p.w).sum(), lambda p: 1e5 * np.cos(1e5 * p.w), (0.3, -1.1)),
        (lambda p: np.exp(80 * p.w).sum(), lambda p: 80 * np.exp(80 * p.w), (1, 1.02)),
        (lambda p: sum(map(math.log, p.w)), lambda p: 1 / p.w, (1e-10, 3)),
        (lambda p: np.sqrt(1 - p.w).sum(), lambda p: -0.5 / np.sqrt(1 - p.w), (1 - 1e-7, 0)),
        (lambda p: (p.w**1.5).sum(), lambda p: 1.5 * p.w**0.5, (0, 2)),
    ],
)
def test_stiff_losses_and_domain_edges_are_judged(loss, gradient, weights):
    assert judged(gradient, at(*weights), loss) is None
    assert judged(lambda p: 1.01 * gradient(p), at(*weights), loss)


@FEW
@given(SEEDS)
def test_at_a_minimum_rounding_passes_and_a_slope_fails(seed):
    problems = regressions(seed)
    for p in problems:
        p.w = np.linalg.lstsq(p.X, p.y)[0] if p.y.any() else np.zeros(3)
    assert judged(lambda p: squares_gradient(in_float32(p)), problems, squares) is None
    assert judged(lambda p: squares_gradient(p) + 0.01, problems, squares)


@pytest.mark.parametrize("logit", [10, 25, 45])
def test_a_saturated_sigmoid_may_lose_its_last_digits(logit):
    def gradient(p):
        return 1 / (1 + np.exp(-p.w)) - 1

    assert judged(gradient, at(logit, logit + 1), lambda p: np.logaddexp(0, -p.w).sum()) is None


@FEW
@given(st.floats(-50, 50), st.floats(0, 1))
def test_a_kink_anywhere_admits_the_slopes_between_its_sides(place, share):
    def loss(p):
        return np.maximum(p.w[0] - place, 0) + p.w[1] ** 2

    assert judged(lambda p: [share, 2], at(place, 1), loss) is None
    assert judged(lambda p: [1.01, 2], at(place, 1), loss)
    assert judged(lambda p: [-0.01, 2], at(place, 1), loss)


@given(st.floats(-16, -2), st.sampled_from([-1, 1]))
def test_a_kink_a_hair_away_is_no_obstacle(power, side):
    problems = at(2 + side * 10**power, 5)
    assert judged(lambda p: np.sign(p.w - 2), problems, lambda p: np.abs(p.w - 2).sum()) is None


def test_a_kink_nearby_is_not_a_kink_at_the_point():
    assert judged(lambda p: [0, 1], at(1e-8, 5), lambda p: np.abs(p.w).sum())


@pytest.mark.parametrize("answer", [[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0]])
def test_a_tie_may_be_broken_either_way(answer):
    assert judged(lambda p: answer, at(3, 3, 1), lambda p: p.w.max()) is None


def test_a_check_may_fix_the_value_at_a_kink():
    def loss(p):
        return np.abs(p.w).sum()

    assert judged(lambda p: [0, 1], at(0, 2), loss, at_kink="middle") is None
    assert judged(lambda p: [1, 1], at(0, 2), loss, at_kink="middle")


@pytest.mark.parametrize(("slope", "name"), [(1, "side"), (-1, "side"), (0, None), (0.5, None)])
def test_a_suspect_rules_out_its_value_at_a_kink(slope, name):
    sides = Suspect("side", "", "", "L1", lambda p: abs(p.w + 0.01).sum(), lambda p: abs(p.w - 0.01).sum())
    terms = {"L1": lambda p: np.abs(p.w).sum()}
    mistake = judged(lambda p: [slope, 1, -1], at(0, 2, -1), terms=terms, suspects=[sides])
    assert getattr(mistake, "id", None) == name


def test_a_suspect_takes_its_loss_by_keyword():
    cube = Suspect("cube", "", "", "loss", loss=lambda p: (p.w**3).sum())
    assert judged(lambda p: 3 * p.w**2, at(1, 2, 3), lambda p: (p.w**2).sum(), suspects=[cube]).id == "cube"


NOISE = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (lambda p: np.exp(1000 * p.w).sum(), "not finite"),
        (lambda p: p.w.sum() + 1e-11 * NOISE.normal(), "differs between calls"),
        (lambda p: p.w**2, "not a single real number"),
        (lambda p: None, "not a single real number"),
        (lambda p: p.missing, "raises AttributeError"),
        (lambda p: (p.w > 1).sum() + p.w.sum(), "jumps"),
        (lambda p: np.sin(p.w).sum() + 1e15, "too noisy"),
        (lambda p: np.sin(p.w).sum() + 1e30, "too noisy"),
        (lambda p: np.sin(p.w).sum().round(1), "too noisy"),
    ],
)
def test_a_bad_loss_is_a_fault_before_the_student_is_called(loss, words):
    with pytest.raises(AssignmentError, match=words):
        expect_gradient(lambda p: pytest.fail("the student was called"), at(1, 2.5), loss=loss)


def test_a_check_with_no_problems_is_a_fault():
    with pytest.raises(AssignmentError):
        judged(squares_gradient, [], squares)


def test_a_loss_of_tensors_gets_tensors_in_float64():
    torch = pytest.importorskip("torch")
    problems = [Inputs(X=torch.tensor([[1.0, 2.0], [3.0, 5.0]]), w=torch.ones(2, requires_grad=True))]
    assert judged(lambda p: [4, 7], problems, lambda p: torch.mv(p.X, p.w).sum()) is None
    assert "w = [1.0, 1.0]" in str(judged(lambda p: [4, 8], problems, lambda p: (p.X @ p.w).sum()).message)


def test_tables_keep_their_labels():
    problems = [Inputs(X=pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4]}), w=pd.Series({"b": 1, "a": 2}))]
    assert judged(lambda p: [7, 3], problems, lambda p: (p.X @ p.w).sum()) is None


@pytest.mark.parametrize("loss", [lambda p: (p.w**2).sum(), lambda p: sum(x * x for x in p.w.copy()[:2])])
def test_weights_may_be_a_list(loss):
    assert judged(lambda p: [2, 4], [Inputs(w=[1, 2])], loss) is None


def test_a_smooth_component_costs_four_evaluations():
    calls = []

    def loss(p):
        calls.append(None)
        return (p.w**2).sum()

    judged(lambda p: 2 * p.w, at(*np.linspace(1, 2, 500)), loss)
    assert len(calls) < 4.2 * 500


def test_the_sentence_and_the_picture_show_the_same_input():
    mistake = judged(lambda p: 2 * p.w + len(p.w) ** 3, at(1, 2, 3) + at(5, 7), lambda p: (p.w**2).sum())
    assert "w = [5.0, 7.0]" in str(mistake.message)
    assert mistake.picture == Picture("bars", [pytest.approx([10, 14])], [[18, 22]], ["w[0]", "w[1]"])


def test_the_sentence_shows_the_wrong_component_and_not_the_largest():
    mistake = judged(lambda p: [1e9 + 100, 2], at(1, 1), lambda p: p.w @ [1e9, 1])
    assert "gives 2 at [1]" in str(mistake.message)
