"""Read and write the teacher's answers to questions in tasks.toml, keeping its comments and layout."""

import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from grader.assignment.folder import Assignment
from grader.classroom.journal import Ruling
from grader.derive.checks.leniency import FILE_NAME
from grader.files.disk import decode, write_atomically
from grader.model.errors import InputError
from grader.model.messages import text


def read_ruling(assignment: Assignment, check: str, key: str) -> Ruling | None:
    """Return what the check's own table says under `key`, which is as in `OpenQuestion`."""
    found = _document(assignment).unwrap()
    for name in _path(check, key):
        found = found.get(name, {})
    return Ruling(decision=found) if found else None


def write_ruling(assignment: Assignment, check: str, key: str, ruling: Ruling | None) -> None:
    """Set an answer or, with None, remove it. The file is written only if it reads back as it was meant."""
    # Under a dotted key or an inline table, tomlkit can add only an inline table.
    for new_table in (tomlkit.table, tomlkit.inline_table):
        document = _document(assignment)
        with suppress(ValueError):
            _set(document, _path(check, key), ruling.decision if ruling else None, new_table)
            if tomllib.loads(content := tomlkit.dumps(document)) == document.unwrap():
                write_atomically(_file(assignment).resolve(), content.encode(), is_precious=True)
                return
    raise InputError(
        text("{file} would not read back as it was meant, so it is left as it was.", file=FILE_NAME)
    )


def _set(table: Any, path: list[str], value: str | None, new_table: Callable[[], Any]) -> None:
    """Set or remove the value at `path`, and remove any table that is left with no key and no comment."""
    name, *rest = path
    if rest:
        if name not in table:
            table[name] = new_table()
        _set(table[name], rest, value, new_table)
        if not (table[name] or "#" in tomlkit.dumps({name: table[name]})):
            del table[name]
    elif value:
        table[name] = value
    else:
        del table[name]


def _path(check: str, key: str) -> list[str]:
    return ["tasks", check, *key.split(".", 1)]


def _file(assignment: Assignment) -> Path:
    return assignment.folder / FILE_NAME


def _document(assignment: Assignment) -> Any:
    # This raises, with the cause, if the file is not as the checks need it.
    if assignment.derived is None:
        raise InputError(text("There is no such file: {file}", file=_file(assignment)))
    return tomlkit.parse(decode(_file(assignment).read_bytes()) or "")
