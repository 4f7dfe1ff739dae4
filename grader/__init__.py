"""An autograder for machine-learning homework. docs/python.md and docs/checks.md describe this API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.api import check, grade, grade_class, load_result
    from grader.assignment.data import practice_data
    from grader.checks.expectations import expect_close, expect_same, expect_unchanged, expecting
    from grader.checks.mistakes import Crash, Mistake
    from grader.checks.readers import as_array, as_items, as_number, as_text
    from grader.checks.revealing import revealing_lists, revealing_table
    from grader.checks.student import Student
    from grader.checks.values import Value, arguments_of, read
    from grader.classroom.class_result import ClassResult
    from grader.feedback.snippets import shown_as
    from grader.gradients import Inputs, Suspect, expect_gradient, numeric_gradient
    from grader.model.errors import GraderError
    from grader.model.messages import text
    from grader.model.result import Picture, Result, __version__
    from grader.networks.losses import expect_loss
    from grader.networks.properties import (
        expect_buffers_update,
        expect_independent_rows,
        expect_logits,
        expect_modes_differ,
        expect_output_shape,
        expect_probabilities,
        expect_skip_connection,
        expect_trainable,
        expect_unpooling,
    )
    from grader.networks.training import expect_overfits, expect_training
    from grader.predictions.settings import feature

__all__ = [
    "ClassResult", "Crash", "GraderError", "Inputs", "Mistake", "Picture", "Result", "Student", "Suspect",
    "Value", "__version__", "arguments_of", "as_array", "as_items", "as_number", "as_text", "check",
    "expect_buffers_update", "expect_close", "expect_gradient", "expect_independent_rows", "expect_logits",
    "expect_loss", "expect_modes_differ", "expect_output_shape", "expect_overfits", "expect_probabilities",
    "expect_same", "expect_skip_connection", "expect_trainable", "expect_training", "expect_unchanged",
    "expect_unpooling", "expecting", "feature", "grade", "grade_class", "load_result", "numeric_gradient",
    "practice_data", "read", "revealing_lists", "revealing_table", "shown_as", "text",
]  # fmt: skip

# Each is imported on first use: a kernel imports this package too, and must hold nothing but the guest.
_MODULES = {
    "api": "check grade grade_class load_result",
    "assignment.data": "practice_data",
    "checks.expectations": "expect_close expect_same expect_unchanged expecting",
    "gradients": "Inputs Suspect expect_gradient numeric_gradient",
    "checks.mistakes": "Crash Mistake",
    "checks.readers": "as_array as_items as_number as_text",
    "checks.revealing": "revealing_lists revealing_table",
    "feedback.snippets": "shown_as",
    "checks.student": "Student",
    "checks.values": "Value arguments_of read",
    "classroom.class_result": "ClassResult",
    "networks.losses": "expect_loss",
    "networks.properties": "expect_buffers_update expect_independent_rows expect_logits expect_modes_differ "
    "expect_output_shape expect_probabilities expect_skip_connection expect_trainable expect_unpooling",
    "networks.training": "expect_overfits expect_training",
    "predictions.settings": "feature",
    "model.errors": "GraderError",
    "model.messages": "text",
    "model.result": "Picture Result __version__",
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"grader.{module}"), name)
    raise AttributeError(f"module 'grader' has no attribute {name!r}")
