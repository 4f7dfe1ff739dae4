import csv
import io

import matplotlib
import numpy as np
import pytest
from sklearn import inspection

from grader.assignment.catalogue import find
from grader.authoring.solution import Solution
from tests.helpers import ROOT, graded, ids


def executed(name):
    matplotlib.use("agg")
    namespace = {}
    for cell in Solution(find(name)).code_cells:
        exec(cell.source, namespace)
    return type(name, (), namespace)


@pytest.fixture(scope="module")
def explain():
    return executed("explainability")


def test_weather_reproduces_the_known_values():
    weather, xs, ys = executed("weather"), [2, 3, 4, 5], [4, 5, 7, 8]
    guesses = weather.predict_all(xs, 1, 2)
    assert [f(guesses, ys) for f in (weather.mae, weather.mse, weather.rmse)] == pytest.approx(
        [0.5, 0.5, 0.7071], abs=1e-4
    )
    assert weather.mse_gradient(xs, ys, 1, 2) == (-4.5, -1)
    history = weather.train(xs, ys, 1, 2, 0.02, 5000)
    assert (len(history), history[1], history[-1]) == (
        5001,
        pytest.approx((1.09, 2.02, 0.19735)),
        pytest.approx((1.4, 1.1, 0.05)),
    )
    assert weather.predict_tomorrow(4.5, *history[-1][:2]) == pytest.approx(7.4)
    assert weather.predict_many([4, 3, 5], [0.8, 0.4, -0.2], 3) == pytest.approx(6.4)


def test_explainability_reproduces_the_known_values(explain):
    assert explain.ice_curves(explain.price, explain.flats, 0, [50]).ravel() == pytest.approx([7, 8, 9])
    assert explain.pdp_curve(explain.price, explain.flats, 0, [50]) == pytest.approx([8])
    assert np.diff(explain.ale_curve(explain.price, explain.flats, 0, [30, 40, 50, 60])) == pytest.approx(
        [1.5] * 3
    )
    assert explain.shap_values(explain.price, np.array([70.0, 0]), explain.background) == pytest.approx(
        [3, -1]
    )


@pytest.mark.parametrize("name", ["logistic regression", "random forest"])
def test_the_reference_that_the_checks_accept_agrees_with_scikit_learn(explain, name):
    model, X, y = explain.models[name], explain.X_test, explain.y_test
    theirs = inspection.partial_dependence(model, X, [1], kind="both", grid_resolution=6)
    arguments = (lambda rows: model.predict_proba(rows)[:, 1], X, 1, theirs["grid_values"][0])
    assert explain.ice_curves(*arguments) == pytest.approx(theirs["individual"][0])
    assert explain.pdp_curve(*arguments) == pytest.approx(theirs["average"][0])
    drops = inspection.permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean
    order = np.random.RandomState(np.random.RandomState(0).randint(2**31)).permutation(len(X))
    assert [
        explain.permutation_drop(model.predict, X, y, feature, order) for feature in range(4)
    ] == pytest.approx(drops)


def test_the_game_of_thrones_reference_runs_cleanly_on_practice_data_and_earns_nothing(tmp_path):
    result = graded(tmp_path, (ROOT / "reference_solutions/game_of_thrones.ipynb").read_bytes())
    assert ([c.status for c in result.checks], result.score, result.data) == (
        ["passed", "unscored"],
        0,
        "practice",
    )
    assert (result.errors, ids(result.notes), list(result.metrics)) == (
        [],
        ["practice_metric"],
        ["practice_accuracy"],
    )
    assert result.metrics["practice_accuracy"] > 0.7


def test_practice_data_has_the_real_shape(practice):
    train, test = (
        list(csv.DictReader(io.StringIO(practice.files[role].decode()))) for role in ("train", "test")
    )
    assert (len(train), len(train[0]), len(test), len(test[0]), test[0]["S.No"]) == (
        1557,
        26,
        389,
        25,
        "1558",
    )
    assert np.mean([row["isAlive"] == "1" for row in train]) == pytest.approx(0.778, abs=0.002)
    assert np.mean([row["age"] == "" for row in train]) == pytest.approx(0.821, abs=0.002)
    assert [row["S.No"] for row in test if row["age"].startswith("-")] == ["1685", "1869"]
