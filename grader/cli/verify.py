"""`grade verify NAME`."""

import argparse
from dataclasses import replace
from pathlib import Path

from grader.cli.grade import add_running_arguments, options_of, positive
from grader.output.view import log_safe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("assignment", metavar="NAME|DIR")
    parser.add_argument("--reference", type=Path, metavar="FILE|DIR", help="default: the assignment's own")
    parser.add_argument(
        "--seeds", type=positive, default=20, metavar="N", help="how many to try (default: 20)"
    )
    add_running_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment.catalogue import find
    from grader.authoring.verify import verify

    assignment = replace(find(arguments.assignment), other_reference=arguments.reference)
    problems: list[str] = []
    for finding in verify(assignment, options_of(arguments), arguments.seeds):
        print("✗ Not so:" if finding.problems else "✓", finding.summary, flush=True)
        for remark in finding.remarks:
            print("    Note:", log_safe(remark))
        for problem in finding.problems:
            print("   ", log_safe(problem))
        problems += finding.problems
    if any("still gets full marks" in problem for problem in problems):
        print(
            "Make the check stronger or, if the line means the same, list it under `equivalent` in mistakes.toml."
        )
    return int(bool(problems))
