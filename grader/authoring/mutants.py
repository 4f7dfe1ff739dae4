"""Make mutants: copies of the reference with one small edit in a solution region. A good check fails each.

There are two families of edit. The plain ones, from `code.edits.small_mistakes`, change an operator, a sign, a number or a
bound. The subtle ones imitate mistakes that ordinary inputs hide. They often change nothing, as `abs` does around
a square, so `equivalence.py` tries each before it counts.
"""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from grader.authoring.solution import Solution
from grader.code.edits import Edit, changed, small_mistakes
from grader.code.inspection import judged_node
from grader.code.solutions import regions
from grader.code.statements import split_statements
from grader.feedback.repair.functions import Function
from grader.files.notebooks import Cell
from grader.model.result import Place
from grader.model.submission import Submission

EXPECT_UNCHANGED = "Use expect_unchanged."
NUMPY = "__import__('numpy')"
EARLY_STOP = f"""
if 'previous_' in locals() and {NUMPY}.allclose({{name}}, previous_, atol=1e-3): break
previous_ = {NUMPY}.array({{name}})
"""


@dataclass(frozen=True)
class Mutant:
    # Its `code` is the changed line, or a description of the change.
    place: Place
    submission: Submission
    # The function, class or variable that it changes, and "Class.method" if it is in one.
    names: Collection[str]
    # What a check needs in order to notice it.
    lesson: str = ""
    # Whether the task may rule out the inputs on which it is wrong, such as a negative count.
    may_be_harmless: bool = False


@dataclass(frozen=True)
class Mutation:
    """An edit, and what the teacher is told if no check notices it."""

    edit: Edit
    # Shown in place of the changed line.
    description: str = ""
    lesson: str = ""
    may_be_harmless: bool = False

    def applied(self, solution: Solution, cell: Cell) -> Mutant:
        # `cell` may come from another reading of the same file.
        own = next(
            each for each in solution.code_cells if (each.file, each.number) == (cell.file, cell.number)
        )
        source, line = self.edit.applied(own.source), self.edit.line
        code = self.description or source.split("\n")[line - 1].strip()
        return Mutant(
            msgspec.structs.replace(own.place(line), code=code),
            solution.edited({own: source}),
            _names_at(own, line),
            self.lesson,
            self.may_be_harmless,
        )


def mutants(
    solution: Solution, judged: Collection[str] | None = None, manual: Collection[str] = ()
) -> Iterator[Mutant]:
    """Yield a mutant for each plain edit of the solution regions.

    With `judged`, mutate only the cells that define a function, a class or one of those names. The functions and
    methods in `manual` are graded by a person, and are left alone.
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
                and any(region.begin + 1 < node.lineno <= region.end for region in answers)
            ):
                yield from (Mutation(edit).applied(solution, cell) for edit in small_mistakes(node))


def subtle_mutations(function: Function, notebook_variables: Collection[str]) -> Iterator[Mutation]:
    """Yield the subtle edits of a function, if students write any of its lines."""
    if not _overlaps_solution(function):
        return
    for node in ast.walk(function.node):
        yield from _lost_signs(node, function)
        yield from _early_stops(node, function)
        yield from _positions_by_value(node)
        yield from _changed_arguments(node, function)
    yield from _stale_globals(function, notebook_variables)


def _lost_signs(node: ast.AST, function: Function) -> Iterator[Mutation]:
    """Put `abs` around a returned value, or around every use of a parameter."""
    if isinstance(node, ast.Return) and node.value and not isinstance(node.value, ast.Tuple | ast.Constant):
        edit = Edit("sign_lost", [(node.value, f"{NUMPY}.abs({ast.unparse(node.value)})")])
        yield Mutation(edit, f"return abs({ast.unparse(node.value)})", "Try numbers of both signs.")
    if node is function.node:
        parts = [part for statement in function.node.body for part in ast.walk(statement)]
        for name in function.parameters:
            uses = [part for part in parts if isinstance(part, ast.Name) and part.id == name]
            if uses and all(isinstance(use.ctx, ast.Load) for use in uses):
                yield Mutation(
                    Edit("sign_lost", [(use, f"{NUMPY}.abs({name})") for use in uses]),
                    f"{function.node.name} uses abs({name})",
                    f"If {name} can be negative, try that.",
                    may_be_harmless=True,
                )


def _early_stops(node: ast.AST, function: Function) -> Iterator[Mutation]:
    """Leave a loop over `range(parameter)` as soon as the last variable that it updates has settled."""
    match node:
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[ast.Name(id=count)]), body=body):
            updates = [each for each in body if isinstance(each, ast.Assign | ast.AugAssign)]
            if count in function.parameters and updates:
                last = updates[-1]
                name = ast.unparse(last.targets[0] if isinstance(last, ast.Assign) else last.target)
                stop = ast.parse(EARLY_STOP.format(name=name)).body
                yield Mutation(
                    Edit("stops_early", [(node, changed(node, body=[*body, *stop]))]),
                    f"{function.node.name} stops once {name} has settled",
                    "Try a long run, or one that starts at the answer.",
                )


def _positions_by_value(node: ast.AST) -> Iterator[Mutation]:
    """Make a loop find each item's position with `list.index`, which is wrong where values repeat."""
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
    description = f"{ast.unparse(loop)} finds each position with {items}.index"
    yield Mutation(Edit("position_by_value", [(loop, code)]), description, "Try repeated values.")


def _changed_arguments(node: ast.AST, function: Function) -> Iterator[Mutation]:
    """Change an argument in place, where the reference copies it or binds its name anew."""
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
        description = f"{ast.unparse(new)} in place of {ast.unparse(node)}"
        yield Mutation(Edit("argument_changed", [(node, new)]), description, EXPECT_UNCHANGED)


def _stale_globals(function: Function, notebook_variables: Collection[str]) -> Iterator[Mutation]:
    """Rename a parameter, so that the body reads the notebook's variable of that name."""
    for parameter in function.node.args.args:
        if parameter.arg in notebook_variables:
            name = ast.copy_location(ast.Name(parameter.arg), parameter)
            yield Mutation(
                Edit("stale_global", [(name, f"unused_{parameter.arg}")]),
                f"{function.node.name} reads the notebook's {parameter.arg}",
                "Hand over other values than the notebook's own.",
            )


def _overlaps_solution(function: Function) -> bool:
    first, last = function.node.lineno, function.node.end_lineno or 0
    answers = (region for region in regions(function.statement.cell) if region.is_solution)
    return any(region.begin + 1 < last and first <= region.end for region in answers)


def _names_at(cell: Cell, line: int) -> list[str]:
    """Return the names that the statement on this line binds, and "Class.method" if the line is in a method."""
    names: list[str] = []
    for statement in (each for each in split_statements([cell]) if each.line <= line <= each.last_line):
        names += statement.names.binds
        for top in (each for each in statement.tree if isinstance(each, ast.ClassDef)):
            methods = (each for each in top.body if isinstance(each, ast.FunctionDef))
            names += [
                f"{top.name}.{each.name}" for each in methods if each.lineno <= line <= (each.end_lineno or 0)
            ]
    return names
