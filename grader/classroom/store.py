"""The output folder of a class run. One run holds it at a time, and every write is atomic."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from grader.classroom.options import follow_move
from grader.classroom.register import FORMAT, Register
from grader.files.disk import is_abandoned, write_atomically
from grader.model.errors import InputError
from grader.model.messages import Failure, error_text, text
from grader.model.result import SCHEMA, Result
from grader.similarity.signs import SharedWork

UNSAFE_IN_FILE_NAMES = re.compile(
    r'[\x00-\x1f\x7f<>:"/\\|?*%]|^\.|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).', re.I
)
LONGEST_NAME_BYTES = 180
LONGEST_WAIT_SECONDS = 60
REGISTER_NAME = "class.json"
SHARED_WORK_NAME = "shared_work.json"


def file_stem(student: str) -> str:
    """Return a file name for a student that every file system accepts, and that no other student has."""
    stem = UNSAFE_IN_FILE_NAMES.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", student)
    if len(stem.encode()) <= LONGEST_NAME_BYTES:
        return stem
    return f"{stem[:40]}~{hashlib.sha256(stem.encode()).hexdigest()[:12]}"


class NewerFormat(InputError):
    """A file was written by a newer version of the grader, and must not be overwritten."""


class InUse(InputError):
    """Another process holds the folder's lock."""


def newer_format(path: Path, version: object) -> NewerFormat:
    return NewerFormat(
        text("{file} has format {schema}, which needs a newer grader.", file=path, schema=version)
    )


class _Versioned(msgspec.Struct):
    schema: int


def _with_failure(fields: dict[str, Any]) -> dict[str, Any]:
    """Give a message of version 0.2 or earlier its `failure`, from the wording that those versions had."""
    match fields:
        case {"id": "it went over the limit {limit} = {setting}", "params": {"limit": limit}}:
            fields["failure"] = Failure("limit", limit)
        case {"id": "it shut Python down" | "it crashed Python ({signal})", "params": params}:
            fields["failure"] = Failure("ended", params.get("signal", ""))
        case {"id": _, "params": {"error": str(error)}} if re.match(r"\w*(Error|Exception): ", error):
            fields["failure"] = error_text(error).failure
    return fields


def read_result(path: Path) -> Result:
    try:
        content = path.read_bytes()
        if (schema := msgspec.json.decode(content, type=_Versioned).schema) > SCHEMA:
            raise newer_format(path, schema)
        result = msgspec.json.decode(content, type=Result)
        if result.versions.get("grader", "").startswith(("0.1.", "0.2.")):
            return msgspec.convert(json.loads(content, object_hook=_with_failure), Result)
        return result
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, OSError) as error:
        raise InputError(text("{file} is not a stored result: {why}.", file=path, why=error)) from None


class Store:
    """The --out folder: where each of its files lies, and how to read and write them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def result_path(self, student: str) -> Path:
        return self._path("results", student, ".json")

    def attempt_path(self, student: str, digest: str) -> Path:
        return self._path("attempts", student, f".{digest[:16]}.json")

    def uncounted_path(self, digest: str) -> Path:
        """Return where the result of a submission lies while it counts for nobody."""
        return self.folder / "uncounted" / f"{digest}.json"

    def page_path(self, student: str) -> Path:
        return self._path("students", student, ".html")

    def kept_path(self, name: str) -> Path:
        return self.folder / "submissions" / name

    def _path(self, part: str, student: str, ending: str) -> Path:
        """Return the path of a student's file. Its name is UTF-8 on disk, whatever the locale."""
        return self.folder / part / os.fsdecode((file_stem(student) + ending).encode())

    def result_paths(self, part: str = "results") -> list[Path]:
        """Return the stored results in "results", "attempts" or "uncounted"."""
        return sorted((self.folder / part).glob("*.json"))

    def load(self, path: Path) -> Result | None:
        """Read a result. Return None if it is missing, or damaged and so has to be graded again."""
        try:
            return read_result(path)
        except NewerFormat:
            raise
        except InputError:
            return None

    def register(self) -> Register | None:
        """Read class.json. Return None in a new folder, and in one that version 0.1.0 wrote."""
        path = self.folder / REGISTER_NAME
        if not path.exists():
            return None
        try:
            stored = msgspec.json.decode(path.read_bytes(), type=dict[str, object])
            if stored.get("format") != FORMAT:
                raise newer_format(path, stored.get("format"))
            register = msgspec.convert(stored, Register)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path} is damaged ({error}). Remove it, and give every option again."
            ) from None
        follow_move(self.folder, register)
        return register

    def save(self, register: Register) -> None:
        self.write(self.folder / REGISTER_NAME, msgspec.json.encode(register) + b"\n")

    def shared_work(self) -> SharedWork:
        """Read shared_work.json. If it is missing or damaged, return an empty one, and the next run compares again."""
        try:
            return msgspec.json.decode((self.folder / SHARED_WORK_NAME).read_bytes(), type=SharedWork)
        except (msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError):
            return SharedWork()

    def save_shared_work(self, found: SharedWork) -> None:
        self.write(self.folder / SHARED_WORK_NAME, msgspec.json.encode(found) + b"\n")

    def keep(self, content: bytes) -> str:
        """Store a submitted file under its hash, and return the hash. A file that many send is stored once."""
        name = hashlib.sha256(content).hexdigest()
        path = self.kept_path(name)
        if not path.is_file() or path.stat().st_size != len(content):
            self.write(path, content)
        return name

    def kept(self, name: str) -> bytes:
        """Read a submitted file by its hash. Raise OSError if it is missing or damaged."""
        content = self.kept_path(name).read_bytes()
        if hashlib.sha256(content).hexdigest() != name:
            raise OSError(f"submissions/{name} is damaged")
        return content

    def remove(self, students: Collection[str]) -> None:
        for student in students:
            self.result_path(student).unlink(missing_ok=True)
            self.page_path(student).unlink(missing_ok=True)

    def write(self, path: Path, content: bytes) -> None:
        """Write a file atomically, unless it already has this content."""
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, content)

    @contextmanager
    def locked(self, *, briefly: bool = False) -> Iterator[None]:
        """Hold the folder, and raise InUse if a run has it. Wait for anyone who holds it only `briefly`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            with ExitStack() as turn:
                (held if briefly else turn).enter_context(self.lock(".turn", LONGEST_WAIT_SECONDS))
                held.enter_context(self.lock(".lock", 0))
            for draft in (*self.folder.glob(".*.draft"), *self.folder.glob("*/.*.draft")):
                if is_abandoned(draft):
                    draft.unlink()
            yield

    @contextmanager
    def lock(self, name: str, seconds: float) -> Iterator[None]:
        """Hold the lock file `name`, waiting up to `seconds` for it.

        SQLite's lock works on every system, ends with the process, and is not inherited by workers.
        """
        try:
            lock = sqlite3.connect(self.folder / name, timeout=seconds)
        except sqlite3.OperationalError as error:
            raise InputError(text("{file} cannot be written: {why}.", file=self.folder, why=error)) from None
        with closing(lock):
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise InUse(
                    text("Another run is using {folder}. Wait for it to end.", folder=self.folder)
                ) from None
            yield
