"""Autograder bundles. Each carries the grader itself, since there is no package index to get it from."""

import importlib.metadata
import io
import zipfile
from dataclasses import replace
from pathlib import Path

import msgspec

from grader.assignment.data import KEY_NAME, load_data
from grader.assignment.load import BUILT_IN, PACKAGE, Assignment
from grader.authoring.handout import assignment_files
from grader.export.platforms import SETTINGS_NAME, BundleSettings
from grader.export.workflows import TEMPLATES
from grader.formats.files import write_files
from grader.grading.request import Options
from grader.model.errors import InputError
from grader.reports.spreadsheet import to_csv

KEY_PATH = f"data/{KEY_NAME}"
SCRIPTS = ("setup.sh", "run_autograder")
# Of Gradescope's 768 MB, the grader and the libraries take the rest.
GRADESCOPE_LIMITS = {"memory_mb": 400.0, "submission_seconds": 240.0}


def gradescope(assignment: Assignment, options: Options, language: str) -> dict[str, bytes]:
    """The default limits end a run within Gradescope's own: ten minutes on half a core."""
    own = assignment.config.limits
    limits = {name: min(most, getattr(own, name)) for name, most in GRADESCOPE_LIMITS.items()} | dict(
        options.limits
    )
    return _common(assignment, replace(options, limits=limits), language, with_secrets=True) | _templates(
        *SCRIPTS
    )


def classroom50(
    assignment: Assignment, options: Options, language: str, *, public_only: bool
) -> dict[str, bytes]:
    config = assignment.config
    if not public_only and (config.hidden_checks or load_data(assignment, options.data).key):
        raise InputError(
            "Anyone can read a Classroom 50 bundle, so it cannot hold an answer key or hidden checks. "
            "Pass --public-only to leave them out: they then show as not graded yet."
        )
    if any(worth != int(worth) for worth in config.points.values()):
        raise InputError("Classroom 50 takes whole points only. Change the points in assignment.toml.")
    return _common(assignment, options, language, with_secrets=False) | _templates("autograder.py")


def write_bundle(out: Path, files: dict[str, bytes]) -> None:
    if out.suffix != ".zip":
        # Anything already there, such as a key, would be published with the bundle.
        if out.is_dir() and any(out.iterdir()):
            raise InputError(f"{out} is not empty. Remove it, or choose another --out.")
        write_files(out, files)
        for script in files.keys() & SCRIPTS:
            (out / script).chmod(0o755)
        return
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o100755 if name in SCRIPTS else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    write_files(out.parent, {out.name: content.getvalue()})


def _common(
    assignment: Assignment, options: Options, language: str, *, with_secrets: bool
) -> dict[str, bytes]:
    options.limits_for(assignment)
    own_files = (
        path for path in sorted(PACKAGE.rglob("*")) if path.is_file() and not path.is_relative_to(BUILT_IN)
    )
    files = {
        f"grader/{p.relative_to(PACKAGE).as_posix()}": p.read_bytes() for p in own_files if p.suffix != ".pyc"
    }
    for name, content in assignment_files(assignment, with_hidden=with_secrets).items():
        files[f"assignment/{assignment.name}/{name}"] = content
    data = load_data(assignment, options.data)
    if data.kind == "real":
        files |= {
            f"data/{assignment.config.files[role].names[0]}": content for role, content in data.files.items()
        }
    if data.key and with_secrets:
        expected = data.expected
        files[KEY_PATH] = to_csv(
            [(expected.id_column, expected.target_column), *zip(expected.ids, data.key, strict=True)],
            guard=False,
        )
    settings = BundleSettings(assignment.name, language, dict(options.limits), options.trust)
    extra = "colab" if assignment.config.predictions else ""
    declared = (line.partition(";") for line in importlib.metadata.requires("grader") or ())
    requirements = [name for name, _, marker in declared if not marker or (extra and extra in marker)]
    return files | {
        SETTINGS_NAME: msgspec.json.encode(settings),
        "requirements.txt": "\n".join([*requirements, ""]).encode(),
        **_templates("bootstrap.py"),
    }


def _templates(*names: str) -> dict[str, bytes]:
    return {name: (TEMPLATES / name).read_bytes() for name in names}
