"""Judge a network whose layers may not be the solution's, by the properties that the solution has."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from grader.checks.mistakes import Crash, Mistake
from grader.checks.readers import as_array
from grader.checks.values import Value, copy_of
from grader.derive.checks.cases import SIDE, Case, Network, Task
from grader.derive.checks.leniency import Difference, Leniency
from grader.derive.checks.playing import Player
from grader.model.messages import text
from grader.networks import properties
from grader.networks.trace import traced

OTHER_LAYERS = "other_layers"
# By the names that cases.json stores. These run once on one row, and so suit even a large picture.
QUICK: dict[str, Callable[..., None]] = {
    "logits": properties.expect_logits,
    "probabilities": properties.expect_probabilities,
    "skip connection": properties.expect_skip_connection,
    "skip around the bottleneck": partial(properties.expect_skip_connection, around_bottleneck=True),
    "unpooling": properties.expect_unpooling,
}
OF_MODES: dict[str, Callable[..., None]] = {
    "steady in eval mode": properties.expect_steady,
    "random in train mode": partial(properties.expect_modes_differ, random=True),
}
PROPERTIES = {
    **QUICK,
    "trainable": properties.expect_trainable,
    "independent rows": properties.expect_independent_rows,
    **OF_MODES,
}
# A right design may lack these properties, so the mistake that each names is a question.
QUESTIONS = {
    "logits": "last_activation",
    "probabilities": "not_probabilities",
    "skip connection": "no_skip_connection",
    "skip around the bottleneck": "no_skip_connection",
    "unpooling": "no_unpooling",
    "steady in eval mode": "random_in_eval",
    "random in train mode": "modes_alike",
}
LARGE_ROW = 20_000


class NetworkJudge:
    """Judges the network that one task makes or runs, for one student."""

    def __init__(self, check_id: str, task: Task, player: Player, leniency: Leniency) -> None:
        # Whether it was judged by its properties, and so is not compared number by number.
        self.is_own_design = False
        self._id, self._task, self._player, self._leniency = check_id, task, player, leniency
        # Whether the teacher has yet to say if other numbers, as from another activation, are right.
        self._is_undecided = False

    def judge(self, case: Case, network: Network) -> None:
        """Judge a design of the student's own in full. One like the solution's goes on to the other cases."""
        answer, replay = self._leniency.answers.get(OTHER_LAYERS), self._player.replay
        is_maker = case.steps[-1].task == self._id
        self._is_undecided = answer is None and not network.is_fixed and bool(network.shape)
        model = self._made(case, is_fixed=network.is_fixed and answer != "accept")
        is_paired = copy_of(replay.is_paired(model, network.layers)) is True
        is_free = answer == "accept" and bool(network.shape)
        self.is_own_design = is_free or not is_paired or len(self._task.cases) == 1
        if not is_paired:
            message = text("The network's weights have other shapes than the solution's.")
            self._leniency.apply(Difference(None, Mistake(OTHER_LAYERS, message), question=OTHER_LAYERS))
        elif is_maker and network.draws:
            _expect_first_weights(list(replay.matched_weights(model, network.layers)), network)
        if network.shape and (self.is_own_design or (self._is_undecided and not is_maker)):
            self._expect(network.properties, model, _input_that_fits(model, network, self._leniency), network)
        elif network.shape and not is_maker:
            # The other cases show all else, and more exactly.
            self._expect(
                [each for each in network.properties if each in OF_MODES],
                model,
                first_example(network),
                network,
            )

    def may_explain(self, mistake: Mistake) -> bool:
        """Ask the teacher, and return True, if a mistake in one of the other cases may only be another design."""
        if self._is_undecided:
            self._leniency.apply(Difference(None, mistake, question=OTHER_LAYERS))
        elif not self._task.name.endswith(".__init__") and not self._player.is_paired():
            # No property speaks for a method that `forward` does not run.
            mistake.doubt = text(
                "The network has other layers than the solution's, so it may still be right."
            )
        return self._is_undecided

    def _made(self, case: Case, *, is_fixed: bool) -> Any:
        """Make the network. The author of a free design chooses what its class takes, too."""
        self._player.restart()
        try:
            return [self._player.play(step) for step in case.steps][-1]
        except Crash as crash:
            if is_fixed or crash.kind != "TypeError" or crash.functions:
                raise
            with suppress(Crash):
                return self._player.function_of_last_step()()
            crash.doubt = text("The class takes other arguments than the solution's, and may still be right.")
            raise

    def _expect(self, names: Sequence[str], model: Value, x: Any, network: Network) -> None:
        for name in names:
            if x[0].size > LARGE_ROW and name not in QUICK:
                continue
            try:
                expect_property(name, model, x, network.output)
            except Mistake as mistake:
                question = mistake.id if mistake.id in QUESTIONS.values() else ""
                self._leniency.apply(Difference(None, mistake, question=question or ""))


def example(shape: Sequence[int], is_integer: bool = False) -> Any:
    """Return a batch of two rows, each of this shape."""
    numbers = np.random.default_rng(0).random((2, *shape), np.float32).round(2)
    return (numbers > 0.5).astype(int) if is_integer else numbers


def first_example(network: Network) -> Any:
    return example(with_side(network.shape, network.sides[0]), network.is_integer)


def with_side(shape: Sequence[int], side: int) -> tuple[int, ...]:
    return tuple(side if each == SIDE else each for each in shape)


def expect_property(name: str, model: Value, x: Any, output: int) -> None:
    options = {"output": output} if name in ("logits", "probabilities") else {}
    PROPERTIES[name](model, x[:1] if name in QUICK else x, **options)


def _expect_first_weights(weights: Sequence[Value], network: Network) -> None:
    """Fail unless the weights that the task says how to draw have about the solution's mean and spread."""
    for index, mean, spread in network.draws:
        numbers = as_array(weights[index])
        room = 7 * spread / math.sqrt(numbers.size)
        if abs(numbers.mean() - mean) > room or abs(numbers.std() - spread) > room:
            message = text(
                "The first weights have mean {mean} and spread {spread}, so they are not drawn as the task says.",
                mean=float(f"{numbers.mean():.2g}"),
                spread=float(f"{numbers.std():.2g}"),
            )
            raise Mistake("wrong_distribution", message)


