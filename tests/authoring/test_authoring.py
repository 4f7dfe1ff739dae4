import json
import re

import nbformat
import pytest

import grader
from grader.assignment.catalogue import built_in, find
from grader.authoring.handout import make_handout
from grader.authoring.solution import Solution
from grader.model.messages import LANGUAGES, Translator
from tests.helpers import ROOT, WITH_TORCH, append, check, follow_tutorial, graded, notebook, run, write

HIDDEN = '''
from grader import Mistake, as_array, check
from .secrets import WORD
@check(needs="standardise")
def constant_input(student, rng):
    """TITLE_OF_HIDDEN"""
    as_array(student.standardise(rng.normal(size=3) + 424242))
    if hasattr(student.standardise, "is_students"):
        raise Mistake("secret", WORD)
'''


@pytest.fixture
def starter(tmp_path):
    assert run("new", tmp_path / "hw").returncode == 0
    return tmp_path / "hw"


def test_the_tutorial_works_as_written(tmp_path):
    assert "Score: 10/10" in follow_tutorial(ROOT / "docs/tutorial.md", tmp_path)
    assert "not_centred" in (tmp_path / "grades/index.html").read_text("utf-8")


@pytest.mark.parametrize("name", [each.name for each in built_in() if each.name not in WITH_TORCH])
def test_each_built_in_assignment_without_torch_verifies(name):
    done = run("verify", name, "--seeds", 2)
    assert (done.returncode, done.stdout.count("✓")) == (0, 4), done.stdout


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("assignment", built_in(), ids=lambda each: each.name)
def test_the_shipped_handouts_are_current(assignment, language):
    name = "handout.ipynb" if language == "en" else f"handout.{language}.ipynb"
    (fresh,) = make_handout(
        assignment, Solution(assignment), Translator(language, [assignment.folder])
    ).values()
    assert fresh == (assignment.folder / name).read_bytes(), (
        f"run: grade handout {assignment.name} --lang {language} --out {assignment.folder / name}"
    )
    assert b"SOLUTION" not in fresh
    nbformat.validate(nbformat.reads(fresh.decode(), 4))


def test_verify_lists_the_mutants_that_a_weak_check_lets_through(starter):
    weak = "from grader import as_array, check\nimport numpy as np\n@check(needs='standardise')\ndef standardise(student, rng):\n    as_array(student.standardise(np.arange(3)))"
    done = run("verify", write(starter, {"checks.py": weak}), "--seeds", 1)
    assert done.returncode == 1
    assert "still gets full marks as: return ((values + values.mean())) / values.std()" in done.stdout
    assert "variance (values.var()): is named None" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Make the check stronger")


@pytest.mark.parametrize("out", ["reference.ipynb", "given"])
def test_a_handout_is_not_written_over_the_assignment(starter, out):
    done = run("handout", starter, "--out", starter / out)
    assert (done.returncode, "over the assignment itself" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1", "no ### BEGIN"),
        ("### BEGIN SOLUTION\nx = 1", "pair up"),
        ("x = [\n### BEGIN SOLUTION\n1\n### END SOLUTION\n]", "whole statements"),
    ],
)
def test_a_handout_that_would_leak_or_not_compile_is_refused(starter, source, cause):
    write(starter, {"reference.ipynb": notebook(source)})
    with pytest.raises(grader.GraderError, match=cause):
        make_handout(find(starter), Solution(find(starter)), Translator())


