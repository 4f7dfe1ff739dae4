"""The teacher's code raised an error while it handled something of the student's. Whose fault is that?

A student must not be able to turn a wrong answer into "not graded", and a teacher's slip must not cost a
student points. Where this module cannot tell, a rehearsal on the reference can.
"""

import itertools
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, Literal

import numpy as np

from grader.checks.callbacks import CallbackError
from grader.checks.comparison import Comparison
from grader.checks.guard import TookTooLong, guarded
from grader.checks.session import ReferenceFailed, Session
from grader.checks.values import Value
from grader.model.errors import AssignmentError

Belief = Literal["the teacher's", "likely the teacher's", "unknown", "the student's"]
MOST_PROBES, PROBE_SECONDS = 300, 2


def of_check(error: BaseException, session: Session) -> Belief:
    """For an error in the body of the check. The readers and `expect_` functions never let a bad answer by."""
    if _is_slip(error) or not session.was_read_unchecked:
        return "the teacher's"
    return "unknown"


def of_callback(failure: CallbackError, session: Session) -> Belief:
    """For an error in a function that the check handed over, and that the student's code called."""
    if _is_slip(failure.error):
        return "the teacher's"
    if isinstance(failure.error, ReferenceFailed) or isinstance(failure.function, Value):
        return "unknown"
    if id(failure.function) in session.callbacks.working or not failure.fits_signature:
        return "the student's"
    own = [value for value in session.handed_over if not callable(value)]
    messages = {repr(failure.error)}
    for arguments in itertools.islice(_probes(own, len(failure.args)), MOST_PROBES):
        try:
            with np.errstate(all="ignore"), guarded(PROBE_SECONDS):
                failure.function(*arguments, **failure.kwargs)
        except (Exception, TookTooLong) as error:
            messages.add(repr(error))
        else:
            return "the student's"
    # It fails on the check's very own values, or in the same way whatever it is given.
    got_own_values = all(any(_is_same(argument, value) for value in own) for argument in failure.args)
    return "likely the teacher's" if got_own_values or len(messages) == 1 else "unknown"


def _is_slip(error: BaseException) -> bool:
    """An error that no value could have caused, such as a misspelt name."""
    is_in_module = isinstance(error, AttributeError) and isinstance(error.obj, ModuleType)
    return is_in_module or isinstance(error, NameError | ImportError | AssignmentError | FileNotFoundError)


def _probes(own: Sequence[Any], count: int) -> Iterator[tuple[Any, ...]]:
    """Arguments that a right answer might have passed: the check's own values, their rows, and plain ones."""
    sequences = [
        value
        for value in own
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
    ]
    rows = [row for value in sequences for row in itertools.islice(value, 1)]
    plain = [1, 0.5, np.ones(2), np.ones((2, 2))]
    yield from ((value,) * count for value in (*plain, *own, *rows))
    yield from itertools.permutations([*own[:6], *rows[:3], *plain[:2]], count)


def _is_same(argument: Any, value: Any) -> bool:
    try:
        return type(argument) is type(value) and Comparison().is_same(argument, value)
    except AssignmentError:
        return False
