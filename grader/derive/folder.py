"""Write the assignment's folder. Whatever the teacher has edited there stays as it is."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from grader.assignment.settings import FILE_NAME, settings_text
from grader.derive.checks import leniency
from grader.derive.checks.cases import Derived, Task, kind_of
from grader.derive.checks.loading import EXAMPLES_NAME, read_settings
from grader.derive.choosing import Chosen
from grader.derive.tasks import Privacy
from grader.files.disk import decode, write_files
from grader.model.errors import InputError

STARTER = Path(__file__).parent / "starter"
FIRST_FILES = (FILE_NAME, leniency.FILE_NAME, EXAMPLES_NAME, "checks.py")


def copy_in(folder: Path, files: Mapping[str, bytes], copied: Mapping[str, str]) -> dict[str, str]:
    """Copy `files` into the folder, and return their digests.

    `copied` has the digests from the last time, which show whether the original or the copy has changed since.
    """
    digests = {path: _digest(content) for path, content in files.items()}
    present = {
        path: _digest((folder / path).read_bytes()) for path in {*files, *copied} if (folder / path).is_file()
    }
    edited = {path for path in present if present[path] not in (copied.get(path), digests.get(path))}
    for path in sorted(edited & files.keys()):
        if digests[path] != copied.get(path):
            raise InputError(
                f"{folder / path} has been edited, and so has the file that it was copied from. "
                f"Delete it to take the new one, or leave out --from to keep it."
            )
    outdated = [path for path in files if path not in edited and present.get(path) != digests[path]]
    write_files(folder, {path: files[path] for path in outdated})
    for path in present.keys() - files.keys() - edited:
        (folder / path).unlink()
    return digests


def start(folder: Path, title: str) -> None:
    """Write the files that are the teacher's to edit, where they are absent."""
    absent = {name: (STARTER / name).read_bytes() for name in FIRST_FILES if not (folder / name).exists()}
    if FILE_NAME in absent:
        absent[FILE_NAME] = tomlkit.dumps({"title": title}).encode() + absent[FILE_NAME]
    write_files(folder, absent)


def list_tasks(folder: Path, before: Derived, after: Derived, written_by_hand: Collection[str]) -> None:
    """Update assignment.toml. A new task gets a point.

    A task moves to or from [manual] only when it loses or gains its cases.
    """
    document = tomlkit.parse(settings_text(folder))
    tables: dict[str, Any] = {
        name: document.setdefault(name, tomlkit.table()) for name in ("checks", "manual")
    }
    tables["hidden_checks"] = document.get("hidden_checks", {})
    for check_id in (*after.tasks, *(before.tasks.keys() - after.tasks.keys())):
        old, new = before.tasks.get(check_id), after.tasks.get(check_id)
        listed_in = next((table for table in tables.values() if check_id in table), None)
        wanted_in = tables["checks" if (new and new.cases) or check_id in written_by_hand else "manual"]
        if new is None:
            if listed_in is not None and check_id not in written_by_hand:
                del listed_in[check_id]
        elif old is None and listed_in is None:
            wanted_in[check_id] = 1
        elif old and listed_in is not None and bool(old.cases) != bool(new.cases):
            stays = (listed_in is tables["manual"]) == (wanted_in is tables["manual"])
            if not stays:
                wanted_in.update({check_id: listed_in.pop(check_id)})
    write_files(folder, {FILE_NAME: tomlkit.dumps(document).encode()})


def list_rules(
    folder: Path,
    before: Derived,
    after: Derived,
    rejected: Mapping[str, Collection[str]],
    chosen: Mapping[str, Chosen],
) -> None:
    """Update tasks.toml. `rejected` gives, by task, the kinds of difference that the text or asserts reject."""
    document = tomlkit.parse(decode((folder / leniency.FILE_NAME).read_bytes()) or "")
    edits = privacy_edits(folder, before)
    tasks: Any = document.setdefault("tasks", tomlkit.table(is_super_table=True))
    for check_id in [each for each in tasks if each in before.tasks and each not in after.tasks]:
        del tasks[check_id]
    for check_id, kinds in rejected.items():
        # The teacher may have deleted a rule that was written earlier.
        if check_id in before.tasks and before.tasks[check_id].cases:
            continue
        for kind in kinds:
            decision = tomlkit.item("reject").comment("your text or an assert asks for that")
            tasks.setdefault(check_id, tomlkit.table()).setdefault(kind, decision)
        for question, answer in chosen[check_id].answers.items():
            answers = tasks.setdefault(check_id, tomlkit.table()).setdefault("answers", tomlkit.table())
            answers.setdefault(question, tomlkit.item(answer).comment("going by what students are told"))
    for check_id, task in after.tasks.items():
        _list_private(tasks, check_id, task.private, edits.get(check_id, {}))
        _list_varied(tasks, check_id, task)
    write_files(folder, {leniency.FILE_NAME: tomlkit.dumps(document).encode()})


def privacy_edits(folder: Path, before: Derived) -> dict[str, dict[str, Privacy]]:
    """Return, by task, what the teacher has added to its `private` list in tasks.toml or taken from it."""
    settings = read_settings(folder / leniency.FILE_NAME)
    edits: dict[str, dict[str, Privacy]] = {}
    for check_id, rules in settings.tasks.items():
        if rules.private is not None:
            found = before.tasks[check_id].private if check_id in before.tasks else []
            edits[check_id] = {name: "compared" for name in found if name not in rules.private}
            edits[check_id] |= {name: "private" for name in rules.private if name not in found}
    return edits


def _list_private(tasks: Any, check_id: str, found: Sequence[str], edits: Mapping[str, Privacy]) -> None:
    levels = {**dict.fromkeys(found, "private"), **edits}
    private = [name for name, level in levels.items() if level == "private"]
    if tasks.get(check_id, {}).get("private", None if levels else []) != private:
        tasks.setdefault(check_id, tomlkit.table())["private"] = private


def _list_varied(tasks: Any, check_id: str, task: Task) -> None:
    """List the kinds of variation that a task has. One that the teacher has turned off stays off."""
    turned_off = {
        kind: False for kind, is_on in tasks.get(check_id, {}).get("varied", {}).items() if not is_on
    }
    kinds = dict.fromkeys(filter(None, (kind_of(case.get("change", "")) for case in task.cases)), True)
    if kinds or turned_off:
        table = tomlkit.inline_table()
        table.update(kinds | turned_off)
        tasks.setdefault(check_id, tomlkit.table())["varied"] = table


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
