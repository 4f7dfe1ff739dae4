"""Grade on a Dask cluster. Workers share no files with us, so the assignment and its data are sent."""

import atexit
import pickle
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from grader.assignment.catalogue import find
from grader.classroom.pools import Pool
from grader.files.disk import write_files
from grader.grading.grader import Grader
from grader.model.errors import SystemFault
from grader.model.messages import text
from grader.model.result import Result, note
from grader.model.submission import Submission
from grader.sandbox.guest.system import remove_tree

CONNECT_SECONDS = 15


@contextmanager
def cluster_pool(grader: Grader, address: str) -> Iterator[Pool]:
    """Connect to the Dask scheduler at `address`, and send the assignment to it once."""
    try:
        from distributed import Client
    except ImportError:
        raise SystemFault("--scheduler needs Dask. Install the grader with its [cluster] extra.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SystemFault(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        assignment = grader.assignment
        files = (assignment.whole_copy(), assignment.data_copy(with_key=True))
        # A task, unlike scattered data, is computed again when the worker that held it dies.
        packed = client.submit(
            bytes, pickle.dumps((assignment.name, *files, grader.options, grader.runs_code))
        )
        executor = client.get_executor(pure=False)
        yield Pool(
            lambda submission, scored: executor.submit(
                _advance_on_worker, submission, scored, grader.fingerprint, grader.versions, packed
            ),
            lambda: max(1, sum(client.nthreads().values())),
        )


_graders: dict[str, Grader] = {}
_unpacking = threading.Lock()


def _advance_on_worker(
    submission: Submission, scored: Result | None, fingerprint: str, versions: dict[str, str], packed: Any
) -> Result:
    """Run `Grader.advance` on a worker, and flag the result if the worker has other versions of packages."""
    with _unpacking:
        if fingerprint not in _graders:
            _graders[fingerprint] = _unpacked(packed)
    result = _graders[fingerprint].advance(submission, scored).changed(fingerprint=fingerprint)
    differing = sorted({name for name, _ in versions.items() ^ result.versions.items()} - {"python"})
    if scored or not differing:
        return result
    message = text(
        "It was graded on a worker with other versions of: {packages}.", packages=", ".join(differing)
    )
    return result.changed(flags=[*result.flags, note("versions_differ", message)])


def _unpacked(packed: bytes) -> Grader:
    """Write the assignment and its data into a temporary folder on the worker, and return a grader for them."""
    # The pickle comes from the teacher's own client, which can run any code on this worker in any case.
    name, own_files, data, options, has_code = pickle.loads(packed)
    root = Path(tempfile.mkdtemp(prefix="grader-assignment-")).resolve()
    atexit.register(remove_tree, root)
    write_files(root / "assignment" / name, own_files)
    write_files(root / "data", data)
    options = replace(options, data=root / "data" if data else None)
    return Grader(find(root / "assignment" / name), options, has_code=has_code)
