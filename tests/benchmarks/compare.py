"""Measure the grader beside its peers, and print a Markdown table: python -m tests.benchmarks.compare WORK [ROW ...]"""

import argparse
import sys
import traceback
from pathlib import Path

from tests.benchmarks import generated_rows, real_rows
from tests.benchmarks.bench import HEADER, Bench

# Each with the option that it needs.
ROWS = {
    "light": (generated_rows.light, "work"),
    "one": (generated_rows.one, "work"),
    "linear_models": (real_rows.linear_models, "linear_models"),
    "courses": (real_rows.courses, "courses"),
    "pytorch": (generated_rows.pytorch, "work"),
    "game_of_thrones": (real_rows.game_of_thrones, "game_of_thrones"),
    "csv": (generated_rows.long_csv, "work"),
    "memory": (generated_rows.memory, "work"),
}


def absolute(name):
    return Path(name).absolute()


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", type=absolute, help="a folder for the peers and scratch files")
    add("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}. Default: all that have their files")
    add("--released", type=absolute, metavar="GRADE", help="the grade command of an earlier version")
    add("--linear-models", type=absolute, metavar="NOTEBOOKS")
    add("--courses", type=absolute, nargs=2, metavar=("TABLE.json", "COURSES"))
    add("--game-of-thrones", type=absolute, nargs=3, metavar=("TABLE.tsv", "NOTEBOOKS", "DATA"))
    add("--every", type=int, metavar="N", help="take every N-th real notebook. 1 takes all")
    add(
        "--scale", type=float, default=1, help="multiplies the size of each class and table that is made here"
    )
    add("--runs", type=int, default=3, help="how many times ours runs (default: 3)")
    options = parser.parse_intermixed_args()
    possible = [name for name, (_, needed) in ROWS.items() if getattr(options, needed)]
    if impossible := set(options.rows) - set(possible):
        parser.error(f"no such row, or its files were not given: {', '.join(sorted(impossible))}")
    options.rows = options.rows or possible
    return options


def main():
    """A row that fails does not cost the rest."""
    options, status = parsed_options(), 0
    print(HEADER, flush=True)
    for name in options.rows:
        try:
            with Bench(options) as bench:
                ROWS[name][0](bench)
        except Exception:
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
