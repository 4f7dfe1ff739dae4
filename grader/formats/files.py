"""Reading the files that people hand over, and writing ours without losing anything."""

import os
import re
import stat
import threading
from collections.abc import Mapping
from pathlib import Path

from grader.model.errors import InputError
from grader.model.limits import MEGABYTE, Limits
from grader.model.messages import text

# What spreadsheets and editors save, on Russian and on Western systems.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "windows-1251", "windows-1252")


def read_file(path: Path, limits: Limits) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(text("{file} is not an ordinary file.", file=readable(path.name)))
        check_size(readable(path.name), status.st_size, limits)
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(text("There is no such file: {file}", file=readable(path))) from None
    except OSError as error:
        raise InputError(
            text("{file} cannot be read: {why}.", file=readable(path), why=error.strerror)
        ) from None


def check_size(name: str, size: int, limits: Limits) -> None:
    if size > limits.file_mb * MEGABYTE:
        raise InputError(text("{file} is refused: {why}.", file=name, why=limits.exceeded("file_mb")))


def readable(name: str | Path) -> str:
    """A file name as text, even where the locale could not decode it."""
    return decode(str(name).encode(errors="surrogateescape")) or ""


def decode(content: bytes) -> str | None:
    """The text of a file that a person saved, or None if it is not text."""
    try:
        decoded = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        import chardet

        # English words say nothing of the encoding, and would outvote the one name in a short table.
        sample = b" ".join(word for word in re.split(rb"[\s,;]+", content) if not word.isascii())
        encoding = chardet.detect(sample, include_encodings=ENCODINGS)["encoding"]
        decoded = content.decode(encoding or "windows-1252", errors="replace")
    return None if "\0" in decoded else decoded


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a run that was killed, sees the old file or the new one and never half of either."""
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(text("{file} cannot be written: {why}.", file=path, why=error.strerror)) from None
