"""Write Python that repeats a check's failing call in the student's own notebook, beside the expected value."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from grader.checks.mistakes import Crash
from grader.checks.transcript import Path, Request, tagged
from grader.feedback import literals
from grader.feedback.failure import FailedCall
from grader.feedback.literals import (
    INDENT,
    Bracketed,
    CannotBeWritten,
    KnownSource,
    SourceText,
    call,
    laid_out,
    prefixed,
)
from grader.sandbox.guest.codec import decode

LONGEST_SNIPPET, MOST_ITEMS_SHOWN = 100_000, 1000
IMPORTS = {
    **literals.IMPORTS,
    "islice(": "from itertools import islice",
    "random.seed(": "import random",
    "pprint(": "from pprint import pprint",
    "Mock(": "from unittest.mock import Mock, patch",
}
MOCK_COMMENT = "# Each Mock repeats the answers that working code of the grader's gave in this check"


def shown_as(source: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Say how a function that a check hands over is written in the student's snippet. A lambda needs none.

    Example::

        student.integrate(shown_as("np.square", square), 0, 1)
    """
    vars(function)["source"] = source
    return function


def snippet(failure: FailedCall, module: str = "__main__") -> str:
    """Return the snippet, or "" if the input cannot be shown. `module` is where the student's names are."""
    try:
        code = _SnippetWriter(failure, module).program()
    except (CannotBeWritten, ValueError):
        return ""
    return code if len(code) <= LONGEST_SNIPPET else ""


@dataclass(frozen=True)
class _CallbackSource(KnownSource):
    number: int


