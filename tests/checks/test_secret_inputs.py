"""A table of all the inputs and answers that students can learn earns nothing, and feedback teaches no secret one."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from grader.assignment.catalogue import built_in, find
from grader.authoring.solution import Solution
from grader.checks.connection import KernelConnection
from grader.checks.definitions.attempt import PUBLIC_SEEDS, Attempt
from grader.cli import main
from grader.code.skipping import Skipping
from grader.grading.grader import Grader
from grader.grading.options import Options
from tests.helpers import WITH_TORCH, check, graded, needs_torch, write

CHECKS = """
from grader import check, expect_same

@check(needs="double", points=1)
def double(student, reference, rng):
    x = int(rng.integers(10**9))
    expect_same(student.double(x), reference.double(x))

@check(needs="total", points=1)
def total(student):
    expect_same(student.total, 361.75)

@check(needs="rates", points=1)
def rates(student):
    expect_same(student.rates, [1.25, 7.5, 3.75])
"""
REFERENCE = "def double(x):\n    return 2 * x\ntotal = 361.75\nrates = [1.25, 7.5, 3.75]"
EARLIER_ATTEMPTS = 20


@pytest.fixture
def told(tmp_path):
    files = {"assignment.toml": "", "checks.py": CHECKS, "reference.py": REFERENCE}
    folder = write(tmp_path / "hw", files)
    return lambda code: graded(tmp_path, code, name="hw.py", assignment=folder, limits={"search_seconds": 0})


def shown_to_student(result):
    return json.dumps([[each.message, str(each.hint), each.snippet] for each in result.checks])


def test_feedback_shows_only_public_inputs_and_a_table_of_them_fails(told):
    table = {}
    for attempt in range(EARLIER_ATTEMPTS):
        lost = check(told(f"def double(x):\n    raise ValueError(x)  # {attempt}"), "double")
        x = int(lost.message.rpartition(" ")[2].rstrip("."))
        table[x] = 2 * x
    assert len(table) == PUBLIC_SEEDS
    result = told(f"def double(x):\n    return {table}[x]")
    lost = check(result, "double")
    assert (lost.status, lost.mistake, lost.snippet) == ("failed", "secret_input", "")
    assert not any(map(str.isdigit, lost.message))
    assert [flag.id for flag in result.flags if "KeyError" in flag.message] == ["fails_only_secret"]


def test_the_same_code_meets_the_same_secret_inputs_and_other_code_meets_others(told):
    def secret_input(comment):
        code = f"seen = {public}\ndef double(x):\n    return seen[x]  # {comment}"
        return next(flag.message for flag in told(code).flags if flag.id == "fails_only_secret")

    asked = (check(told(f"def double(x):\n    raise ValueError(x)  # {n}"), "double") for n in range(12))
    public = {x: 2 * x for x in (int(each.message.rpartition(" ")[2].rstrip(".")) for each in asked)}
    assert secret_input("a") == secret_input("a") != secret_input("b")


@pytest.mark.parametrize("total", ["0", "360.75", "-361.75", "[361.7]", "'many'"])
def test_a_variables_right_value_cannot_be_told_from_its_feedback(told, total):
    result = told(f"total = {total}\nrates = [2.5, 15.0, 7.5]")
    assert check(result, "total").status == "failed"
    assert check(result, "total").mistake not in ("off_by_one", "sign_flipped")
    assert "2 times what it should be" in check(result, "rates").message
    assert not [secret for secret in ("361.75", "1.25", "3.75") if secret in shown_to_student(result)]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(each.name, marks=[needs_torch] if each.name in WITH_TORCH else [])
        for each in built_in()
        if not each.prediction_task
    ],
)
def test_each_built_in_check_asks_something_that_no_self_check_or_report_has(name, monkeypatch):
    """Feedback shows only public inputs, so these are all that any number of earlier attempts can teach."""
    assignment, asked = find(name), []

    def noting(self, action, arguments, *others):
        asked.append(json.dumps(arguments[1:]) if action in ("call", "set") else "")
        return request(self, action, arguments, *others)

    def inputs(attempt):
        asked.clear()
        assert attempt.verdict().result.status == "passed"
        return set(asked)

    request = KernelConnection.request
    monkeypatch.setattr(KernelConnection, "request", noting)
    with (
        closing(Grader(assignment, Options())) as grader,
        closing(grader.work_on(Solution(assignment).submission, None)) as work,
    ):
        for each in (each for each in assignment.checks if each.needs):
            source = work.holders(each.needs)[0]
            # A variable has no plan, and takes no input.
            if not (plans := work.plans(source, each.needs)):
                continue
            official = Attempt(each, work, source, plans[-1], Skipping(source.statements))
            public = [replace(official, is_public=True, seed_shift=n) for n in range(PUBLIC_SEEDS)]
            assert inputs(official).difference(*map(inputs, public)), each.id


def test_a_self_check_holds_no_variable_that_a_check_reads_from_the_reference(tmp_path):
    checks = CHECKS.replace("def total(student)", "def total(student, reference)").replace(
        "361.75", "reference.total"
    )
    marked = f"### BEGIN SOLUTION\n{REFERENCE}\n### END SOLUTION"
    folder = write(tmp_path / "hw", {"assignment.toml": "", "checks.py": checks, "reference.py": marked})
    assert main(["handout", str(folder), "--out", str(tmp_path / "out")]) == 0
    assert "361.75" not in (tmp_path / "out/hw/recorded.json").read_text()
    result = graded(tmp_path, REFERENCE, name="hw.py", assignment=tmp_path / "out/hw")
    assert [each.status for each in result.checks] == ["passed", "unscored", "passed"]


def test_a_teacher_is_told_where_a_table_would_pass(tmp_path, capsys):
    files = {"assignment.toml": "", "checks.py": CHECKS, "reference.py": REFERENCE}
    assert (
        main(["export", "classroom50", str(write(tmp_path / "hw", files)), "--out", str(tmp_path / "b")]) == 2
    )
    fixed = CHECKS.replace(", rng)", ")").replace("int(rng.integers(10**9))", "4")
    assert main(["verify", str(write(tmp_path / "hw", {"checks.py": fixed})), "--seeds", "1"]) == 0
    assert "! No secret input is asked in: double." in capsys.readouterr().out
