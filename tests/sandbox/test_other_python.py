"""Student code on a course's own Python, which holds neither the grader nor any of its libraries."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers import ROOT, assignment, judged, losses, notebook, real_path, run, statuses, write

CHECKS = """
@check(needs="where", points=1)
def where(student):
    expect_same(student.where({1: (2, 3)}), [False, {1: (2, 3)}])

@check(needs="blocked", points=1)
def confined(student):
    expect_same(student.blocked, True)
"""
CODE = f"""
import importlib.util, os, posix
from IPython.display import display
def where(value): return importlib.util.find_spec("msgspec") is not None, value
try:
    posix.open({real_path(ROOT / "README.md")}, os.O_RDONLY)
except PermissionError:
    blocked = True
"""


def oldest_python():
    for name in ("python3.9", *Path.home().glob(".pyenv/versions/3.9*/bin/python")):
        if shutil.which(name) and not subprocess.run([name, "-c", ""], capture_output=True).returncode:
            return name
    return sys.executable


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([oldest_python(), "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.mark.parametrize("inside", ["", "bin/python"])
def test_student_code_runs_confined_on_a_bare_python(tmp_path, bare, inside):
    result = judged(tmp_path, CHECKS, CODE, python=bare / inside)
    assert (losses(result), result.errors, "numpy" in result.versions) == ({}, [], False)


def test_a_library_that_colab_has_and_that_python_lacks_is_no_fault_of_the_students(tmp_path, bare):
    result = judged(tmp_path, CHECKS, "import pandas\ndef where(value): return pandas.NA", python=bare)
    assert statuses(result)["where"] == "unscored"


def test_an_argument_that_python_cannot_build_is_no_fault_of_the_students(tmp_path, bare):
    checks = "@check(needs='f', points=1)\ndef f(student):\n    expect_same(student.f(np.ones(2)), 2)"
    assert statuses(judged(tmp_path, checks, "def f(x): return sum(x)", python=bare)) == {"f": "unscored"}


def test_something_that_is_not_python_is_refused(tmp_path):
    write(tmp_path, {"s.py": "x = 1"})
    done = run("s.py", "--assignment", "weather", "--python", tmp_path, cwd=tmp_path)
    assert (done.returncode, "neither a working Python" in done.stderr) == (2, True)


def wheel(folder, name, content=""):
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", content)
        archive.writestr(
            f"{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
        )
        archive.writestr(
            f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")


def test_requirements_are_installed_once_and_a_bundle_installs_them_too(tmp_path):
    for name in ("course_tools", "ipython", "ipykernel", "nbclient"):
        wheel(tmp_path, name, "ANSWER = 2")
    offline = {
        "UV_FIND_LINKS": tmp_path,
        "UV_OFFLINE": 1,
        "UV_NO_CONFIG": 1,
        "XDG_CACHE_HOME": tmp_path / "cache",
    }
    checks = "@check(needs='answer', points=1)\ndef answer(student):\n    expect_same(student.answer, 2)"
    folder = assignment(tmp_path, checks, 'requirements = ["course_tools==1.0"]')
    write(tmp_path, {"s.ipynb": notebook("from course_tools import ANSWER\nanswer = ANSWER")})
    first, second = (
        run("s.ipynb", "--assignment", folder, "--json", cwd=tmp_path, **offline) for _ in range(2)
    )
    assert (json.loads(first.stdout)["score"], json.loads(second.stdout)["versions"]["course_tools"]) == (
        1,
        "1.0",
    )
    assert ("Installing" in first.stderr, second.stderr) == (True, "")
    assert run("export", "classroom50", folder, cwd=tmp_path, **offline).returncode == 0
    command = [sys.executable, "-m", "grader.output.export.platforms", "install"]
    variables = {name: str(value) for name, value in offline.items()} | {
        "XDG_CACHE_HOME": str(tmp_path / "platform")
    }
    subprocess.run(command, cwd=tmp_path / "classroom50", env=variables, check=True)
    assert list((tmp_path / "platform/grader/environments").rglob("course_tools.py"))
    write(folder, {"assignment.toml": 'requirements = ["absent_package"]'})
    refused = run("s.ipynb", "--assignment", folder, cwd=tmp_path, **offline)
    assert (refused.returncode, "could not be installed" in refused.stderr) == (2, True)
