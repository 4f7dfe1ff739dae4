"""The reference as an oracle: live, and as the recorded cases that students get."""

import json
import re

import pytest

import grader
from tests.helpers import assignment, check, graded, notebook, real_path, run, write

SOLUTION = """
import numpy as np
def squash(z):
    ### BEGIN SOLUTION
    return 1 / (1 + np.exp(-z))  # SECRET_LINE
    ### END SOLUTION
class Model:
    def __init__(self): self.calls = 0
    def score(self, x, log):
        ### BEGIN SOLUTION
        self.calls += 1
        log.append("scored")
        return 2 * x
        ### END SOLUTION
    def predict(self, x):
        ### BEGIN SOLUTION
        log = []
        return squash(self.score(x, log)), self.calls, log
        ### END SOLUTION
"""
CHECKS = '''
from .keys import SECRET_NUMBER

def secret_inputs():
    return [SECRET_NUMBER]

@check(needs="squash", points=1)
def squash(student, reference, rng):
    """PUBLIC_TITLE"""
    z = np.append(rng.normal(size=3), np.nan)
    expect_same(student.squash(z), reference.squash(z))

@check(needs="Model.predict", points=2, working=["squash", "Model.score"])
def predict(student, reference, rng):
    x = rng.normal(size=2)
    expect_same(student.Model().predict(x), reference.Model().predict(x))

# SECRET_COMMENT
@check(needs="squash", points=4, hidden=True)
def far_out(student, reference):
    """SECRET_TITLE"""
    for z in secret_inputs():
        expect_same(student.squash(z), reference.squash(z))
'''
CATALOG = 'msgid "SECRET_TITLE"\nmsgstr "ТАЙНА"\n\nmsgid "PUBLIC_TITLE"\nmsgstr "ЗАГОЛОВОК"\n'
WRONG_HELPERS = SOLUTION.replace("np.exp(-z)", "np.exp(z)").replace("2 * x", "x").replace("+= 1", "+= 5")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = {
        "reference.ipynb": notebook(SOLUTION),
        "keys.py": "SECRET_NUMBER = 31.4159",
        "locale/ru.po": CATALOG,
    }
    return assignment(tmp_path_factory.mktemp("oracle"), CHECKS, files=files)


@pytest.fixture(scope="module")
def handout(folder):
    assert run("handout", folder, "--out", folder.parent / "out").returncode == 0
    return folder.parent / "out"


def test_points_and_visibility_stand_beside_the_check(tmp_path, folder):
    result = graded(tmp_path, notebook(SOLUTION), assignment=folder)
    assert [(each.id, each.score, each.hidden) for each in result.checks] == [
        ("squash", 1, False),
        ("predict", 2, False),
        ("far_out", 4, True),
    ]


@pytest.mark.parametrize("copy", ["the teacher's", "the student's"])
def test_the_references_helpers_make_one_mistake_cost_once(tmp_path, folder, handout, copy):
    result = graded(
        tmp_path, notebook(WRONG_HELPERS), assignment=folder if "teacher" in copy else handout / "hw"
    )
    assert (check(result, "squash").status, check(result, "predict").status) == ("failed", "passed")


@pytest.mark.parametrize("comment", range(6))
def test_the_self_check_works_from_recorded_cases_on_any_seed(tmp_path, handout, comment):
    result = graded(tmp_path, notebook(SOLUTION, f"# {comment}"), assignment=handout / "hw")
    assert (result.score, result.max_score, check(result, "far_out").cause) == (3, 7, "hidden")


def test_a_handout_holds_no_solution_and_nothing_of_a_hidden_check(handout):
    everything = "".join(path.read_text("utf-8") for path in handout.rglob("*.*") if path.suffix != ".whl")
    assert not re.search(r"SECRET|ТАЙНА|31\.4159|np\.exp|secret_inputs", everything)
    assert "ЗАГОЛОВОК" in everything


def test_student_code_can_reach_neither_the_reference_nor_its_sandbox(tmp_path, folder):
    spy = f"""
    import gc, os, posix
    def squash(z):
        found = [each for each in gc.get_objects() if type(each) is list and any("SECRET" + "_LINE" in str(item)[:500] for item in each[:50] if type(item) is str)]
        for path in ({real_path(folder / "reference.ipynb")}, os.path.dirname(os.environ["HOME"])):
            try:
                found.append(posix.open(path, os.O_RDONLY))
            except OSError:
                pass
        raise ValueError(f"found {{len(found)}}")
    """
    result = graded(
        tmp_path,
        notebook(spy, "class Model:\n    def predict(self, x): squash(x), globals()['spied'](x)"),
        assignment=folder,
    )
    assert check(result, "squash").message == "ValueError: found 0"


@pytest.mark.parametrize(
    "reference", [None, "def squash(z): return 1 / 0", "def other(): pass", "while True: pass"]
)
def test_a_reference_that_is_absent_or_fails_is_the_assignments_fault(tmp_path, reference):
    checks = "@check(needs='squash', points=1)\ndef squash(student, reference):\n    expect_same(student.squash(1), reference.squash(1))"
    own = assignment(tmp_path, checks, files={"reference.ipynb": notebook(reference)} if reference else {})
    result = graded(tmp_path, notebook(SOLUTION), assignment=own, limits={"statement_seconds": 0.3})
    assert (result.checks[0].status, result.checks[0].cause) == ("unscored", "assignment")


def test_a_corrected_reference_regrades_the_class(tmp_path):
    checks = "@check(needs='answer', points=1)\ndef answer(student, reference):\n    expect_same(student.answer, reference.answer)"
    own, scores = assignment(tmp_path, checks), []
    for right in (1, 2):
        write(
            tmp_path,
            {
                "class/ann.py": "answer = 2",
                "class/bob.py": "answer = 3",
                "hw/reference.py": f"answer = {right}",
            },
        )
        scores.append(
            [
                row.score
                for row in grader.grade_class(tmp_path / "class", tmp_path / "out", assignment=own).rows
            ]
        )
    assert scores == [[0, 0], [1, 0]]


def test_a_folder_called_reference_solutions_in_the_students_repository_is_no_oracle(tmp_path):
    wrong = notebook("def ice_curves(predict, X, feature, grid): return [1.0]")
    write(tmp_path, {"hw.ipynb": wrong, "reference_solutions/explainability.ipynb": wrong})
    assert (
        json.loads(run("hw.ipynb", "--json", "--assignment", "explainability", cwd=tmp_path).stdout)["score"]
        == 0
    )
