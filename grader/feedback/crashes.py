"""Say what kind of mistake a Python error is, where the check gives it no name of its own."""

import ast
import inspect
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from grader.checks.callbacks import CallbackError
from grader.checks.mistakes import Crash
from grader.checks.readers import SHAPE_HINT, shape_words
from grader.code.statements import Statement
from grader.feedback.undefined_names import KEEP_THE_NAME
from grader.model.messages import Message, joined, text

OF_SHAPES = (
    r"shapes?\b|broadcast|not aligned|dimension|size of tensor|size mismatch|reshape|axis \S+ is out of"
)
OF_TYPES = r"unsupported operand|not (callable|subscriptable|iterable)|cannot be interpreted|indices must"
OF_ARGUMENTS = r"positional argument|keyword argument|multiple values for argument"
COUNT_ARGUMENTS = text("Compare the call with the function's parameters. A method gets self by itself.")
# The error's class and a pattern for its message, then the mistake's id and its hint.
KINDS = [
    ("NameError", "", "undefined_name", text("Nothing has that name at this line. Check its spelling.")),
    ("UnboundLocalError", "", "undefined_name", text("The variable is read before it is given a value.")),
    ("AttributeError|TypeError", "NoneType", "uses_none", text("A value is None. Find where it should have been set, or returned.")),
    ("AttributeError", "has no attribute", "no_attribute", text("Check its spelling, and what kind of object comes before the dot.")),
    ("TypeError", OF_ARGUMENTS, "wrong_arguments", COUNT_ARGUMENTS),
    ("IndexError", "", "bad_index", text("Print the index, and the size of what it points into.")),
    ("ValueError|RuntimeError|AxisError", OF_SHAPES, "shapes_differ", SHAPE_HINT),
    ("KeyError", "", "missing_key", text("Print the keys that there are.")),
    ("ZeroDivisionError", "", "division_by_zero", text("Find the input for which the divisor is zero.")),
    ("RecursionError", "", "endless_recursion", text("The calls never reach a case that ends them.")),
    ("AssertionError", "", "assert_fails", text("Print the values that this assert compares.")),
    ("TypeError", OF_TYPES, "wrong_type", text("Print the type of each value on this line.")),
]  # fmt: skip


def kind_of(crash: Crash, definition: Statement | None) -> tuple[str, Message] | None:
    """An id and a hint, if the error arose in the student's own code and is of a known kind."""
    error = crash.fault.error
    if crash.absent_attribute:
        return "no_attribute", KEEP_THE_NAME
    if crash.general_kind or error is None or not crash.functions:
        return crash.general_kind
    if error.kind == "NameError" and definition and (method := _method_called(error.name, definition)):
        return "self_missing", text(
            "{name} is a method of the class, so it is reached through self.", name=method
        )
    for classes, pattern, mistake, hint in KINDS:
        if error.kind in classes.split("|") and re.search(pattern, error.message):
            return mistake, hint
    return None


def _method_called(name: str, definition: Statement) -> str | None:
    """Python spells a private name, such as `__loss`, with its class in front."""
    for top in definition.tree:
        for member in top.body if isinstance(top, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef) and name in (
                member.name,
                f"_{getattr(top, 'name', '')}{member.name}",
            ):
                return member.name
    return None


def reword_refusal(crash: Crash, refusal: CallbackError) -> None:
    """A function of the grader's could not use the student's arguments. Its own error would mean nothing to them."""
    name = refusal.name or text("a function that it was given")
    if not refusal.fits_signature:
        count, wanted = (
            len(refusal.args) + len(refusal.kwargs),
            len(inspect.signature(refusal.function).parameters),
        )
        crash.message = text(
            "Your code calls {name} with arguments that do not fit its parameters. Arguments: {count}. Parameters: {wanted}.",
            name=name, count=count, wanted=wanted,
        )  # fmt: skip
        crash.general_kind = "wrong_arguments", COUNT_ARGUMENTS
        return
    given = _described([*refusal.args[refusal.hidden_arguments :], *refusal.kwargs.values()])
    crash.message = text(
        "Your code calls {name} with arguments that it cannot use: {given}.", name=name, given=given
    )
    hint = text("Print each argument before the call, and compare it with what the task describes.")
    crash.general_kind = "unusable_arguments", hint


def _described(arguments: Sequence[Any]) -> Message:
    def one(argument: Any) -> Message:
        if isinstance(argument, np.ndarray | np.number | int | float):
            return shape_words(np.shape(argument))
        return text("{error}", error="None" if argument is None else type(argument).__name__)

    return joined(map(one, arguments[:8]), "; ") if arguments else text("{error}", error="()")
