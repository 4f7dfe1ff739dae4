"""What a kernel may say. All of it is untrusted, so a reply that does not fit these types ends the kernel."""

from typing import Annotated, Any, Literal

import msgspec

Text = Annotated[str, msgspec.Meta(max_length=1000)]
Number = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]


class RaisedError(msgspec.Struct):
    kind: Text
    message: Text
    # (cell, line, function) for each frame of the student's own code, outermost first.
    frames: Annotated[list[tuple[Number, Number, Text]], msgspec.Meta(max_length=20)] = []
    # The variable, module or file that was not found.
    name: Text = ""
    # Where it arose, if that was in one of the grader's stand-ins, or in an installed package that was refused
    # a file or the network, or that lacks another package.
    origin: Literal["", "grader", "refusal", "dependency"] = ""
    # The module whose import it ended, unless that is the student's own.
    importing: Text = ""


class Event(msgspec.Struct):
    """Something that the watcher saw."""

    kind: Text
    cell: Number
    line: Number
    name: Text = ""
    values: Any = None
    rows: Any = None


class Reply(msgspec.Struct, omit_defaults=True):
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
    printed: Number = 0
    wrote: Annotated[list[str], msgspec.Meta(max_length=100)] = []
    seen: Any = None
    # What a cell showed in Jupyter, as a notebook saves it.
    outputs: list[dict[str, Any]] = []
    # For a call, its keywords as the function spells them, if that is another way.
    keywords: Annotated[list[Text], msgspec.Meta(max_length=100)] = []
