import subprocess
import sys
from xml.etree import ElementTree

from tests.helpers import assignment, environment, notebook, write

CHECKS = """
from grader import check

@check(needs="double", points=1)
def double(student):
    assert student.double(2) == 4, "Twice 2 is 4."

@check(needs="half", points=1)
def half(student):
    assert student.half(2) == 1
"""
RIGHT = "def double(x):\n    return 2 * x\ndef half(x):\n    return x / 2"
WRONG = RIGHT.replace("2 * x", "x")


def outcomes(folder, *arguments):
    """Run pytest, and return its exit status, its output and each test's outcome."""
    command = [sys.executable, "-m", "pytest", "-p", "grader.pytest_plugin", "--junitxml=r.xml", *arguments]
    variables = environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    cases = ElementTree.parse(folder / "r.xml").iter("testcase")
    found = {case.get("name"): "".join(each.tag for each in case) or "passed" for case in cases}
    return done.returncode, done.stdout + done.stderr, found


def homework(folder, solution):
    files = {"reference.ipynb": notebook(solution)}
    write(folder, {"anna.ipynb": notebook(WRONG), "test_own.py": "def test_own(): assert 1"})
    return "--assignment=" + str(assignment(folder, CHECKS, "[manual]\nessay = 2", files))


def test_each_check_is_a_test_with_our_explanation(tmp_path):
    status, shown, found = outcomes(tmp_path, homework(tmp_path, RIGHT), "--submission", "anna.ipynb")
    assert (status, found) == (1, {"double": "failure", "half": "passed", "essay": "skipped"})
    assert "0/1: Twice 2 is 4." in shown


def test_the_reference_is_tested_and_the_usual_options_work(tmp_path):
    named = homework(tmp_path, WRONG)
    assert outcomes(tmp_path, named, "-x")[2] == {"double": "failure"}
    assert outcomes(tmp_path, named, "-k", "half")[::2] == (0, {"half": "passed"})


def test_it_does_nothing_unless_asked_and_names_bad_input(tmp_path):
    homework(tmp_path, RIGHT)
    assert outcomes(tmp_path)[2] == {"test_own": "passed"}
    status, shown, _ = outcomes(tmp_path, "--submission", "absent.ipynb")
    assert (status, "absent.ipynb" in shown, "Traceback" in shown) == (4, True, False)
