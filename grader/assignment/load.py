"""Find an assignment folder and load its settings and its checks."""

import hashlib
import importlib
import sys
import threading
import traceback
from collections.abc import Iterable
from functools import cached_property
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import TypeVar

from grader.assignment.declare import Check
from grader.assignment.settings import FILE_NAME, line_of, read_config
from grader.model.errors import AssignmentError, InputError
from grader.model.messages import Message, text

T = TypeVar("T")
PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the assignments inside the package. A checkout has them beside it.
BUILT_IN = PACKAGE / "builtin" if (PACKAGE / "builtin").is_dir() else PACKAGE.parent / "assignments"
PUBLIC_MODULE, HIDDEN_MODULE = "checks", "hidden_checks"
_importing = threading.Lock()


class _UncachedLoader(SourceFileLoader):
    """Cached bytecode can outlive a quick edit, and would litter the teacher's folder."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(Path(self.path).read_bytes(), self.path, "exec", dont_inherit=True)


class Assignment:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.name = self.folder.name
        self.config = read_config(folder)

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == BUILT_IN

    @cached_property
    def code(self) -> dict[str, bytes]:
        return {path.name: path.read_bytes() for path in sorted(self.folder.glob("*.py"))}

    def declared(self, kind: type[T], module: str = PUBLIC_MODULE) -> list[T]:
        if f"{module}.py" not in self.code:
            return []
        return [value for value in vars(self._import(module)).values() if isinstance(value, kind)]

    def check(self, check_id: str) -> Check | None:
        """None for a hidden check that this copy of the assignment was handed out without."""
        module = HIDDEN_MODULE if check_id in self.config.hidden_checks else PUBLIC_MODULE
        if module == HIDDEN_MODULE and f"{module}.py" not in self.code:
            return None
        for check in self.declared(Check, module):
            if check.function.__name__ == check_id:
                return check
        line = line_of((self.folder / FILE_NAME).read_text("utf-8", "replace"), module, check_id)
        why = f"{module}.py has no check called {check_id}"
        raise AssignmentError(text("{file}, line {line}: {why}", file=FILE_NAME, line=line, why=why))

    def crash(self, error: BaseException) -> Message:
        """Where in this folder's code `error` arose."""
        places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        own = [(Path(file).name, line) for file, line in places if Path(file).parent == self.folder]
        file, line = own[-1] if own else (f"{PUBLIC_MODULE}.py", 1)
        return text(
            "{file}, line {line}: {why}", file=file, line=line, why=f"{type(error).__name__}: {error}"
        )

    @cached_property
    def _package(self) -> str:
        """The folder as a package, so that checks.py can import its neighbours."""
        name = "_assignment_" + hashlib.sha256(repr((self.folder, self.code)).encode()).hexdigest()[:16]
        sys.modules.setdefault(name, ModuleType(name)).__path__ = [str(self.folder)]
        sys.path_importer_cache[str(self.folder)] = FileFinder(str(self.folder), (_UncachedLoader, [".py"]))
        return name

    def _import(self, module: str) -> ModuleType:
        try:
            with _importing:
                return importlib.import_module(f"{self._package}.{module}")
        except Exception as error:
            raise AssignmentError(self.crash(error)) from None


def built_in() -> list[Assignment]:
    return [Assignment(path.parent) for path in sorted(BUILT_IN.glob(f"*/{FILE_NAME}"))]


def find(name_or_folder: str | Path) -> Assignment:
    """A built-in name means the built-in assignment: a folder in a student's repository cannot shadow it."""
    is_bare_name = isinstance(name_or_folder, str) and name_or_folder.isidentifier()
    for folder in ([BUILT_IN / name_or_folder] if is_bare_name else []) + [Path(name_or_folder)]:
        if (folder / FILE_NAME).is_file():
            return Assignment(folder)
    raise InputError(
        text(
            "{name} is neither a folder with assignment.toml nor one of: {known}.",
            name=name_or_folder,
            known=_names(built_in()),
        )
    )


def catalog_folders(name: str, given: str | None) -> list[Path]:
    """Where the translations for a stored result of the assignment `name` may be."""
    return [find(given).folder] if given else [each.folder for each in built_in() if each.name == name]


def recognise(code: str, candidates: Iterable[Assignment]) -> Assignment | None:
    """The assignment whose words `code` holds, if no other comes close."""
    counts = sorted(
        ((sum(word in code for word in each.config.recognise), each) for each in candidates),
        key=lambda pair: -pair[0],
    )
    runner_up = counts[1][0] if len(counts) > 1 else 0
    return counts[0][1] if counts and counts[0][0] > 2 * runner_up else None


def unrecognised(name: str) -> InputError:
    message = text(
        "Cannot tell which assignment {file} answers. Pass --assignment with a folder or one of: {known}.",
        file=name,
        known=_names(built_in()),
    )
    return InputError(message)


def _names(assignments: Iterable[Assignment]) -> str:
    return ", ".join(assignment.name for assignment in assignments)
