"""A term's gradebook: the weighted sum of several assignments' final scores."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from pathlib import Path

from grader.assignment.settings import Late
from grader.classroom.identity import name_key
from grader.model.errors import InputError
from grader.model.result import Result, points
from grader.output.export.current import RERUN, Grade, current_grades, late_rule_of
from grader.output.export.gradebooks import Export, why_no_grade
from grader.output.export.term_people import TermRow, rows_of
from grader.output.export.term_rules import Entry, Part, Term, spend_late_days, total_of
from grader.output.spreadsheet import to_csv


def term_csv(term: Term, ignored: Collection[str] = ()) -> Export:
    """Export one row for each person. `ignored` are the names of the export's own files.

    Example::

        export = term_csv(Term([Part(Path("hw1/grades"), 20), Part(Path("hw2/grades"), 30)]))
        Path("term.csv").write_bytes(export.content)
    """
    parts = term.parts
    folders = [_grades_in(part.folder, ignored) for part in parts]
    for one, other in combinations(parts, 2):
        if one.folder.samefile(other.folder):
            raise InputError(f"{one.folder} and {other.folder} are the same folder. Give it once.")
    names = _names(parts, folders)
    rules = [_late_rule(*each) if term.late_days else None for each in zip(parts, folders, strict=True)]
    rows = sorted(rows_of(folders), key=lambda row: (name_key(row.label), row.identity.lms_id))
    headings = [f"{name} ({points(part.weight)})" for name, part in zip(names, parts, strict=True)]
    headings += ["total", "max_total", *(["late_days_left"] if term.late_days else []), "attention"]
    table: list[list[object]] = [["student", "lms_id", *headings]]
    export = Export()
    for row in rows:
        entries = [_entry(row, at, part, rules[at]) for at, part in enumerate(parts)]
        days_left = spend_late_days(entries, term.late_days)
        counted = [each for at, each in enumerate(entries) if not _is_excused(row, at)]
        total = total_of(counted, term) if all(each.result for each in counted) else None
        attention = "; ".join(
            f"{name}: {', '.join(each.remarks)}"
            for name, each in zip(names, entries, strict=True)
            if each.remarks
        )
        cells: list[object] = [points(each.earned) if each.result else None for each in entries]
        cells += [None if total is None else points(total), points(term.max_total)]
        cells += [days_left] if term.late_days else []
        table.append([row.label, row.identity.lms_id, *cells, attention])
        if total is None:
            export.left_out.append(f"{row.label}: {attention}")
    export.graded = len(rows) - len(export.left_out)
    export.remarks += _unassigned_results(names, folders, rows)
    has_ids = any(row.identity.lms_id for row in rows)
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


def _late_rule(part: Part, grades: Sequence[Grade]) -> Late | None:
    rule = late_rule_of(part.folder)
    if not (rule or part.is_exam) and any(each.result.late_penalty for each in grades):
        raise InputError(
            f"{part.folder} is from an earlier version, which did not keep its late rule. {RERUN}"
        )
    return rule


def _entry(row: TermRow, folder: int, part: Part, late: Late | None) -> Entry:
    """Return a row's standing in one folder, with what the teacher should know about it."""
    result = row.results.get(folder)
    if others := _rivals(row, folder):
        names = ", ".join(list(dict.fromkeys(each.student for each in others))[:5])
        why = f"it is not sure which result is theirs (perhaps: {names}). Answer in matches.csv"
        return Entry(part, late, None, [why])
    if result is None:
        return Entry(part, late, None, ["has no result there"])
    if why := why_no_grade(result):
        return Entry(part, late, None, [why])
    return Entry(part, late, result, ["nothing was submitted"] if result.is_absent else [])


def _rivals(row: TermRow, folder: int) -> Sequence[Result]:
    """Return the results in a folder that may be a row's, if they leave its grade in doubt."""
    result = row.results.get(folder)
    return row.may_be.get(folder, []) if result is None or result.is_absent or folder in row.contested else []


def _is_excused(row: TermRow, folder: int) -> bool:
    return folder in row.results and row.results[folder].excused and not _rivals(row, folder)


def _unassigned_results(
    names: Sequence[str], folders: Sequence[Sequence[Grade]], rows: Sequence[TermRow]
) -> Iterator[str]:
    """Yield a remark for each result that matches.csv gives to nobody."""
    for at, (name, grades) in enumerate(zip(names, folders, strict=True)):
        placed = {row.results[at].student for row in rows if at in row.results}
        for student in (each.result.student for each in grades if each.result.student not in placed):
            yield f"{name}: {student} is left out, as matches.csv says that it is nobody's"