def test_hidden_checks_reach_students_in_no_form(starter, tmp_path):
    append(starter / "assignment.toml", "[hidden_checks]\nconstant_input = 3")
    write(starter, {"hidden_checks.py": HIDDEN, "secrets.py": "WORD = 'MESSAGE_OF_HIDDEN'"})
    right = starter / "submissions/right.ipynb"
    marked = nbformat.read(right, 4)
    marked.cells.append(nbformat.v4.new_code_cell("standardise.is_students = True"))
    nbformat.write(marked, right)
    run("handout", starter, "--out", tmp_path / "out")
    teachers = run(
        right,
        "--assignment",
        starter,
        "--html",
        tmp_path / "out/page.html",
        "--junit",
        tmp_path / "out/junit.xml",
    )
    students = run(right, "--assignment", tmp_path / "out/hw")
    everything = teachers.stdout + "".join(
        path.read_text("utf-8") for path in (tmp_path / "out").rglob("*.*") if path.suffix != ".whl"
    )
    assert not re.search("_OF_HIDDEN|42424", everything)
    assert re.search(r"✗ hidden +0/3", teachers.stdout)
    assert (students.returncode, "2/5, with 3 not graded yet" in students.stdout) == (0, True)
    assert check(grader.grade(right, assignment=starter), "constant_input").message == "MESSAGE_OF_HIDDEN"


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ("title = 'x'\n[checks\n", "line 2"),
        ("title = 'x'\n\ntitel = 'y'\n[checks]\na = 1", "line 3"),
        ("[checks]\na = 1\nb = 'two'", "line 3"),
        ("[checks]\na = 1\n[limits]\nmemory_mb = -1", "line 4"),
        ("[checks]\na = 1\n[late]\ndue = 2027-01-01T10:00:00", "line 3: due needs a time zone"),
    ],
)
def test_a_mistake_in_the_settings_names_its_line(tmp_path, settings, place):
    with pytest.raises(grader.GraderError, match=f"assignment.toml.*{place}"):
        assert find(write(tmp_path, {"assignment.toml": settings})).settings


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("centred = values - values.mean()", "centred = 1 / 0", r"checks.py, line 13: ZeroDivisionError"),
        ("import numpy as np", "import numpy as", r"checks.py, line 3: SyntaxError"),
        (
            "def standardise",
            "def other_name",
            r"assignment.toml, line 5: checks.py has no check called standardise",
        ),
    ],
)
def test_a_crash_in_a_check_is_unscored_and_names_its_line(starter, old, new, place):
    write(starter, {"checks.py": (starter / "checks.py").read_text().replace(old, new)})
    done = run(starter / "submissions/right.ipynb", "--assignment", starter, "--json")
    verdict = json.loads(done.stdout)["checks"][0]
    assert (done.returncode, verdict["status"], place in verdict["message"]) == (2, "unscored", True)


def test_an_assignment_can_grade_a_regression_table(tmp_path):
    settings = """
    [checks]
    form = 0
    error = 4
    [predictions]
    id_column = "day"
    target_column = "t"
    format_check = "form"
    score_check = "error"
    metric = "rmse"
    scale = [[1, 4], [3, 2]]
    [files.test]
    names = ["days.csv"]
    """
    folder = write(
        tmp_path / "hw",
        {
            "assignment.toml": settings,
            "data/days.csv": "day\nmon\ntue",
            "data/answers.csv": "day,t\nmon,1.5\ntue,-2",
        },
    )
    result = graded(tmp_path, "day;t\nTUE;0\nmon;3,5", "s.csv", assignment=folder)
    assert (result.score, result.metrics) == (2, {"rmse": 2})


def test_new_overwrites_nothing_and_list_shows_the_built_in_assignments(starter):
    assert run("new", starter).returncode == 2
    assert [line.split()[0] for line in run("list").stdout.splitlines()] == [
        "autoencoders",
        "conv_nets",
        "explainability",
        "game_of_thrones",
        "linear_models",
        "segmentation",
        "weather",
    ]


def test_a_solution_cell_with_no_markers_is_not_handed_out(starter):
    reference = nbformat.read(starter / "reference.ipynb", 4)
    answer = {"metadata": {"nbgrader": {"solution": True}}}
    reference.cells += [
        nbformat.v4.new_code_cell("first = 'SECRET'\nsecond = 'SECRET'", **answer),
        nbformat.v4.new_markdown_cell("The SECRET proof.", **answer),
        nbformat.v4.new_markdown_cell("Explain.\n=== BEGIN MARK SCHEME ===\nSECRET\n=== END MARK SCHEME ==="),
    ]
    nbformat.write(reference, starter / "reference.ipynb")
    assignment = find(starter)
    (handout,) = make_handout(assignment, Solution(assignment), Translator()).values()
    assert [cell.source for cell in nbformat.reads(handout.decode(), 4).cells[-5:-2]] == [
        "# Your code here\nraise NotImplementedError",
        "Your answer here",
        "Explain.",
    ]
