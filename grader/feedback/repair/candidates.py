"""List the edits that might mend a function, each with a cost: the lower, the smaller and likelier it is."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from grader.code.edits import Edit, Part, changed, small_mistakes
from grader.feedback.repair.functions import Definitions, Function, is_self

# Functions and methods that are taken for one another.
LOOKALIKES = [
    "sum mean", "sum prod cumsum", "mean median", "min max", "minimum maximum", "argmin argmax", "max argmax maximum",
    "min argmin minimum", "log log2 log10 log1p exp", "sin cos tan", "floor ceil round", "zeros ones", "std var",
    "zeros_like ones_like", "dot multiply outer", "append extend", "hstack vstack", "any all", "abs sign sqrt square",
    "sort argsort", "rand randn", "keys values items", "lower upper", "loc iloc", "softmax log_softmax", "size shape",
]  # fmt: skip
BUILT_IN_WRAPPERS = ["abs", "sum", "len", "list"]
LIBRARY_WRAPPERS = ["sum", "mean", "sign", "sqrt", "exp", "log"]
REDUCTIONS = {
    "sum",
    "mean",
    "max",
    "min",
    "std",
    "var",
    "argmax",
    "argmin",
    "prod",
    "cumsum",
    "concatenate",
    "norm",
}
# An edit with its cost.
CostedEdit = tuple[float, Edit]
# The cost, the kind of edit, and the new code for one part.
Replacement = tuple[float, str, Part]


class Candidates:
    """Iterates over the edits of one function, in no order of cost."""

    def __init__(self, function: Function, definitions: Definitions) -> None:
        self._function, self._definitions = function, definitions
        class_name = function.owner.name if function.owner else ""
        self._methods = list(definitions.methods(class_name))
        self._attributes = definitions.attributes(class_name)
        self._parts = list(_editable(function.node.body))
        read = {
            part.id for part in self._parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load)
        }
        # A parameter or a variable that nothing reads is likely to be what the code lacks.
        self._bonus = defaultdict(int, dict.fromkeys(function.variables.keys() - read, 2))
        self._called = {part.func for part in self._parts if isinstance(part, ast.Call)}
        self._numpy = next((name for name, module in definitions.imports.items() if module == "numpy"), "")

    def __iter__(self) -> Iterator[CostedEdit]:
        yield from self._renamed_everywhere()
        yield from self._rearranged(self._function.node)
        for part in self._parts:
            yield from (
                (1 + rank / 2, edit) for rank, edit in enumerate(small_mistakes(part, all_kinds=True))
            )
            for changes in (self._renamed, self._constants, _swapped, _shortened, _axes, _assignments):
                yield from ((cost, Edit(kind, [(part, new)])) for cost, kind, new in changes(part))
            for value in _values_in(part):
                # The line that computes a variable is a better place to mend it than a line that uses it.
                is_computed = isinstance(value, ast.Name) and value.id not in self._function.parameters
                for cost, kind, new in self._extended(value):
                    yield cost + is_computed / 4, Edit(kind, [(value, new)])
            yield from self._rearranged(part)

    def _renamed(self, part: Part) -> Iterator[Replacement]:
        """Replace a name with another that is in reach. The more alike they are, the lower the cost."""
        is_called = part in self._called
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load) and part.id != "self":
            if part.id in self._definitions.imports and not is_called:
                return
            old = part.id
            names = [*_lookalikes(old), *self._callables()] if is_called else self._values(part.lineno)
        elif isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Load):
            old, owner = part.attr, ast.unparse(part.value)
            names = [f"{owner}.{name}" for name in _lookalikes(old)]
            if is_self(part.value):
                names += self._callables() if is_called else self._values(part.lineno)
        else:
            return
        is_unknown = isinstance(part, ast.Name) and not self._is_known(old)
        for name in dict.fromkeys(names):
            last = name.rpartition(".")[2]
            likeness = (
                1 if last in _lookalikes(old) else SequenceMatcher(None, old.lower(), last.lower()).ratio()
            )
            if name != ast.unparse(part):
                cost = 4 - 3 * likeness - 2 * is_unknown - self._bonus[name]
                yield cost, "wrong_function" if is_called else "wrong_variable", ast.Name(name)

    def _constants(self, part: Part) -> Iterator[Replacement]:
        """Make an integer a float, or replace a number with a variable."""
        if isinstance(part, ast.Constant) and type(part.value) is int:
            yield 0.5, "wrong_type", ast.Constant(float(part.value))
        if isinstance(part, ast.Constant) and type(part.value) in (int, float):
            yield from (
                (4 - self._bonus[name], "hard_coded", ast.Name(name)) for name in self._values(part.lineno)
            )

    def _renamed_everywhere(self) -> Iterator[CostedEdit]:
        """Replace every use of a name at once: one wrong name is one mistake, however often it is used."""
        uses: dict[str, list[Part]] = {}
        for part in self._parts:
            if isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Load):
                uses.setdefault(ast.unparse(part), []).append(part)
        for parts in (each for each in uses.values() if len(each) > 1):
            for cost, kind, new in self._renamed(parts[0]):
                yield cost + 1.5, Edit(kind, [(part, new) for part in parts])

    def _extended(self, value: ast.expr) -> Iterator[Replacement]:
        """Add a sign, a factor, a term, a call or an index to a value."""

        def joined(op: ast.operator, source: str) -> ast.expr:
            return ast.BinOp(value, op, ast.Name(source))

        def passed_to(function: str) -> ast.expr:
            return ast.Call(ast.Name(function), [value], [])

        values = self._values(value.lineno)
        # Before a factor, which may mend a type by accident.
        yield from ((2, "wrong_type", passed_to(name)) for name in ("float", "int"))
        yield 2, "sign_flipped", ast.UnaryOp(ast.USub(), value)
        yield from ((2.5, "missing_factor", joined(op, "2")) for op in (ast.Mult(), ast.Div()))
        yield from ((2.5, "off_by_one", joined(op, "1")) for op in (ast.Add(), ast.Sub()))
        yield 3, "missing_factor", joined(ast.Pow(), "2")
        yield 3, "transposed", ast.Attribute(value, "T")
        yield 3, "not_copied", ast.Call(ast.Attribute(value, "copy"), [], [])
        yield 4, "missing_function", ast.Call(ast.Attribute(value, "ravel"), [], [])
        library = [f"{self._numpy}.{name}" for name in LIBRARY_WRAPPERS if self._numpy]
        yield from ((3.5, "missing_function", passed_to(name)) for name in (*library, *BUILT_IN_WRAPPERS))
        yield from (
            (4 - self._bonus[name], "missing_function", passed_to(name)) for name in self._callables()
        )
        for name in values:
            cost = 4.5 - self._bonus[name]
            yield from ((cost, "missing_factor", joined(op, name)) for op in (ast.Mult(), ast.Div()))
            yield from ((cost + 0.5, "missing_term", joined(op, name)) for op in (ast.Add(), ast.Sub()))
            yield 4.5, "missing_factor", joined(ast.Div(), f"len({name})")
            yield cost, "missing_index", ast.Subscript(ast.Name(name), value)
            yield cost + 1, "missing_index", ast.Subscript(value, ast.Name(name))

    def _rearranged(self, parent: Part) -> Iterator[CostedEdit]:
        """Swap two statements, or move one into or out of the block above it."""
        body = getattr(parent, "body", None)
        for first, second in itertools.pairwise(body if isinstance(body, list) else ()):
            if _is_worth_editing(first) and _is_worth_editing(second):
                yield 3, Edit("wrong_order", [(first, second), (second, first)])
            if (
                isinstance(first, ast.For | ast.While | ast.If)
                and not first.orelse
                and _is_worth_editing(second)
            ):
                deeper = " " * (first.body[0].col_offset - second.col_offset)
                if second.lineno == second.end_lineno:
                    yield 3, Edit("wrong_indentation", [(second, deeper + ast.unparse(second))])
        is_block = isinstance(parent, ast.For | ast.While | ast.If) and not parent.orelse
        if is_block and isinstance(body, list) and len(body) > 1 and body[-1].lineno == body[-1].end_lineno:
            moved = "pass\n" + " " * parent.col_offset + ast.unparse(body[-1])
            yield 2, Edit("wrong_indentation", [(body[-1], moved)])

    def _values(self, line: int) -> list[str]:
        """Return the variables that have a value by this line, and the attributes of `self`."""
        local = [
            name
            for name, first in self._function.variables.items()
            if first <= line and name not in ("self", "_")
        ]
        return [*local, *(f"self.{name}" for name in self._attributes if "self" in self._function.parameters)]

    def _callables(self) -> list[str]:
        """Return the parameters, which may be functions, and the student's other functions and methods."""
        own = [
            *self._definitions.functions,
            *(f"self.{name}" for name in self._methods if name != "__init__"),
        ]
        names = dict.fromkeys([*self._function.parameters, *own])
        return [
            name for name in names if name.removeprefix("self.") not in ("self", self._function.node.name)
        ]

    def _is_known(self, name: str) -> bool:
        return name in self._function.variables or self._definitions.is_known(name)


