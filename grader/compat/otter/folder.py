"""Read an Otter assignment: a master, a released notebook with its tests, or an autograder zip."""

import io
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from grader.assignment.files import files_under, name_in
from grader.compat.folder import Suite, TeachersFolder, content_of, text_of
from grader.compat.otter import released
from grader.compat.otter.master import is_master, read_master
from grader.compat.otter.released import without_solutions
from grader.compat.otter.runner import OtterRunner
from grader.compat.otter.tests import read_tests
from grader.compat.support_files import REQUIREMENTS, support_of
from grader.files.archives import zip_entries
from grader.files.notebooks import read_cells
from grader.model.errors import AssignmentError, InputError
from grader.model.settings import NO_FILE_LIMIT
from grader.sandbox.host.environments import python_with
from grader.sandbox.host.python import own_python

QUESTIONS = re.compile(rb'(?i)(#\s+|```\\n",\s*")BEGIN QUESTION')
TESTS_IN_METADATA = re.compile(rb'"otter":\s*\{\s*"(OK_FORMAT|assignment_name|tests":\s*\{)')
TEST_FILE = re.compile(rb"""['"]suites['"]|@(\w+\.)*test_case\(|otter\.test_files|OK_FORMAT""")
EXPORTED_FILES = re.compile(r"\.export\(.*files\s*=\s*\[(.*?)\]")


def has_tests(folder: TeachersFolder) -> bool:
    """Return whether a notebook, or a folder beside it, holds Otter's tests."""
    notebooks = map(content_of, folder.files(".ipynb"))
    is_in_notebook = any(QUESTIONS.search(each) or TESTS_IN_METADATA.search(each) for each in notebooks)
    return is_in_notebook or bool((folder.named.is_dir() or folder.files(".ipynb")) and _test_files(folder))


def autograder_in(folder: TeachersFolder) -> Path | None:
    """Return the latest autograder zip, if there is one.

    Their names end in the time at which they were made.
    """
    return max(filter(_is_autograder, folder.files(".zip")), default=None)


def read_suite(folder: TeachersFolder) -> Suite:
    cells = {each: read_cells(each.name, content_of(each), NO_FILE_LIMIT) for each in folder.files(".ipynb")}
    masters = [each for each in cells if is_master(cells[each])]
    runner = _read_master(folder, _only(masters)) if masters else _read_release(folder)
    if not (runner.worksheet.tests or runner.worksheet.manual):
        raise AssignmentError(
            f"{folder.named} has no tests, in the notebook or in a tests folder beside it. "
            "For a master in the format of Otter 3 or earlier, pass its autograder zip."
        )
    return Suite([runner], folder.taken, total=runner.config.points_possible)


def _read_master(folder: TeachersFolder, path: Path) -> OtterRunner:
    master = read_master(path.name, folder.take(path), lambda name: text_of(folder.take(folder.path / name)))
    folder.refuse(master.not_followed)
    worksheet, settings = master.worksheet, master.settings
    given, for_tests = (_listed(folder, settings.get(key) or ()) for key in ("files", "autograder_files"))
    answers = {name: folder.path / name for name in map(str, settings.get("student_files") or ())}
    notebook_text = "\n".join(
        [worksheet.text, *(case.code for test in worksheet.tests for case in test.cases)]
    )
    # A master's folder is the teacher's own, so a file that nothing names is not for students.
    named = {
        name: each for name, each in folder.around(notebook_text).items() if _is_named(name, notebook_text)
    }
    named = {name: each for name, each in named.items() if each not in _test_files(folder)}
    files = folder.take_all(
        named | given | for_tests | {name: each for name, each in answers.items() if each.is_file()}
    )
    support = support_of(files, [worksheet], without_solutions, answers, for_tests.keys() - given.keys())
    return OtterRunner(worksheet, replace(support, listed=list(given)), master.config)


