"""`grade export TARGET`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from grader.cli.grade import add_running_arguments, options_of
from grader.model.errors import InputError
from grader.model.messages import LANGUAGES, Translator
from grader.output.view import log_safe

if TYPE_CHECKING:
    from grader.output.export.gradebooks import Export

# What earlier exports may have left among the submissions, or in the assignment's folder.
GRADEBOOK_NAMES = ("canvas.csv", "moodle.csv", "feedback.zip", "export.csv", "term.csv", "feedback")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    targets = parser.add_subparsers(dest="target", required=True, metavar="TARGET")

    def target(name: str, what: str, default_out: str) -> argparse.ArgumentParser:
        own = targets.add_parser(name, help=what, description=what)
        own.add_argument("--out", "-o", type=Path, default=Path(default_out), help=f"default: {default_out}")
        own.add_argument("--lang", choices=LANGUAGES, default=argparse.SUPPRESS, help="of what students read")
        return own

    gradescope = target("gradescope", "an autograder zip for Gradescope", "gradescope.zip")
    classroom = target("classroom50", "an autograder folder for Classroom 50", "classroom50")
    classroom.add_argument(
        "--public-only", action="store_true", help="leave out the key and the hidden checks"
    )
    for own in (gradescope, classroom):
        own.add_argument("assignment", metavar="NAME|DIR")
        add_running_arguments(own)
        own.set_defaults(export=_bundle)
    workflow = target("workflow", "a GitHub Actions workflow", ".github/workflows/grade.yml")
    workflow.add_argument("kind", choices=("class", "student"), help="whose repository it is for")
    workflow.add_argument(
        "--action",
        default="your-org/grader@main",
        metavar="OWNER/REPO@REF",
        help="for a class: where your copy of the grader is",
    )
    workflow.add_argument("--assignment", default="", metavar="NAME|DIR")
    workflow.set_defaults(export=_workflow)
    canvas = target("canvas", "a CSV for Canvas to import", "canvas.csv")
    canvas.add_argument(
        "--gradebook", type=Path, metavar="FILE", help="Canvas's own export, to match students with"
    )
    canvas.add_argument("--column", metavar="TITLE", help="the assignment's title in Canvas")
    moodle = target("moodle", "Moodle's grading worksheet, filled in", "moodle.csv")
    feedback = target("moodle-feedback", "a zip of students' pages for Moodle to import", "feedback.zip")
    for own in (moodle, feedback):
        own.add_argument(
            "--worksheet", type=Path, required=True, metavar="FILE", help="as downloaded from Moodle"
        )
    plain = target("csv", "a CSV with the columns that you name", "export.csv")
    plain.add_argument("--columns", default="student,score", metavar="HEADING=FIELD,...")
    pages = target("nbgrader-feedback", "students' pages for `nbgrader release_feedback`", "feedback")
    for own in (canvas, moodle, feedback, plain, pages):
        own.add_argument("results", type=Path, metavar="DIR", help="the --out folder of a class run")
        own.add_argument("--assignment", metavar="NAME|DIR", help="for its translations")
        own.set_defaults(export=_gradebook)
    term = target("term", "a CSV of several assignments' scores, and their weighted total", "term.csv")
    term.add_argument(
        "parts",
        nargs="+",
        metavar="DIR=WEIGHT",
        help="a class run's --out folder, and what it is worth. Or one .toml file with the weights and rules",
    )
    term.set_defaults(export=_term)


def run(arguments: argparse.Namespace) -> int:
    arguments.export(arguments)
    print(f"Wrote {arguments.out}")
    return 0


def _bundle(arguments: argparse.Namespace) -> None:
    from grader.assignment.catalogue import find
    from grader.output.export import bundles

    assignment, options = find(arguments.assignment), options_of(arguments)
    if arguments.target == "gradescope":
        files = bundles.gradescope(assignment, options, arguments.lang)
    else:
        files = bundles.classroom50(assignment, options, arguments.lang, public_only=arguments.public_only)
    bundles.write_bundle(arguments.out, files)
    if assignment.settings.late and arguments.target == "classroom50":
        print("Classroom 50 marks late work itself, so [late] takes no points there.", file=sys.stderr)
    if assignment.prediction_task and bundles.KEY_PATHS.isdisjoint(files):
        print(
            "The bundle has no answer key, so the predictions' quality will not be graded there.",
            file=sys.stderr,
        )


def _workflow(arguments: argparse.Namespace) -> None:
    from grader.files.disk import write_files
    from grader.output.export.bundles import workflow_files

    files = workflow_files(arguments.out, arguments.kind, arguments.action, arguments.assignment)
    if arguments.out.exists() and arguments.out.read_bytes() != files[arguments.out.name]:
        raise InputError(
            f"{arguments.out} is there already, and may hold your own edits. Remove it, or pass --out."
        )
    write_files(arguments.out.parent, files)
    for name in files.keys() - {arguments.out.name}:
        print(f"Wrote {arguments.out.with_name(name)}")


def _gradebook(arguments: argparse.Namespace) -> None:
    from grader.assignment.catalogue import catalog_folders
    from grader.files.disk import write_files
    from grader.output.export import canvas, gradebooks, moodle, nbgrader
    from grader.output.export.current import current_grades, language_of

    own_files = (getattr(arguments, name, None) for name in ("out", "gradebook", "worksheet"))
    ignored = {*GRADEBOOK_NAMES, *(path.name for path in own_files if path)}
    grades = current_grades(arguments.results, ignored)
    if arguments.target == "nbgrader-feedback":
        files, export = nbgrader.feedback_files(grades, arguments.results, arguments.out)
        write_files(arguments.out, files)
        _report(export)
        return
    folders = catalog_folders(grades[0].result.assignment, arguments.assignment)
    translator = Translator(arguments.named_lang or language_of(arguments.results) or arguments.lang, folders)
    if arguments.target == "canvas":
        export = canvas.canvas_csv(grades, arguments.gradebook, arguments.column)
    elif arguments.target == "moodle":
        export = moodle.filled_worksheet(grades, arguments.worksheet, translator)
    elif arguments.target == "moodle-feedback":
        export = moodle.feedback_zip(grades, arguments.worksheet, arguments.results, translator)
    else:
        export = gradebooks.plain_csv(
            [grade.result for grade in grades], arguments.columns.split(","), translator
        )
    _write_grades(arguments.out, export)


def _term(arguments: argparse.Namespace) -> None:
    from grader.output.export.term import term_csv
    from grader.output.export.term_rules import Term

    own_files = {arguments.out.name, *(Path(each).name for each in arguments.parts if each.endswith(".toml"))}
    _write_grades(arguments.out, term_csv(Term.parse(arguments.parts), {*GRADEBOOK_NAMES, *own_files}))


def _write_grades(out: Path, export: "Export") -> None:
    from grader.files.disk import write_files

    write_files(out.parent, {out.name: export.content})
    _report(export)


def _report(export: "Export") -> None:
    print(f"Grades written: {export.graded}. Left without one: {len(export.left_out)}.")
    for line in (*export.left_out, *export.remarks):
        print(" ", log_safe(line.replace("\n", " ")))
