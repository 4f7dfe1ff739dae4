"""How a check says that an answer is wrong. A check that returns has passed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from grader.model.messages import Message, as_message
from grader.model.result import Picture, Place

if TYPE_CHECKING:
    from grader.checking.values import Value


class Mistake(Exception):
    """What is wrong, under a stable id (None if it has no name), with a hint that keeps the answer back.

    `credit` is the share of the points still earned. `about` is the answer that the student is shown how
    to reproduce; by default it is the latest one.
    """

    def __init__(
        self,
        id: str | None,
        message: Message | str,
        hint: Message | str | None = None,
        *,
        credit: float = 0,
        about: "Value | None" = None,
        picture: Picture | None = None,
    ) -> None:
        super().__init__(message)
        self.id = id
        self.message = as_message(message)
        self.hint = as_message(hint) if hint else None
        self.credit = credit
        self.about = about
        self.picture = picture


class Crash(Mistake):
    """The student's code raised an error, or was stopped. A check may catch it to say more."""

    def __init__(self, message: Message, place: Place, kind: str = "", functions: Sequence[str] = ()) -> None:
        super().__init__(None, message)
        self.place = place
        # The exception's class, or "" if the code was stopped.
        self.kind = kind
        # The student's functions that the error passed through, outermost first.
        self.functions = functions

    def named(self, id: str, hint: Message | str) -> "Crash":
        self.id = id
        self.hint = as_message(hint)
        return self
