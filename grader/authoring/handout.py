"""What students get: the reference with its solutions taken out, and the public part of the assignment."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache

from grader.assignment.load import HIDDEN_MODULE, PUBLIC_MODULE, Assignment
from grader.assignment.settings import FILE_NAME
from grader.authoring.reference import Reference, reference_path, regions
from grader.formats.code.statements import split_statements
from grader.formats.notebooks import Cell, read_cells
from grader.model.errors import AssignmentError, GraderError
from grader.model.limits import Limits
from grader.model.messages import ENGLISH, Translator

STUB = "raise NotImplementedError"


def make_handout(assignment: Assignment, reference: Reference, _: Translator) -> bytes:
    import nbformat
    from nbformat import v4

    if not any(
        region.is_solution for n, source in enumerate(reference.sources, 1) for region in regions(source, n)
    ):
        raise AssignmentError(
            f"{reference.path.name} has no ### BEGIN SOLUTION marker, so it would be handed out whole."
        )
    cells = []
    for number, (cell, source) in enumerate(zip(reference.cells, reference.sources, strict=True), 1):
        if cell["cell_type"] == "code":
            cells.append(v4.new_code_cell(_stubbed(source, number, _("Your code here"))))
        else:
            statement = _without_regions(source, number, lambda margin: [_("Your answer here")])
            attachments = {
                name: file for name, file in cell.get("attachments", {}).items() if name in statement
            }
            cells.append(
                v4.new_markdown_cell(_(statement), **({"attachments": attachments} if attachments else {}))
            )
    invitation = _(
        "## Check yourself\n\nThis cell grades the notebook as it stands. The result is unofficial."
    )
    language = "" if _.language == "en" else f', lang="{_.language}"'
    cells += [
        v4.new_markdown_cell(invitation),
        v4.new_code_cell(f'import grader\n\ngrader.check("{assignment.name}"{language})'),
    ]
    for number, each in enumerate(cells, 1):
        each["id"] = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return f"{nbformat.writes(v4.new_notebook(cells=cells, metadata={'kernelspec': kernel}))}\n".encode()


def _without_regions(source: str, number: int, stub: Callable[[str], list[str]]) -> str:
    lines = source.split("\n")
    for region in reversed(regions(source, number)):
        margin = lines[region.begin].removesuffix(lines[region.begin].lstrip())
        lines[region.begin : region.end + 1] = stub(margin) if region.is_solution else []
    return "\n".join(lines)


def _stubbed(source: str, number: int, comment: str) -> str:
    code = _without_regions(source, number, lambda margin: [f"{margin}# {comment}", margin + STUB])
    lines = code.split("\n")
    for statement in split_statements([Cell(number, code)]) if code != source else ():
        if statement.bad_syntax or statement.bad_methods:
            raise AssignmentError(
                f"Cell {number} does not compile without its solution. Put the markers around whole statements."
            )
        # Raising in a class body would take the given methods with it.
        for node in (node for top in statement.tree if isinstance(top, ast.ClassDef) for node in top.body):
            if isinstance(node, ast.Raise):
                lines[node.lineno - 1] = lines[node.lineno - 1].replace(STUB, "pass")
    return "\n".join(lines)


def is_handout(cells: Sequence[Cell], assignment: Assignment) -> bool:
    return _bare_code(cells) in _handout_codes(assignment)


@cache
def _handout_codes(assignment: Assignment) -> set[str]:
    handouts = [path.read_bytes() for path in assignment.folder.glob("handout*.ipynb")]
    if not handouts and reference_path(assignment).is_file():
        with suppress(GraderError):
            handouts.append(make_handout(assignment, Reference(assignment), ENGLISH))
    return {_bare_code(read_cells("handout.ipynb", content, Limits())) for content in handouts}


def _bare_code(cells: Sequence[Cell]) -> str:
    return re.sub(r"#.*|grader\.check\(.*|\s", "", "\n".join(cell.source for cell in cells))


def assignment_files(assignment: Assignment, *, with_hidden: bool) -> dict[str, bytes]:
    """All that grading needs. Without the hidden part, only the modules that checks.py imports."""
    code = assignment.code
    if not with_hidden:
        public, pending = set(), [f"{PUBLIC_MODULE}.py"]
        while pending:
            name = pending.pop()
            if name in code and name not in public:
                public.add(name)
                imports = (
                    n for n in ast.walk(ast.parse(code[name])) if isinstance(n, ast.ImportFrom) and n.level
                )
                pending += [f"{node.module or alias.name}.py" for node in imports for alias in node.names]
        if f"{HIDDEN_MODULE}.py" in public:
            raise AssignmentError(
                f"{PUBLIC_MODULE}.py imports {HIDDEN_MODULE}.py, so it cannot be handed out without it."
            )
        code = {name: code[name] for name in sorted(public)}
    others = [assignment.folder / FILE_NAME, *sorted(assignment.folder.glob("locale/*.po"))]
    return code | {path.relative_to(assignment.folder).as_posix(): path.read_bytes() for path in others}
