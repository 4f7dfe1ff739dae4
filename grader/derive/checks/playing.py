"""Make the calls of one case, in the student's kernel or the reference's, and read what they left."""

import ast
from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any

from grader.checks.student import Student
from grader.checks.values import Value, arguments_of, copy_of, handle_of
from grader.derive.checks.cases import Library, Made, Named, Scaled, Source, Step
from grader.derive.checks.parts import at, with_leaves
from grader.derive.guest.replay import MOST_ORDERS

REPLAY = "grader.derive.guest.replay"
# Each step that may draw random numbers starts from this seed, plus its own number.
SEED = 1234


class Player:
    """Plays steps one by one, and keeps their results for the steps that follow."""

    def __init__(self, code: Student) -> None:
        # Whether a torch module's square matrices are transposed, and which order its like layers are in.
        self.layout = (False, 0)
        self._code = code
        self._steps: list[Step] = []
        self._results: list[Any] = []
        self._targets: list[Any] = []

    @cached_property
    def replay(self) -> Value:
        return self._code.imported(REPLAY)

    def restart(self) -> None:
        self._steps, self._results, self._targets = [], [], []

    def play(self, step: Step) -> Any:
        self._steps.append(step)
        target = self.built(step.target)
        arguments = {name: self.built(value) for name, value in step.arguments.items()}
        self._targets.append(target)
        self._results.append(self._result(step, target, arguments))
        return self._results[-1]

    @property
    def step(self) -> Step:
        """The latest step, even if it did not finish."""
        return self._steps[-1]

    def is_paired(self) -> bool:
        """Return whether every torch module of this case could be given the reference's weights."""
        return all(
            copy_of(self.replay.is_paired(model, wanted)) is True for _, model, wanted in self._networks()
        )

    def other_layouts(self) -> list[tuple[bool, int]]:
        """Return the other values of `layout` that the shapes of a task's torch module leave open."""
        orders, turns = 1, [False]
        for maker, model, wanted in self._networks():
            count = copy_of(self.replay.count_orders(model, wanted)) if maker.task else 0
            if isinstance(count, int) and count > 0:
                orders = max(orders, min(count, MOST_ORDERS))
                if any(len(shape) == 2 and shape[0] == shape[1] for _, shape, *_ in wanted):
                    turns = [False, True]
        return [each for each in product(turns, range(orders)) if each != self.layout]

    def _networks(self) -> Iterator[tuple[Step, Value, list[Any]]]:
        """Yield each object that has been given weights, between the step that made it and those weights."""
        for step, model in zip(self._steps[:-1], self._targets, strict=False):
            if step.action == "weights" and step.arguments["weights"]:
                yield self._steps[step.target.step], model, step.arguments["weights"]

    def function_of_last_step(self) -> Value:
        step, target = self._steps[-1], self._targets[-1]
        return _member(target, step.name)

    def last_call(self) -> tuple[Value, list[Any], dict[str, Any]]:
        """Return the function, the arguments and the keywords with which to make the last step's call again."""
        named, count = list(self.built(self.step.arguments).items()), self.step.positional
        return self.function_of_last_step(), [value for _, value in named[:count]], dict(named[count:])

    @property
    def owner(self) -> Value:
        """The object that the last step made or used."""
        step = self._steps[-1]
        found: Value = self._targets[-1] if step.is_method else self._results[-1]
        return found

    def part(self, part: str) -> Value:
        """Return a part of what the last step left. `part` is its key in `Step.answer`, such as "attribute w"."""
        kind, _, name = part.partition(" ")
        step, found = self._steps[-1], self._results[-1]
        if kind == "argument":
            found = self._argument(len(self._steps) - 1, name)
        elif kind == "attribute":
            found = _reached(self.owner, name)
        elif kind == "inner":
            number, name = name.split(" ", 1)
            made = self._results[int(number)]
            found, name = _reached(made, name), f"{handle_of(made).class_name}.{name}"
        elif kind == "shapes":
            found = self.replay.weight_shapes(self.owner, step.expected.get(part, []), name == "turned")
            name = "the shapes of the parameters"
        elif kind == "weights":
            model = step.arguments.get(name, step.target)
            wanted = next(each for each in self._steps if each.action == "weights" and each.target == model)
            found = self.replay.matched_weights(self.built(model), wanted.arguments["weights"], *self.layout)
            name = f"list({name}.parameters())"
        elif kind == "result" and name:
            found, name = found[int(name)], ""
        elif kind == "digest":
            found = found[int(name)] if name else found
            found, name = self.replay.digest(found), handle_of(found).label
        if name:
            handle_of(found).label = name
        value: Value = found
        return value

    def built(self, value: Any) -> Any:
        """Return `value` with each mark replaced by the object that it stands for."""
        return with_leaves(value, lambda path, leaf: self._built(leaf))

    def _result(self, step: Step, target: Any, arguments: dict[str, Any]) -> Any:
        if step.action == "get":
            return _member(target, step.name)
        if step.action == "weights":
            return (
                self.replay.set_weights(target, arguments["weights"], *self.layout)
                if arguments["weights"]
                else None
            )
        if step.action == "set":
            return setattr(target, step.name, arguments["value"])
        named = list(arguments.items())
        function = _member(target, step.name)
        return function(*(value for _, value in named[: step.positional]), **dict(named[step.positional :]))

    def _argument(self, step: int, name: str) -> Value:
        return arguments_of(self._results[step])[list(self._steps[step].arguments).index(name)]

    def _built(self, leaf: Any) -> Any:
        match leaf:
            case Made(step, path, argument):
                return at(self._argument(step, argument) if argument else self._results[step], path)
            case Named(name, module):
                return getattr(self._code.imported(module), name) if module else self._code[name]
            case Library(module, path):
                return getattr(self._code.imported(module), path) if path else self._code.imported(module)
            case Source(source, name, variables):
                return self.replay.function(source, name, self.built(variables))
            case Scaled(function, factor):
                return self.replay.scaled(self._built(function), factor)
        return leaf


def _reached(thing: Value, path: str) -> Value:
    """Follow a path of attributes and keys, such as "layers[0].w.grad"."""
    match ast.parse(path, mode="eval").body:
        case ast.Attribute(value=owner, attr=name):
            return _member(_reached(thing, ast.unparse(owner)), name)
        case ast.Subscript(value=owner, slice=key):
            return _reached(thing, ast.unparse(owner))[ast.literal_eval(key)]
    return _member(thing, path)


def _member(target: Value, name: str) -> Value:
    """Get the attribute from the kernel, as a Value has special methods of its own, such as `__len__`."""
    session = handle_of(target).session
    return session.get(target, name) if name and session else target
