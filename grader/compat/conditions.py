"""What a test's own comparisons tell about its names, where the teacher's notebook does not say."""

import ast
from collections.abc import Iterator

from grader.compat.ownership import JUDGING


def under_test(tree: ast.Module) -> set[str]:
    """The names that stand alone in a comparison, as in `divmod(7, 2) == (3, 1)` or `clicks == 7`.

    Such a comparison would say nothing unless the name were the student's.
    """
    found = (_names_in(*operands) for operands in _comparisons(tree))
    return {name for names in found if len(names) == 1 for name in names}


def expected_names(tree: ast.Module) -> set[str]:
    """The names that something else is compared with, as in `square(3) == wanted`."""
    compared = (operands for operands in _comparisons(tree) if len(_names_in(*operands)) > 1)
    return {each.id for operands in compared for each in operands if isinstance(each, ast.Name)}


def _comparisons(tree: ast.Module) -> Iterator[list[ast.expr]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            yield [node.left, *node.comparators]
        elif isinstance(node, ast.Call) and JUDGING.search(ast.unparse(node.func)):
            yield node.args


def _names_in(*nodes: ast.expr) -> set[str]:
    return {each.id for node in nodes for each in ast.walk(node) if isinstance(each, ast.Name)}
