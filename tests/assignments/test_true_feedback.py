import pytest

from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from tests.helpers import check, graded, judged, linear, losses, notebook

GET_GRAD = "return X_batch.T @ (predictions - y_batch)"


def test_the_place_is_in_the_function_that_gave_the_wrong_answer(tmp_path):
    checks = """
        @check(needs=["double", "half"], points=1)
        def both(student):
            expect_same(student.double(4), 8)
            expect_same(student.half(4), 2)
    """
    result = judged(tmp_path, checks, "def half(x):\n    return x", "def double(x):\n    return 2 * x")
    assert (result.checks[0].place.code, result.checks[0].source.split()[1]) == ("def half(x):", "half(x):")


def test_a_helper_that_is_called_is_not_blamed_as_a_variable(tmp_path):
    cells = ("twice = np.vectorize(lambda v: 2 * v)", "def grad_f(r):\n    return np.tanh(twice(r))")
    result = graded(tmp_path, notebook("import numpy as np", *cells), assignment="linear_models")
    assert (check(result, "grad_f").status, check(result, "grad_f").mistake) == ("failed", None)


def test_losses_that_are_nan_are_not_called_too_few(tmp_path):
    result = check(
        graded(tmp_path, linear(("return losses", "return [np.nan for _ in losses]"))), "logreg_fit"
    )
    assert (result.mistake, "NaN" in result.message, "should return" in result.message) == (
        "loss_formula",
        True,
        False,
    )


def test_a_crash_that_only_a_working_helper_causes_is_not_shown(tmp_path):
    changes = (
        (GET_GRAD, "return add_ones(X_batch).T @ (predictions - y_batch)"),
        ("self.w - lr * self.get_grad(X_batch,", "self.w + lr * self.get_grad(X_batch[:, 1:],"),
    )
    assert check(graded(tmp_path, linear(*changes)), "logreg_fit").mistake == "sign_flipped"


def test_two_terms_with_the_same_mistake_are_both_named(tmp_path):
    result = graded(tmp_path, linear(("+ grad_l1 + grad_l2", "- grad_l1 - grad_l2")))
    assert check(result, "elastic_get_grad").message.count("has the opposite sign") == 2


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("error * x for error, x in zip(errors, xs)", "errors[xs.index(x)] * x for x in xs", "mse_gradient"),
        ("feature * weight for", "feature * weights[features.index(feature)] for", "predict_many"),
        ("mean = sum(train_x)", "mean = sum(set(train_x))", "scale_by_training"),
    ],
)
def test_work_that_fails_on_repeated_values_loses_points_on_any_seed(tmp_path, old, new, lost):
    cells = [cell.source.replace(old, new) for cell in Solution(find("weather")).code_cells]
    for attempt in range(3):
        assert list(losses(graded(tmp_path, notebook(*cells, f"# attempt {attempt}")))) == [lost]
