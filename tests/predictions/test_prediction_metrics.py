import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import grader
from grader.predictions.metrics import METRICS, fraction_on_scale, metric_named
from tests.helpers import ROOT, environment, ids, run, write
from tests.predictions.prediction_tasks import numbered, scored, task

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 2))
SIGNAL = X[:, 0] + RNG.normal(size=90) / 2
TWO, THREE = (SIGNAL > 0).astype(int), np.array(["cat", "Dog", "owl"])[np.digitize(SIGNAL, [-0.5, 0.5])]
MATRIX = np.column_stack([TWO, X[:, 1] > 0]).astype(int)
SCORERS = [name for name in metrics.get_scorer_names() if not re.search("likelihood_ratio|_samples", name)]
OWN = {"metric": "own", "lower_is_better": False}


@pytest.mark.parametrize("name", SCORERS)
def test_a_metric_agrees_with_scikit_learns_scorer_of_that_name(tmp_path, name):
    metric, header, settings = metric_named(name), "id,y", {}
    if metric.predicts == "numbers":
        truth, model = SIGNAL + 10, LinearRegression().fit(X, SIGNAL + 10)
        predicted = model.predict(X)
    elif metric.is_binary and not metric.is_multiclass:
        truth, model = TWO, LogisticRegression().fit(X, TWO)
        predicted = model.predict(X) if metric.predicts == "labels" else model.predict_proba(X)[:, 1]
    else:
        truth, model, settings = THREE, LogisticRegression().fit(X, THREE), {"allowed": ["owl", "cat", "Dog"]}
        predicted = model.predict_proba(X) if metric.is_multiclass else model.predict(X)
        header = "id,Dog,cat,owl" if metric.is_multiclass else header
    assignment = task(tmp_path, truth.tolist(), metric=name, scale=[[0, 1]], **settings)
    result = scored(assignment, numbered(predicted.tolist(), header))
    assert result.metrics[name] == pytest.approx(metrics.get_scorer(name)(model, X, truth))


@pytest.mark.parametrize(
    ("name", "predicted", "oracle"),
    [
        ("accuracy", X > 0, metrics.accuracy_score),
        ("f1_samples", X > 0, lambda *pair: metrics.f1_score(*pair, average="samples", zero_division=0)),
        ("f1_micro", X > 0, lambda *pair: metrics.f1_score(*pair, average="micro")),
        ("roc_auc", X, metrics.roc_auc_score),
        ("rmse", X, metrics.root_mean_squared_error),
    ],
)
def test_several_target_columns_are_one_matrix(tmp_path, name, predicted, oracle):
    assignment = task(tmp_path, MATRIX.tolist(), "id,C,C++", target_column=["C", "C++"], metric=name)
    result = scored(assignment, numbered(predicted[:, ::-1].tolist(), "id,c++,c"))
    assert result.metrics[name] == pytest.approx(oracle(MATRIX, predicted))


def test_log_loss_takes_one_hot_columns_and_rounded_probabilities(tmp_path):
    key = [[1, 0, 0], [0, 0, 1]]
    assignment = task(tmp_path, key, "id,a,b,c", target_column=["a", "b", "c"], metric="log_loss")
    assert scored(assignment, numbered([[0.33] * 3] * 2, "id,a,b,c")).metrics["log_loss"] == pytest.approx(
        np.log(3)
    )
    assert scored(assignment, numbered([[0.9] * 3] * 2, "id,a,b,c")).checks[0].mistake == "sum_not_one"


@pytest.mark.parametrize("positive", ["fraud", "legit"])
def test_the_positive_label_is_the_teachers(tmp_path, positive):
    key, predicted = ["fraud", "legit", "legit", "legit"], ["fraud", "fraud", "legit", "legit"]
    train = {"data/train.csv": "x,y\n1,Legit\n2,Fraud\n3,\n"}
    result = scored(
        task(tmp_path, key, metric="f1", positive_label=positive, files=train), numbered(predicted)
    )
    assert result.metrics["f1"] == pytest.approx(metrics.f1_score(key, predicted, pos_label=positive))


