"""Small changes to Python source. Made to a right answer they test the checks, and to a wrong one they may mend it."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)
Part = ast.expr | ast.stmt
# What may be written by mistake in place of each operator, the likeliest first.
OPERATORS: dict[type[ast.operator], Sequence[type[ast.operator]]] = {
    ast.Add: (ast.Sub, ast.Mult),
    ast.Sub: (ast.Add, ast.Mult, ast.Div),
    ast.Mult: (ast.Div, ast.MatMult, ast.Pow, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv, ast.Sub),
    ast.FloorDiv: (ast.Mod, ast.Div),
    ast.Mod: (ast.FloorDiv,),
    ast.Pow: (ast.Mult,),
    ast.MatMult: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.BitXor: (ast.Pow,),
}
COMPARISONS: dict[type[ast.cmpop], Sequence[type[ast.cmpop]]] = {
    ast.Lt: (ast.LtE, ast.Gt, ast.GtE),
    ast.LtE: (ast.Lt, ast.GtE, ast.Gt),
    ast.Gt: (ast.GtE, ast.Lt, ast.LtE),
    ast.GtE: (ast.Gt, ast.LtE, ast.Lt),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}


@dataclass(frozen=True, slots=True)
class Edit:
    """A change that replaces some nodes, each by another node or by source text. `kind` is a mistake's id.

    >>> node = ast.parse("y = a + b").body[0].value
    >>> Edit("extra_term", [(node, node.left)]).applied("y = a + b")
    'y = a'
    """

    kind: str
    replacements: Sequence[tuple[Part, Part | str]]

    @property
    def line(self) -> int:
        return min(old.lineno for old, _ in self.replacements)

    def applied(self, source: str, first_line: int = 1) -> str:
        """Return `source` with the change made. It starts at `first_line` of the file that the nodes came from."""
        # The columns of a node count UTF-8 bytes.
        lines = source.encode().split(b"\n")
        for old, new in sorted(self.replacements, key=lambda pair: (-pair[0].lineno, -pair[0].col_offset)):
            first, last = old.lineno - first_line, (old.end_lineno or 0) - first_line
            before, after = lines[first][: old.col_offset], lines[last][old.end_col_offset :]
            lines[first : last + 1] = [before + _source_of(new, old.col_offset).encode() + after]
        return b"\n".join(lines).decode()


def _source_of(new: Part | str, margin: int) -> str:
    if isinstance(new, str):
        return new
    code = ast.unparse(new).replace("\n", "\n" + " " * margin)
    return f"({code})" if isinstance(new, ast.BinOp | ast.BoolOp) else code


def changed(node: Node, **fields: object) -> Node:
    """Return a copy of `node` with other values in some fields."""
    duplicate = copy.copy(node)
    vars(duplicate).update(fields)
    return duplicate


def small_mistakes(node: Part, *, all_kinds: bool = False) -> Iterator[Edit]:
    """Yield edits that change the node's operator, sign, number or bound. Without `all_kinds`, only the likeliest."""

    def edits(kind: str, *replacements: Part) -> Iterator[Edit]:
        return (Edit(kind, [(node, new)]) for new in replacements[: None if all_kinds else 1])

    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op):
            others = (changed(node, op=other()) for other in OPERATORS.get(type(op), ()))
            yield from edits("wrong_operator", *others)
        case ast.Compare(ops=[comparison, *later]):
            comparisons = (changed(node, ops=[other(), *later]) for other in COMPARISONS[type(comparison)])
            yield from edits("wrong_comparison", *comparisons)
        case ast.BoolOp(op=either):
            opposite = ast.And() if isinstance(either, ast.Or) else ast.Or()
            yield from edits("wrong_operator", changed(node, op=opposite))
        case ast.UnaryOp(operand=operand):
            yield from edits("sign_flipped" if isinstance(node.op, ast.USub) else "wrong_comparison", operand)
        case ast.Constant(value=bool(flag)):
            yield from edits("wrong_number", ast.Constant(not flag))
        case ast.Constant(value=int(number) | float(number)):
            numbers = dict.fromkeys([number + 1, number - 1, 0, 1, 2, -1, number * 2, 0.5])
            yield from edits("wrong_number", *(ast.Constant(each) for each in numbers if each != number))
        case ast.Subscript(slice=ast.Name() as index):
            shifted = (
                changed(node, slice=ast.BinOp(index, op, ast.Constant(1))) for op in (ast.Sub(), ast.Add())
            )
            yield from edits("off_by_one", *shifted)
        case ast.Slice(lower=lower, upper=upper):
            yield from edits("wrong_slice", changed(node, lower=None)) if lower else ()
            yield from edits("wrong_slice", changed(node, upper=None)) if upper else ()
        case ast.Return(value=ast.BinOp() | ast.Call() as value):
            yield from edits("sign_flipped", changed(node, value=ast.UnaryOp(ast.USub(), value)))
