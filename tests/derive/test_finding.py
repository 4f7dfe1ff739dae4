"""Which tasks and calls are found in a solution, and how typed-in values and untouched blanks are judged."""

import pytest

import grader
from grader.derive.reading import MarkedSolution
from grader.derive.run import derive
from grader.files.notebooks import Cell
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from tests.helpers import notebook, statuses, write


def marked(code):
    """`#<` and `#>` stand for the markers."""
    return code.replace("#<", "### BEGIN SOLUTION").replace("#>", "### END SOLUTION")


def derived(folder, solved, blank=None):
    template = blank and write(folder / "blank", blank)
    return derive(folder / "hw", write(folder / "solved", solved), template, Options(), lambda doing: None)


def result_of(folder, files):
    work = write(folder / f"student{len(list(folder.iterdir()))}", files)
    return grader.grade(work, assignment=folder / "hw", limits={"search_seconds": 0})


def tasks_in(code):
    return MarkedSolution({"hw.py": [Cell(None, marked(code))]}, [], []).tasks


LOOP = "w = 1.0\nfor i in range(9):\n    # `gap`, `step`\n    #<\n    gap = w - 3\n    step = gap / 2\n    #>\n    w -= step\n"


@pytest.mark.parametrize(
    ("code", "tasks"),
    [
        (LOOP + "print(w)", {"w": False}),
        (LOOP + "print(gap)", {"gap": False}),
        ("for i in range(9):\n    # `found`\n    #<\n    found = i * i\n    #>", {"found": False}),
        (
            "#<\nstudent_id, _mean = len('ab'), 2**3\n#>\nprint(student_id, _mean)",
            {"student_id": False, "_mean": True},
        ),
        ("#<\nbest = 0\nbest += 4\n#>\nprint(best)", {"best": False}),
        ("#<\na = 'course/week1'\nb = 'week1'\nc = '3/4'\n#>\nprint(a, c)\nos.chdir(b)", {"c": True}),
        ("def mine():\n    #<\n    rate = 0.1\n    return rate, 5\n    #>", {"mine": True}),
    ],
)
def test_the_tasks_and_which_of_them_are_typed_in(code, tasks):
    assert {name: task.is_choice for name, task in tasks_in(code).items()} == tasks


NAMES = ["by_fixture", "by_parameter", "by_doctest", "by_table", "by_check"]
MODULE = "from factor import FACTOR\n" + "".join(
    f"def {name}(x):\n    {doc}\n    #<\n    return x * FACTOR + {number}\n    #>\n"
    for number, name in enumerate(NAMES)
    for doc in ["'''\n    >>> by_doctest(1.5)\n    5.0\n    '''" if name == "by_doctest" else "'A task.'"]
)
TESTS = """
import pytest
import steps

@pytest.mark.parametrize("x", [1.5, 2.5])
def test_one(x):
    assert steps.by_parameter(x) == 2 * x + 1

def test_two(number):
    assert steps.by_fixture(number) == 9

def whatever():
    steps.TABLE[0](3.5)
    steps.by_check(0.5)
"""
CONFTEST = "import sys, pytest\nsys.path.append('src')\n@pytest.fixture\ndef number():\n    return 4.5\n"


def test_calls_are_found_in_tests_doctests_and_tables_of_a_module_on_the_path(tmp_path):
    files = {"src/steps.py": marked(MODULE) + "TABLE = (by_table,)\n", "src/factor.py": "FACTOR = 2\n"}
    derived(tmp_path, files | {"tests/trial.py": TESTS, "conftest.py": CONFTEST})
    files["src/steps.py"] = files["src/steps.py"].replace("+ 3", "- 3")
    assert statuses(result_of(tmp_path, files)) == dict.fromkeys(NAMES, "passed") | {"by_table": "failed"}


def test_a_notebooks_own_test_runs_with_its_fixture(tmp_path):
    cells = [
        marked("def half(x):\n    #<\n    return x / 2\n    #>"),
        "import pytest\n@pytest.fixture\ndef three():\n    return 3.5\ndef test_half(three):\n    half(three)",
    ]
    assert derived(tmp_path, {"hw.ipynb": notebook(*cells)}).chosen["half"].cases


