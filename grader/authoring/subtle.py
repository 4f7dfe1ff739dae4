"""Mistakes that ordinary inputs hide: a lost sign, an early stop, `list.index`, a changed argument, a global.

Such an edit of the reference is often harmless, as `abs` is around a square. So each comes with a way to vary
the checks' inputs, and it counts as wrong only where a run then gives another answer.
"""

import ast
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from grader.code.edits import Edit, changed
from grader.feedback.repair.functions import Function

NUMPY = "__import__('numpy')"
LONGER_RUN, SHORTEST_DATA = 100, 3
EARLY_STOP = f"""
if 'previous_' in locals() and {NUMPY}.allclose({{name}}, previous_, atol=1e-3): break
previous_ = {NUMPY}.array({{name}})
"""


@dataclass(frozen=True)
class Subtle:
    edit: Edit
    # The changed line, as a teacher would write it, and what a check needs in order to notice it.
    code: str
    lesson: str
    # Makes another argument of one that a check handed over.
    vary: Callable[[Any], Any]
    # Whether the task may rule that input out, as it rules out a negative count.
    may_be_harmless: bool = False


def subtle_edits(function: Function, notebook_variables: Collection[str]) -> Iterator[Subtle]:
    for node in ast.walk(function.node):
        yield from _lost_signs(node, function)
        yield from _early_stops(node, function)
        yield from _searched_positions(node)
        yield from _shared_arguments(node, function)
    for parameter in function.node.args.args:
        if parameter.arg in notebook_variables:
            edit = Edit("stale_global", [(_as_expression(parameter), f"unused_{parameter.arg}")])
            code = f"{function.node.name} reads the notebook's {parameter.arg}"
            yield Subtle(edit, code, "Hand over other values than the notebook's own.", _other_value)


def _lost_signs(node: ast.AST, function: Function) -> Iterator[Subtle]:
    lesson = "Try numbers of both signs."
    if isinstance(node, ast.Return) and node.value and not isinstance(node.value, ast.Tuple | ast.Constant):
        edit = Edit("sign_lost", [(node.value, f"{NUMPY}.abs({ast.unparse(node.value)})")])
        yield Subtle(edit, f"return abs({ast.unparse(node.value)})", lesson, _both_signs)
    if node is function.node:
        parts = [part for statement in function.node.body for part in ast.walk(statement)]
        for name in function.parameters:
            uses = [part for part in parts if isinstance(part, ast.Name) and part.id == name]
            if uses and all(isinstance(use.ctx, ast.Load) for use in uses):
                edit = Edit("sign_lost", [(use, f"{NUMPY}.abs({name})") for use in uses])
                yield Subtle(
                    edit,
                    f"{function.node.name} uses abs({name})",
                    f"If {name} can be negative, try that.",
                    _both_signs,
                    True,
                )


def _early_stops(node: ast.AST, function: Function) -> Iterator[Subtle]:
    """In a loop that runs as often as it is told, once what it updates has settled."""
    match node:
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[ast.Name(id=count)]), body=body):
            updates = [each for each in body if isinstance(each, ast.Assign | ast.AugAssign)]
            if count in function.parameters and updates:
                last = updates[-1]
                name = ast.unparse(last.targets[0] if isinstance(last, ast.Assign) else last.target)
                stop = ast.parse(EARLY_STOP.format(name=name)).body
                edit = Edit("stops_early", [(node, changed(node, body=[*body, *stop]))])
                code = f"{function.node.name} stops once {name} has settled"
                yield Subtle(edit, code, "Try a long run, or one that starts at the answer.", _longer_run)


def _searched_positions(node: ast.AST) -> Iterator[Subtle]:
    loop = getattr(node, "iter", None)
    match loop:
        case ast.Call(func=ast.Name(id="enumerate"), args=[ast.Name(id=items)]):
            pair = "({position}, item_)"
        case ast.Call(func=ast.Name(id="zip"), args=[ast.Name(id=items), ast.Name(id=others)]):
            pair = f"(item_, {others}[{{position}}])"
        case ast.Call(
            func=ast.Name(id="range"), args=[ast.Call(func=ast.Name(id="len"), args=[ast.Name(id=items)])]
        ):
            pair = "{position}"
        case _:
            return
    code = f"[{pair.format(position=f'list({items}).index(item_)')} for item_ in {items}]"
    shown = f"{ast.unparse(loop)} finds each position with {items}.index"
    yield Subtle(Edit("position_by_value", [(loop, code)]), shown, "Try repeated values.", _repeats)


def _shared_arguments(node: ast.AST, function: Function) -> Iterator[Subtle]:
    """Where the reference takes care not to change what it was given."""
    new: ast.expr | ast.stmt
    match node:
        case ast.Assign(
            targets=[ast.Name(id=name) as target], value=ast.BinOp(left=ast.Name(id=same)) as value
        ) if name == same:
            new = ast.AugAssign(target, value.op, value.right)
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name) as new, attr="copy"), args=[]):
            pass
        case ast.Call(
            func=ast.Name(id="list") | ast.Attribute(attr="array" | "copy"), args=[ast.Name(id=name) as new]
        ):
            pass
        case _:
            return
    if name in function.parameters:
        code = f"{ast.unparse(new)} in place of {ast.unparse(node)}"
        yield Subtle(
            Edit("argument_changed", [(node, new)]), code, "Use expect_unchanged.", lambda same: same
        )


def _as_expression(parameter: ast.arg) -> ast.expr:
    return ast.copy_location(ast.Name(parameter.arg), parameter)


def _on_data(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a list or an array of measurements. Labels, shares and positions would make no sense once changed."""

    def vary(argument: Any) -> Any:
        is_flat_list = isinstance(argument, list) and all(type(each) in (int, float) for each in argument)
        numbers = np.array(argument) if is_flat_list or isinstance(argument, np.ndarray) else np.array(None)
        if numbers.dtype.kind not in ("fi" if is_flat_list else "f") or numbers.size < SHORTEST_DATA:
            return argument
        if ((numbers >= 0) & (numbers <= 1)).all():
            return argument
        numbers = change(numbers)
        return numbers.tolist() if is_flat_list else numbers

    return vary


_both_signs = _on_data(
    lambda numbers: numbers - 2 * numbers * (np.arange(numbers.size) % 3 != 1).reshape(numbers.shape)
)
_repeats = _on_data(lambda numbers: np.concatenate([numbers[:-1], numbers[:1]]))


def _longer_run(argument: Any) -> Any:
    return argument * LONGER_RUN if type(argument) is int and argument > 2 else argument


def _other_value(argument: Any) -> Any:
    return argument * 0.75 if type(argument) is float else _on_data(lambda numbers: numbers * 2)(argument)
