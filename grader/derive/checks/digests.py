"""Compare a large value through its digest: its shape, a sample and its sums. No message speaks of those."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from grader.checks.comparison import Comparison, is_table
from grader.checks.mistakes import Mistake
from grader.checks.values import Value, copy_of, label_of, value_of, wrong_type
from grader.derive.checks.arrangements import question_about
from grader.derive.checks.differences import DifferenceFinder, expect_match, in_shape, without_saved_index
from grader.derive.checks.leniency import Difference, Leniency
from grader.derive.guest.replay import summary
from grader.model.messages import text

# A mistake with one of these ids holds of the whole value if it holds of the sample.
SEEN_IN_ANY_SAMPLE = ("wrong_labels", "wrong_type", "not_finite", "detached")


def expect_digest(value: Value, digest: Value, expected: Any, leniency: Leniency) -> None:
    """Raise a Mistake for the first difference that `leniency` does not accept. `digest` is that of `value`."""
    if not _is_digest(expected):
        expect_match(value, expected, leniency)
        return
    got = copy_of(digest)
    # The kernel sends a small value whole.
    own = got if _is_digest(got) else None if isinstance(got, Value) else summary(got)
    for difference in _differences(got, own, expected, label_of(value), leniency):
        difference.mistake.about, difference.mistake.expected = value, None
        leniency.apply(difference)


def _differences(
    got: Any, own: Any, expected: Mapping[str, Any], name: str, leniency: Leniency
) -> Iterator[Difference]:
    def finder(part: Any, right: Any) -> DifferenceFinder:
        freedoms = {"other_numbering"}.intersection(leniency.freedoms)
        return DifferenceFinder(value_of(part, name), right, leniency.tolerance, freedoms)

    form = _form(expected)
    if own is not None and _form(own) != form and (plain := _as_array(own)) and _as_array(expected):
        if form in ("Series", "DataFrame"):
            yield Difference("other_labels", wrong_type(None, own["sample"], form, name))
        own, expected = plain, _as_array(expected)
    if own is None or _form(own) != _form(expected):
        yield Difference(None, wrong_type(None, got if own is None else own["sample"], form, name))
        return
    shape, right_shape = _shape(own), _shape(expected)
    if is_table(expected["sample"]):
        # The sample has every column, and tells which one is missing.
        shape, right_shape = (shape, right_shape) if shape[0] != right_shape[0] else ((), ())
    sums = [key for key in ("sum of sizes", "checksum", "totals", "sums") if expected.get(key) is not None]
    for difference in in_shape(shape, right_shape, name):
        has_same_numbers = math.prod(shape) == math.prod(right_shape) and all(
            Comparison(leniency.tolerance).is_same(own[key], expected[key]) for key in sums
        )
        if not difference.kind and sums and has_same_numbers and "other_layout" in leniency.freedoms:
            yield question_about(_shape(own), _shape(expected), name, "other_layout")
            return
        yield difference
    found = list(finder(own["sample"], expected["sample"]).differences())
    if not any(each.question for each in found):
        for key in sums:
            pair = without_saved_index(own[key]), without_saved_index(expected[key])
            found += [each for each in finder(*pair).differences() if each.kind in (None, "rounding")]
    yield from (_without_details(each, name) for each in found)


def _without_details(difference: Difference, name: str) -> Difference:
    """Leave out what may hold only of the sample or the sums, such as a position or a factor."""
    is_of_whole = difference.question or difference.mistake.id in SEEN_IN_ANY_SAMPLE
    if is_of_whole or difference.kind not in (None, "rounding"):
        return difference
    return replace(
        difference, mistake=Mistake(None, text("{name} does not have the right value.", name=name))
    )


def _is_digest(value: Any) -> bool:
    return isinstance(value, dict) and "sample" in value and bool(value.keys() & {"shape", "length"})


def _form(digest: Mapping[str, Any]) -> str:
    if "length" in digest:
        return next((each.__name__ for each in (dict, set) if isinstance(digest["sample"], each)), "list")
    return type(digest["sample"]).__name__ if is_table(digest["sample"]) else "array"


def _shape(digest: Mapping[str, Any]) -> tuple[int, ...]:
    return (digest["length"],) if "length" in digest else tuple(digest["shape"])


def _as_array(digest: Mapping[str, Any]) -> Any:
    """Return the digest of the same numbers as an array, or None. Version 0.2 did not store it."""
    return digest if _form(digest) == "array" else digest.get("as array")
