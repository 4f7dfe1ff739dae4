"""`grade verify NAME`: test that an assignment's checks accept right work and catch wrong work."""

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
    has_problems = False
    for finding in verify(assignment, options_of(arguments), arguments.seeds):
        print(
            "✗ Not so:" if finding.problems else "!" if finding.advice else "✓", finding.summary, flush=True
        )
        for remark in finding.remarks:
            print("    Note:", log_safe(remark))
        for problem in finding.problems:
            print("   ", log_safe(problem))
        if finding.advice:
            print(finding.advice)
        has_problems |= bool(finding.problems)
    return int(has_problems)
