"""Why a name that the task asks for is not defined, where reading the code shows it."""

import ast
import re

from grader.code.program import SourceFile
from grader.model.messages import Message, text
from grader.model.result import Place

KEEP_THE_NAME = text("Keep the name that the task gives it.")
LATIN_TWINS = str.maketrans("аеорсухіјѕАВЕКМНОРСТУХІ", "aeopcyxijsABEKMHOPCTYXI")
Cause = tuple[Message, Place | None]


def why_absent(name: str, source: SourceFile) -> Cause:
    """A hint for the student, and the place that it speaks of. `name` may be "Class.method".

    Example: for `def main():` with `def softmax` inside it, the hint says to move softmax out of main().
    """
    name, _, method = name.partition(".")
    if method and source.planner.binds(name):
        return _outside_its_class(name, method, source) or (KEEP_THE_NAME, None)
    found = _with_cyrillic_letter(name, source) or _inside_another(name, source) or _never_run(name, source)
    return found or (KEEP_THE_NAME, None)


def _outside_its_class(class_name: str, method: str, source: SourceFile) -> Cause | None:
    """Its `def` is indented too little or too much."""
    for statement in source.statements:
        for top in statement.tree if method in statement.code else ():
            is_other_class = isinstance(top, ast.ClassDef) and top.name != class_name
            for node in () if is_other_class else ast.walk(top):
                is_member = isinstance(top, ast.ClassDef) and node in top.body
                if isinstance(node, ast.FunctionDef) and node.name == method and not is_member:
                    hint = text(
                        "This def is not directly inside {outer}. Indent it as far as the other methods.",
                        outer=class_name,
                    )
                    return hint, statement.place(node.lineno)
    return None


def _with_cyrillic_letter(name: str, source: SourceFile) -> Cause | None:
    for statement in source.statements:
        for twin in sorted(statement.names.binds - {name}):
            if twin.translate(LATIN_TWINS) == name:
                position = next(index for index, letter in enumerate(twin) if letter != name[index])
                hint = text(
                    "Letter {position} of your {name} is the Cyrillic “{letter}” ({code}). Type the name again in Latin letters.",
                    position=position + 1,
                    name=twin,
                    letter=twin[position],
                    code=f"U+{ord(twin[position]):04X}",
                )
                return hint, statement.place()
    return None


def _inside_another(name: str, source: SourceFile) -> Cause | None:
    for statement in source.statements:
        outers = (node for top in statement.tree for node in ast.walk(top)) if name in statement.code else ()
        for outer in filter(_is_definition, outers):
            for inner in filter(_is_definition, ast.walk(outer)):
                if inner is not outer and getattr(inner, "name", "") == name:
                    outer_name = getattr(outer, "name", "")
                    hint = text(
                        "It is defined inside {outer}, where nothing else can call it. Move it out, to the top level.",
                        outer=outer_name if isinstance(outer, ast.ClassDef) else f"{outer_name}()",
                    )
                    return hint, statement.place(getattr(inner, "lineno", None))
    return None


def _is_definition(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def _never_run(name: str, source: SourceFile) -> Cause | None:
    header = re.compile(rf"(?:^|\\n|')(?:def|class) {re.escape(name)}\b")
    for statement in source.statements:
        if statement.code.startswith("get_ipython().run_cell_magic('writefile'") and header.search(
            statement.code
        ):
            hint = text(
                "%%writefile only saves it to a file. Import it from there, or run that file with %run."
            )
            return hint, statement.place()
    return None
