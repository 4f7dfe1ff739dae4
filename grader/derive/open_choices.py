"""Find what a task leaves to its author, so that another choice becomes a question and not a fail."""

import ast
from collections.abc import Iterator, Sequence

from grader.code.index import reachable
from grader.code.statements import Statement
from grader.derive.checks.cases import Case
from grader.derive.checks.parts import leaves
from grader.derive.task_text import TaskText

# Libraries' classes and functions that number groups in no fixed order.
NUMBERS_GROUPS = {
    "KMeans", "MiniBatchKMeans", "BisectingKMeans", "k_means", "kmeans", "kmeans2", "AgglomerativeClustering",
    "SpectralClustering", "DBSCAN", "HDBSCAN", "OPTICS", "MeanShift", "Birch", "AffinityPropagation",
    "GaussianMixture", "BayesianGaussianMixture", "fcluster", "cut_tree", "connected_components", "factorize",
}  # fmt: skip
ANY_NUMBERING = r"numbered in any|up to (a )?(permutation|relabel|renumber)|numbering (is|does not)"
STATES_PARTS = r"\b(tuple|pair)\b|\breturns?\b.*\band\b"
STATES_SHAPE = (
    r"(?<![`.])\bshape\b|dimension|размер|\b(one|a|each) (row|column) (per|for|is|holds)"
    r"|(\(\w+, ?\w*\)|\b\w{1,2} ?(x|×|by) ?\w{1,2})\W+(array|matrix|tensor)"
)


def open_choices(text: TaskText, cases: Sequence[Case]) -> list[str]:
    """Return the ids of the questions that may be asked about this task's answers."""
    is_open = {
        "other_numbering": _numbers_groups(text) or text.saying(ANY_NUMBERING),
        "other_layout": not (
            text.saying(STATES_SHAPE)
            or any(".shape" in each for each in text.asserts)
            or _has_rows_of_input(cases)
        ),
        "other_parts": not (text.saying(STATES_PARTS) or _are_parts_given(text)),
    }
    return [question for question, holds in is_open.items() if holds]


def _numbers_groups(text: TaskText) -> bool:
    """Return whether the task's code, or code that it builds on, has a library number some groups."""
    statements = text.marked.statements[text.task.file]

    def made_from(statement: Statement) -> Iterator[Statement]:
        return (each for each in statements if each.names.binds & statement.names.reads)

    nodes = (node for each in reachable([text.task.statement], made_from) for node in each.walk())
    return any(_last_name(node.func) in NUMBERS_GROUPS for node in nodes if isinstance(node, ast.Call))


def _has_rows_of_input(cases: Sequence[Case]) -> bool:
    """Return whether every answer holds rows as wide as an input's, as a gradient or a batch does."""

    def shapes(values: object) -> set[tuple[int, ...]]:
        return {tuple(leaf.shape[1:]) for _, leaf in leaves(values) if getattr(leaf, "ndim", 0) > 1}

    return all(
        shapes(case.steps[-1].expected) & shapes([step.arguments for step in case.steps]) for case in cases
    )


def _are_parts_given(text: TaskText) -> bool:
    """Return whether given code shows how many parts the result has: it returns them, or unpacks them."""
    task, marked = text.task, text.marked
    nodes = (node for some in marked.statements.values() for each in some for node in each.walk())
    for node in (each for each in nodes if not marked.is_answer(each)):
        match node:
            case ast.Assign(targets=[ast.Tuple()], value=ast.Call(func=function)):
                if _last_name(function) == task.name.rpartition(".")[2]:
                    return True
    return any(isinstance(each, ast.Return) and not marked.is_answer(each) for each in ast.walk(task.node))


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
