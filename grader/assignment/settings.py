"""The settings in assignment.toml. docs/assignments.md describes them for teachers."""

import re
import tomllib
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from grader.formats.files import read_file
from grader.kinds.predictions.metrics import MetricName
from grader.model.errors import AssignmentError
from grader.model.limits import Limits
from grader.model.messages import text

FILE_NAME = "assignment.toml"
Points = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
PlainName = Annotated[str, msgspec.Meta(pattern=r"^[^/\\.][^/\\]*$")]


class Section(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class DataFile(Section):
    # The first name is the one that the file has in the run's folder.
    names: Annotated[list[PlainName], msgspec.Meta(min_length=1)]
    drive_id: str = ""


class Predictions(Section):
    """Makes the assignment one that grades a file of predictions for `files.test`."""

    id_column: str
    target_column: str
    format_check: str
    score_check: str
    # Pairs of an inclusive bound and its points.
    scale: Annotated[list[tuple[float, Points]], msgspec.Meta(min_length=1)]
    metric: MetricName = "accuracy"
    allowed: list[int | str] = []
    # The label in every row of `files.template`, which is generated.
    template_label: int | str | None = None
    require_id: bool = False
    zero_at_chance: bool = False
    # A metric better than this is flagged for staff.
    implausible: float | None = None


class Late(Section):
    due: Annotated[datetime, msgspec.Meta(tz=True)]
    # The share of the score lost for each day, or part of one, and the most that can be lost.
    penalty_per_day: Share = 0
    max_penalty: Share = 1
    grace_minutes: Points = 0


class Config(Section):
    format: Literal[1] = 1
    title: str = ""
    # Words whose presence in a submission shows that it answers this built-in assignment.
    recognise: list[str] = []
    seed: Annotated[int, msgspec.Meta(ge=0, lt=1 << 32)] = 42
    # Packages that students may use. If this machine lacks one, the checks that it blocks are unscored.
    packages: list[str] = []
    checks: dict[str, Points] = {}
    hidden_checks: dict[str, Points] = {}
    manual: dict[str, Points] = {}
    limits: Limits = Limits()
    files: dict[str, DataFile] = {}
    predictions: Predictions | None = None
    late: Late | None = None

    @property
    def points(self) -> dict[str, float]:
        return self.checks | self.hidden_checks


def read_config(folder: Path) -> Config:
    path = folder / FILE_NAME
    source = read_file(path, Limits()).decode("utf-8-sig", errors="replace")

    def error(why: object, *keys: str) -> AssignmentError:
        return AssignmentError(
            text("{file}, line {line}: {why}", file=path, line=line_of(source, *keys), why=why)
        )

    try:
        document = tomllib.loads(source)
        config = msgspec.convert(document, Config)
    except tomllib.TOMLDecodeError as fault:
        raise AssignmentError(f"{path}: {fault}") from None
    except msgspec.ValidationError as fault:
        keys = re.findall(r"\w+", str(fault).partition("`$")[2]) + re.findall(
            r"unknown field `(.+?)`", str(fault)
        )
        if keys and keys[0] in ("checks", "hidden_checks", "manual") and isinstance(document[keys[0]], dict):
            keys += [
                key
                for key, points in document[keys[0]].items()
                if type(points) not in (int, float) or points < 0
            ][:1]
        raise error(fault, *keys) from None
    ids = [*config.checks, *config.hidden_checks, *config.manual]
    if not config.points:
        raise error("[checks] must list at least one check with its points", "checks")
    if repeated := [check_id for check_id in ids if ids.count(check_id) > 1]:
        raise error(f"{repeated[0]} is listed twice", repeated[0])
    if table := config.predictions:
        if set(config.points) != {table.format_check, table.score_check}:
            raise error("[checks] must list format_check and score_check, and no other", "checks")
        if "test" not in config.files:
            raise error("[predictions] needs [files.test]", "predictions")
        if not any(points for _, points in table.scale):
            raise error("the scale gives no points", "scale")
    return config


def line_of(source: str, *keys: str) -> int:
    """The line of the last of `keys`, each looked for after the one before it."""
    position = 0
    for key in keys:
        found = re.compile(rf"(?m)^[^#\n]*?(?<![\w\"'])\"?({re.escape(key)})\"?\s*[=\].]").search(
            source, position
        )
        position = source.rfind("\n", 0, found.start(1)) + 1 if found else position
    return source.count("\n", 0, position) + 1
