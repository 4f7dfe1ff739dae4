"""Decide how kernels are confined on this machine, and what they may read."""

import os
import platform
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from grader.model.errors import SystemFault
from grader.model.messages import text
from grader.sandbox.guest import landlock, seccomp
from grader.sandbox.host.environments import fonts_folder
from grader.sandbox.host.python import Python

PACKAGE = Path(__file__).resolve().parents[2]
SYSTEM_PREFIXES = ("/usr/local", "/opt")
SYSTEM_PATHS = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib
    /usr/share /usr/local/share/fonts
    /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/fonts /etc/ssl/certs
    /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu /sys/fs/cgroup
"""


def landlock_abi() -> int:
    """Return the Landlock version to use. GRADER_LANDLOCK_ABI lowers it, to test as on an older system."""
    ceiling = os.environ.get("GRADER_LANDLOCK_ABI", "")
    return min(landlock.abi(), int(ceiling)) if ceiling.isdigit() else landlock.abi()


def obstacle() -> str | None:
    """Return what this system lacks to confine code, if anything."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return "Linux (x86-64, arm64)"
    if landlock_abi() < landlock.OLDEST_ABI:
        return "Landlock ABI 3 (Linux 6.2)"
    try:
        seccomp.library()
    except OSError:
        return "libseccomp"
    return None


def fallback_user() -> str | None:
    """Return the user to run kernels as, where they cannot be confined and GRADER_FALLBACK_USER names one.

    This is for a container that grades one submission as root, and has closed its own secrets to other users.
    """
    is_possible = sys.platform == "linux" and os.geteuid() == 0
    return os.environ.get("GRADER_FALLBACK_USER") if is_possible and obstacle() else None


def describe(*, trust: bool) -> str:
    """Name the protection that runs will have. Raise SystemFault if there would be none, unless `trust`."""
    if trust:
        return "none (--trust)"
    if user := fallback_user():
        return f"separate user ({user})"
    if lacking := obstacle():
        raise SystemFault(
            text(
                "This system cannot confine student code: that needs {lacking}. Pass --trust to run a notebook "
                "that you trust. Grade a class under WSL2 or in CI.",
                lacking=lacking,
            )
        )
    return f"Landlock ABI {landlock_abi()}, seccomp"


@cache
def readable_folders(python: Python, secrets: tuple[Path, ...]) -> list[str]:
    """Return all of the environment that student code runs on, and the list of fonts that matplotlib keeps.

    A folder that is more than an environment, as after `python -m venv .` in a course's folder, may hold other
    assignments' solutions. Of that, only the usual parts are returned.
    """
    folders = {*python.folders, str(fonts_folder())}
    others = [Path.home(), *map(Path, SYSTEM_PREFIXES), *(secret.resolve() for secret in secrets)]
    for prefix in map(Path, python.prefixes):
        if not any(other.is_relative_to(prefix.resolve()) for other in others):
            # pip's settings may hold a password, and a link may lead anywhere.
            entries = (
                each for each in prefix.glob("[!.]*") if each.name != "pip.conf" and not each.is_symlink()
            )
            folders.update(str(path) for each in entries for path in (each, each.resolve()))
    return sorted(folders)


@cache
def _real_paths(folders: tuple[str, ...]) -> list[str]:
    return sorted({os.path.realpath(path) for path in (*SYSTEM_PATHS.split(), *folders)})


def confinement(
    python: Python, folders: Sequence[str], secrets: Iterable[Path], data: Iterable[Path] = ()
) -> dict[str, Any]:
    """Return the settings with which a kernel confines itself, in `guest.confine.confine`."""
    if user := fallback_user():
        return {"user": user}
    hidden = {str(path.resolve()) for path in (PACKAGE, *secrets)}
    # A course's own Python may hold another copy of the grader, with the built-in checks.
    hidden |= {
        str(Path(packages, "grader")) for packages in python.packages if Path(packages, "grader").exists()
    }
    return {
        "abi": landlock_abi(),
        "readable": _real_paths(tuple(folders)),
        "data": list(map(str, data)),
        "hidden": sorted(hidden),
        # As they are spelt, links and all.
        "libraries": [python.executable, *folders],
        # GRADER_OWN_ROOT=0 is for testing as on a system that has no namespaces.
        "own_root": os.environ.get("GRADER_OWN_ROOT") != "0",
    }
