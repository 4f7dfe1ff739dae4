"""Write CSV that a spreadsheet opens with its Cyrillic intact, and in which text never runs as a formula."""

import csv
import io
from collections.abc import Iterable, Sequence

from grader.output.view import printable

FORMULA_STARTS = tuple("=+-@\t\r\n＝＋－＠")


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str):
        return cell
    return printable(
        "'" + cell if cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS) else cell
    )


def to_csv(rows: Iterable[Sequence[object]], *, guard: bool = True) -> bytes:
    """Return rows as CSV. With `guard`, each cell goes through `as_text`.

    Text with another separator in it is quoted, so that no spreadsheet splits a formula off it.
    """
    content = io.StringIO()
    for row in rows:
        cells = [as_text(cell) if guard else cell for cell in row]
        is_plain = all(not isinstance(cell, str) or not set(cell) & set(";\t'") for cell in cells)
        csv.writer(content, quoting=csv.QUOTE_MINIMAL if is_plain else csv.QUOTE_NONNUMERIC).writerow(cells)
    return content.getvalue().encode("utf-8-sig")
