"""What a teacher does with a derived assignment: read it, edit it, derive again, hand it out and grade a class."""

import json
import shutil
import tomllib

import pytest

import grader
from grader.assignment.folder import Assignment
from grader.cli import main
from grader.model.messages import Translator
from tests.derive.lessons import LAYERS, TABLES
from tests.helpers import check, graded, ids, notebook, statuses, write

SOLVED = {
    "steps.py": "import numpy as np\n\ndef clip(x, limit):\n    top = abs(limit)\n    return np.clip(x, -top, top)\n\ndef twice(x):\n    return 2 * x\n",
    "hw_solved.ipynb": notebook(
        "import numpy as np\nfrom steps import *",
        "clip(np.array([-3.5, 0.5, 2.5]), 1.5)\ntwice(1)",
        "total = 40 + 2\nmine = 1",
        "print(total)",
    ),
}
BLANK = {
    "steps.py": "import numpy as np\n\ndef clip(x, limit):\n    top = abs(limit)\n    return # YOUR CODE\n\ndef twice(x):\n    return 2*x  # given\n",
    "hw.ipynb": notebook(
        "import numpy as np\nfrom steps import *",
        "clip(np.array([-3.5, 0.5, 2.5]), 1.5)\ntwice(1)",
        "total = # YOUR CODE",
        "print(total)",
    ),
}
IN_PLACE = (
    "powers = np.exp(scores - scores.max(axis=-1, keepdims=True))",
    "scores -= scores.max(axis=-1, keepdims=True); powers = np.exp(scores)",
)


@pytest.fixture
def copy(lesson_of, tmp_path):
    return shutil.copytree(lesson_of(LAYERS).folder, tmp_path / "hw")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_tasks_are_what_differs_from_the_template(tmp_path):
    solved, blank = write(tmp_path / "solved", SOLVED), write(tmp_path / "blank", BLANK)
    main(["new", str(tmp_path / "hw"), "--from", str(solved), "--template", str(blank)])
    assert statuses(grader.grade(solved, assignment=tmp_path / "hw")) == {"clip": "passed", "total": "passed"}
    main(["handout", str(tmp_path / "hw"), "--out", str(tmp_path / "out")])
    assert (tmp_path / "out" / "steps.py").read_text() == BLANK["steps.py"]
    assert (tmp_path / "out" / "hw.ipynb").is_file()
    assert (
        json.loads((tmp_path / "out" / "hw" / "cases.json").read_text())["tasks"]["total"].get("cases")
        is None
    )


def test_deriving_again_keeps_every_edit(lesson_of, copy, tmp_path):
    lesson = lesson_of(LAYERS)
    edit(copy / "assignment.toml", "softmax = 1", "softmax = 3  # the hardest")
    edit(copy / "assignment.toml", "never_called = 1", "never_called = 2")
    edit(copy / "assignment.toml", "dense_forward = 1\n", "")
    edit(copy / "tasks.toml", "1e-4", "1e-3")
    write(copy, {"examples.py": "never_called(np.array([0.5, 2.5]))\nsoftmax(np.array([1000.0, 999.0]))\n"})
    write(
        copy,
        {
            "checks.py": "from grader import check\n@check(needs='dense_backward')\ndef dense_backward(student):\n    'Mine'\n"
        },
    )
    unshifted = lesson.work(("scores - scores.max(axis=-1, keepdims=True)", "scores"))
    assert check(graded(tmp_path, unshifted, assignment=copy), "softmax").cause == "assignment"
    main(["new", str(copy), "--from", str(lesson.root / "solution.ipynb")])
    assert tomllib.loads((copy / "assignment.toml").read_text())["checks"] == {
        "softmax": 3,
        "dense_backward": 1,
        "never_called": 2,
    }
    assert "# the hardest" in (copy / "assignment.toml").read_text()
    assert "1e-3" in (copy / "tasks.toml").read_text()
    result = graded(tmp_path, unshifted, assignment=copy)
    assert statuses(result) == {"softmax": "failed", "dense_backward": "passed", "never_called": "passed"}
    assert str(check(result, "dense_backward").title) == "Mine"


