"""The `grade` command: arguments in, one call, one renderer."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from grader.model.errors import GraderError
from grader.model.messages import LANGUAGES, Translator, language_of_locale
from grader.model.result import __version__
from grader.output.view import log_safe

OBJECTS_BETWEEN_COLLECTIONS = 100_000
OUTPUT_OPTIONS, WORKBOOK_SUFFIXES = ("out", "html", "junit"), (".xlsx", ".xls", ".ods")
COMMANDS = {
    "review": "finish a graded class by hand, in a local web app",
    "list": "show the built-in assignments",
    "new": "derive an assignment from a solution, or make a small one to start from",
    "handout": "generate the students' notebook from the reference solution",
    "verify": "show that an assignment's checks can be trusted",
    "export": "build a platform's autograder, a CI workflow or an LMS gradebook",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    # One thread each is quickest for arrays this small, and leaves forking safe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # By default the collector runs hundreds of times among the imports, and again at exit, to free next to nothing.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    name = arguments.pop(0) if arguments and arguments[0] in COMMANDS else "grade"
    parser = argparse.ArgumentParser(
        prog="grade" if name == "grade" else f"grade {name}",
        description=COMMANDS.get(name, "Grade a notebook, a CSV of predictions, or a whole class."),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if name == "grade":
        parser.epilog = "other commands:\n" + "\n".join(
            f"  grade {each:<9} {what}" for each, what in COMMANDS.items()
        )
        parser.add_argument("--version", action="version", version=f"grader {__version__}")
    command = import_module(f"grader.cli.{name}")
    command.add_arguments(parser)
    parser.add_argument(
        "--lang", choices=LANGUAGES, help="default: that of a results folder, or from the locale"
    )
    options = parser.parse_intermixed_args(arguments) if name == "grade" else parser.parse_args(arguments)
    options.named_lang, options.lang = options.lang, options.lang or language_of_locale()
    for path in filter(None, map(vars(options).get, OUTPUT_OPTIONS)):
        if path.suffix.lower() in WORKBOOK_SUFFIXES and not path.is_dir():
            return _refuse(
                f"{path} would not be a workbook. Choose another name: a spreadsheet opens a .csv."
            )
    try:
        status: int = command.run(options)
        sys.stdout.flush()
    except GraderError as error:
        return _refuse(Translator(options.lang)(error.message))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _refuse(f"{error.strerror}: {error.filename}" if error.filename else str(error))
    except KeyboardInterrupt:
        return 130
    return status


def _refuse(reason: str) -> int:
    print("grade:", log_safe(" ".join(reason.splitlines())), file=sys.stderr)
    return 2
