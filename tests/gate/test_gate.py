"""What the gate refuses, what it must let through, and which files deriving gives to students."""

import json

import pytest

import grader
from grader.assignment.catalogue import find
from grader.cli import main
from grader.derive.sources import gather
from grader.files.archives import zip_of
from grader.gate.gate import Gate
from grader.grading.options import Options
from grader.model.messages import text
from grader.model.result import CheckResult, Result
from tests.compat.notebooks import answer, cell, document, graded_cell, marked, question
from tests.helpers import assignment, ids, notebook, write
from tests.predictions.prediction_tasks import numbered, task

LINES = [
    "centred = values - values.mean()",
    "spread = np.sqrt((centred ** 2).mean())",
    "return centred / spread",
]
BODY = "".join(f"    {line}\n" for line in LINES)
SOLVED = f"def scale(values):\n    ### BEGIN SOLUTION\n{BODY}    ### END SOLUTION\n"
COPY = f"def scale(values):\n{BODY}"


def gate_of(folder, *cells, settings="", files=()):
    files = {"reference.ipynb": document(SOLVED, *cells), **dict(files)}
    return Gate(find(assignment(folder, "", settings, files)))


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("copy.py", COPY.replace(" - ", "-"), "copy.py, line 2"),
        ("copy.txt", COPY.encode("utf-16"), "copy.txt, line 2"),
        ("copy.ipynb", document("x = 1", COPY), "copy.ipynb, cell 2, line 2"),
        ("copy.html", COPY.replace("values", "<b>values</b>").replace("/ ", "&#47; "), "copy.html, line 2"),
        ("all.zip", zip_of({"a.py": COPY.encode()}), "all.zip/a.py, line 2"),
        ("old.bak", "### BEGIN SOLUTION\nx = 1\n### END SOLUTION", "old.bak, line 1"),
    ],
    ids=lambda each: each[:9],
)
def test_a_file_with_a_secret_is_refused_with_its_line(tmp_path, name, content, place):
    gate = gate_of(tmp_path)
    with pytest.raises(grader.GraderError, match=f"^{place} holds"):
        gate.released({name: content if isinstance(content, bytes) else content.encode()})


@pytest.mark.parametrize(
    ("cells", "settings", "content"),
    [
        ([], "", LINES[0]),
        ([cell(f"Start with `{LINES[0]}` and `{LINES[1]}`.", "markdown")], "", "\n".join(LINES[:2])),
        (["import helpers"], "", "\n".join(LINES[:2])),
        ([], f"not_secret = {json.dumps(LINES)}", COPY),
    ],
    ids=["one shared line", "told in the task", "given code", "allowed"],
)
def test_what_students_are_told_anyway_goes_out(tmp_path, cells, settings, content):
    files = {"helpers.py": content.encode()}
    gate = gate_of(tmp_path, *cells, settings=settings, files={"given/helpers.py": content})
    assert gate.released(files) == files


def test_a_whole_answer_outside_its_markers_is_refused(tmp_path, capsys):
    gate_of(tmp_path, COPY)
    assert main(["handout", str(tmp_path / "hw"), "--out", str(tmp_path / "out")]) == 2
    assert "hw.ipynb, cell 2, line 2 holds" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_secret_seed_is_refused(tmp_path):
    gate = gate_of(tmp_path)
    with pytest.raises(grader.GraderError, match="line 2 holds the secret seed"):
        gate.released({"notes.txt": f"Seed:\n{find(tmp_path / 'hw').secret_seed}".encode()})


