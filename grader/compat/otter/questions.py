"""Turn a master's test cells into the test that `otter assign` would write for their question."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from grader.compat.worksheets import read_yaml
from grader.files.notebooks import Cell
from grader.model.errors import AssignmentError

TEST_CONFIG = re.compile(
    r"""(?:.\s*=\s*)?"+\s*#\s*BEGIN\s*TEST\s*CONFIG.*?\n(.*?)^"+;?\s*#\s*END\s*TEST\s*CONFIG[^\n]*""",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
HIDDEN = re.compile(r"[ \t]*#.*\bhidden\b", re.IGNORECASE)
CASE_SETTINGS = ("points", "success_message", "failure_message")


@dataclass(frozen=True)
class TestCell:
    code: ast.Module
    # What it printed and showed when the teacher ran it.
    output: str
    settings: Mapping[str, Any]


def read_test_cell(cell: Cell, where: str) -> TestCell:
    """Read a test cell's code, its saved output and the settings in its TEST CONFIG."""
    config = TEST_CONFIG.match(cell.source)
    config_values = read_yaml(config[1], where) if config else {}
    try:
        code = ast.parse(cell.source[config.end() if config else 0 :])
    except SyntaxError as error:
        raise AssignmentError(f"{where}: a test must be plain Python. {error.msg}.") from None
    settings = {name: config_values[name] for name in CASE_SETTINGS if config_values.get(name) is not None}
    is_hidden = bool(config_values.get("hidden", HIDDEN.match(cell.source)))
    return TestCell(code, _output(cell, code), {"hidden": is_hidden, **settings})


def spec_of(
    question: Mapping[str, Any], cells: Sequence[TestCell], *, as_doctest: bool, with_hidden: bool
) -> str | dict[str, Any]:
    """Return a question's test: an OK test's dict, or the source of a file of test functions."""
    points = question.get("points")
    if isinstance(points, dict):
        points = points.get("each", 1) * len(cells)
    is_kept = [with_hidden or not cell.settings["hidden"] for cell in cells]
    if isinstance(points, list) and len(points) == len(cells):
        points = [each for each, kept in zip(points, is_kept, strict=True) if kept]
    cells = [cell for cell, kept in zip(cells, is_kept, strict=True) if kept]
    head = {"name": str(question["name"]), "points": points}
    head |= {"all_or_nothing": True} if question.get("all_or_nothing") else {}
    if as_doctest:
        cases = [{"code": _doctest(cell), "locked": False, **cell.settings} for cell in cells]
        return head | {
            "suites": [{"cases": cases, "scored": True, "setup": "", "teardown": "", "type": "doctest"}]
        }
    lines = ["from otter.test_files import test_case", "OK_FORMAT = False"]
    lines += [f"{name} = {value!r}" for name, value in head.items()]
    for cell in cells:
        if not (cell.code.body and isinstance(cell.code.body[0], ast.FunctionDef)):
            raise AssignmentError(
                f"With `ok_format: false`, each test of {head['name']} must define a function."
            )
        settings = ", ".join(f"{name}={value!r}" for name, value in cell.settings.items())
        lines += ["", f"@test_case({settings})", ast.unparse(cell.code.body[0])]
    return "\n".join([*lines, ""])


def _doctest(cell: TestCell) -> str:
    """Write the cell as a doctest that expects its saved output."""
    examples = [
        ">>> " + ast.unparse(statement).strip().replace("\n", "\n... ") for statement in cell.code.body
    ]
    output = [line if line.strip() else "<BLANKLINE>" for line in cell.output.splitlines()]
    return "\n".join([*examples, *output])


def _output(cell: Cell, code: ast.Module) -> str:
    """Return what the cell printed and showed when the teacher ran it."""
    outputs = cell.saved.get("outputs") or ()
    match code.body[-1:]:
        # A comparison always shows a value, so this cell's output was cleared.
        case [ast.Expr(ast.Compare() | ast.BoolOp())] if not outputs:
            return "True"
    shown = (each for each in outputs if each.get("name") != "stderr")
    return "".join("".join(each.get("text") or each.get("data", {}).get("text/plain", "")) for each in shown)
