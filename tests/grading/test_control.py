"""A fault of the machine or of the assignment gives nobody a final zero, and no student can bring one about."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import grader
from tests.compat.notebooks import answer, document, graded_cell, locked, marked
from tests.helpers import assignment, judged, notebook, run, statuses, write

RIGHT, WRONG = "def metres(km):\n    return SCALE * km\n", "def metres(km):\n    return km\n"
CHECKS = "@check(needs='metres', points=1{given})\ndef metres(student):\n    assert student.metres(2) == 2000"
# Each sets SCALE to 1000 on a machine that works.
BROKEN = {
    "a missing data file": "SCALE = int(open('scale.txt').read())",
    "a removed numpy name": "import numpy as np\nSCALE = np.float(1000)",
    "a refused path": "import reads_secret\nSCALE = reads_secret.scale()",
    "a failing import": "from needs_driver import SCALE",
    "an error in a stand-in": "from google.colab import drive\nSCALE = drive.mount('/content/drive') or 1000",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment with two packages that cannot work here, and a pathlib on which `drive.mount` breaks."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = {
        "numpy.pth": str(Path(np.__file__).parents[1]),
        "broken.pth": "import pathlib; del pathlib.PurePath.with_name",
        "needs_driver.py": "raise OSError('libdriver.so: cannot open shared object file')",
        "reads_secret.py": "def scale():\n    return len(open('/etc/passwd').read()) and 1000",
        "unit_book.py": "import sys\nSCALE = int(open(sys.prefix + '/units/km').read()) + int(open(sys.prefix + '/share/km').read())",
    }
    write(next(folder.glob("lib/*/site-packages")), packages)
    return write(folder, {"units/km": "999", "share/km": "1"})


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def nbgrader(given, own):
    return document(locked(given), answer(own), graded_cell("assert metres(2) == 2000", "metres"))


def teachers_folder(folder, kind, given):
    if kind in ("source", "release"):
        own = marked(RIGHT) if kind == "source" else "# YOUR CODE HERE\nraise NotImplementedError()"
        return write(folder / "hw", {"hw.ipynb": nbgrader(given, own)})
    if kind == "reference":
        return assignment(folder, CHECKS.format(given=""), files={"reference.ipynb": notebook(given, RIGHT)})
    return assignment(folder, CHECKS.format(given=f", given={given!r}"))


def graded(folder, teachers, content, **options):
    path = write(folder, {"ann/hw.ipynb": content}) / "ann/hw.ipynb"
    return grader.grade(path, assignment=teachers, limits={"search_seconds": 0}, **options)


@pytest.mark.parametrize("kind", ["source", "release", "reference", "checks alone"])
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_environment_gives_no_final_zero(tmp_path, python, kind, fault):
    teachers = teachers_folder(tmp_path, kind, BROKEN[fault])
    result = graded(tmp_path, teachers, nbgrader(BROKEN[fault], RIGHT), python=python)
    assert (statuses(result), result.final) == ({"metres": "unscored"}, False)
    assert [flag.id for flag in result.flags] == ["unscored"]


@pytest.mark.parametrize("fault", ["a refused path", "a failing import", "an error in a stand-in"])
def test_nor_does_a_fault_that_the_solution_never_meets(tmp_path, python, fault):
    teachers = teachers_folder(tmp_path, "source", "SCALE = 1000")
    result = graded(tmp_path, teachers, nbgrader("SCALE = 1000", f"{BROKEN[fault]}\n{RIGHT}"), python=python)
    assert result.checks[0].cause == "environment"


def test_a_package_reads_its_files_anywhere_in_its_environment(tmp_path, python):
    given = "from unit_book import SCALE"
    assert (
        graded(
            tmp_path, teachers_folder(tmp_path, "source", given), nbgrader(given, RIGHT), python=python
        ).score
        == 1
    )


def test_a_course_folder_that_is_also_an_environment_stays_unreadable(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    write(tmp_path, {"next_week/solution.py": ""})
    checks = "@check(needs='seen', points=1)\ndef seen(student):\n    assert student.seen is False"
    code = f"import posix\ntry:\n    seen = bool(posix.open('/.system' * posix.access('/.system', 0) + '{tmp_path}/next_week/solution.py', 0))\nexcept PermissionError:\n    seen = False"
    assert judged(tmp_path, checks, code, python=tmp_path).score == 1


@pytest.mark.parametrize(
    "test",
    [
        "import numpy as np\nassert metres(2) == np.float(2000)",
        "assert metres(2) == int(open('key.txt').read())",
    ],
)
def test_a_released_test_that_cannot_run_here_is_held(tmp_path, test):
    teachers = write(tmp_path / "hw", {"hw.ipynb": document(answer(""), graded_cell(test))})
    assert (
        graded(tmp_path, teachers, document(answer(f"SCALE = 1000\n{RIGHT}"))).checks[0].cause == "assignment"
    )


@pytest.mark.parametrize("kind", ["source", "release", "reference"])
@pytest.mark.parametrize(
    "trick",
    [
        "raise PermissionError(13, 'Permission denied', '/etc/hosts')",
        "open('/etc/passwd')",
        "import numpy\n    numpy.loadtxt('/etc/passwd')",
        "import numpy\n    numpy.float(1)",
        "raise ImportError('broken', name='numpy.nothing')",
        "import sys\n    paths = sys.modules['grader.sandbox.guest.paths']\n    exec(compile('1 / 0', paths.__file__, 'exec'), vars(paths))",
        "import numpy\n    exec(compile('raise PermissionError', numpy.__file__, 'exec'), vars(numpy))",
        "import os\n    os.stat(None)",
        "open('absent.txt')",
    ],
)
def test_a_student_cannot_pass_an_error_off_as_the_machines(tmp_path, kind, trick):
    teachers = teachers_folder(tmp_path, kind, "SCALE = 1000")
    result = graded(tmp_path, teachers, nbgrader("SCALE = 1000", f"def metres(km):\n    {trick}"))
    assert (statuses(result), result.final) == ({"metres": "failed"}, True)


def test_a_given_cell_that_fails_for_want_of_the_answer_holds_nothing(tmp_path):
    def cells(own):
        return document(
            locked("rows = {}"),
            answer(own),
            locked("total = rows['a']", "b"),
            graded_cell("assert total == 1"),
        )

    teachers = write(tmp_path / "hw", {"hw.ipynb": cells("")})
    assert graded(tmp_path, teachers, cells("rows['b'] = 1")).final


def test_a_test_that_the_solution_fails_is_held_for_the_whole_class_and_only_staff_see_why(tmp_path):
    def cells(own):
        hidden = "### BEGIN HIDDEN TESTS\nassert metres(2) == 31337\n### END HIDDEN TESTS"
        return document(
            locked("SCALE = 1000"),
            answer(own),
            graded_cell(hidden, "bad"),
            graded_cell("assert metres(1) == 1000", "good"),
        )

    lucky = "def metres(km):\n    return 31337"
    write(
        tmp_path,
        {"hw/hw.ipynb": cells(marked(RIGHT)), "class/a.ipynb": cells(RIGHT), "class/b.ipynb": cells(lucky)},
    )
    results = json.loads(run("class", "--assignment", "hw", "--json", cwd=tmp_path).stdout)
    assert [[check["status"] for check in each["checks"]] for each in results] == [
        ["unscored", "passed"],
        ["unscored", "failed"],
    ]
    assert "Your solution does not pass bad" in (tmp_path / "grades/gradebook.csv").read_text("utf-8")
    assert "31337" not in next(tmp_path.glob("grades/*/a.html")).read_text("utf-8")
    assert (
        "Your solution does not pass bad" in run("class/a.ipynb", "--assignment", "hw", cwd=tmp_path).stderr
    )


def test_a_clean_control_run_is_not_repeated_until_the_assignment_changes(tmp_path):
    log = tmp_path / "log"
    checks = f"@check(needs='who', points=1)\ndef who(student):\n    open({str(log)!r}, 'a').write(read(student.who))"
    for reference in ("who = 'T'", "who = 'T'", "who = 'U'"):
        judged(tmp_path / "course", checks, "who = 's'", files={"reference.py": reference})
    assert log.read_text() == "TssUs"


def test_a_solution_that_cannot_predict_holds_only_notebooks_that_cannot_either(tmp_path):
    from tests.classroom.course import Course, worth

    files = {
        "class/a.py": "open('gone.csv')",
        "class/b.py": f"open('p.csv', 'w').write({worth(3)!r})",
        "class/c.csv": "x\n1",
    }
    assert Course(tmp_path).scores(files | {"hw/reference.py": "open('gone.csv')"}) == {
        "a": None,
        "b": 3,
        "c": 0,
    }


@pytest.mark.parametrize(
    ("wrong", "blank", "is_held"), [(9, 0, True), (7, 0, False), (5, 5, True), (4, 6, False)]
)
def test_a_check_that_nearly_all_attempts_fail_alike_is_held(tmp_path, wrong, blank, is_held):
    codes = [WRONG] * wrong + [""] * blank + [RIGHT] * (10 - wrong - blank)
    write(tmp_path, {f"class/s{n}.py": f"SCALE = 1000  # {n}\n{code}" for n, code in enumerate(codes)})
    teachers = assignment(tmp_path, CHECKS.format(given=""))
    rows = grader.grade_class(
        tmp_path / "class", tmp_path / "out", assignment=teachers, limits={"search_seconds": 0}
    ).rows
    assert [row.held for row in rows] == [is_held] * wrong + [False] * (10 - wrong)
