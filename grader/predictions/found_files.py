"""Collect what a notebook left in its folder, trusting none of it. Its code may still be running."""

import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from grader.files.disk import readable
from grader.sandbox.host.folder import MAX_ENTRIES, entries_in, read_within

MOST_FILES = 100
NEVER_TABLES = (
    ".png",
    ".jpg",
    ".pdf",
    ".svg",
    ".pkl",
    ".joblib",
    ".json",
    ".pyc",
    ".py",
    ".npy",
    ".cbm",
    ".html",
)


@dataclass(frozen=True)
class FoundFile:
    name: str
    # None for a link, a pipe, or a file too large to be predictions.
    content: bytes | None


def found_files(
    folder: Path, write_order: Sequence[str], given: Collection[bytes], max_bytes: int, shared: int = 0
) -> Iterator[FoundFile]:
    """Yield the files that may hold predictions, the latest first.

    `write_order` names those that the notebook was seen to write. `given` are the contents that the run began with.
    `shared` counts the files of shared data, of which the folder may hold several copies.
    """
    position = {name: number for number, name in enumerate(write_order)}
    entries = []
    with suppress(OSError):
        for entry in entries_in(folder, MAX_ENTRIES + 3 * len(given) + 5 * shared):
            name = Path(entry).relative_to(folder).as_posix()
            if not (entry.is_dir(follow_symlinks=False) or name.lower().endswith(NEVER_TABLES)):
                status = entry.stat(follow_symlinks=False)
                entries.append((status.st_mtime_ns, position.get(name, -1), name, status))
    # Two writes can fall in one tick of the file system's clock.
    for _, order, name, status in sorted(entries, reverse=True)[:MOST_FILES]:
        is_usable = stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes
        try:
            content = read_within(folder, name, max_bytes) if is_usable else None
        except PermissionError:
            content = None
        except OSError:
            # Running code has just removed or replaced it.
            continue
        # A file that is too large to read is known by its size.
        is_given = content in given or (status.st_size > max_bytes and status.st_size in map(len, given))
        if order >= 0 or not is_given:
            yield FoundFile(readable(name), content)
