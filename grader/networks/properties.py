"""Properties that a right network has, whichever layers it is made of.

Each function takes a Value of the student's module, and an example batch `x`: a numpy array, or a tuple of them.
Where the network gives several tensors, `output` is the index of the one that is meant.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from grader.checks.mistakes import Mistake
from grader.checks.values import Value
from grader.model.messages import text
from grader.networks.trace import Example, Trace, arrays_of, mistake_at, traced

Shape = tuple[int | None, ...]
# The names of torch's own functions. `exp` is there for a sigmoid that is written out.
BOUNDED = {"sigmoid", "expit", "softmax", "tanh", "hardsigmoid", "hardtanh", "exp"}
ACTIVATIONS = BOUNDED | {"relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus"}
WEIGHT_MISTAKES = {
    "new": (
        "layer_made_in_forward",
        text("A layer is made anew in each call, so it forgets all that it learns."),
        text("Make it once, in __init__."),
    ),
    "unregistered": (
        "parameter_not_registered",
        text("The network uses weights that are not in its parameters(), so no optimiser trains them."),
        text("Keep layers in nn.ModuleList or nn.Sequential, not in a list, and a tensor in nn.Parameter."),
    ),
    "cut": (
        "no_gradient",
        text("No gradient reaches the weights of this layer, so it never learns."),
        text("Its result must lead to the output, with no detach(), .data, no_grad() or numpy on the way."),
    ),
}


def expect_output_shape(
    model: Value, shapes: Mapping[Any, Shape | list[Shape]], *, output: int | None = None
) -> None:
    """Fail unless each input shape gives its output shape, in which None stands for any length.

    A list of shapes is for several outputs, and a tuple of shapes as a key is for several inputs.

    Example::

        expect_output_shape(student.UNet(), {(2, 3, 32, 32): (2, 1, 32, 32), (1, 3, 64, 32): (1, 1, 64, 32)})
    """
    rng = np.random.default_rng(0)
    for given, wanted in shapes.items():
        x = tuple(rng.random(shape) for shape in (given if isinstance(given[0], tuple) else [given]))
        expect_shapes(
            traced(model, arrays_of(x, 1)), wanted if isinstance(wanted, list) else [wanted], output
        )


def expect_shapes(trace: Trace, wanted: Sequence[Shape | None], output: int | None = None) -> None:
    """Fail unless the outputs of a run, or the one with the index `output`, have the `wanted` shapes."""
    got = [each.shape for each in (trace.outputs if output is None else [_output(trace, output)])]
    if len(got) != len(wanted) or not all(map(_fits, got, wanted)):
        message = text(
            "For an input of shape {given}, the network gives {got}. Expected: {wanted}.",
            given=tuple(trace.steps[0].shape),
            got=", ".join(map(str, got)),
            wanted=", ".join(map(str, wanted)).replace("None", "…"),
        )
        raise Mistake("wrong_shape", message, "Print the shape after each layer.")


def _fits(shape: Sequence[int], wanted: Shape | None) -> bool:
    pairs = zip(shape, wanted or (), strict=False)
    return wanted is None or (len(shape) == len(wanted) and all(each in (None, own) for own, each in pairs))


def expect_logits(model: Value, x: Example, *, output: int = 0) -> None:
    """Fail if the network ends in an activation. Log-probabilities pass, since they are logits too."""
    trace = traced(model, arrays_of(x, 1))
    numbers = _output(trace, output)
    # A logarithm undoes an activation, and some classifiers average a map of activations on purpose.
    tail = takewhile(lambda step: not step.name.startswith(("log", "mean", "adaptive")), trace.tail(output))
    last = next((step for step in tail if step.name in ACTIVATIONS), None)
    hint = text("The loss expects raw scores, and applies its own sigmoid or softmax.")
    if last:
        message = text("The network ends in {name}, so it does not give logits.", name=last.name)
        raise mistake_at(model, last.line, "last_activation", message, hint)
    if numbers.min(initial=0) == 0 and any(_sums_to_one(numbers, axis) for axis in range(1, numbers.ndim)):
        message = text("The network gives probabilities, not logits.")
        raise mistake_at(model, trace.tail(output)[0].line, "last_activation", message, hint)


def expect_probabilities(model: Value, x: Example, axis: int | None = None, *, output: int = 0) -> None:
    """Fail unless the outputs lie between 0 and 1 whatever the weights are, and add up to 1 along any `axis`."""
    trace = traced(model, arrays_of(x, 1))
    numbers, tail = _output(trace, output), trace.tail(output)
    # A new network's raw scores are small, and may all lie in that range by chance.
    is_raw = not set(tail[-1].sources) <= set(trace.depths()) and not any(
        step.name in BOUNDED or step.name.startswith(("clamp", "clip")) for step in tail
    )
    if is_raw or not ((numbers >= 0) & (numbers <= 1 + 1e-6)).all():
        message = text("Nothing keeps the network's output between 0 and 1.")
        raise mistake_at(
            model, tail[0].line, "not_probabilities", message, text("End it with a sigmoid or a softmax.")
        )
    if sum(step.name in ("sigmoid", "softmax") for step in tail) > 1:
        message = text("The output is turned into probabilities twice, so it cannot come near 0 or 1.")
        raise mistake_at(model, tail[0].line, "activation_twice", message, text("Keep one of the two."))
    if axis is not None and not _sums_to_one(numbers, axis):
        message = text("The probabilities do not add up to 1 along axis {axis}.", axis=axis)
        raise mistake_at(model, tail[0].line, "wrong_axis", message, text("Check the dim of the softmax."))


def expect_trainable(model: Value, x: Example, *, allow_unused: bool = True) -> None:
    """Fail unless all weights are registered, made once, and reached by a gradient. Frozen ones are left alone.

    So is a layer that takes no part in the output, unless `allow_unused` is false.
    """
    trace = traced(model, arrays_of(x), training=True, backward=True)
    # Where the numbers have left torch on their way, the trace cannot tell which layers took part.
    is_whole = not trace.depths().keys().isdisjoint(trace.ends)
    steps = [trace.steps[at] for at in trace.behind(trace.ends)] if is_whole else trace.steps
    steps = [step for step in steps if step.name != "unused"] if allow_unused else trace.steps
    for kind, words in WEIGHT_MISTAKES.items():
        for step in reversed(steps):
            if step.weight == kind:
                raise mistake_at(model, step.line, *words)
    if not any(step.weight == "trained" for step in trace.steps):
        raise Mistake("no_parameters", "The network has no weights that training could change.")


def expect_independent_rows(model: Value, x: Example) -> None:
    """Fail if, in eval mode, the answer for one row depends on the other rows of its batch."""
    arrays = arrays_of(x)
    whole = traced(model, arrays)
    for row in (0, -1):
        alone = traced(model, [each[[row] * len(each)] for each in arrays])
        for first, second in zip(whole.outputs, alone.outputs, strict=False):
            if first.shape[:1] == second.shape[:1] == arrays[0].shape[:1] and not _is_same(
                first[row], second[row]
            ):
                message = text("In eval mode, the answer for one row depends on the other rows of the batch.")
                hint = text("Axis 0 is the batch: do not normalise, average or reshape across it.")
                raise mistake_at(model, None if row else whole.parts_from(alone), "rows_mixed", message, hint)


def expect_steady(model: Value, x: Example) -> None:
    """Fail unless, in eval mode, the same input always gives the same answer."""
    first, second = (traced(model, arrays_of(x), seed=seed) for seed in (0, 1))
    if not all(map(_is_same, first.outputs, second.outputs)):
        message = text("In eval mode, the same input gives different answers.")
        hint = text("What is random must depend on self.training. F.dropout needs training=self.training.")
        raise mistake_at(model, first.parts_from(second), "random_in_eval", message, hint)


def expect_modes_differ(model: Value, x: Example, *, random: bool = False) -> None:
    """Fail unless eval mode always gives one answer, and train mode another, as with dropout or batch norm.

    With `random`, two runs in train mode must differ too.
    """
    arrays = arrays_of(x)
    expect_steady(model, x)
    other = traced(model, arrays, training=random)
    if not _differ(traced(model, arrays, training=True, seed=1), other):
        message = (
            text("Nothing is random in train mode.") if random else text("Train and eval mode do the same.")
        )
        raise Mistake(
            "modes_alike", message, "Is a dropout, a batch norm or a random draw left out of forward?"
        )


def expect_buffers_update(model: Value, x: Example) -> None:
    """Fail unless a run in train mode changes a buffer, such as a running mean, and a run in eval mode none."""
    if not traced(model, arrays_of(x), training=True).changed_buffers:
        hint = "Keep running statistics with register_buffer, and update them while self.training is true."
        raise Mistake("buffers_not_updated", "A run in train mode changes no buffer.", hint)
    if changed := traced(model, arrays_of(x)).changed_buffers:
        raise Mistake("buffers_updated_in_eval", text("A run in eval mode changes {name}.", name=changed[0]))


def expect_skip_connection(model: Value, x: Example, *, around_bottleneck: bool = False) -> None:
    """Fail unless earlier numbers are joined to later ones, past a layer with weights, on the way to the output.

    With `around_bottleneck`, as in a U-Net, they must pass by a stage at which the picture is smaller.
    """
    trace = traced(model, arrays_of(x, 1))
    levels: dict[int, float] = dict(trace.depths())
    for at in levels if around_bottleneck else ():
        step = trace.steps[at]
        earlier = [levels[each] for each in step.sources if each in levels]
        levels[at] = min([math.prod(step.shape[2:]), *earlier])
    for at in trace.behind(trace.ends):
        joined = [
            each for each in trace.steps[at].sources if each in levels and not trace.steps[each].is_index
        ]
        if len({levels[each] for each in joined}) > 1:
            return
    hint = "Keep the result of an early layer, and add or concatenate it to that of a later one."
    if around_bottleneck:
        raise Mistake("no_skip_connection", "No skip connection leads from the encoder to the decoder.", hint)
    raise Mistake("no_skip_connection", "The network has no skip connection.", hint)


def expect_unpooling(model: Value, x: Example) -> None:
    """Fail unless positions that the network has found earlier, as a max pooling does, shape its output."""
    trace = traced(model, arrays_of(x, 1))
    found = {at for at in trace.depths() if trace.steps[at].is_index and trace.steps[at].sources}
    if all(found.isdisjoint(trace.steps[at].sources) for at in trace.behind(trace.ends)):
        hint = "Pool with return_indices=True, and give those indices to MaxUnpool2d."
        raise Mistake("no_unpooling", "The network does not unpool by the indices of its pooling.", hint)


def _output(trace: Trace, index: int) -> Any:
    if not -len(trace.outputs) <= index < len(trace.outputs):
        raise Mistake(
            "wrong_count", text("The network gives too few tensors: {count}.", count=len(trace.outputs))
        )
    return trace.outputs[index]


def _sums_to_one(numbers: Any, axis: int) -> bool:
    return -numbers.ndim <= axis < numbers.ndim and bool(np.allclose(numbers.sum(axis), 1, atol=1e-4))


def _is_same(first: Any, second: Any) -> bool:
    room = 1e-5 * np.abs(np.nan_to_num(first)).max(initial=0)
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=room, equal_nan=True)


def _differ(first: Trace, second: Trace) -> bool:
    """Whether two runs differ in their outputs, or on the way there: dead units may hide it at the end."""
    own, others = (
        {trace.steps[at].first_row for at in trace.behind(trace.ends)} for trace in (first, second)
    )
    return own != others or not all(map(_is_same, first.outputs, second.outputs))
