"""Decide how kernels are confined on this machine, and what they may read."""

import os
import platform
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from grader.model.errors import SystemFault
from grader.model.messages import Message, joined, text
from grader.sandbox.guest import landlock, platforms, seccomp
from grader.sandbox.host import seatbelt
from grader.sandbox.host.environments import fonts_folder
from grader.sandbox.host.python import PACKAGE, Python

SYSTEM_PREFIXES = ("/usr/local", "/opt")
SYSTEM_PATHS = """
    /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/local/lib
    /usr/share /usr/local/share/fonts
    /etc/ld.so.cache /etc/localtime /etc/mime.types /etc/os-release /etc/fonts /etc/ssl/certs
    /dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu /sys/fs/cgroup
"""
GRADE_ELSEWHERE = text("To grade a class on GitHub instead, run `grade export workflow class`.")
OWN_NOTEBOOK = text("To check your own notebook, add --trust, which runs it unconfined.")
ESCAPES = {
    "read": text("read the grader's files"),
    "write": text("write outside its folder"),
    "connect": text("use the network"),
}


def landlock_abi() -> int:
    """Return the Landlock version to use. GRADER_LANDLOCK_ABI lowers it, to test as on an older system."""
    ceiling = os.environ.get("GRADER_LANDLOCK_ABI", "")
    return min(landlock.abi(), int(ceiling)) if ceiling.isdigit() else landlock.abi()


def obstacle() -> Message | None:
    """Return why this system cannot confine code, with what to do about it. None if it can."""
    if platforms.IS_WINDOWS:
        return text(
            "Windows cannot confine student code. Run `wsl --install`, and install the grader inside WSL2."
        )
    if platforms.IS_MAC and Path(seatbelt.PROGRAM).exists():
        return None
    if not platforms.IS_LINUX or platforms.IS_MAC or platform.machine() not in ("x86_64", "aarch64"):
        return joined([text("This system cannot confine student code."), GRADE_ELSEWHERE])
    if landlock_abi() < landlock.OLDEST_ABI:
        too_old = text(
            "Confining student code needs Linux 6.2 or later, with Landlock. Under WSL2, run `wsl --update`."
        )
        return joined([too_old, GRADE_ELSEWHERE])
    try:
        seccomp.library()
    except OSError:
        return text(
            "Confining student code needs libseccomp. Run `sudo apt install libseccomp2`, or the same for your system."
        )
    return None


def failed_probe(escapes: Iterable[str]) -> SystemFault:
    """Return the refusal for a kernel that was confined, and could still do these things."""
    why = text(
        "The confinement does not hold here: code inside it could {what}.",
        what=joined((ESCAPES[each] for each in escapes), ", "),
    )
    return SystemFault(joined([why, GRADE_ELSEWHERE, OWN_NOTEBOOK]))


def fallback_user() -> str | None:
    """Return the user to run kernels as, where they cannot be confined and GRADER_FALLBACK_USER names one.

    This is for a container that grades one submission as root, and has closed its own secrets to other users.
    """
    is_possible = platforms.IS_LINUX and os.geteuid() == 0
    return os.environ.get("GRADER_FALLBACK_USER") if is_possible and obstacle() else None


def describe(*, trust: bool) -> str:
    """Name the protection that runs will have. Raise SystemFault if there would be none, unless `trust`."""
    if trust:
        return "none (--trust)"
    if user := fallback_user():
        return f"separate user ({user})"
    if why := obstacle():
        raise SystemFault(joined([why, OWN_NOTEBOOK]))
    return "Seatbelt" if platforms.IS_MAC else f"Landlock ABI {landlock_abi()}, seccomp"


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
    paths = {"readable": _real_paths(tuple(folders)), "data": list(map(str, data)), "hidden": sorted(hidden)}
    if platforms.IS_MAC:
        return {"seatbelt": True, **paths}
    return {
        "abi": landlock_abi(),
        **paths,
        # As they are spelt, links and all.
        "libraries": [python.executable, *folders],
        # GRADER_OWN_ROOT=0 is for testing as on a system that has no namespaces.
        "own_root": os.environ.get("GRADER_OWN_ROOT") != "0",
    }
