from contextlib import closing

import numpy as np
import pytest

from grader.assignment.catalogue import find
from grader.grading.grader import Grader
from grader.grading.options import Options
from tests.helpers import LINEAR, LINEAR_CELLS, ROOT, check, graded, ids, linear, losses, notebook

GET_GRAD = "return X_batch.T @ (predictions - y_batch)"
BATCH_LOOP = "for X_batch, y_batch in generate_batches(X_train, y, batch_size):"
OWN_BATCHES = """for rows in np.random.default_rng().permutation(len(y))[: len(y) // batch_size * batch_size].reshape(-1, batch_size):
                X_batch, y_batch = X_train[rows], y[rows]"""
RIGHT = {
    "lists and tuples": [
        ("return 2 * np.sin(r) * np.cos(r)", "return tuple(np.sin(2 * r))"),
        ("return np.array(history)", "return history"),
    ],
    "float32": [(GET_GRAD, "return X_batch.T.astype('f4') @ (predictions - y_batch).astype('f4')")],
    "changed defaults": [
        ("num_iter=100", "num_iter=7"),
        ("epochs=10, lr=0.1, batch_size=100", "lr=1, batch_size=2, epochs=3"),
    ],
    "renamed parameters": [
        ("lr", "rate"),
        ("r0", "x0"),
        ("batch_size", "size"),
        ("l1_coef", "alpha"),
        ("l2_coef", "beta"),
    ],
    "prints and warnings": [
        (GET_GRAD, f"print(X_batch); __import__('warnings').warn('x'); np.log(0); {GET_GRAD}")
    ],
    "smoothed sign": [("np.sign(penalised)", "penalised / (np.abs(penalised) + 1e-8)")],
    "shifted logarithms": [("np.log(p)", "np.log(p + 1e-7)")],
    "helpers by keyword": [
        (
            "generate_batches(X_train, y, batch_size)",
            "generate_batches(y=y, X=X_train, batch_size=batch_size)",
        ),
        (
            "self.get_grad(X_batch, y_batch, predictions)",
            "self.get_grad(X_batch, predictions=predictions, y_batch=y_batch)",
        ),
    ],
    "an extra parameter": [
        ("def generate_batches(X, y, batch_size)", "def generate_batches(X, y, batch_size, seed=1)"),
        ("(X_train, y, batch_size)", "(X_train, y, batch_size, seed=2)"),
    ],
    "batches inlined, shuffled another way": [(BATCH_LOOP, OWN_BATCHES)],
    "an empty stub beside a right method": [
        (
            "        self.l2_coef = l2_coef\n",
            "        self.l2_coef = l2_coef\n\n    def __loss(self, y, p):\n",
        )
    ],
    "a progress bar": [("range(epochs)", "__import__('tqdm.notebook').notebook.tqdm(range(epochs))")],
    "pandas": [("return np.array(history)", "import pandas; return pandas.DataFrame(history)")],
}


def test_the_reference_gets_full_marks_and_runs_top_to_bottom(tmp_path):
    result = graded(tmp_path, (ROOT / "reference_solutions/linear_models.ipynb").read_bytes(), full=True)
    assert (result.assignment, result.score, result.max_score, result.notes) == ("linear_models", 10, 10, [])


@pytest.mark.parametrize(
    "mistake", LINEAR.expectations().mistakes, ids=lambda mistake: f"{mistake.check}-{mistake.id}"
)
def test_each_known_mistake_is_named_and_placed(mistake):
    """That it costs no other check is shown by `grade verify`, which another test runs."""
    with closing(Grader(find("linear_models"), Options(only_check=mistake.check))) as grader:
        result = grader.grade(LINEAR.replaced(mistake.old, mistake.new))
    assert {check_id: name for check_id, (_, name) in losses(result).items()} == {mistake.check: mistake.id}
    assert check(result, mistake.check).place.cell


@pytest.mark.parametrize("replacements", RIGHT.values(), ids=RIGHT)
def test_an_unusual_right_answer_passes(tmp_path, replacements):
    assert losses(graded(tmp_path, linear(*replacements))) == {}


def test_right_weights_with_wrong_losses_earn_one_point(tmp_path):
    result = check(graded(tmp_path, linear(("return losses", "return losses[1:]"))), "logreg_fit")
    assert (result.status, result.score, result.fraction) == ("partial", 1, 0.5)


def test_later_tasks_pass_while_earlier_ones_are_empty(tmp_path):
    result = graded(
        tmp_path,
        linear(
            (GET_GRAD, "grad = # your code"),
            ("yield X[rows], y[rows]", "yield"),
            ("return 2 * np.sin(r) * np.cos(r)", "return"),
        ),
    )
    assert losses(result) == dict.fromkeys(
        ["grad_f", "generate_batches", "logreg_get_grad"], ("missing", None)
    )


def test_elastic_net_passes_without_its_parent(tmp_path):
    elastic = next(source for source in LINEAR_CELLS if source.startswith("class MyElastic"))
    assert (
        check(graded(tmp_path, notebook("import numpy as np", elastic)), "elastic_get_grad").status
        == "passed"
    )


def test_parts_that_pass_alone_and_crash_together_get_a_note(tmp_path):
    result = graded(tmp_path, linear(("yield X[rows], y[rows]", "yield X[rows].tolist(), y[rows].tolist()")))
    assert (result.score, ids(result.notes)) == (10, ["parts_clash"])


def test_the_known_values_of_the_course_hold_for_the_reference():
    namespace = {"np": np}
    for source in LINEAR_CELLS:
        if source.startswith(("def ", "class ")):
            exec(source, namespace)
    model = namespace["MyLogisticRegression"]()
    assert namespace["grad_f"](np.array([1, 2])) == pytest.approx([0.90929743, -0.7568025])
    model.fit(np.array([[1, 2], [3, 4], [5, 6]]), np.array([0, 1, 1]), epochs=1, lr=0.1, batch_size=3)
    assert model.w == pytest.approx([0.42166664, -0.19065983, 0.52024550])
