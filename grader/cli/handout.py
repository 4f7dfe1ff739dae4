"""`grade handout NAME`: write the files that students get."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cli.grade import add_running_arguments, options_of
from grader.model.errors import InputError
from grader.model.messages import Translator

if TYPE_CHECKING:
    from grader.assignment.folder import Assignment
    from grader.assignment.formats import FormatAuthoring

ONE_FILE_SUFFIXES = (".ipynb", ".json")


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
    from grader.authoring.public_copy import encode_recording, public_copy, record
    from grader.authoring.solution import solution_path

    out, source, options = arguments.out, solution_path(assignment), options_of(arguments)
    if out.suffix == ".json":
        files = {out.name: encode_recording(record(replace(assignment, other_reference=source), options))}
    else:
        files = _blank_files(assignment, source, arguments.lang)
    if out.suffix not in ONE_FILE_SUFFIXES:
        files = assignment.given | files
        if not assignment.is_built_in:
            files |= {
                f"{assignment.name}/{name}": each for name, each in public_copy(assignment, options).items()
            }
    protected = {source.resolve(), assignment.folder / "assignment.toml", assignment.folder / "given"}
    _write(out, files, protected)


def _write_release(
    assignment: "Assignment", authoring: "FormatAuthoring", arguments: argparse.Namespace
) -> None:
    """Write what nbgrader or Otter would release."""
    from grader.grading.grader import Grader

    files = authoring.handout(Grader(assignment, options_of(arguments)).spec)
    if arguments.reference or arguments.out.suffix == ".json":
        raise InputError("An nbgrader or Otter assignment holds its own solution, and has no recorded cases.")
    _write(arguments.out, files, {path.resolve() for path in assignment.check_files.values()})
    for path in authoring.withheld_modules():
        print(f"Left out, as students write it and it has no solution marker: {path}.")


def _write(out: Path, files: dict[str, bytes], protected: set[Path]) -> None:
    """Write the files to the folder or the one file `out`.

    Refuse to write over, or into, a `protected` path.
    """
    from grader.files.disk import write_files

    if out.suffix in ONE_FILE_SUFFIXES:
        if len(files) > 1:
            raise InputError("This handout has several files, so --out must be a folder.")
        out, files = out.parent, {out.name: files.popitem()[1]}
    targets = ((out / name).resolve() for name in files)
    if any(not protected.isdisjoint([target, *target.parents]) for target in targets):
        raise InputError("That --out would put the handout over the assignment itself. Choose another.")
    write_files(out, files)
    for name in sorted({name.partition("/")[0] for name in files}):
        is_checks = f"{name}/assignment.toml" in files
        print(
            f"Wrote {out / name}"
            + (", the public checks. Students need this folder to check their work." if is_checks else "")
        )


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
    for path in sorted(solution.submission.files.keys() - files.keys() - assignment.given.keys()):
        print(f"Left out, as it has no solution marker: {path}. If students need it, put it in given/.")
    return files
