"""Checks written as a teacher would write ordinary tests."""

import pytest

from tests.helpers import judged, losses

TYPES = """
from collections.abc import Iterator, Mapping
import pandas as pd
from sklearn.linear_model import LinearRegression

@check(points=1)
def plain(student):
    assert isinstance(student.table, pd.DataFrame) and isinstance(student.counts, Mapping)
    assert isinstance(student.counts["a"], int | float) and not isinstance(student.counts, (list, str))
    assert type(student.counts["a"]) is int and student.counts.get("b") is None
    assert student.counts.get("a") is not None and student.table.empty is False

@check(points=1)
def objects(student):
    assert type(student.origin).__name__ == "Point" and student.numbers is not None
    assert isinstance(student.model, LinearRegression) and not isinstance(student.model, dict)
    assert isinstance(student.origin, student.Point) and isinstance(student.numbers, Iterator)
"""
RIGHT_TYPES = """
import collections, itertools, pandas as pd
from sklearn.linear_model import LinearRegression, Ridge
class Point: pass
table, counts, numbers = pd.DataFrame({"a": [1]}), collections.Counter("aa"), itertools.count()
model, origin = LinearRegression(), Point()
"""
RAISES = """
import pytest

@check(needs="root", points=1)
def by_pytest(student):
    with pytest.raises(ValueError, match="negative"):
        student.root(-1)

@check(needs="root", points=1)
def by_hand(student):
    try:
        student.root(-1)
    except ValueError:
        return
    assert False, "A negative number should be refused."
"""


@pytest.mark.parametrize(
    ("change", "lost"),
    [("", []), ("table = table.a", ["plain"]), ("model = Ridge()", ["objects"]), ("origin = 0", ["objects"])],
)
def test_isinstance_sees_what_a_value_stands_for(tmp_path, change, lost):
    result = judged(tmp_path, TYPES, RIGHT_TYPES, change)
    assert (list(losses(result)), result.final) == (lost, True)


@pytest.mark.parametrize(
    ("body", "score"),
    [
        ("raise ValueError('negative')", 2),
        ("raise TypeError('negative')", 0),
        ("assert x > 0", 0),
        ("return x", 0),
    ],
)
def test_a_check_can_expect_an_error_by_its_own_name(tmp_path, body, score):
    result = judged(tmp_path, RAISES, f"def root(x):\n    {body}")
    assert (result.score, result.final, list(result.flags)) == (score, True, [])


def test_comparing_with_an_object_says_what_to_do(tmp_path):
    checks = "@check(points=1)\ndef same(student, reference):\n    expect_same(student.p, reference.p)"
    code = "class Point: pass\np = Point()"
    (verdict,) = judged(tmp_path, checks, code, files={"reference.py": code}).checks
    assert (verdict.status, "Compare its parts" in verdict.message) == ("unscored", True)


@pytest.mark.parametrize(
    "condition",
    [
        "pd.testing.assert_frame_equal(student.table, pd.DataFrame({'a': [1, 2]})) is None",
        "student.table.a.dtype == np.int64 and pd.api.types.is_integer_dtype(student.table.a)",
        "student.table.a.astype('category').dtype == pd.CategoricalDtype([1, 2])",
        "len(student.table[(student.table.a > 1) & ~(student.table.a > 2)]) == 1",
        "re.match('int', student.table.a.dtype.name)",
    ],
)
def test_libraries_take_values_as_what_they_stand_for(tmp_path, condition):
    checks = f"import re, pandas as pd\n@check(points=1)\ndef table(student):\n    assert {condition}"
    results = [
        judged(tmp_path, checks, f"import pandas as pd\ntable = pd.DataFrame({{'a': {column}}})")
        for column in ([1, 2], [0.5, 2.5])
    ]
    assert [(result.score, result.final) for result in results] == [(1, True), (0, True)]


@pytest.mark.parametrize(("in_reference", "status"), [("x = 1", "failed"), ("x = 3", "unscored")])
def test_an_assert_that_the_reference_fails_too_gives_no_zero(tmp_path, in_reference, status):
    checks = "@check(points=1)\ndef one(student):\n    assert student.x == 1"
    assert judged(tmp_path, checks, "x = 2", files={"reference.py": in_reference}).checks[0].status == status
