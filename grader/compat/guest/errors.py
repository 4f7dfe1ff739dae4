"""The student's exceptions, rebuilt in the tester so that a test can catch them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from grader.compat.guest.plain import class_named

# Where the error arose in the student's code.
ORIGIN = "_grader_origin"
# Raising one of their exceptions could have a test counted as skipped.
TEST_RUNNERS = ("unittest", "_pytest", "pytest")


def error_class(module: str, name: str, bases: list[type], make: Callable[..., Any]) -> type:
    """The same class where it is loaded here, or else a twin of it. `make` calls the student's class."""
    own = None if module.startswith(TEST_RUNNERS) else class_named(module, name)
    if own and issubclass(own, BaseException):
        return own
    members = {
        "__module__": module,
        "__qualname__": name,
        "__new__": lambda _, *args, **kwargs: make(*args, **kwargs),
        "__init__": lambda *args, **kwargs: None,
        "__str__": lambda error: vars(error)[ORIGIN]["message"],
    }
    return type(name.rpartition(".")[2], tuple(bases) or (Exception,), members)


def error_of(kind: Any, arguments: tuple[Any, ...], attributes: dict[str, Any], origin: Any) -> BaseException:
    """No constructor runs but Python's own."""
    if not issubclass(kind, BaseException):
        raise TypeError("not an exception")
    built_in = next(each for each in kind.__mro__ if each.__module__ == "builtins")
    error: BaseException = built_in.__new__(kind, *arguments)
    try:
        built_in.__init__(error, *arguments)
    except TypeError:
        error.args = arguments
    vars(error).update(
        {name: each for name, each in attributes.items() if name[:1] != "_" and not callable(each)}
    )
    vars(error)[ORIGIN] = origin
    return error
