"""Read a released Otter notebook and its autograder's settings, and apply Otter's markers to source."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from grader.compat.otter.tests import read_test
from grader.compat.worksheets import (
    Role,
    TeacherCell,
    Test,
    Worksheet,
    cell_metadata,
    had_hidden_in,
    metadata_of,
    read_yaml,
)
from grader.files.notebooks import Cell, read_cells
from grader.model.errors import AssignmentError
from grader.model.settings import NO_FILE_LIMIT

BEGIN_SOLUTION = re.compile(r"(\s*)# ?BEGIN SOLUTION( NO PROMPT)?")
END_SOLUTION = re.compile(r"# ?END SOLUTION\s*$")
SOLVED_LINE = re.compile(r"(\s*).*# ?SOLUTION")
# Its target stays in the handout. `x == 1` and `x += 1` are no such lines.
SOLVED_ASSIGNMENT = re.compile(
    r"(\s*[\w.]+(?:\[[^=]*\])*(?:,\s*[\w.]+(?:\[[^=]*\])*)*,?\s*=)(?!=).*# ?SOLUTION"
)
LEFT_OUT_ENDINGS = ("# SOLUTION NO PROMPT", "# BEGIN PROMPT", "# END PROMPT", "# SEED")
PROMPT = "..."
CONFIG_NAME = "otter_config.json"
CHECK_CALL = re.compile(r"""(?m)^[^#\n]*?\.check\(\s*(?:question\s*=\s*)?["']([^"'\n]+)["']""")
# Releases made before Otter 4 keep each question's settings in a comment.
QUESTION_COMMENT = re.compile(r"<!--\s*\nBEGIN QUESTION\s*\n(.*?)-->", re.DOTALL)


def without_solutions(source: str, where: str) -> str:
    """Replace the solutions in `source` with `...`, as `otter assign` does. `where` names it in errors."""
    lines, is_inside = [], False
    for line in source.split("\n"):
        if is_inside:
            is_inside = not END_SOLUTION.search(line)
        elif begin := BEGIN_SOLUTION.match(line):
            is_inside = True
            lines += [] if begin[2] else [begin[1] + PROMPT]
        elif line.rstrip().endswith(LEFT_OUT_ENDINGS):
            continue
        elif assignment := SOLVED_ASSIGNMENT.match(line):
            lines.append(f"{assignment[1]} {PROMPT}")
        elif solved := SOLVED_LINE.match(line):
            lines.append(solved[1] + PROMPT)
        elif END_SOLUTION.search(line):
            raise AssignmentError(
                f"{where}: END SOLUTION has no BEGIN SOLUTION at the start of a line before it."
            )
        else:
            lines.append(line)
    if is_inside:
        raise AssignmentError(f"{where}: BEGIN SOLUTION has no END SOLUTION after it.")
    return "\n".join(lines)


def without_ignored(source: str, where: str) -> str:
    """Remove the lines and the regions that are marked IGNORE."""
    lines, is_inside = [], False
    for line in source.split("\n"):
        if is_inside:
            is_inside = not line.rstrip().endswith("# END IGNORE")
        elif re.match(r"\s*#\s*BEGIN\s*IGNORE", line, re.IGNORECASE):
            is_inside = True
        elif not line.rstrip().endswith("# IGNORE"):
            lines.append(line)
    if is_inside:
        raise AssignmentError(f"{where}: BEGIN IGNORE has no END IGNORE after it.")
    return "\n".join(lines)


class OtterConfig(msgspec.Struct, frozen=True):
    """Those of the autograder's settings that a score depends on."""

    seed: int | None = None
    seed_variable: str | None = None
    points_possible: float | None = None
    score_threshold: float | None = None


def read_config(settings: Any, where: str) -> OtterConfig:
    try:
        return msgspec.convert(settings, OtterConfig)
    except msgspec.ValidationError as error:
        raise AssignmentError(f"{where}: {error}") from None


def read_tests(specs: Mapping[str, Any]) -> dict[str, Test]:
    """Read tests from their sources or dicts.

    Both mappings are keyed by the name that `grader.check` is given.
    """
    tests = {key: read_test(spec, f"test {key}") for key, spec in sorted(specs.items())}
    found = {key: test for key, test in tests.items() if test}
    ids = [test.id for test in found.values()]
    # Otter would keep only one of two tests with the same name.
    return {key: replace(test, id=key) if ids.count(test.id) > 1 else test for key, test in found.items()}


def tests_in_metadata(content: bytes) -> Mapping[str, Any]:
    match metadata_of(content):
        case {"otter": {"tests": dict(tests)}}:
            return tests
    return {}


def checks_in(cell: Cell) -> list[str]:
    """Return the names of the tests that Otter runs after this cell."""
    called = CHECK_CALL.findall(cell.source) if cell.kind == "code" else []
    match cell_metadata(cell):
        case {"otter": {"tests": list(listed)}}:
            called += map(str, listed)
    return [name.rpartition("/")[2].removesuffix(".py") for name in called]


def is_ignored(cell: Cell) -> bool:
    """Return whether Otter skips this cell when it grades."""
    match cell_metadata(cell):
        case {"otter": {"ignore": True}}:
            return True
        case {"tags": list(tags)}:
            return "otter_ignore" in tags
    return False


def read_released(name: str, content: bytes | None, tests: Mapping[str, Test]) -> Worksheet:
    """Return the worksheet of a released notebook.

    An autograder zip may come with none: `content` is then None.
    """
    cells = read_cells(name, content, NO_FILE_LIMIT) if content else []
    read = [
        TeacherCell(
            _blank(cell),
            _role(cell),
            cell.source,
            tests=[tests[key] for key in checks_in(cell) if key in tests],
        )
        for cell in cells
    ]
    is_solved = any(each.cell.source != each.solved for each in read)
    in_order = {test: None for each in read for test in each.tests} | dict.fromkeys(tests.values())
    manual = [each for each in _manual_questions(cells) if each[0] not in tests]
    return Worksheet(
        name,
        read,
        list(in_order),
        {key: points for key, points, _ in manual},
        solution=content if is_solved else None,
        had_hidden=had_hidden_in(content),
        manual_cells={key: positions for key, _, positions in manual},
    )


def _blank(cell: Cell) -> Cell:
    """Return the cell without its solutions.

    The copy that `otter assign` puts beside the autograder has them.
    """
    with suppress(AssignmentError):
        if cell.kind == "code" and "SOLUTION" in cell.source:
            return replace(cell, source=without_solutions(cell.source, ""))
    return cell


def _role(cell: Cell) -> Role:
    """Return the cell's role.

    A release does not say which cells are answers, so any that can be edited may be one.
    """
    if cell.kind != "code":
        return "text"
    return "locked" if cell_metadata(cell).get("editable") is False else "answer"


def _manual_questions(cells: list[Cell]) -> Iterator[tuple[str, float, range]]:
    """Yield each manual question's name, its points and the positions of its cells."""
    for start, cell in enumerate(cells):
        for settings in QUESTION_COMMENT.findall(cell.source) if "manual" in cell.source else ():
            question = read_yaml(settings, f"cell {cell.number}")
            if question.get("manual") and "name" in question:
                # The comment that ends a question is at the start of the next cell.
                ends = (at for at in range(start + 1, len(cells)) if " QUESTION" in cells[at].source)
                end = next(ends, min(start + 2, len(cells)))
                yield str(question["name"]), manual_points(question), range(start, end)


def manual_points(question: Mapping[str, Any]) -> float:
    points = question.get("points")
    return float(points) if isinstance(points, int | float) else 0