def test_the_key_is_refused_and_a_sample_submission_is_not(tmp_path):
    labels = [0] * 28 + [1, 1]
    gate = Gate(find(task(tmp_path, labels, allowed=[0, 1])))
    assert gate.released({"sample.csv": numbered([0] * 30).encode()})
    with pytest.raises(grader.GraderError, match="line 2 holds rows of the answer key"):
        gate.released({"copy.csv": numbered(labels).replace(",", ";x;").encode()})


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("### BEGIN SOLUTON\nx = 1\n### END SOLUTON", 1),
        ("x = 1\n# begin solution\nx = 2\n# end solution", 2),
        ("### START CODE HERE ### (1 line)\nx = 1\n### END CODE HERE ###", 1),
        ("x = 1  # SOLUTION", 1),
        ("### BEGIN_HIDDEN_TESTS\nx = 1\n### END_HIDDEN_TESTS", 1),
        ("x = 1\n# Hidden tests start here\nx = 2", 2),
        (cell("**BEGIN SOLUTION**\nBecause.\n**END SOLUTION**", "markdown"), 1),
    ],
)
def test_a_false_marker_is_an_error(tmp_path, source, line):
    with pytest.raises(
        grader.GraderError, match=f"reference.ipynb, cell 2, line {line}: .* looks like a marker"
    ):
        gate_of(tmp_path, source).check_markers()


@pytest.mark.parametrize(
    "source",
    [
        "### START CODE HERE ###\n### BEGIN SOLUTION\nx = 1\n### END SOLUTION\n### END CODE HERE ###",
        "# YOUR CODE STARTS HERE\n\n# YOUR CODE ENDS HERE",
        "x = 1  # solution\n# Start from the solution of part 1.\ny = '# BEGIN SOLUTON'\n# end of the code",
        cell("## Solution\nWrite below `### START CODE HERE ###`. There are hidden tests.", "markdown"),
    ],
)
def test_a_remark_is_no_marker(tmp_path, source):
    assert gate_of(tmp_path, source).released({"a.txt": b"a"}) == {"a.txt": b"a"}


@pytest.mark.parametrize("command", ["handout", "verify"])
@pytest.mark.parametrize(
    "cells",
    [
        [answer(marked("x = 1\n")), graded_cell("### START HIDDEN TESTS\nassert x\n### END HIDDEN TESTS")],
        [answer(marked("x = 1\n")), graded_cell("### BEGIN HIDEN TESTS\nassert x\n### END HIDEN TESTS")],
        [answer(marked("x = 1\n")), "y = 2  # SOLUTION", graded_cell("assert x")],
        question("q", "x = 1  # SOLUTON", "x == 1"),
        question("q", "x = 1  # SOLUTION", "# HIDEN\nx == 1"),
    ],
)
def test_a_false_marker_is_an_error_in_other_tools_formats(tmp_path, monkeypatch, capsys, command, cells):
    monkeypatch.chdir(write(tmp_path, {"hw/hw.ipynb": document(*cells)}))
    assert main([command, "hw"]) == 2
    assert "hw.ipynb, cell" in (said := capsys.readouterr().err) and "marker" in said and ", line " in said


def test_with_a_template_only_the_markers_of_hidden_tests_count(tmp_path):
    hidden = "### BEGIN HIDDEN TESTS\nassert half(8) == 4\n### END HIDDEN TESTS"
    solved = f"def half(x):\n    ### SOLUTION\n    return x / 2\n    ### END SOLUTION\n{hidden}\n"
    write(tmp_path, {"solved.py": solved, "hw.py": "def half(x):\n    ### END SOLUTION\n    pass\n"})
    reference = gather(tmp_path / "solved.py", tmp_path / "hw.py", tmp_path / "hw", Options()).files[
        "reference/hw.py"
    ]
    assert "### BEGIN SOLUTION\n    return x / 2\n    ### END SOLUTION\n" + hidden in reference.decode()


