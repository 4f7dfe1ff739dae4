"""What the user asks of a class run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grader.grading.options import Options


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    out: Path = Path("grades")
    jobs: int | None = None
    scheduler: str | None = None
    practice: bool = False
    manifest: Path | None = None
    attempt: Literal["last", "best"] = "last"
    roster: Path | None = None
    overrides: Path | None = None
    extensions: Path | None = None
