"""Render a page's markup in another process, which is stopped if a cell takes too much time or memory."""

import multiprocessing
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

import psutil

from grader.review.web.markup import SafeHtml

# Seconds are the renderer's processor time, so a busy machine shows the same pages. Characters leave out pictures.
CELL_SECONDS, PAGE_SECONDS = 1.0, 3.0
CELL_CHARACTERS, PAGE_CHARACTERS = 500_000, 5_000_000
MOST_MEMORY_BYTES = 500 << 20
POLL_SECONDS = 0.01


class PageBudget:
    """What the cells of one page may still spend. Use one page at a time."""

    def __init__(self) -> None:
        self._seconds, self._characters = PAGE_SECONDS, PAGE_CHARACTERS

    def render(self, function: Callable[..., SafeHtml], *arguments: object) -> SafeHtml | None:
        """Return what a function of `markup` makes of the arguments, or None if that is over a limit."""
        if self._seconds <= 0:
            return None
        process, connection = _renderer()
        seconds = min(CELL_SECONDS, self._seconds)
        with suppress(EOFError, OSError, psutil.Error):
            start = process.cpu_times().user
            connection.send((function, arguments, min(CELL_CHARACTERS, self._characters)))
            while (
                process.cpu_times().user - start < seconds and process.memory_info().rss < MOST_MEMORY_BYTES
            ):
                if connection.poll(POLL_SECONDS):
                    reply: tuple[SafeHtml | None, float] = connection.recv()
                    safe, spent = reply
                    self._seconds -= spent
                    self._characters -= len(safe.html) - safe.picture_size if safe else 0
                    return safe
        with suppress(psutil.NoSuchProcess):
            process.kill()
        _renderer.cache_clear()
        self._seconds -= seconds
        return None


@cache
def _renderer() -> tuple[psutil.Process, Connection]:
    """Start the process, and wait until it is ready."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=[theirs], daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    return psutil.Process(process.pid), ours


def _serve(connection: Connection) -> None:
    # Ctrl+C is for the app. This process ends when the app's end of the pipe closes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    connection.send("ready")
    with suppress(EOFError, OSError):
        while True:
            function, arguments, most_characters = connection.recv()
            start = time.process_time()
            safe = function(*arguments)
            fits = len(safe.html) - safe.picture_size <= most_characters
            connection.send((safe if fits else None, time.process_time() - start))