def test_deriving_gives_students_only_what_given_code_reads(tmp_path):
    cells = [
        "import os, sqlite3\nfor day in (1, 2):\n    open(f'day{day}.txt').read()\nopen(f'images/{0}.png').read()",
        "# Read told.txt\ndef load(path):\n"
        + "".join(f"    {line}\n" for line in marked("return open(path).read()\n").split("\n")),
        marked("load('told.txt'), load('own.txt')\nopen('out' + '.txt', 'w').write('1')\n"),
        "load('out.txt'), load('passed.txt'), os.listdir()",
        "### BEGIN HIDDEN TESTS\nload('case.txt'), open('answers.txt').read()\n### END HIDDEN TESTS",
    ]
    given = ["day1.txt", "day2.txt", "images/0.png", "images/1.png", "passed.txt", "told.txt"]
    others = ["own.txt", "out.txt", "case.txt", "answers.txt", "day3.txt", "images/notes.txt"]
    solved = write(tmp_path / "solved", {"hw.ipynb": notebook(*cells)} | dict.fromkeys(given + others, "1"))
    assert sorted(gather(solved, None, tmp_path / "hw", Options()).files) == [
        *(f"given/{name}" for name in given),
        "given_when_grading/case.txt",
        "given_when_grading/own.txt",
        "reference/answers.txt",
        "reference/hw.ipynb",
    ]


def test_a_file_for_grading_reaches_runs_and_no_handout(tmp_path, capsys):
    checks = "@check(needs='load', points=1, hidden=True)\ndef load(student):\n    expect_same(student.load('case.txt'), 'seven')"
    files = {"reference.ipynb": notebook(SOLVED, "def load(path): return open(path).read()")}
    folder = assignment(
        tmp_path, checks, files=files | {"given_when_grading/case.txt": "seven", "given/a.txt": "a"}
    )
    assert grader.grade(folder / "reference.ipynb", assignment=folder).score == 1
    assert main(["handout", str(folder), "--out", str(tmp_path / "out")]) == 0
    assert sorted(path.name for path in (tmp_path / "out").rglob("*.txt")) == ["a.txt", "a.txt"]
    assert f"Wrote {tmp_path / 'out/a.txt'}\n" in capsys.readouterr().out


def test_a_class_is_graded_with_the_secret_withheld(tmp_path):
    checks = f"@check(needs='scale', points=1)\ndef scale(student):\n    raise Mistake('off', 'It is off.', {BODY!r})"
    folder = assignment(
        tmp_path,
        checks.replace("    raise", "    if student.scale(np.array([1.0, 3.0]))[0] != -1:\n        raise"),
        files={"reference.ipynb": notebook("import numpy as np", SOLVED)},
    )
    knows = COPY.replace("    return", "    centred = -centred\n    return")
    works = {
        "ann.ipynb": notebook("def scale(values): return values"),
        "bob.ipynb": notebook("import numpy as np", knows),
    }
    graded = grader.grade_class(
        write(tmp_path / "class", works),
        tmp_path / "out",
        assignment=folder,
        jobs=1,
        limits={"search_seconds": 0},
    )
    pages = {name: (tmp_path / f"out/students/{name}.html").read_text("utf-8") for name in ("ann", "bob")}
    assert [(each.score, each.final) for each in graded] == [(0, True)] * 2
    assert ("It is off." in pages["ann"], "np.sqrt" in pages["ann"]) == (True, False)
    assert ["feedback_withheld" in ids(each.flags) for each in graded] == [True, False]
    assert pages["bob"].count("np.sqrt") == 2


def test_a_right_value_is_shown_only_to_those_who_have_it(tmp_path):
    write(tmp_path, {"s.py": marked("total = 723.5031 / 2\n") + "\nprint(total)"})
    assert main(["new", str(tmp_path / "hw"), "--from", str(tmp_path / "s.py")]) == 0
    gate = Gate(find(tmp_path / "hw"))

    def shown(status, own=b""):
        other = CheckResult(id="other", status="failed", text=text("It gives {got}.", got=361.75155))
        result = Result(
            student="ann", assignment="hw", checks=[CheckResult(id="total", status=status), other]
        )
        return gate.screened(result, lambda: {"hw.py": own}).checks[1].message

    assert shown("failed") == "It gives …."
    assert shown("passed") == shown("failed", b"x = 361.752") == "It gives 361.752."
    with pytest.raises(grader.GraderError, match="line 1 holds the right value of total"):
        gate.released({"cases.json": b"[361.75155]"})
