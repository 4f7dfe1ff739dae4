"""List the files of a folder or a zip, and make zips.

Nothing is extracted to the disk and no link is followed, so no path can lead outside.
"""

import gzip
import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NoReturn

from grader.files.disk import check_size, read_file, readable
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.settings import MEGABYTE, Limits

SKIPPED = {"__macosx", "__pycache__", "node_modules", "site-packages", "thumbs.db", "desktop.ini"}
MOST_ENTRIES = 200_000
MOST_LEVELS = 20
# Notebooks compress about tenfold, and tables of repeated digits a hundredfold.
BOMB_RATIO, BOMB_MEGABYTES = 200, 200
UTF8_NAME_FLAG = 0x800
GZIP_START, ZIP_START = b"\x1f\x8b", b"PK\x03\x04"
# A table takes many times its size in memory once it is read.
UNPACKED_TABLE = Limits(file_mb=32)


@dataclass(frozen=True, eq=False)
class FileEntry:
    """A file or a folder inside a folder or a zip. Its content is read only when it is asked for."""

    parts: tuple[str, ...]
    # Returns the content, or raises InputError. None for a folder.
    read: Callable[[], bytes] | None
    size: int = 0
    # The file's own name, where an LMS has put the student's name before it.
    own_name: str = ""

    @property
    def own_parts(self) -> tuple[str, ...]:
        return (*self.parts[:-1], self.own_name or self.name)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def path(self) -> str:
        return "/".join(self.parts)


def folder_entries(
    folder: Path, limits: Limits, left_out: Collection[Path], parts: tuple[str, ...] = ()
) -> Iterator[FileEntry]:
    """Yield all that is under `folder`, in order of name. `parts` is its own path, where it is a subfolder."""
    try:
        listing = sorted(os.scandir(folder), key=lambda found: found.name)
    except OSError as error:
        reason = text("{file} cannot be read: {why}.", file=readable(folder.name), why=error.strerror)
        if not parts:
            raise InputError(reason) from None
        # A stand-in for the work that may be inside, so that the error is reported for this student.
        yield FileEntry((*parts, "unreadable.ipynb"), partial(_refuse, reason))
        return
    for found in listing:
        path, own_parts = Path(found.path), (*parts, _normalised_name(readable(found.name)))
        if is_skipped(found.name) or path in left_out:
            continue
        if found.is_symlink():
            yield FileEntry(own_parts, partial(_refuse, _link_reason(own_parts[-1])))
        elif found.is_dir():
            yield FileEntry(own_parts, None)
            if len(own_parts) < MOST_LEVELS:
                yield from folder_entries(path, limits, left_out, own_parts)
        else:
            yield FileEntry(own_parts, partial(read_file, path, limits), found.stat().st_size)


def zip_entries(file: IO[bytes], name: str, limits: Limits) -> list[FileEntry]:
    """Return all that is in a zip, in order of path. Raises InputError for a damaged zip or a zip bomb."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(text("{file} is not a readable zip: {why}.", file=name, why=error)) from None
    members = archive.infolist()
    unpacked, packed = sum(member.file_size for member in members), file.seek(0, io.SEEK_END)
    if len(members) > MOST_ENTRIES or unpacked > max(BOMB_RATIO * packed, BOMB_MEGABYTES * MEGABYTE):
        reason = text(
            "{file} is refused as a zip bomb: it unpacks to {size} MB in {count} files.",
            file=name,
            size=unpacked // MEGABYTE,
            count=len(members),
        )
        raise InputError(reason)
    entries = []
    for member in members:
        path = _member_name(member).replace("\\", "/")
        parts = tuple(part for part in path.split("/") if part not in ("", ".", ".."))
        if parts and not any(map(is_skipped, parts)):
            read = None if path.endswith("/") else partial(_read_member, archive, member, parts[-1], limits)
            entries.append(FileEntry(parts, read, member.file_size))
    return sorted(entries, key=lambda entry: entry.parts)


def zip_of(files: Mapping[str, bytes], executable: Collection[str] = ()) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def decompressed(name: str, content: bytes) -> bytes:
    """Unpack a gzip, or a zip of one file. Any other content comes back as it is."""
    if content.startswith(GZIP_START):
        try:
            with gzip.open(io.BytesIO(content)) as packed:
                content = packed.read(int(UNPACKED_TABLE.file_mb * MEGABYTE) + 1)
        except (OSError, EOFError, zlib.error) as error:
            _refuse(text("{file} cannot be read: {why}.", file=name, why=error))
        check_size(name, len(content), UNPACKED_TABLE)
    elif content.startswith(ZIP_START):
        readers = [
            entry.read for entry in zip_entries(io.BytesIO(content), name, UNPACKED_TABLE) if entry.read
        ]
        if len(readers) == 1:
            return readers[0]()
    return content


def _member_name(member: zipfile.ZipInfo) -> str:
    """Decode a member's name. Without the UTF-8 flag, macOS still writes UTF-8, and Windows its DOS code page."""
    name = member.filename
    if member.flag_bits & UTF8_NAME_FLAG or name != member.orig_filename.replace(os.sep, "/"):
        return _normalised_name(name)
    raw = name.encode("cp437", errors="replace")
    try:
        return _normalised_name(raw.decode())
    except UnicodeDecodeError:
        # Cyrillic comes in whole words, and Western accents one at a time.
        return raw.decode("cp866") if re.search(rb"[\x80-\xff]{3}", raw) else name


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, limits: Limits) -> bytes:
    if stat.S_ISLNK(member.external_attr >> 16):
        _refuse(_link_reason(name))
    check_size(name, member.file_size, limits)
    try:
        # The other methods cannot be stopped at the size that the member declares.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise NotImplementedError("only deflate compression is read")
        with archive.open(member) as content:
            return content.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        _refuse(text("{file} cannot be read: {why}.", file=name, why=error))


def _link_reason(name: str) -> Message:
    return text("{file} is a symbolic link, and links are not followed.", file=name)


def _refuse(reason: Message) -> NoReturn:
    raise InputError(reason) from None


def is_skipped(name: str) -> bool:
    """Whether a file or folder is hidden, or was left by a program and not by its owner."""
    return name.startswith((".", "~$")) or name.lower() in SKIPPED


def _normalised_name(name: str) -> str:
    return unicodedata.normalize("NFC", name)
