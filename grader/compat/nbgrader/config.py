"""Find nbgrader's config files where nbgrader does, and read the settings that grading depends on."""

import ast
import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from grader.compat.folder import COPIED_CONFIG, content_of, text_of
from grader.model.errors import AssignmentError

Markers = tuple[str, str]
# Other parts of Jupyter have settings of these names too, so they count only in these sections.
SECTIONS = {
    "timeout": ("Execute", "ExecutePreprocessor"),
    "root": ("CourseDirectory",),
    "plugin_class": ("AssignLatePenalties",),
}


@dataclass(frozen=True)
class NbgraderConfig:
    """The settings that grading depends on, with nbgrader's defaults."""

    solution: Markers = ("BEGIN SOLUTION", "END SOLUTION")
    hidden: Markers = ("BEGIN HIDDEN TESTS", "END HIDDEN TESTS")
    mark_scheme: Markers = ("BEGIN MARK SCHEME", "END MARK SCHEME")
    code_stub: str = "# YOUR CODE HERE\nraise NotImplementedError()"
    text_stub: str = "YOUR ANSWER HERE"
    # By assignment, the files of which the student's copy counts.
    students_files: Mapping[str, list[str]] = field(default_factory=dict)
    cell_seconds: float = 0
    # "none" or "zero", and the name of a plugin that takes their place.
    late_method: str = "none"
    late_plugin: str = ""
    # `db_url`. Of a server's, only the scheme is kept, as the rest may hold a password.
    database: str = ""


def config_for(folder: Path) -> NbgraderConfig:
    """Return the settings of the assignment in `folder`.

    A copy made for another machine brings its own, and ignores that machine's. Otherwise each of these overrides
    the ones before it: Jupyter's config folders, the working folder, the course's root and the assignment's folder.
    """
    try:
        if (copied := folder / COPIED_CONFIG).is_file():
            return msgspec.json.decode(content_of(copied), type=NbgraderConfig)
        jupyter = _jupyter_folders()[::-1]
        values = _settings_in(jupyter, "jupyter_config") | _settings_in([*jupyter, Path.cwd()])
        named_root = Path(str(values.get("root", folder))).resolve()
        roots = [named_root] if named_root in folder.parents else []
        return _config_of(values | _settings_in([*roots, *folder.parents[1:2], folder]))
    except msgspec.DecodeError as error:
        raise AssignmentError(f"nbgrader's settings for {folder.name}: {error}") from None


def _jupyter_folders() -> list[Path]:
    """Return the config folders that `jupyter --paths` lists, in the environment that has nbgrader if one does."""
    from jupyter_core.paths import ENV_CONFIG_PATH, jupyter_config_dir, jupyter_config_path

    folders = jupyter_config_path()
    if jupyter_config_dir() not in folders:
        folders.insert(0, jupyter_config_dir())
    if command := shutil.which("nbgrader"):
        theirs = str(Path(command).resolve().parent.parent / "etc" / "jupyter")
        folders = [theirs if each in ENV_CONFIG_PATH else each for each in folders]
    return list(map(Path, folders))


def _settings_in(folders: Iterable[Path], stem: str = "nbgrader_config") -> dict[str, Any]:
    """Return the settings in these folders' Python and JSON files. A later file overrides an earlier one."""
    values = {}
    for path in (folder / f"{stem}.{suffix}" for folder in folders for suffix in ("py", "json")):
        # Jupyter, too, passes over a folder that this user cannot enter.
        with suppress(PermissionError):
            read = _in_python if path.suffix == ".py" else _in_json
            for section, name, value in read(path) if path.is_file() else ():
                if name not in SECTIONS or section in SECTIONS[name]:
                    values[name] = value
    return values


def _in_python(path: Path) -> list[tuple[str, str, Any]]:
    """Return the section, name and value of each literal setting, without running the file."""
    try:
        tree = ast.parse(text_of(content_of(path)))
    except SyntaxError as error:
        raise AssignmentError(f"{path}, line {error.lineno}: {error.msg}") from None
    found = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Attribute(value=section, attr=name)], value=value):
                with suppress(ValueError):
                    found.append((getattr(section, "attr", ""), name, _literal(value)))
    return found


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name("dict"), args=[]):
            return {each.arg: _literal(each.value) for each in node.keywords}
    return ast.literal_eval(node)


def _in_json(path: Path) -> list[tuple[str, str, Any]]:
    try:
        sections = dict(json.loads(content_of(path)))
    except (ValueError, TypeError) as error:
        raise AssignmentError(f"{path}: {error}") from None
    return [
        (section, name, value)
        for section, settings in sections.items()
        if isinstance(settings, dict)
        for name, value in settings.items()
    ]


def _config_of(values: Mapping[str, Any]) -> NbgraderConfig:
    usual, stub = NbgraderConfig(), values.get("code_stub")
    url = str(values.get("db_url", ""))

    def markers(kind: str, default: Markers) -> Markers:
        # "delimeter" is nbgrader's own spelling.
        begin, end = default
        return values.get(f"begin_{kind}_delimeter", begin), values.get(f"end_{kind}_delimeter", end)

    settings = {
        "solution": markers("solution", usual.solution),
        "hidden": markers("test", usual.hidden),
        "mark_scheme": markers("mark_scheme", usual.mark_scheme),
        "code_stub": (stub.get("python") if isinstance(stub, dict) else stub) or usual.code_stub,
        "text_stub": values.get("text_stub", usual.text_stub),
        "students_files": values.get("exclude_overwriting", {}),
        "cell_seconds": values.get("timeout") or 0,
        "late_method": values.get("penalty_method", usual.late_method),
        "late_plugin": str(values.get("plugin_class", "")),
        "database": url if url.startswith("sqlite") else url.partition(":")[0],
    }
    return msgspec.convert(settings, NbgraderConfig)
