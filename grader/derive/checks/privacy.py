"""Leave parts of an answer out of the comparison, by their names in tasks.toml: `result[1]` or `self.w`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from grader.derive.checks.cases import Private, Step


def without(step: Step, names: Collection[str]) -> Step:
    """Return the step with no expectation about those parts. Naming an attribute also names all that it holds."""
    if not names:
        return step
    chance = step.chance
    if chance:
        ranges = {
            measure: bounds
            for measure, bounds in chance.ranges.items()
            # A measure of the plain "result" may be taken over all the parts.
            if not any(part == "result" or is_named(part, names) for part in measure.split("|")[2:])
        }
        outline = answer_without(chance.outline, names)
        chance = replace(chance, outline=outline, ranges=ranges) if outline != {} else None
    return replace(
        step,
        answer=answer_without(step.answer, names),
        chance=chance,
        unsure=[each for each in step.unsure if not is_named(each, names)],
    )


def answer_without(answer: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    kept = {part: value for part, value in answer.items() if not is_named(part, names)}
    if isinstance(kept.get("result"), tuple):
        kept["result"] = tuple(
            Private() if f"result[{index}]" in names else each for index, each in enumerate(kept["result"])
        )
    return kept


def is_named(part: str, names: Collection[str]) -> bool:
    """Return whether `names` has this key of `Step.answer`, or what it lies within.

    >>> is_named("attribute w.grad", ["self.w"]), is_named("attribute weights", ["self.w"])
    (True, False)
    """
    own = re.sub(r"^digest (\d+)", r"result[\1]", part).replace("attribute ", "self.", 1)
    return any(own == name or own.startswith((f"{name}.", f"{name}[")) for name in names)


def question_id(name: str) -> str:
    """Return the id of the question about a part.

    >>> question_id("result[1]")
    'other_result_1'
    """
    return "_".join(["other", *re.findall(r"\w+", name)])