def _input_that_fits(model: Value, network: Network, leniency: Leniency) -> Any:
    """Return an input for which the network gives the right shapes. It may be made for one size or layout only."""
    crashes: list[Crash] = []
    wrong: list[Mistake] = []
    for side, shape in _inputs(network):
        x = example(shape, network.is_integer)
        batch = x[:1] if x[0].size > LARGE_ROW else x
        wanted = [each if each is None else (len(batch), *with_side(each, side)) for each in network.outputs]
        try:
            trace = traced(model, [batch])
        except Crash as crash:
            # torch raises these for an input that does not fit a layer.
            if crash.kind not in ("RuntimeError", "ValueError", "IndexError", "AssertionError"):
                raise
            crashes.append(crash)
            continue
        try:
            properties.expect_shapes(trace, wanted)
        except Mistake as mistake:
            size = math.prod(wanted[network.output] or ())
            if all(each.size != size for each in trace.outputs):
                wrong.append(mistake)
                continue
            leniency.apply(Difference(None, mistake, question="other_layout"))
        if shape != with_side(network.shape, side):
            leniency.apply(Difference(None, [*wrong, *crashes][0], question="other_layout"))
        return x
    first = [*wrong, *crashes][0]
    if crashes and not network.is_recorded:
        first.doubt = text("The network may be made for inputs of another shape.")
    raise first


def _inputs(network: Network) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield the side and the shape of each input that is worth a try: the solution's, then flat or channels first."""
    shapes = [(side, with_side(network.shape, side)) for side in network.sides]
    yield from shapes
    for side, shape in shapes[:2] if len(network.shape) == 3 else ():
        yield side, (math.prod(shape),)
        yield side, (shape[-1], *shape[:-1])