@pytest.mark.parametrize(
    ("predicted", "notes"),
    [
        (X[:, 0], []),
        (-X[:, 0], ["inverted"]),
        (X[:, 1], ["no_better_than_chance"]),
        (np.full(90, 0.3), ["constant_predictions"]),
        (TWO, ["labels_for_probabilities"]),
    ],
)
def test_odd_scores_get_a_note(tmp_path, predicted, notes):
    assert ids(scored(task(tmp_path, TWO.tolist(), metric="roc_auc"), numbered(predicted)).notes) == notes


def test_probabilities_for_a_metric_of_labels_get_a_note_where_any_number_is_allowed(tmp_path):
    result = scored(task(tmp_path, [0, 1], metric="f1_macro"), numbered([0.2, 0.7]))
    assert ids(result.notes) == ["probabilities_for_labels"]


@pytest.mark.parametrize(
    ("name", "predicted", "mistakes"),
    [
        ("log_loss", [1.5, 0.2], ["not_probabilities", None]),
        ("roc_auc", ["yes", "no"], ["not_probabilities", None]),
        ("rmsle", [-5, 1], [None, "no_metric"]),
    ],
)
def test_predictions_that_the_metric_cannot_take_fail_with_a_cause(tmp_path, name, predicted, mistakes):
    result = scored(task(tmp_path, [1, 0], metric=name), numbered(predicted))
    assert [check.mistake for check in result.checks] == mistakes
    assert result.checks[1].status == "failed"


def test_an_overflow_is_stored_as_a_number(tmp_path):
    assert scored(task(tmp_path, [1, 0], metric="rmse"), numbered([1e300, 0])).metrics == {"rmse": 1e300}


@pytest.mark.parametrize(
    ("settings", "key", "content", "wanted"),
    [
        ({"predicts": "numbers"}, [1, 2], numbered([3, 4]), ([1, 2], [3, 4])),
        ({"predicts": "labels", "allowed": ["A", "B"]}, "AB", numbered("bb"), (["A", "B"], ["B", "B"])),
        ({"predicts": "text"}, ["Hi", "007"], numbered(["hI", "7"]), (["Hi", "007"], ["hI", "7"])),
        ({"predicts": "probabilities"}, [0, 1], numbered([0.5, 0.25]), ([0, 1], [0.5, 0.25])),
        (
            {"predicts": "probabilities", "allowed": [1, 0, -1]},
            [-1],
            numbered([[0.5, 0.25, 0.25]], "id,-1,0,1"),
            ([2], [[0.25, 0.25, 0.5]]),
        ),
    ],
)
def test_a_teachers_function_gets_arrays_and_is_stored_under_its_name(
    tmp_path, settings, key, content, wanted
):
    code = f"def own(truth, predicted):\n    return (truth.tolist(), predicted.tolist()) == {wanted!r}"
    assignment = task(tmp_path, key, files={"hidden_checks.py": code}, **OWN, **settings)
    assert scored(assignment, content).metrics["own"] == 1


@pytest.mark.parametrize("body", ["raise KeyError(truth[0])", "return float('nan')", "return None"])
def test_a_teachers_function_that_fails_costs_nothing_and_shows_no_answer(tmp_path, body):
    code = {"checks.py": f"def own(truth, predicted):\n    {body}"}
    result = scored(task(tmp_path, [4711], files=code, predicts="numbers", **OWN), numbered([1]))
    assert (result.checks[1].cause, ids(result.flags)) == ("assignment", ["metric_failed"])
    assert "4711" not in result.checks[1].message


