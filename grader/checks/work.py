"""One submission while it is being graded: its code, and the sandboxes that run it."""

import hashlib
import re
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from grader.code.plan import Plan
from grader.code.program import Program, SourceFile, imported_modules, module_name
from grader.code.statements import Statement, given_statements
from grader.code.training import Training
from grader.model.errors import InputError
from grader.model.result import CheckResult
from grader.model.submission import Submission
from grader.sandbox.host.protocol import Fault, SandboxSpec

if TYPE_CHECKING:
    from grader.checks.connection import Connection
    from grader.checks.given_code import GivenCode
    from grader.sandbox.host.sandbox import Sandbox

T = TypeVar("T")
MOST_HOLDERS = 3
MOST_LIBRARIES, LONGEST_LIBRARY_NAME = 500, 40
PRELOAD = """
for name in {names!r}:
    try:
        __import__(name)
    except Exception:
        pass
del name
"""


@dataclass(frozen=True)
class Needs:
    """The student's code that must have run before a check. With no names, it is the whole file."""

    # Each is "function", "variable" or "Class.method". The first is the one that is judged.
    names: tuple[str, ...] = ()
    # Where the work is, if the task says so.
    file: str = ""
    # Code from the handout that runs first, in case the student has broken or deleted it.
    given: str = ""
    # Other files in which the student's copy outranks the given one.
    open_files: tuple[str, ...] = ()
    # If there are any, the reference runs only what these definitions need.
    of_reference: tuple[str, ...] = ()
    # If there is one, the reference stops before this variable gets its value.
    stops_before: str = ""
    # Those that the check's inputs need. They are imported once, and not in each copy of the kernel.
    libraries: tuple[str, ...] = ()
    # More files that may each have the right definition.
    copies: tuple[str, ...] = ()

    @property
    def judged(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def global_names(self) -> list[str]:
        return [name.partition(".")[0] for name in self.names] or [""]


class Reference(Protocol):
    """The teacher's solution, as something that a check can call. reference.py has the implementations."""

    # Whether it is a recording. The checks are then known to have passed on the reference.
    is_recorded: bool

    def connect(self, check_id: str, needs: Needs, seed: int) -> AbstractContextManager["Connection"]:
        """Open the connection that answers one check's requests to the reference."""

    def close(self) -> None: ...


class _CheckWithNeeds(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def needs(self) -> Needs | None: ...


class Work:
    """One submission, as the checks see it. Nothing is read or run until a check asks for it."""

    def __init__(
        self,
        submission: Submission,
        spec: SandboxSpec | None,
        needs: Iterable[Needs],
        reference: Reference | None = None,
        packages: Iterable[str] = (),
        given_code: "GivenCode | None" = None,
        notebooks: Iterable[str] = (),
    ) -> None:
        """`spec` is None where no code may run, and `needs` are those of all the checks.

        `packages` are those that students may count on. `given_code` is for an assignment that has no solution.
        `notebooks` are the assignment's, by path.
        """
        self.submission = submission
        self.needs = list(needs)
        self.reference = reference
        self.given_code = given_code
        self.packages = frozenset(packages)
        self.runs_code = bool(spec and submission.main)
        # The ids of the checks that have run, and the names that they judged.
        self.passed: set[str] = set()
        self.not_passed: set[str] = set()
        # Those of them that are known to be wrong.
        self.lost: set[str] = set()
        # On how many seeds a check that fails is tried. Only the first counts.
        self.seeds = 1
        # The assignment's. With none, checks ask only their public inputs.
        self.secret_seed = ""
        # Whether some statements make a function or a variable just as the handout does.
        self.is_untouched: Callable[[str, Sequence[Statement]], bool] = lambda name, statements: False
        # The allowed packages that the teacher's tests import, where those run beside the student's code.
        self.tests_import: set[str] = set()
        self.sandboxes: list[Sandbox] = []
        # The statements that follow training which some run has left out, each with the start of that training.
        self._after_training: dict[Statement, Statement] = {}
        self._spec = spec
        self.notebooks = sorted({*notebooks} & submission.files.keys(), key=_in_natural_order)
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` returns, worked out once for all the checks that ask with this key."""
        if key not in self._shared:
            self._shared[key] = make()
        made: T = self._shared[key]
        return made

    def note_verdict(self, check: _CheckWithNeeds, result: CheckResult) -> None:
        names = [check.id, *(check.needs.names if check.needs else ())]
        (self.passed if result.status == "passed" else self.not_passed).update(names)
        self.lost.update([check.id, *names[1:2]] if result.is_lost else ())

    @cached_property
    def program(self) -> Program:
        assert self._spec
        return Program(self.submission.files, self.submission.main, self._spec.limits, self._given)

    @cached_property
    def spec(self) -> SandboxSpec:
        assert self._spec
        own = [module for module in self._modules if module.path not in self._given]
        files, given = self.submission.files, self.given_modules
        return replace(self._spec, given=self._given, files=files, modules=own, given_modules=given)

    @property
    def sources(self) -> list[SourceFile]:
        """All of the student's code that may run."""
        return list({source.path: source for source in (*self._judged_sources, *self.spec.modules)}.values())

    @property
    def given_modules(self) -> list[SourceFile]:
        """The assignment's helper modules that the student's code imports."""
        return [module for module in self._modules if module.path in self._given]

    @cached_property
    def owed_packages(self) -> list[str]:
        """The packages that the code imports and may count on, and that this machine lacks."""
        allowed = {name for source in self.sources for name in source.libraries} & self.packages
        # What the assignment's own helper modules import is allowed in any case.
        allowed |= {name for module in self.given_modules for name in module.libraries}
        return sorted(filter(self.lacks, allowed))

    def lacks(self, package: str) -> bool:
        """Whether neither the machine nor the files have a package or a module of this name."""
        if (
            not package.isidentifier()
            or package in sys.stdlib_module_names
            or self.spec.python.has_package(package)
        ):
            return False
        paths = (*self.spec.files, *self.spec.given)
        return not any(package in path.removesuffix(".py").split("/") for path in paths)

    @cached_property
    def _given(self) -> dict[str, bytes]:
        """The given files, less those that a check asks for: those are the student's to write."""
        assert self._spec
        named = {path for needs in self.needs for path in (needs.file, *needs.open_files)}
        asked_for = named & self.submission.files.keys()
        return {path: content for path, content in self._spec.given.items() if path not in asked_for}

    @cached_property
    def _judged_sources(self) -> list[SourceFile]:
        return [self.program.main, *(source for needs in self.needs for source in self.holders(needs))]

    @cached_property
    def _modules(self) -> list[SourceFile]:
        return self.program.modules_used_by(self._judged_sources)

    @cached_property
    def seed(self) -> int:
        """The submission's part in the seed of its inputs: the same code gets the same, and other code gets others."""
        code = "\0".join(
            cell.source for source in self.sources for cell in source.cells if cell.kind == "code"
        )
        return int.from_bytes(hashlib.sha256(code.encode()).digest()[:6])

    def holders(self, needs: Needs) -> list[SourceFile]:
        """Return the files in which to look for the judged name."""
        name = needs.global_names[0]

        def find() -> list[SourceFile]:
            found = (
                each for file in (needs.file, *needs.copies) for each in self.program.holders(name, file)
            )
            return list(dict.fromkeys(found))[:MOST_HOLDERS]

        return self.shared((name, needs.file, needs.copies), find)

    def plans(self, source: SourceFile, needs: Needs) -> list[Plan]:
        """Return the selections of statements from `source` that may be enough to define what is needed."""
        judged, *others = needs.global_names
        if source.package_module:
            return []
        return self.shared((source, needs), lambda: source.planner.plans(judged, others))

    def for_plans(self) -> "Sandbox":
        """Return the sandbox in which plans are run. Only libraries have been imported in it."""
        return self.shared("for plans", self._make_sandbox_for_plans)

    def in_order(self, source: SourceFile, given: str = "", **settings: Any) -> "Sandbox":
        """Return a sandbox in which all of `source` has run from top to bottom, or has been imported.

        Checks share it, and it has the `settings` of the first one to ask.
        """
        if source.package_module:
            # A folder that is no package, such as src/, is on the path when its modules import each other.
            folder = source.path.rpartition("/")[0]
            is_package = f"{folder}/__init__.py" in {*self.spec.files, *self.spec.given}
            on_path = "" if is_package else f"__import__('sys').path.append({folder!r})\n"
            statements = given_statements(f"{on_path}__import__({source.package_module!r})")
        else:
            statements = with_given(source, given, source.statements)
        return self.shared((source, given), lambda: self.sandbox_for(source, statements, **settings))

    def can_skip_training(self, source: SourceFile, names: Iterable[str]) -> bool:
        """Return whether `source` trains a network, and `without_training` leaves `names` as a whole run does."""
        return not source.package_module and all(map(self._training(source).can_skip_for, names))

    def without_training(self, source: SourceFile) -> SourceFile:
        skipped = self._training(source).skipped
        kept = [each for each in source.statements if each not in skipped]
        later = list(dropwhile(lambda each: each not in skipped, source.statements))
        self._after_training |= dict.fromkeys(later[1:], later[0])
        return self.shared((source, "without training"), lambda: SourceFile(source.path, source.cells, kept))

    def own_faults(self, sandbox: "Sandbox") -> dict[Statement, Fault]:
        """Return the sandbox's faults, less those that may come of leaving out the training, as a lost checkpoint does."""
        faults, after = sandbox.faults.items(), self._after_training
        return {each: fault for each, fault in faults if each not in after or after[each] in sandbox.ran}

    def _training(self, source: SourceFile) -> Training:
        modules = (each for module in self._modules if module is not source for each in module.statements)
        return self.shared((source, Training), lambda: Training(source.statements, modules))

    def sandbox_for(self, source: SourceFile, statements: Sequence[Statement], **settings: Any) -> "Sandbox":
        """Make a sandbox for `statements` of a notebook, with the files that the notebooks before it write."""
        if "written" in settings:
            return self.new_sandbox(source.libraries, statements, **settings)
        earlier = self.written_before(source)
        sandbox = self.new_sandbox(source.libraries, statements, written=earlier, **settings)
        others = tuple(path for path in self.notebooks if path != source.path)
        # Names such as prepare.ipynb and analyse.ipynb do not tell the order. A file that is not found does.
        may_come_later = source.path in self.notebooks[:-1] and any(
            fault.kind in ("FileNotFoundError", "ModuleNotFoundError")
            for fault in sandbox.run_base().faults.values()
        )
        if may_come_later and (written := self._written_by(others)) != earlier:
            self.sandboxes.remove(sandbox)
            sandbox.close()
            return self.new_sandbox(source.libraries, statements, written=written, **settings)
        return sandbox

    def written_before(self, source: SourceFile) -> dict[str, bytes]:
        """Run the assignment's notebooks that come before `source`, and return the files that they write."""
        return self._written_by(self.notebooks_before(source))

    def notebooks_before(self, source: SourceFile) -> tuple[str, ...]:
        is_one_of_them = source.path in self.notebooks
        return tuple(self.notebooks[: self.notebooks.index(source.path)] if is_one_of_them else ())

    def _written_by(self, notebooks: tuple[str, ...]) -> dict[str, bytes]:
        """Return the files that `notebooks` write, each in the folder as the one before it left it."""
        written: dict[str, bytes] = {}
        for path in notebooks:
            with suppress(InputError):
                written = self.written_after(self.program.source(path), written)
        return written

    def written_after(self, source: SourceFile, earlier: dict[str, bytes]) -> dict[str, bytes]:
        """Run `source` in a kernel of its own that has the `earlier` files. Return those with all that it writes."""

        def run() -> dict[str, bytes]:
            statements = with_given(source, "", source.statements)
            with closing(self.new_sandbox(source.libraries, statements, written=earlier)) as sandbox:
                return earlier | sandbox.written_files()

        return self.shared((source, frozenset(earlier.items())), run)

    def note_writes_nothing(self, source: SourceFile, earlier: dict[str, bytes]) -> None:
        """Spare `written_after` a run whose outcome is known."""
        self.shared((source, frozenset(earlier.items())), lambda: earlier)

    def modules_of(self, source: SourceFile) -> list[str]:
        """Return where a name of the student's is looked up: in `source`, then in the modules around it."""
        others = (module_name(module.path) for module in (*self.spec.modules, *self.given_modules))
        return [source.package_module or "__main__", *others]

    @property
    def seconds(self) -> float:
        """A clock for the work of the sandboxes, and of the grader's own thread."""
        return time.thread_time() + sum(sandbox.seconds for sandbox in self.sandboxes)

    def close(self) -> None:
        for sandbox in self.sandboxes:
            sandbox.close()

    def _make_sandbox_for_plans(self) -> "Sandbox":
        plans = [
            plan for needs in self.needs for each in self.holders(needs) for plan in self.plans(each, needs)
        ]
        libraries = imported_modules({statement for plan in plans for statement in plan.statements})
        libraries.update(*(needs.libraries for needs in self.needs))
        own = {path.partition("/")[0].removesuffix(".py") for path in (*self.spec.files, *self.spec.given)}
        quick = {"numpy", *sys.stdlib_module_names, *own}
        slow = sorted(name for name in libraries if name.partition(".")[0] not in quick)[:MOST_LIBRARIES]
        return self.new_sandbox(libraries, given_statements(PRELOAD.format(names=slow) if slow else ""))

    def new_sandbox(self, libraries: set[str], statements: Sequence[Statement], **settings: Any) -> "Sandbox":
        """Make a sandbox for `statements`, which may import `libraries`. `settings` are fields of the spec."""
        from grader.sandbox.host.sandbox import Sandbox

        libraries = libraries.union(*(each.libraries for each in (*self.spec.modules, *self.given_modules)))
        names = sorted(name for name in libraries if len(name) < LONGEST_LIBRARY_NAME)[:MOST_LIBRARIES]
        spec = replace(self.spec, libraries=names, owed_packages=self.owed_packages, **settings)
        self.sandboxes.append(Sandbox(spec, statements))
        return self.sandboxes[-1]


def with_given(source: SourceFile, given: str, statements: Sequence[Statement]) -> list[Statement]:
    """Return `statements` after the `given` code.

    A definition that does not compile is left out if its name is bound already: in Jupyter it would replace
    nothing.
    """
    is_script = source.path.lower().endswith(".py")
    first = given_statements(f"__file__ = {source.path!r}\n{given}" if is_script else given)
    kept: list[Statement] = []
    bound: set[str] = set()
    for statement in (*first, *statements):
        if not statement.bad_syntax:
            bound |= statement.names.binds
        if not (statement.bad_syntax and statement.names.binds & bound):
            kept.append(statement)
    return kept


def _in_natural_order(name: str) -> list[tuple[int, str]]:
    """Return a sort key under which part2.ipynb comes before part10.ipynb."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,9})", name)]
