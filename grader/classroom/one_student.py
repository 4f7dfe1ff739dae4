"""Grade one student's work: the files that the user names, or a folder or zip such as their repository."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from grader.assignment.folder import Assignment
from grader.classroom.identity import OTTER_TIME
from grader.files.disk import readable
from grader.files.tables import is_table, stem_of
from grader.gate.gate import Gate
from grader.grading.grader import Grader, again_if_killed
from grader.grading.named_files import OnScored, grade_files
from grader.grading.options import Options
from grader.model.result import Result
from grader.model.settings import Limits

# Otter's export is known by these names. Its log is a pickle, and is never opened.
OTTER_EXPORT_FILES = {"__zip_filename__", ".OTTER_LOG"}


def is_one_students_zip(path: Path) -> bool:
    """Return whether a zip is one student's: Otter's export, or one table as pandas and Kaggle pack it."""
    from grader.classroom.gather import entries_of
    from grader.classroom.layouts import is_from_lms

    if OTTER_TIME.search(path.name):
        return True
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        if OTTER_EXPORT_FILES.intersection(archive.namelist()):
            return True
    with ExitStack() as stack:
        files = [entry for entry in entries_of(path, Limits(), (), stack) if entry.read]
    # In an LMS's download with one submission so far, the name says whose it is.
    return len(files) == 1 and is_table(files[0].name) and not is_from_lms(files[0].parts[0])


def grade_one(
    paths: Sequence[Path], options: Options, on_scored: OnScored = lambda result, assignment: None
) -> tuple[Result, Assignment]:
    """Grade one student's work, and then search for the lines to fix.

    `on_scored` is called between the two, since the search may take some seconds.
    """
    if len(paths) != 1 or not (paths[0].is_dir() or paths[0].suffix.lower() == ".zip"):

        def screened(result: Result, assignment: Assignment) -> Result:
            return Gate(assignment).screened(result, lambda: {path.name: path.read_bytes() for path in paths})

        result, assignment = grade_files(
            paths, options, lambda scored, own: on_scored(screened(scored, own), own)
        )
        return screened(result, assignment), assignment
    return grade_folder(paths[0].resolve(), options.named_assignment(), options, on_scored)


def grade_folder(
    source: Path,
    named: Assignment | None,
    options: Options,
    on_scored: OnScored = lambda result, assignment: None,
) -> tuple[Result, Assignment]:
    """Grade the work in a folder or zip, against the `named` assignment or else the one that is recognised."""
    from grader.classroom.choose import choose
    from grader.classroom.gather import entries_of, holds_code, recognised

    with ExitStack() as stack:
        own = (options.data, named.path if named else None)
        entries = [entry for entry in entries_of(source, options.limits_for(named), own, stack) if entry.read]
        assignment = named or recognised(source, entries, options)
        grader = Grader(
            assignment, options, has_code=holds_code(entries), secrets=[source]
        ).require_confinement()
        stack.enter_context(closing(grader))
        choice = choose(readable(source.name if source.is_dir() else stem_of(source.name)), entries, grader)
        if choice.problem:
            result = grader.ungraded(choice.submission, choice.problem)
        else:
            result = again_if_killed(grader.grade_whatever_happens, choice.submission)
            result = result.changed(notes=[*result.notes, *choice.notes])
        screened = partial(Gate(grader.assignment).screened, own_files=lambda: choice.submission.files)
        on_scored(screened(result), assignment)
        return screened(grader.search(choice.submission, result)), assignment
