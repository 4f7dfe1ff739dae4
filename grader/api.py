"""Grade from Python. docs/python.md has examples."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar, overload

from grader.assignment.declare import Check, CheckFunction, declare_check
from grader.model.result import Result

if TYPE_CHECKING:
    from grader.classroom.results import ClassResult

T = TypeVar("T")
AnyPath = str | os.PathLike[str]


def grade(
    *files: AnyPath,
    assignment: str | Path | None = None,
    data: AnyPath | None = None,
    limits: Mapping[str, float] | None = None,
    trust: bool = False,
    full: bool = False,
) -> Result:
    """Grade a notebook, a CSV, or both. Raises GraderError where the command would print one line."""
    from grader.grading.request import Options, grade_paths

    options = Options(assignment, _path(data), limits or {}, trust, full)
    return outside_event_loop(lambda: grade_paths([Path(file) for file in files], options))[0]


def grade_class(
    source: AnyPath,
    out: AnyPath = "grades",
    *,
    assignment: str | Path | None = None,
    data: AnyPath | None = None,
    limits: Mapping[str, float] | None = None,
    trust: bool = False,
    full: bool = False,
    csv_only: bool = False,
    practice: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    manifest: AnyPath | None = None,
    attempt: Literal["last", "best"] = "last",
    roster: AnyPath | None = None,
    overrides: AnyPath | None = None,
    extensions: AnyPath | None = None,
    lang: str = "en",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> "ClassResult":
    """Grade a folder or a zip into `out`, as `grade FOLDER` does with the options of the same names."""
    from grader.classroom.gather import ClassOptions
    from grader.classroom.run import run_class
    from grader.grading.request import Options

    options = Options(assignment, _path(data), limits or {}, trust, full, csv_only)
    settings = ClassOptions(
        Path(out),
        jobs,
        scheduler,
        practice,
        _path(manifest),
        attempt,
        _path(roster),
        _path(overrides),
        _path(extensions),
    )
    return run_class(Path(source), options, settings, lang, progress)


def load_result(path: AnyPath) -> Result:
    from grader.classroom.store import read_result

    return read_result(Path(path))


@overload
def check(*, needs: str | Sequence[str], given: str = "") -> Callable[[CheckFunction], Check]: ...
@overload
def check(
    assignment: str | Path | None = None, *, data: AnyPath | None = None, lang: str | None = None
) -> None: ...
def check(
    assignment: str | Path | None = None,
    *,
    needs: str | Sequence[str] | None = None,
    given: str = "",
    data: AnyPath | None = None,
    lang: str | None = None,
) -> Callable[[CheckFunction], Check] | None:
    """In checks.py, `@check(needs="name")` declares a check. In a notebook, `check()` grades that notebook."""
    if needs is not None:
        return declare_check(needs, given)
    if callable(assignment):
        raise TypeError('say what the check judges: @check(needs="function_name")')
    from grader.self_check import check_open_notebook

    check_open_notebook(assignment, _path(data), lang)
    return None


def outside_event_loop(work: Callable[[], T]) -> T:
    """Kernels are driven by an event loop of their own, which cannot run inside Jupyter's."""
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(work).result()
    return work()


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
