"""Hold what `@check` declares about a function in checks.py, and call that function."""

import inspect
import math
import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.checks.check import Check
from grader.checks.work import Needs
from grader.model.messages import Message

CheckFunction = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Declared:
    """A check's function, with the options of its `@check`."""

    function: CheckFunction
    needs: Needs
    # Working helpers by name, or the names of the reference's own.
    working: Mapping[str, Callable[..., Any]] | Sequence[str]
    # None where assignment.toml gives them.
    points: float | None
    hidden: bool
    forbidden: tuple[str, ...] = ()
    # Takes the place of `function` in the official run. It is for a check whose secret inputs are stored.
    secret_function: CheckFunction | None = None
    # Takes the place of the docstring as the title.
    given_title: str | None = None
    # Whether it may accept any value, and so cannot itself tell an untouched blank from an answer.
    accepts_any: bool = False

    def __post_init__(self) -> None:
        is_number = isinstance(self.points, int | float) and not isinstance(self.points, bool)
        if self.points is not None and not (is_number and math.isfinite(self.points) and self.points >= 0):
            raise ValueError(f"points must be a number, 0 or more, not {self.points!r}")
        if inspect.isgeneratorfunction(self.function) or inspect.iscoroutinefunction(self.function):
            raise TypeError("a check must be a plain function: with `yield` or `async` it would never run")
        for library in self.forbidden:
            if not all(map(str.isidentifier, str(library).split("."))):
                raise ValueError(
                    f"forbidden takes names as they are imported, such as sklearn, not {library!r}"
                )
        if self.forbidden and not self.needs.names:
            raise ValueError("forbidden needs `needs`, to tell whose answer must be the student's own")
        if self.needs.file.startswith(("/", "..")):
            raise ValueError("file must be a path within the student's folder, such as pkg/layers.py")

    @property
    def id(self) -> str:
        return self.function.__name__

    @cached_property
    def title(self) -> Message:
        """The first paragraph of the function's docstring."""
        source = inspect.getdoc(self.function) if self.given_title is None else self.given_title
        return Message(" ".join((source or "").partition("\n\n")[0].split()))

    @cached_property
    def parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values())

    @property
    def uses_reference(self) -> bool:
        borrows_helpers = bool(self.working) and not isinstance(self.working, Mapping)
        return borrows_helpers or any(each.name == "reference" for each in self.parameters)

    @property
    def uses_rng(self) -> bool:
        return "rng" in self._roles.values() or self._takes_varargs

    @property
    def has_secret_inputs(self) -> bool:
        return self.uses_rng or self.secret_function is not None

    def call(self, student: object, reference: object, rng: object, *, is_secret: bool) -> Any:
        if is_secret and self.secret_function:
            return self.secret_function(student, reference, rng)
        if self._takes_varargs:
            return self.function(student, rng)
        arguments = {"student": student, "reference": reference, "rng": rng}
        return self.function(**{name: arguments[role] for name, role in self._roles.items()})

    @cached_property
    def _roles(self) -> dict[str, str]:
        """Map each parameter to what it gets, by its name. Other names get the student and then `rng`."""
        names = [each.name for each in self.parameters]
        named = {name: name for name in names if name in ("student", "reference", "rng")}
        unclaimed = (role for role in ("student", "rng") if role not in named)
        return named | dict(zip((name for name in names if name not in named), unclaimed, strict=False))

    @property
    def _takes_varargs(self) -> bool:
        return any(each.kind is each.VAR_POSITIONAL for each in self.parameters)


@dataclass(frozen=True, kw_only=True, eq=False)
class DeclaredCheck(Check):
    """A check that has a declaration. It holds what an attempt needs to know, and `DefinitionCheck` runs it."""

    needs: Needs
    declared: Declared
    # The assignment's folder, to say where an error of the teacher's arose.
    folder: Path


def declare(
    needs: str | Sequence[str],
    file: str,
    given: str,
    working: Mapping[str, Callable[..., Any]] | Sequence[str],
    points: float | None,
    hidden: bool,
    forbidden: str | Sequence[str] = (),
) -> Callable[[CheckFunction], Declared]:
    """Return the decorator that `@check` stands for."""
    names = (needs,) if isinstance(needs, str) else tuple(needs)
    helpers = [working] if isinstance(working, str) else working
    needed = Needs(names, posixpath.normpath(file) if file else "", given)
    libraries = (forbidden,) if isinstance(forbidden, str) else tuple(forbidden)
    return lambda function: Declared(function, needed, helpers, points, hidden, libraries)
