"""The options of a class run, and how the --out folder remembers them for the next run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote_to_bytes

from grader.classroom.register import Register
from grader.grading.options import Options
from grader.model.errors import InputError

SHEETS = ("manifest", "roster", "overrides", "extensions", "matches")
PATHS = ("data", "python", *SHEETS)
# All that a grade depends on. --trust is left out, as it must be asked for each time.
REMEMBERED = (*PATHS, "limits", "full", "attempt", "leaderboard")


@dataclass(frozen=True, kw_only=True)
class ClassOptions(Options):
    out: Path = Path("grades")
    jobs: int | None = None
    scheduler: str | None = None
    practice: bool = False
    manifest: Path | None = None
    attempt: Literal["last", "best"] | None = None
    roster: Path | None = None
    overrides: Path | None = None
    extensions: Path | None = None
    matches: Path | None = None
    leaderboard: Literal["open", "closed"] | None = None
    earlier: Sequence[Path] = ()
    forget: Sequence[str] = ()
    confirm: bool = False
    accept_sheets: bool = False
    # Of the students' pages. Without it, that of the last run.
    lang: str | None = None

    @property
    def cores(self) -> int:
        """How many local cores to use. A cluster shares out its own."""
        return 1 if self.scheduler else self.jobs or super().cores

    def sheets(self, name: str) -> dict[str, Path | None]:
        """Return the files for "overrides", "extensions" or "matches", by their names in the journal.

        They are the one that the option names, and those in --out. One that is not there is None.
        """
        named, own = getattr(self, name), [self.out / f"{name}{ending}" for ending in (".csv", ".xlsx")]
        is_other = named and named.resolve() not in map(Path.resolve, own)
        return {f"--{name}": named if is_other else None} | {p.name: p if p.exists() else None for p in own}

    def with_remembered(self, register: Register | None) -> "ClassOptions":
        """Fill in the options that were not given from the last run's, except those in `forget`."""
        settings = register.settings if register else {}
        if unknown := set(self.forget) - {*REMEMBERED, "earlier"}:
            raise InputError(f"--forget takes one of {', '.join(REMEMBERED)}, earlier, not {min(unknown)}.")
        kept = {name: settings[name] for name in REMEMBERED if name in settings and name not in self.forget}
        limits = {**kept.pop("limits", {}), **self.limits}
        kept = {name: value for name, value in kept.items() if not getattr(self, name)}
        for name in kept.keys() & PATHS:
            kept[name] = path_from(self.out, kept[name])
            if not kept[name].exists():
                raise InputError(
                    f"The last run used --{name} {kept[name]}, which is gone. Pass another, or --forget {name}."
                )
        if register and not self.assignment:
            kept["assignment"] = assignment_in(self.out, register)
        if register and register.last_run and not self.lang:
            kept["lang"] = register.last_run.language
        return replace(self, limits=limits, **kept)

    def to_remember(self, source: Path) -> dict[str, Any]:
        """Return the options in the form that class.json stores."""
        settings = {name: value for name in REMEMBERED if (value := getattr(self, name))}
        settings |= {name: _stored(self.out, settings[name]) for name in settings.keys() & PATHS}
        if (assignment := self.named_assignment()) and not assignment.is_built_in:
            settings["assignment"] = _stored(self.out, assignment.path)
        return dict(sorted(settings.items())) | {"source": _stored(self.out, source)}


def assignment_in(out: Path, register: Register) -> str | Path:
    """Return the folder of the assignment that `register` is for, or its name if it is built in."""
    stored = register.settings.get("assignment")
    return path_from(out, stored) if stored else register.assignment


def home_of(out: Path) -> str:
    """Return where the --out folder is, in the form of `Register.home`."""
    return quote(os.fsencode(out.resolve()))


def follow_move(out: Path, register: Register) -> None:
    """If the --out folder was moved without its inputs, point the register's settings at where those still are.

    A copy is left alone, since what lies around the original may be another course's.
    """
    settings, home = register.settings, path_from(out, register.home)
    if home.exists():
        return
    for name in settings.keys() & {*PATHS, "assignment", "source"}:
        if not path_from(out, settings[name]).exists() and (old := path_from(home, settings[name])).exists():
            settings[name] = _stored(out, old)


def path_from(out: Path, stored: str) -> Path:
    """Decode a path that `_stored` encoded."""
    return Path(os.path.normpath(out.resolve() / os.fsdecode(unquote_to_bytes(stored))))


def _stored(out: Path, path: Path) -> str:
    """Encode a path relative to --out, so that a course's folder can be moved.

    If the path itself is a link, it is not resolved: it may be a virtual environment's Python.
    """
    whole = path.absolute().parent.resolve() / path.name
    relative = os.path.relpath(whole, out.resolve()) if whole.drive == out.resolve().drive else whole
    return quote(os.fsencode(relative))
