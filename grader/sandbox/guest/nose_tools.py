"""A stand-in for `nose.tools`, which many nbgrader tests import and which Python 3.12 can no longer run."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

# Names that unittest has dropped since.
OLD_NAMES = {
    "assert_equals": "assert_equal",
    "assert_not_equals": "assert_not_equal",
    "assert_almost_equals": "assert_almost_equal",
    "assert_not_almost_equals": "assert_not_almost_equal",
    "assert_raises_regexp": "assert_raises_regex",
    "assert_regexp_matches": "assert_regex",
    "assert_not_regexp_matches": "assert_not_regex",
    "assert_items_equal": "assert_count_equal",
    "ok_": "assert_true",
    "eq_": "assert_equal",
}


def tool(name: str) -> Any:
    """Return one of nose's tools. This is the module's `__getattr__`, so unittest is imported only if used."""
    if name == "__all__":
        return list(_tools())
    if name.startswith("__") or name not in _tools():
        raise AttributeError(f"module 'nose.tools' has no attribute {name!r}")
    return _tools()[name]


@functools.cache
def _tools() -> dict[str, Any]:
    import unittest

    case = unittest.TestCase()
    tools = {
        re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name): getattr(case, name)
        for name in dir(case)
        if name.startswith("assert") and "_" not in name
    }
    tools.update({old: tools[new] for old, new in OLD_NAMES.items()})
    return {**tools, "raises": _raises, "nottest": lambda test: test, "istest": lambda test: test}


def _raises(*kinds: type[BaseException]) -> Callable[[Any], Any]:
    def decorate(test: Any) -> Any:
        @functools.wraps(test)
        def expecting(*args: Any, **kwargs: Any) -> None:
            with _tools()["assert_raises"](kinds):
                test(*args, **kwargs)

        return expecting

    return decorate
