"""Load the checks of a folder that `grade new --from` made, from its cases.json and tasks.toml."""

import hashlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from grader.assignment.files import CASES_NAME, stored_json
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.definitions.declare import Declared
from grader.checks.work import Needs
from grader.derive.checks import leniency
from grader.derive.checks.bans import CheckWithBans
from grader.derive.checks.cases import Derived, Task
from grader.derive.checks.task_check import TaskCheck
from grader.derive.checks.variables import CheckWithChoices, VariableCheck
from grader.files.disk import decode
from grader.files.notebooks import CODE_SUFFIXES, code_of, read_cells
from grader.model.errors import AssignmentError
from grader.model.settings import NO_FILE_LIMIT
from grader.model.submission import Submission

EXAMPLES_NAME = "examples.py"


class DerivedFolder(Protocol):
    """The parts of an Assignment that derived checks are loaded from."""

    @property
    def folder(self) -> Path: ...

    @property
    def check_files(self) -> Mapping[str, Path]: ...

    @property
    def reference(self) -> Submission | None: ...


@dataclass(frozen=True)
class DerivedChecks:
    """The stored cases of each task, and the teacher's settings for judging them."""

    folder: Path
    stored: Derived
    settings: leniency.TaskSettings
    # Why the stored answers cannot be trusted, if they cannot.
    fault: str = ""

    def check(self, check_id: str, points: float, *, hidden: bool = False) -> DefinitionCheck | None:
        """Build the check of one task. Return None if no task has this id."""
        task = self.stored.tasks.get(check_id)
        if task is None:
            return None
        if self.fault:
            raise AssignmentError(self.fault)
        if not task.cases:
            raise AssignmentError(
                f"{check_id} has no cases. Add a call to {EXAMPLES_NAME} and derive again, or list it under [manual]."
            )
        judge = TaskCheck(check_id, task, self.settings.rules_for(check_id))
        has_secrets = any(case.get("held_back") for case in task.cases)
        declared = Declared(
            judge.public,
            needs_of(task, self.stored),
            () if task.is_variable else task.helpers,
            None,
            hidden,
            secret_function=judge.official if has_secrets else None,
            given_title=task.title,
            accepts_any=task.is_choice,
        )
        variables = [each for each in self.stored.tasks.values() if each.is_variable and each.cases]
        kind: Callable[..., DefinitionCheck] = (
            partial(VariableCheck, task=task, variables=variables) if task.is_variable else DefinitionCheck
        )
        if task.choices and not task.is_variable:
            kind = partial(CheckWithChoices, choices=task.choices)
        elif task.bans:
            kind = partial(CheckWithBans, bans=task.bans, answers=self.settings.rules_for(check_id).answers)
        return kind(
            id=check_id,
            points=points,
            hidden=hidden,
            needs=declared.needs,
            uses_reference=True,
            declared=declared,
            folder=self.folder,
        )


def needs_of(task: Task, stored: Derived) -> Needs:
    """Return the names and the file that a task's check needs from a submission and from the reference."""
    neighbours = (each for each in stored.tasks.values() if each.file == task.file and not each.is_variable)
    definitions = {name.partition(".")[0] for each in neighbours for name in (each.name, *each.uses)}
    return Needs(
        (task.name, *task.uses),
        # A notebook may be handed in under any name.
        task.file if task.file.endswith(".py") or stored.has_several_notebooks else "",
        open_files=tuple(stored.open_files),
        of_reference=() if task.is_variable else tuple(sorted(definitions)),
        libraries=tuple(task.libraries),
        copies=(task.file, *task.copies) if task.copies else (),
    )


def read_derived(assignment: DerivedFolder) -> DerivedChecks | None:
    """Read cases.json and tasks.toml. Without tasks.toml, cases.json is the teacher's own file: return None."""
    if leniency.FILE_NAME not in assignment.check_files:
        return None
    path = assignment.check_files[CASES_NAME]
    try:
        stored = msgspec.convert(stored_json(path), Derived)
    except (ValueError, msgspec.ValidationError) as error:
        raise AssignmentError(f"{path}: {error}") from None
    path = assignment.check_files[leniency.FILE_NAME]
    rules = read_settings(path)
    if unknown := sorted(rules.tasks.keys() - stored.tasks.keys()):
        raise AssignmentError(f"{path}: there is no task called {unknown[0]}")
    is_stale = assignment.reference and code_digest(assignment) != stored.code_digest
    fault = f"the reference or {EXAMPLES_NAME} has changed. Derive again: grade new {assignment.folder.name}"
    return DerivedChecks(assignment.folder, stored, rules, fault if is_stale else "")


def read_settings(path: Path) -> leniency.TaskSettings:
    try:
        return msgspec.convert(tomllib.loads(decode(path.read_bytes()) or ""), leniency.TaskSettings)
    except (ValueError, msgspec.ValidationError) as error:
        raise AssignmentError(f"{path}: {error}") from None


def code_digest(assignment: DerivedFolder) -> str:
    """Hash the code of the reference and the examples. Text cells, outputs and line endings do not count."""
    assert assignment.reference
    files = {
        path: content for path, content in assignment.reference.files.items() if path.endswith(CODE_SUFFIXES)
    }
    if examples := assignment.check_files.get(EXAMPLES_NAME):
        files[f"/{EXAMPLES_NAME}"] = examples.read_bytes()
    codes = (
        code_of(read_cells(path, content, NO_FILE_LIMIT, is_main=False)) for path, content in files.items()
    )
    return hashlib.sha256(repr(sorted(code.splitlines() for code in codes)).encode()).hexdigest()
