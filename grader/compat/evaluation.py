"""Run a teacher's config or test files in a sandbox, and keep the outcome in the user's cache."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from grader.model.errors import AssignmentError
from grader.model.settings import Limits
from grader.sandbox.host import protection
from grader.sandbox.host.environments import cache_folder
from grader.sandbox.host.protocol import KernelLost, SandboxSpec
from grader.sandbox.host.python import Python


def evaluated(what: str, request: dict[str, Any], files: Mapping[str, bytes], python: Python) -> Any:
    """Return what `guest.teacher_files` makes of `request`, in a folder with `files`. `what` names it in errors."""
    own_code = (Path(__file__).with_name("guest") / "teacher_files.py").read_bytes()
    digests = {path: hashlib.sha256(content).digest() for path, content in files.items()}
    # Installing or removing any package changes its folder's time.
    installed = [Path(each).stat().st_mtime_ns for each in python.packages if Path(each).is_dir()]
    key = hashlib.sha256(repr((request, digests, python.executable, installed, own_code)).encode())
    saved = cache_folder() / "evaluated" / key.hexdigest()
    with suppress(OSError, ValueError):
        return json.loads(saved.read_bytes())
    from grader.sandbox.host.kernel import Kernel

    # These files are the teacher's own, so they also run where nothing can be confined.
    trust = bool(protection.obstacle()) and not protection.fallback_user()
    spec = SandboxSpec(python, Limits(), seed=0, trust=trust, given=files)
    with closing(Kernel(spec, {})) as kernel:
        try:
            deadlines = {"statement_seconds": spec.limits.statement_seconds}
            reply = kernel.request({"do": "run_teachers_files", **request}, deadlines)
        except KernelLost as lost:
            raise AssignmentError(f"{what}: it was stopped, as {lost.why}.") from None
    if reply.error:
        raise AssignmentError(f"{what}: {reply.error.kind}: {reply.error.message}")
    with suppress(OSError):
        # It may hold hidden tests.
        saved.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved.write_text(reply.value, "utf-8")
    return json.loads(reply.value)
