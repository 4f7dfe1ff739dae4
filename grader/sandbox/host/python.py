"""The Python that student code runs on: the grader's own, or a course's."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from grader.model.errors import InputError
from grader.model.messages import text

PACKAGE = Path(__file__).resolve().parents[2]
OLDEST_VERSION = (3, 9)
USUAL_PARTS = ("bin", "include", "lib", "lib64", "libexec", "share", "pyvenv.cfg")
METADATA_FOLDER = re.compile(r"(?P<name>.+?)-(?P<version>\d[^-]*)(?:-py.*)?\.(?:dist|egg)-info")
DESCRIBE_ITSELF = """
import platform, site, sys, sysconfig
facts = {
    "version": platform.python_version(),
    "path": sys.path,
    "stdlib": sysconfig.get_path("stdlib"),
    "installed": site.getsitepackages() + [site.getusersitepackages()],
    "prefixes": [sys.prefix, sys.base_prefix],
}
"""


@dataclass(frozen=True)
class Python:
    """An interpreter, and where its files are."""

    executable: str
    version: str
    # The entries of its `sys.path` that hold libraries, as opposed to somebody's project.
    standard_library: tuple[str, ...]
    packages: tuple[str, ...]
    # The folders in which any environment keeps its files, and the folders that hold the environment.
    folders: tuple[str, ...]
    prefixes: tuple[str, ...]

    def has_package(self, name: str) -> bool:
        return PathFinder.find_spec(name, [*self.standard_library, *self.packages]) is not None

    def versions_of(self, packages: Iterable[str]) -> dict[str, str]:
        """Return the version of Python, and of each of `packages` that is installed.

        They are read from the names of metadata folders, because `importlib.metadata` is slow to import.
        """
        installed: dict[str, str] = {}
        for folder in filter(os.path.isdir, self.packages):
            for found in filter(None, map(METADATA_FOLDER.fullmatch, sorted(os.listdir(folder)))):  # noqa: PTH208
                installed.setdefault(_normalised(found["name"]), found["version"])
        own = {name: installed[key] for name in packages if (key := _normalised(name)) in installed}
        return {"python": self.version, **own}


def _normalised(package: str) -> str:
    return re.sub(r"[-_.]+", "_", package).lower()


@cache
def own_python() -> Python:
    names: dict[str, Any] = {}
    exec(DESCRIBE_ITSELF, names)
    return _python(sys.executable, names["facts"])


@cache
def python_at(path: Path) -> Python:
    """Return the Python at `path`, which is an interpreter or the folder of an environment."""
    inside = (path / "bin" / "python", path / "Scripts" / "python.exe", path / "python.exe")
    # Not resolved: a virtual environment's interpreter is a link to one that lacks its packages.
    executable = os.path.abspath(next((each for each in inside if each.is_file()), path))  # noqa: PTH100
    command = [executable, "-I", "-c", DESCRIBE_ITSELF + "import json; print(json.dumps(facts))"]
    try:
        facts = json.loads(subprocess.run(command, capture_output=True, timeout=60, check=True).stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        raise InputError(
            text("{path} is neither a working Python 3 nor the folder of an environment.", path=path)
        ) from None
    if tuple(map(int, facts["version"].split(".")[:2])) < OLDEST_VERSION:
        raise InputError(
            text("{path} is Python {version}. It must be 3.9 or later.", path=path, version=facts["version"])
        )
    return _python(executable, facts)


def _python(executable: str, facts: dict[str, Any]) -> Python:
    standard = Path(facts["stdlib"]).resolve()
    standard_parts = (standard, standard / "lib-dynload", standard.with_name("DLLs"))
    entries = {entry: Path(entry).resolve() for entry in facts["path"]}
    standard_library = [str(path) for path in entries.values() if path in standard_parts]
    packages = [
        str(path)
        for entry, path in entries.items()
        if entry in facts["installed"] or path.name in ("site-packages", "dist-packages")
    ]
    prefixes = tuple(dict.fromkeys(facts["prefixes"]))
    parts = [Path(prefix, part) for prefix in prefixes for part in USUAL_PARTS]
    folders = {*standard_library, *packages, *map(str, parts), *(str(part.resolve()) for part in parts)}
    return Python(
        executable,
        facts["version"],
        tuple(standard_library),
        tuple(packages),
        tuple(sorted(folders)),
        prefixes,
    )
