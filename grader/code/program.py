"""The code in a submission's files: its notebooks, scripts and modules."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from grader.code.imports import imports_under, with_parents
from grader.code.index import NameIndex
from grader.code.plan import Planner
from grader.code.statements import Statement, split_statements
from grader.files.notebooks import CODE_SUFFIXES, Cell, code_of, read_cells
from grader.model.errors import InputError
from grader.model.settings import Limits

RUNS_FILE = re.compile(
    r"""get_ipython\(\)\.run_line_magic\('run', .(?:-\w )*["']?(.+?\.(?:ipynb|py))["']?.\)\s*"""
)
# The names that IPython gives a notebook, such as `Out` and `_2`.
IPYTHON_NAME = re.compile(r"\b(?:get_ipython|display|In|Out|_{1,3}|_i{1,3}|_i?\d+|_[iod]h)\b")
MOST_SOURCES = 200


@dataclass(eq=False)
class SourceFile:
    """One file of code."""

    path: str
    cells: list[Cell]
    statements: list[Statement]

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.statements)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.index)

    @property
    def package_module(self) -> str:
        """The name to import the file by, such as "pkg.layers" for pkg/layers.py. Empty for a file that is run."""
        return module_name(self.path) if "/" in self.path else ""

    @cached_property
    def blanks(self) -> int:
        """How many places are still to be filled in, going by syntax errors and stubs."""
        broken = sum(bool(each.bad_syntax) + len(each.bad_methods) for each in self.statements)
        return broken + code_of(self.cells).count("NotImplementedError")

    @cached_property
    def libraries(self) -> set[str]:
        return imported_modules(self.statements)


class Program:
    """A submission's files of code, each read when it is first asked for.

    `given` are the teacher's files. They replace the student's of the same path, apart from the main file.
    """

    def __init__(
        self,
        own: Mapping[str, bytes],
        main: str | None,
        limits: Limits,
        given: Mapping[str, bytes] | None = None,
    ) -> None:
        self._given = {path: content for path, content in (given or {}).items() if path != main}
        self._files = files = {**own, **self._given}
        self._main = main
        self._limits = limits
        self._sources: dict[str, SourceFile] = {}
        code = (path for path in files if path.lower().endswith(CODE_SUFFIXES))
        self._paths = sorted(code, key=lambda path: (path != main, path.count("/"), path))[:MOST_SOURCES]

    @property
    def main(self) -> SourceFile:
        """The main file. Raises InputError if it cannot be read."""
        assert self._main
        return self.source(self._main)

    def cells(self, path: str) -> list[Cell]:
        # A module of a package is always called by its name, even where it is the main file.
        is_main = path == self._main and "/" not in path
        return read_cells(path, self._files[path], self._limits, is_main=is_main)

    def source(self, path: str) -> SourceFile:
        if path not in self._sources:
            cells = self.cells(path)
            # Known before its `%run` lines are followed, so that two files may run each other.
            self._sources[path] = source = SourceFile(path, cells, [])
            source.statements = list(self._with_runs_followed(split_statements(cells)))
        return self._sources[path]

    def borrow_from(self, other: "Program") -> None:
        """Take over the files that `other` has read and that are the same here, as most of a mutant's are."""
        for path, source in other._sources.items() if other._main == self._main else ():
            runs_others = any(each.cell not in source.cells for each in source.statements)
            if self._files.get(path) == other._files[path] and not runs_others:
                self._sources.setdefault(path, source)

    def holders(self, name: str, file: str = "") -> list[SourceFile]:
        """Return the files in which to look for `name`.

        These are the first of: `file` if the student handed it in, the main file if it binds the name and `file`
        is no module, the files that define the name, those that import it, and the main file.
        """
        if file in self._files and file not in self._given:
            return list(self._readable([file])) or [self.main]
        if not name or (self.main.index.binds(name) and not module_name(file)):
            return [self.main]
        mentioning = (p for p in self._paths if p not in self._given and name.encode() in self._files[p])
        binding = [source for source in self._readable(mentioning) if source.index.binds(name)]
        defining = [source for source in binding if not source.index.only_imports(name)]
        return defining or binding or [self.main]

    def modules_used_by(self, sources: Iterable[SourceFile]) -> list[SourceFile]:
        """Return the modules that `sources` may import, directly or not, going by their names.

        They come in the order in which they are found, on which the seed of a submission's checks depends.
        """
        pending = list(sources)
        found = {source.path: source for source in pending if source.package_module}
        unused = [path for path in self._paths if module_name(path) and path not in found]
        while pending and unused:
            source = pending.pop()
            words = {word for each in (*source.libraries, source.package_module) for word in each.split(".")}
            used = [path for path in unused if module_name(path).rpartition(".")[2] in words]
            unused = [path for path in unused if path not in used]
            for module in self._readable(used):
                found[module.path] = module
                pending.append(module)
        return list(found.values())

    def _readable(self, paths: Iterable[str]) -> Iterator[SourceFile]:
        for path in paths:
            with suppress(InputError):
                yield self.source(path)

    def _with_runs_followed(self, statements: Sequence[Statement]) -> Iterator[Statement]:
        """Replace each `%run other.ipynb` by that file's statements. Each file is taken in once."""
        followed = set()
        for statement in statements:
            running = RUNS_FILE.fullmatch(statement.code)
            path = posixpath.normpath(running[1]) if running else ""
            if path not in self._files:
                yield statement
            elif path not in followed:
                followed.add(path)
                for source in self._readable([path]):
                    yield from dict.fromkeys(source.statements)


def module_name(path: str) -> str:
    """Return "pkg.layers" for pkg/layers.py, or "" for a file that no import can name."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if path.endswith(".py") and all(map(str.isidentifier, parts)) else ""


def imported_modules(statements: Iterable[Statement]) -> set[str]:
    """Return every name that may be a module: `from a.b import c` gives "a", "a.b" and "a.b.c".

    Code that uses a magic, or one of IPython's names, needs "IPython" too.
    """
    names = []
    for statement in statements:
        ipython_names = set(IPYTHON_NAME.findall(statement.code))
        if ipython_names and ipython_names & statement.names.reads:
            names.append("IPython")
        if "import" in statement.code:
            names += [each.full_name for each in imports_under(*statement.tree)]
    return with_parents(names) - {""}
