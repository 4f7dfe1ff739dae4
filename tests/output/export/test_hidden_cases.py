"""Hidden cases of nbgrader and Otter tests are neither shown early nor dropped in silence."""

import json

import pytest

import grader
from grader.output.export.platforms import main
from tests.compat.notebooks import answer, cell, document, graded_cell, marked, question
from tests.helpers import run, write
from tests.output.export.test_platforms import on_classroom50


def hidden(code):
    return f"### BEGIN HIDDEN TESTS\n{code}\n### END HIDDEN TESTS"


NBGRADER = document(
    answer(marked("n = 6\n")),
    graded_cell(hidden("assert n == 6") + "\nassert n > 0", "mixed", 2),
    graded_cell(hidden("assert n % 2 == 0"), "secret"),
    graded_cell("assert n < 10", "open"),
)
OTTER = document(
    cell("# ASSIGNMENT CONFIG\ngenerate: {score_threshold: 0.9}", "raw"),
    *question("mixed", "n = 6 # SOLUTION", "n > 0", "# HIDDEN\nn == 6", settings="points: 3"),
    *question("open", "pass", "n < 10"),
)


@pytest.mark.parametrize("teachers", [NBGRADER, OTTER], ids=["nbgrader", "otter"])
def test_gradescope_shows_the_same_whether_hidden_cases_pass_or_fail(tmp_path, monkeypatch, teachers):
    write(tmp_path, {"hw/hw.ipynb": teachers})
    assert run("export", "gradescope", "hw", "--out", "bundle", cwd=tmp_path).returncode == 0
    monkeypatch.chdir(tmp_path / "bundle")
    scores, visible = {}, {}
    for n in (6, 5, -1):
        submission = write(tmp_path / f"work{n}", {"hw.ipynb": document(answer(f"n = {n}"))})
        assert main("gradescope", submission, tmp_path / "results.json") == 0
        results = json.loads((tmp_path / "results.json").read_text())
        scores[n] = results.pop("score")
        visible[n] = results | {"tests": [t for t in results["tests"] if t["visibility"] == "visible"]}
    assert scores[6] == 4 > scores[5]
    assert visible[6] == visible[5]
    assert "n > 0" in visible[-1]["tests"][0]["output"]
    assert not any("score" in test for test in visible[6]["tests"])


def test_classroom50_refuses_hidden_cases_or_gives_no_points_for_them(tmp_path):
    write(tmp_path, {"hw/hw.ipynb": NBGRADER})
    refused = run("export", "classroom50", "hw", cwd=tmp_path)
    assert (refused.returncode, "--public-only" in refused.stderr) == (2, True)
    result = on_classroom50(tmp_path, {"hw.ipynb": document(answer("n = 5"))}, "hw", "--public-only")
    assert [(test["test-name"], test["score"]) for test in result["tests"]] == [
        ("mixed (not graded yet)", 0),
        ("secret (not graded yet)", 0),
        ("open", 1),
    ]


def test_a_release_scores_only_what_its_public_part_settles(tmp_path):
    write(tmp_path, {"hw/hw.ipynb": NBGRADER, "ann.ipynb": document(answer("n = -1"))})
    run("handout", "hw", "--out", "release", cwd=tmp_path)
    # As nbgrader would release it, with no note of the hidden tests.
    release = json.loads((tmp_path / "release/hw.ipynb").read_text())
    write(tmp_path, {"theirs/hw.ipynb": json.dumps(release | {"metadata": {}})})
    for folder in ("release", "theirs"):
        result = grader.grade(tmp_path / "ann.ipynb", assignment=tmp_path / folder)
        assert ([each.status for each in result.checks], result.final) == (
            ["failed", "unscored", "passed"],
            False,
        )