def _lookalikes(name: str) -> list[str]:
    return [
        other for group in map(str.split, LOOKALIKES) if name in group for other in group if other != name
    ]


def _is_worth_editing(statement: ast.stmt) -> bool:
    """Whether it is more than a docstring, a print, an import or a guard. Changing those mends nothing."""
    match statement:
        case ast.Expr(value=ast.Constant() | ast.Call(func=ast.Name(id="print"))):
            return False
    return not isinstance(statement, ast.Assert | ast.Raise | ast.Import | ast.ImportFrom | ast.Pass)


def _editable(nodes: Iterable[ast.AST]) -> Iterator[Part]:
    """Yield the statements and expressions within `nodes` that are worth editing, in source order."""
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.JoinedStr) and (
            not isinstance(node, ast.stmt) or _is_worth_editing(node)
        ):
            if isinstance(node, ast.expr | ast.stmt):
                yield node
            pending += list(ast.iter_child_nodes(node))[::-1]


def _values_in(part: Part) -> Sequence[ast.expr]:
    """Return the expressions in `part` whose value goes on into a result."""
    values: Sequence[ast.expr | None] = ()
    match part:
        case (
            ast.Assign(value=value)
            | ast.AugAssign(value=value)
            | ast.Return(value=value)
            | ast.Yield(value=value)
        ):
            values = [value]
        case ast.BinOp(left=left, right=right):
            values = [left, right]
        case (
            ast.Call(args=values)
            | ast.Tuple(elts=values, ctx=ast.Load())
            | ast.List(elts=values, ctx=ast.Load())
        ):
            pass
        case ast.Subscript(slice=value) | ast.ListComp(elt=value) | ast.GeneratorExp(elt=value):
            values = [value]
        case ast.Slice(lower=lower, upper=upper):
            values = [lower, upper]
    not_numbers = ast.Constant | ast.Tuple | ast.Slice | ast.Starred | ast.Lambda | ast.Dict
    return [value for value in values if value and not isinstance(value, not_numbers)]


