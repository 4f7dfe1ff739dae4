"""Plays a case on the reference, and reads all that a call gave or changed, apart from what is private."""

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
from grader.derive.reading import MarkedSolution, Method
from grader.derive.tasks import RESULT_ATTRIBUTE, TaskCode, written_attributes

PROBES = "grader.derive.guest.probes"
SHIFT_OR_SCALE = re.compile(r"(^|[._])(b|bias|beta|gamma)[\d_]*($|\.)")


class Observer:
    def __init__(self, reference: Student, task: TaskCode, reading: MarkedSolution) -> None:
        self.player = Player(reference)
        # By step: the words for drawing in its code, and the generators before and after it.
        self.drawings: dict[int, tuple[list[str], list[list[int]]]] = {}
        self._reference = reference
        self._task = task
        self._reading = reading

    @cached_property
    def probes(self) -> Value:
        return self._reference.imported(PROBES)

    @property
    def has_drawn(self) -> bool:
        return any(words or states[0] != states[1] for words, states in self.drawings.values())

    def is_judged(self, step: Step, case: Case) -> bool:
        return step.task == self._task.id or step is case.steps[-1]

    def completed(self, case: Case, fitted: dict[tuple[int, str], int]) -> Case:
        """With the weights that each model has, and arguments in the shapes that earlier results now have."""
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
        """As `played`, with the number of "calls" and of "ties"."""
        self.probes.watch()
        try:
            played = self.played(case, SEED)
        finally:
            seen = copy_of(self.probes.watched())
        return played, seen

    def played(self, case: Case, seed: int, *, is_quick: bool = False) -> Case:
        """With an answer for each judged step, and for each earlier one that draws random numbers."""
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
        """Whether a task in that step draws its own numbers. Weights do not count, as they are then set."""
        called = self._reading.methods.get(step.name, Method()).reads
        tasks = (
            each for each in self._reading.tasks.values() if each.draws and not each.name.endswith("__init__")
        )
        return any(each.id == step.task or each.name.partition(".")[2] in called for each in tasks)

    def _observed(self, case: Case, number: int, is_quick: bool) -> Step:
        step, player = case.steps[number], self.player
        task = self._reading.tasks.get(step.task, self._task)
        is_method = isinstance(step.target, Made) and bool(step.name)
        models = {
            name: each
            for name, each in {"self": step.target, **step.arguments}.items()
            if _has_weights(each, case)
        }
        before = self._attributes(player.built(step.target)) if is_method else {}
        weights = {name: self._parameters(model) for name, model in models.items()}
        untouched = [] if is_quick else copy_of(player.replay.drawing(None, []))[1]
        others = [
            each.target
            for each in case.steps[:number]
            if each.action == "weights" and each.target != step.target
        ]
        learnt = self._learnt(others)
        result = player.play(step)
        answer: dict[str, Any] = {"result": copy_of(result)}
        if task.is_variable and step.action == "get" and data.count(answer["result"]) > data.MOST_IN_VARIABLE:
            answer = {"digest": copy_of(player.part("digest"))}
        if not is_quick and step.action == "call":
            words, state = copy_of(
                player.replay.drawing(player.function_of_last_step(), list(self._reading.tasks))
            )
            self.drawings[number] = (words, [untouched, state])
        changed = self._changed_arguments(step, answer.get("result")) if step.action == "call" else {}
        answer |= {f"argument {name}": now for name, now in changed.items() if now is not None}
        if is_method or handle_of(result).class_name:
            written = set(written_attributes(task.answer))
            answer |= {
                f"attribute {name}": now
                for name, now in self._attributes(player.owner).items()
                if name in written
                or not (task.name.endswith("__init__") or is_same(now, before.get(name), 1e-12))
            }
        if not is_method and handle_of(result).class_name and copy_of(player.replay.is_module(result)):
            answer["shapes"] = copy_of(player.part("shapes"))
        answer |= {
            part: now
            for part, now in self._learnt(others).items()
            if not is_same(now, learnt.get(part), 1e-12)
        }
        for name, model in models.items():
            if not is_same(self._parameters(model), weights[name], 1e-12):
                answer[f"weights {name}"] = copy_of(player.part(f"weights {name}"))
        answer = {
            part: self._public(value, task, part) for part, value in answer.items() if value is not None
        }
        answer = {
            part: value
            for part, value in answer.items()
            if not all(isinstance(leaf, Private) for _, leaf in leaves(value)) or value in ({}, ())
        }
        has_data = any(
            isinstance(each, dict | list) or data.is_data(each) for each in step.arguments.values()
        )
        return replace(step, answer=answer, chance=None, keeps_arguments=has_data and not changed)

    def _changed_arguments(self, step: Step, result: Any) -> dict[str, Any]:
        """None for one that the solution happens to change, though what it returns is the answer."""
        changed = {}
        for name, sent in step.arguments.items():
            is_again = isinstance(sent, Made) and sent.argument
            is_plain = (isinstance(sent, dict | list) or data.is_data(sent)) and not data.has_marks(sent)
            if not (is_again or is_plain):
                continue
            now = copy_of(self.player.part(f"argument {name}"))
            if is_again or not is_same(now, sent, 1e-12):
                parts = [result, *result] if isinstance(result, tuple) else [result]
                is_returned = any(
                    isinstance(each, dict) and each.keys() == now.keys()
                    for each in parts
                    if isinstance(now, dict)
                )
                changed[name] = now if result is None or (isinstance(now, dict) and not is_returned) else None
        return changed

    def _attributes(self, thing: Value) -> dict[str, Any]:
        names = sorted(self._reading.public_attributes)
        return dict(copy_of(self.probes.attributes(thing, names))) if names else {}

    def _learnt(self, objects: list[Made]) -> dict[str, Any]:
        """The weights and gradients of the case's other objects, such as the layers of a network."""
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

    def _public(self, value: Any, task: TaskCode, part: str) -> Any:
        private_keys = self._reading.private_keys(task)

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
        """Those that start at random, and with them the biases, which at zero would hide a mistake."""
        player, model = self.player, self.player.built(step.target)
        maker = earlier[step.target.step]
        own = {
            name: np.asarray(without_tensors(each))
            for name, each in copy_of(player.replay.weights(model)).items()
        }
        if own and not copy_of(player.replay.is_module(model)):
            if maker.action != "call" or not (
                self._reading.tasks.get(maker.task, self._task).name.endswith("__init__") or not maker.task
            ):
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


def _has_weights(value: Any, case: Case) -> bool:
    return isinstance(value, Made) and any(
        step.action == "weights" and step.target == value and step.arguments["weights"] for step in case.steps
    )


def _mean_and_spread(weights: Any) -> tuple[float, float]:
    """Large enough for every layer to matter, and small enough for none to saturate."""
    if weights.ndim > 1:
        return 0.0, round(
            min(
                0.7,
                (
                    weights.size
                    / min(weights.shape[0], weights.shape[-1] if weights.ndim == 2 else weights.size)
                )
                ** -0.5,
            ),
            3,
        )
    return (1.0, 0.2) if (weights == 1).all() else (0.0, 0.2)
