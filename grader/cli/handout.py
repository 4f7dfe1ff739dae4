"""`grade handout NAME`: write the files that students get."""

import argparse
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cli.grade import add_running_arguments, options_of
from grader.model.errors import InputError
from grader.model.messages import Translator
from grader.output.view import log_safe

if TYPE_CHECKING:
    from grader.assignment.folder import Assignment
    from grader.assignment.formats import FormatAuthoring

ONE_FILE_SUFFIXES = (".ipynb", ".json")
MOST_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="NAME|DIR")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("handout"),
        help="a folder (default: handout), one .ipynb, or a .json for the recorded cases alone",
    )
    parser.add_argument("--reference", type=Path, metavar="FILE|DIR", help="default: the assignment's own")
    add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment.catalogue import find

    assignment = replace(find(arguments.assignment), other_reference=arguments.reference)
    if authoring := assignment.format_authoring:
        _write_release(assignment, authoring, arguments)
    else:
        _write_handout(assignment, arguments)
    return 0


def _write_handout(assignment: "Assignment", arguments: argparse.Namespace) -> None:
    """Write the reference without its solutions, the given files and the public checks."""
    from grader.assignment.files import grading_only
    from grader.authoring.own_wheel import WHEEL_NAME, wheel
    from grader.authoring.public_copy import encode_recording, public_copy, record
    from grader.authoring.solution import solution_path
    from grader.gate.gate import Gate

    out, source, options = arguments.out, solution_path(assignment), options_of(arguments)
    solved = replace(assignment, other_reference=source)
    gate = Gate(replace(solved if source.exists() else assignment, other_data=options.data))
    if out.suffix == ".json":
        files = gate.released({out.name: encode_recording(record(solved, options))})
    else:
        files = gate.released(_blank_files(assignment, source, arguments.lang))
    if out.suffix not in ONE_FILE_SUFFIXES:
        files |= gate.released({name: each for name, each in assignment.given.items() if name not in files})
        # The wheel holds no file of the teacher's, so the gate has nothing to look for in it.
        files[WHEEL_NAME] = wheel(with_built_ins=assignment.is_built_in)
        if not assignment.is_built_in:
            checks = gate.released(public_copy(assignment, options))
            files |= {f"{assignment.name}/{name}": each for name, each in checks.items()}
    protected = {source.resolve(), assignment.folder / "assignment.toml", assignment.folder / "given"}
    _write(out, files, protected)
    if kept := grading_only(assignment.folder):
        print(
            f"Left out, and used only in grading: {_listed(kept)}. If students need one, move it to given/."
        )


def _write_release(
    assignment: "Assignment", authoring: "FormatAuthoring", arguments: argparse.Namespace
) -> None:
    """Write what nbgrader or Otter would release."""
    from grader.assignment.files import files_under, name_in
    from grader.gate.gate import Gate
    from grader.grading.grader import Grader

    if arguments.reference or arguments.out.suffix == ".json":
        raise InputError("An nbgrader or Otter assignment holds its own solution, and has no recorded cases.")
    files = Gate(assignment).released(authoring.handout(Grader(assignment, options_of(arguments)).spec))
    _write(arguments.out, files, {path.resolve() for path in assignment.check_files.values()})
    beside = {
        name_in(assignment.folder, path) for path in files_under(assignment.folder, {arguments.out.resolve()})
    }
    if left_out := beside - files.keys():
        print(f"Left out: {_listed(left_out)}.")


def _write(out: Path, files: dict[str, bytes], protected: set[Path]) -> None:
    """Write the files to the folder or the one file `out`, and list them.

    Refuse to write over, or into, a `protected` path.
    """
    from grader.assignment.files import files_under, name_in
    from grader.files.disk import write_files

    is_one_file = out.suffix in ONE_FILE_SUFFIXES
    if is_one_file:
        if len(files) > 1:
            raise InputError("This handout has several files, so --out must be a folder.")
        out, files = out.parent, {out.name: files.popitem()[1]}
    targets = ((out / name).resolve() for name in files)
    if any(not protected.isdisjoint([target, *target.parents]) for target in targets):
        raise InputError("That --out would put the handout over the assignment itself. Choose another.")
    write_files(out, files)
    for name in _grouped(files):
        print(log_safe(f"Wrote {out / name}"))
    for folder in (Path(each).parent for each in files if each.endswith("/assignment.toml")):
        print(f"{out / folder} holds the public checks. Students need this folder to check their work.")
    if not is_one_file and (older := {name_in(out, path) for path in files_under(out)} - files.keys()):
        print(
            f"{out} also holds files that are no part of this handout, and were not checked: {_listed(older)}."
        )


def _grouped(paths: Iterable[str]) -> list[str]:
    """Return the paths in order, with one entry for each folder that has too many to list."""
    folders = defaultdict(list)
    for path in sorted(paths):
        folders[path.rpartition("/")[0]].append(path)
    return [
        name
        for folder, own in folders.items()
        for name in (own if len(own) <= MOST_LISTED or not folder else [f"{folder} ({len(own)} files)"])
    ]


def _listed(paths: Iterable[str]) -> str:
    names = _grouped(paths)
    more = [f"and {len(names) - MOST_LISTED} more"] if len(names) > MOST_LISTED else []
    return log_safe(", ".join([*names[:MOST_LISTED], *more]))


def _blank_files(assignment: "Assignment", source: Path, language: str) -> dict[str, bytes]:
    """Return the files that students fill in. An installed built-in assignment has them ready-made."""
    from grader.authoring.handout import make_handout
    from grader.authoring.solution import Solution

    if assignment.is_built_in and not (assignment.other_reference or source.exists()):
        shipped = "handout.ipynb" if language == "en" else f"handout.{language}.ipynb"
        return {f"{assignment.name}.ipynb": (assignment.folder / shipped).read_bytes()}
    solution = Solution(assignment)
    files = make_handout(assignment, solution, Translator(language, [assignment.folder]))
    if not source.is_dir():
        return {assignment.name + source.suffix: files[solution.main]}
    if unmarked := solution.submission.files.keys() - files.keys() - assignment.given.keys():
        print(
            f"Left out, as it has no solution marker: {_listed(unmarked)}. If students need one, put it in given/."
        )
    return files
