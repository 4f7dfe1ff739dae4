"""Reads from an error's traceback whose code it arose in. The grader decides what follows from that."""

from __future__ import annotations

import re
import socket
import sys
from collections.abc import Iterator, Sequence
from types import FrameType

# An error that arises in one of these modules is the grader's own fault. The guest's other modules only pass
# calls on. nose_tools must stay apart from these, since it raises the errors of failed tests.
STAND_INS = ("colab", "commands", "ipython", "paths", "stand_ins", "without_ipython")
LONGEST_CHAIN = 20


def missing_name(error: BaseException, message: str) -> str:
    """Return the variable, module or file that was not found."""
    if isinstance(error, ModuleNotFoundError):
        return str(error.name or "")
    if isinstance(error, OSError):
        return str(error.filename or "")
    if not isinstance(error, (NameError, ImportError)):
        return ""
    quoted = re.search(r"(?:name|variable) '(\w+)'", message)
    return quoted[1] if quoted else ""


def origin_of(error: BaseException, frames: Sequence[FrameType], packages: tuple[str, ...]) -> dict[str, str]:
    """Return the fields of `RaisedError` that say what went wrong below the student's code.

    `frames` are those after the student's last, and `packages` are the folders of installed packages.
    """
    genuine = [each for each in frames if _is_in_its_module(each)]
    found = {"importing": next((_module_of(each) for each in frames if _is_import(each)), "")}
    if type(error) is ImportError and not found["importing"]:
        found["importing"] = str(error.name or "")
    if any(each.f_code.co_filename.startswith(packages) for each in genuine):
        for cause in _chain(error):
            if isinstance(cause, (PermissionError, socket.gaierror)):
                return {**found, "origin": "refusal", "name": missing_name(cause, "")}
            if isinstance(cause, ModuleNotFoundError) and isinstance(error, ImportError):
                return {**found, "origin": "dependency", "name": missing_name(cause, "")}
    # An OSError is the file system's answer, whoever asked.
    if not isinstance(error, OSError) and _arose_in_stand_in(genuine):
        found["origin"] = "grader"
    return found


def _arose_in_stand_in(frames: Sequence[FrameType]) -> bool:
    """Whether the innermost frame outside the standard library is that of a stand-in."""
    standard_library = socket.__file__.rpartition("socket.py")[0]
    for frame in reversed(frames):
        package, _, module = _module_of(frame).rpartition(".")
        file = frame.f_code.co_filename
        if package == __package__:
            # As in pytest, this marks a function that only passes a call on.
            return module in STAND_INS and "__tracebackhide__" not in frame.f_code.co_varnames
        if "-packages" in file or not file.startswith((standard_library, "<frozen")):
            break
    return False


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(LONGEST_CHAIN):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_import(frame: FrameType) -> bool:
    caller = frame.f_back.f_code.co_filename if frame.f_back else ""
    return frame.f_code.co_name == "<module>" and caller.startswith("<frozen importlib")


def _is_in_its_module(frame: FrameType) -> bool:
    """Whether the frame runs a module's own code, and not code that was only compiled under its file's name."""
    module = sys.modules.get(_module_of(frame))
    is_loaded = frame.f_code.co_name != "<module>" and getattr(module, "__dict__", None) is frame.f_globals
    return is_loaded or _is_import(frame)
