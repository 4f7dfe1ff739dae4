"""Samples of real work decide which bold inputs are fair, and what the teacher is asked."""

import shutil

import pytest

from grader.assignment.catalogue import find
from grader.cli import main
from grader.derive.calibration import calibrate_task
from grader.derive.checks.cases import Case
from grader.derive.choosing import Chosen
from grader.derive.survey import Attempted
from tests.helpers import check, graded, write

SOLUTION = """
import numpy as np

def surprise(chances):
    ### BEGIN SOLUTION
    return float((chances * (1 - chances)).sum())
    ### END SOLUTION

def energy(speeds):
    ### BEGIN SOLUTION
    return float((speeds**2).sum())
    ### END SOLUTION

def middle(times):
    ### BEGIN SOLUTION
    return float(np.mean(times))
    ### END SOLUTION

surprise(np.array([0.2, 0.7, 0.4, 0.9, 0.1]))
energy(np.array([0.3, 0.8, 0.6, 0.1, 0.5]))
middle(np.array([-3.5, 8.0, 1.5, 4.25, 9.5]))
"""


def work(name, surprise="(c - c * c).sum()", energy="s @ s", middle="t.sum() / len(t)"):
    functions = {"surprise(c)": surprise, "energy(s)": energy, "middle(t)": middle}
    return f"import numpy as np\nby = {name!r}\n" + "".join(
        f"def {head}: return {body}\n" for head, body in functions.items()
    )


# Right for chances, which are never negative.
CLIPPED = "(c.clip(0) * (1 - c)).sum()"
SAMPLES = {
    "ann.py": work("ann", surprise=CLIPPED, middle="np.median(t)"),
    "bob.py": work("bob", surprise=CLIPPED, middle="np.quantile(t, 0.5)"),
    "cat.py": work("cat", surprise=CLIPPED, energy="s @ abs(s)"),
    "dan.py": work("dan", surprise=CLIPPED),
    "eve.py": work("eve"),
    "fay.py": work("fay", surprise=CLIPPED),
}


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("grader.derive.trust.MOST_MUTANTS", 0)
        patch.setattr("grader.derive.trust.FEWEST_FOR_A_TASK", 0)
        root = write(tmp_path_factory.mktemp("course"), {"solution/hw.py": SOLUTION})
        write(root / "class", SAMPLES)
        main(
            [
                "new",
                str(root / "hw"),
                "--from",
                str(root / "solution/hw.py"),
                "--samples",
                str(root / "class"),
            ]
        )
    return root


def verdicts(root, code):
    return graded(root, code, name="hw.py", assignment=root / "hw")


def test_a_bold_input_is_kept_only_where_the_class_agrees_with_the_solution(calibrated):
    result = verdicts(calibrated, SAMPLES["cat.py"])
    assert (check(result, "surprise").status, check(result, "energy").status) == ("passed", "failed")


def test_a_group_that_agrees_against_the_solution_waits_for_one_answer(calibrated, tmp_path):
    shutil.copytree(calibrated, tmp_path, dirs_exist_ok=True)
    median, wrong = work("new", middle="np.percentile(t, 50)"), work("new", middle="t.max()")
    asked = check(verdicts(tmp_path, median), "middle")
    assert (asked.status, asked.cause) == ("unscored", "question")
    assert f'{asked.mistake} = "accept"' in (tmp_path / "hw/report.md").read_text()
    rules = (tmp_path / "hw/tasks.toml").read_text()
    for answer, status in (("accept", "passed"), ("reject", "failed")):
        write(tmp_path, {"hw/tasks.toml": f'{rules}\n[tasks.middle.answers]\n{asked.mistake} = "{answer}"\n'})
        assert [check(verdicts(tmp_path, each), "middle").status for each in (median, wrong)] == [
            status,
            "failed",
        ]


def test_deriving_again_keeps_the_samples_and_what_the_teacher_turned_off(calibrated, tmp_path):
    shutil.copytree(calibrated, tmp_path, dirs_exist_ok=True)
    rules = tmp_path / "hw/tasks.toml"
    rules.write_text(rules.read_text().replace("both_signs = true", "both_signs = false"))
    main(["new", str(tmp_path / "hw")])
    assert find(str(tmp_path / "hw")).derived.stored.samples == len(SAMPLES)
    assert check(verdicts(tmp_path, SAMPLES["cat.py"]), "energy").status == "passed"


@pytest.mark.parametrize(
    ("fairness", "agree", "differ", "becomes"),
    [
        ("bold", 1, 0, None),
        ("doubtful", 1, 1, "doubtful"),
        ("bold", 2, 1, "fair"),
        ("bold", 28, 2, "fair"),
        ("bold", 7, 3, "doubtful"),
        ("doubtful", 7, 3, "doubtful"),
        ("fair", 7, 3, "fair"),
        ("fair", 4, 8, "doubtful"),
        ("fair", 1, 5, None),
    ],
)
def test_what_becomes_of_a_varied_case(fairness, agree, differ, becomes):
    chosen = Chosen([Case("", []), Case("", [], "size", fairness=fairness)])
    attempts = [Attempted("", [0, 1], {}, {}, [])] * agree + [
        Attempted("", [0, 1], {1: ""}, {1: ""}, [])
    ] * differ
    calibrate_task(chosen, attempts)
    assert [case.fairness for case in chosen.cases[1:]] == ([becomes] if becomes else [])
    assert [each.id for each in chosen.questions] == (["size"] if becomes == "doubtful" else [])
