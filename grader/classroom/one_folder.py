"""Grade a folder that is all one student's, such as their repository."""

from pathlib import Path

from grader.assignment import load
from grader.assignment.load import Assignment
from grader.classroom.choose import choose
from grader.classroom.gather import holds_code, recognised
from grader.formats.archives import folder_entries
from grader.formats.files import readable
from grader.grading.request import Options
from grader.grading.submission import grade_whatever_happens, ungraded
from grader.model.result import Result


def grade_folder(folder: Path, options: Options) -> tuple[Result, Assignment]:
    folder = folder.resolve()
    named = load.find(options.assignment) if options.assignment else None
    own = {path.resolve() for path in (options.data, named.folder if named else None) if path}
    entries = [entry for entry in folder_entries(folder, options.limits_for(named), own) if entry.read]
    assignment = named or recognised(folder, entries, options)
    terms = options.terms(assignment, has_code=holds_code(entries), secrets=[folder])
    choice = choose(readable(folder.name), entries, terms)
    if choice.problem:
        return ungraded(choice.submission, terms, choice.problem), assignment
    result = grade_whatever_happens(choice.submission, terms)
    result.notes += choice.notes
    return result, assignment
