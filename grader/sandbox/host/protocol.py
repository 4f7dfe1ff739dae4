"""What passes between the grader and a kernel: what its sandbox holds, its replies, and the record of a run.

All that a kernel says is untrusted, so a reply that does not fit these types ends the kernel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

import msgspec

from grader.code.program import SourceFile
from grader.code.statements import BadSyntax, Statement
from grader.model.messages import Message, error_text, text
from grader.model.result import Place
from grader.model.settings import Limits
from grader.model.submission import File
from grader.sandbox.host.python import Python


@dataclass(frozen=True)
class CourseFile:
    """A data file that a notebook finds under any of its names, or downloads by its Google Drive id."""

    names: Sequence[str]
    drive_id: str
    content: bytes = b""
    # In place of `content`: a folder or a large file that runs read where it lies, and an archive's unpacked files.
    shared: Path | None = None
    unpacked: Path | None = None
    # What those hold, in bytes and in files. A run has that much more room, for a copy of its own.
    size: int = 0
    entries: int = 0


class Pace(Protocol):
    """Limits the time of statements across many sandboxes. It is for the teacher's own code only."""

    def seconds_for(self, statement: Statement) -> float:
        """Return how long the statement may take. With 0, it is not run."""

    def note_stopped(self, statement: Statement) -> None: ...


@dataclass(frozen=True)
class SandboxSpec:
    """All that it takes to start a kernel: its Python, its limits and its files."""

    python: Python
    limits: Limits
    seed: int
    trust: bool = False
    # Paths that stay unreadable even if they lie among the libraries.
    secrets: Sequence[Path] = ()
    # The teacher's files, which no file of the student's replaces.
    course_files: Sequence[CourseFile] = ()
    given: Mapping[str, bytes] = field(default_factory=dict)
    # What a download of each address brings.
    downloads: Mapping[str, File] = field(default_factory=dict)
    # The student's files, and those of them that may be imported.
    files: Mapping[str, bytes] = field(default_factory=dict)
    modules: Sequence[SourceFile] = ()
    # Those of the teacher's that the code imports.
    given_modules: Sequence[SourceFile] = ()
    # What the student's earlier notebooks have written. It replaces any of the above.
    written: Mapping[str, bytes] = field(default_factory=dict)
    # Imported ahead of time, where they are among the well-known ones.
    libraries: Sequence[str] = ()
    # Packages that the code may count on, and that this Python lacks. Importing one fails only once it is used.
    owed_packages: Sequence[str] = ()
    # What the watcher is to look out for, if it is to run.
    watch: dict[str, Any] | None = None
    # Whether code is run by nbclient in an IPython kernel.
    in_jupyter: bool = False
    pace: Pace | None = None


Text = Annotated[str, msgspec.Meta(max_length=1000)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]


class RaisedError(msgspec.Struct):
    """An exception, as a kernel reports it. `kind` is the name of its class."""

    kind: Text
    message: Text
    # (cell, line, function) for each frame of the student's own code, outermost first.
    frames: Annotated[list[tuple[Number, Number, Text]], msgspec.Meta(max_length=20)] = []
    # The variable, module or file that was not found.
    name: Text = ""
    # "grader": it arose in one of the grader's stand-ins.
    # "refusal": an installed package was refused a file or the network.
    # "dependency": an installed package lacks another package.
    origin: Literal["", "grader", "refusal", "dependency"] = ""
    # The module whose import it ended, unless that is the student's own.
    importing: Text = ""


class Event(msgspec.Struct):
    """Something that the watcher of a prediction task saw while a statement ran."""

    kind: Text
    cell: Number
    line: Number
    name: Text = ""
    values: Any = None
    rows: Any = None


class Reply(msgspec.Struct, omit_defaults=True):
    """A kernel's answer to any request. Each kind of request fills in only some fields."""

    # The encoded result, and the number under which the kernel keeps it.
    value: Any = None
    handle: Number = 0
    # Why no value came: it is over the size that comes unasked, or copying it would run the student's code.
    withheld: Literal["", "large", "lazy", "iterator", "set_view"] = ""
    # For a call, the handle of the list of its arguments.
    arguments: Number = 0
    # For a fork, the copy's process id.
    pid: Number = 0
    error: RaisedError | None = None
    module_errors: Annotated[list[RaisedError], msgspec.Meta(max_length=20)] = []
    too_large: bool = False
    # Set when this is not the answer yet, but a call to a function that the check handed over.
    callback: Number | None = None
    # How many characters were printed, and which files were written.
    printed: Number = 0
    wrote: Annotated[list[str], msgspec.Meta(max_length=100)] = []
    # The addresses of downloads that were tried, and that the assignment does not keep.
    wanted: Annotated[list[Text], msgspec.Meta(max_length=100)] = []
    # Whether the CPU has stood in for a GPU so far.
    used_gpu: bool = False
    # The watcher's events, encoded.
    seen: Any = None
    # What a cell showed in Jupyter, as a notebook saves it.
    outputs: list[dict[str, Any]] = []
    # For a call, its keywords as the function spells them, if that is another way.
    keywords: Annotated[list[Text], msgspec.Meta(max_length=100)] = []


class KernelLost(Exception):
    """The code was stopped, or its kernel died. `why` completes "it was stopped because…"."""

    def __init__(self, why: Message, limit: str | None = None) -> None:
        super().__init__(why)
        self.why = why
        self.limit = limit


@dataclass(frozen=True)
class Fault:
    """Why a piece of student code did not finish."""

    message: Message
    place: Place | None
    error: RaisedError | None = None
    limit: str | None = None
    # Whether it was training that went over the limit, and the variables that this leaves half trained.
    is_training: bool = False
    half_trained: frozenset[str] = frozenset()

    @classmethod
    def of_syntax(cls, statement: Statement, bad: BadSyntax) -> "Fault":
        return cls(error_text(f"SyntaxError: {bad.reason}"), statement.place(bad.line))

    @classmethod
    def of_stop(cls, lost: KernelLost, place: Place | None) -> "Fault":
        return cls(text("Your code was stopped: {why}.", why=lost.why), place, limit=lost.limit)

    @property
    def kind(self) -> str:
        """The exception's class, or "" if the code did not raise one."""
        return self.error.kind if self.error else ""


@dataclass
class Run:
    """The record of running some statements in a sandbox."""

    statements: Sequence[Statement] = ()
    # Those of the student's own modules are here too, once an import has run them.
    faults: dict[Statement, Fault] = field(default_factory=dict)
    # Each file that was written, with the last statement to do so, in the order of those last writes.
    writers: dict[str, Statement] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)
    events: list[tuple[Place, Event]] = field(default_factory=list)
    event_bytes: int = 0
    # What each cell showed, in a run with Jupyter, until there is too much.
    outputs: dict[Statement, list[dict[str, Any]]] = field(default_factory=dict)
    output_bytes: int = 0

    def continued(self, statements: Sequence[Statement]) -> "Run":
        """Return a new record for more statements, which starts with this one's faults."""
        return Run([*self.statements, *statements], dict(self.faults))
