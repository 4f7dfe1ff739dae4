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

SHAPE_ERROR = (
    r"shapes?\b|broadcast|not aligned|dimension|size of tensor|size mismatch|reshape|axis \S+ is out of"
)
TYPE_ERROR = r"unsupported operand|not (callable|subscriptable|iterable)|cannot be interpreted|indices must"
ARGUMENTS_ERROR = r"positional argument|keyword argument|multiple values for argument"
ARGUMENTS_HINT = text("Compare the call with the function's parameters. A method gets self by itself.")
# The error's class and a pattern for its message, then the mistake's id and its hint.
KINDS = [
    ("NameError", "", "undefined_name", text("Nothing has that name at this line. Check its spelling.")),
    ("UnboundLocalError", "", "undefined_name", text("The variable is read before it is given a value.")),
    ("AttributeError|TypeError", "NoneType", "uses_none", text("A value is None. Find where it should have been set, or returned.")),
    ("AttributeError", "has no attribute", "no_attribute", text("Check its spelling, and what kind of object comes before the dot.")),
    ("TypeError", ARGUMENTS_ERROR, "wrong_arguments", ARGUMENTS_HINT),
    ("IndexError", "", "bad_index", text("Print the index, and the size of what it points into.")),
    ("ValueError|RuntimeError|AxisError", SHAPE_ERROR, "shapes_differ", SHAPE_HINT),
    ("KeyError", "", "missing_key", text("Print the keys that there are.")),
    ("ZeroDivisionError", "", "division_by_zero", text("Find the input for which the divisor is zero.")),
    ("RecursionError", "", "endless_recursion", text("The calls never reach a case that ends them.")),
    ("AssertionError", "", "assert_fails", text("Print the values that this assert compares.")),
    ("TypeError", TYPE_ERROR, "wrong_type", text("Print the type of each value on this line.")),
]  # fmt: skip


def kind_of(crash: Crash, definition: Statement | None) -> tuple[str, Message] | None:
    """Return a mistake id and a hint, if the error arose in the student's own code and is of a known kind."""
    error = crash.fault.error
    if crash.absent_attribute:
        return "no_attribute", KEEP_THE_NAME
    if crash.general_kind or error is None or not crash.functions:
        return crash.general_kind
    if error.kind == "NameError" and definition and (method := _method_named(error.name, definition)):
        return "self_missing", text(
            "{name} is a method of the class, so it is reached through self.", name=method
        )
    for classes, pattern, mistake, hint in KINDS:
        if error.kind in classes.split("|") and re.search(pattern, error.message):
            return mistake, hint
    return None


def _method_named(name: str, definition: Statement) -> str | None:
    """Return the method that `name` refers to, if `definition` is a class that has one."""
    for owner in (top for top in definition.tree if isinstance(top, ast.ClassDef)):
        for method in (member for member in owner.body if isinstance(member, ast.FunctionDef)):
            # Python spells a private name, such as `__loss`, with its class in front.
            if name in (method.name, f"_{owner.name}{method.name}"):
                return method.name
    return None


def reword_refusal(crash: Crash, refusal: CallbackError) -> None:
    """Describe the arguments that a callback could not use. Its own error would mean nothing to a student."""
    name = refusal.name or text("a function that it was given")
    if not refusal.fits_signature:
        crash.message = text(
            "Your code calls {name} with arguments that do not fit its parameters. Arguments: {count}. Parameters: {wanted}.",
            name=name,
            count=len(refusal.args) + len(refusal.kwargs),
            wanted=len(inspect.signature(refusal.function).parameters),
        )
        crash.general_kind = "wrong_arguments", ARGUMENTS_HINT
        return
    given = _described([*refusal.args[refusal.hidden_arguments :], *refusal.kwargs.values()])
    crash.message = text(
        "Your code calls {name} with arguments that it cannot use: {given}.", name=name, given=given
    )
    hint = text("Print each argument before the call, and compare it with what the task describes.")
    crash.general_kind = "unusable_arguments", hint


def _described(arguments: Sequence[Any]) -> Message:
    """Describe each argument by its shape or its type."""

    def describe(argument: Any) -> Message:
        if isinstance(argument, np.ndarray | np.number | int | float):
            return shape_words(np.shape(argument))
        return text("{error}", error="None" if argument is None else type(argument).__name__)

    return joined(map(describe, arguments[:8]), "; ") if arguments else text("{error}", error="()")
