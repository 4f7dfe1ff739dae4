"""The comments with which an Otter master marks solutions, prompts and lines to leave out."""

import re

from grader.model.errors import AssignmentError

BEGIN_SOLUTION = re.compile(r"(\s*)# ?BEGIN SOLUTION( NO PROMPT)?")
SOLVED_LINE = re.compile(r"(\s*).*# ?SOLUTION")
# Its target stays in the handout. `x == 1` and `x += 1` are no such lines.
SOLVED_ASSIGNMENT = re.compile(
    r"(\s*[\w.]+(?:\[[^=]*\])*(?:,\s*[\w.]+(?:\[[^=]*\])*)*,?\s*=)(?!=).*# ?SOLUTION"
)
LEFT_OUT_ENDINGS = ("# SOLUTION NO PROMPT", "# BEGIN PROMPT", "# END PROMPT", "# SEED")
PROMPT = "..."


def without_solutions(source: str, where: str) -> str:
    lines, is_inside = [], False
    for line in source.split("\n"):
        if is_inside:
            is_inside = not re.search(r"# ?END SOLUTION\s*$", line)
        elif begin := BEGIN_SOLUTION.match(line):
            is_inside = True
            lines += [] if begin[2] else [begin[1] + PROMPT]
        elif line.rstrip().endswith(LEFT_OUT_ENDINGS):
            continue
        elif assignment := SOLVED_ASSIGNMENT.match(line):
            lines.append(f"{assignment[1]} {PROMPT}")
        elif solved := SOLVED_LINE.match(line):
            lines.append(solved[1] + PROMPT)
        elif re.search(r"# ?END SOLUTION\s*$", line):
            raise AssignmentError(
                f"{where}: END SOLUTION has no BEGIN SOLUTION at the start of a line before it."
            )
        else:
            lines.append(line)
    if is_inside:
        raise AssignmentError(f"{where}: BEGIN SOLUTION has no END SOLUTION after it.")
    return "\n".join(lines)


def without_ignored(source: str, where: str) -> str:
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
