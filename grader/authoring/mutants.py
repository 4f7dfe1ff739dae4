"""Small changes to the reference's solution regions. A check that is any good notices each of them."""

import ast
import copy
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from grader.authoring.solution import Solution
from grader.formats.code.statements import split_statements
from grader.formats.solutions import regions
from grader.model.result import Place
from grader.model.submission import Submission

OPERATORS: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.MatMult: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
}
COMPARISONS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
}


@dataclass(frozen=True)
class Mutant:
    # With the line as it now reads.
    place: Place
    submission: Submission


def mutants(solution: Solution, judged: Collection[str] | None = None) -> Iterator[Mutant]:
    """With `judged`, only of the cells that define a function, a class or one of those names."""
    for cell in solution.code_cells:
        answers = [region for region in regions(cell) if region.is_solution]
        statements = split_statements([cell]) if answers else []
        if judged is not None and not any(
            each.names.binds & {*judged} or isinstance(each.tree[0], ast.FunctionDef | ast.ClassDef)
            for each in statements
        ):
            continue
        for node in (node for statement in statements for top in statement.tree for node in ast.walk(top)):
            if isinstance(node, ast.expr | ast.stmt) and any(
                r.begin + 1 < node.lineno <= r.end for r in answers
            ):
                for changed in _changes(node):
                    mutated = _spliced(cell.source, node, changed)
                    place = Place(
                        cell.number, node.lineno, mutated.split("\n")[node.lineno - 1].strip(), cell.file
                    )
                    yield Mutant(place, solution.edited({cell: mutated}))


def _changes(node: ast.expr | ast.stmt) -> Iterator[ast.expr | ast.stmt]:
    def changed(**fields: object) -> ast.expr | ast.stmt:
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in OPERATORS:
            yield changed(op=OPERATORS[type(op)]())
        case ast.Compare(ops=[comparison, *others]):
            yield changed(ops=[COMPARISONS[type(comparison)](), *others])
        case ast.BoolOp(op=either):
            yield changed(op=ast.And() if isinstance(either, ast.Or) else ast.Or())
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(flag)):
            yield ast.Constant(not flag)
        case ast.Constant(value=int(number) | float(number)):
            yield ast.Constant(number + 1)
        case ast.Subscript(slice=ast.Name() as index):
            yield changed(slice=ast.BinOp(index, ast.Sub(), ast.Constant(1)))
        case ast.Slice(lower=lower, upper=upper):
            if lower:
                yield changed(lower=None)
            if upper:
                yield changed(upper=None)
        case ast.Return(value=ast.BinOp() | ast.Call() as value):
            yield changed(value=ast.UnaryOp(ast.USub(), value))


def _spliced(source: str, node: ast.expr | ast.stmt, replacement: ast.expr | ast.stmt) -> str:
    """Columns count UTF-8 bytes."""
    lines = source.encode().split(b"\n")
    code = ast.unparse(replacement)
    if isinstance(replacement, ast.BinOp | ast.BoolOp):
        code = f"({code})"
    before, after = (
        lines[node.lineno - 1][: node.col_offset],
        lines[(node.end_lineno or 0) - 1][node.end_col_offset :],
    )
    lines[node.lineno - 1 : node.end_lineno] = [before + code.encode() + after]
    return b"\n".join(lines).decode()
