"""The decorators that an assignment's checks.py uses."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from grader.model.messages import Message, as_message

if TYPE_CHECKING:
    from numpy.random import Generator

    from grader.checking.student import Student

CheckFunction = Callable[["Student", "Generator"], None]
Row = Mapping[str, Any]
Tables = Mapping[str, Sequence[Row]]


@dataclass(frozen=True)
class Check:
    function: CheckFunction
    # The first is the definition that is judged, as "function" or "Class.method".
    needs: Sequence[str]
    # Code from the handout that runs first, in case the student has broken or deleted it.
    given: str

    @property
    def title(self) -> Message:
        return Message(" ".join((inspect.getdoc(self.function) or "").partition("\n\n")[0].split()))


@dataclass(frozen=True)
class Feature:
    column: str
    # The right value for one row of the data, or None where the student is free to choose.
    value_for: Callable[[Row], object]
    advice: Message


@dataclass(frozen=True)
class PracticeData:
    make: Callable[["Generator"], Tables]


def declare_check(needs: str | Sequence[str], given: str) -> Callable[[CheckFunction], Check]:
    return lambda function: Check(function, [needs] if isinstance(needs, str) else list(needs), given)


def feature(column: str, advice: Message | str) -> Callable[[Callable[[Row], object]], Feature]:
    """Give `advice` to a notebook that builds `column` and never gets it right."""
    return lambda value_for: Feature(column, value_for, as_message(advice))


def practice_data(make: Callable[["Generator"], Tables]) -> PracticeData:
    """Rows for each entry of `[files]`, used when there is no real data. Test rows keep their label."""
    return PracticeData(make)
