import io
import zipfile

import pytest

import grader
from tests.helpers import assignment, check, losses, notebook, run, statuses, write

CHECKS = """
@check(needs="double", file="pkg/layers.py", points=1)
def double(student):
    expect_same(student.double(2), 4)

@check(needs="Net.forward", file="pkg/nets/dense.py", points=1, working={"double": lambda x: 2 * x})
def forward(student):
    expect_same(student.Net().forward(1), 102)

@check(needs="total", points=1)
def total(student):
    expect_same(student.total, 106)
"""
GIVEN = {
    "given/pkg/__init__.py": "",
    "given/pkg/tools.py": "import sqlite3\ndef offset():\n    return int(open('data/deep/offset.txt').read())",
    "given/data/deep/offset.txt": "100",
}
WORK = {
    "pkg/layers.py": "def double(x):\n    return 2 * x\n",
    "pkg/nets/dense.py": "from ..layers import *\nfrom ..tools import offset\nclass Net:\n    def forward(self, x):\n        return double(x) + offset()",
    "main.ipynb": notebook("from pkg.nets.dense import Net", "total = Net().forward(3)"),
}


@pytest.fixture
def grade(tmp_path):
    folder = assignment(tmp_path, CHECKS, files=GIVEN)
    return lambda files: grader.grade(write(tmp_path / "ann", files), assignment=folder)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    "files",
    [
        WORK,
        {f"course/week 2/{name}": content for name, content in WORK.items()}
        | {"course/week 1/pkg/layers.py": "1 / 0"},
        {name.rpartition("/")[2]: content for name, content in WORK.items()},
        {"work.zip": zipped(WORK)},
        WORK | {"pkg/tools.py": "def offset(): return 0", "data/deep/offset.txt": "0"},
    ],
    ids=["as given", "in a repository", "flat", "zipped", "with the given files changed"],
)
def test_a_package_is_graded_however_it_was_handed_in(grade, files):
    result = grade(files)
    assert (losses(result), result.flags) == ({}, [])


@pytest.mark.parametrize(
    "broken", ["def unfinished(x):\n    return x +\n", "import absent_package\n", "print(undefined)\n"]
)
def test_an_error_in_a_module_costs_only_what_needs_that_statement(grade, broken):
    assert losses(grade(WORK | {"pkg/layers.py": broken + WORK["pkg/layers.py"]})) == {}


def test_a_mistake_in_one_module_is_placed_there_and_costs_once(grade):
    result = grade(WORK | {"pkg/layers.py": "\ndef double(x):\n    return x / 0"})
    assert statuses(result) == {"double": "failed", "forward": "passed", "total": "failed"}
    assert str(check(result, "double").place.describe()) == "pkg/layers.py, line 3"


def test_an_absent_module_is_missing(grade):
    assert check(grade({"main.ipynb": notebook("total = 106")}), "double").status == "missing"


def test_several_notebooks_are_told_apart_by_name_or_by_what_they_define(tmp_path):
    checks = """
    @check(needs="answer", file="part1.ipynb", points=1)
    def first(student):
        expect_same(student.answer, 1)

    @check(needs="answer", file="part2.ipynb", points=1)
    def second(student):
        expect_same(student.answer, 12)

    @check(needs="elsewhere", points=1)
    def third(student):
        expect_same(student.elsewhere(), 3)
    """
    files = {
        "part1.ipynb": notebook("answer = 1"),
        "Part2 (1).ipynb": notebook("%run shared.ipynb", "answer = base + 2"),
        "shared.ipynb": notebook("base = 10", "def elsewhere(): return 3"),
    }
    assert losses(grader.grade(write(tmp_path / "ann", files), assignment=assignment(tmp_path, checks))) == {}


def test_canvas_file_names_do_not_hide_a_module(tmp_path):
    checks = "@check(needs='area', points=1)\ndef area(student):\n    expect_same(student.area(3), 9)"
    files = {
        "leeann_11_501_main.py": "from util import square\ndef area(side): return square(side)",
        "leeann_11_502_util-1.py": "def square(x): return x * x",
    }
    graded = grader.grade_class(
        write(tmp_path / "class", files), tmp_path / "out", assignment=assignment(tmp_path, checks)
    )
    assert [row.score for row in graded.rows] == [1]


def test_a_changed_module_of_the_student_or_of_the_teacher_regrades(tmp_path):
    checks = "from .lib.key import RIGHT\n@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(), RIGHT)"
    folder, scores = assignment(tmp_path, checks), []
    for own, right in ((1, 2), (2, 2), (2, 3)):
        files = {"c/ann/hw.ipynb": notebook("from k import K\ndef f(): return K"), "c/ann/k.py": f"K = {own}"}
        write(tmp_path, files | {"hw/lib/key.py": f"RIGHT = {right}"})
        scores += [
            row.score for row in grader.grade_class(tmp_path / "c", tmp_path / "out", assignment=folder).rows
        ]
    assert scores == [0, 1, 0]


def test_a_file_beside_the_notebook_is_used_only_if_it_is_named(tmp_path):
    folder = assignment(
        tmp_path, "@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(), 1)"
    )
    write(tmp_path, {"ann.ipynb": notebook("from bob import f"), "bob.py": "def f(): return 1"})
    alone = run("ann.ipynb", "--assignment", folder, cwd=tmp_path)
    assert (alone.returncode, "bob.py, which lies beside it" in alone.stderr) == (2, True)
    assert run("ann.ipynb", "bob.py", "--assignment", folder, cwd=tmp_path).returncode == 0


def test_a_reference_in_several_files_verifies_and_is_handed_out_blank(tmp_path):
    checks = "@check(needs='double', file='pkg/layers.py', points=1)\ndef double(student, reference):\n    expect_same(student.double(3), reference.double(3))"
    solved = "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION\n"
    files = GIVEN | {"reference/pkg/layers.py": solved, "reference/notes.py": "PRIVATE = 1"}
    folder = assignment(tmp_path, checks, files=files)
    assert run("verify", folder, "--seeds", 2).returncode == 0
    assert (
        "Left out, as it has no solution marker: notes.py"
        in run("handout", folder, "--out", tmp_path / "out").stdout
    )
    everything = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.py"))
    assert ("2 * x" in everything, "PRIVATE" in everything, "def offset" in everything) == (
        False,
        False,
        True,
    )
    assert statuses(grader.grade(tmp_path / "out", assignment=tmp_path / "out/hw")) == {"double": "missing"}
