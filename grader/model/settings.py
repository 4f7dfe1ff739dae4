"""The tables of assignment.toml: what they are made of, and the limits on what one submission may use."""

from typing import Annotated

import msgspec

from grader.model.messages import Failure, Message, text

Worth = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
PlainName = Annotated[str, msgspec.Meta(pattern=r"^[^/\\.][^/\\]*$")]


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table in which a misspelt key is an error."""


class DataFile(Section, frozen=True):
    # The first name is the one that the file has in the run's folder.
    names: Annotated[list[PlainName], msgspec.Meta(min_length=1)]
    drive_id: str = ""


MEGABYTE = 1 << 20
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class Limits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What one submission may use. `[limits]` in assignment.toml and `--limit NAME=VALUE` set these."""

    # Seconds are CPU time plus time spent asleep, so waiting for a busy processor is free.
    statement_seconds: Positive = 60
    check_seconds: Positive = 10
    submission_seconds: Positive = 600
    # The search for the line to fix, for all of a submission's failed checks together. 0 turns it off.
    search_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 4
    memory_mb: Positive = 2048
    processes: Positive = 32
    # What one statement prints. Output is dropped in any case, so passing this earns only a note.
    output_mb: Positive = 10
    disk_mb: Positive = 256
    # One value that a check reads, beyond the size of what that check handed over or expects.
    value_mb: Positive = 4
    # The submitted file, the code in it, and the depth of a notebook's JSON.
    file_mb: Positive = 100
    code_mb: Positive = 2
    nesting: Positive = 100

    def exceeded(self, name: str) -> Message:
        message = text("it went over the limit {limit} = {setting}", limit=name, setting=getattr(self, name))
        return message.telling_of(Failure("limit", name))


# For the teacher's own files, which may be of any size.
NO_FILE_LIMIT = Limits(file_mb=1e6)
