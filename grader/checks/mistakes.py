"""How a check says that an answer is wrong. A check that returns has passed."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from grader.model.messages import Message, as_message, shortened, text
from grader.model.result import Picture, Place

if TYPE_CHECKING:
    from grader.sandbox.host.protocol import Fault

# How the error starts that the student's code gets when a callback fails on its arguments.
REFUSAL = "a function of the grader's could not use these arguments"
# What a task may ask a function to raise, so that a check can say `except ValueError`.
EXPECTED_OF_CALLS = (
    AssertionError, AttributeError, FileNotFoundError, IndexError, KeyError, NotImplementedError, OverflowError,
    RuntimeError, TypeError, ValueError, ZeroDivisionError,
)  # fmt: skip


@dataclass(frozen=True)
class Expected:
    """What a wrong answer should have been, for the student's snippet."""

    value: Any
    # Whether other answers are right too.
    is_example: bool = False
    # Whether `value` is for the whole answer, even if the mistake is about a part of it.
    is_of_whole: bool = False
    # How an answer was compared with it, if the verdict came from that.
    is_same: Callable[[Any, Any], bool] | None = None


class Mistake(Exception):
    """What is wrong, under a stable id (None if it has no name), with a hint that keeps the answer back.

    `credit` is the share of the points still earned, from 0 to 1. `about` is the answer, a Value, that the
    student is shown how to reproduce. By default it is the latest one.

    Example::

        raise Mistake("not_centred", "The mean is not subtracted.", "Print the mean of your result.")
    """

    def __init__(
        self,
        id: str | None,
        message: Message | str,
        hint: Message | str | None = None,
        *,
        credit: float = 0,
        about: object = None,
        picture: Picture | None = None,
    ) -> None:
        super().__init__(message)
        self.id = id
        self.message = as_message(message)
        self.hint = as_message(hint) if hint else None
        self.credit = credit
        self.about = about
        self.picture = picture
        self.expected: Expected | None = None
        # The line to show, if it is not the first of the definition.
        self.place: Place | None = None
        # Why the answer may be right all the same. A person then decides.
        self.doubt: Message | None = None
        # The id of a question whose answer decides whether this is a mistake, for everyone who does the same.
        self.question = ""
        # Whether it is a mistake because the teacher has said so.
        self.is_rejected = False
        # From a comparison: (got, expected, name) for the part that differs, then for each part that holds it.
        self.differences: list[tuple[Any, Any, str]] = []
        # The part of the message that tells how many wrong numbers relate to the right ones, without those.
        self.relation: Message | None = None


class FailedAssert(Mistake):
    """A check failed in plain Python, which says nothing of whether any answer could pass it."""


class MaybeRounding(Mistake):
    """Two numbers differ, and both may be what rounding left of a zero. A person has to decide."""


class Crash(Mistake):
    """The student's code raised an error, or was stopped. A check may catch it, to say more or to expect it.

    A common built-in exception that a call raises can also be caught under its own name.

    Example::

        try:
            student.mean([])
        except Crash as crash:
            assert crash.kind == "ValueError", "An empty list should raise ValueError."
    """

    def __init__(self, fault: "Fault", place: Place) -> None:
        super().__init__(fault.limit and f"over_{fault.limit}", fault.message)
        self.fault = fault
        self.place: Place = fault.place or place
        # The exception's class, or "" if the code was stopped.
        self.kind = fault.kind
        # The student's functions that the error passed through, outermost first.
        self.functions: Sequence[str] = [name for _, _, name in fault.error.frames] if fault.error else []
        # The attribute that the check asked for, if the student's object lacks it.
        self.absent_attribute = ""
        # An id and a hint for it, if the check gives it none.
        self.general_kind: tuple[str, Message] | None = None

    @property
    def is_refusal(self) -> bool:
        """Whether the error came from a callback that could not use the student's arguments."""
        return bool(self.fault.error and self.fault.error.message.startswith(REFUSAL))

    def named(self, id: str, hint: Message | str) -> "Crash":
        """Give the crash a mistake id and a hint, and return it."""
        self.id = id
        self.hint = as_message(hint)
        return self


_CRASHES: dict[object, type] = {kind: type("Crash", (Crash, kind), {}) for kind in EXPECTED_OF_CALLS}


def crash_of(fault: "Fault", place: Place, kinds: Sequence[type[Exception]]) -> Crash:
    """Return a Crash that is also the exception that the student's code raised, if that is one of `kinds`."""
    expected = next((kind for kind in kinds if kind.__name__ == fault.kind), None)
    crash: Crash = _CRASHES.get(expected, Crash)(fault, place)
    return crash


def failed_assert(error: BaseException) -> Mistake:
    """Turn an AssertionError into a Mistake, with the assert's own message or, if it has none, its line."""
    if isinstance(error, Mistake):
        return error
    said = error.args[0] if error.args else ""
    if isinstance(said, Mistake):
        return said
    if isinstance(said, Message):
        return FailedAssert(None, said)
    if str(said).strip():
        return FailedAssert(None, shortened(str(said).strip(), 1000))
    line = traceback.extract_tb(error.__traceback__)[-1].line
    return FailedAssert(None, text("This does not hold: {line}", line=line or "assert"))
