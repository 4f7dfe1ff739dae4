"""Tell whoever runs a check that it asked for a gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[set[str]] = ContextVar("gradients asked for")


@contextmanager
def gradients_asked_for() -> Iterator[set[str]]:
    """Collects the names of the student's functions that `expect_gradient` judges within it."""
    token = _asked.set(set())
    try:
        yield _asked.get()
    finally:
        _asked.reset(token)


def note_gradient(name: str) -> None:
    _asked.get(set()).add(name)
