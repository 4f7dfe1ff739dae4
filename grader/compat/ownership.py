"""Decide whether each name in a test is the teacher's or the student's.

A student must not be able to replace `np`, `abs` or the teacher's own helpers.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from grader.code.names import names_in
from grader.code.reach import (
    FAMILIAR,
    Binding,
    Modules,
    definitions_in,
    imports_in,
    joined_imports,
    reach_of,
    scope_of,
    split_target,
)
from grader.code.statements import given_statements
from grader.compat.worksheets import TeacherCell, Test, Worksheet

# What a name means where the teacher's notebook does not say, if the student's binds it at all.
USUAL_IMPORTS = """
import numpy, numpy as np, pandas, pandas as pd, matplotlib.pyplot as plt, math, hashlib, json, scipy, sklearn, torch
from hashlib import md5, sha1, sha256
from numpy import allclose, array_equal
"""
JUDGING = re.compile(r"assert|allclose|isclose|array_equal|hashlib|sha\d|md5|^(ok|eq)_$")
REPORTING = re.compile(r"sys\.(__)?stderr|traceback\.print|logging\.|warnings\.warn")
# A release may show what to define only in a comment, as in `# total = ...`.
HINT = re.compile(r"(?m)^[ \t#]*(?:(?:def|class)[ \t]+(\w+)|(\w+(?:, *\w+)*)[ \t]*=(?!=))")
UNFINISHED_OR_STATEFUL = re.compile(r"NotImplementedError|\bglobal\b|\.\.\.\s*$")
BUILT_IN = frozenset(vars(builtins))


@dataclass(frozen=True)
class NameOwners:
    """Who owns which name, at one place in the teacher's notebook."""

    # All of the teacher's imports, and the functions that a tester runs itself.
    scope: dict[str, Binding] = field(default_factory=dict)
    # Of those, the ones that count only if the student has bound the name too.
    unsure: frozenset[str] = frozenset()
    # The functions that the student's kernel has as well.
    given: frozenset[str] = frozenset()
    # The names that an answer cell has bound.
    answers: frozenset[str] = frozenset()


def owners_by_test(
    worksheet: Worksheet, modules: Modules, trees: dict[Test, list[ast.Module]]
) -> dict[Test, NameOwners]:
    """Return the owners that each test starts with, given the parsed code of each test in `trees`.

    What a test cell defines is the teacher's in the tests after it.
    """
    usual = imports_in(ast.parse(USUAL_IMPORTS), {})
    owners, found = NameOwners(usual, frozenset(usual)), {}
    for each in worksheet.cells:
        if each.role in ("given", "locked"):
            owners = _after_given_cell(owners, each, modules)
        elif each.role == "answer":
            owners = _after_answer_cell(owners, each, modules)
        for test in each.tests:
            found[test] = owners
            for tree in trees[test] if each.role == "test" else ():
                bound = scope_of(tree, modules)
                owners = _with(_without(owners, _bound_in(tree)), bound)
    return {test: found.get(test, owners) for test in worksheet.tests}


def runs_in_tester(binding: Binding, modules: Modules) -> bool:
    """Return whether the tester makes this binding itself, and does not take it from the student's kernel.

    It makes functions, the teacher's modules and imports of familiar libraries. Classes and data come from the
    student's kernel, where their objects are.
    """
    module, member = split_target(binding.target, modules)
    if member and (inner := scope_of(modules[module], modules).get(member)):
        return runs_in_tester(inner, {})
    if module:
        return not member
    if binding.target:
        return binding.library in FAMILIAR or any(name.startswith(f"{binding.target}.") for name in modules)
    return not isinstance(binding.node, ast.ClassDef)


def is_judging(function: Binding, owners: NameOwners, modules: Modules) -> bool:
    """Return whether a function asserts, compares, hashes or reports something, itself or through those that it calls."""
    reach = reach_of(function.node, owners.scope, modules)
    asserts = any(isinstance(node, ast.Assert) for node in reach.nodes)
    return asserts or any(JUDGING.search(each) or REPORTING.match(each) for each in reach.targets)


