"""PyTorch takes seconds to import, here and in the fork server. Asked for early, the two do it side by side."""

import re
from contextlib import suppress
from importlib import import_module

from grader.assignment.folder import Assignment
from grader.grading.options import Options
from grader.sandbox.host.python import own_python

IMPORTS_TORCH = re.compile(rb"(?:import|from) torch\b")


def preload(assignment: Assignment, options: Options) -> None:
    """Call it before the checks are loaded, and only where code is sure to run.

    Example::

        preload(assignment, options)
        grader = Grader(assignment, options)
    """
    if options.python or options.csv_only or assignment.settings.requirements:
        return
    paths = {*assignment.folder.glob("*.py"), *assignment.folder.glob("reference.*")}
    # Whatever is wrong is reported when the checks, or a kernel, meet it.
    with suppress(Exception):
        if any(IMPORTS_TORCH.search(path.read_bytes()) for path in paths):
            from grader.sandbox.host.launcher import launcher

            launcher(own_python()).preload(["torch"])
            import_module("torch")
