"""An assignment's data files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from grader.model.submission import File

KEY_NAME = "answers.csv"


@dataclass(frozen=True)
class Data:
    kind: Literal["real", "practice", "none"] = "none"
    # By their key under [files].
    files: Mapping[str, bytes] = field(default_factory=dict)
    key: File | None = None
    # The folder that they came from, for messages.
    folder: str = ""
