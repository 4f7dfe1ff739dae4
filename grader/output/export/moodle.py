"""Export grades and feedback pages in the forms that Moodle imports."""

import html
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from grader.classroom.identity import Directory, Identity
from grader.classroom.sheets import WHO, identities_in, read_sheet
from grader.classroom.store import Store, read_result
from grader.files.archives import zip_of
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output.export.current import Grade
from grader.output.export.gradebooks import Export, comment, final_results, rescaled
from grader.output.html import student_page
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


def feedback_zip(grades: Sequence[Grade], worksheet: Path, folder: Path, translator: Translator) -> Export:
    """Return the pages for Moodle's "Upload multiple feedback files in a zip": each student's, or each team's."""
    export, people, store = Export(), identities_in(read_sheet(worksheet, WHO)), Store(folder)
    if not all(who.lms_id.isdigit() for who in people):
        raise InputError(
            f"{worksheet.name} does not give each row an Identifier. Use Moodle's grading worksheet."
        )
    found = final_results(grades, people, export)
    # Only the worksheet of a team assignment has groups.
    if any(who.team for who in people):
        register = store.register()
        senders = [each.identity for each in register.senders if each.is_active] if register else []
        senders = senders or [grade.claimant.identity for grade in grades]
        pages = dict(_team_pages(senders, people, found, store, translator, export))
    else:
        pages = {
            _page_name(who): store.page_path(result.student).read_bytes()
            for who, result in zip(people, found, strict=True)
            if result
        }
    export.content = zip_of(pages)
    return export


def _team_pages(
    senders: Sequence[Identity],
    people: Sequence[Identity],
    found: Sequence[Result | None],
    store: Store,
    translator: Translator,
    export: Export,
) -> Iterator[tuple[str, bytes]]:
    """Yield each team's page under its group's id, which only the zip of submissions had.

    Moodle gives it to every member, so a team whose members' pages differ gets none.
    """
    directory, served = Directory(people), set[int]()
    for team in (each for each in senders if each.lms_id.isdigit()):
        rows = directory.in_team(team.name)
        results = [read_result(store.result_path(each.student)) for row in rows if (each := found[row])]
        pages = {student_page(result.changed(student=team.name), translator) for result in results}
        if len(results) == len(rows) and len(pages) == 1:
            served.update(rows)
            yield _page_name(team), pages.pop().encode()
    export.graded = len(served)
    export.left_out += [
        f"{who.shown}: {who.team} has no id, or its members' pages differ. Send this page yourself"
        for row, who in enumerate(people)
        if found[row] and row not in served
    ]
    export.remarks.append(
        "The pages go by groups' ids. An older Moodle reads those as participants' ids: "
        "check the names that it lists before you confirm."
    )


def _page_name(who: Identity) -> str:
    # Moodle takes the id from between the first two underscores.
    name = " ".join(re.findall(r"[^\W_]+", who.name)) or "Participant"
    return f"{name}_{who.lms_id}_assignsubmission_file/feedback.html"
