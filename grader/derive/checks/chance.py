"""Judge a random answer by measures, such as its mean, that stay within a range over the reference's seeds."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from grader.checks.mistakes import Mistake
from grader.checks.values import without_tensors
from grader.derive.checks.cases import Chance, Varying
from grader.derive.checks.parts import as_numbers, at, leaves, path_name
from grader.model.messages import text

# With fewer numbers or rows than these, a measure may keep its value by luck.
ENOUGH_NUMBERS, ENOUGH_ROWS = 20, 12
MOST_PARTS = 24
ROW_FAULTS = {
    "rows_changed": text("It holds rows that are not in {argument}."),
    "pairs_broken": text("The values from {argument} do not belong to their rows."),
    "rows_repeated": text("A row of {argument} appears more than once."),
    "not_shuffled": text("The rows of {argument} are not shuffled."),
}
STATISTICS = {
    "mean": text("mean"),
    "spread": text("standard deviation"),
    "zeros": text("share of zeros"),
    "different": text("number of different values"),
    "has_negative": text("share of negative values"),
    "row_sums": text("spread of the rows' sums"),
    "lowest_ratio": text("lowest ratio to {argument}, zeros aside"),
    "highest_ratio": text("highest ratio to {argument}"),
    "distance": text("mean distance from {argument}"),
}


def measures(
    answer: Mapping[str, Any], outline: Mapping[str, Any], arguments: Mapping[str, Any]
) -> dict[str, float]:
    """Measure the random parts of an answer. Each key is "kind|argument|part", and cases.json stores it.

    For the kinds in ROW_FAULTS, the value is 1 if the answer has that fault.
    """
    paths = [path for path, leaf in leaves(outline) if isinstance(leaf, Varying)][:MOST_PARTS]
    random = {path_name(path[0], path[1:]): _as_array(at(answer, path)) for path in paths}
    inputs = {
        path_name(path[0], path[1:]): array
        for path, leaf in leaves(dict(arguments))
        if (array := _as_array(leaf)).ndim and array.size
    }
    found = dict(_row_measures(random, inputs))
    for part, array in random.items():
        if array.dtype.kind == "f" and array.size:
            found |= {f"{name}|{part}": float(value) for name, value in _number_measures(array, inputs)}
    whole = [array.ravel() for array in random.values() if array.dtype.kind == "f" and (array % 1 == 0).all()]
    if whole and sum(map(len, whole)) >= ENOUGH_ROWS:
        found["different||result"] = len(np.unique(np.concatenate(whole)))
    return found


def ranges_of(samples: list[dict[str, float]]) -> dict[str, tuple[float, float]]:
    """Return the allowed range of each usable measure.

    It is wider than what was seen: about six standard deviations each way, and more where the samples are few.
    """
    ranges = {}
    for name in samples[0]:
        values = np.array([sample.get(name, np.nan) for sample in samples])
        low, high, kind = float(values.min()), float(values.max()), name.partition("|")[0]
        is_steady = high - low <= 1e-5 * max(abs(high), 1e-3)
        is_fault_of_reference = kind in ROW_FAULTS and high
        if (
            not np.isfinite(values).all()
            or is_fault_of_reference
            or (kind.endswith("ratio") and not is_steady)
        ):
            continue
        margin = max((high - low) * max(1, 30 / len(samples)), 1e-4 * abs(high), 1e-6)
        ranges[name] = (low - margin, high + margin)
    return ranges


def expect_likely(answer: Mapping[str, Any], chance: Chance, arguments: Mapping[str, Any], name: str) -> None:
    """Raise a Mistake if a measure of `answer` is out of range. It must already match `chance.outline`."""
    found = measures(answer, chance.outline, arguments)
    for measure, (low, high) in chance.ranges.items():
        kind, argument, part, *_ = measure.split("|")
        if low <= (value := found.get(measure, np.nan)) <= high:
            continue
        label = name + part.removeprefix("result") if part.startswith("result") else part.partition(" ")[2]
        if kind in ROW_FAULTS:
            raise Mistake(
                kind, text("{name}: {what}", name=label, what=text(ROW_FAULTS[kind].id, argument=argument))
            )
        message = text(
            "{name} is random, and its {measure} is {got}. In a right answer that is about {usual}.",
            name=label,
            measure=text(STATISTICS[kind].id, argument=argument),
            got=float(f"{value:.3g}"),
            usual=float(f"{(low + high) / 2:.3g}"),
        )
        raise Mistake("wrong_distribution", message)


def _number_measures(array: Any, inputs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if array.size >= ENOUGH_NUMBERS:
        yield "zeros|", (array == 0).mean()
        yield "has_negative|", (array < 0).mean()
        if array.ndim == 2:
            yield "row_sums|", array.sum(axis=1).std()
    yield "mean|", array.mean()
    yield "spread|", array.std()
    for argument, given in inputs.items():
        if given.shape == array.shape and given.dtype.kind == "f" and array.size >= ENOUGH_NUMBERS:
            yield f"distance|{argument}", np.abs(array - given).mean()
            both = (array != 0) & (given != 0)
            if both.any():
                yield f"lowest_ratio|{argument}", (array[both] / given[both]).min()
                yield f"highest_ratio|{argument}", (array[both] / given[both]).max()


def _row_measures(random: Mapping[str, Any], inputs: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    """Yield the measures of parts that may be rows picked from an argument."""
    rows = {name: _row_keys(array) for name, array in (*random.items(), *inputs.items())}
    for argument in inputs:
        if not any(each.shape[1:] == inputs[argument].shape[1:] for each in random.values()):
            continue
        numbers = {row: number for number, row in enumerate(rows[argument])}
        picked: dict[str, Any] = {
            part: [numbers.get(row) for row in rows[part]] for part in random if rows[part]
        }
        for part, found in picked.items():
            yield f"rows_changed|{argument}|{part}", None in found
        picked = {part: found for part, found in picked.items() if None not in found}
        if len(numbers) < len(rows[argument]) or not picked:
            continue
        for (part, found), other, partner in itertools.product(picked.items(), random, inputs):
            if other != part and partner != argument and len(rows[partner]) == len(numbers):
                is_paired = rows[other] == [rows[partner][row] for row in found]
                yield f"pairs_broken|{partner}|{other}|{part}", not is_paired
        order = np.concatenate(list(picked.values()))
        if len(order) >= ENOUGH_ROWS:
            yield f"rows_repeated|{argument}|result", len(set(order.tolist())) < len(order)
            steps = np.concatenate([np.diff(each) for each in picked.values()] + [[]])
            steps = steps if len(steps) >= ENOUGH_ROWS / 2 else np.diff(order)
            yield f"not_shuffled|{argument}|result", np.abs(steps).mean() < 1.5


def _row_keys(array: Any) -> list[Any]:
    """Return a hashable key for each row."""
    if not array.ndim or not array.size:
        return []
    if array.dtype.kind != "f":
        return list(map(tuple, array.reshape(len(array), -1).tolist()))
    # Adding 0 turns -0.0 into 0.0.
    return [row.tobytes() for row in array.reshape(len(array), -1).astype(np.float32) + 0]


def _as_array(value: Any) -> Any:
    """Return an array of floats if the value is numbers, and of strings otherwise."""
    if (numbers := as_numbers(value)) is not None:
        return numbers.astype(float)
    is_sequence = isinstance(value, list | tuple) or hasattr(value, "shape")
    with suppress(ValueError):
        if is_sequence:
            return np.array(without_tensors(value), dtype=object).astype(str)
    return np.array("")
