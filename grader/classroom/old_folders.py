"""Open an --out folder of version 0.1.0, which holds results but no class.json."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence

from grader.assignment.settings import Late
from grader.classroom.decisions import HEADERS, blank_sheet
from grader.classroom.identity import Identity
from grader.classroom.options import ClassOptions
from grader.classroom.register import Member, Register, Sender, StoredWork
from grader.classroom.store import Store
from grader.files.tables import csv_of
from grader.model.result import Result


def identity_of(result: Result) -> Identity:
    """Recover a student's identity from the name and id in their result."""
    if result.student == f"anon ({result.lms_id})":
        return Identity(lms_id=f"anon_{result.lms_id}")
    return Identity(re.sub(r" \(\d+\)$", "", result.student), result.lms_id)


def register_of(results: Sequence[Result], assignment: str, store: Store) -> Register:
    """Build a register from stored results. Each result is kept in place of the files, which were not stored."""
    register = Register(assignment=assignment)
    for result in results:
        who = identity_of(result)
        is_id_in_files = f"_{result.lms_id}_" in " ".join(result.files)
        if result.is_absent or (result.lms_id and result.files and not is_id_in_files):
            # Only a roster can have told of this person, or of their id.
            register.members.append(Member(identity=who, label=result.student))
            who = Identity(who.name)
        if result.is_absent:
            continue
        work = StoredWork(
            digest=result.submission_hash,
            result=store.keep(result.to_json()),
            earlier_time=result.submitted_at,
        )
        # Namesakes were told apart by a folder or a file that is in the names of their files.
        top, slash, _ = next(iter(result.files), "").partition("/")
        place = "" if who.lms_id else top + slash if slash else who.name
        register.senders.append(Sender(identity=who, label=result.student, place=place, attempts=[work]))
    return register


def rescue_decisions(
    results: Sequence[Result], late: Late | None, options: ClassOptions, store: Store
) -> None:
    """Write the overrides and extensions in stored results into the folder's own sheets.

    Otherwise they would be lost if they came from a file that is not passed again.
    """
    rows: dict[str, list[Sequence[object]]] = {
        "overrides": [
            (result.student, check.id, check.override.points, check.override.comment)
            for result in results
            for check in result.checks
            if check.override
        ],
        "extensions": [],
    }
    # If the assignment's due date has been moved since, the commonest date is taken for the old one.
    dues = [result.due for result in results if result.due]
    if late and dues:
        usual = late.due if late.due in dues else max(set(dues), key=dues.count)
        rows["extensions"] = [(r.student, r.due.isoformat()) for r in results if r.due and r.due != usual]
    for name, own in rows.items():
        path = store.folder / f"{name}.csv"
        if (
            own
            and not getattr(options, name)
            and (not path.exists() or path.read_bytes() == blank_sheet(name))
        ):
            store.write(path, BOM_UTF8 + csv_of([HEADERS[name], *own]))
