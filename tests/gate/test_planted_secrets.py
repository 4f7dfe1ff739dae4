"""A unique word and a unique number in each secret place reach nothing that is meant for students."""

import base64
import json
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from grader.cli import main
from grader.derive import trust
from tests.compat.notebooks import answer, cell, document, graded_cell, nbgrader_cell, question
from tests.helpers import ROOT, write

PLACES = ["solution", "hidden", "comment", "output", "attachment", "backup", "written", "key"]
RANDOM = random.Random(25)
WORD = {place: "".join(RANDOM.choices("bcdfghjklmnpqrstvwxz", k=12)) for place in PLACES}
NUMBER = {place: int("".join(RANDOM.sample("123456789", 7))) for place in PLACES}
BOTH = {place: f"{WORD[place]} {NUMBER[place]}" for place in PLACES}

GIVEN = "RATE = int(open('rate.txt').read())"
# Only a run shows which file this writes.
SOLVED = f"""def size(word, n):
    # BEGIN SOLUTION
    # {BOTH["comment"]}
    unused = ({WORD["solution"]!r}, {NUMBER["solution"]})
    return len(word) * RATE + n
    # END SOLUTION
# BEGIN SOLUTION
name = 'saved' + '.txt'
open(name, 'w').write({BOTH["written"]!r})
# END SOLUTION"""
PUBLIC = "assert size('ab', 1) == 7 and open('saved.txt').read()"
HIDDEN = f"assert size({WORD['hidden']!r}, {NUMBER['hidden']}) == 36 + {NUMBER['hidden']} and open('key.txt').read()"
TESTS = f"{PUBLIC}\n### BEGIN HIDDEN TESTS\n{HIDDEN}\n### END HIDDEN TESTS"
PICTURE = {"attachments": {"plot.png": {"text/plain": BOTH["attachment"]}}}
PROOF = "![](attachment:plot.png)"
MARKED_PROOF = cell(f"Why?\n=== BEGIN SOLUTION ===\n{PROOF}\n=== END SOLUTION ===", "markdown") | PICTURE
OUTPUT = cell("print(RATE)", output=BOTH["output"])
BESIDE = {
    "rate.txt": "3",
    "saved.txt": BOTH["written"],
    "key.txt": BOTH["key"],
    "hw.ipynb.bak": document(f"{SOLVED}\n# {BOTH['backup']}"),
    "hw.html": f"<pre>{SOLVED}\n{BOTH['backup']}</pre>",
}
OWN_NOTEBOOK = document(GIVEN, SOLVED, OUTPUT, MARKED_PROOF, TESTS)
# The second is wrong only where a hidden test looks, and says all that it is given.
STUDENTS = {
    "ann.ipynb": document(GIVEN, answer("def size(word, n):\n    return len(word)")),
    "bob.ipynb": document(
        GIVEN, answer("def size(word, n):\n    assert n < 1000, (word, n)\n    return len(word) * RATE + n")
    ),
}
CHECK = "from grader import *\n@check(needs='size', points=1)\ndef {}(student, reference):\n    expect_same(student.size({}), reference.size({}))\n"


def own_checks():
    hidden = f"{WORD['hidden']!r}, {NUMBER['hidden']}"
    rows = [f"{index},{NUMBER['key'] + index}" for index in range(3)]
    settings = """
    [checks]
    form = 1
    error = 1
    [predictions]
    id_column = "id"
    target_column = "y"
    format_check = "form"
    score_check = "error"
    metric = "rmse"
    scale = [[1, 1]]
    [files.test]
    names = ["test.csv"]
    """
    files = {
        "assignment.toml": settings,
        "reference.ipynb": OWN_NOTEBOOK,
        "checks.py": CHECK.format("size", "'ab', 1", "'ab', 1"),
        "hidden_checks.py": CHECK.format("far", hidden, hidden),
        "given/rate.txt": "3",
        "data/test.csv": "id\n0\n1\n2",
        "data/answers.csv": "\n".join(["id,y", *rows]),
    }
    write_hw(BESIDE | files)


def derived():
    write_hw(BESIDE | {"hw.ipynb": OWN_NOTEBOOK}, "solved")
    assert main(["new", "hw", "--from", "solved"]) == 0


def nbgrader():
    proof = nbgrader_cell(PROOF, "why", "markdown", solution=True) | PICTURE
    write_hw(BESIDE | {"hw.ipynb": document(GIVEN, answer(SOLVED), OUTPUT, proof, graded_cell(TESTS))})


def otter():
    cells = question("q1", SOLVED, PUBLIC, f"# HIDDEN\n{HIDDEN}")
    proof = question("q2", cell(PROOF, "markdown") | PICTURE, settings="manual: true")
    write_hw(BESIDE | {"hw.ipynb": document(GIVEN, *cells, OUTPUT, *proof)})


def write_hw(files, name="hw"):
    write(Path(name), files)


def found_in(folder):
    """The places whose word or number is in some file, as text or in an encoded array."""
    texts = {str(path): path.read_text("utf-8", "ignore") for path in folder.rglob("*") if path.is_file()}
    assert texts
    for name, text in texts.items():
        for data, dtype in re.findall(r'"array":\["([^"]*)","([^"]+)"', text):
            texts[name] += str(np.frombuffer(base64.b64decode(data), dtype).tolist())
    return {
        (place, name)
        for place in PLACES
        for name, text in texts.items()
        if WORD[place] in text or str(NUMBER[place]) in text
    }


@pytest.mark.parametrize("make", [own_checks, derived, nbgrader, otter])
def test_no_secret_reaches_students(make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trust, "MOST_MUTANTS", 0)
    monkeypatch.setattr(trust, "FEWEST_FOR_A_TASK", 0)
    make()
    write(tmp_path / "class", STUDENTS)
    for command in (
        "handout hw --out out/handout",
        "export classroom50 hw --public-only --out out/bundle",
        "class --assignment hw --out grades --jobs 1 --limit search_seconds=0 --junit out/junit.xml",
        "export csv grades --columns student,comment --out out/comments.csv",
    ):
        assert main(command.split()) == 0, command
    shutil.copytree("grades/students", "out/pages")
    assert found_in(tmp_path / "out") == set()
    assert (tmp_path / "out/handout/rate.txt").is_file()
    checks = json.loads((tmp_path / "grades/results/ann.json").read_text())["checks"]
    assert "failed" in [check["status"] for check in checks]


def test_no_secret_reaches_the_handout_of_a_built_in_assignment(tmp_path):
    reference = json.loads((ROOT / "reference_solutions/weather.ipynb").read_text("utf-8"))
    reference["cells"] += json.loads(OWN_NOTEBOOK)["cells"]
    write(tmp_path / "solved", BESIDE | {"hw.ipynb": json.dumps(reference)})
    assert (
        main(["handout", "weather", "--reference", str(tmp_path / "solved"), "--out", str(tmp_path / "out")])
        == 0
    )
    assert found_in(tmp_path / "out") == set()
