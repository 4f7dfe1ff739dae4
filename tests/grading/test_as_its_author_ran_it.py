"""The main file, the folder that several notebooks share, and course files under other paths."""

import pytest

import grader
from grader.files.archives import zip_of
from tests.compat.notebooks import answer, cell, document, graded_cell, marked
from tests.helpers import assignment, judged, losses, notebook, statuses, write

LAB = document("from lab import *", graded_cell("assert double(2) == 4", "double"))
WRITES, READS = "open('rows.txt', 'w').write('3')", "rows = int(open('rows.txt').read())"
COUNTS = "@check(needs='count', points=1)\ndef count(student):\n    assert student.count == 2"


@pytest.mark.parametrize("named", [["ann"], ["ann/lab.py", "ann/lab.ipynb"]])
def test_the_notebook_that_the_assignment_names_runs_with_the_module_beside_it(tmp_path, named):
    lab = document("from lab import *", answer("twice = double(1)"), graded_cell("assert twice == 2"))
    write(tmp_path / "hw", {"lab.ipynb": lab, "lab.py": "def double(x):\n    ..."})
    own = {
        "lab.ipynb": lab,
        "lab.py": "twice = 0\ndef double(x):\n    return 2 * x",
        "try.ipynb": notebook("twice = 3"),
    }
    write(tmp_path / "ann", own)
    assert grader.grade(*(tmp_path / each for each in named), assignment=tmp_path / "hw").score == 1


def test_a_solved_copy_outranks_the_untouched_notebook_of_that_name(tmp_path):
    blank = document(answer("raise NotImplementedError"), graded_cell("assert x == 2"))
    write(
        tmp_path,
        {"hw/lab.ipynb": blank, "ann/lab.ipynb": blank, "ann/lab (1).ipynb": document(answer("x = 2"))},
    )
    assert grader.grade(tmp_path / "ann", assignment=tmp_path / "hw").score == 1


@pytest.mark.parametrize(("first", "second"), [("part2", "part10"), ("prepare", "analyse")])
def test_a_notebook_reads_what_an_earlier_one_writes(tmp_path, first, second):
    checks = f"""
    @check(needs="rows", file="{second}.ipynb", points=1)
    def rows(student):
        assert student.rows == 3

    @check(needs="done", file="{first}.ipynb", points=1)
    def done(student):
        assert student.done
    """
    write(
        tmp_path / "ann",
        {f"{first}.ipynb": notebook(WRITES, "done = True"), f"{second}.ipynb": notebook(READS)},
    )
    assert losses(grader.grade(tmp_path / "ann", assignment=assignment(tmp_path, checks))) == {}


def test_so_does_an_nbgrader_notebook_and_its_test(tmp_path):
    def notebooks(solved):
        test = graded_cell("assert rows == int(open('rows.txt').read()) == 3")
        return {"a.ipynb": document(WRITES), "b.ipynb": document(answer(solved(READS + "\n")), test)}

    write(tmp_path / "hw", notebooks(marked))
    write(tmp_path / "ann", notebooks(str) | {"rows.txt": "1"})
    assert grader.grade(tmp_path / "ann", assignment=tmp_path / "hw").score == 1


@pytest.mark.parametrize("own_root", ["0", "1"])
@pytest.mark.parametrize(
    "unpack",
    [
        "!{tool} -e '/content/drive/My Drive/hw/birds.zip' .",
        "!{tool} -e birds.zip .",
        "%%bash\npip install nothing && python -m zipfile -e /home/ann/birds.zip .",
        "import subprocess\nsubprocess.run([*tool.split(), '-e', '/kaggle/input/x/birds.zip', '.'])",
        "import zipfile\nzipfile.ZipFile('birds.zip').extractall()",
    ],
)
def test_a_course_file_is_found_under_any_folder(tmp_path, monkeypatch, unpack, own_root):
    monkeypatch.setenv("GRADER_OWN_ROOT", own_root)
    files = {"given/data/birds.zip": zip_of({"birds/heron": b"", "birds/swift": b""})}
    cells = ("tool = 'python -m zipfile'", unpack, "import os\ncount = len(os.listdir('birds'))")
    assert losses(judged(tmp_path, COUNTS, *cells, files=files)) == {}


def test_a_test_does_not_take_a_given_file_for_one_that_the_student_made(tmp_path):
    test = graded_cell("import os\nassert os.path.exists('rain.csv')")
    write(
        tmp_path,
        {"hw/hw.ipynb": document(answer(""), test), "hw/data/rain.csv": "1", "hw.ipynb": document("x = 1")},
    )
    assert statuses(grader.grade(tmp_path / "hw.ipynb", assignment=tmp_path / "hw")) == {"test": "failed"}


def test_a_cell_tagged_skip_execution_is_skipped(tmp_path):
    content = document("count = 2", cell("count = 3", tags=["skip-execution"]))
    path = write(tmp_path, {"hw.ipynb": content}) / "hw.ipynb"
    assert losses(grader.grade(path, assignment=assignment(tmp_path, COUNTS))) == {}


def test_an_unused_missing_package_in_a_module_holds_no_test(tmp_path):
    teachers = {
        "lab.ipynb": LAB,
        "lab.py": "def double(x):\n    ...",
        "assignment.toml": 'packages = ["absent"]',
    }
    write(tmp_path / "ann", {"lab.ipynb": LAB, "lab.py": "import absent\ndef double(x):\n    return x"})
    assert statuses(grader.grade(tmp_path / "ann", assignment=write(tmp_path / "hw", teachers))) == {
        "double": "failed"
    }
