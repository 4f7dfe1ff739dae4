"""Read a released Otter notebook and its autograder's settings, and apply Otter's markers to source."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import msgspec

from grader.compat.worksheets import (
    Role,
    TeacherCell,
    Test,
    Worksheet,
    cell_metadata,
    had_hidden_in,
    metadata_of,
    read_yaml,
    require_python,
)
from grader.files.notebooks import Cell
from grader.model.errors import AssignmentError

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
# Releases made before Otter 4, and ours, keep a question's settings in a comment.
QUESTION_COMMENT = re.compile(r"<!--\s*\nBEGIN QUESTION\s*\n(.*?)-->", re.DOTALL)
# What lies between this and its END goes into the PDF that a person grades.
BEGIN_EXPORT = "<!-- BEGIN QUESTION -->"
POINTS = (r"_Points:_ (\d+(?:\.\d+)?)", r"(?i)[(\[]\W*(\d+(?:\.\d+)?) (?:points?|pts?|marks?)\b")
QUESTION_NUMBER = re.compile(r"(?i)\bquestion\s+(\d\w*(?:\.\w+)*)")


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
    plugins: list[str | dict[str, Any]] = []
    grade_from_log: bool = False
    lang: Literal["python"] = "python"

    @property
    def not_followed(self) -> list[str]:
        return [*plugin_names(self.plugins), *(["grade_from_log"] if self.grade_from_log else [])]


def plugin_names(plugins: Iterable[Any]) -> list[str]:
    """Return the names in a list of plugins, where one with options is a mapping from its name."""
    return [str(name) for each in plugins for name in (each if isinstance(each, dict) else [each])]


def read_config(settings: Any, where: str) -> OtterConfig:
    try:
        return msgspec.convert(settings, OtterConfig)
    except msgspec.ValidationError as error:
        raise AssignmentError(f"{where}: {error}") from None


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
    return list(map(question_named, called))


def question_named(argument: str) -> str:
    """Return the name of the test that `grader.check(argument)` runs."""
    return argument.rpartition("/")[2].removesuffix(".py")


def is_ignored(cell: Cell) -> bool:
    """Return whether Otter skips this cell when it grades."""
    match cell_metadata(cell):
        case {"otter": {"ignore": True}}:
            return True
        case {"tags": list(tags)}:
            return "otter_ignore" in tags
    return False


def read_released(name: str, cells: list[Cell], content: bytes, tests: Mapping[str, Test]) -> Worksheet:
    """Return the worksheet of a released notebook. An autograder zip may come with none, and so with no `cells`."""
    require_python(name, content)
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
    manual = list(_manual_questions(cells, tests))
    return Worksheet(
        name,
        read,
        list(in_order),
        {key: points for key, points, _ in manual},
        solution=content if is_solved else None,
        called_as=tests,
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


def _manual_questions(cells: list[Cell], tests: Mapping[str, Test]) -> Iterator[tuple[str, float, range]]:
    """Yield each manual question's name, its points and the positions of its cells.

    Since Otter 4, a release only marks what goes into the PDF. Of that, what has no test is graded by hand.
    """
    taken = {*tests, *(test.id for test in tests.values())}
    for start, cell in enumerate(cells):
        comments = QUESTION_COMMENT.findall(cell.source) if cell.kind != "code" else []
        if not (comments or (cell.kind != "code" and BEGIN_EXPORT in cell.source)):
            continue
        # The comment that ends a question is at the start of the next cell.
        ends = (at for at in range(start + 1, len(cells)) if " QUESTION" in cells[at].source)
        positions = range(start, next(ends, min(start + 2, len(cells))))
        for settings in comments if "manual" in cell.source else ():
            question = read_yaml(settings, f"cell {cell.number}")
            if question.get("manual") and "name" in question:
                yield str(question["name"]), manual_points(question, tests), positions
        if not comments and not any(key in tests for at in positions for key in checks_in(cells[at])):
            prompt = "\n".join(cells[at].source for at in positions if cells[at].kind != "code")
            number = QUESTION_NUMBER.search(prompt)
            names = itertools.chain(
                [f"q{number[1]}"] if number else [], (f"manual_{n}" for n in itertools.count(1))
            )
            taken.add(name := next(each for each in names if each not in taken))
            points = (float(found[1]) for pattern in POINTS if (found := re.search(pattern, prompt)))
            yield name, next(points, 0), positions


def manual_points(question: Mapping[str, Any], tests: Mapping[str, Test]) -> float:
    """Return the points that a manual question states, or else those of its tests."""
    points, test = question.get("points"), tests.get(str(question["name"]))
    return float(points) if isinstance(points, int | float) else test.points if test else 0
