"""`grade handout NAME`."""

import argparse
from pathlib import Path

from grader.model.errors import InputError
from grader.model.messages import Translator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="NAME|DIR")
    parser.add_argument(
        "--out", type=Path, default=Path("handout"), help="a folder (default: handout), or one .ipynb"
    )
    parser.add_argument("--reference", type=Path, metavar="FILE", help="default: the assignment's own")


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment import load
    from grader.authoring.handout import assignment_files, make_handout
    from grader.authoring.reference import Reference, reference_path
    from grader.formats.files import write_files

    assignment, out = load.find(arguments.assignment), arguments.out
    source = arguments.reference or reference_path(assignment)
    if assignment.is_built_in and not (arguments.reference or source.is_file()):
        shipped = "handout.ipynb" if arguments.lang == "en" else f"handout.{arguments.lang}.ipynb"
        notebook = (assignment.folder / shipped).read_bytes()
    else:
        notebook = make_handout(
            assignment, Reference(assignment, source), Translator(arguments.lang, [assignment.folder])
        )
    path = out if out.suffix == ".ipynb" else out / f"{assignment.name}.ipynb"
    checks = None if assignment.is_built_in or path is out else out / assignment.name
    if path.resolve() == source.resolve() or (checks and checks.resolve() == assignment.folder):
        raise InputError("That --out would put the handout over the assignment itself. Choose another.")
    write_files(path.parent, {path.name: notebook})
    print(f"Wrote {path}")
    if checks:
        write_files(checks, assignment_files(assignment, with_hidden=False))
        print(
            f"Wrote {checks}, the public checks. The self-check cell needs this folder beside the notebook."
        )
    return 0
