"""Tensors, a linear layer, its predictions and LeNet. Each network is compared with numpy on its own weights."""

import itertools
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from grader import (
    Mistake,
    Student,
    Value,
    as_array,
    check,
    expect_close,
    expect_logits,
    expect_output_shape,
    expect_trainable,
    expecting,
    text,
)

ARRAYS = ["X_train", "y_train", "X_val", "y_val"]
LENET_SIZES = [(6, 1, 3, 3), (16, 6, 3, 3), (120,), (84, 120), (10, 84)]
# The task names no stride or padding for the pooling. Each is a stride, and the margins before and after a side.
POOLINGS = [(2, (0, 0)), (2, (0, 1)), (2, (1, 1)), (1, (0, 0))]
OTHER_LAYERS = text("The layers with weights are not the five that the task lists, with those sizes.")


@check(needs=[f"{name}_t" for name in ARRAYS])
def tensors(student: Student) -> None:
    """The data as tensors"""
    for name in ARRAYS:
        tensor, array = student[f"{name}_t"], as_array(student[name])
        if str(getattr(tensor, "dtype", "")) != "torch.float32":
            message = text("{name} is not a tensor of type float32.", name=f"{name}_t")
            raise Mistake("wrong_dtype", message, about=tensor)
        # A later loop over batches may reuse an array's name. Labels may be a column.
        is_reused = hasattr(student[name], "requires_grad") and len(array) != len(as_array(tensor))
        if not is_reused and not _is_close(as_array(tensor).squeeze(), array.squeeze()):
            message = text("{name}_t does not hold the numbers of {name}.", name=name)
            raise Mistake("other_data", message, about=tensor)


@check(needs="LinearRegression")
def LinearRegression(student: Student, rng: Generator) -> None:
    """A linear layer of your own"""
    linear: Any = student.imported("torch.nn").Linear
    for inputs, outputs, has_bias in [(2, 1, True), (5, 3, True), (3, 4, False)]:
        model = student.LinearRegression(inputs, outputs, **({} if has_bias else {"bias": False}))
        x = rng.normal(size=(6, inputs)).round(2)
        answer = model(_tensor(student, x))
        if any(isinstance(layer, linear) for layer in model.modules()):
            raise Mistake("ready_made_layer", "It uses nn.Linear, which is the layer that you are to write.")
        expect_trainable(model, x)
        parameters = sorted(iter(model.parameters()), key=lambda each: -int(each.numel()))
        sizes = [inputs * outputs, outputs] if has_bias else [inputs * outputs]
        if (own := [int(each.numel()) for each in parameters]) != sizes:
            message = text(
                "With {inputs} inputs, {outputs} outputs and bias={bias}, its parameters hold {own} numbers. Expected: {sizes}.",
                inputs=inputs,
                outputs=outputs,
                bias=str(has_bias),
                own=own,
                sizes=sizes,
            )
            raise Mistake("wrong_parameters", message, "Only an nn.Parameter counts as a parameter.")
        # Multiples of a quarter leave no rounding error, and show a bias that started from zeros.
        x, weights, shift = (rng.integers(1, 9, shape) / 4 for shape in (x.shape, sizes[0], outputs))
        x[::2] *= -1
        for parameter, numbers in zip(parameters, (weights, shift), strict=False):
            parameter.data.copy_(_tensor(student, numbers).reshape_as(parameter))
        is_transposed = len(parameters[0]) == outputs
        product = x @ (
            weights.reshape(outputs, inputs).T if is_transposed else weights.reshape(inputs, outputs)
        )
        answer = model(_tensor(student, x))
        product = product.ravel() if outputs == as_array(answer).ndim == 1 else product
        expect_close(answer, product + has_bias * shift, (product, "bias_missing", "The bias is not added."))


