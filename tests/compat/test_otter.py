import json
import pickle

import nbformat
import pytest

import grader
from grader.compat.otter.tests import read_tests, shared_out
from grader.files.archives import zip_of
from grader.sandbox.host.python import own_python
from tests.compat.notebooks import cell, document, question
from tests.helpers import check, run, write

CONFIG = '""" # BEGIN TEST CONFIG\npoints: 2\nfailure_message: Mind the sign.\n""" # END TEST CONFIG\n'
MASTER = document(
    cell(
        "# ASSIGNMENT CONFIG\nfiles: [data.txt]\nautograder_files: [key.txt]\nseed: {variable: seed, autograder_value: 90, student_value: 1}",
        "raw",
    ),
    "import numpy as np\nseed = 90",
    *question(
        "q1",
        "def square(x):\n    return x * x # SOLUTION",
        cell(CONFIG + "square(-2)", output="4"),
        cell("np.isclose(square(1), 1)", output="True"),
        cell("# HIDDEN\nsquare(31) == int(open('key.txt').read())", output="True"),
        settings="points: 4",
    ),
    *question(
        "q2", "drawn = seed + int(open('data.txt').read()) # SOLUTION", cell("# HIDDEN\ndrawn", output="95")
    ),
    "drawn = None",
    *question(
        "q3", "both = [1, 2] # SOLUTION", "both[0] == 1", "both[1] == 2", settings="all_or_nothing: true"
    ),
    cell("```otter\n# BEGIN QUESTION\nname: q4\nmanual: true\npoints: 3\n```\nWhy?", "markdown"),
    cell("# BEGIN SOLUTION", "raw"),
    cell("Because of the square.", "markdown"),
    cell("# END SOLUTION", "raw"),
    cell("# END QUESTION", "raw"),
)
TEACHER = {"hw.ipynb": MASTER, "data.txt": "5", "key.txt": "961", "notes.txt": "x * x"}
START = "import otter\ngrader = otter.Notebook('hw.ipynb')\nimport numpy as np\nseed = 1"
DRAWN = cell("drawn = seed + int(open('data.txt').read())", otter={"tests": ["q2"]})
RIGHT = [
    START,
    "def square(x): return x ** 2",
    "grader.check('q1')",
    DRAWN,
    "drawn = None",
    "both = [1, 2]",
    'grader.check("q3")',
    "grader.export()",
]
OK_TEST = """
test = {"name": "first", "points": 1 / 2, "suites": [{"setup": ">>> import numpy as np", "cases": [
    {"code": '''
    >>> np.float64(x) > 0
    True
    >>> [np.int64(x)]
    [1]
    ''', "hidden": False},
    {"code": ">>> int('a' * x)\\nTraceback (most recent call last):\\nValueError: invalid literal for int() with base 10: 'a'", "hidden": False},
]}]}
"""
FUNCTION_TEST = """
from otter.test_files import test_case
OK_FORMAT = False
name = "second"
WANTED = 0.8444
@test_case(points=1)
def drawn(y, absent):
    assert round(y, 4) == WANTED and absent is None
@test_case("by env", 2, True)
def hidden(env):
    assert "x" in env and env["x"] == 1
"""


def scores(result):
    return {each.id: (each.score, each.max_score) for each in result.checks}


def test_a_master_with_its_points_seed_and_files(graded_by):
    assert scores(graded_by(TEACHER, document(*RIGHT))) == {
        "q1": (4, 4),
        "q2": (1, 1),
        "q3": (1, 1),
        "q4": (0, 3),
    }


def test_partial_credit_and_what_the_student_is_told(graded_by):
    wrong = [START, "def square(x): return x", DRAWN, "both = [1, 3]"]
    result = graded_by(TEACHER, document(*wrong))
    assert scores(result) == {"q1": (1, 4), "q2": (1, 1), "q3": (0, 1), "q4": (0, 3)}
    told = "Cases passed: 1 of 3.\nMind the sign.\nsquare(-2)\nExpected: 4\nGot: -2\nA hidden test failed."
    assert check(result, "q1").message == told
    assert check(result, "q3").message.endswith("This does not hold: both[1] == 2\nWith the values: 3 == 2")


@pytest.mark.parametrize(
    "cells",
    [
        pytest.param([*RIGHT[:3], DRAWN | {"metadata": {}}, *RIGHT[4:]], id="lost metadata"),
        pytest.param([RIGHT[0], RIGHT[2], RIGHT[6], RIGHT[1], *RIGHT[3:6]], id="checks moved up"),
        pytest.param(
            [*RIGHT[1:6], cell("both = 0", tags=["otter_ignore"])], id="no start, and an ignored cell"
        ),
    ],
)
def test_a_disordered_notebook_is_still_graded(graded_by, cells):
    assert graded_by(TEACHER, document(*cells)).score == 6


