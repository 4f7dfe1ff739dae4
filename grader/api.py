"""Grade from Python. docs/python.md has more examples."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from grader.checks.definitions.declare import CheckFunction, Declared, declare
from grader.model.result import Result

if TYPE_CHECKING:
    from grader.classroom.class_result import ClassResult

AnyPath = str | os.PathLike[str]


def grade(
    *files: AnyPath,
    assignment: str | Path | None = None,
    data: AnyPath | None = None,
    python: AnyPath | None = None,
    limits: Mapping[str, float] | None = None,
    trust: bool = False,
    full: bool = False,
) -> Result:
    """Grade one student: a notebook with its modules, a CSV, or a folder. Bad input raises GraderError.

    Example::

        result = grader.grade("hw.ipynb", "helpers.py", assignment="homework3")
    """
    from grader.classroom.one_student import grade_one
    from grader.grading.options import Options

    options = Options(
        assignment=assignment,
        data=_path(data),
        python=_path(python),
        limits=limits or {},
        trust=trust,
        full=full,
    )
    return grade_one([Path(file) for file in files], options)[0]


def grade_class(
    source: AnyPath,
    out: AnyPath = "grades",
    *,
    assignment: str | Path | None = None,
    data: AnyPath | None = None,
    python: AnyPath | None = None,
    limits: Mapping[str, float] | None = None,
    trust: bool = False,
    full: bool = False,
    csv_only: bool = False,
    practice: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    manifest: AnyPath | None = None,
    attempt: Literal["last", "best"] | None = None,
    roster: AnyPath | None = None,
    overrides: AnyPath | None = None,
    extensions: AnyPath | None = None,
    matches: AnyPath | None = None,
    leaderboard: Literal["open", "closed"] | None = None,
    earlier: Sequence[AnyPath] = (),
    forget: Sequence[str] = (),
    confirm: bool = False,
    accept_sheets: bool = False,
    lang: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> "ClassResult":
    """Grade a folder or a zip into `out`, as `grade FOLDER` does with the options of the same names.

    Example::

        gradebook = grader.grade_class("submissions", "grades", assignment="homework3").to_dataframe()
    """
    from grader.classroom.options import ClassOptions
    from grader.classroom.run import run_class
    from grader.output.class_files import ClassFiles

    options = ClassOptions(
        assignment=assignment,
        data=_path(data),
        python=_path(python),
        limits=limits or {},
        trust=trust,
        full=full,
        csv_only=csv_only,
        out=Path(out),
        jobs=jobs,
        scheduler=scheduler,
        practice=practice,
        manifest=_path(manifest),
        attempt=attempt,
        roster=_path(roster),
        overrides=_path(overrides),
        extensions=_path(extensions),
        matches=_path(matches),
        leaderboard=leaderboard,
        earlier=list(map(Path, earlier)),
        forget=forget,
        confirm=confirm,
        accept_sheets=accept_sheets,
        lang=lang,
    )
    return run_class(Path(source), options, ClassFiles("en"), progress)


def load_result(path: AnyPath) -> Result:
    """Read a result that a class run stored, or that `--json` printed.

    Example::

        print(grader.load_result("grades/results/ivanov.json").score)
    """
    from grader.classroom.store import read_result

    return read_result(Path(path))


@overload
def check(
    *,
    needs: str | Sequence[str] = ...,
    points: float | None = ...,
    hidden: bool = ...,
    file: str = ...,
    working: Mapping[str, Callable[..., Any]] | Sequence[str] = ...,
    given: str = ...,
    forbidden: str | Sequence[str] = ...,
) -> Callable[[CheckFunction], Declared]: ...
@overload
def check(
    assignment: str | Path | None = ..., *, data: AnyPath | None = ..., lang: str | None = ...
) -> None: ...
def check(
    assignment: str | Path | None = None,
    *,
    needs: str | Sequence[str] = (),
    points: float | None = None,
    hidden: bool = False,
    file: str = "",
    working: Mapping[str, Callable[..., Any]] | Sequence[str] = (),
    given: str = "",
    forbidden: str | Sequence[str] = (),
    data: AnyPath | None = None,
    lang: str | None = None,
) -> Callable[[CheckFunction], Declared] | None:
    """In checks.py, `@check(...)` declares a check. In a notebook, `check()` grades that notebook.

    `needs` names the function, variable or "Class.method" that is judged, and `file` says where it is. `working`
    lends the student working helpers. `given` is source to run first. `forbidden` lists libraries that the answer
    may not come from. docs/checks.md has the rest.

    Example::

        @check(needs="softmax", points=2)
        def softmax(student, reference, rng):
            scores = rng.normal(size=(2, 4))
            expect_same(student.softmax(scores), reference.softmax(scores))
    """
    if needs or file or points is not None or hidden or working or given or forbidden:
        return declare(needs, file, given, working, points, hidden, forbidden)
    if callable(assignment):
        raise TypeError('say what the check judges: @check(needs="function_name")')
    from grader.self_check import check_open_notebook

    check_open_notebook(assignment, _path(data), lang)
    return None


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