def _swapped(part: Part) -> Iterator[Replacement]:
    """Swap two operands, arguments or items."""
    if isinstance(part, ast.BinOp) and not isinstance(part.op, ast.Add | ast.Mult):
        yield 1, "order_swapped", changed(part, left=part.right, right=part.left)
    field = "args" if isinstance(part, ast.Call) else "elts" if isinstance(part, ast.Tuple | ast.List) else ""
    items = getattr(part, field, [])
    for first, second in itertools.combinations(range(len(items)) if len(items) <= 6 else (), 2):
        swapped = list(items)
        swapped[first], swapped[second] = items[second], items[first]
        yield 1.5, "order_swapped", changed(part, **{field: swapped})


def _shortened(part: Part) -> Iterator[Replacement]:
    """Take out a term, an operation, an argument or the whole statement."""
    match part:
        case ast.BinOp(left=left, op=op, right=right):
            kind = "extra_term" if isinstance(op, ast.Add | ast.Sub) else "extra_factor"
            yield from ((2, kind, side) for side in (left, right))
        case ast.Compare(left=inner) | ast.Subscript(value=inner, ctx=ast.Load()):
            yield 2.5, "extra_operation", inner
        case ast.Attribute(value=inner, attr="T"):
            yield 2, "transposed", inner
        case ast.Call(func=function, args=args, keywords=keywords):
            yield from ((2.5, "extra_operation", inner) for inner in args[:1])
            if isinstance(function, ast.Attribute):
                yield 2.5, "extra_operation", function.value
            for index, argument in enumerate(args):
                cost = 1 if is_self(argument) else 3.5
                yield cost, "wrong_arguments", changed(part, args=[*args[:index], *args[index + 1 :]])
            for keyword in keywords:
                kind = (
                    "wrong_axis"
                    if keyword.arg in ("axis", "dim", "keepdims", "keepdim")
                    else "wrong_arguments"
                )
                yield 2, kind, changed(part, keywords=[each for each in keywords if each is not keyword])
            if isinstance(function, ast.Name) and args and is_self(args[0]):
                yield 0.5, "self_missing", changed(part, func=ast.Name(f"self.{function.id}"), args=args[1:])
        case ast.Expr() | ast.Assign() | ast.AugAssign() | ast.Break() | ast.Continue() | ast.If():
            # First of all: if the check passes without it, any other change to it would mislead.
            yield -2, "extra_statement", ast.Pass()


def _axes(part: Part) -> Iterator[Replacement]:
    """Set `axis` or `keepdims` in a call such as `sum`."""
    if not (isinstance(part, ast.Call) and getattr(part.func, "attr", "") in REDUCTIONS):
        return
    settings: list[dict[str, int]] = [{"axis": 0}, {"axis": 1}, {"axis": -1}, {"keepdims": True}]
    for setting in (*settings, *(each | settings[-1] for each in settings[:-1])):
        kept = [each for each in part.keywords if (each.arg or "").replace("dim", "axis") not in setting]
        added = [ast.keyword(name, ast.Constant(value)) for name, value in setting.items()]
        yield len(setting) - 0.1, "wrong_axis", changed(part, keywords=[*kept, *added])


def _assignments(part: Part) -> Iterator[Replacement]:
    """Change between `=` and `+=`, or return the value instead."""
    match part:
        case ast.AugAssign(target=target, op=op, value=value):
            yield 1.5, "not_copied", ast.Assign([target], ast.BinOp(target, op, value), lineno=0)
            yield 1.5, "wrong_operator", ast.Assign([target], value, lineno=0)
        case ast.Assign(targets=[ast.Name() | ast.Attribute() | ast.Subscript() as target], value=value):
            yield from (
                (3, "wrong_operator", ast.AugAssign(target, op, value)) for op in (ast.Add(), ast.Sub())
            )
            yield 4, "returns_none", ast.Return(value)
        case ast.Expr(value=value) if not isinstance(value, ast.Yield):
            yield 2, "returns_none", ast.Return(value)
