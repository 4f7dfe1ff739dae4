"""The settings in assignment.toml. docs/assignments.md describes them for teachers."""

import math
import re
import tomllib
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from grader.files.disk import decode, read_file
from grader.files.times import at_fixed_offset, clocks_may_change, zone_named, zone_of
from grader.model.errors import AssignmentError
from grader.model.messages import text
from grader.model.settings import DataFile, Limits, Section, Share, Worth
from grader.predictions.settings import TEST, Predictions

FILE_NAME = "assignment.toml"


class Late(Section, frozen=True):
    due: datetime
    # Such as "Europe/Moscow". Without it, `due` needs an offset.
    zone: str = ""
    # The share of the score lost for each day, or part of one, and the most that can be lost.
    penalty_per_day: Share = 0
    max_penalty: Share = 1
    grace_minutes: Worth = 0

    def __post_init__(self) -> None:
        if not (self.zone or self.due.tzinfo):
            raise ValueError('due needs a time zone: add, for example, zone = "Europe/Moscow"')
        due = self.due if self.due.tzinfo else self.due.replace(tzinfo=self.clocks)
        if due.astimezone(self.clocks).utcoffset() != due.utcoffset():
            raise ValueError(f"{self.zone} has another offset on that day. Write due without one")
        msgspec.structs.force_setattr(self, "due", at_fixed_offset(due))

    @property
    def clocks(self) -> tzinfo:
        """The course's time zone, in which days are counted and times without a zone are read."""
        return zone_named(self.zone) if self.zone else zone_of(self.due)

    def days_late(self, submitted: datetime, due: datetime) -> int:
        """Count the days, or parts of one, after `due`. Each ends at the same time on the clock."""
        if submitted - due <= timedelta(minutes=self.grace_minutes):
            return 0
        zone = self.clocks
        return max(1, math.ceil((submitted.astimezone(zone) - due.astimezone(zone)) / timedelta(days=1)))

    def hangs_on_zone(self, submitted: datetime, due: datetime) -> bool:
        """Return whether the course's zone is unknown, and a change of its clocks would save a late day."""
        is_close = self.days_late(submitted - timedelta(hours=1), due) < self.days_late(submitted, due)
        return is_close and self.clocks is self.due.tzinfo and clocks_may_change(self.due, submitted)


class Settings(Section, frozen=True):
    format: Literal[1] = 1
    title: str = ""
    # Words that other homeworks lack. Two of them in a submission show that it answers this one.
    recognise: list[str] = []
    # Code that only the handouts of other years have.
    other_editions: list[str] = []
    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 42
    # Packages that students may use. If this machine lacks one, the checks that it blocks are unscored.
    packages: list[str] = []
    # Student code runs on a Python that has just these, as pip spells them, and of this version if one is given.
    requirements: list[Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]")]] = []
    python: Annotated[str, msgspec.Meta(pattern=r"^(3\.\d+(\.\d+)?)?$")] = ""
    # Lines of the solution, and values, that students may see.
    not_secret: list[str] = []
    # Settings and plugins of nbgrader or Otter that the grader does not follow, and may grade without.
    ignored_settings: list[str] = []
    checks: dict[str, Worth] = {}
    hidden_checks: dict[str, Worth] = {}
    manual: dict[str, Worth] = {}
    limits: Limits = Limits()
    files: dict[str, DataFile] = {}
    predictions: Predictions | None = None
    late: Late | None = None


def settings_text(folder: Path) -> str:
    source = decode(read_file(folder / FILE_NAME, Limits()))
    if source is None:
        raise AssignmentError(f"{folder / FILE_NAME} is not a text file.")
    return source


def read_settings(folder: Path) -> Settings:
    """Read and validate the folder's assignment.toml. An error names its line."""
    path, source = folder / FILE_NAME, settings_text(folder)

    def error(why: object, *keys: str) -> AssignmentError:
        return AssignmentError(
            text("{file}, line {line}: {why}", file=path, line=line_of(source, *keys), why=why)
        )

    try:
        document = tomllib.loads(source)
        settings = msgspec.convert(document, Settings)
    except tomllib.TOMLDecodeError as fault:
        raise AssignmentError(f"{path}: {fault}") from None
    except msgspec.ValidationError as fault:
        raise error(f"{fault}{_choices(str(fault))}", *_keys_of(str(fault), document)) from None
    ids = [*settings.checks, *settings.hidden_checks, *settings.manual]
    if settings.python and not settings.requirements:
        raise error("python is the version to install `requirements` on, and there are none", "python")
    if repeated := [check_id for check_id in ids if ids.count(check_id) > 1]:
        raise error(f"{repeated[0]} is listed twice", repeated[0])
    if table := settings.predictions:
        for key, why in table.faults(settings.checks, settings.hidden_checks):
            raise error(why, "predictions", key)
        if TEST not in settings.files and not table.model_input:
            raise error("[predictions] needs [files.test]", "predictions")
    return settings


def _keys_of(fault: str, document: dict[str, Any]) -> list[str]:
    """Return the keys that lead to where msgspec found this fault."""
    keys = re.findall(r"\w+", fault.partition("`$")[2]) + re.findall(r"unknown field `(.+?)`", fault)
    # msgspec does not say which entry of a table of points is wrong.
    if keys and keys[0] in ("checks", "hidden_checks", "manual") and isinstance(document[keys[0]], dict):
        entries = document[keys[0]].items()
        keys += [key for key, points in entries if type(points) not in (int, float) or points < 0][:1]
    return keys


def _choices(fault: str) -> str:
    """Return a sentence that lists the keys or values that are valid where msgspec found this fault, or ""."""
    from msgspec import inspect

    kind = inspect.type_info(Settings)
    # msgspec's path is such as `$.files[...].names`.
    for step in re.findall(r"\w+|\[\.\.\.\]", fault.partition("`$")[2]):
        if isinstance(kind, inspect.StructType):
            kind = next(field.type for field in kind.fields if field.encode_name == step)
        elif isinstance(kind, inspect.DictType):
            kind = kind.value_type
        if isinstance(kind, inspect.UnionType):
            kind = kind.types[0]
    if isinstance(kind, inspect.LiteralType):
        return f". Choose from: {', '.join(map(str, kind.values))}"
    if isinstance(kind, inspect.StructType) and "unknown field" in fault:
        return f". Choose from: {', '.join(field.encode_name for field in kind.fields)}"
    return ""


def line_of(source: str, *keys: str) -> int:
    """Return the number of the line that has the last of `keys`.

    Each key is looked for after the one before it.
    """
    position = 0
    for key in keys:
        found = re.compile(rf"(?m)^[^#\n]*?(?<![\w\"'])\"?({re.escape(key)})\"?\s*[=\].]").search(
            source, position
        )
        position = source.rfind("\n", 0, found.start(1)) + 1 if found else position
    return source.count("\n", 0, position) + 1
