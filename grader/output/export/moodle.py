"""Export grades and feedback pages in the forms that Moodle imports."""

import html
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from grader.classroom.sheets import WHO, identities_in, read_sheet
from grader.classroom.store import Store
from grader.files.archives import zip_of
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.model.messages import Translator
from grader.output.export.current import Grade
from grader.output.export.gradebooks import Export, comment, final_results, rescaled
from grader.output.spreadsheet import to_csv

GRADE = ("Grade", "Оценка")
MAXIMUM = ("Maximum grade", "Максимальная оценка")
SCALE = ("Scale", "Шкала")
COMMENT = ("Feedback comments", "Отзыв в виде комментария", "Отзыв")


def filled_worksheet(grades: Sequence[Grade], worksheet: Path, translator: Translator) -> Export:
    """Return the teacher's grading worksheet, with only the grade and comment cells changed."""
    table = read_sheet(worksheet, (*WHO, *GRADE))
    # This raises an error if the column is missing.
    table.named(*GRADE)
    if table.position(*SCALE) is not None:
        raise InputError(
            f"{worksheet.name} is graded on a scale, where Moodle skips numbers. Set the grade type to Point."
        )
    grade_at, comment_at = table.position(*GRADE) or 0, table.position(*COMMENT)
    export, people = Export(), identities_in(table)
    maximums = table.named(*MAXIMUM, required=False)
    # Moodle reads numbers in the language that it wrote the sheet in.
    decimal_separator = "," if any("," in cell for cell in maximums) else "."
    rows = [[*row, *[""] * (len(table.header) - len(row))] for row in table.rows]
    found = final_results(grades, people, export)
    for row, who, result, maximum in zip(rows, people, found, map(cell_value, maximums), strict=True):
        if result is None:
            continue
        score = rescaled(result, result.max_score if isinstance(maximum, str) else maximum)
        row[grade_at] = str(score).replace(".", decimal_separator)
        if comment_at is None:
            continue
        if row[comment_at].strip() and not _is_ours(row[comment_at]):
            export.remarks.append(f"{who.shown}: the comment in the worksheet is kept")
        else:
            # Moodle shows this cell as HTML.
            written = html.escape(comment(result, translator), quote=False)
            row[comment_at] = f"{written} [auto {_checksum(written)}]"
    export.content = to_csv([table.header, *rows], guard=False)
    return export


def _is_ours(cell: str) -> bool:
    """Return whether an earlier export wrote this comment, and nobody has changed it since."""
    signed = re.fullmatch(r"(?s)(.*)\[auto (\w+)\]\s*", cell)
    return bool(signed and signed[2] == _checksum(signed[1]))


def _checksum(written: str) -> str:
    """Return a checksum of the letters and digits, which survive Moodle's own formatting."""
    return f"{zlib.crc32(re.sub(r'[^0-9A-Za-zА-я]', '', html.unescape(written)).encode()) & 0xFFFF:04x}"


def feedback_zip(grades: Sequence[Grade], worksheet: Path, folder: Path) -> Export:
    """Return the students' pages, for Moodle's "Upload multiple feedback files in a zip".

    It needs the worksheet, since only that has the id of each member of a team.
    """
    export, people = Export(), identities_in(read_sheet(worksheet, WHO))
    if not all(who.lms_id.isdigit() for who in people):
        raise InputError(
            f"{worksheet.name} does not give each row an Identifier. Use Moodle's grading worksheet."
        )
    pages = {}
    for who, result in zip(people, final_results(grades, people, export), strict=True):
        if result:
            # Moodle takes the id from between the first two underscores.
            name = " ".join(re.findall(r"[^\W_]+", who.name)) or "Participant"
            page = Store(folder).page_path(result.student).read_bytes()
            pages[f"{name}_{who.lms_id}_assignsubmission_file/feedback.html"] = page
    export.content = zip_of(pages)
    return export
