import pytest

from tests.suites.notebooks import exercises, marked, nbgrader_notebook, otter_master, otter_submission


def test_ordinary_test_cells_pass_right_answers(graded_by):
    chosen = exercises("cell")
    # With no solution in the teacher's copy, nothing can be learnt from running it.
    release = nbgrader_notebook(chosen, lambda each: "")
    result = graded_by(release, nbgrader_notebook(chosen, lambda each: each.right))
    assert {each.id: each.message for each in result.checks if each.status != "passed"} == {}
    assert [each.id for each in result.checks if each.ran_inside] == [
        e.name for e in chosen if "inside" in e.remark
    ]


def test_ordinary_test_cells_fail_wrong_answers(graded_by):
    chosen = exercises("cell")
    source = nbgrader_notebook(chosen, lambda each: marked(each.right))
    result = graded_by(source, nbgrader_notebook(chosen, lambda each: each.wrong))
    assert [each.id for each in result.checks if each.status in ("passed", "unscored")] == []


@pytest.mark.parametrize("style", ["function", "doctest"])
def test_ordinary_otter_tests_tell_right_from_wrong(graded_by, style):
    # The large libraries are left to the tests above, and a doctest's saved output to test_otter.py.
    left_out = (
        "estimator",
        "fits_given_model",
        "scipy_objects",
        "figure",
        "large_frame",
        "unittest_case",
        "shown_",
    )
    chosen = [each for each in exercises(style) if not each.name.startswith(left_out)]
    wrong = {each.name for each in chosen[1::3]}
    submission = otter_submission(chosen, lambda each: each.wrong if each.name in wrong else each.right)
    result = graded_by(otter_master(chosen, style), submission)
    shows_values = {
        "global_list",
        "deep_copy",
        "container",
        "file_both_ways",
        "context_manager",
        "own_exception",
        "name_error",
    }
    ignored = shows_values if style == "doctest" else set()
    assert {each.id for each in result.checks if each.status != "passed"} - ignored == wrong - ignored
