"""Data that is too large to copy for each run: folders, large files, and archives, which are unpacked once."""

import filecmp
import hashlib
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from grader.assignment.files import LARGEST_HASHED_FILE, digest_of, read_tree
from grader.model.errors import InputError
from grader.model.messages import text
from grader.sandbox.host.environments import cache_folder
from grader.sandbox.host.protocol import CourseFile

MANY_FILES = 1000
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
BAD_ARCHIVE = (OSError, EOFError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def is_large(path: Path) -> bool:
    if path.is_dir() or path.stat().st_size > LARGEST_HASHED_FILE:
        return True
    if path.name.lower().endswith(ARCHIVES):
        with suppress(*BAD_ARCHIVE), _opened(path) as archive:
            names = archive.getnames() if isinstance(archive, tarfile.TarFile) else archive.namelist()
            return len(names) > MANY_FILES
    return False


def refuse_secrets(folder: Path, key: Path | None, name: str) -> None:
    """Raise InputError if a folder that students are to read holds the answer key, or a link that leads out."""
    for path in folder.rglob("*"):
        inner = f"{name}/{path.relative_to(folder)}"
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(folder):
            raise InputError(
                text(
                    "{file} is a link out of its folder. Put the file itself there, or remove the link.",
                    file=inner,
                )
            )
        if key and path.is_file() and filecmp.cmp(path, key, shallow=False):
            raise InputError(text("{file} is the answer key, and students could read it there.", file=inner))


def shared_file(names: Sequence[str], drive_id: str, path: Path, key: Path | None) -> CourseFile:
    """Describe a shared folder or file for runs, and unpack it if it is an archive."""
    if unpacked := _unpacked(path):
        refuse_secrets(unpacked, key, str(path))
    sizes = [each.lstat().st_size for each in (path, *(unpacked or path).rglob("*"))]
    return CourseFile(names, drive_id, shared=path, unpacked=unpacked, size=sum(sizes), entries=len(sizes))


def read_shared(name: str, path: Path) -> dict[str, bytes]:
    """Return the content of a shared file, or of each file in a shared folder, by its path under `name`."""
    if path.is_dir():
        return {f"{name}/{inner}": content for inner, content in read_tree(path).items()}
    return {name: path.read_bytes()}


def _unpacked(path: Path) -> Path | None:
    """Return the folder in the cache that holds an archive's files, or None if `path` is no archive."""
    if path.is_dir() or not path.name.lower().endswith(ARCHIVES):
        return None
    from filelock import FileLock

    folder = (
        cache_folder() / "unpacked" / hashlib.sha256(f"{path!r} {digest_of(path)}".encode()).hexdigest()[:16]
    )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                shutil.rmtree(partial := folder.with_suffix(".part"), ignore_errors=True)
                partial.mkdir()
                with _opened(path) as archive:
                    if isinstance(archive, tarfile.TarFile):
                        archive.extraction_filter = tarfile.data_filter
                    archive.extractall(partial)
                partial.rename(folder)
    except BAD_ARCHIVE as error:
        raise InputError(text("{file} cannot be unpacked: {why}", file=path, why=error)) from None
    return folder.resolve()


def _opened(path: Path) -> zipfile.ZipFile | tarfile.TarFile:
    return zipfile.ZipFile(path) if path.suffix.lower() == ".zip" else tarfile.open(path)
