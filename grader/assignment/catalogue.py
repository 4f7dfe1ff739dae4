"""Find an assignment by its name or folder, or recognise a built-in one from a submission."""

import re
from collections.abc import Iterable
from pathlib import Path

from grader.assignment.folder import BUILT_IN, Assignment
from grader.assignment.settings import FILE_NAME, settings_text
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.submission import File

# One word proves nothing: the homeworks of a course share names.
LEAST_EVIDENCE = 2


def built_in() -> list[Assignment]:
    return [Assignment(path.parent) for path in sorted(BUILT_IN.glob(f"*/{FILE_NAME}"))]


def find(name_or_folder: str | Path) -> Assignment:
    """Return the built-in assignment with this name, or the assignment at this path.

    A built-in name wins, so that a folder in a student's repository cannot shadow it.
    """
    is_bare_name = isinstance(name_or_folder, str) and name_or_folder.isidentifier()
    for folder in ([BUILT_IN / name_or_folder] if is_bare_name else []) + [Path(name_or_folder)]:
        if found := assignment_at(folder):
            return found
    raise InputError(
        text(
            "{name} is not a folder with assignment.toml, an nbgrader or Otter assignment, or one of: {known}.",
            name=name_or_folder,
            known=_names(built_in()),
        )
    )


def assignment_at(path: Path) -> Assignment | None:
    """Return the assignment at `path`, in whichever format it is, or None."""
    has_settings = (path / FILE_NAME).is_file()
    if path.exists() and not (has_settings and _has_own_checks(path)):
        from grader.compat.assignment import suite_at

        if suite := suite_at(path.resolve()):
            return suite
    return Assignment(path.resolve()) if has_settings else None


def _has_own_checks(folder: Path) -> bool:
    """Return whether the folder has checks of the grader's own kind.

    If not, its assignment.toml may only add settings to an nbgrader or Otter assignment.
    """
    lists_checks = re.search(r"(?m)^\W*(checks|hidden_checks|predictions)\b", settings_text(folder))
    return bool(lists_checks) or any(folder.glob("*checks.py")) or any(folder.glob("reference*"))


def catalog_folders(name: str, given: str | None) -> list[Path]:
    """Return the folders that may hold translations for a stored result. `given` is `--assignment`."""
    return [find(given).folder] if given else [each.folder for each in built_in() if each.name == name]


def recognise(code: str, candidates: Iterable[Assignment]) -> Assignment | None:
    """Return the candidate whose `recognise` words `code` holds, if no other comes close."""
    counts = sorted(((_evidence(code, each), each) for each in candidates), key=lambda pair: -pair[0])
    runner_up = counts[1][0] if len(counts) > 1 else 0
    is_sure = counts and counts[0][0] >= max(LEAST_EVIDENCE, 2 * runner_up + 1)
    return counts[0][1] if is_sure else None


def recognise_table(table: File, candidates: Iterable[Assignment]) -> Assignment | None:
    """Return the candidate that a table of predictions answers, if only one is possible."""
    possible = [
        each
        for each in candidates
        if each.prediction_task and not each.prediction_task.is_for_another_task(table)
    ]
    return possible[0] if len(possible) == 1 else None


def is_evident(code: str, assignment: Assignment) -> bool:
    """Return whether `code` holds enough of the assignment's `recognise` words to be an answer to it."""
    return _evidence(code, assignment) >= LEAST_EVIDENCE


def holds(code: str, words: str) -> bool:
    """Return whether `code` has `words` whole, and not as part of a longer name.

    >>> holds("x.grad_fn", "grad_f")
    False
    """
    end = r"\b" if re.search(r"\w$", words) else ""
    return words in code and bool(re.search(rf"(?<!\w){re.escape(words)}{end}", code))


def _evidence(code: str, assignment: Assignment) -> int:
    return sum(holds(code, words) for words in assignment.settings.recognise)


def unrecognised(name: str) -> InputError:
    """Return the error for a file whose assignment cannot be told."""
    message = text(
        "Cannot tell which assignment {file} answers. Pass --assignment with a folder or one of: {known}.",
        file=name,
        known=_names(built_in()),
    )
    return InputError(message)


def _names(assignments: Iterable[Assignment]) -> str:
    return ", ".join(assignment.name for assignment in assignments)
