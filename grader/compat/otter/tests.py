"""Read Otter's two kinds of test, OK doctests and `@test_case` functions, from what their files make when run."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import dedent
from typing import Any

from grader.compat.evaluation import evaluated
from grader.compat.worksheets import Test, TestPart
from grader.model.errors import AssignmentError
from grader.sandbox.host.python import Python

# The name under which a test function's module finds the notebook's names. The guest knows it too.
NOTEBOOK_NAMES = "_grader_notebook"


def read_tests(specs: Mapping[str, Any], files: Mapping[str, bytes], python: Python) -> dict[str, Test]:
    """Read tests from their dicts, or by running their sources among `files`. A source may hold no test.

    Both mappings are keyed by the name that `grader.check` is given.
    """
    sources = {key: spec for key, spec in specs.items() if isinstance(spec, str)}
    made = evaluated("The tests", {"kind": "tests", "sources": sources}, files, python) if sources else {}
    tests = {}
    for key, spec in sorted(({key: specs[key] for key in specs.keys() - sources.keys()} | made).items()):
        try:
            if isinstance(spec, str):
                raise ValueError(spec)
            tests[key] = _test(spec, sources.get(key, ""))
        except KeyError as error:
            raise AssignmentError(f"test {key}: the test has no {error}.") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise AssignmentError(f"test {key}: {error}") from None
    ids = [test.id for test in tests.values()]
    # Otter would keep only one of two tests with the same name.
    return {key: replace(test, id=key) if ids.count(test.id) > 1 else test for key, test in tests.items()}


def _test(spec: Mapping[str, Any], source: str) -> Test:
    parts, points = [], []
    for suite in spec["suites"]:
        if suite.get("type", "doctest") != "doctest":
            raise ValueError(f"only doctest suites can be graded, and this is a {suite['type']} suite")
        for case in suite["cases"]:
            is_function = "function" in case
            if is_function:
                code = _call_of(case, source, {each["function"] for each in suite["cases"]})
            else:
                pieces = (suite.get("setup"), case["code"], suite.get("teardown"))
                code = "\n\n".join(dedent(each) for each in pieces if each and each.strip())
            public, message = (
                None if case.get("hidden", True) else code,
                str(case.get("failure_message") or ""),
            )
            parts.append(TestPart("function" if is_function else "doctest", code, public, 0, message))
            points.append(case.get("points"))
    shares = shared_out(spec.get("points"), points)
    cases = [replace(part, points=share) for part, share in zip(parts, shares, strict=True)]
    return Test(str(spec["name"]), cases, bool(spec.get("all_or_nothing")))


def _call_of(case: Mapping[str, Any], source: str, functions: set[str]) -> str:
    """Return the code of one case: its file without the other test `functions`, and a call of its own."""
    name = case["function"]
    others = functions - {name}
    kept = [node for node in ast.parse(source).body if getattr(node, "name", "") not in others]
    arguments = (
        f"{each}={NOTEBOOK_NAMES}" + ("" if each == "env" else f".get({each!r})")
        for each in case["parameters"]
    )
    callee = name if name.isidentifier() else f"globals()[{name!r}]"
    return "\n".join([*map(ast.unparse, kept), f"{callee}({', '.join(arguments)})"])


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