def test_the_handout_is_a_release_with_only_the_public_tests(tmp_path):
    write(
        tmp_path,
        {f"master/{name}": content for name, content in TEACHER.items()} | {"ann.ipynb": document(*RIGHT)},
    )
    assert run("handout", tmp_path / "master/hw.ipynb", "--out", tmp_path / "out").returncode == 0
    handout = (tmp_path / "out/hw.ipynb").read_text()
    nbformat.validate(nbformat.reads(handout, 4))
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["data.txt", "hw.ipynb"]
    assert [
        word for word in ("x * x", "square(31)", "95", "= 90", "Because", "[1, 2]") if word in handout
    ] == []
    result = grader.grade(tmp_path / "ann.ipynb", assignment=tmp_path / "out/hw.ipynb")
    whole = grader.grade(tmp_path / "ann.ipynb", assignment=tmp_path / "master/hw.ipynb")
    assert [(each.cause, each.score) for each in result.checks] == [
        ("hidden", 0),
        ("hidden", 0),
        (None, 1),
        ("manual", 0),
    ]
    assert [each.max_score for each in result.checks] == [each.max_score for each in whole.checks]
    assert run("verify", tmp_path / "master/hw.ipynb").returncode == 0


def test_an_autograder_zip_and_submission_zips(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "unpickled"), "w")

    tests = {
        "tests/q1.py": OK_TEST,
        "tests/q2.py": FUNCTION_TEST,
        "files/n.txt": "1",
        "otter_config.json": '{"seed": 0}',
    }
    notebook = document(
        "import random\nx = int(open('n.txt').read())", "random.random()", "y = random.random()"
    )
    exported = zip_of({"hw.ipynb": notebook.encode(), "hw.pdf": b"%PDF", ".OTTER_LOG": pickle.dumps(Trap())})
    autograder = "hw-autograder_2027_01_02T10_00_00_000001.zip"
    write(tmp_path, {autograder: zip_of({name: each.encode() for name, each in tests.items()})})
    write(tmp_path, {"class/ann.zip": exported, "class/bob.zip": exported})
    results = json.loads(run("class", "--assignment", autograder, "--json", cwd=tmp_path).stdout)
    alone = json.loads(run("class/ann.zip", "--assignment", autograder, "--json", cwd=tmp_path).stdout)
    assert [(each["student"], each["assignment"], each["score"]) for each in results] == [
        ("ann", "hw", 3.5),
        ("bob", "hw", 3.5),
    ]
    assert {each["id"]: each["score"] for each in alone["checks"]} == {"first": 0.5, "second": 3}
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("config", "score"),
    [({"points_possible": 7}, 5), ({"score_threshold": 0.5}, 3.5), ({"score_threshold": 0.9}, 0)],
)
def test_a_tests_folder_with_a_total_or_a_threshold(graded_by, config, score):
    teacher = {
        "hw.ipynb": document("x = ..."),
        "tests/q1.py": OK_TEST,
        "tests/q2.py": FUNCTION_TEST,
        "otter_config.json": json.dumps(config),
    }
    assert graded_by(teacher, document("x, y = 1, 0")).score == score


@pytest.mark.parametrize(
    ("total", "own", "shares"),
    [
        (None, [None, None], [0.5, 0.5]),
        (None, [0, None], [0, 1]),
        (None, [2, None], [2, 0]),
        ([1, 2], [5, None], [1, 2]),
        (3, [1, 1], [1, 1]),
        (None, [0], [0]),
    ],
)
def test_points_are_shared_out_by_otters_rules(total, own, shares):
    assert shared_out(total, own) == shares


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (question("q1", "x = 1", "x == 1")[:-1], "the last BEGIN QUESTION has no END"),
        (question("q1", "# BEGIN SOLUTION\nx = 1", "x == 1"), "cell 3: BEGIN SOLUTION has no END SOLUTION"),
        (question("q1", "x = 1", "x == 1", settings="points: [1"), "cell 1: while parsing"),
        (
            question("q1", "x = 1", CONFIG + "x == 1", settings="points: 1"),
            "the cases have 2 points, and the question only 1",
        ),
        (
            [cell("# ASSIGNMENT CONFIG\nfiles: [gone.csv]", "raw"), *question("q1", "x = 1", "x == 1")],
            "lists gone.csv",
        ),
    ],
)
def test_a_faulty_master_is_refused_with_its_cause(graded_by, cells, cause):
    with pytest.raises(grader.GraderError, match=cause):
        graded_by(document(*cells), document("x = 1"))


def test_assignment_toml_gives_points_to_a_manual_question(graded_by):
    master = document(*question("q1", "x = 1", "x == 1"), *question("q2", "...", settings="manual: true"))
    result = graded_by({"hw.ipynb": master, "assignment.toml": "[manual]\nq2 = 4"}, document("x = 1"))
    assert scores(result) == {"q1": (1, 1), "q2": (0, 4)}