def test_a_reference_edited_in_both_places_is_not_overwritten(lesson_of, copy, tmp_path, capsys):
    edit(copy / "reference.ipynb", "x + 1", "x + 2")
    other = write(tmp_path, {"other.ipynb": lesson_of(LAYERS).work(("x + 1", "x + 3"))}) / "other.ipynb"
    assert main(["new", str(copy), "--from", str(other)]) == 2
    assert "has been edited" in capsys.readouterr().err
    assert "x + 2" in (copy / "reference.ipynb").read_text()


def test_an_accepted_difference_is_asked_about_once_and_settled_for_everyone(lesson_of, copy, tmp_path):
    work = lesson_of(LAYERS).work(IN_PLACE)
    folder = write(tmp_path / "class", {"ann.ipynb": work, "bob.ipynb": work + b"\n"})
    first = grader.grade_class(folder, tmp_path / "grades", assignment=copy, jobs=1)
    assert [(each.check, each.key, len(each.results)) for each in first.questions] == [
        ("softmax", "changes_argument", 2)
    ]
    assert check(first["ann"], "softmax").status == "passed"
    assert "преподаватель" in Translator("ru")(first["ann"].notes[-1].text)
    edit(copy / "tasks.toml", '# changes_argument = "accept"', 'changes_argument = "reject"')
    second = grader.grade_class(
        folder, tmp_path / "grades", assignment=copy, jobs=1, limits={"search_seconds": 0}
    )
    assert [check(second[name], "softmax").mistake for name in ("ann", "bob")] == ["argument_changed"] * 2
    assert not second.questions


def test_students_get_a_self_check_and_no_solution(lesson_of, tmp_path):
    lesson = lesson_of(LAYERS)
    main(["handout", str(lesson.folder), "--out", str(tmp_path / "out")])
    handed_out = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert b"powers" not in handed_out
    assert b"held_back" not in handed_out
    result = graded(tmp_path, lesson.work(("x.T @ dz", "x.T @ dout")), assignment=tmp_path / "out" / "hw")
    assert list(statuses(result).values()) == ["passed", "passed", "failed", "unscored"]


def test_a_bundles_copy_grades_as_the_folder_does(lesson_of, tmp_path):
    lesson = lesson_of(TABLES)
    bundled = write(tmp_path / "hw", Assignment(lesson.folder).whole_copy())
    result = graded(tmp_path, lesson.work(("groups.area.mean()", "groups.area.max()")), assignment=bundled)
    assert list(statuses(result).values()) == ["passed", "failed", "passed", "passed"]
    assert "right_after_earlier_mistake" in ids(result.notes)


def test_the_markers_of_other_courses_work_too(lesson_of):
    cells = [
        "def cube(w):\n    ### START CODE HERE ###\n    return w ** 3\n    ### END CODE HERE ###",
        "cube(1.5)",
    ]
    assert lesson_of(cells).lost(("w ** 3", "w ** 2")).keys() == {"cube"}


def test_a_solution_with_no_markers_is_refused_and_leaves_nothing(tmp_path, capsys):
    solution = write(tmp_path, {"s.ipynb": notebook("x = 1")}) / "s.ipynb"
    assert main(["new", str(tmp_path / "hw"), "--from", str(solution)]) == 2
    assert "has no ### BEGIN SOLUTION marker" in capsys.readouterr().err
    assert not (tmp_path / "hw").exists()


def test_a_function_of_the_solution_is_never_stored_as_an_argument(lesson_of):
    cells = [
        "def twice(f, x):\n    ### BEGIN SOLUTION\n    return f(f(x))\n    ### END SOLUTION",
        "### BEGIN SOLUTION\ntwice(lambda secret: secret * 3, 1.5)\n### END SOLUTION",
        "twice(lambda given: given + 1, 2.5)",
    ]
    stored = (lesson_of(cells).folder / "cases.json").read_text()
    assert "lambda given" in stored
    assert "secret" not in stored
