"""Reasons why grading cannot go on. Each is shown as one line, never as a traceback."""

from grader.model.messages import Message, as_message


class GraderError(Exception):
    def __init__(self, message: Message | str) -> None:
        super().__init__(message)
        self.message = as_message(message)


class InputError(GraderError):
    """A file or an option that cannot be used."""


class AssignmentError(GraderError):
    """A mistake in an assignment folder: the teacher's to mend."""


class SystemFault(GraderError):
    """This machine cannot run or confine student code."""