def hinted(source: str) -> set[str]:
    """Return the names that lines of `source` define or assign, even if those lines are comments."""
    return {name for found in HINT.findall(source) for name in re.findall(r"\w+", " ".join(found))}


def _after_given_cell(owners: NameOwners, cell: TeacherCell, modules: Modules) -> NameOwners:
    """Return the owners after a given or a locked cell. Its imports and its judging functions are the teacher's."""
    tree = _tree_of(cell.solved)
    owners = _with(_without(owners, _bound_in(tree)), imports_in(tree, modules))
    for name, binding in definitions_in(tree.body):
        if _is_teachers(binding, owners, modules, is_locked=cell.role == "locked"):
            owners = replace(_with(owners, {name: binding}), given=owners.given | {name})
    return owners


def _after_answer_cell(owners: NameOwners, cell: TeacherCell, modules: Modules) -> NameOwners:
    """Return the owners after an answer cell. All that it binds is the student's, apart from imports."""
    tree = _tree_of(cell.solved)
    imports = imports_in(tree, modules)
    comments = "\n".join(line for line in cell.solved.split("\n") if line.lstrip().startswith("#"))
    answers = (_bound_in(tree) | hinted(comments)) - imports.keys()
    owners = replace(_without(owners, answers), answers=owners.answers | answers)
    # Choosing what to import under an alias may itself be the task, so only an import by its own name counts.
    solved = {
        name: each
        for name, each in imports.items()
        if name in each.target.split(".") and name not in owners.scope
    }
    owners = replace(_with(owners, solved), unsure=owners.unsure | solved.keys())
    # An import that students are shown is the teacher's in any case.
    shown = imports if cell.solved == cell.cell.source else imports_in(_tree_of(cell.cell.source), modules)
    return _with(owners, {name: imports[name] for name in shown if name in imports})


def _is_teachers(binding: Binding, owners: NameOwners, modules: Modules, *, is_locked: bool) -> bool:
    """Return whether a notebook's function is there to judge, or is locked and needs nothing of the student's."""
    if isinstance(binding.node, ast.ClassDef) or UNFINISHED_OR_STATEFUL.search(ast.unparse(binding.node)):
        return False
    reach = reach_of(binding.node, owners.scope, modules)
    is_self_contained = reach.unbound <= BUILT_IN and not getattr(binding.node, "decorator_list", ())
    libraries = {target.partition(".")[0] for target in reach.targets}
    return is_judging(binding, owners, modules) or (
        is_locked and is_self_contained and libraries <= FAMILIAR - {"matplotlib", "torch"}
    )


def _tree_of(source: str) -> ast.Module:
    return ast.Module([node for each in given_statements(source) for node in each.tree], [])


def _bound_in(tree: ast.Module) -> set[str]:
    return names_in(tree.body).binds


def _with(owners: NameOwners, bindings: dict[str, Binding]) -> NameOwners:
    """Return `owners` with these names as the teacher's, and no longer unsure, given or answers."""
    scope = dict(owners.scope)
    for name, binding in bindings.items():
        earlier = scope.get(name)
        is_same_package = earlier and earlier.target == binding.target
        scope[name] = joined_imports(scope[name], binding) if is_same_package else binding
    names = bindings.keys()
    return NameOwners(
        scope,
        owners.unsure.difference(names),
        owners.given.difference(names),
        owners.answers.difference(names),
    )


def _without(owners: NameOwners, names: set[str]) -> NameOwners:
    return replace(owners, scope={name: each for name, each in owners.scope.items() if name not in names})


def under_test(tree: ast.Module) -> set[str]:
    """Return the names that stand alone in a comparison, as in `divmod(7, 2) == (3, 1)` or `clicks == 7`.

    Such a comparison would say nothing unless the name were the student's.
    """
    found = (_names_in(*operands) for operands in _comparisons(tree))
    return {name for names in found if len(names) == 1 for name in names}


def expected_names(tree: ast.Module) -> set[str]:
    """Return the names that something else is compared with, as in `square(3) == wanted`."""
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
