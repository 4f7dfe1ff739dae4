"""Run the grader in worker processes or threads. `cluster` makes the same kind of pool on Dask."""

import gc
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module

from grader.grading.grader import Grader
from grader.model.result import Result
from grader.model.submission import Submission
from grader.sandbox.guest import platforms
from grader.sandbox.host.launcher import launcher


@dataclass(frozen=True)
class Pool:
    # Takes the arguments of `Grader.advance`.
    submit: Callable[..., "Future[Result]"]
    # How many submissions it can work on at once.
    width: Callable[[], int]


@contextmanager
def local_pool(grader: Grader, jobs: int) -> Iterator[Pool]:
    """Open a pool of forked workers or, where forking is not safe, of threads."""
    if grader.runs_code:
        launcher(grader.python)
        # Imported once here, and shared by every forked worker.
        import_module("grader.sandbox.host.sandbox")
    # Forking is not safe beside other threads, as in a Jupyter kernel.
    if not platforms.CAN_FORK or threading.active_count() > 1:
        threads = ThreadPoolExecutor(jobs)
        try:
            yield Pool(lambda *task: threads.submit(grader.advance, *task), lambda: jobs)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return
    # Otherwise the collector touches, and so copies, every page that the workers share with us.
    gc.freeze()
    others = set(multiprocessing.active_children())
    workers = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (grader,))
    try:
        yield Pool(lambda *task: workers.submit(_advance_in_worker, *task), lambda: jobs)
    except BaseException:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise
    finally:
        workers.shutdown(cancel_futures=True)
        gc.unfreeze()


_worker_grader: Grader


def _start_worker(grader: Grader) -> None:
    """Set up a forked worker, which ignores Ctrl+C and dies with its parent."""
    from grader.sandbox.guest.confine import die_with_parent

    global _worker_grader
    _worker_grader = grader
    # Workers end without running `atexit`.
    multiprocessing.util.Finalize(None, grader.close, exitpriority=0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()
    parent = multiprocessing.parent_process()
    if parent and os.getppid() != parent.pid:
        os._exit(1)


def _advance_in_worker(submission: Submission, scored: Result | None) -> Result:
    result = _worker_grader.advance(submission, scored)
    # Reference cycles that the submission left behind may hold large values.
    gc.collect(1)
    return result
