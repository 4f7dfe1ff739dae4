"""Build a Python with a course's own packages, once, and keep it in the user's cache."""

import hashlib
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from grader.model.errors import SystemFault
from grader.model.messages import shortened, text
from grader.sandbox.host.python import Python, own_python, python_at

# Notebooks import IPython, and `--full` runs them with the other two.
ALWAYS_INSTALLED = ("ipython", "ipykernel", "nbclient")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "grader")  # noqa: PTH111


def fonts_folder() -> Path:
    """Return where matplotlib keeps its list of fonts, which takes seconds to make."""
    return cache_folder() / "matplotlib"


@cache
def machine_seed() -> str:
    """Return a random text that stays the same on this machine, if the cache can be written."""
    path, seed = cache_folder() / "seed", secrets.token_hex(16)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x") as file:
            file.write(seed)
    with suppress(OSError):
        return path.read_text() or seed
    return seed


def python_with(requirements: Sequence[str], version: str = "") -> Python:
    """Return a Python that has `requirements`, and install them first if need be.

    `version`, such as "3.10", is found or downloaded by uv. By default it is the grader's own.
    """
    from filelock import FileLock

    base = version or own_python().executable
    wanted = repr((sorted(requirements), version or own_python().version, ALWAYS_INSTALLED))
    folder = cache_folder() / "environments" / hashlib.sha256(wanted.encode()).hexdigest()[:16]
    finished = folder / "finished"
    if not (finished.is_file() and _has_interpreter(folder)):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (finished.is_file() and _has_interpreter(folder)):
                print(f"Installing the assignment's requirements in {folder}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)
                _uv("venv", "--no-project", "--python", base, str(folder))
                # Kernels cannot write bytecode, and would compile each library anew on every import.
                options = ("--compile-bytecode", "--python", str(folder))
                _uv("pip", "install", *options, "--", *requirements, *ALWAYS_INSTALLED)
                finished.write_text(wanted, "utf-8")
    return python_at(folder)


def _has_interpreter(folder: Path) -> bool:
    """Whether the environment's Python is still there. It goes when its base is uninstalled."""
    return (folder / "bin" / "python").exists() or (folder / "Scripts" / "python.exe").exists()


def _uv(*arguments: str) -> None:
    from uv import find_uv_bin

    # Not in the working folder, where a student's uv.toml could name another package index.
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color", "never", *arguments],
        cwd=cache_folder(),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        why = shortened(" ".join(done.stderr.split()), 600)
        raise SystemFault(text("The assignment's requirements could not be installed: {why}", why=why))
