"""A kernel's folder: fill it, and look through it after student code may have made it deep or vast."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from grader.sandbox.guest import platforms
from grader.sandbox.guest.paths import COURSE_FOLDER, DOWNLOADS_FOLDER
from grader.sandbox.guest.root import OWN_FOLDERS
from grader.sandbox.host.protocol import SandboxSpec

# How many files and folders a run may add to those that it starts with.
MAX_ENTRIES = 5000
PATH_IS_TAKEN_OR_UNUSABLE = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG, errno.EINVAL)


def fill_folder(folder: Path, spec: SandboxSpec, *, can_share: bool) -> None:
    """Write the files that a kernel starts with.

    The first file to take a path keeps it, so no file that was handed in replaces the teacher's.
    With `can_share`, the kernel links to the shared data itself.
    """
    for part in (*OWN_FOLDERS, "kaggle/working", COURSE_FOLDER):
        (folder / part).mkdir(parents=True)
    for path, content in spec.written.items():
        _add(folder / "content", path, content)
    for file in spec.course_files:
        for place in (folder / COURSE_FOLDER, folder / "content"):
            if not file.shared:
                _add(place, file.names[0], file.content)
            elif not can_share and not (place / file.names[0]).exists():
                (shutil.copytree if file.shared.is_dir() else shutil.copyfile)(
                    file.shared, place / file.names[0]
                )
    for number, download in enumerate(spec.downloads.values()):
        _add(folder / DOWNLOADS_FOLDER / str(number), download.name, download.content)
    copied = [file for file in spec.course_files if not file.shared]
    originals = {name.lower(): file.content for file in copied for name in file.names}
    shared = {name.lower() for file in spec.course_files if file.shared for name in file.names}
    for path, content in spec.given.items():
        _add(folder / "content", path, content)
    for path, content in spec.files.items():
        if shared.isdisjoint(path.lower().split("/")):
            _add(folder / "content", path, originals.get(path.rpartition("/")[2].lower(), content))


def _add(folder: Path, name: str, content: bytes) -> None:
    # The name is UTF-8 on disk, whatever the locale.
    path = folder / os.fsdecode(name.encode(errors="replace"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        if error.errno not in PATH_IS_TAKEN_OR_UNUSABLE:
            raise


def entries_in(folder: Path, most: float) -> Iterator[os.DirEntry[str]]:
    """Yield all files and folders within, and follow no link.

    Raises OSError past `most` entries, or where it cannot look.
    """
    count, pending = 0, [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop(0)) as entries:
                for entry in entries:
                    if (count := count + 1) > most:
                        raise OSError("too many files")
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    yield entry
        except (FileNotFoundError, NotADirectoryError):
            # Running code has just removed it.
            continue


def read_within(folder: Path, name: str, max_bytes: int) -> bytes | None:
    """Return a regular file's content, or None if it is another kind of file or too large.

    No part of the path may be a link: running code could have made it one, to the key, since it was listed.
    """
    with ExitStack() as opened:
        opened.callback(os.close, descriptor := platforms.open_within(folder, name))
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return None
        content = opened.enter_context(open(descriptor, "rb", closefd=False)).read(max_bytes + 1)
    return content if len(content) <= max_bytes else None
