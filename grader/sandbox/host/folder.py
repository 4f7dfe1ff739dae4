"""Look through a run's folder, which student code may have made deep, vast or unreadable."""

import os
from collections.abc import Iterator
from pathlib import Path

MAX_ENTRIES = 5000


def files_in(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """All but folders, with no link followed. Raises OSError at the first part that cannot be listed."""
    count, pending = 0, [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop(0)) as entries:
                for entry in entries:
                    if (count := count + 1) > MAX_ENTRIES:
                        raise OSError("too many files")
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        yield entry.path, entry.stat(follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            # Running code has just removed it.
            continue
