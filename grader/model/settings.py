"""What the tables of assignment.toml are made of."""

from typing import Annotated

import msgspec

Worth = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
PlainName = Annotated[str, msgspec.Meta(pattern=r"^[^/\\.][^/\\]*$")]


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table in which a misspelt key is an error."""


class DataFile(Section, frozen=True):
    # The first name is the one that the file has in the run's folder.
    names: Annotated[list[PlainName], msgspec.Meta(min_length=1)]
    drive_id: str = ""
