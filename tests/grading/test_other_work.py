"""Work that cannot be graded as this homework: its cause is named, and nothing is guessed."""

import json

import pytest

from grader.assignment.catalogue import built_in, recognise
from grader.files.notebooks import code_of, read_cells
from grader.model.settings import Limits
from tests.helpers import RIGHT_GRAD_F, check, graded, ids, judged, notebook, run, write

CHURN = "import pandas as pd\npd.DataFrame({'Id': [0], 'Churn': [0.5]}).to_csv('submission.csv')"
OLD_EDITION = notebook(RIGHT_GRAD_F, "class MyElasticLogisticRegression(object):\n    pass")


@pytest.mark.parametrize(
    "code",
    [
        CHURN,
        CHURN + "\ndata['S.No'] = 1",
        "def grad_descent_2d(func, low, high): return loss.grad_fn",
        "class MyLogisticRegression: ...\ndef generate_batches(X, y, batch_size): ...",
        "shap_values = explainer.shap_values(X)\nice_curves = []",
        "class LeNet(nn.Module): ...\nclass UNet(nn.Module): ...\ndef dice_loss(logits, labels): ...",
        "class VAE(nn.Module): ...\nclass Autoencoder(nn.Module): ...\ndef KL_divergence(mu, logsigma): ...",
    ],
)
def test_another_homework_is_not_recognised(code):
    assert recognise(code, built_in()) is None


@pytest.mark.parametrize("assignment", built_in(), ids=lambda each: each.name)
def test_every_handout_is_recognised(assignment):
    cells = read_cells("hw.ipynb", (assignment.folder / "handout.ipynb").read_bytes(), Limits())
    assert recognise(code_of(cells), built_in()).name == assignment.name


@pytest.mark.parametrize("stray", [{"z.csv": "Id,Churn\n0,1\n"}, {"z.ipynb": notebook(RIGHT_GRAD_F)}])
def test_a_class_of_another_homework_is_not_recognised_by_one_stray_file(tmp_path, stray):
    write(tmp_path / "class", {f"{number}.ipynb": notebook(CHURN) for number in range(12)} | stray)
    assert "--assignment" in run("class", cwd=tmp_path).stderr


def test_a_class_flags_another_homework_and_another_edition(tmp_path):
    works = {"ann.ipynb": notebook(RIGHT_GRAD_F), "bob.ipynb": OLD_EDITION, "eve.ipynb": notebook(CHURN)}
    write(tmp_path / "class", works)
    run("class", cwd=tmp_path)
    records = [json.loads(path.read_text()) for path in sorted(tmp_path.glob("grades/results/*.json"))]
    flags = [[flag["id"] for flag in record["flags"] if "other" in flag["id"]] for record in records]
    assert flags == [[], ["other_edition"], ["other_homework"]]


def test_another_edition_is_not_told_to_keep_the_name(tmp_path):
    result = graded(tmp_path, OLD_EDITION)
    assert "other_edition" in ids(result.notes)
    assert "current handout" in str(check(result, "logreg_fit").hint)


@pytest.mark.parametrize(
    ("code", "cause", "line"),
    [
        ("def main():\n    x = 1\n    def softmax(): ...\nmain()", "inside main()", 3),
        ("class Tools:\n    def softmax(self): ...", "inside Tools,", 2),
        ("x = 1\ndef s\u043eftmax(): ...", "Letter 2 of your s\u043eftmax is the Cyrillic", 2),
        ("%%writefile a.py\ndef softmax(): ...", "only saves it", 1),
        ("def soft_max(): ...", "Keep the name", None),
    ],
)
def test_the_cause_of_an_absent_name_is_told(tmp_path, code, cause, line):
    checks = "@check(needs='softmax', points=1)\ndef softmax(student):\n    student.softmax()"
    (result,) = judged(tmp_path, checks, code).checks
    assert cause in str(result.hint)
    assert (result.status, result.place and result.place.line) == ("missing", line)


def test_all_missing_packages_are_named_at_once(tmp_path):
    checks = "@check(needs='answer', points=1)\ndef answer(student):\n    student.answer()"
    cells = (
        "def answer():\n    import boost\n    import sampler.tools\n    boost.run()",
        "import not_allowed",
    )
    result = judged(tmp_path, checks, *cells, settings='packages = ["boost", "sampler", "unused"]')
    assert [flag.message for flag in result.flags] == [
        "Install these where student code runs, and grade again: boost, sampler."
    ]
    assert "nstall" not in result.checks[0].message


@pytest.mark.parametrize("path", ["class/anna.csv", "class"])
def test_another_tasks_table_is_not_given_a_zero(tmp_path, path):
    write(tmp_path, {"class/anna.csv": "Id,Churn\n0,0.9\n1,0.1\n"})
    refused = run(path, cwd=tmp_path)
    assert (refused.returncode, "Cannot tell which assignment" in refused.stderr) == (2, True)
