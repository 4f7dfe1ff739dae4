"""What an nbgrader or Otter assignment is called."""

import pytest

import grader
from grader.assignment.catalogue import find
from grader.compat import assignment
from grader.model.errors import InputError
from tests.compat.notebooks import document, nbgrader_cell
from tests.helpers import write

ESSAY = document(nbgrader_cell("Because.", "essay", "markdown", grade=True, solution=True, points=2))


@pytest.mark.parametrize(
    ("folder", "name"),
    [("hw1", "hw1"), ("hw1/teacher", "hw1"), ("hw1/dist/autograder", "hw1"), ("source/master", "master")],
)
def test_the_name_is_not_that_of_the_teachers_copy(tmp_path, folder, name):
    assert find(write(tmp_path / folder, {"hw.ipynb": ESSAY})).name == name


def test_results_under_the_old_name_open_and_take_the_new_one(tmp_path, monkeypatch):
    write(tmp_path, dict.fromkeys(["hw1/teacher/hw.ipynb", "hw2/teacher/hw.ipynb", "in/ann.ipynb"], ESSAY))

    def grade(name):
        return grader.grade_class(tmp_path / "in", tmp_path / "out", assignment=tmp_path / name / "teacher")

    with monkeypatch.context() as old:
        old.setattr(assignment, "COPY_FOLDERS", set())
        assert grade("hw1")["ann"].assignment == "teacher"
    write(tmp_path, {"out/overrides.csv": "student,check,points\nann,essay,2"})
    result = grade("hw1")["ann"]
    assert (result.assignment, result.score, result.final) == ("hw1", 2, True)
    with pytest.raises(InputError, match="holds results for hw1, not hw2"):
        grade("hw2")
