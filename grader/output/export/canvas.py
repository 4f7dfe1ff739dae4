"""Export grades in the form that Canvas imports."""

import re
from collections.abc import Sequence
from pathlib import Path

from grader.classroom.sheets import POINTS_POSSIBLE, WHO, identities_in, is_person, read_sheet
from grader.files.tables import Table, cell_value, heading_key
from grader.model.errors import InputError
from grader.model.result import Points
from grader.output.export.current import Grade
from grader.output.export.gradebooks import Export, final_results, rescaled, why_no_grade
from grader.output.spreadsheet import to_csv

# A number that is imported over one of these ends the excuse.
EXCUSED = ("EX", "EXCUSED")


def canvas_csv(grades: Sequence[Grade], gradebook: Path | None, column: str | None) -> Export:
    """Return a CSV file with one assignment's column. `gradebook` is Canvas's own export, if there is one.

    Other columns are left out, since Canvas proposes a new assignment for each that it does not know. Someone
    without a grade gets no row, since a blank cell would erase a grade that Canvas already has.
    """
    column = column or grades[0].result.assignment
    if gradebook is None:
        return _without_gradebook(grades, column)
    export, table = Export(), read_sheet(gradebook, (*WHO, "Section"))
    # Canvas takes the first of these only along with the second.
    logins = [name for name in ("SIS User ID", "SIS Login ID") if table.position(name) is not None]
    headings = ["ID", *(logins if "SIS Login ID" in logins else []), "Section"]
    column, maximum = _column(table, column, grades[0].result.max_score)
    cells = zip(*(table.named(name, required=False) for name in (*headings, column)), strict=True)
    people = [(who, own) for who, own in zip(identities_in(table), cells, strict=True) if is_person(who)]
    excused = {at for at, (_, own) in enumerate(people) if own[-1].strip().upper() in EXCUSED}
    found = final_results(grades, [who for who, _ in people], export, excused)
    rows = [
        [who.name, *own[:-1], rescaled(result, maximum) if maximum else result.score]
        for (who, own), result in zip(people, found, strict=True)
        if result
    ]
    possible = [[POINTS_POSSIBLE, *[""] * len(headings), maximum]] if maximum else []
    export.content = to_csv([["Student", *headings, column], *possible, *rows])
    return export


def _without_gradebook(grades: Sequence[Grade], column: str) -> Export:
    """Export unscaled scores by LMS id. A Points Possible row would replace Canvas's own maximum."""
    export, rows = Export(), []
    for grade in grades:
        result = grade.result
        if result.lms_id.startswith("anon_"):
            export.left_out.append(f"{result.student}: Canvas imports no grade by an anonymous id")
        elif why := why_no_grade(result):
            export.left_out.append(f"{result.student}: {why}")
        else:
            rows.append([grade.claimant.identity.shown, result.lms_id, "", result.score])
    export.graded = len(rows)
    export.remarks.append(
        f"The scores are out of {grades[0].result.max_score}. Pass --gradebook to scale them to Canvas's maximum."
    )
    export.content = to_csv([["Student", "ID", "Section", column], *rows])
    return export


def _column(table: Table, wanted: str, own_maximum: Points) -> tuple[str, Points | None]:
    """Return the heading and the maximum of the wanted column, which Canvas calls "Title (id)".

    A column that Canvas does not have yet gets `own_maximum`.
    """
    titles = [heading_key(re.sub(r" \(\d+\)$", "", heading)) for heading in table.header]
    positions = table.positions(wanted) or [
        at for at, title in enumerate(titles) if title == heading_key(wanted)
    ]
    if len(positions) > 1:
        headings = " or ".join(table.header[at] for at in positions)
        raise InputError(f"{table.name} has two columns called {wanted}. Pass --column with {headings}.")
    if not positions:
        return wanted, own_maximum
    possible = (
        cell_value(cell)
        for name, cell in zip(table.column(0), table.column(positions[0]), strict=True)
        if name.strip() == POINTS_POSSIBLE
    )
    return table.header[positions[0]], next((each for each in possible if not isinstance(each, str)), None)
