"""Import an assignment's folder as a package, so that checks.py can import its neighbours and subfolders."""

import ast
import hashlib
import importlib
import sys
import threading
from collections.abc import Mapping
from importlib.machinery import FileFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from grader.checks import rewriting
from grader.checks.check import ASSIGNMENT_PACKAGE
from grader.model.errors import AssignmentError

PUBLIC_MODULE, HIDDEN_MODULE = "checks", "hidden_checks"
_importing = threading.Lock()


class _UncachedLoader(SourceFileLoader):
    """Loads a module with its code rewritten for checks, and with no cached bytecode.

    Cached bytecode can outlive a quick edit, and would litter the teacher's folder.
    """

    def get_code(self, fullname: str) -> CodeType:
        tree = rewriting.rewritten(ast.parse(Path(self.path).read_bytes(), self.path))
        # A check may be a plain `assert`, which `python -O` would drop.
        return compile(tree, self.path, "exec", dont_inherit=True, optimize=0)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)[rewriting.OWN_NAME] = rewriting
        super().exec_module(module)


def import_from(folder: Path, digests: Mapping[str, str], module: str) -> ModuleType:
    """Import a module of the folder. `digests` are those of its files: if any changes, all is imported anew."""
    package = ASSIGNMENT_PACKAGE + hashlib.sha256(repr((folder, digests)).encode()).hexdigest()[:16]
    with _importing:
        if package not in sys.modules:
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = [str(folder)]
            sources = (Path(path) for path in digests if path.endswith(".py"))
            for inner in {folder / parent for path in sources for parent in path.parents}:
                sys.path_importer_cache[str(inner)] = FileFinder(str(inner), (_UncachedLoader, [".py"]))
        try:
            return importlib.import_module(f"{package}.{module}")
        except Exception as error:
            raise AssignmentError.at(error, folder) from None
