"""Grade assignments that were written for nbgrader or Otter, as they are.

1. `nbgrader/` and `otter/` read each of the teacher's notebooks into a Worksheet of tests. `assignment.py` makes a
   check of each test.
2. `scripts.py` works out, once for the class, how each case of a test is to run.
3. `matching.py` finds the teacher's cells in a student's notebook, so that each test gets its place there.
4. `notebook_run.py` runs that notebook once, with each test at its place. A test runs *outside*, in a second kernel
   called the tester (see `guest/`), unless it can only run *inside* the student's own.
5. `judging.py` scores each case, `runner.py` decides what may be shown, and `check.py` writes the result.
"""
