"""`grade review GRADES`."""

import argparse
import signal
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from grader.model.messages import Translator
from grader.output.view import log_safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("grades"),
        metavar="GRADES",
        help="the --out folder of a class run (default: grades)",
    )
    parser.add_argument(
        "--assignment", metavar="NAME|DIR", help="where it is now, if it has moved since the run"
    )
    parser.add_argument("--port", type=port, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    parser.add_argument(
        "--trust",
        action="store_true",
        help="run notebooks for their outputs even where they cannot be confined",
    )


def port(typed: str) -> int:
    if not 0 <= int(typed) < 1 << 16:
        raise ValueError(typed)
    return int(typed)


def run(arguments: argparse.Namespace) -> int:
    from grader.review.web.app import serving

    _ = Translator(arguments.lang)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(
        arguments.folder,
        assignment=arguments.assignment,
        port=arguments.port,
        language=arguments.lang,
        trust=arguments.trust,
    ) as (link, context):
        print(
            _("Open {link}", link=link),
            _("Every decision is saved at once. Press Ctrl+C to stop."),
            sep="\n",
            flush=True,
        )
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        with suppress(KeyboardInterrupt):
            # On Windows, a wait with no end does not notice Ctrl+C.
            while not threading.Event().wait(1):
                pass
    print(log_safe(_(context.updater.status)))
    return 0
