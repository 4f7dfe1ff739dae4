"""Find the statements that only draw a figure which is then thrown away. A pair plot alone takes a second."""

import ast
from collections.abc import Sequence

from grader.formats.code.bindings import imported_names
from grader.formats.code.statements import Statement

PYPLOT = "matplotlib.pyplot"
# These change nothing but the figure. Plots that jitter their points are left out, since they use up random numbers.
DRAWS = {
    "seaborn": "pairplot heatmap histplot kdeplot displot countplot boxplot violinplot scatterplot jointplot",
    PYPLOT: "plot scatter hist bar barh imshow title suptitle xlabel ylabel xticks yticks legend grid tight_layout",
}
MAY_HAVE_EFFECTS = ast.Call | ast.NamedExpr | ast.Starred | ast.comprehension | ast.Await | ast.Lambda


def without_unused_drawings(statements: Sequence[Statement]) -> list[Statement]:
    """A figure ends with its cell, or at `plt.show()`. Only the drawing right before that is sure to be unused."""
    modules = _modules_by_name(statements)
    kept: list[Statement] = []
    cell, is_figure_over = None, True
    for statement in reversed(statements):
        is_figure_over |= statement.cell is not cell
        cell = statement.cell
        module, function = _plain_call(statement, modules)
        if not (is_figure_over and function in DRAWS.get(module, "").split()):
            kept.append(statement)
            is_figure_over = (module, function) == (PYPLOT, "show")
    return kept[::-1]


def _modules_by_name(statements: Sequence[Statement]) -> dict[str, str]:
    """An empty module is for a name that is also given some other meaning."""
    modules: dict[str, str] = {}
    for statement in statements:
        imported = dict(pair for node in statement.tree for pair in imported_names(node))
        for name in statement.names.binds:
            module = imported.get(name, "")
            modules[name] = module if modules.get(name, module) == module else ""
    return modules


def _plain_call(statement: Statement, modules: dict[str, str]) -> tuple[str, str]:
    """The module and the function, if it is one call whose result is dropped, and whose arguments are only read."""
    match statement.tree:
        case [ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=owner), attr=function)) as call)]:
            inside = (part for argument in (*call.args, *call.keywords) for part in ast.walk(argument))
            if not any(isinstance(part, MAY_HAVE_EFFECTS) for part in inside):
                return modules.get(owner, ""), function
    return "", ""
