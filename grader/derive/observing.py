"""Play a case on the reference, and read all that each call gave or changed, apart from what is private."""

import re
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.student import Student
from grader.checks.values import Value, copy_of, handle_of, without_tensors
from grader.derive import data
from grader.derive.checks.cases import Case, Made, Path, Private, Step
from grader.derive.checks.differences import is_same
from grader.derive.checks.parts import leaves
from grader.derive.checks.playing import SEED, Player
from grader.derive.guest.replay import MOST_ITEMS
from grader.derive.reading import MarkedSolution, Method
from grader.derive.tasks import RESULT_ATTRIBUTE, TaskCode, written_attributes

PROBES = "grader.derive.guest.probes"
SHIFT_OR_SCALE = re.compile(r"(^|[._])(b|bias|beta|gamma)[\d_]*($|\.)")
# The tolerance within which a value counts as unchanged by a call.
UNCHANGED = 1e-12
# For an argument, by step and parameter: the earlier step whose result has the shape that it must have.
FittedArguments = dict[tuple[int, str], int]


class Observer:
    """Plays cases of one task in one copy of the reference's kernel."""

    def __init__(self, reference: Student, task: TaskCode, marked: MarkedSolution) -> None:
        self.player = Player(reference)
        # By step: the random functions in its code, and the generators' states before and after it.
        self.drawings: dict[int, tuple[list[str], list[list[int]]]] = {}
        self._reference = reference
        self._task = task
        self._marked = marked

    @cached_property
    def probes(self) -> Value:
        return self._reference.imported(PROBES)

    @property
    def has_drawn(self) -> bool:
        return any(words or states[0] != states[1] for words, states in self.drawings.values())

    def is_judged(self, step: Step, case: Case) -> bool:
        return step.task == self._task.id or step is case.steps[-1]

    def completed(self, case: Case, fitted: FittedArguments) -> Case:
        """Fill in the weights of each model, and reshape the `fitted` arguments to the results that they follow."""
        if not (fitted or any(step.action == "weights" for step in case.steps)):
            return case
        self.player.restart()
        steps, results = list[Step](), list[Any]()
        for number, step in enumerate(case.steps):
            arguments = dict(step.arguments)
            for (owner, name), earlier in fitted.items():
                if owner == number and name in arguments:
                    arguments[name] = data.in_shape(
                        arguments[name], data.first_array(copy_of(results[earlier])).shape
                    )
            if step.action == "weights":
                arguments["weights"] = self._weights(steps, step)
            steps.append(replace(step, arguments=arguments))
            results.append(self.player.play(steps[-1]) if number < len(case.steps) - 1 else None)
        return replace(case, steps=steps)

    def watched(self, case: Case) -> tuple[Case, dict[str, int]]:
        """Return what `played` does, and the number of "calls" and of "ties" in it."""
        self.probes.watch()
        try:
            played = self.played(case, SEED)
        finally:
            seen = copy_of(self.probes.watched())
        return played, seen

    def played(self, case: Case, seed: int, *, is_quick: bool = False) -> Case:
        """Return the case with an answer for each judged step, and for each step that draws random numbers.

        `is_quick` skips filling in `drawings`.
        """
        self.player.restart()
        steps = []
        for number, step in enumerate(case.steps):
            draws = self._draws(step)
            if step.action == "call":
                self._reference.reseed(seed + number)
            if step.action in ("call", "get") and (draws or self.is_judged(step, case)):
                steps.append(self._observed(case, number, is_quick))
            else:
                self.player.play(step)
                steps.append(replace(step, answer={}, chance=None))
        return replace(case, steps=steps)

    def _draws(self, step: Step) -> bool:
        """Return whether a task in that step draws its own numbers, other than initial weights."""
        called = self._marked.methods.get(step.name, Method()).reads
        tasks = (
            each for each in self._marked.tasks.values() if each.draws and not each.name.endswith("__init__")
        )
        return any(each.id == step.task or each.name.partition(".")[2] in called for each in tasks)

    def _observed(self, case: Case, number: int, is_quick: bool) -> Step:
        """Play one step, and return it with an answer that holds all that it gave or changed."""
        step, player = case.steps[number], self.player
        task = self._marked.tasks.get(step.task, self._task)
        is_method = isinstance(step.target, Made) and bool(step.name)
        models = {
            name: each
            for name, each in {"self": step.target, **step.arguments}.items()
            if _has_weights(each, case)
        }
        other_objects = [
            each.target
            for each in case.steps[:number]
            if each.action == "weights" and each.target != step.target
        ]

        attributes_before = self._attributes(player.built(step.target)) if is_method else {}
        weights_before = {name: self._parameters(model) for name, model in models.items()}
        generators_before = [] if is_quick else copy_of(player.replay.drawing(None, []))[1]
        learnt_before = self._learnt(other_objects)
        result = player.play(step)

        answer: dict[str, Any] = {"result": copy_of(result)}
        if task.is_variable and step.action == "get" and data.count(answer["result"]) > MOST_ITEMS:
            digest = copy_of(player.part("digest"))
            answer = {"digest": digest}
            if isinstance(digest, dict):
                digest.pop("sums", None)
        if not is_quick and step.action == "call":
            function = player.function_of_last_step()
            words, generators = copy_of(player.replay.drawing(function, list(self._marked.tasks)))
            self.drawings[number] = (words, [generators_before, generators])
        changed = self._changed_arguments(step, answer.get("result")) if step.action == "call" else {}
        answer |= {f"argument {name}": now for name, now in changed.items() if now is not None}
        if is_method or handle_of(result).class_name:
            answer |= self._changed_attributes(task, attributes_before)
        if not is_method and handle_of(result).class_name and copy_of(player.replay.is_module(result)):
            answer["shapes"] = copy_of(player.part("shapes"))
        for part, now in self._learnt(other_objects).items():
            if not is_same(now, learnt_before.get(part), UNCHANGED):
                answer[part] = now
        for name, model in models.items():
            if not is_same(self._parameters(model), weights_before[name], UNCHANGED):
                answer[f"weights {name}"] = copy_of(player.part(f"weights {name}"))

        keeps_arguments = any(map(_is_mutable, step.arguments.values())) and not changed
        return replace(
            step, answer=self._public_parts(answer, task), chance=None, keeps_arguments=keeps_arguments
        )

    def _changed_attributes(self, task: TaskCode, before: dict[str, Any]) -> dict[str, Any]:
        """Return the public attributes that the task's code assigns or, outside `__init__`, that the call changed."""
        written = set(written_attributes(task.answer))
        return {
            f"attribute {name}": now
            for name, now in self._attributes(self.player.owner).items()
            if name in written
            or not (task.name.endswith("__init__") or is_same(now, before.get(name), UNCHANGED))
        }

    def _public_parts(self, answer: dict[str, Any], task: TaskCode) -> dict[str, Any]:
        """Return the answer with its private leaves masked, and without the parts that are all private."""
        masked = {
            part: self._masked(value, task, part) for part, value in answer.items() if value is not None
        }
        return {
            part: value
            for part, value in masked.items()
            if not all(isinstance(leaf, Private) for _, leaf in leaves(value)) or value in ({}, ())
        }

    def _changed_arguments(self, step: Step, result: Any) -> dict[str, Any]:
        """Return the new value of each argument that the call changed.

        The value is None where students need not make that change, because the result is the answer.
        """
        changed = {}
        for name, sent in step.arguments.items():
            is_carried_over = isinstance(sent, Made) and sent.argument
            is_plain = _is_mutable(sent) and not data.has_marks(sent)
            if not (is_carried_over or is_plain):
                continue
            now = copy_of(self.player.part(f"argument {name}"))
            if is_carried_over or not is_same(now, sent, UNCHANGED):
                parts = [result, *result] if isinstance(result, tuple) else [result]
                is_returned = any(
                    isinstance(each, dict) and each.keys() == now.keys()
                    for each in parts
                    if isinstance(now, dict)
                )
                changed[name] = now if result is None or (isinstance(now, dict) and not is_returned) else None
        return changed

    def _attributes(self, thing: Value) -> dict[str, Any]:
        names = sorted(self._marked.public_attributes)
        return dict(copy_of(self.probes.attributes(thing, names))) if names else {}

    def _learnt(self, objects: list[Made]) -> dict[str, Any]:
        """Return the weights and gradients of those objects, such as the layers of a network."""
        return {
            f"inner {made.step} {name}": value
            for made in objects
            for name, value in self._attributes(self.player.built(made)).items()
            if RESULT_ATTRIBUTE.search(name)
        }

    def _parameters(self, model: Made) -> Any:
        thing = self.player.built(model)
        return (
            copy_of(self.player.replay.weights(thing))
            if copy_of(self.player.replay.is_module(thing))
            else None
        )

    def _masked(self, value: Any, task: TaskCode, part: str) -> Any:
        """Return the value with `Private` in place of objects, caches, and keys that students are not told."""
        private_keys = self._marked.private_keys(task)

        def masked(inner: Any, path: Path) -> Any:
            if isinstance(inner, Value) or (part == "result" and path in task.caches):
                return Private()
            if isinstance(inner, dict):
                hidden = private_keys if inner.keys() - private_keys or part != "result" else ()
                return {
                    key: Private() if key in hidden else masked(item, (*path, key))
                    for key, item in inner.items()
                }
            if isinstance(inner, list | tuple):
                items = [masked(item, (*path, index)) for index, item in enumerate(inner)]
                return items if isinstance(inner, list) else tuple(items)
            return without_tensors(inner) if part.startswith("weights") else inner

        return masked(value, ())

    def _weights(self, earlier: list[Step], step: Step) -> list[Any]:
        """Return `[name, shape, mean, spread]` for each weight to be set.

        Those are the weights that start at random, and with them the biases, which at zero would hide a mistake.
        """
        player, model = self.player, self.player.built(step.target)
        maker = earlier[step.target.step]
        own = {
            name: np.asarray(without_tensors(each))
            for name, each in copy_of(player.replay.weights(model)).items()
        }
        if own and not copy_of(player.replay.is_module(model)):
            made_by = self._marked.tasks.get(maker.task, self._task)
            if maker.action != "call" or (maker.task and not made_by.name.endswith("__init__")):
                return []
            self.probes.shift_seeds(1, False)
            twin = Player(self._reference)
            other = copy_of(player.replay.weights([twin.play(each) for each in earlier][step.target.step]))
            self.probes.shift_seeds(0, False)
            drawn = {name for name in own if not is_same(other.get(name), own[name])}
            own = {
                name: each
                for name, each in own.items()
                if name in drawn or (drawn and SHIFT_OR_SCALE.search(name))
            }
        return [[name, list(each.shape), *_mean_and_spread(each)] for name, each in own.items() if each.size]


def _is_mutable(value: Any) -> bool:
    return isinstance(value, dict | list) or data.is_data(value)


def _has_weights(value: Any, case: Case) -> bool:
    return isinstance(value, Made) and any(
        step.action == "weights" and step.target == value and step.arguments["weights"] for step in case.steps
    )


def _mean_and_spread(weights: Any) -> tuple[float, float]:
    """Choose weights that are large enough for every layer to matter, and small enough for none to saturate."""
    if weights.ndim <= 1:
        return (1.0, 0.2) if (weights == 1).all() else (0.0, 0.2)
    outputs = min(weights.shape) if weights.ndim == 2 else weights.shape[0]
    return 0.0, round(min(0.7, (weights.size / outputs) ** -0.5), 3)
