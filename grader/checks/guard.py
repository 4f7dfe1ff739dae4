"""Bounds the time and memory that the grader's own process spends on data that a student chose."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from grader.sandbox.guest import platforms
from grader.sandbox.guest.system import data_bytes

SPARE_BYTES = 2 << 30
_is_guarding = False


class TookTooLong(BaseException):
    """The time of `guarded` is up. It is no Exception, so a teacher's `except Exception` does not swallow it."""


@contextmanager
def guarded(seconds: float = 60) -> Iterator[None]:
    """Raise MemoryError or TookTooLong from within the block, once it takes too much memory or CPU time.

    Both limits apply to the whole process, so they are set only on Linux's main thread, where one submission at
    a time is graded.
    """
    global _is_guarding
    if not platforms.IS_LINUX or _is_guarding or threading.current_thread() is not threading.main_thread():
        yield
        return
    import resource

    memory_limits = soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    ceiling = data_bytes() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (ceiling if soft < 0 else min(soft, ceiling), hard))
    handler = signal.signal(signal.SIGVTALRM, _raise_took_too_long)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    _is_guarding = True
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        _is_guarding = False
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_DATA, memory_limits)


def _raise_took_too_long(*_: object) -> NoReturn:
    raise TookTooLong
