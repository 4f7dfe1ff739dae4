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
            # Some built-in functions have no signature to go by.
            return True
        return True

    @property
    def hidden_arguments(self) -> int:
        """How many leading arguments the student did not write.

        A method of the reference is first handed the attributes of the student's object.
        """
        return 1 if getattr(self.function, "takes_attributes", False) is True else 0


@dataclass(frozen=True)
class ResultWithArguments:
    """A callback returns this to have the changes that it made to its arguments made to the student's too."""

    value: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]


class Callbacks:
    """The functions that one session has handed over, and how calls to them have gone."""

    def __init__(self) -> None:
        # By number: each function, with the variables that it read when it was handed over.
        self.handed_over: list[tuple[Any, list[Any]]] = []
        # By the id of each working helper.
        self.helper_names: dict[int, str] = {}
        # These two help to tell whose fault an error is: the first one, and the ids of those that have worked.
        self.error: CallbackError | None = None
        self.working: set[int] = set()

    def add(self, function: Any) -> Parts:
        """Register `function`, and return what stands for it in a request."""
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
        """Call callback `number`, and return the message that answers the kernel.

        If the callback fails the check, and `mistakes` is still empty, the mistake is added to it.
        """
        function = self.handed_over[number][0]
        try:
            answer = _answer_with(function(*args, **kwargs), encode)
        except MemoryError:
            raise
        except (Mistake, AssertionError) as error:
            if not mistakes:
                mistakes.append(failed_assert(error))
            return {"refusal": str(mistakes[0].message)}
        except Exception as error:
            name = self.helper_names.get(id(function), "")
            self.error = self.error or CallbackError(error, function, args, kwargs, name)
            return {"refusal": shortened(f"{REFUSAL}: {error}", 300)}
        self.working.add(id(function))
        return answer


def _answer_with(returned: Any, encode: Callable[[object], Any]) -> dict[str, Any]:
    if not isinstance(returned, ResultWithArguments):
        return {"value": encode(returned)}
    value, changed = encode([returned.value, [tuple(returned.args), returned.kwargs]])
    return {"value": value, "changed": changed}
