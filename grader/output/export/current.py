"""Read the grades in a class run's folder for an export, and refuse them if they are stale."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.assignment.settings import Late
from grader.classroom.class_result import is_unmatched, without_evidence
from grader.classroom.decisions import extension_rows, mark_rows
from grader.classroom.input_signatures import changed_inputs, missing_inputs
from grader.classroom.journal import Extension, Mark
from grader.classroom.old_folders import identity_of
from grader.classroom.people import Person
from grader.classroom.people_index import PeopleIndex
from grader.classroom.register import Register
from grader.classroom.roster_matching import Claimant
from grader.classroom.sheets import read_sheet, without_guard
from grader.classroom.store import Store, read_result
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.model.result import Result

RERUN = "Grade the class again, which reruns only what has changed, and then export."


@dataclass(frozen=True)
class Grade:
    result: Result
    # Who it is, for finding their row in an LMS's table.
    claimant: Claimant


def current_grades(folder: Path, ignored: Collection[str] = ()) -> list[Grade]:
    """Return every grade in `folder`. Raise InputError if an input has changed since the last run, or is not found.

    `ignored` are the names of the export's own files, which may lie among the inputs.
    """
    store = Store(folder)
    register = store.register()
    if not (register or store.result_paths()):
        raise InputError(f"{folder} holds no results. Give the --out folder of a class run.")
    grades = _from_register(store, register, ignored) if register else _from_old_folder(store)
    if any(grade.result.data == "practice" for grade in grades):
        raise InputError(
            f"{folder} holds results on practice data, which are never exported. Grade with --data."
        )
    return grades


def language_of(folder: Path) -> str | None:
    """Return the language of a class run's pages, if the folder says."""
    register = Store(folder).register()
    return register.last_run.language if register and register.last_run else None


def late_rule_of(folder: Path) -> Late | None:
    """Return the late rule that a class run applied, if the folder says."""
    register = Store(folder).register()
    return register.last_run.late if register and register.last_run else None


def _from_register(store: Store, register: Register, ignored: Collection[str]) -> list[Grade]:
    unfinished = InputError(
        f"The last run into {store.folder} has not finished, so some grades may be stale. {RERUN}"
    )
    if not register.is_complete:
        raise unfinished
    if missing := missing_inputs(store.folder, register):
        raise InputError(
            f"Cannot check that these grades are current, as {missing[0]} is not there. "
            "Put it back, or grade the class again with its new place."
        )
    if changed := changed_inputs(store.folder, register, ignored):
        raise InputError(f"Changed since the last run: {', '.join(changed[:5])}. {RERUN}")
    labels = sorted(register.people, key=store.result_path)
    if lost := [label for label in labels if not store.result_path(label).exists()]:
        raise InputError(f"The result of {lost[0]} has been deleted. {RERUN}")
    results = [without_evidence(read_result(store.result_path(label))) for label in labels]
    # A run may have started while the results were being read.
    if store.register() != register:
        raise unfinished
    runs = {sender.label: sender.run for sender in register.senders if sender.is_active}
    runs |= {member.label: register.run for member in register.members if member.is_active}
    return [
        Grade(result, Claimant(register.people[label], runs[label], register.open_answers.get(label)))
        for label, result in zip(labels, results, strict=True)
    ]


def _from_old_folder(store: Store) -> list[Grade]:
    """Read a folder of version 0.1.0. It has no record of its inputs, so compare with the sheets in it."""
    results = [without_evidence(read_result(path)) for path in store.result_paths()]
    if not (_agrees_with_gradebook(store, results) and _agrees_with_sheets(store, results)):
        raise InputError(f"The results in {store.folder} do not agree with its sheets. {RERUN}")
    # That version could give one person two rows, and a final 0 to someone whose work it had not recognised.
    is_unsure = any(map(is_unmatched, results))
    return [
        Grade(
            result.changed(final=False, held=True) if is_unsure and result.is_absent else result,
            Claimant(identity_of(result), run=int(not result.is_absent)),
        )
        for result in results
    ]


def _agrees_with_gradebook(store: Store, results: Sequence[Result]) -> bool:
    """Return whether gradebook.csv has these scores. It was written last, so a stopped run shows."""
    path = store.folder / "gradebook.csv"
    if not path.exists():
        return False
    table = read_sheet(path, ("student", "score"))
    written = dict(zip(map(without_guard, table.named("student")), table.named("score"), strict=True))
    return all(cell_value(written.get(r.student, "?")) == (r.score if r.final else "") for r in results)


def _agrees_with_sheets(store: Store, results: Sequence[Result]) -> bool:
    """Return whether the results have the overrides and extensions that the folder's sheets give."""
    index = PeopleIndex([Person(result.student, identity_of(result)) for result in results])
    overrides, extensions = (store.folder / f"{name}.csv" for name in ("overrides", "extensions"))
    rows = list(mark_rows(overrides, results[0].checks_by_id)) if overrides.exists() else []
    if extensions.exists() and (dues := [result.due for result in results if result.due]):
        rows += extension_rows(extensions, Late(due=min(dues)))
    typed = {
        (each.label, row.check): row.value
        for row in rows
        for each in index.named(row.who, row.file, row.line)
    }
    marks = {key: replace(each, comment="") for key, each in typed.items() if isinstance(each, Mark)}
    applied = {
        (r.student, c.id): Mark(start=c.override.points) for r in results for c in r.checks if c.override
    }
    return (not marks or marks == applied) and all(
        each.due == result.due
        for result in results
        if isinstance(each := typed.get((result.student, "")), Extension)
    )
