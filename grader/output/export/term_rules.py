"""A term's rules, and what they make of one student's scores: late days, dropped scores and excuses."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import msgspec

from grader.assignment.settings import Late
from grader.files.disk import read_file, text_of
from grader.files.tables import cell_value
from grader.grading.scoring import totalled
from grader.model.errors import InputError
from grader.model.result import Result
from grader.model.settings import Limits, Section

LEAST_WEIGHT, MOST_WEIGHT = 0.001, 1_000_000
Count = Annotated[int, msgspec.Meta(ge=0, le=1000)]


@dataclass(frozen=True)
class Part:
    """The --out folder of a class run, and what full marks in it are worth in the term."""

    folder: Path
    weight: float
    is_exam: bool = False

    @classmethod
    def parse(cls, argument: str) -> "Part":
        """Parse FOLDER=WEIGHT. The weight is what follows the last `=`.

        >>> Part.parse("year=2026/hw1=12.5%").weight
        12.5
        """
        folder, _, written = argument.rpartition("=")
        if not folder or (Path(argument).is_dir() and not Path(folder).is_dir()):
            raise InputError(f"Give a folder and its weight, such as hw1/grades=20, not {argument!r}.")
        # `cell_value` would read "yes" as 1.
        weight = written if written.isalpha() else cell_value(written.strip().removesuffix("%"))
        return cls(Path(folder), _checked(weight, folder, written))


class TermFile(Section, frozen=True):
    drop_lowest: Count = 0
    late_days: Count = 0
    # Weights, by folder.
    homework: dict[str, float] = {}
    exams: dict[str, float] = {}


@dataclass(frozen=True)
class Term:
    parts: Sequence[Part]
    drop_lowest: int = 0
    late_days: int = 0

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Term":
        """Parse the command's arguments: a .toml file, or FOLDER=WEIGHT for each assignment."""
        if len(arguments) == 1 and arguments[0].lower().endswith(".toml"):
            return cls.read(Path(arguments[0]))
        return cls([Part.parse(each) for each in arguments])

    @classmethod
    def read(cls, path: Path) -> "Term":
        try:
            file = msgspec.convert(tomllib.loads(text_of(path.name, read_file(path, Limits()))), TermFile)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            example = 'It takes drop_lowest, late_days, and lines such as "hw1/grades" = 20 under [homework] or [exams].'
            raise InputError(f"{path}: {error}. {example}") from None
        if not (file.homework or file.exams):
            raise InputError(f"{path} lists no folder under [homework] or [exams].")
        if file.drop_lowest and file.drop_lowest >= len(file.homework):
            raise InputError(f"{path}: drop_lowest = {file.drop_lowest} would leave no homework.")
        parts = [
            Part(path.parent / folder, _checked(weight, folder, str(weight)), is_exam)
            for is_exam, weights in ((False, file.homework), (True, file.exams))
            for folder, weight in weights.items()
        ]
        return cls(parts, file.drop_lowest, file.late_days)

    @property
    def max_total(self) -> float:
        return math.fsum(part.weight for part in self.parts)


@dataclass(eq=False)
class Entry:
    """One student's standing in one part. `result` is None where it gives no grade."""

    part: Part
    late: Late | None
    result: Result | None
    remarks: list[str] = field(default_factory=list)

    @property
    def earned(self) -> float:
        return self.part.weight * self.result.score / self.result.max_score if self.result else 0


def spend_late_days(entries: Sequence[Entry], budget: int) -> int:
    """Move homework's deadlines, the earliest first, by the fewest days that help most. Return the days left."""
    penalised = [
        (each.result.due, each, each.result, each.late)
        for each in entries
        if each.result
        and each.result.late_penalty
        and each.result.due
        and each.late
        and not each.part.is_exam
    ]
    for due, entry, result, late in sorted(penalised, key=lambda each: each[0]):
        most = min(budget, late.days_late(result.submitted_at or due, due))
        # In the course's zone a day ends at the same time on the clock, also after the clocks change.
        dues = [due.astimezone(late.clocks) + timedelta(days=days) for days in range(most + 1)]
        moved = [totalled(result.changed(due=each), late) for each in dues]
        if days := max(range(most + 1), key=lambda days: moved[days].score):
            budget, entry.result = budget - days, moved[days]
            entry.remarks.append(f"late days used: {days}")
    return budget


def total_of(entries: Sequence[Entry], term: Term) -> float | None:
    """Return the total of the entries that are not excused, or None if there are none.

    The homework that counts stands in for all homework. The rest of the term stands in for an exam.
    """
    homework = [each for each in entries if not each.part.is_exam]
    exams = [each for each in entries if each.part.is_exam]
    earned = math.fsum(each.earned for each in exams)
    worth = math.fsum(each.part.weight for each in exams)
    if homework:
        kept = _best(homework, max(1, len(homework) - term.drop_lowest))
        for each in homework:
            each.remarks += [] if each in kept else ["dropped"]
        homework_worth = math.fsum(part.weight for part in term.parts if not part.is_exam)
        earned, worth = earned + _rate(kept) * homework_worth, worth + homework_worth
    return earned / worth * term.max_total if entries else None


def _best(entries: Sequence[Entry], count: int) -> Sequence[Entry]:
    """Return the `count` entries with the highest joint rate.

    With unequal weights those need not have the highest rates of their own. This is Dinkelbach's method: choose
    those furthest above the rate so far, until it no longer rises.
    """
    kept, rate = entries, -1.0
    while True:
        better = sorted(entries, key=lambda each: rate * each.part.weight - each.earned)[:count]
        if _rate(better) <= rate:
            return kept
        kept, rate = better, _rate(better)


def _rate(entries: Sequence[Entry]) -> float:
    return math.fsum(each.earned for each in entries) / math.fsum(each.part.weight for each in entries)


def _checked(weight: float | str, folder: str, written: str) -> float:
    if isinstance(weight, str) or not LEAST_WEIGHT <= weight <= MOST_WEIGHT:
        why = f"a number from {LEAST_WEIGHT} to {MOST_WEIGHT}"
        raise InputError(f"The weight of {folder} must be {why}, not {written!r}.")
    return weight
