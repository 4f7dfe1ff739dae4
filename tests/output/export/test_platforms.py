import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from grader.assignment.catalogue import find
from tests.helpers import PREDICT, linear, notebook, real_path, run, write

PLATFORM = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
CLASSROOM = {
    "CLASSROOM": "ml",
    "ASSIGNMENT": "hw2",
    "OWNER": "ann",
    "ASSIGNMENT_TYPE": "individual",
    "SUBMISSION_TAG": "submit/1",
    "COMMIT_URL": "c",
    "RELEASE_URL": "r",
}
PARTLY = {"hw.ipynb": linear(("2 * self.l2_coef", "self.l2_coef"))}


def on_gradescope(root, files, *arguments, **variables):
    assert run("export", "gradescope", *arguments, cwd=root).returncode == 0
    with zipfile.ZipFile(root / "gradescope.zip") as bundle:
        assert all(
            bundle.getinfo(name).external_attr >> 16 & 0o111 for name in ("setup.sh", "run_autograder")
        )
        bundle.extractall(root / "source")
    Path(shutil.copy(root / "source/run_autograder", root)).chmod(0o755)
    write(root / "submission", files)
    # Where setup.sh would have put one.
    (root / "venv").symlink_to(sys.prefix)
    status = subprocess.run(["./run_autograder"], cwd=root, env=PLATFORM | variables).returncode
    return (
        json.loads((root / "results/results.json").read_text())
        if status == 0
        else list((root / "results").iterdir())
    )


def on_classroom50(root, files, *arguments):
    assert run("export", "classroom50", *arguments, cwd=root).returncode == 0
    subprocess.run(
        [sys.executable, root / "classroom50/autograder.py"],
        cwd=write(root / "checkout", files),
        env=PLATFORM | CLASSROOM,
        check=True,
    )
    return json.loads((root / "checkout/result.json").read_text())


def test_gradescope_gets_its_documented_fields(tmp_path):
    results = on_gradescope(tmp_path, PARTLY, "linear_models")
    assert results.keys() == {"score", "output", "output_format", "tests", "leaderboard"}
    assert (results["score"], results["output_format"]) == (8, "text")
    last = results["tests"][-1]
    assert "L2 term is half" in last.pop("output")
    assert last == {
        "name": "elastic_get_grad",
        "score": 0,
        "max_score": 2,
        "status": "failed",
        "output_format": "text",
        "visibility": "visible",
    }


def test_gradescope_scores_with_a_key_that_the_notebook_cannot_read(tmp_path, data):
    spoil_if_readable = f"import os, posix; posix.open({real_path(tmp_path / 'source/data/answers.csv')}, 0); os.remove('new_submission.csv')"
    results = on_gradescope(
        tmp_path, {"hw.ipynb": notebook(PREDICT, spoil_if_readable)}, "game_of_thrones", "--data", data
    )
    assert (results["score"], results["leaderboard"][0]["order"]) == (5, "desc")


def test_on_gradescope_what_cannot_be_scored_is_an_error_and_not_a_zero(tmp_path):
    assert on_gradescope(tmp_path, {"hw.ipynb": notebook(PREDICT)}, "game_of_thrones") == []


def test_classroom50_gets_its_schema_whatever_is_in_the_checkout(tmp_path):
    result = on_classroom50(
        tmp_path,
        PARTLY | {"grader/__init__.py": "1 / 0", "numpy.py": "1 / 0", "result.json": "forged"},
        "linear_models",
    )
    assert "L2 term is half" in (tmp_path / "checkout/release-body.md").read_text("utf-8")
    assert json.loads((tmp_path / "classroom50/bundle.json").read_text())["limits"] == {
        "submission_seconds": 420
    }
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", result.pop("datetime"))
    assert all(
        type(test["score"]) is type(test["max-score"]) is int and test["test-name"]
        for test in result.pop("tests")
    )
    assert result == {
        "schema": "classroom50/result/v1",
        "classroom": "ml",
        "assignment": "hw2",
        "assignment_type": "individual",
        "owner": "ann",
        "submission": "submit/1",
        "commit": "c",
        "release": "r",
        "review": "c",
        "score": 8,
        "max-score": 10,
    }


def test_a_public_bundle_refuses_a_key_and_shows_what_it_cannot_grade(tmp_path, data):
    refused = run("export", "classroom50", "game_of_thrones", "--data", data, cwd=tmp_path)
    assert (refused.returncode, list(tmp_path.iterdir())) == (2, [])
    result = on_classroom50(
        tmp_path, {"hw.ipynb": notebook(PREDICT)}, "game_of_thrones", "--data", data, "--public-only"
    )
    assert (result["max-score"], result["tests"][1]["test-name"]) == (0, "test_accuracy (not graded yet)")
    assert list(tmp_path.rglob("answers.csv")) == []


@pytest.mark.parametrize(("option", "status"), [([], 2), (["--public-only"], 0)])
def test_a_public_bundle_never_holds_a_hidden_check(tmp_path, option, status):
    write(
        tmp_path / "hw",
        {"assignment.toml": "[hidden_checks]\na = 1", "hidden_checks.py": "", "checks.py": ""},
    )
    assert run("export", "classroom50", "hw", *option, cwd=tmp_path).returncode == status
    assert list((tmp_path / "classroom50").rglob("hidden_checks.py")) == []


def test_gradescope_applies_the_late_rule_after_an_extension_and_closes_earlier_results(tmp_path):
    settings = shutil.copytree(find("linear_models").folder, tmp_path / "hw") / "assignment.toml"
    settings.write_text(settings.read_text() + "[late]\ndue = 2027-01-10T12:00:00Z\npenalty_per_day = 0.5\n")
    metadata = {
        "created_at": "2027-01-12T14:22:32.365935-07:00",
        "assignment": {"due_date": "2027-01-10T12:00:00.000000-07:00"},
        "users": [{"assignment": {"due_date": "2027-01-12T12:00:00.000000-07:00"}}],
    }
    write(tmp_path, {"submission_metadata.json": json.dumps(metadata)})
    assert on_gradescope(tmp_path, PARTLY, "hw")["score"] == 4
    assert (tmp_path / "submission_metadata.json").stat().st_mode & 0o077 == 0


def test_a_classroom50_bundle_past_its_size_is_refused(tmp_path):
    shutil.copytree(find("linear_models").folder, tmp_path / "hw")
    write(tmp_path, {"hw/given/weights.bin": os.urandom(11 << 20)})
    done = run("export", "classroom50", "hw", cwd=tmp_path)
    assert (done.returncode, "weights.bin" in done.stderr) == (2, True)
