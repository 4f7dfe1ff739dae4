"""What the user asks for, on the command line or from Python."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from grader.assignment.catalogue import find
from grader.assignment.folder import Assignment
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.settings import Limits
from grader.sandbox.guest.platforms import usable_cores
from grader.sandbox.host.python import own_python

if TYPE_CHECKING:
    from grader.sandbox.host.protocol import Pace


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of a run. Each field has the name of its command-line option."""

    assignment: str | Path | None = None
    data: Path | None = None
    python: Path | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    trust: bool = False
    full: bool = False
    csv_only: bool = False
    # The next three serve `grade verify`. A check that fails is tried on this many seeds, and flagged if that varies.
    seeds: int = 1
    only_check: str | None = None
    has_control: bool = True
    # While deriving: what limits the time of the solution's statements.
    pace: "Pace | None" = None

    @property
    def cores(self) -> int:
        """How many cores the run may keep busy on this machine."""
        return usable_cores()

    def named_assignment(self) -> Assignment | None:
        return find(self.assignment) if self.assignment else None

    def limits_for(self, assignment: Assignment | None) -> Limits:
        own = assignment.settings.limits if assignment else Limits()
        try:
            return msgspec.convert(msgspec.to_builtins(own) | dict(self.limits), Limits)
        except msgspec.ValidationError as error:
            known = ", ".join(Limits.__struct_fields__)
            raise InputError(
                text("Bad limit: {why}. The limits are {known}.", why=error, known=known)
            ) from None


IMPORTS_TORCH = re.compile(rb"(?:import|from) torch\b")


def preload(assignment: Assignment, options: Options) -> None:
    """Start importing torch here and in the fork server side by side, since it takes each of them seconds.

    Call it before the checks are loaded, and only where code is sure to run.
    """
    if options.python or options.csv_only or assignment.settings.requirements:
        return
    paths = {*assignment.folder.glob("*.py"), *assignment.folder.glob("reference.*")}
    # Whatever is wrong is reported when the checks, or a kernel, meet it.
    with suppress(Exception):
        if any(IMPORTS_TORCH.search(path.read_bytes()) for path in paths):
            from grader.sandbox.host.launcher import launcher

            launcher(own_python()).preload(["torch"])
            import_module("torch")
