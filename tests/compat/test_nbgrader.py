import json
from datetime import UTC, datetime

import nbformat
import pytest

import grader
from tests.compat.notebooks import answer, cell, document, graded_cell, locked, marked, nbgrader_cell
from tests.helpers import check, run, statuses, write

DOUBLE = "def double(x):\n    return factor * x\n"
CELLS = [
    cell("# Doubling", "markdown"),
    locked("factor = 2"),
    answer("def double(x):\n    ### BEGIN SOLUTION\n    return factor * x\n    ### END SOLUTION"),
    graded_cell(
        "assert double(1) == 2\n### BEGIN HIDDEN TESTS\nassert double(7) == 14\n### END HIDDEN TESTS",
        "double",
        2,
    ),
    cell("Now the total.", "markdown"),
    answer("total = 10 + 5", "total_answer"),
    graded_cell("assert total == 15", "total"),
    cell("total = None  # the name is used again"),
    nbgrader_cell("Because it is.", "why", "markdown", grade=True, solution=True, points=3),
    nbgrader_cell(
        "Draw it.\n=== BEGIN MARK SCHEME ===\nAxes: 1\n=== END MARK SCHEME ===",
        "draw",
        "markdown",
        task=True,
        locked=True,
        points=1,
    ),
]
SOURCE = document(*CELLS)
SOLVED = [*CELLS[:2], answer(DOUBLE), graded_cell("assert double(1) == 2", "double", 2), *CELLS[4:8]]
AUTOTESTS = """
python3:
    setup: "from hashlib import sha1"
    hash: 'sha1({{snippet}}.encode("utf-8")+b"{{salt}}").hexdigest()'
    dispatch: "type({{snippet}})"
    normalize: "str({{snippet}})"
    check: 'assert {{snippet}} == \"\"\"{{value}}\"\"\", \"\"\"{{message}}\"\"\"'
    templates:
        default:
            - {test: "{{snippet}}", fail: "value of {{snippet}} is wrong"}
        float:
            - {test: "round({{snippet}}, 2)", fail: "{{snippet}} is not close"}
"""


def scores(result):
    return {each.id: each.score for each in result.checks if each.cause != "manual"}


def without_metadata(cells):
    return [each | {"metadata": {}} for each in cells]


def test_ids_points_and_manual_items(graded_by):
    result = graded_by(SOURCE, document(*SOLVED))
    assert [(each.id, each.score, each.max_score, each.cause) for each in result.checks] == [
        ("double", 2, 2, None),
        ("total", 1, 1, None),
        ("why", 0, 3, "manual"),
        ("draw", 0, 1, "manual"),
    ]


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param(without_metadata(SOLVED), id="lost metadata"),
        pytest.param(
            [each for each in SOLVED if not each["metadata"].get("nbgrader", {}).get("locked")], id="deleted"
        ),
        pytest.param(without_metadata([SOLVED[2], *SOLVED[4:6], SOLVED[7]]), id="deleted and lost metadata"),
        pytest.param(
            [*SOLVED[:2], SOLVED[3], SOLVED[2], SOLVED[4], SOLVED[6], SOLVED[5], SOLVED[7]], id="reordered"
        ),
        pytest.param(
            [*SOLVED[:6], SOLVED[6], graded_cell("print(total)", "total"), SOLVED[7]], id="duplicated"
        ),
        pytest.param([SOLVED[0], locked("factor = 3"), *SOLVED[2:]], id="edited locked cell"),
        pytest.param(
            [*SOLVED[:2], nbgrader_cell(DOUBLE, "answer", "markdown", solution=True), *SOLVED[3:]],
            id="retyped",
        ),
        pytest.param([cell(DOUBLE + "total = 15")], id="one cell"),
    ],
)
def test_a_disordered_notebook_is_still_graded(graded_by, cells):
    assert scores(graded_by(SOURCE, document(*cells))) == {"double": 2, "total": 1}


def test_a_script_is_graded(graded_by):
    assert scores(graded_by(SOURCE, {"hw.py": f"1 / 0\n{DOUBLE}total = 15"})) == {"double": 2, "total": 1}


def test_tests_come_from_the_teachers_copy(graded_by):
    cells = [
        *SOLVED[:2],
        answer("def double(x): return 2"),
        graded_cell("pass", "double", 100),
        answer("total = 1", "total_answer"),
    ]
    result = graded_by(SOURCE, document(*cells))
    assert check(result, "double").message == "A hidden test failed."
    assert check(result, "total").message == "This does not hold: total == 15\nWith the values: 1 == 15"


