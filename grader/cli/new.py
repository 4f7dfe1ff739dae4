"""`grade new NAME`."""

import argparse
import shlex
from pathlib import Path

from grader.model.errors import InputError

STARTER = Path(__file__).parent.parent / "authoring" / "starter"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="NAME", help="the folder to make")


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment.folder import BUILT_IN, Assignment
    from grader.authoring.solution import Solution
    from grader.formats.files import write_files

    folder: Path = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Choose another name.")
    if str(folder).isidentifier() and (BUILT_IN / folder).is_dir():
        raise InputError(f"{folder} is the name of a built-in assignment. Choose another name.")
    write_files(folder, {path.name: path.read_bytes() for path in STARTER.iterdir() if path.is_file()})
    solution = Solution(Assignment(folder.resolve()))
    samples = {
        f"wrong_{each.id}.ipynb": solution.replaced(each.old, each.new).files[solution.main]
        for each in solution.expectations().mistakes
    }
    write_files(folder / "submissions", {"right.ipynb": solution.submission.files[solution.main], **samples})
    name = shlex.quote(str(folder))
    print(f"Made {folder}. Next:\n  grade verify {name}\n  grade {name}/submissions --assignment {name}")
    return 0
