"""nbgrader and Otter notebooks for tests, and the exercises in exercises.txt in each of their forms."""

import builtins
import json
import re
import symtable
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent


def cell(source, kind="code", output=None, **metadata):
    saved = {"cell_type": kind, "metadata": metadata, "source": dedent(source).strip("\n")}
    outputs = [{"output_type": "stream", "name": "stdout", "text": output}] if output else []
    return saved | ({"outputs": outputs, "execution_count": None} if kind == "code" else {})


def document(*cells, **metadata):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    saved = [cell(each) if isinstance(each, str) else each for each in cells]
    return json.dumps({"cells": saved, "metadata": kernel | metadata, "nbformat": 4, "nbformat_minor": 4})


def nbgrader_cell(source, grade_id, kind="code", **own):
    usual = {"schema_version": 3, "grade": False, "solution": False, "locked": False, "task": False}
    return cell(source, kind, nbgrader=usual | own | {"grade_id": grade_id})


def answer(source, grade_id="answer"):
    return nbgrader_cell(source, grade_id, solution=True)


def locked(source, grade_id="given"):
    return nbgrader_cell(source, grade_id, locked=True)


def graded_cell(source, grade_id="test", points=1):
    return nbgrader_cell(source, grade_id, grade=True, locked=True, points=points)


def question(name, solution, *tests, settings=""):
    """The cells of one question in an Otter master."""
    blocks = [cell("# BEGIN SOLUTION", "raw"), solution, cell("# END SOLUTION", "raw")]
    blocks += [cell("# BEGIN TESTS", "raw"), *tests, cell("# END TESTS", "raw")] if tests else []
    return [
        cell(f"# BEGIN QUESTION\nname: {name}\n{settings}", "raw"),
        *blocks,
        cell("# END QUESTION", "raw"),
    ]


@dataclass
class Exercise:
    name: str
    given: str
    right: str
    wrong: str
    test: str
    remark: str

    def fits(self, style):
        return "only" not in self.remark or style in self.remark


def exercises(style):
    """Those that can be written as a "cell", a "doctest" or a "function"."""
    found = []
    for block in Path(__file__).with_name("exercises.txt").read_text("utf-8").split("\n=== ")[1:]:
        name, given, right, old, new, remark, test = re.fullmatch(
            r"(\w+)\n(?:--- given\n(.*))?--- answer\n(.*)--- wrong: (.*) -> (.*?)\n--- test(.*?)\n(.*)",
            block,
            re.DOTALL,
        ).groups("")
        assert old in right, name
        found.append(Exercise(name, given, right, right.replace(old, new), test.strip(), remark))
    return [each for each in found if each.fits(style)]


def marked(code):
    return f"# BEGIN SOLUTION\n{code}# END SOLUTION"


def nbgrader_notebook(chosen, answer_of):
    cells = []
    for each in chosen:
        cells += [locked(each.given, f"{each.name}_given")] if each.given else []
        cells += [answer(answer_of(each), f"{each.name}_answer"), graded_cell(each.test, each.name)]
    return document(*cells)


def otter_master(chosen, style):
    settings = f"# ASSIGNMENT CONFIG\nexport_cell: false\nrun_tests: false\ntests:\n  ok_format: {style == 'doctest'}"
    cells = [cell(settings, "raw")]
    for each in chosen:
        test = each.test if style == "doctest" else _as_function(each)
        cells += [each.given] if each.given else []
        cells += question(each.name, marked(each.right), test)
    return document(*cells)


def otter_submission(chosen, answer_of):
    cells = ([each.given, answer_of(each), f"grader.check({each.name!r})"] for each in chosen)
    return document(
        "import otter\ngrader = otter.Notebook()", *(source for three in cells for source in three)
    )


def _as_function(exercise):
    """Its parameters are the notebook's names that it reads."""
    body = indent(re.sub(r"\b(globals|dir|locals|vars)\(\)", "env", exercise.test), "    ")
    pending, free = [symtable.symtable(f"def test():\n{body}", "", "exec")], set()
    while pending:
        table = pending.pop()
        free |= {each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced()}
        pending += table.get_children()
    names = [name for name in sorted(free) if name in ("env", "divmod", "max") or not hasattr(builtins, name)]
    return f"def test_{exercise.name}({', '.join(names)}):\n{body}"
