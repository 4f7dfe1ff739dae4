"""Follow what a function returns back through the student's code, to see whether it comes from something.

What is only printed, asserted or tested in a condition is never reached.
"""

import ast
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from grader.code.bindings import FileScopes, Function, ScopedNode

EMPTY_ARRAYS = ("zeros", "zeros_like", "empty", "empty_like")


@dataclass(frozen=True)
class FoundOrigin:
    """Code that was looked for and that a result comes from, with its description."""

    what: str
    code: ScopedNode
    # Whether every way to the result leads through it.
    is_certain: bool = True


# Where a value comes from: the code that is looked for, "other" code, or nowhere.
# "blank" is a value that says nothing either way, such as the 0 or the [] that a loop starts from.
Trace = FoundOrigin | Literal["other", "blank"]


class Flow:
    """Traces values back to where they come from.

    `sought` describes the code that is looked for, and gives "" for any other. `ends` are not followed.
    """

    def __init__(
        self, files: FileScopes, sought: Callable[[ScopedNode], str], ends: Collection[ast.AST]
    ) -> None:
        self._files = files
        self._sought = sought
        self._traces: dict[ast.AST, Trace] = dict.fromkeys(ends, "other")

    def behind(self, definitions: Iterable[ScopedNode]) -> FoundOrigin | None:
        """Return the sought code that a function's results come from, if any, given all its definitions."""
        try:
            trace = _of_alternatives(map(self._trace, definitions))
        except RecursionError:
            return None
        return trace if isinstance(trace, FoundOrigin) else None

    def _trace(self, code: ScopedNode) -> Trace:
        if code.node not in self._traces:
            # For `total = total + x`, which leads back to itself.
            self._traces[code.node] = "other"
            what = self._sought(code)
            self._traces[code.node] = FoundOrigin(what, code) if what else self._follow(code)
        return self._traces[code.node]

    def _follow(self, code: ScopedNode) -> Trace:
        def traces(nodes: Iterable[ast.AST]) -> list[Trace]:
            return [self._trace(code.at(node)) for node in nodes]

        node = code.node
        if is_blank(node):
            return "blank"
        if own := [each for name in code.library_names() for each in self._files.imported(name)]:
            return _of_alternatives(map(self._trace, own))
        if meanings := code.meanings():
            return _of_alternatives(map(self._of_meaning, meanings))
        if isinstance(node, Function | ast.ClassDef):
            return _of_alternatives(map(self._trace, code.results()))
        match node:
            case ast.IfExp():
                return _of_alternatives(traces([node.body, node.orelse]))
            case (
                ast.Tuple(elts=items)
                | ast.List(elts=items)
                | ast.BoolOp(values=items)
                | ast.Dict(values=items)
            ):
                return _of_alternatives(traces(items))
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                return self._trace(code.at(node.elt))
            case ast.Call(func=called):
                given = _of_alternatives(traces([*node.args, *(each.value for each in node.keywords)]))
                # The student's own function may only compare with its argument.
                is_own = any(not isinstance(each.node, ast.alias) for each in code.at(called).meanings())
                return _of_parts([*traces([called]), _doubtful(given) if is_own else given])
        return _of_parts(traces(part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)))

    def _of_meaning(self, meaning: ScopedNode) -> Trace:
        is_code = isinstance(meaning.node, Function | ast.ClassDef | ast.alias | ast.Name | ast.Attribute)
        # A variable of the notebook may be mere data that a library loaded.
        is_data = meaning.scope.parent is None and not is_code
        return _doubtful(self._trace(meaning)) if is_data else self._trace(meaning)


def is_blank(node: ast.AST) -> bool:
    """Return whether it is a placeholder: 0, None, `[]`, `[0] * n`, `np.zeros(n)` or `self`."""
    match node:
        case ast.Constant(value=value):
            return not value
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items):
            return all(map(is_blank, items))
        case ast.BinOp(left=ast.List() as repeated, op=ast.Mult()):
            return is_blank(repeated)
        case ast.Call(func=ast.Attribute(attr=name)):
            return name in EMPTY_ARRAYS
        case ast.Call(func=ast.Name(id="list" | "dict"), args=[], keywords=[]):
            return True
    return isinstance(node, ast.Name) and node.id == "self"


def _of_alternatives(traces: Iterable[Trace]) -> Trace:
    """Return the trace of a value that may be any one of these. It is certain only if all but the blanks are."""
    filled = [trace for trace in traces if trace != "blank"]
    if not filled:
        return "blank"
    is_certain = all(isinstance(trace, FoundOrigin) and trace.is_certain for trace in filled)
    return filled[0] if is_certain else _doubtful(_of_parts(filled))


def _of_parts(traces: Iterable[Trace]) -> Trace:
    """Return the trace of a value that is computed from all of these. It is certain if any of them is."""
    found = [trace for trace in traces if isinstance(trace, FoundOrigin)]
    return max(found, key=lambda each: each.is_certain) if found else "other"


def _doubtful(trace: Trace) -> Trace:
    return replace(trace, is_certain=False) if isinstance(trace, FoundOrigin) else trace