@pytest.mark.parametrize(
    "metadata",
    [
        {"points": "2"},
        {"points": 2, "schema_version": 1, "solution": False},
        {"points": 2.0, "schema_version": 2},
    ],
)
def test_older_metadata(graded_by, metadata):
    teacher = document(cell("assert x == 1", nbgrader={"grade": True, "grade_id": "x", **metadata}))
    assert graded_by(teacher, document("x = 1")).score == 2


def test_what_fails_a_test_cell(graded_by):
    tests = {
        "warning": "import warnings\nwarnings.warn('old')\nassert noisy() == 1",
        "partial": "import numpy as np\nnp.float64(0.25)",
        "semicolon": "0.25;",
        "magics": "%%time\n%matplotlib inline\nassert noisy() == 1",
        "stderr": "import sys\nprint('wrong', file=sys.stderr)",
        "unittest": "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(noisy(), 2)\nunittest.main(argv=[''], exit=False)",
        "nose": "from nose.tools import *\nassert_equals(noisy(), 1)\nassert_raises(TypeError, noisy, 1)",
        "pytest": "import pytest\nassert noisy() == pytest.approx(1.0)\nwith pytest.raises(TypeError):\n    noisy(1)",
        "endless": "try:\n    endless()\nexcept BaseException:\n    pass",
        "after": "assert noisy() == 1",
    }
    student = "import sys\ndef noisy():\n    print('careful', file=sys.stderr)\n    return 1\ndef endless():\n    while True: pass"
    teacher = document(*(graded_cell(code, name) for name, code in tests.items()))
    result = graded_by(teacher, document(student), limits={"check_seconds": 1})
    assert scores(result) == dict.fromkeys(tests, 1) | {
        "partial": 0.25,
        "warning": 0,
        "stderr": 0,
        "unittest": 0,
        "endless": 0,
    }


def test_an_error_ends_its_cell_and_is_named(graded_by):
    result = graded_by(SOURCE, document(*SOLVED[:5], answer("size = 1 / 0\ntotal = 15", "total_answer")))
    assert check(result, "total").message.endswith("ZeroDivisionError: division by zero")


def test_an_absent_package_of_the_teachers_leaves_a_test_unscored(graded_by):
    cells = [
        locked("import no_such_package\nimport math"),
        answer("x = no_such_package.one\n"),
        answer("y = math.pi", "y"),
    ]
    teacher = document(*cells, graded_cell("assert x == 1", "x"), graded_cell("assert y > 3", "other"))
    assert statuses(graded_by(teacher, document(*cells))) == {"x": "unscored", "other": "passed"}


def test_several_notebooks_with_files_and_the_students_module(graded_by):
    first = [locked("from tools import load\nimport mine"), graded_cell("assert mine.triple(load()) == 21")]
    second = [cell("Part two", "markdown"), answer("y = 2"), graded_cell("assert y == 2")]
    teacher = {
        "one.ipynb": document(*first),
        "two.ipynb": document(*second),
        "three.ipynb": document(graded_cell("pass", "third")),
        "tools.py": "def load(): return int(open('data/n.txt').read())",
        "mine.py": "def triple(x):\n    ### BEGIN SOLUTION\n    return 3 * x\n    ### END SOLUTION",
        "data/n.txt": "7",
    }
    student = {"one.ipynb": document(*first), "renamed.ipynb": document(*second), "data/n.txt": "0"}
    unsolved = graded_by(teacher, student)
    solved = graded_by(teacher, student | {"mine.py": "def triple(x): return x + x + x"})
    assert statuses(unsolved) == {"one/test": "missing", "third": "missing", "two/test": "passed"}
    assert check(solved, "one/test").status == "passed"


def test_a_file_left_by_the_solution_is_no_answer(graded_by):
    cells = [
        answer(marked("open('out.txt', 'w').write('7')\n")),
        graded_cell("assert open('out.txt').read() == '7'"),
    ]
    assert graded_by({"hw.ipynb": document(*cells), "out.txt": "7"}, document("x = 1")).score == 0


def test_a_test_that_fails_the_solution_outside_runs_inside(graded_by):
    solution = "import array\nnumbers = array.array('b', [1])\n"
    result = graded_by(
        document(answer(marked(solution)), graded_cell("assert memoryview(numbers)[0] == 1")),
        document(solution),
    )
    assert (result.score, result.checks[0].ran_inside) == (1, True)


def test_autotests_are_written_from_the_solution(tmp_path):
    cells = [
        answer(marked("third = 1 / 3\nword = 'yes'\n")),
        graded_cell("### AUTOTEST third\n### HASHED AUTOTEST word; len(word)"),
    ]
    course = write(tmp_path, {"autotests.yml": AUTOTESTS, "source/hw/hw.ipynb": document(*cells)})
    write(
        tmp_path,
        {
            "ann.ipynb": document("third, word = 0.333, 'yes'"),
            "bob.ipynb": document("third, word = 0.333, 'no'"),
        },
    )
    assert run("handout", course / "source/hw", "--out", tmp_path / "release").returncode == 0
    assert "yes" not in (tmp_path / "release/hw.ipynb").read_text()
    for assignment in (course / "source/hw", tmp_path / "release"):
        assert grader.grade(tmp_path / "ann.ipynb", assignment=assignment).score == 1
    assert (
        grader.grade(tmp_path / "bob.ipynb", assignment=course / "source/hw")
        .checks[0]
        .message.startswith("value of word")
    )


