"""A derived check asks cases that are in no handout, and the handout holds no variable's value."""

import re

import pytest

from grader.assignment.catalogue import find
from grader.derive.checks.cases import decoded
from grader.derive.report import NO_SECRET_CASES
from tests.helpers import check

BODIES = {
    "triangle": ("n", "n * (n + 1) // 2", "9"),
    "capitals": ("text", "[word.title() for word in text.split()]", "'one more line'"),
    "spread": ("marks", "max(marks) - min(marks)", "[4, 9, 2]"),
    "halve": ("x", "x / 2", "mean"),
    "is_on": ("switch", "bool(switch)", "None"),
    "motto": ("", "'festina lente'", ""),
}


def task(name, parameter, body):
    return f"def {name}({parameter}):\n    ### BEGIN SOLUTION\n    return {body}\n    ### END SOLUTION"


CELLS = [
    *(task(name, parameter, body) for name, (parameter, body, _) in BODIES.items()),
    "# Put it in `mean`.\n### BEGIN SOLUTION\nmean = 1733 / 8\n### END SOLUTION",
    *(f"{name}({argument})" for name, (_, _, argument) in BODIES.items()),
    "### BEGIN HIDDEN TESTS\nassert capitals('quiet zebra') == ['Quiet', 'Zebra']\n### END HIDDEN TESTS",
]


@pytest.fixture
def lesson(lesson_of):
    return lesson_of(CELLS)


def public_cases(lesson, name):
    return list(map(decoded, find(str(lesson.folder)).derived.stored.tasks[name].public_cases))


@pytest.mark.parametrize(
    "otherwise", ["raise ValueError(key)", "assert False", "return list(table.values())[0]"]
)
def test_a_table_of_the_self_checks_answers_earns_nothing(lesson, otherwise):
    names, tables = ["triangle", "capitals", "spread", "halve"], []
    for name in names:
        parameter, body, _ = BODIES[name]
        steps = [case.steps[0] for case in public_cases(lesson, name)]
        table = {repr(step.arguments[parameter]): step.answer["result"] for step in steps}
        code = f"table, key = {table}, repr({parameter})\n    if key in table: return table[key]\n    {otherwise}"
        tables.append((f"return {body}\n", f"{code}\n"))
    result = lesson.grade(*tables)
    told = {
        (check(result, name).status, check(result, name).mistake, check(result, name).snippet)
        for name in names
    }
    assert told == {("failed", "secret_input", "")}


def test_no_public_case_holds_a_hidden_call_a_variable_or_a_constant(lesson):
    public = repr([public_cases(lesson, name) for name in (*BODIES, "mean")])
    assert "one more line" in public
    assert not [secret for secret in ("zebra", "216.625", "festina") if secret in public]


def test_a_task_with_no_secret_input_is_not_called_sound(lesson):
    tasks = re.split(r"(?m)^(?=[✓!?] )", lesson.summary)
    assert [each.split()[:2] for each in tasks if NO_SECRET_CASES in each] == [["!", "is_on"]]