@check(needs="predict")
def predict(student: Student, rng: Generator) -> None:
    """The predicted classes"""
    # Logits just above 0 tell a threshold on logits from one on probabilities.
    logits = rng.permutation(
        [0.05, 0.3, -0.05, -0.3, *rng.uniform(0.6, 3, 3), *-rng.uniform(0.6, 3, 4)]
    ).round(2)
    other = rng.normal(size=len(logits)).round(2)
    model, data = student.imported("torch.nn").Linear(2, 1), student.imported("torch.utils.data")
    model.load_state_dict({"weight": _tensor(student, [[1, -1]]), "bias": _tensor(student, [0])})
    rows = data.TensorDataset(_tensor(student, np.c_[logits + other, other]), _tensor(student, other > 0))
    answer = student.predict(data.DataLoader(rows, batch_size=4), model)
    if _is_close(got := as_array(answer).ravel(), 1 / (1 + np.exp(-logits))):
        raise Mistake("probabilities", "These are probabilities, not classes.", credit=0.5, about=answer)
    with expecting((logits > 0).astype(int)):
        if _is_close(got, logits > 0.5):
            raise Mistake(
                "threshold_on_logits", "The logit is compared with 0.5, in place of the probability."
            )
        if not _is_close(got, logits > 0):
            raise Mistake("wrong_classes", "These are not the classes that the given model predicts.")


@check(needs="LeNet")
def LeNet(student: Student, rng: Generator) -> None:
    """LeNet"""
    model, x = student.LeNet(), rng.normal(0, 3, (2, 1, 28, 28)).round(1)
    expect_output_shape(model, {(3, 1, 28, 28): (3, 10)})
    expect_logits(model, x)
    expect_trainable(model, x)
    layers = _lenet_layers(model)
    got = as_array(model.eval()(_tensor(student, x)), (len(x), 10))

    def matches(**changes: Any) -> bool:
        answers = (_lenet(x, layers, pair, **changes) for pair in itertools.product(POOLINGS, repeat=2))
        # Log-probabilities are the logits, shifted.
        return any(each is not None and _is_close(got - got[:, :1], each - each[:, :1]) for each in answers)

    if matches():
        return
    if matches(pool=np.mean):
        raise Mistake("average_pooling", "The pooling takes the mean, not the maximum.")
    if any(matches(relus=relus) for relus in itertools.product((True, False), repeat=4)):
        raise Mistake("activation_missing", "A ReLU is missing after one of the first four layers.")
    raise Mistake(
        "other_network", "The layers have the right sizes, but forward does not apply them as the task says."
    )


def _lenet_layers(model: Value) -> list[tuple[Any, Any, Any]]:
    """Return the weights, the bias and the padding of each of LeNet's layers, whatever its name."""
    weighted = [each for each in model.modules() if hasattr(each, "weight") and hasattr(each, "bias")]
    shapes = [tuple(map(int, getattr(each.weight, "shape", ()))) for each in weighted]
    layers = []
    for sizes in LENET_SIZES:
        found = [at for at, shape in enumerate(shapes) if len(shape) > 1 and shape[: len(sizes)] == sizes]
        if not found:
            raise Mistake("wrong_layers", OTHER_LAYERS)
        layer = weighted[found[-1]]
        padding = str(getattr(layer, "padding", ""))
        margin = 0 if padding in ("", "valid") else 1 if padding == "same" else int(layer.padding[0])
        bias = 0 if layer.bias is None else as_array(layer.bias, sizes[:1])
        layers.append((as_array(layer.weight, shapes[found[-1]]), bias, min(margin, 28)))
    return layers


def _lenet(x: Any, layers: list[Any], poolings: Any, pool: Any = np.max, relus: Any = (True,) * 4) -> Any:
    """Return LeNet's logits, or None if the first linear layer does not fit these poolings."""
    for (kernels, bias, margin), (stride, edges), has_relu in zip(layers, poolings, relus, strict=False):
        padded = np.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
        x = np.einsum("nchwij,ocij->nohw", _windows(padded, 3), kernels) + np.reshape(bias, (-1, 1, 1))
        x = np.pad(np.maximum(x, 0) if has_relu else x, [(0, 0), (0, 0), edges, edges], mode="edge")
        x = pool(_windows(x, 2)[:, :, ::stride, ::stride], axis=(-2, -1))
    x = x.reshape(len(x), -1)
    if x.shape[1] != layers[2][0].shape[1]:
        return None
    for (weights, bias, _), has_relu in zip(layers[2:], (*relus[2:], False), strict=True):
        x = x @ weights.T + bias
        x = np.maximum(x, 0) if has_relu else x
    return x


def _windows(pictures: Any, side: int) -> Any:
    return sliding_window_view(sliding_window_view(pictures, side, axis=2), side, axis=3)


def _tensor(student: Student, numbers: Any) -> Value:
    return student.imported("torch").tensor(np.asarray(numbers, np.float32))


def _is_close(got: Any, right: Any) -> bool:
    return bool(got.shape == right.shape and np.abs(got - right).max() <= 1e-4 * np.abs(right).max())
