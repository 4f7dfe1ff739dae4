"""Find each person's result in several assignments' folders. A doubtful match is named, and never made."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from grader.classroom.identity import Directory, Identity, ids_count_rows
from grader.classroom.layouts import MOODLE
from grader.classroom.roster_matching import Claimant, match
from grader.model.result import Result
from grader.output.export.current import Grade


@dataclass(eq=False)
class TermRow:
    """One person in the term's gradebook."""

    label: str
    identity: Identity
    # By the position of the folder: the result, and the results that may be this person's too.
    results: dict[int, Result] = field(default_factory=dict)
    may_be: dict[int, list[Result]] = field(default_factory=dict)
    # The folders in which another result has as good a claim as the one that is here.
    contested: set[int] = field(default_factory=set)


def rows_of(folders: Sequence[Sequence[Grade]]) -> list[TermRow]:
    """Merge the folders' grades into one row for each person."""
    rows: list[TermRow] = []
    doubts: list[tuple[TermRow, TermRow]] = []
    comparable = [_comparable(folders, at) for at in range(len(folders))]
    for turn in range(4):
        for at, grades in enumerate(comparable):
            doubts += _add([each for each in grades if _turn(each.claimant) == turn], at, rows)
    for pair in doubts:
        for row, other in (pair, pair[::-1]):
            for at, result in other.results.items():
                row.may_be.setdefault(at, []).append(result)
    return rows


def _turn(claimant: Claimant) -> int:
    """Return in which pass a claimant is matched: with an id, with a login, with a bare name, or with an answer.

    A bare name waits until all its namesakes are known. An answer may name someone from any folder.
    """
    who = claimant.identity
    return 3 if claimant.answer is not None else 0 if who.lms_id else 1 if who.logins else 2


def _add(grades: Sequence[Grade], folder: int, rows: list[TermRow]) -> list[tuple[TermRow, TermRow]]:
    """Give each grade to a row, new or old. Return the pairs of rows that may be one person."""
    matching = match([each.claimant for each in grades], [row.identity for row in rows])
    placed, doubts = set(), []
    for at, number in matching.counted.items():
        row, grade = rows[at], grades[number]
        if folder in row.results:
            matching.contested.add(at)
            matching.doubts.setdefault(number, []).append(at)
            continue
        placed.add(number)
        row.results[folder] = grade.result
        if number not in matching.stand_ins:
            row.identity = _merged(row.identity, grade.claimant.identity)
    for at in matching.contested:
        rows[at].contested.add(folder)
    for number, grade in enumerate(grades):
        who = grade.claimant.identity
        if number not in placed and grade.claimant.answer != []:
            new = TermRow(grade.result.student, who, {folder: grade.result})
            proposed = [rows[at] for at in matching.doubts.get(number, ())]
            doubts += [(new, row) for row in proposed if not who.contradicts(row.identity)]
            rows.append(new)
    return doubts


def _merged(known: Identity, other: Identity) -> Identity:
    """Add another identity's logins and names to a known one."""
    return msgspec.structs.replace(
        known,
        logins=tuple(dict.fromkeys((*known.logins, *other.logins))),
        former_names=tuple(
            dict.fromkeys(filter(None, (*known.former_names, other.name, *other.former_names)))
        ),
    )


def _comparable(folders: Sequence[Sequence[Grade]], at: int) -> list[Grade]:
    """Return one folder's grades without what holds only there: teams, the order of runs, and local ids."""
    people = [each.claimant.identity for each in folders[at]]
    others = [each.claimant.identity for grades in (*folders[:at], *folders[at + 1 :]) for each in grades]
    keeps_ids = not _are_local_ids(people, others)
    return [
        Grade(
            grade.result,
            replace(
                grade.claimant,
                identity=msgspec.structs.replace(
                    who, team="", lms_id=who.lms_id if keeps_ids and not _has_moodles_id(grade.result) else ""
                ),
                run=0,
            ),
        )
        for grade, who in zip(folders[at], people, strict=True)
    ]


def _has_moodles_id(result: Result) -> bool:
    """Return whether the id is from Moodle's zip. It is then a group's, or a participant's in one assignment."""
    found = (MOODLE.fullmatch(part) for path in result.files for part in path.split("/"))
    return any(each and each["id"] == result.lms_id for each in found)


def _are_local_ids(people: Sequence[Identity], others: Sequence[Identity]) -> bool:
    """Return whether a folder's ids mean nothing in the other folders.

    Moodle numbers its participants anew for each assignment, and a roster's ids may only count its rows.
    """
    people, others = [each for each in people if each.lms_id], [each for each in others if each.lms_id]
    directory = Directory(others)
    namesakes = [{others[at].lms_id for at in directory.called(Identity(each.name))} for each in people]
    renumbered = sum(bool(ids) and who.lms_id not in ids for who, ids in zip(people, namesakes, strict=True))
    same_id = [(who, others[at]) for who in people for at in directory.with_id(who)]
    if not same_id:
        return renumbered >= max(2, len(people) / 2)
    in_order = sorted(people, key=lambda each: (len(each.lms_id), each.lms_id))
    has_passed = renumbered > 0 or not all(who.resembles(other) for who, other in same_id)
    return has_passed and ids_count_rows(in_order)
