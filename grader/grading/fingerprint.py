"""A hash of all that a verdict depends on. A class run regrades when it changes."""

import hashlib
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from grader.assignment.files import digest_of
from grader.assignment.folder import BUILT_IN, PACKAGE, Assignment
from grader.grading.options import Options
from grader.model.settings import Limits


def fingerprint(
    assignment: Assignment, options: Options, limits: Limits, versions: Mapping[str, str], runs_code: bool
) -> str:
    """Hash the assignment, the options and the grader. Faulty data raises InputError here, before any grading.

    The points in assignment.toml, the scale and the late rule are left out: they apply to stored results.
    """
    settings, task = assignment.settings, assignment.prediction_task
    reference = assignment.reference
    parts = (
        assignment.name,
        assignment.digests,
        [check.id for check in assignment.checks if check.result_without_work() is None],
        [check.id for check in assignment.checks if check.hidden],
        (settings.seed, settings.packages, settings.files),
        task
        and (
            msgspec.structs.replace(task.settings, scale=[], zero_at_chance=False),
            task.key and (_digests(task.key_files()) if assignment.takes_weights else task.key.digest),
        ),
        _digests(assignment.data_for_runs if runs_code else assignment.data.files),
        {role: digest_of(path) for role, path in assignment.data.shared.items()},
        _digests(assignment.given),
        reference and reference.digest,
        (limits, options.trust, options.full, runs_code, versions),
        _own_code(),
    )
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()


def _digests(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name: hashlib.sha256(content).digest() for name, content in sorted(files.items())}


@cache
def _own_code() -> str:
    """Hash the grader's source, since an install from a repository changes without its version changing."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(PACKAGE):
        inner[:] = sorted(name for name in inner if name != "__pycache__" and Path(folder, name) != BUILT_IN)
        for name in sorted(names):
            if name.endswith(".py"):
                digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()