MADE_IN_A_LOOP = """
import absent_package
from otter.test_files import test_case as case
from plotter import WANTED
name, scale = "q1", absent_package
def check(x):
    def holds(twice):
        assert twice(x) == WANTED[x]
    return holds
for x in range(int(open("count.txt").read())):
    globals()[f"case {x}"] = case(points=x + 1, hidden=x > 1)(check(x))
"""


def test_a_test_file_is_run_to_find_its_cases(graded_by):
    source = MADE_IN_A_LOOP.replace("import absent_package", "absent_package = None")
    teacher = {"tests/q1.py": source, "plotter.py": "WANTED = [0, 2, 4]", "count.txt": "3"}
    assert scores(graded_by(teacher, document("def twice(x): return x * x"))) == {"q1": (4, 6)}


def test_an_absent_package_never_decides_the_number_of_cases():
    files = {"plotter.py": b"WANTED = []", "count.txt": b"2"}
    assert len(read_tests({"q1": MADE_IN_A_LOOP}, files, own_python())["q1"].cases) == 2
    with pytest.raises(grader.GraderError, match=r"test q1: ModuleNotFoundError: .*absent_package"):
        read_tests({"q1": MADE_IN_A_LOOP + "for x in scale.sizes(): pass"}, files, own_python())


def test_a_test_sees_the_names_as_they_were_at_its_last_call(graded_by):
    master = document(*question("q1", "n = 1", "n == 1"), *question("q2", "n = 2", "n == 2"))
    loop = "for n in {}:\n    grader.check(f'q{{abs(n)}}')\nn = None"
    assert graded_by(master, document(START, loop.format("1, 2"), "del n")).score == 2
    assert graded_by(master, document(START, loop.format("1, 2, -2"))).score == 1


def test_a_doctest_allows_an_error_of_rounding_and_no_more(graded_by):
    tests = [cell(name, output="[0.6000000000000001, 1.5]") for name in "abc"]
    student = "a, b, c = [0.3 + 0.2 + 0.1, 1.5], [0.6000000001, 1.5], [0.6, -1.5]"
    assert (
        graded_by(document(*question("q1", "", *tests, settings="points: 3")), document(student)).score == 1
    )


def test_a_manual_question_with_a_test_goes_to_a_person_in_the_handout_too(tmp_path):
    settings = cell("# ASSIGNMENT CONFIG\nshow_question_points: true", "raw")
    asked = question(
        "q1", "title = 'Rain' # SOLUTION", "type(title) == str", settings="manual: true\npoints: 4"
    )
    master = document(
        settings, "## Ignore the warnings\nimport math", asked[0], cell("Name it.", "markdown"), *asked[1:]
    )
    write(tmp_path, {"master/hw.ipynb": master, "ann.ipynb": document("title = ''")})
    assert run("handout", "master", "--out", "release", cwd=tmp_path).returncode == 0
    handout = (tmp_path / "release/hw.ipynb").read_text()
    assert ("import math" in handout, "_Points:_ 4" in handout) == (True, True)
    for form in ("master", "release"):
        result = grader.grade(tmp_path / "ann.ipynb", assignment=tmp_path / form)
        assert (scores(result), result.final) == ({"q1/tests": (0, 0), "q1": (0, 4)}, False)


def test_a_release_keeps_its_written_questions_and_an_untouched_one_gets_zero(graded_by):
    begin, end, gap = "<!-- BEGIN QUESTION -->\n\n", "<!-- END QUESTION -->\n\n", "_Type your answer here._"

    def notebook(first):
        texts = [
            f"{begin}**Question 2.** Why?\n\n_Points:_ 2.5",
            first,
            f"{end}{begin}And how? (3 points)",
            gap,
        ]
        code = [cell(f"{end}{begin}Set x.", "markdown"), "x = 1", "grader.check('q1')", cell(end, "markdown")]
        return document(*(cell(each, "markdown") for each in texts), *code)

    result = graded_by({"hw.ipynb": notebook(gap), "tests/q1.py": OK_TEST}, notebook("Because."))
    assert [(each.id, each.max_score, each.status) for each in result.checks] == [
        ("first", 0.5, "passed"),
        ("q2", 2.5, "unscored"),
        ("manual_1", 3, "missing"),
    ]


def test_a_plugin_is_refused_by_name_until_it_is_waived(graded_by):
    settings = cell("# ASSIGNMENT CONFIG\ngenerate:\n  plugins:\n    - ours.Late: {days: 1}", "raw")
    master = {"hw.ipynb": document(settings, *question("q1", "x = 1", "x == 1"))}
    with pytest.raises(grader.GraderError, match=r'ignored_settings = \["ours.Late"\]'):
        graded_by(master, document("x = 1"))
    assert (
        graded_by(master | {"assignment.toml": 'ignored_settings = ["ours.Late"]'}, document("x = 1")).score
        == 1
    )
