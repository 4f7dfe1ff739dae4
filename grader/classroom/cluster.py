"""Grade on a Dask cluster. Workers share no files with us, so the assignment and its data are sent."""

import atexit
import pickle
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from grader.assignment.load import Assignment
from grader.authoring.handout import assignment_files
from grader.classroom.pools import Pool
from grader.formats.files import write_files
from grader.grading.job import Submission, Terms
from grader.grading.submission import grade_whatever_happens
from grader.model.errors import SystemFault
from grader.model.messages import text
from grader.model.result import Result, note
from grader.sandbox.guest.folders import remove_tree

CONNECT_SECONDS = 15


@contextmanager
def cluster_pool(terms: Terms, address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise SystemFault("--scheduler needs Dask. Install the grader with its [cluster] extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SystemFault(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        files = assignment_files(terms.assignment, with_hidden=True)
        fields = {
            "data": terms.data,
            "limits": terms.limits,
            "trust": terms.trust,
            "full": terms.full,
            "run_code": terms.run_code,
        }
        # A task, unlike scattered data, is computed again when the worker that held it dies.
        packed = client.submit(bytes, pickle.dumps((terms.assignment.name, files, fields, terms.versions)))
        executor = client.get_executor(pure=False)
        yield Pool(
            lambda submission: executor.submit(_grade_on_worker, submission, terms.fingerprint, packed),
            lambda: max(1, sum(client.nthreads().values())),
        )


_unpacked: dict[str, tuple[Terms, dict[str, str]]] = {}
_unpacking = threading.Lock()


def _grade_on_worker(submission: Submission, fingerprint: str, packed: Any) -> Result:
    with _unpacking:
        if fingerprint not in _unpacked:
            # From the teacher's own client, which can run any code on this worker in any case.
            name, files, fields, versions = pickle.loads(packed)
            root = Path(tempfile.mkdtemp(prefix="grader-assignment-"))
            atexit.register(remove_tree, root)
            write_files(root / name, files)
            _unpacked[fingerprint] = Terms(Assignment(root / name), **fields), versions
    terms, clients_versions = _unpacked[fingerprint]
    result = grade_whatever_happens(submission, terms)
    if differing := sorted(
        name for name, _ in clients_versions.items() ^ result.versions.items() if name != "python"
    ):
        message = text(
            "It was graded on a worker with other versions of: {packages}.",
            packages=", ".join(dict.fromkeys(differing)),
        )
        result.flags.append(note("versions_differ", message))
    result.fingerprint = fingerprint
    return result