@pytest.mark.parametrize(
    ("key", "settings", "cause"),
    [
        ([0, 1], {"metric": "auc_roc"}, "line 10: there is no metric auc_roc.* choose from: accuracy, "),
        ([0, 1], {"metrics": "f1"}, "line 10: .*Choose from: id_column, "),
        ([0, 1], {"predicts": "classes"}, "Choose from: labels, masks, numbers"),
        ([0, 1], {"score_check": "score"}, "It lists: form, quality"),
        ([0, 1], {"private_check": "quality"}, r"\[hidden_checks\] must list"),
        ([0, 1], {"metric": "log_loss", "scale": [[0.5, 2], [0.3, 1]]}, "a lower log_loss is better"),
        ([0, 1], {"metric": "neg_log_loss"}, "never above 0"),
        ([0, 1], {"first_id": None}, "set id_column to one of: x. Or, .* first_id"),
        ([0, 1], {"first_id": 1}, "for id 2"),
        ([0, 1], {"files": {"data/test.csv": "x\n1"}}, "has 2 rows, and the test file has 1"),
        ([0, 1], {"files": {"data/test.csv": "id\n1\n0"}}, "ids of its own"),
        ([0, 1], {"predicts": "numbers", **OWN}, "has the metric's function, own"),
        ([0, 1], {"predicts": "numbers", **OWN, "metric": "score"}, "another name"),
        ([0, 1], {"predicts": "numbers", "metric": "own"}, "set both"),
        ([1, 1], {"metric": "roc_auc"}, "roc_auc cannot be computed on this key"),
        ("ab", {"metric": "f1", "allowed": ["a", "b"]}, "positive_label to one of: a, b"),
        ("abc", {"metric": "f1", "allowed": ["a", "b", "c"]}, "f1_macro"),
        ("ab", {}, "line 2: .* set `allowed`"),
        (['"1,250"', 3], {"metric": "mae"}, "line 2: 1,250 may be in thousands"),
        (["1,5", 3], {"metric": "mae"}, "line 2: there are more cells"),
    ],
)
def test_a_bad_setting_or_key_is_refused_with_the_way_to_mend_it(tmp_path, key, settings, cause):
    with pytest.raises(grader.GraderError, match=cause):
        scored(task(tmp_path, key, **settings), numbered([0, 1]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_settings_read_the_same_in_any_encoding(tmp_path, encoding):
    assignment = task(tmp_path, ["ушёл", "остался"], allowed="LABELS")
    source = (assignment / "assignment.toml").read_text().replace('"LABELS"', '["ушёл", "остался"]')
    write(assignment, {"assignment.toml": source.encode(encoding)})
    assert scored(assignment, numbered(["Ушёл", "ушёл"])).metrics["accuracy"] == 0.5


def test_a_title_above_a_test_file_with_no_ids_is_not_counted_as_a_row(tmp_path):
    files = {"data/train.csv": "x;z;y\n1;1;0", "data/test.csv": "Test rows\nx;z\n1;2\n3;4"}
    assert scored(task(tmp_path, [0, 1], files=files), numbered([0, 1])).metrics["accuracy"] == 1


@pytest.mark.parametrize("key", ["y\n5\n6\n7", ",y\n2,7\n0,5\n1,6", "row,y\n2,7\n0,5\n1,6"])
def test_a_key_needs_no_id_column_where_ids_count_the_rows(tmp_path, key):
    assignment = task(tmp_path, [5, 6, 7], files={"data/answers.csv": key})
    assert scored(assignment, numbered([5, 6, 7])).metrics["accuracy"] == 1


def test_accuracy_takes_numbers_even_where_the_training_file_has_text(tmp_path):
    assignment = task(tmp_path, [0, 1], files={"data/train.csv": "x,y\n1,No\n2,Yes"})
    assert scored(assignment, numbered([0, 0])).metrics == {"accuracy": 0.5}


def test_the_bounds_of_a_scale_are_inclusive():
    accuracy, rmse = METRICS["accuracy"], METRICS["rmse"]
    steps = [fraction_on_scale(accuracy, x, [(0.65, 5), (0.5, 4)]) for x in (13 / 20, 0.6499, 0.5, 0.49)]
    assert steps == [1, 0.8, 0.8, 0]
    assert [fraction_on_scale(rmse, x, [(1, 2), (3, 1)]) for x in (1, 2, 4)] == [1, 0.5, 0]


def test_accuracy_is_graded_without_numpy(tmp_path):
    write(task(tmp_path, [0, 1], allowed=[0, 1]).parent, {"s.csv": numbered([0, 1])})
    code = "import grader, sys; print(grader.grade('s.csv', assignment='hw').score, 'numpy' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment()) == b"5 False\n"
    )


def test_the_example_in_the_docs_runs_as_written(tmp_path):
    page = (ROOT / "docs/predictions.md").read_text("utf-8")
    write(
        tmp_path, dict(re.findall(r"^`([\w/.]+)`[^\n]*:\n\n```\w+\n(.*?)```", page, re.DOTALL | re.MULTILINE))
    )
    command, output = re.search(r"```console\n\$ grade (.*?)\n(.*?)```", page, re.DOTALL).groups()
    assert run(*command.split(), cwd=tmp_path).stdout == output
