"""The functions that a check hands over. They stay in the grader, and the student's code calls back to them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from grader.checks.mistakes import REFUSAL, Mistake, failed_assert
from grader.checks.values import Value
from grader.feedback.literals import variables_of
from grader.model.messages import shortened
from grader.sandbox.guest.codec.parts import Parts


@dataclass(frozen=True)
class CallbackError:
    """An error in a function of the teacher's, and the arguments that the student's code had called it with."""

    error: Exception
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    # For a working helper, the name of the student's function that it stands for.
    name: str = ""

    @property
    def fits_signature(self) -> bool:
        try:
            inspect.signature(self.function).bind(*self.args, **self.kwargs)
        except TypeError:
            return False
        except ValueError:
            return True
        return True

    @property
    def hidden_arguments(self) -> int:
        """A method of the reference is first handed the attributes of the student's object."""
        return getattr(self.function, "takes_attributes", False) is True


@dataclass(frozen=True)
class Changed:
    """What a callback returns to have the student's arguments changed in place, as it changed its copies."""

    value: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]


class Callbacks:
    """Those of one session."""

    def __init__(self) -> None:
        # By number: each function, with the variables that it read when it was handed over.
        self.handed_over: list[tuple[Any, list[Any]]] = []
        # By the id of each working helper.
        self.helper_names: dict[int, str] = {}
        # These two help to tell whose fault an error is: the first one, and the ids of those that have worked.
        self.error: CallbackError | None = None
        self.working: set[int] = set()

    def add(self, function: Any) -> Parts:
        """What stands for it in a request."""
        self.handed_over.append((function, variables_of(function)))
        name = "function" if isinstance(function, Value) else getattr(function, "__name__", "function")
        return Parts("callback", len(self.handed_over) - 1, name)

    def answer(
        self,
        number: int,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        encode: Callable[[object], Any],
        mistakes: list[Mistake],
    ) -> dict[str, Any]:
        """What the kernel is told of one call. If it raises the request's first mistake, that joins `mistakes`."""
        function = self.handed_over[number][0]
        try:
            answer = _encoded(function(*args, **kwargs), encode)
        except MemoryError:
            raise
        except (Mistake, AssertionError) as error:
            mistakes.append(failed_assert(error))
            del mistakes[1:]
            return {"refusal": str(mistakes[0].message)}
        except Exception as error:
            name = self.helper_names.get(id(function), "")
            self.error = self.error or CallbackError(error, function, args, kwargs, name)
            return {"refusal": shortened(f"{REFUSAL}: {error}", 300)}
        self.working.add(id(function))
        return answer


def _encoded(returned: Any, encode: Callable[[object], Any]) -> dict[str, Any]:
    if not isinstance(returned, Changed):
        return {"value": encode(returned)}
    value, changed = encode([returned.value, [tuple(returned.args), returned.kwargs]])
    return {"value": value, "changed": changed}
