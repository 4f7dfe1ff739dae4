"""A term's gradebook: the weighted sum of several assignments' final scores."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from grader.classroom.identity import name_key
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.model.result import Points, points
from grader.output.export.current import Grade, current_grades
from grader.output.export.gradebooks import Export, why_no_grade
from grader.output.export.term_people import TermRow, rows_of
from grader.output.spreadsheet import to_csv

LEAST_WEIGHT, MOST_WEIGHT = 0.001, 1_000_000


@dataclass(frozen=True)
class Part:
    """The --out folder of a class run, and what full marks in it are worth in the term."""

    folder: Path
    weight: float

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
        if isinstance(weight, str) or not LEAST_WEIGHT <= weight <= MOST_WEIGHT:
            why = f"a number from {LEAST_WEIGHT} to {MOST_WEIGHT}"
            raise InputError(f"The weight of {folder} must be {why}, not {written!r}.")
        return cls(Path(folder), weight)


def term_csv(parts: Sequence[Part], ignored: Collection[str] = ()) -> Export:
    """Export one row for each person. `ignored` are the names of the export's own files.

    Example::

        export = term_csv([Part(Path("hw1/grades"), 20), Part(Path("hw2/grades"), 30)])
        Path("term.csv").write_bytes(export.content)
    """
    folders = [_grades_in(part.folder, ignored) for part in parts]
    for one, other in combinations(parts, 2):
        if one.folder.samefile(other.folder):
            raise InputError(f"{one.folder} and {other.folder} are the same folder. Give it once.")
    names = _names(parts, folders)
    rows = sorted(rows_of(folders), key=lambda row: (name_key(row.label), row.identity.lms_id))
    has_ids = any(row.identity.lms_id for row in rows)
    headings = [f"{name} ({points(part.weight)})" for name, part in zip(names, parts, strict=True)]
    table: list[list[object]] = [["student", "lms_id", *headings, "total", "max_total", "attention"]]
    export, max_total = Export(), points(math.fsum(part.weight for part in parts))
    for row in rows:
        cells = [_earned(row, at, part.weight) for at, part in enumerate(parts)]
        earned = [amount for amount, _ in cells if amount is not None]
        attention = "; ".join(f"{name}: {why}" for name, (_, why) in zip(names, cells, strict=True) if why)
        total = points(math.fsum(earned)) if len(earned) == len(parts) else None
        amounts: list[Points | None] = [None if amount is None else points(amount) for amount, _ in cells]
        table.append([row.label, row.identity.lms_id, *amounts, total, max_total, attention])
        if total is None:
            export.left_out.append(f"{row.label}: {attention}")
    export.graded = len(rows) - len(export.left_out)
    export.remarks += _unassigned_results(names, folders, rows)
    export.content = to_csv(table if has_ids else [[line[0], *line[2:]] for line in table])
    return export


def _grades_in(folder: Path, ignored: Collection[str]) -> list[Grade]:
    try:
        grades = current_grades(folder, ignored)
    except InputError as error:
        if str(folder) in str(error):
            raise
        raise InputError(f"{folder}: {error}") from None
    if not all(grade.result.max_score > 0 for grade in grades):
        raise InputError(f"The assignment in {folder} is worth 0 points, so it cannot have a weight.")
    return grades


def _names(parts: Sequence[Part], folders: Sequence[Sequence[Grade]]) -> list[str]:
    """Return a name for each part: its assignment's or, where two have the same, its folder's."""
    names = [grades[0].result.assignment for grades in folders]
    counts = Counter(names)
    return [
        name if counts[name] == 1 else part.folder.as_posix() for name, part in zip(names, parts, strict=True)
    ]


def _earned(row: TermRow, folder: int, weight: float) -> tuple[float | None, str]:
    """Return a row's weighted points in one folder, or None, and what the teacher should know about them."""
    result = row.results.get(folder)
    others = ", ".join(list(dict.fromkeys(each.student for each in row.may_be.get(folder, ())))[:5])
    if others and (result is None or result.is_absent or folder in row.contested):
        return None, f"it is not sure which result is theirs (perhaps: {others}). Answer in matches.csv"
    if result is None:
        return None, "has no result there"
    if why := why_no_grade(result):
        return None, why
    return weight * result.score / result.max_score, "nothing was submitted" if result.is_absent else ""


def _unassigned_results(
    names: Sequence[str], folders: Sequence[Sequence[Grade]], rows: Sequence[TermRow]
) -> Iterator[str]:
    """Yield a remark for each result that matches.csv gives to nobody."""
    for at, (name, grades) in enumerate(zip(names, folders, strict=True)):
        placed = {row.results[at].student for row in rows if at in row.results}
        for student in (each.result.student for each in grades if each.result.student not in placed):
            yield f"{name}: {student} is left out, as matches.csv says that it is nobody's"
