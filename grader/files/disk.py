"""Read and decode the files that people hand over, and write ours without losing anything."""

import logging
import os
import re
import stat
import threading
from collections.abc import Mapping
from pathlib import Path

from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.settings import MEGABYTE, Limits

# Cyrillic letters stand together, and Western accents among Latin letters.
LETTERS_TOGETHER = re.compile(rb"[\xc0-\xff]{2}")
ACCENT_AMONG_LATIN = re.compile(rb"[A-Za-z][\xc0-\xff]|[\xc0-\xff][A-Za-z]")
HTML_START = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|head|body|meta|\?xml|!--)", re.IGNORECASE)


def read_file(path: Path, limits: Limits) -> bytes:
    """Return the content of an ordinary file that is within the size limit. Raises InputError otherwise."""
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


def refuse_web_page(name: str, content: bytes) -> None:
    if HTML_START.match(content):
        raise InputError(
            text("{file} is a web page (HTML). Download the file itself, not its page.", file=name)
        )


def readable(name: str | Path) -> str:
    """Return a file name as text, even where the locale could not decode it."""
    return decode(str(name).encode(errors="surrogateescape")) or ""


def decode(content: bytes) -> str | None:
    """Return the text of a file that a person saved, or None if it is not text.

    A byte-order mark decides, then valid UTF-8, then Western or Russian Windows. Statistical detectors misread
    a short list of names too often.
    """
    try:
        decoded: str | None = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        from bs4.dammit import UnicodeDammit

        # It would warn of every binary file.
        logging.getLogger("bs4.dammit").setLevel(logging.ERROR)
        is_western = len(ACCENT_AMONG_LATIN.findall(content)) > len(LETTERS_TOGETHER.findall(content))
        windows = "windows-1252" if is_western else "windows-1251"
        decoded = UnicodeDammit(content, user_encodings=[windows]).unicode_markup
    return None if decoded is None or "\0" in decoded else decoded


def text_of(name: str, content: bytes) -> str:
    """Decode a file. Raises InputError if it is not text."""
    decoded = decode(content)
    if decoded is None:
        raise InputError(text("{file} is not a text file.", file=name))
    return decoded


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


def write_atomically(path: Path, content: bytes, *, is_precious: bool = False) -> None:
    """Write a file so that a reader, or a run that was killed, sees the old one or the new one and never a part.

    Set `is_precious` for what cannot be made again. It is then flushed to the disk before it replaces the old file.
    """
    draft = path.with_name(f".{os.getpid()}-{threading.get_ident()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if is_precious:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(text("{file} cannot be written: {why}.", file=path, why=error.strerror)) from None


def is_abandoned(draft: Path) -> bool:
    """Whether the process that began this draft, in `write_atomically`, has ended."""
    import psutil

    writer = re.match(r"\.(\d{1,9})-", draft.name)
    return not (writer and psutil.pid_exists(int(writer[1])))
