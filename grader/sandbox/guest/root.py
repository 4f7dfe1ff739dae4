"""Give a kernel a root folder of its own, in which /content, /kaggle, /tmp and /dev/shm are the run's.

The new root is a small folder in memory that holds only links: those four lead into the run's folder, and all
the others into the system's own root, which moves to /.system. So every file is still reached through the
folders that it really lies in, and Landlock's rules mean just what they mean without this.

It takes an unprivileged user and mount namespace, which default Docker and Ubuntu 24.04 refuse.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from grader.sandbox.guest.system import call

CLONE_NEWNS, CLONE_NEWUSER = 0x00020000, 0x10000000
SYSTEM_ROOT = "/.system"
OWN_FOLDERS = ("content", "kaggle", "tmp", "dev/shm")
DEVICES = ("null", "zero", "random", "urandom", "fd", "stdin", "stdout", "stderr")


@cache
def is_possible() -> bool:
    """Whether this system lets a process have its own root.

    It is tried in a throwaway child: a system may refuse halfway, and there is no way back.
    """
    child = os.fork()
    if not child:
        try:
            _switch_root(Path.cwd())
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter(home: Path, libraries: Iterable[str]) -> Path:
    """Switch to a new root, and return the path that the run's folder has from then on.

    `libraries` keep their paths, even under /tmp.
    """
    _switch_root(home)
    home = _in_system(home)
    Path("/dev").mkdir()
    links = {f"/{name}": f"{home}/{name}" for name in OWN_FOLDERS}
    for name in (*os.listdir(SYSTEM_ROOT), *(f"dev/{device}" for device in DEVICES)):  # noqa: PTH208
        links.setdefault(f"/{name}", f"{SYSTEM_ROOT}/{name}")
    for link, target in links.items():
        with contextlib.suppress(FileExistsError):
            os.symlink(target, link)  # noqa: PTH211
    for entry in _among_own_folders(libraries):
        # A file that was handed in must not take a library's place.
        if os.path.lexists(entry):
            entry.rename(entry.with_name(f"{entry.name}-{os.urandom(6).hex()}"))
        entry.symlink_to(_in_system(entry))
    return home


def is_own_root(home: Path) -> bool:
    """Whether `home` is a path that `enter` returned."""
    return home.is_relative_to(SYSTEM_ROOT)


def _switch_root(mount_point: Path) -> None:
    """Move this process to an empty root, with the old one at SYSTEM_ROOT.

    The new root is mounted on `mount_point` only for a moment: `pivot_root` takes it away again.
    """
    user, group = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    call("mount", b"tmpfs", bytes(mount_point), b"tmpfs", 0, b"size=1m,mode=755")
    old_root = mount_point / SYSTEM_ROOT.lstrip("/")
    old_root.mkdir()
    call("pivot_root", bytes(mount_point), bytes(old_root))


def _among_own_folders(paths: Iterable[str]) -> set[Path]:
    """Return the entries of OWN_FOLDERS that `paths` lead through, such as /tmp/env for /tmp/env/lib."""
    folders = [f"/{name}/" for name in OWN_FOLDERS]
    entries = {
        folder + path[len(folder) :].partition("/")[0]
        for path in paths
        for folder in folders
        if path.startswith(folder)
    }
    return set(map(Path, entries))


def _in_system(path: Path) -> Path:
    return Path(SYSTEM_ROOT + str(path))
