"""Find nbgrader's config files where nbgrader does, run them, and take the settings that grading depends on."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from grader.compat.evaluation import evaluated
from grader.compat.folder import COPIED_CONFIG, content_of, text_of
from grader.model.errors import AssignmentError
from grader.sandbox.host.python import own_python

Markers = tuple[str, str]
# Other parts of Jupyter have settings of these names too, so they count only in these sections.
SECTIONS = {
    "timeout": "Execute ExecutePreprocessor",
    "root": "CourseDirectory",
    "ignore": "CourseDirectory NbGrader",
    "include": "CourseDirectory",
    "plugin_class": "AssignLatePenalties",
    "header": "IncludeHeaderFooter",
    "footer": "IncludeHeaderFooter",
    "pattern": "IgnorePattern",
    "preprocessors": "GenerateAssignment AssignApp",
    "extra_arguments": "Execute ExecutePreprocessor",
    "enabled": """IgnorePattern IncludeHeaderFooter InstantiateTests LockCells ClearSolutions ClearHiddenTests
        ClearMarkScheme ClearOutput OverwriteCells Execute SaveAutoGrades AssignLatePenalties""",
}
# These can change a score or a handout, and the grader does not follow them. Each has nbgrader's default.
NOT_FOLLOWED: dict[str, Any] = {
    **dict.fromkeys(("preprocessors", "sanitize_preprocessors", "autograde_preprocessors", "sanitizers")),
    **dict.fromkeys(("pre_convert_hook", "post_convert_hook")),
    "extra_arguments": [],
    "skip_cells_with_tag": "skip-execution",
    "directory_structure": "{nbgrader_step}/{student_id}/{assignment_id}",
    "include": ["*"],
    "notebook_id": "*",
    "student_id_exclude": "",
    "enabled": True,
}
# A cell with no limit in nbgrader still has to end here.
NO_LIMIT_SECONDS = 3600


class NbgraderConfig(msgspec.Struct, frozen=True):
    """The settings that grading depends on, with nbgrader's defaults and, for the most part, its names."""

    solution: Markers = ("BEGIN SOLUTION", "END SOLUTION")
    hidden: Markers = ("BEGIN HIDDEN TESTS", "END HIDDEN TESTS")
    mark_scheme: Markers = ("BEGIN MARK SCHEME", "END MARK SCHEME")
    code_stub: str = "# YOUR CODE HERE\nraise NotImplementedError()"
    text_stub: str = "YOUR ANSWER HERE"
    # By assignment, the files of which the student's copy counts.
    students_files: Mapping[str, list[str]] = {}
    cell_seconds: float = 30
    # "none" or "zero", and the name of a plugin that takes their place.
    late_method: str = "none"
    late_plugin: str = ""
    # `db_url`. Of a server's, only the scheme is kept, as the rest may hold a password.
    database: str = ""
    # The content of the notebooks that go before and after each of the assignment's.
    header: str = ""
    footer: str = ""
    autotest_filename: str = "autotests.yml"
    autotest_delimiter: str = "AUTOTEST"
    hashed_delimiter: str = "HASHED"
    ignore: tuple[str, ...] = (".ipynb_checkpoints", "*.pyc", "__pycache__", "feedback")
    # What a test may write to standard error and still pass.
    pattern: str = ""
    lock_solution_cells: bool = True
    lock_grade_cells: bool = True
    lock_readonly_cells: bool = True
    lock_all_cells: bool = False
    # The settings of NOT_FOLLOWED that are set, each with its section.
    not_followed: tuple[str, ...] = ()


# "delimeter" is nbgrader's own spelling.
MARKERS = {"solution": "solution", "hidden": "test", "mark_scheme": "mark_scheme"}
WANTED = sorted(
    {
        *NbgraderConfig.__struct_fields__,
        *SECTIONS,
        *NOT_FOLLOWED,
        "exclude_overwriting",
        "penalty_method",
        "db_url",
    }
    | {f"{side}_{kind}_delimeter" for kind in MARKERS.values() for side in ("begin", "end")}
)