class _SnippetWriter:
    """Writes a failure's steps as one function, so that no variable of the notebook is replaced."""

    def __init__(self, failure: FailedCall, module: str) -> None:
        self._failure, self._module = failure, module
        self._names = {step.arguments[0] for step in failure.steps if step.action == "lookup"}
        # Source for each object in the kernel, by its path.
        self._sources: dict[Path, str] = {}
        self._body: list[SourceText] = []
        self._patches: list[SourceText] = []

    def program(self) -> str:
        self._print_expected()
        for step in self._failure.steps:
            self._write(step)
        self._print_answer()
        code = [line for patch in self._patches for line in laid_out(patch)]
        code += ["def repeat_the_check():", *(line for each in self._body for line in laid_out(each, INDENT))]
        source = "\n".join(code)
        imports = [line for use, line in IMPORTS.items() if use in source]
        comment = [MOCK_COMMENT] if "Mock(" in source else []
        return "\n".join([*imports, "", *comment, source, "", "repeat_the_check()"])

    def _print_expected(self) -> None:
        """Print it first, as the call may crash. A variable's would give the answer away."""
        expected = self._failure.expected
        if expected and self._failure.session.has_inputs:
            try:
                value = literals.literal(expected.value)
            except CannotBeWritten:
                return
            title = "Expected, for example:" if expected.is_example else "Expected:"
            self._print(title, self._assign("expected", value))

    def _print_answer(self) -> None:
        path, last = self._failure.path, self._failure.steps[-1]
        if path and last.reply:
            answer = self._source(*path)
            self._print("Yours:", self._listed(answer) if last.reply.withheld == "iterator" else answer)

    def _print(self, title: str, source: str) -> None:
        if self._failure.mistake.id == "wrong_shape":
            self._body.append(f"print({title!r}, getattr({source}, 'shape', ''))")
        else:
            self._body.append(f"print({title!r})")
        self._body.append(f"pprint({source}, width=120, compact=True)")

    def _write(self, step: Request) -> None:
        if step.action == "replace":
            self._patch(*step.arguments[:2])
            return
        arguments = map(self._decoded, step.arguments)
        source = (
            self._call(step, *arguments) if step.action == "call" else self._other_action(step, *arguments)
        )
        if step.reply:
            self._sources[(step.reply.handle,)] = source
        elif source:
            self._print("Yours:", source)

    def _call(self, step: Request, function: Any, args: list[Any], kwargs: dict[str, Any]) -> str:
        """Write a call. An argument that a later step looks at gets a variable of its own."""
        if len(step.keywords) == len(kwargs) and all(map(str.isidentifier, step.keywords)):
            kwargs = dict(zip(step.keywords, kwargs.values(), strict=True))
        values = [*args, *kwargs.values()]
        for path in self._paths_used():
            if step.reply and path[0] == step.reply.arguments and path[:2] not in self._sources:
                name = self._sources[path[:2]] = self._assign("argument", literals.literal(values[path[1]]))
                values[path[1]] = KnownSource(name)
        named = dict(zip(kwargs, values[len(args) :], strict=True))
        code = call(self._name_of(function), values[: len(args)], named)
        return self._assign("model" if step.gave_object else "answer", code)

    def _other_action(self, step: Request, *arguments: Any) -> str:
        """Write the lines for any step but a call, and return source for its result."""
        match step.action, arguments:
            case "lookup", [str(name)]:
                if self._module != "__main__":
                    self._body.append(f"from {self._module} import {name}")
                return name
            # The trace of a network would tell the student nothing.
            case "import", [str(module)] if not module.startswith("grader.networks."):
                self._body.append(f"import {module}")
                return module
            case "get", [owner, name]:
                return f"{self._name_of(owner)}.{name}"
            case "item", [owner, key]:
                return self._assign(
                    "item", Bracketed(f"{self._name_of(owner)}[", [literals.literal(key)], "]")
                )
            case "keep", [value]:
                return self._name_of(value)
            case "read", [value, _]:
                was_iterator = any(
                    each.reply
                    and each.reply.withheld == "iterator"
                    and step.arguments[0] == {"handle": each.made[:1]}
                    for each in self._failure.steps
                )
                return self._listed(self._name_of(value)) if was_iterator else self._name_of(value)
            case "len" | "iter", [value]:
                return self._assign("value", call(step.action, [value]))
            case "next", [iterator]:
                return self._assign("items", f"list(islice({self._name_of(iterator)}, 1))")
            case "set", [owner, name, value]:
                self._body.append(prefixed(f"{self._name_of(owner)}.{name} = ", literals.literal(value)))
            case "set_item", [owner, key, value]:
                target = f"{self._name_of(owner)}[{self._name_of(key)}] = "
                self._body.append(prefixed(target, literals.literal(value)))
            case "seed", [seed]:
                self._body += [f"random.seed({seed})", f"np.random.seed({seed})"]
                self._body.append(f"'torch' in globals() and globals()['torch'].manual_seed({seed})")
            case _:
                raise CannotBeWritten(step.action)
        return ""

    def _listed(self, iterator: str) -> str:
        """Write a line that collects an iterator's items, and return the name of the list."""
        mistake = self._failure.mistake
        may_be_endless = isinstance(mistake, Crash) and mistake.fault.limit
        items = f"islice({iterator}, {MOST_ITEMS_SHOWN})" if may_be_endless else iterator
        return self._assign("items", f"list({items})")

    def _patch(self, path: str, helper: Any) -> None:
        """Write a decorator that stands in for a working helper, if the student's code called it."""
        number = helper["callback"][0] if "callback" in helper else None
        if number is None or self._answers(number):
            stand_in = self._decoded(helper) if number is None else self._mock(number)
            self._patches.append(call("@patch", [f"{self._module}.{path}", stand_in], {"create": True}))

    def _decoded(self, encoded: Any) -> Any:
        builders: dict[str, Callable[..., Any]] = {
            "handle": lambda *path: KnownSource(self._source(*path)),
            "callback": self._callback,
            "iterator": self._iterator,
            "pickle": literals.library_object,
        }
        return decode(encoded, builders)

    def _callback(self, number: int, name: str) -> _CallbackSource:
        try:
            return _CallbackSource(
                literals.function_source(*self._failure.session.callbacks.handed_over[number]), number
            )
        except CannotBeWritten:
            return _CallbackSource(self._mock(number).code, number)

    def _mock(self, number: int) -> KnownSource:
        return KnownSource(call("Mock", (), {"side_effect": self._answers(number)}))

    def _iterator(self, next_item: _CallbackSource) -> KnownSource:
        return KnownSource(call("iter", [[found[0] for found in self._answers(next_item.number) if found]]))

    def _answers(self, number: int) -> list[Any]:
        """Return what the callback with this number answered, call by call."""
        answers = []
        for asked, answer in (each for step in self._failure.steps for each in step.callbacks):
            if asked.callback != number:
                continue
            if answer.get("changed", asked.value) != asked.value:
                raise CannotBeWritten("the helper changes its arguments")
            if "refusal" in answer:
                answers.append(KnownSource(call("ValueError", [str(self._failure.mistake.message)])))
            else:
                answers.append(self._decoded(answer["value"]))
        return answers

    def _source(self, *path: Any) -> str:
        """Return source for the object at `path` in the kernel."""
        path = self._failure.session.transcript.from_step(path)
        for length in (2, 1):
            if path[:length] in self._sources:
                return self._sources[path[:length]] + "".join(f"[{key!r}]" for key in path[length:])
        raise CannotBeWritten("no step made it")

    def _paths_used(self) -> Iterator[Path]:
        for step in self._failure.steps:
            yield from map(tuple, tagged(step.arguments, "handle"))

    def _name_of(self, value: Any) -> str:
        """Return a short expression for `value`, assigning it to a variable if need be."""
        code = literals.literal(value)
        return (
            code if isinstance(value, KnownSource) and isinstance(code, str) else self._assign("value", code)
        )

    def _assign(self, wanted: str, code: SourceText) -> str:
        """Assign `code` to a new variable, and return its name: `wanted`, with a number if that is taken."""
        names = (f"{wanted}{number if number > 1 else ''}" for number in itertools.count(1))
        name = next(each for each in names if each not in self._names)
        self._names.add(name)
        self._body.append(prefixed(f"{name} = ", code))
        return name