def test_a_notebook_gets_the_file_that_one_with_a_later_name_writes(tmp_path):
    cells = [marked("def half(x):\n    #<\n    return x / 2\n    #>"), "half(float(open('x.txt').read()))"]
    files = {"analyse.ipynb": notebook(*cells), "prepare.ipynb": notebook("open('x.txt', 'w').write('3.5')")}
    assert derived(tmp_path, files).chosen["half"].cases


def test_a_function_in_two_files_is_one_task_and_an_untouched_one_is_missing(tmp_path):
    def files(in_notebook, in_module):
        head = "def span(values):\n    "
        return {"hw.ipynb": notebook(head + in_notebook, "span([1.5, 4.0])"), "copy.py": head + in_module}

    right, wrong, blank = "return max(values) - min(values)", "return max(values)", "return width  # TODO"
    derived(tmp_path, files(right, right), files(blank, blank))
    expected = {(right, blank): "passed", (wrong, right): "passed", (blank, wrong): "failed"}
    for codes, status in (expected | {(blank, "return width"): "missing"}).items():
        assert statuses(result_of(tmp_path, files(*codes))) == {"span": status}, codes


def test_an_untouched_stub_of_a_hand_written_assignment_is_missing(tmp_path):
    stub = "def span(values):\n    # Your code here\n    return width"
    checks = "from grader import check\n@check(needs='span', points=1)\ndef span(student):\n    assert student.span([1, 3]) == 2"
    write(tmp_path / "hw", {"assignment.toml": "", "checks.py": checks, "handout.ipynb": notebook(stub)})
    assert statuses(result_of(tmp_path, {"a.py": stub})) == {"span": "missing"}
    assert statuses(result_of(tmp_path, {"a.py": stub.replace("width", "height")})) == {"span": "failed"}


def test_another_choice_is_a_question_and_costs_nothing_that_is_made_from_it(tmp_path):
    def files(side, area="side * side"):
        return {"hw.py": f"side = {side}\narea = {area}\nprint(side, area)\n"}

    def grades(*arguments):
        return [
            each.mistake if each.cause == "question" else each.status
            for each in result_of(tmp_path, files(*arguments)).checks
        ]

    derived(tmp_path, files(12), files(0, None))
    assert grades(12) == ["passed", "passed"]
    assert grades(20) == ["free_choice", "passed"]
    assert grades(20, "side + side") == ["free_choice", "failed"]
    assert grades(20, "20 * 20") == ["free_choice", "unscored"]
    assert grades(12, "12 + 12") == ["passed", "failed"]
    with (tmp_path / "hw" / "tasks.toml").open("a") as settings:
        settings.write('\n[tasks.side.answers]\nfree_choice = "accept"\n')
    assert grades(20) == ["passed", "passed"]
    assert grades(0, None) == ["missing", "missing"]


def test_a_wrong_variable_that_reaches_the_next_notebook_in_a_file_costs_once(tmp_path):
    first = marked("#<\ntotal = sum(range(40))\n#>\nopen('total.txt', 'w').write(str(total))")
    second = marked("#<\ndouble = 2 * int(open('total.txt').read())\n#>\nprint(double)")
    derived(tmp_path, {"1.ipynb": notebook(first), "2.ipynb": notebook(second)})
    for factor, status in (("2 *", "passed"), ("3 *", "failed")):
        files = {
            "1.ipynb": notebook(first.replace("40", "41")),
            "2.ipynb": notebook(second.replace("2 *", factor)),
        }
        assert statuses(result_of(tmp_path, files)) == {"total": "failed", "double": status}


@pytest.mark.parametrize(
    ("solved", "blank"),
    [
        (marked("def f(x):\n    #<\n    return x +\n    #>\n"), None),
        (marked("import math\n\nlimit = 10 metres\ndef f(x):\n    #<\n    return x\n    #>\n"), None),
        ("def f(x):\n    y = x\n    return y +\n", {"hw.py": "def f(x):\n    pass\n"}),
    ],
)
def test_a_syntax_error_is_named_at_its_line(tmp_path, solved, blank):
    with pytest.raises(AssignmentError, match=r"line 3.* does not compile: invalid syntax"):
        derived(tmp_path, {"hw.py": solved}, blank)


def test_a_suffix_may_be_in_upper_case(tmp_path):
    solved = {"HW.IPYNB": notebook(marked("def half(x):\n    #<\n    return x / 2\n    #>"), "half(3.5)")}
    assert derived(tmp_path, solved).chosen["half"].cases