def config_for(folder: Path) -> NbgraderConfig:
    """Return the settings of the assignment in `folder`.

    A copy made for another machine brings its own, and ignores that machine's. Otherwise each of these overrides
    the ones before it: Jupyter's config folders, a working folder above the assignment, the course's root and the
    assignment's folder.
    """
    try:
        if (copied := folder / COPIED_CONFIG).is_file():
            return msgspec.json.decode(content_of(copied), type=NbgraderConfig)
        jupyter = _jupyter_folders()[::-1]
        # Any other working folder may be a student's repository.
        working = [Path.cwd()] if Path.cwd() in folder.parents else []
        found = _settings_in(jupyter, "jupyter_config") + _settings_in([*jupyter, *working])
        named_root = Path(str({name: value for _, name, value in found}.get("root", folder))).resolve()
        roots = [*([named_root] if named_root in folder.parents else []), *folder.parents[1:2]]
        return _config_of(found + _settings_in([*roots, folder]), [*roots, *working, folder])
    except (msgspec.DecodeError, re.error) as error:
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


def _settings_in(folders: Iterable[Path], stem: str = "nbgrader_config") -> list[tuple[str, str, Any]]:
    """Return the section, name and value of each wanted setting in these folders' Python and JSON files, in order."""
    found: list[tuple[str, str, Any]] = []
    for path in (folder / f"{stem}.{suffix}" for folder in folders for suffix in ("py", "json")):
        # Jupyter, too, passes over a folder that this user cannot enter.
        with suppress(PermissionError):
            found += (_in_python if path.suffix == ".py" else _in_json)(path) if path.is_file() else ()
    return [each for each in found if each[1] in WANTED and each[0] in SECTIONS.get(each[1], each[0]).split()]


def _in_python(path: Path) -> list[tuple[str, str, Any]]:
    """Run a config, with the environment variables and the files beside it that it names."""
    files, words, pending = dict[str, bytes](), set[str](), [path.name]
    for name in pending:
        if name not in files and not re.search(r"^/|\.\.", name) and os.path.isfile(path.parent / name):  # noqa: PTH113
            files[name] = content_of(path.parent / name)
            own = re.findall(r"[\w./-]+", text_of(files[name])) if name.endswith(".py") else []
            words.update(own)
            pending += [each for word in own for each in (word, f"{word}.py") if not each.endswith(".db")]
    request = {
        "kind": "config",
        "name": path.name,
        "wanted": {name: SECTIONS.get(name, "").split() for name in WANTED},
        "lists": {"ignore": [*NbgraderConfig().ignore], "include": ["*"]},
        "variables": {
            name: os.environ[name] for name in sorted({*words, "HOME", "USER"} & os.environ.keys())
        },
    }
    made = evaluated(str(path), request, files, own_python())
    if isinstance(made, str):
        raise AssignmentError(f"{path}, {made}")
    return [
        (section, name, value.replace(made["folder"], str(path.parent)) if isinstance(value, str) else value)
        for section, name, value in made["settings"]
    ]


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


def _config_of(found: list[tuple[str, str, Any]], roots: list[Path]) -> NbgraderConfig:
    """Make a config of the settings, of which a later one wins. A header or a footer is looked for in `roots`."""
    usual, values = NbgraderConfig(), {name: value for _, name, value in found}
    in_sections = {(section, name): value for section, name, value in found}
    stub, url = values.get("code_stub"), str(values.get("db_url", ""))
    seconds = values.get("timeout", usual.cell_seconds)
    for field, kind in MARKERS.items():
        sides = zip(("begin", "end"), getattr(usual, field), strict=True)
        values[field] = [values.get(f"{side}_{kind}_delimeter", default) for side, default in sides]
    for part in filter(values.get, ("header", "footer")):
        paths = [root / str(values[part]) for root in roots if (root / str(values[part])).is_file()]
        if not paths:
            raise AssignmentError(
                f"IncludeHeaderFooter.{part} names {values[part]}, which is not in {roots[0]}."
            )
        values[part] = text_of(content_of(paths[0]))
    is_pattern_on = in_sections.pop(("IgnorePattern", "enabled"), False)
    values |= {
        "code_stub": (stub.get("python") if isinstance(stub, dict) else stub) or usual.code_stub,
        "students_files": values.get("exclude_overwriting", {}),
        "cell_seconds": NO_LIMIT_SECONDS if seconds in (None, -1) else seconds,
        "late_method": values.get("penalty_method", usual.late_method),
        "late_plugin": str(
            plugin["object"] if isinstance(plugin := values.get("plugin_class", ""), dict) else plugin
        ),
        "database": url if url.startswith("sqlite") else url.partition(":")[0],
        "pattern": re.compile(str(values.get("pattern", ""))).pattern if is_pattern_on else "",
        "not_followed": [
            ".".join(key) for key, value in in_sections.items() if value != NOT_FOLLOWED.get(key[1], value)
        ],
    }
    return msgspec.convert(values, NbgraderConfig)
