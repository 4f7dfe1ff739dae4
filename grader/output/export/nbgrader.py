"""Export students' pages as `feedback/STUDENT/ASSIGNMENT/NOTEBOOK.html`, where `nbgrader release_feedback` looks."""

from collections.abc import Sequence
from datetime import UTC
from functools import partial
from pathlib import Path, PurePosixPath

from grader.assignment.catalogue import find
from grader.classroom.intake import submission_of
from grader.classroom.nbgrader_folders import SECRET, TIMESTAMP
from grader.classroom.options import assignment_in
from grader.classroom.register import Register, StoredWork
from grader.classroom.store import Store, read_result
from grader.gate.gate import Gate
from grader.model.errors import InputError
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output.export.current import Grade
from grader.output.export.gradebooks import Export
from grader.output.html import student_page


def feedback_files(grades: Sequence[Grade], folder: Path, out: Path) -> tuple[dict[str, bytes], Export]:
    """Return the files to write under `out`, and what to tell the teacher. `folder` is that of the class run.

    Each notebook gets the student's whole page, since they fetch feedback by the names of the notebooks they sent.
    """
    store = Store(folder)
    register = store.register()
    assignment = find(assignment_in(folder, register)) if register else None
    if not (register and register.last_run and assignment and assignment.nbgrader_notebooks):
        raise InputError(f"{folder} does not hold a class run of an nbgrader assignment.")
    gate, translator = Gate(assignment), Translator(register.last_run.language, [assignment.folder])
    # An exchange that gives submissions no secrets needs none.
    needs_secret = any(SECRET in work.files for sender in register.senders for work in sender.attempts)
    files, export = dict[str, bytes](), Export()
    for result in (grade.result for grade in grades if not grade.result.is_absent):
        work = _graded_work(result, register)
        # As "ann/ps1/hw.ipynb", if the work came from nbgrader's `submitted/`.
        sent_as = PurePosixPath(work.main_name or "").parts if work else ()
        place = "/".join(sent_as[:2])
        if not work or len(sent_as) < 3 or {"/", ".."}.intersection(sent_as):
            export.left_out.append(f"{result.student}: no notebook of theirs came from nbgrader's submitted/")
            continue
        sent = submission_of(work, result.student, store).files
        if result.final and (sent.get(SECRET) or not needs_secret):
            whole = gate.screened(read_result(store.result_path(result.student)), partial(dict, sent))
            page = student_page(whole, translator).encode()
            names = {*assignment.nbgrader_notebooks, sent_as[-1]}
            files |= {f"{place}/{PurePosixPath(name).stem}.html": page for name in sorted(names)}
            time = f"{work.time.astimezone(UTC):%Y-%m-%d %H:%M:%S.%f} UTC" if work.time else ""
            files[f"{place}/{TIMESTAMP}"] = time.encode()
            if needs_secret:
                files[f"{place}/{SECRET}"] = sent[SECRET]
            export.graded += 1
            continue
        # One page without its secret would stop `release_feedback` for everyone.
        why = f"their submission has no {SECRET}" if result.final else "the score is not final"
        export.left_out.append(f"{result.student}: {why}")
        if any((out / place).glob("*.html")):
            export.remarks.append(f"{out / place} holds an earlier page, which nbgrader would release")
    return files, export


def _graded_work(result: Result, register: Register) -> StoredWork | None:
    labels = register.senders_of[result.student][:1]
    attempts = (work for sender in register.senders if sender.label in labels for work in sender.attempts)
    return next((work for work in attempts if work.digest == result.submission_hash), None)
