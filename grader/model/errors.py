"""Reasons why grading cannot go on. Each is shown as one line, never as a traceback."""

import traceback
from pathlib import Path

from grader.model.messages import Message, as_message, text


class GraderError(Exception):
    """Grading cannot go on, and `message` says why.

    Example::

        try:
            grader.grade("absent.ipynb")
        except grader.GraderError as error:
            print(error.message)
    """

    def __init__(self, message: Message | str) -> None:
        super().__init__(message)
        self.message = as_message(message)


class InputError(GraderError):
    """A file or an option that cannot be used."""


class AssignmentError(GraderError):
    """A mistake in an assignment folder: the teacher's to mend."""

    @classmethod
    def at(cls, error: BaseException, folder: Path) -> "AssignmentError":
        """Names the last line of the folder's code that `error` passed through."""
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        why = str(error) if isinstance(error, GraderError) else f"{type(error).__name__}: {error}"
        for file, line in reversed(places):
            if Path(file).is_relative_to(folder):
                name = Path(file).relative_to(folder).as_posix()
                return cls(text("{file}, line {line}: {why}", file=name, line=line, why=why))
        return cls(text("{error}", error=why))


class SystemFault(GraderError):
    """This machine cannot run or confine student code."""
