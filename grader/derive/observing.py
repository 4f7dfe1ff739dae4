"""Play a case on the reference, and read all that each call gave or changed, apart from what is private."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from grader.checks.student import Student
from grader.checks.values import Value, copy_of, handle_of, without_tensors
from grader.derive import data
from grader.derive.checks.cases import Case, Made, Private, Step
from grader.derive.checks.differences import is_same
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.checks.playing import SEED, Player
from grader.derive.checks.privacy import answer_without, is_named
from grader.derive.guest.replay import MOST_ITEMS, summary
from grader.derive.guest.watching import MOST_PARTS
from grader.derive.reading import MarkedSolution, Method
from grader.derive.tasks import TaskCode, own_attributes, written_attributes

PROBES = "grader.derive.guest.probes"
# An answer with more numbers than this is not stored whole.
MOST_NUMBERS = 6000
# The tolerance within which a value counts as unchanged by a call.
UNCHANGED = 1e-12
# For an argument, by step and parameter: the earlier step whose result has the shape that it must have.
FittedArguments = dict[tuple[int, str], int]


class Attribute(NamedTuple):
    level: str
    value: Any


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
        step, player = replace(case.steps[number], answer={}, chance=None), self.player
        task = self._marked.tasks.get(step.task, self._task)
        is_method = step.is_method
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

        attributes_before = self._attributes(player.built(step.target), task) if is_method else {}
        weights_before = {name: self._parameters(model) for name, model in models.items()}
        generators_before = [] if is_quick else copy_of(player.replay.drawing(None, []))[1]
        inner_before = self._inner(other_objects, task)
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
        attributes = self._attributes(player.owner, task) if is_method or handle_of(result).class_name else {}
        changes = _changed_attributes(task, attributes_before, attributes)
        answer |= {f"attribute {path}": attributes[path].value for path in changes}
        if not is_method and handle_of(result).class_name and copy_of(player.replay.is_module(result)):
            part = "shapes turned" if copy_of(player.replay.own_matrices(result)) else "shapes"
            answer[part] = copy_of(player.part(part))
        for part, now in self._inner(other_objects, task).items():
            if not is_same(now, inner_before.get(part), UNCHANGED):
                answer[part] = now
        for name, model in models.items():
            if not is_same(self._parameters(model), weights_before[name], UNCHANGED):
                answer[f"weights {name}"] = copy_of(player.part(f"weights {name}"))

        private = self._marked.visibility.parts(task, "private")
        unsure = [each for each in self._marked.visibility.parts(task, "unsure") if each.startswith("result")]
        unsure += [f"self.{path}" for path in changes if attributes[path].level == "unsure"]
        if task is not self._task:
            # That is a question about the other task.
            private, unsure = private + unsure, []
        answer = answer_without(answer, private)
        if step.action == "call" and not task.draws and data.count(answer.get("result")) > MOST_NUMBERS:
            answer |= self._digests(answer.pop("result"), task)
        read = set(own_attributes(task.answer)) - set(changes)
        return replace(
            step,
            answer=self._public_parts(answer, task),
            unsure=[name for name in unsure if name.startswith("result") or not is_named(name, private)],
            keeps_arguments=any(map(_is_mutable, step.arguments.values())) and not changed,
            keeps_attributes=[
                name
                for name, (level, value) in attributes_before.items()
                if name in read and level == "compared" and as_numbers(value) is not None
            ],
        )

    def _digests(self, result: Any, task: TaskCode) -> dict[str, Any]:
        """Return the parts of an answer that stand for a large result. A tuple's items have a digest each."""

        def digest_of(value: Any) -> dict[str, Any] | None:
            digest = summary(value) if data.count(value) > MOST_NUMBERS / 10 else None
            if digest and {"other_order", "other_signs"}.intersection(self._marked.freedoms(task)):
                digest |= {"sample": Private(), "as array": None}
            return digest and {key: each for key, each in digest.items() if key != "sums"}

        if not isinstance(result, tuple) or len(result) > MOST_PARTS:
            return {"digest": digest} if (digest := digest_of(result)) else {"result": result}
        digests = list(map(digest_of, result))
        return {
            "result": tuple(
                Private() if digest else each for each, digest in zip(result, digests, strict=True)
            ),
            **{f"digest {place}": digest for place, digest in enumerate(digests) if digest},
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

    def _attributes(self, thing: Value, task: TaskCode) -> dict[str, Attribute]:
        levels = self._marked.visibility.attributes(task)
        found = copy_of(self.probes.attributes(thing, levels)) if any(levels.values()) else {}
        return {path: Attribute(*each) for path, each in found.items()}

    def _inner(self, objects: list[Made], task: TaskCode) -> dict[str, Any]:
        """Return what is compared of the other objects of a case, such as the layers of a network."""
        return {
            f"inner {made.step} {path}": each.value
            for made in objects
            for path, each in self._attributes(self.player.built(made), task).items()
            if each.level == "compared"
        }

    def _parameters(self, model: Made) -> Any:
        thing = self.player.built(model)
        return (
            copy_of(self.player.replay.weights(thing))
            if copy_of(self.player.replay.is_module(thing))
            else None
        )

    def _masked(self, value: Any, task: TaskCode, part: str) -> Any:
        """Return the value with `Private` in place of objects, and of keys that students are not told."""
        private_keys = set() if part.startswith("digest") else self._marked.private_keys(task)

        def masked(inner: Any) -> Any:
            if isinstance(inner, Value):
                return Private()
            if isinstance(inner, dict):
                hidden = private_keys if inner.keys() - private_keys or part != "result" else ()
                return {key: Private() if key in hidden else masked(item) for key, item in inner.items()}
            if isinstance(inner, list | tuple):
                items = list(map(masked, inner))
                return items if isinstance(inner, list) else tuple(items)
            return without_tensors(inner) if part.startswith("weights") else inner

        return masked(value)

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
            drawn = [name for name in own if not is_same(other.get(name), own[name])]
            own = {
                name: each
                for name, each in own.items()
                if name in drawn
                or (drawn and len(np.unique(each)) == 1 and self._marked.is_weight(name, drawn))
            }
        return [[name, list(each.shape), *_mean_and_spread(each)] for name, each in own.items() if each.size]


def _changed_attributes(task: TaskCode, before: dict[str, Attribute], now: dict[str, Attribute]) -> list[str]:
    """Return the paths of those that the task's code assigns or, outside `__init__`, that the call changed."""
    written = set(written_attributes(task.answer))
    if task.name.endswith("__init__"):
        return [path for path in now if is_named(path, written)]
    return [
        path
        for path, each in now.items()
        if path in written or path not in before or not is_same(each.value, before[path].value, UNCHANGED)
    ]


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
