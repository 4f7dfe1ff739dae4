"""The decorator with which checks.py describes a feature that a prediction task asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from grader.model.messages import Message, as_message

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Feature:
    column: str
    # The right value for one row of the data, or None where the student is free to choose.
    value_for: Callable[[Row], object]
    advice: Message


def feature(column: str, advice: Message | str) -> Callable[[Callable[[Row], object]], Feature]:
    """Give `advice` to a notebook that builds `column` and never gets it right. It changes no points.

    Example::

        @feature("is_adult", "It should be 1 from the age of 18.")
        def is_adult(row):
            return row["age"] >= 18
    """
    return lambda value_for: Feature(column, value_for, as_message(advice))
