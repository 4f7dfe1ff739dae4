"""The workflows' shell steps run here as a runner would run them, with the composite action's put in its place."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.helpers import PREDICT, ROOT, environment, linear, notebook, run, write

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def generate(repository, kind, action="school/grader@v1"):
    assert run("export", "workflow", kind, "--action", action, cwd=repository).returncode == 0
    return yaml.safe_load((repository / ".github/workflows/grade.yml").read_text())


def run_steps(steps, repository, context):
    def filled(mapping):
        return {
            key: re.sub(r"\$\{\{ (.+?) \}\}", lambda name: context.get(name[1], ""), value)
            for key, value in mapping.items()
        }

    for step in steps:
        if step.get("uses") == "school/grader@v1":
            run_steps(
                ACTION["runs"]["steps"],
                repository,
                {f"inputs.{key}": value for key, value in filled(step["with"]).items()},
            )
        elif "run" in step:
            assert "${{" not in step["run"]
            temp = write(repository.parent / "temp", {"output": ""})
            variables = environment(
                PATH=f"{Path(sys.executable).parent}:{os.defpath}",
                RUNNER_TEMP=temp,
                GITHUB_OUTPUT=temp / "output",
                GITHUB_STEP_SUMMARY=temp / "summary.md",
                GITHUB_ACTION_PATH=ROOT,
                # The install step builds the package and changes nothing.
                **dict.fromkeys(("PIP_DRY_RUN", "PIP_NO_DEPS", "PIP_NO_INDEX"), "1"),
                PIP_NO_BUILD_ISOLATION="0",
            )
            subprocess.run(
                ["bash", "-eo", "pipefail", "-c", step["run"]],
                cwd=repository,
                env=variables | filled(step.get("env", {})),
                check=True,
            )
            for line in (temp / "output").read_text().splitlines():
                context[f"steps.{step['id']}.outputs.{line.partition('=')[0]}"] = line.partition("=")[2]


def test_the_class_workflow_grades_with_an_encrypted_key(tmp_path, data, monkeypatch):
    monkeypatch.setenv("GNUPGHOME", str(tmp_path))
    files = {f"data/{name}": (data / name).read_bytes() for name in ("train.csv", "test.csv")}
    repository = write(
        tmp_path / "repo",
        files | {"submissions/ann.ipynb": notebook(PREDICT), "roster.csv": "ann\nbob", "pip.py": "1 / 0"},
    )
    encrypt = [
        "gpg",
        "--batch",
        "--passphrase",
        "open sesame",
        "--output",
        "data/answers.csv.gpg",
        "--symmetric",
    ]
    subprocess.run([*encrypt, data / "answers.csv"], cwd=repository, check=True)
    steps = generate(repository, "class")["jobs"]["grade"]["steps"]
    run_steps(steps, repository, {"secrets.ANSWERS_PASSPHRASE": "open sesame"})
    assert [
        json.loads((repository / f"grades/results/{name}.json").read_text())["score"]
        for name in ("ann", "bob")
    ] == [5, 0]
    assert ((repository / "grades/junit.xml").exists(), list(repository.rglob("answers.csv"))) == (True, [])
    assert (repository / steps[-1]["with"]["path"]).is_file()


def test_the_student_workflow_needs_no_key_and_no_copy_of_this_repository(tmp_path):
    repository = write(tmp_path / "repo", {"week 2/hw.ipynb": linear()})
    run_steps(generate(repository, "student")["jobs"]["check"]["steps"], repository, {})
    assert "school/grader" not in (repository / ".github/workflows/grade.yml").read_text()
    assert "Score: 10/10" in (tmp_path / "temp/summary.md").read_text("utf-8")
    assert (repository / "feedback.html").exists()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
@pytest.mark.parametrize("kind", ["class", "student"])
def test_actionlint_accepts_the_workflow_and_its_use_of_the_action(tmp_path, kind):
    generate(
        write(tmp_path, {"grader-action/action.yml": (ROOT / "action.yml").read_bytes(), ".git/HEAD": ""}),
        kind,
        "./grader-action",
    )
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_workflow_that_is_there_is_not_overwritten(tmp_path):
    path = write(tmp_path, {"grade.yml": "name: mine"}) / "grade.yml"
    assert "is there already" in run("export", "workflow", "class", "--out", path).stderr
    assert path.read_text() == "name: mine"
