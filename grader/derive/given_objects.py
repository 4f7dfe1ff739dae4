"""Find the given code that makes a library's object, such as an environment, so that a case can make it again."""

import ast
from collections.abc import Sequence

from grader.code.names import names_in
from grader.code.solutions import regions
from grader.code.statements import Statement
from grader.derive.checks.cases import Source

MAKER = "given_object"


def is_given(statement: Statement) -> bool:
    """Return whether all of it lies outside the marked regions."""
    marked = regions(statement.cell)
    return not any(each.begin < statement.last_line and statement.line <= each.end for each in marked)


def maker_of(expression: ast.expr, earlier: Sequence[Statement]) -> Source | None:
    """Return a function that evaluates `expression` after the `earlier` statements that it needs.

    Return None if one of those is not given to students.
    """
    code = f"{MAKER} = lambda: {ast.unparse(expression)}"
    needed, lines = set(names_in([], code).reads), [code]
    modules = {name for each in earlier for name in each.names.imports}
    for statement in reversed(earlier):
        names = statement.names
        is_star = any(isinstance(each, ast.alias) and each.name == "*" for each in statement.walk())
        is_bound = bool(names.binds & needed)
        if is_bound and not is_given(statement):
            return None
        if (is_bound or is_star or (names.patches | names.calls_on) & (needed - modules)) and is_given(
            statement
        ):
            lines.insert(0, ast.unparse(ast.Module(statement.tree, [])))
            needed = (needed - names.replaces) | names.reads
    return Source("\n".join(lines), MAKER, {})
