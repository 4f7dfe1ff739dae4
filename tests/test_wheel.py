import json
import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.helpers import LINEAR, PREDICT, ROOT, notebook, run, write


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site-packages")
    return folder / "site-packages"


def grade(installed, *arguments):
    command = [sys.executable, "-m", "grader", *map(str, arguments)]
    return subprocess.run(
        command, cwd=installed.parent, env=os.environ | {"PYTHONPATH": str(installed)}, stdout=subprocess.PIPE
    ).stdout


def test_the_wheel_claims_one_name_and_holds_no_solution(installed):
    assert {path.name.partition("-")[0] for path in installed.iterdir()} == {"grader"}
    assert not any(
        b"(predictions - y_batch)" in path.read_bytes() for path in installed.rglob("*.*") if path.is_file()
    )


def test_the_reference_gets_full_marks_from_the_wheel(installed):
    assert json.loads(grade(installed, LINEAR.path, "--json"))["score"] == 10
    grade(installed, "handout", "weather", "--lang", "ru")
    assert "Температура" in (installed.parent / "handout/weather.ipynb").read_text("utf-8")


def test_the_wheel_holds_every_file_of_the_built_in_assignments(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}

    assert files(installed / "grader/builtin") == files(ROOT / "assignments")


def test_student_code_cannot_read_the_installed_checks(installed, data):
    checks = installed / "grader/builtin/linear_models/checks.py"
    write(installed.parent, {"s.ipynb": notebook(f"open({str(checks)!r})", PREDICT)})
    record = json.loads(grade(installed, "s.ipynb", "--data", data, "--json"))
    assert (record["score"], [error["message"][:15] for error in record["errors"]]) == (
        5,
        ["PermissionError"],
    )


def test_a_handout_installs_its_own_self_check(tmp_path):
    assert run("new", "exercises", cwd=tmp_path).returncode == 0
    assert run("handout", "exercises", cwd=tmp_path).returncode == 0
    handout = tmp_path / "handout"
    install, *check = json.loads((handout / "exercises.ipynb").read_bytes())["cells"][-1]["source"]
    options = ["--no-deps", "--no-index", "--no-compile", "--target", str(tmp_path / "site")]
    subprocess.run([sys.executable, "-m", *install.lstrip("%").split(), *options], cwd=handout, check=True)
    assert not [*(tmp_path / "site").rglob("builtin"), *(tmp_path / "site").rglob("*.ipynb")]
    script = (
        "import IPython; shell = IPython.InteractiveShell.instance()\n"
        f"shell.run_cell({''.join(check)!r} + '; print(grader.__file__)', store_history=True)"
    )
    variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    shown = subprocess.check_output([sys.executable, "-c", script], cwd=handout, env=variables, text=True)
    assert ("Score: 0/" in shown, str(tmp_path / "site") in shown) == (True, True)
