"""Explain why a name that the task asks for is not defined, where reading the code shows it."""

import ast
import re

from grader.code.program import SourceFile
from grader.model.messages import Message, text
from grader.model.result import Place

KEEP_THE_NAME = text("Keep the name that the task gives it.")
CYRILLIC_TO_LATIN = str.maketrans("аеорсухіјѕАВЕКМНОРСТУХІ", "aeopcyxijsABEKMHOPCTYXI")
HintAndPlace = tuple[Message, Place | None]


def why_absent(name: str, source: SourceFile) -> HintAndPlace:
    """Return a hint for the student, and the place that it speaks of. `name` may be "Class.method".

    Example: for `def main():` with `def softmax` inside it, the hint says to move softmax out of main().
    """
    name, _, method = name.partition(".")
    if method and source.index.binds(name):
        return _outside_its_class(name, method, source) or (KEEP_THE_NAME, None)
    found = (
        _with_cyrillic_letter(name, source)
        or _inside_another_definition(name, source)
        or _only_written_to_file(name, source)
    )
    return found or (KEEP_THE_NAME, None)


def _outside_its_class(class_name: str, method: str, source: SourceFile) -> HintAndPlace | None:
    """Find a method whose `def` is indented too little or too much."""
    for statement in (each for each in source.statements if method in each.code):
        for top in statement.tree:
            if isinstance(top, ast.ClassDef) and top.name != class_name:
                continue
            for node in ast.walk(top):
                is_member = isinstance(top, ast.ClassDef) and node in top.body
                if isinstance(node, ast.FunctionDef) and node.name == method and not is_member:
                    hint = text(
                        "This def is not directly inside {outer}. Indent it as far as the other methods.",
                        outer=class_name,
                    )
                    return hint, statement.place(node.lineno)
    return None


def _with_cyrillic_letter(name: str, source: SourceFile) -> HintAndPlace | None:
    for statement in source.statements:
        for lookalike in sorted(statement.names.binds - {name}):
            if lookalike.translate(CYRILLIC_TO_LATIN) == name:
                position = next(index for index, letter in enumerate(lookalike) if letter != name[index])
                hint = text(
                    "Letter {position} of your {name} is the Cyrillic “{letter}” ({code}). Type the name again in Latin letters.",
                    position=position + 1,
                    name=lookalike,
                    letter=lookalike[position],
                    code=f"U+{ord(lookalike[position]):04X}",
                )
                return hint, statement.place()
    return None


def _inside_another_definition(name: str, source: SourceFile) -> HintAndPlace | None:
    for statement in (each for each in source.statements if name in each.code):
        for outer in (node for top in statement.tree for node in _definitions_in(top)):
            for inner in _definitions_in(outer):
                if inner is not outer and inner.name == name:
                    hint = text(
                        "It is defined inside {outer}, where nothing else can call it. Move it out, to the top level.",
                        outer=outer.name if isinstance(outer, ast.ClassDef) else f"{outer.name}()",
                    )
                    return hint, statement.place(inner.lineno)
    return None


def _definitions_in(top: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef]:
    return [
        node
        for node in ast.walk(top)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]


def _only_written_to_file(name: str, source: SourceFile) -> HintAndPlace | None:
    header = re.compile(rf"(?:^|\\n|')(?:def|class) {re.escape(name)}\b")
    for statement in source.statements:
        is_writefile = statement.code.startswith("get_ipython().run_cell_magic('writefile'")
        if is_writefile and header.search(statement.code):
            hint = text(
                "%%writefile only saves it to a file. Import it from there, or run that file with %run."
            )
            return hint, statement.place()
    return None
