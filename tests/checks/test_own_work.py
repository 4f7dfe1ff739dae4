import pytest

from grader import GraderError
from tests.helpers import RIGHT_GRAD_F, check, graded, ids, judged, losses, notebook

CHECKS = """
    @check(needs="mean", points=1, forbidden="statistics")
    def mean(student):
        expect_same(student.mean([1.0, 4.0]), 2.5)

    @check(needs=["centred", "mean"], points=1, forbidden="statistics")
    def centred(student):
        expect_same(student.centred([1.0, 4.0]), [-1.5, 1.5])
"""
CENTRED = "def centred(xs):\n    return [x - mean(xs) for x in xs]"


def test_a_forbidden_library_costs_its_own_check_only(tmp_path):
    result = judged(
        tmp_path, CHECKS, "import statistics\ndef mean(xs):\n    return statistics.fmean(xs)", CENTRED
    )
    assert losses(result) == {"mean": ("failed", "forbidden_library")}
    assert check(result, "mean").place.code == "return statistics.fmean(xs)"


def test_comparing_with_the_library_costs_nothing(tmp_path):
    own = "def mean(xs):\n    own = sum(xs) / len(xs)\n    assert own == fmean(xs)\n    return own"
    result = judged(tmp_path, CHECKS, "from statistics import fmean", own, CENTRED)
    assert (result.score, result.flags) == (2, [])


def test_in_doubt_the_points_stay_and_staff_are_told(tmp_path):
    own = "def mean(xs):\n    return sum(xs) / len(xs)"
    result = judged(tmp_path, CHECKS, own, CENTRED, "from statistics import mean")
    assert (result.score, ids(result.flags)) == (2, ["forbidden_library"])


def test_a_package_name_that_cannot_be_imported_is_refused(tmp_path):
    with pytest.raises(GraderError, match="as they are imported"):
        judged(tmp_path, CHECKS.replace("statistics", "scikit-learn"), CENTRED)


def test_finite_differences_keep_their_points_and_get_a_flag(tmp_path):
    code = "import numpy as np\ndef grad_f(r, h=1e-6):\n    return (np.sin(r + h) ** 2 - np.sin(r - h) ** 2) / (2 * h)"
    result = graded(tmp_path, notebook(code), assignment="linear_models")
    assert (check(result, "grad_f").status, ids(result.flags)) == ("passed", ["finite_differences"])


def test_finite_differences_in_a_definition_that_does_not_count_are_not_flagged(tmp_path):
    cells = (RIGHT_GRAD_F, "def grad_f(r):\n    return np.gradient(np.sin(r) ** 2)")
    assert ids(graded(tmp_path, notebook(*cells), assignment="linear_models").flags) == [
        "definitions_disagree"
    ]


@pytest.mark.parametrize(
    ("answer", "mistake"),
    [("mean_absolute_error(a, b)", "forbidden_library"), ("mean(abs(array(a) - b))", None)],
)
def test_a_star_import_is_as_forbidden_as_a_named_one(tmp_path, answer, mistake):
    checks = "@check(needs='mae', points=1, forbidden='sklearn')\ndef mae(student):\n    assert student.mae([1], [3]) == 2"
    code = f"from sklearn.metrics import *\nfrom numpy import *\ndef mae(a, b):\n    return {answer}"
    result = judged(tmp_path, checks, code)
    assert (result.checks[0].mistake, result.score, result.flags) == (mistake, int(not mistake), [])
