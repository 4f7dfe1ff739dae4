"""Build what runs the grader elsewhere: bundles for Gradescope and Classroom 50, and GitHub workflows.

A bundle carries the grader itself, since there is no package index to get it from.
"""

import importlib.metadata
import json
import re
from dataclasses import replace
from pathlib import Path

import msgspec

from grader.assignment.catalogue import built_in
from grader.assignment.folder import Assignment
from grader.authoring.own_wheel import WHEEL_NAME, package_files, wheel
from grader.authoring.public_copy import public_copy
from grader.checks.definitions.declare import DeclaredCheck
from grader.classroom.gather import check_course_data
from grader.files.archives import zip_of
from grader.files.disk import write_files
from grader.gate.gate import Gate
from grader.grading.options import Options
from grader.model.errors import InputError
from grader.model.settings import MEGABYTE
from grader.model.submission import ARRAYS_KEY_NAME, KEY_NAME
from grader.output.export.platforms import SETTINGS_NAME, BundleSettings

KEY_PATHS = {f"data/{KEY_NAME}", f"data/{ARRAYS_KEY_NAME}"}
SCRIPTS = ("setup.sh", "run_autograder")
# Of Gradescope's 768 MB, the grader and the libraries take the rest.
GRADESCOPE_LIMITS = {"memory_mb": 400.0, "submission_seconds": 240.0}
# Classroom 50 stops a job after 15 minutes, which include installing the libraries.
CLASSROOM50_LIMITS = {"submission_seconds": 420.0}
CLASSROOM50_BYTES = 10 * MEGABYTE
TEMPLATES = Path(__file__).with_name("templates")


def gradescope(assignment: Assignment, options: Options, language: str) -> dict[str, bytes]:
    """Return a Gradescope bundle's files. Its default limits fit Gradescope's: ten minutes on half a core."""
    options = _within(GRADESCOPE_LIMITS, assignment, options)
    return _common_files(assignment, options, language, with_secrets=True) | _templates(*SCRIPTS)


def _within(ceilings: dict[str, float], assignment: Assignment, options: Options) -> Options:
    """Lower the assignment's limits to the platform's ceilings. An explicit --limit overrides both."""
    own = assignment.settings.limits
    limits = {name: min(most, getattr(own, name)) for name, most in ceilings.items()}
    return replace(options, limits=limits | dict(options.limits))


def classroom50(
    assignment: Assignment, options: Options, language: str, *, public_only: bool
) -> dict[str, bytes]:
    """Return a Classroom 50 bundle's files. Anyone can read them, so they hold no key and no hidden check."""
    data = replace(assignment, other_data=options.data).data_copy(with_key=True)
    has_key = KEY_NAME in data or ARRAYS_KEY_NAME in data
    has_hidden = assignment.without_hidden_cases or any(check.hidden for check in assignment.checks)
    if not public_only and (has_key or has_hidden):
        raise InputError(
            "Anyone can read a Classroom 50 bundle, so it cannot hold an answer key or hidden checks. "
            "Pass --public-only to leave them out: they then show as not graded yet."
        )
    declared = (check.declared for check in assignment.checks if isinstance(check, DeclaredCheck))
    if not public_only and any(each.uses_reference and each.has_secret_inputs for each in declared):
        raise InputError(
            "Anyone can read a Classroom 50 bundle, so it cannot hold your solution, or ask secret inputs. "
            "A table of its answers would pass. Pass --public-only to give students feedback there, "
            "and take the grades from a run of your own."
        )
    if any(
        worth != int(worth)
        for item, worth in assignment.points.items()
        if item not in assignment.settings.manual
    ):
        raise InputError("Classroom 50 takes whole points only. Change the assignment's points.")
    options = _within(CLASSROOM50_LIMITS, assignment, options)
    files = _common_files(assignment, options, language, with_secrets=False) | _templates("autograder.py")
    if (size := len(zip_of(files))) > CLASSROOM50_BYTES:
        largest = max(files, key=lambda name: len(files[name]))
        raise InputError(
            f"Classroom 50 takes a bundle of 10 MB, and this one packs to {size / MEGABYTE:.1f} MB. Its largest file is {largest}."
        )
    return files


