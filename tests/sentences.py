"""Find every sentence that a student can read, so that the catalogs can be held to them."""

import ast
import re
from functools import cache
from pathlib import Path

from grader.assignment.folder import PACKAGE
from grader.authoring.solution import Solution
from grader.checks.definitions.declare import Declared
from grader.code.solutions import regions
from grader.model.messages import PLACEHOLDER
from grader.predictions.metrics import FIRST_METRICS

TRANSLATING_CALLS = {"text", "_", "translator"}
# In these, a plain string becomes a message too.
JUDGING = ("checks", "gradients", "feedback", "networks", "predictions", "derive/checks", "compat")
JUDGES = {path for each in JUDGING for path in (PACKAGE / each).rglob("*.py") if "guest" not in path.parts}
JUDGES -= {PACKAGE / "compat/authoring.py", PACKAGE / "compat/otter/master.py"}
JUDGES -= {PACKAGE / "compat/nbgrader/gradebook.py"}
SENTENCE = re.compile(r"[^\s(]+ .*[.?]", re.DOTALL)


@cache
def in_grader():
    found = {*FIRST_METRICS, "data"}
    for path in PACKAGE.rglob("*.py"):
        if not {"builtin", "starter"} & set(path.relative_to(PACKAGE).parts):
            found |= in_source(path, plain_strings=path in JUDGES)
    for path in PACKAGE.rglob("*.html"):
        found |= set(re.findall(r'\b_\("(.+?)"', path.read_text("utf-8")))
    return found


def in_assignment(assignment):
    found = {assignment.settings.title, *(check.title.id for check in assignment.declared(Declared))}
    for path in assignment.folder.glob("*.py"):
        found |= in_source(path, plain_strings=True)
    solution = Solution(assignment)
    # A written answer is not handed out.
    texts = (cell for cell in solution.files[solution.main] if cell.kind != "code" and not regions(cell))
    return found | {cell.source for cell in texts}


def in_source(path: Path, plain_strings):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    left_out = {node.value for node in nodes if isinstance(node, ast.Expr)}
    # What is wrong with an assignment is told to its author, in English.
    left_out |= {
        part
        for n in nodes
        if isinstance(n, ast.Call) and "AssignmentError" in ast.dump(n.func)
        for part in ast.walk(n)
    }
    strings = [
        n for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str) and n not in left_out
    ]
    translated = {
        node.args[0]
        for node in nodes
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in TRANSLATING_CALLS and node.args
    }
    found = {n.value for n in strings if n in translated or (plain_strings and SENTENCE.fullmatch(n.value))}
    return {sentence for sentence in found if re.search(r"[a-z]", PLACEHOLDER.sub("", sentence))}
