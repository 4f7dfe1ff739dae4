"""Read Otter's two kinds of test, OK doctests and `@test_case` functions, without running their files."""

import ast
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from textwrap import dedent
from typing import Any

from grader.compat.worksheets import Test, TestPart
from grader.model.errors import AssignmentError

# The name under which a test function's module finds the notebook's names. The guest knows it too.
NOTEBOOK_NAMES = "_grader_notebook"
CASE_PARAMETERS = ("name", "points", "hidden", "success_message", "failure_message")
PLAIN_FUNCTIONS = {
    each.__name__: each for each in (dict, list, tuple, range, len, sum, round, float, int, str)
}


def read_test(spec: str | Mapping[str, Any], where: str) -> Test | None:
    """Read a test from a file's source, or from an OK test's dict. Return None for a file that is no test."""
    try:
        if isinstance(spec, Mapping):
            return _ok_test(spec)
        tree = ast.parse(spec)
        constants = _constants(tree)
        if isinstance(constants.get("test"), dict) and "suites" in constants["test"]:
            return _ok_test(constants["test"])
        if any(map(_decorator_of, tree.body)) or constants.get("OK_FORMAT") is False:
            return _function_test(tree, constants)
        if "OK_FORMAT" in constants:
            raise ValueError("`test` must be written out as a dict")
    except KeyError as error:
        raise AssignmentError(f"{where}: the test has no {error}.") from None
    except (SyntaxError, ValueError, TypeError, AttributeError, NameError) as error:
        raise AssignmentError(f"{where}: {error}") from None
    return None


def _ok_test(spec: Mapping[str, Any]) -> Test:
    cases, points = [], []
    for suite in spec["suites"]:
        if suite.get("type", "doctest") != "doctest":
            raise ValueError(f"only doctest suites can be graded, and this is a {suite['type']} suite")
        for case in suite["cases"]:
            parts = (suite.get("setup"), case["code"], suite.get("teardown"))
            code = "\n\n".join(dedent(part) for part in parts if part and part.strip())
            public = None if case.get("hidden", True) else code
            cases.append(TestPart("doctest", code, public, 0, case.get("failure_message") or ""))
            points.append(case.get("points"))
    return _test(spec, cases, points)


def _function_test(tree: ast.Module, constants: Mapping[str, Any]) -> Test:
    """Read a file of test functions. A case is the file without the other functions, and a call of its own."""
    functions = {
        node.name: node for node in tree.body if isinstance(node, ast.FunctionDef) and _decorator_of(node)
    }
    around = [
        node for node in tree.body if not _decorator_of(node) and "otter" not in getattr(node, "module", "")
    ]
    cases, points = [], []
    for function in functions.values():
        decorator = _decorator_of(function)
        assert decorator
        settings = dict(
            zip(CASE_PARAMETERS, (_value(each, constants) for each in decorator.args), strict=False)
        )
        settings |= {str(each.arg): _value(each.value, constants) for each in decorator.keywords}
        function.decorator_list.remove(decorator)
        arguments = (
            f"{each.arg}={NOTEBOOK_NAMES}" + ("" if each.arg == "env" else f".get({each.arg!r})")
            for each in (*function.args.args, *function.args.kwonlyargs)
        )
        code = "\n".join([*map(ast.unparse, (*around, function)), f"{function.name}({', '.join(arguments)})"])
        cases.append(
            TestPart(
                "function",
                code,
                None if settings.get("hidden") else code,
                0,
                settings.get("failure_message") or "",
            )
        )
        points.append(settings.get("points"))
    return _test(constants, cases, points)


def _test(spec: Mapping[str, Any], cases: list[TestPart], points: list[float | None]) -> Test:
    shares = shared_out(spec.get("points"), points)
    cases = [replace(case, points=share) for case, share in zip(cases, shares, strict=True)]
    return Test(str(spec["name"]), cases, bool(spec.get("all_or_nothing")))


def shared_out(total: Any, own: Sequence[float | None]) -> list[float]:
    """Return each case's points, by Otter's rules. Cases with none of their own share what is left of `total`.

    >>> shared_out(3, [2, None, None])
    [2, 0.5, 0.5]
    """
    if isinstance(total, list):
        if len(total) != len(own):
            raise ValueError(f"there are {len(own)} cases, and points for {len(total)}")
        total, own = None, total
    given = sum(each or 0 for each in own)
    if total is None:
        total = given or 1
    if given > total + 1e-9:
        raise ValueError(f"the cases have {given} points, and the question only {total}")
    return [(total - given) / own.count(None) if each is None else each for each in own]


def _decorator_of(node: ast.stmt) -> ast.Call | None:
    """Return a function's `@test_case(...)` decorator, if it has one."""
    calls = (each for each in getattr(node, "decorator_list", ()) if isinstance(each, ast.Call))
    return next((each for each in calls if ast.unparse(each.func).endswith("test_case")), None)


def _constants(tree: ast.Module) -> dict[str, Any]:
    """Return the file's top-level variables whose values `_value` can work out."""
    constants: dict[str, Any] = {}
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                # Anything else is the tests' own data, which is worked out when they run.
                with suppress(NameError):
                    constants[name] = _value(value, constants)
    return constants


def _value(node: ast.expr, constants: Mapping[str, Any]) -> Any:
    """Evaluate a literal, or arithmetic on earlier constants, such as `1 / 3`."""
    return eval(compile(ast.Expression(node), "", "eval"), {"__builtins__": PLAIN_FUNCTIONS, **constants})
