"""Find or build a Python that can run the grader in this bundle. It needs only Python 3.10's own library."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
IS_READY = (
    "import bs4, msgspec, nbclient, pandas, seaborn, sklearn, uv; assert pandas.__version__.startswith('2.2')"
)
IS_SUITABLE = "import ensurepip, sys; assert (3, 11) <= sys.version_info < (3, 14)"


def _works(python: str, code: str) -> bool:
    return subprocess.run([python, "-I", "-c", code], capture_output=True).returncode == 0


def _run(*command: str | Path) -> None:
    # Never in the student's folder, where a file could stand in for a tool or its settings.
    subprocess.run(command, check=True, cwd=BUNDLE, stdout=sys.stderr)


def _keep_environments_in(home: Path) -> None:
    """Keep caches and Pythons under `home`. Student code may run as a user who cannot enter root's folder."""
    os.environ.update(XDG_CACHE_HOME=str(home / "cache"), UV_PYTHON_INSTALL_DIR=str(home / "python"))


def install(home: Path) -> Path:
    """Make a virtual environment under `home`, on a Python of its own if the system's is too old or too new."""
    _keep_environments_in(home)
    python = home / "venv" / "bin" / "python"
    candidates = filter(None, map(shutil.which, ("python3.13", "python3.12", "python3.11")))
    base = next((each for each in candidates if _works(each, IS_SUITABLE)), None)
    if base is None:
        _run(sys.executable, "-m", "pip", "install", "--quiet", "--target", home / "uv", "uv")
        _run(home / "uv" / "bin" / "uv", "python", "install", "--install-dir", home / "python", "3.13")
        base = str(max((home / "python").glob("*/bin/python3.13")))
    _run(base, "-m", "venv", home / "venv")
    _run(python, "-m", "pip", "install", "--quiet", "-r", "requirements.txt")
    _run(python, "-m", "grader.output.export.platforms", "install")
    return python


def grade(home: Path, platform: str, submission: Path, output: Path) -> int:
    """Grade a submission with the bundle's grader, installing it first if needed. Return the exit status."""
    _keep_environments_in(home)
    python = home / "venv" / "bin" / "python"
    if not python.exists():
        python = Path(sys.executable) if _works(sys.executable, IS_READY) else install(home)
    command: list[str | Path] = [
        python,
        "-m",
        "grader.output.export.platforms",
        platform,
        submission.resolve(),
        output.absolute(),
    ]
    return subprocess.run(command, cwd=BUNDLE).returncode


if __name__ == "__main__":
    if len(sys.argv) == 2:
        install(Path(sys.argv[1]))
    else:
        sys.exit(grade(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])))
