"""Lend idle cores to a long parameter search of scikit-learn's, where that changes no result.

Forked helpers do some of the fits ahead of time. A helper's answer is used only if its fit ran nothing but
library code, drew no unseeded random number and did not fail. The kernel does every other fit, in the usual order.
"""

from __future__ import annotations

import contextlib
import inspect
import io
import itertools
import os
import pickle
import random
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from typing import Any, BinaryIO, NoReturn

from grader.sandbox.guest.channel import MEGABYTE
from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.usage import data_bytes, idle_seconds

# A search runs alone for this long, and then in rounds. The idle cores are counted anew for each.
ALONE_SECONDS, ROUND_SECONDS = 0.5, 5
MOST_FITS_IN_A_ROUND = 2000
# Together, helpers take at most this share of the limits on memory and on processes.
SHARE_OF_LIMITS = 0.25
LIBRARIES = ("sklearn", "numpy", "pandas", "scipy", "builtins", "copyreg", "collections", "functools")
ENTROPY = "numpy.random.bit_generator"
# A function, its arguments and its keywords, as joblib takes them.
Fit = tuple[Any, tuple[Any, ...], dict[str, Any]]


def lend_cores(cores: int, limits: dict[str, float]) -> None:
    """`cores` is how many this run may use in all."""
    most_helpers = min(cores - 1, int(limits["processes"] * SHARE_OF_LIMITS))
    spare_bytes = int(limits["memory_mb"] * MEGABYTE * SHARE_OF_LIMITS)

    def patch(search: Any) -> None:
        class Parallel(search.Parallel):  # type: ignore[misc]
            def __call__(self, fits: Iterable[Fit]) -> Any:
                if sys.modules["joblib"].effective_n_jobs(self.n_jobs) > 1:
                    return super().__call__(fits)
                with contextlib.closing(_with_help(iter(fits), most_helpers, spare_bytes)) as helped:
                    return super().__call__(helped)

        search.Parallel = Parallel

    if sys.platform == "linux" and most_helpers > 0:
        when_imported("sklearn.model_selection._search", patch)


def _with_help(fits: Iterator[Fit], most_helpers: int, spare_bytes: int) -> Generator[Fit]:
    """joblib does each fit before it asks for the next. One that a helper has done only returns its answer."""
    started, idle, unseeded, count = time.monotonic(), idle_seconds(), _random_state(), 0
    for fit in fits:
        yield fit
        count += 1
        if (seconds := time.monotonic() - started) < ALONE_SECONDS:
            continue
        helpers = min(most_helpers, round((idle_seconds() - idle) / seconds))
        if helpers > 0 and _random_state() == unseeded and _can_fork_within(spare_bytes):
            size = min((helpers + 1) * max(1, int(count * ROUND_SECONDS / seconds)), MOST_FITS_IN_A_ROUND)
            yield from _round(list(itertools.islice(fits, size)), helpers, spare_bytes // helpers)
        started, idle, unseeded, count = time.monotonic(), idle_seconds(), _random_state(), 0


def _round(fits: list[Fit], helpers: int, spare_bytes: int) -> Iterator[Fit]:
    """The kernel and the helpers take turns, so neighbouring fits, which take about as long, run side by side."""
    pipes: dict[int, BinaryIO] = {}
    pids = []
    try:
        if _is_library_code([fit[1:] for fit in fits]):
            most_bytes = data_bytes() + spare_bytes
            with contextlib.suppress(OSError):
                for turn in range(1, min(helpers + 1, len(fits))):
                    reading, writing = os.pipe()
                    pipes[turn] = os.fdopen(reading, "rb")
                    with os.fdopen(writing, "wb") as answers:
                        pids.append(os.fork())
                        if not pids[-1]:
                            _help(fits[turn :: helpers + 1], answers, pipes.values(), most_bytes)
        for number, fit in enumerate(fits):
            yield _as_helped(pipes.get(number % (helpers + 1))) or fit
    finally:
        for pipe in pipes.values():
            pipe.close()
        for pid in pids:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _help(fits: list[Fit], answers: BinaryIO, inherited: Iterable[BinaryIO], most_bytes: int) -> NoReturn:
    try:
        import resource

        for pipe in inherited:
            pipe.close()
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
        unseeded, draws = _random_state(), list[int]()

        def note_draw(bits: int) -> int:
            draws.append(bits)
            return 0

        vars(sys.modules[ENTROPY])["randbits"] = note_draw
        for wrapped, args, kwargs in fits:
            # Otherwise scikit-learn would turn an error, which may be for want of memory, into a score of NaN.
            answer = wrapped.function(*args, **{**kwargs, "error_score": "raise"})
            if _random_state() != unseeded:
                break
            pickle.dump((answer, draws), answers)
            answers.flush()
            draws.clear()
    finally:
        os._exit(0)


def _as_helped(pipe: BinaryIO | None) -> Fit | None:
    """A helper's next answer. None if it is the kernel's turn, or the helper has given up."""
    if pipe is None:
        return None
    try:
        answer, draws = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None
    # Even `RandomState(0)` draws entropy, which it throws away. What is drawn later must not depend on who did that.
    for bits in draws:
        sys.modules[ENTROPY].randbits(bits)
    fit: Fit = sys.modules["sklearn.utils.parallel"].delayed(dict)(answer)
    return fit


def _random_state() -> object:
    """Of the generators that an estimator uses when it has no seed."""
    _, key, *position = sys.modules["numpy.random"].get_state()
    return key.tobytes(), position, random.getstate()


def _can_fork_within(spare_bytes: int) -> bool:
    """A fork would lose other threads, and the memory that it shares counts against the limit once more."""
    import resource

    # A check's copy of the kernel may not read its own entry in /proc, and gets no helpers.
    with contextlib.suppress(OSError):
        has_one_thread = len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
        return has_one_thread and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 < spare_bytes
    return False


class _LibraryPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        owner = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
        if (owner.__module__ or "builtins").partition(".")[0] not in LIBRARIES:
            raise pickle.PicklingError
        return NotImplemented


def _is_library_code(value: Any) -> bool:
    """A student's own estimator or scorer may change their variables. Pickling is only a way to visit every part."""
    try:
        _LibraryPickler(io.BytesIO(), 5, buffer_callback=lambda buffer: False).dump(value)
    except Exception:
        return False
    return True
