"""An autograder for machine-learning homework. docs/python.md and docs/checks.md describe this API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from grader.api import check as check
    from grader.api import grade as grade
    from grader.api import grade_class as grade_class
    from grader.api import load_result as load_result
    from grader.assignment.declare import feature as feature
    from grader.assignment.declare import practice_data as practice_data
    from grader.checking.gradients import Inputs as Inputs
    from grader.checking.gradients import Suspect as Suspect
    from grader.checking.gradients import expect_gradient as expect_gradient
    from grader.checking.gradients import numeric_gradient as numeric_gradient
    from grader.checking.mistakes import Crash as Crash
    from grader.checking.mistakes import Mistake as Mistake
    from grader.checking.student import Student as Student
    from grader.checking.student import shown_as as shown_as
    from grader.checking.values import Value as Value
    from grader.checking.values import as_array as as_array
    from grader.checking.values import as_items as as_items
    from grader.checking.values import as_number as as_number
    from grader.checking.values import as_text as as_text
    from grader.checking.values import expect_close as expect_close
    from grader.classroom.results import ClassResult as ClassResult
    from grader.model.errors import GraderError as GraderError
    from grader.model.messages import text as text
    from grader.model.result import Picture as Picture
    from grader.model.result import Result as Result

# Imported on first use: a kernel imports this package too, and must hold nothing but `grader.sandbox.guest`.
_EXPORTS = {
    "api": "check grade grade_class load_result",
    "assignment.declare": "feature practice_data",
    "checking.gradients": "Inputs Suspect expect_gradient numeric_gradient",
    "checking.values": "Value as_array as_items as_number as_text expect_close",
    "checking.mistakes": "Crash Mistake",
    "classroom.results": "ClassResult",
    "model.errors": "GraderError",
    "checking.student": "Student shown_as",
    "model.messages": "text",
    "model.result": "Picture Result",
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names.split():
            return getattr(import_module(f"grader.{module}"), name)
    raise AttributeError(f"module 'grader' has no attribute {name!r}")
