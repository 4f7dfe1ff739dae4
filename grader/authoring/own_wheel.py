"""Pack the grader itself for students and platforms, since there is no package index to get it from."""

import base64
import hashlib
from pathlib import Path

from grader.assignment.folder import BUILT_IN, PACKAGE
from grader.files.archives import zip_of
from grader.model.result import __version__

WHEEL_NAME = f"grader-{__version__}-py3-none-any.whl"
INFO_FOLDER = f"grader-{__version__}.dist-info"
# It has a solution, which an assignment that was made from it may still share.
STARTER = Path(__file__).with_name("starter")


def package_files() -> dict[str, bytes]:
    """Return the grader's own code by path, without any assignment."""
    return _files_of(PACKAGE, "grader", left_out=(PACKAGE / "builtin", STARTER))


def wheel(*, with_built_ins: bool) -> bytes:
    """Return a wheel that pip installs. Only a built-in assignment needs the built-in checks in it."""
    from importlib.metadata import metadata

    declared = metadata("grader")
    fields = ("Metadata-Version", "Name", "Requires-Python", "Requires-Dist", "Provides-Extra")
    headers = [f"{field}: {value}\n" for field in fields for value in declared.get_all(field, ())]
    files = package_files() | (_files_of(BUILT_IN, "grader/builtin") if with_built_ins else {})
    files[f"{INFO_FOLDER}/METADATA"] = "".join([*headers, f"Version: {__version__}\n"]).encode()
    files[f"{INFO_FOLDER}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{INFO_FOLDER}/RECORD"] = "".join([*record, f"{INFO_FOLDER}/RECORD,,\n"]).encode()
    return zip_of(files)


def _files_of(folder: Path, name: str, left_out: tuple[Path, ...] = ()) -> dict[str, bytes]:
    return {
        f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path.suffix != ".pyc" and not any(map(path.is_relative_to, left_out))
    }


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
