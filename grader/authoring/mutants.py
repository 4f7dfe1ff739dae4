"""Small changes to the reference's solution regions. A check that is any good notices each of them."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from grader.authoring.solution import Solution
from grader.code.edits import Edit, Part, slips
from grader.code.inspection import judged_node
from grader.code.solutions import regions
from grader.code.statements import split_statements
from grader.files.notebooks import Cell
from grader.model.result import Place
from grader.model.submission import Submission


@dataclass(frozen=True)
class Mutant:
    # With the line as it now reads.
    place: Place
    submission: Submission
    # The function, class or variable that it changes, and "Class.method" if it is in one.
    names: Collection[str]
    # What a check needs in order to notice it.
    lesson: str = ""
    may_be_harmless: bool = False


def mutants(
    solution: Solution, judged: Collection[str] | None = None, manual: Collection[str] = ()
) -> Iterator[Mutant]:
    """With `judged`, only of the cells that define a function, a class or one of those names.

    A function or a method in `manual` is graded by a person, and has none.
    """
    for cell in solution.code_cells:
        answers = [region for region in regions(cell) if region.is_solution]
        statements = split_statements([cell]) if answers else []
        if judged is not None and not any(
            each.names.binds & {*judged} or isinstance(each.tree[0], ast.FunctionDef | ast.ClassDef)
            for each in statements
        ):
            continue
        by_hand = (judged_node(statement, name) for statement in statements for name in manual)
        spared = {node for each in by_hand if isinstance(each, ast.FunctionDef) for node in ast.walk(each)}
        for node in (node for statement in statements for top in statement.tree for node in ast.walk(top)):
            if (
                isinstance(node, ast.expr | ast.stmt)
                and node not in spared
                and any(r.begin + 1 < node.lineno <= r.end for r in answers)
            ):
                yield from (mutant_of(solution, cell, edit) for edit in slips(node))


def mutant_of(solution: Solution, cell: Cell, edit: Edit, code: str = "") -> Mutant:
    """`code` is shown in place of the changed line."""
    own = next(each for each in solution.code_cells if (each.file, each.number) == (cell.file, cell.number))
    mutated = edit.applied(own.source)
    line = code or mutated.split("\n")[edit.line - 1].strip()
    return Mutant(
        msgspec.structs.replace(own.place(edit.line), code=line),
        solution.edited({own: mutated}),
        _names_at(own, edit.line),
    )


def _names_at(cell: Cell, line: int) -> list[str]:
    names: list[str] = []
    for statement in (each for each in split_statements([cell]) if each.line <= line <= each.last_line):
        names += statement.names.binds
        for top in (each for each in statement.tree if isinstance(each, ast.ClassDef)):
            methods = (each for each in top.body if isinstance(each, ast.FunctionDef))
            names += [
                f"{top.name}.{each.name}" for each in methods if each.lineno <= line <= (each.end_lineno or 0)
            ]
    return names


def holds_solution(cell: Cell, node: Part) -> bool:
    """Whether any of its lines is one that students write."""
    return any(
        r.is_solution and r.begin + 1 < (node.end_lineno or 0) and node.lineno <= r.end for r in regions(cell)
    )
