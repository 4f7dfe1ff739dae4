import pytest

from tests.compat.notebooks import exercises, nbgrader_notebook, otter_master, otter_submission


def test_ordinary_test_cells_pass_right_answers(graded_by):
    chosen = exercises("cell")
    # With no solution in the teacher's copy, nothing can be learnt from running it.
    release = nbgrader_notebook(chosen, lambda each: "")
    result = graded_by(release, nbgrader_notebook(chosen, lambda each: each.right))
    assert {each.id: each.message for each in result.checks if each.status != "passed"} == {}
    assert [each.id for each in result.checks if each.ran_inside] == [
        e.name for e in chosen if "inside" in e.remark
    ]


@pytest.mark.parametrize("style", ["cell", "function"])
def test_ordinary_tests_fail_wrong_answers_alone(graded_by, style):
    # The slow ones are left to the test above, and to the benchmark.
    slow = ("estimator", "fits_given_model", "scipy_objects", "figure", "large_frame", "many_calls")
    chosen = [each for each in exercises(style) if each.name not in slow]
    if style == "cell":
        wrong = {each.name for each in chosen}
        teacher, notebook = nbgrader_notebook(chosen, lambda each: ""), nbgrader_notebook
    else:
        wrong = {each.name for each in chosen[1::3]}
        teacher, notebook = otter_master(chosen, style), otter_submission
    result = graded_by(
        teacher, notebook(chosen, lambda each: each.wrong if each.name in wrong else each.right)
    )
    assert {each.id for each in result.checks if each.status != "passed"} == wrong