def write_bundle(out: Path, files: dict[str, bytes]) -> None:
    """Write a bundle as a zip if `out` ends in .zip, and as a folder otherwise."""
    if out.suffix != ".zip":
        # Anything already there, such as a key, would be published with the bundle.
        if out.is_dir() and any(out.iterdir()):
            raise InputError(f"{out} is not empty. Remove it, or choose another --out.")
        write_files(out, files)
        for script in files.keys() & SCRIPTS:
            (out / script).chmod(0o755)
        return
    write_files(out.parent, {out.name: zip_of(files, SCRIPTS)})


def _common_files(
    assignment: Assignment, options: Options, language: str, *, with_secrets: bool
) -> dict[str, bytes]:
    """Return the files that every bundle has: the grader, the assignment, its data and the settings."""
    # Refuses a bad --limit here, rather than on the platform.
    options.limits_for(assignment)
    if options.python:
        raise InputError(
            "A bundle cannot carry --python. List the packages as `requirements` in assignment.toml."
        )
    assignment = replace(assignment, other_data=options.data)
    # Refuses here, rather than on the platform, if a data file is absent.
    assert assignment.data_for_runs is not None
    check_course_data(assignment)
    files = package_files()
    data = {f"data/{name}": content for name, content in assignment.data_copy(with_key=with_secrets).items()}
    if with_secrets:
        copy = assignment.whole_copy()
    else:
        gate = Gate(assignment)
        copy, data = gate.released(public_copy(assignment, options)), gate.released(data)
    files |= {f"assignment/{assignment.name}/{name}": content for name, content in copy.items()} | data
    settings = BundleSettings(assignment.name, language, dict(options.limits), options.trust)
    return files | {
        SETTINGS_NAME: msgspec.json.encode(settings),
        "requirements.txt": "\n".join([*_requirements(assignment), ""]).encode(),
        **_templates("bootstrap.py"),
    }


def _requirements(assignment: Assignment) -> list[str]:
    """Return the packages that the grader needs to grade this assignment."""
    # With requirements of its own, student code does not run on the grader's libraries.
    extras = [] if assignment.settings.requirements else _extras_for(assignment)
    declared = (line.partition(";") for line in importlib.metadata.requires("grader") or ())
    return [
        name
        for name, _, marker in declared
        if not marker or any(f"'{extra}'" in marker.replace('"', "'") for extra in extras)
    ]


def _extras_for(assignment: Assignment) -> list[str]:
    """Return the grader's extras that student code or the checks may need."""
    code = [content for name, content in assignment.whole_copy().items() if name.endswith((".py", ".ipynb"))]
    is_needed = {
        "colab": assignment.prediction_task,
        "torch": assignment.takes_weights or any(b"import torch" in each for each in code),
    }
    return [extra for extra, needed in is_needed.items() if needed]


def _templates(*names: str) -> dict[str, bytes]:
    return {name: (TEMPLATES / name).read_bytes() for name in names}


def workflow_files(out: Path, kind: str, action: str, assignment: str) -> dict[str, bytes]:
    """Return a "class" or "student" workflow for GitHub, and what must lie beside it, by file name."""
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise InputError("Write --action as OWNER/REPO@REF, such as my-school/grader@main.")
    if "${{" in assignment:
        raise InputError("An assignment's name cannot hold a workflow expression.")
    content = (TEMPLATES / f"{kind}.yml").read_text("utf-8")
    content = content.replace("your-org/grader@main", action).replace("grader.whl", WHEEL_NAME)
    files = {out.name: content.replace(': ""', f": {json.dumps(assignment)}").encode()}
    if kind == "student":
        is_built_in = not assignment or assignment in (each.name for each in built_in())
        files[WHEEL_NAME] = wheel(with_built_ins=is_built_in)
    return files