def _read_release(folder: TeachersFolder) -> OtterRunner:
    """Read the tests from an autograder zip, or else from a folder of tests, or else from the notebook's metadata."""
    if autograder := autograder_in(folder):
        entries = zip_entries(io.BytesIO(folder.take(autograder)), autograder.name, NO_FILE_LIMIT)
        packed = {each.path: each.read() for each in entries if each.read}
        test_files = {name: each for name, each in packed.items() if re.fullmatch(r"tests/[^/]+\.py", name)}
    else:
        packed = {path.name: folder.take(path) for path in folder.path.glob(released.CONFIG_NAME)}
        test_files = {path.name: folder.take(path) for path in _test_files(folder)}
    specs: Mapping[str, Any] = {Path(name).stem: text_of(each) for name, each in test_files.items()}
    notebook = _notebook_of(folder.files(".ipynb"), has_tests=bool(specs))
    content = folder.take(notebook) if notebook else b"{}"
    specs = specs or released.tests_in_metadata(content)
    try:
        config = released.read_config(
            json.loads(packed.get(released.CONFIG_NAME, "{}")), released.CONFIG_NAME
        )
    except ValueError as error:
        raise AssignmentError(f"{released.CONFIG_NAME}: {error}") from None
    folder.refuse(config.not_followed)
    files = {
        name.removeprefix("files/"): each
        for name, each in packed.items()
        if name.startswith(("files/", *REQUIREMENTS))
    }
    cells = read_cells(notebook.name, content, NO_FILE_LIMIT) if notebook else []
    if not autograder:
        files = folder.take_all(
            folder.around("\n".join([*(each.source for each in cells), *map(str, specs.values())]))
        )
    own = folder.settings
    tests = read_tests(
        specs, files, python_with(own.requirements, own.python) if own.requirements else own_python()
    )
    worksheet = released.read_released(notebook.name if notebook else "notebook.ipynb", cells, content, tests)
    answers = re.findall(r"[^\s,'\"]+", "".join(EXPORTED_FILES.findall(worksheet.text)))
    return OtterRunner(worksheet, support_of(files, [worksheet], without_solutions, answers), config)


def _test_files(folder: TeachersFolder) -> list[Path]:
    """Return the test files in tests/ or, failing that, in the first folder with "test" in its name that has any."""
    for inner in (folder.path / "tests", *sorted(folder.path.glob("*test*"))):
        if found := [each for each in sorted(inner.glob("*.py")) if TEST_FILE.search(content_of(each))]:
            return found
    return []


def _listed(folder: TeachersFolder, names: Collection[str]) -> dict[str, Path]:
    """Return the files that a list in the ASSIGNMENT CONFIG names, with those in any folder that it names."""
    found: dict[str, Path] = {}
    for name in map(str, [names] if isinstance(names, str) else names):
        path = folder.path / name
        if not path.exists():
            raise AssignmentError(f"The ASSIGNMENT CONFIG lists {name}, which is not in {folder.path}.")
        if path.is_dir():
            found |= {f"{path.name}/{name_in(path, each)}": each for each in files_under(path)}
        else:
            found[name_in(folder.path, path)] = path
    return found


def _notebook_of(notebooks: list[Path], *, has_tests: bool) -> Path | None:
    """Return the notebook that the tests belong to. Among solved copies of it, the release is the shortest."""
    if not has_tests:
        specs = {each: released.tests_in_metadata(content_of(each)) for each in notebooks}
        notebooks = [each for each in notebooks if specs[each]]
        if notebooks:
            _only(list({json.dumps(specs[each]): each for each in notebooks}.values()))
    calling = [each for each in notebooks if b".check(" in content_of(each)]
    return min(calling or notebooks, key=lambda each: each.stat().st_size, default=None)


def _only(notebooks: list[Path]) -> Path:
    """Return the one notebook. Refuse if there are several."""
    if len(notebooks) > 1:
        names = ", ".join(each.name for each in notebooks)
        raise AssignmentError(f"Each of these is an Otter assignment of its own, so name one: {names}.")
    return notebooks[0]


def _is_named(path: str, content: str) -> bool:
    """Return whether `content` mentions or imports the file, or the top folder of its path."""
    top = path.partition("/")[0]
    return top in content or bool(
        re.search(rf"\b(import|from)\s+{re.escape(top.removesuffix('.py'))}\b", content)
    )


def _is_autograder(path: Path) -> bool:
    with suppress(InputError, OSError), path.open("rb") as file:
        return any(
            each.path in (released.CONFIG_NAME, "run_otter.py")
            for each in zip_entries(file, path.name, NO_FILE_LIMIT)
        )
    return False