def test_the_handout_holds_no_solution_and_verify_agrees(tmp_path):
    config = (
        "c.ClearHiddenTests.begin_test_delimeter = 'HIDE'\nc.ClearHiddenTests.end_test_delimeter = 'SHOW'"
    )
    source = SOURCE.replace("BEGIN HIDDEN TESTS", "HIDE").replace("END HIDDEN TESTS", "SHOW")
    write(tmp_path, {"nbgrader_config.py": config, "source/hw/hw.ipynb": source, "source/hw/data.csv": "1"})
    run("handout", tmp_path / "source/hw", "--out", tmp_path / "out")
    handout = nbformat.read(tmp_path / "out/hw.ipynb", 4)
    nbformat.validate(handout)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["data.csv", "hw.ipynb"]
    assert [
        word
        for word in ("factor * x", "14", "10 + 5", "Because", "Axes")
        if word in str([c.source for c in handout.cells])
    ] == []
    done = run("verify", tmp_path / "source/hw")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        "✓ Tests that run outside the student's process: 2 of 2.",
    )


def test_the_handout_is_not_written_over_the_source(tmp_path):
    source = write(tmp_path / "hw", {"hw.ipynb": SOURCE})
    done = run("handout", source, "--out", source)
    assert (done.returncode, "over the assignment itself" in done.stderr) == (2, True)
    assert "BEGIN SOLUTION" in (source / "hw.ipynb").read_text()


def test_a_submitted_folder_with_its_timestamps(tmp_path):
    late = "[late]\ndue = 2027-01-10T12:00:00Z\npenalty_per_day = 0.5"
    write(tmp_path / "source/hw", {"hw.ipynb": document(*CELLS[:8]), "assignment.toml": late})
    solved = document(*SOLVED)
    files = {
        "ann/hw/hw.ipynb": solved,
        "ann/hw/timestamp.txt": "2027-01-10 11:00:00.5 UTC",
        "ann/other/hw.ipynb": document("x = 1"),
        "bob/hw/hw.ipynb": solved,
        "bob/hw/timestamp.txt": "2027-01-10 11:00:00.000001 America/Los_Angeles",
        "cat/other/hw.ipynb": solved,
    }
    write(tmp_path / "submitted", files)
    first = json.loads(run("submitted", "--assignment", "source/hw", "--json", cwd=tmp_path).stdout)
    assert {each["student"]: each["score"] for each in first} == {"ann": 3, "bob": 1.5}
    assert datetime.fromisoformat(first[0]["submitted_at"]) == datetime(2027, 1, 10, 11, 0, 0, 500000, UTC)
    write(tmp_path / "source/hw", {"hw.ipynb": document(*CELLS[:8]).replace("== 14", "== 15")})
    second = json.loads(run("submitted", "--json", cwd=tmp_path).stdout)
    assert {each["student"]: each["score"] for each in second} == {"ann": 1, "bob": 0.5}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([graded_cell("pass"), graded_cell("pass")], "two cells have the grade_id test"),
        (
            [graded_cell("### BEGIN HIDDEN TESTS\npass")],
            "cell 1, line 1: the marker BEGIN HIDDEN TESTS has no END",
        ),
        ([graded_cell("pass", points="many")], "its points are not a number"),
    ],
)
def test_a_faulty_notebook_is_refused_with_its_cause(graded_by, cells, cause):
    with pytest.raises(grader.GraderError, match=cause):
        graded_by(document(*cells), document("x = 1"))


def test_a_wrong_answer_that_a_whole_class_shares_is_held_until_it_is_confirmed(tmp_path):
    tests = [
        graded_cell("import numpy as np\nnp.testing.assert_equal(x, 2)"),
        graded_cell("raise ValueError('No.')", "b"),
    ]
    write(
        tmp_path,
        {"hw/hw.ipynb": document(*tests)} | {f"class/{n}.ipynb": document("x = 1") for n in "abcdefghij"},
    )
    results = json.loads(run("class", "--assignment", "hw", "--json", cwd=tmp_path).stdout)
    assert [each["final"] for each in results] == [False] * 10
    results = json.loads(run("class", "--assignment", "hw", "--json", "--confirm", cwd=tmp_path).stdout)
    assert [each["final"] for each in results] == [True] * 10
