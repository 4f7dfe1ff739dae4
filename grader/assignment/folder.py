"""Load an assignment from its folder. Each part is read when it is first needed."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from grader.assignment import files
from grader.assignment.blanks import Blanks
from grader.assignment.course_records import CourseRecords
from grader.assignment.data import PracticeData, read_data
from grader.assignment.formats import FormatAuthoring
from grader.assignment.modules import HIDDEN_MODULE, PUBLIC_MODULE, import_from
from grader.assignment.settings import FILE_NAME, Settings, line_of, read_settings, settings_text
from grader.assignment.shared_data import read_shared
from grader.checks.check import Check, ManualCheck, UnavailableCheck, assignment_fault
from grader.checks.definitions.declare import Declared
from grader.code.solutions import STUB, bare
from grader.files.notebooks import Cell, read_cells
from grader.files.tables import is_table
from grader.model.errors import AssignmentError, InputError
from grader.model.messages import text
from grader.model.settings import Limits
from grader.model.submission import Data, Submission
from grader.predictions.settings import TEMPLATE, TEST, TRAIN, Feature
from grader.sandbox.host.environments import machine_seed

if TYPE_CHECKING:
    from grader.checks.given_code import TeachersCode
    from grader.checks.reference import Recording
    from grader.derive.checks.loading import DerivedChecks
    from grader.predictions.task import PredictionTask

T = TypeVar("T")
PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the assignments inside the package. A checkout has them beside it.
BUILT_IN = PACKAGE / "builtin" if (PACKAGE / "builtin").is_dir() else PACKAGE.parent / "assignments"


@dataclass(frozen=True, eq=False)
class Assignment:
    """An assignment in the grader's own format.

    Other formats subclass it, and `catalogue.find` picks the class.
    """

    # Absolute, with links resolved.
    folder: Path
    # In place of the folder's own `data/` and reference solution.
    other_data: Path | None = None
    other_reference: Path | None = None
    # Students' work and results, which may lie inside the folder and are no part of it.
    left_out: Sequence[Path] = ()
    # Whether the practice data's labels may stand in for the answer key.
    practice_is_key: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def path(self) -> Path:
        """What `--assignment` is given."""
        return self.folder

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == BUILT_IN

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.folder)

    @cached_property
    def checks(self) -> list[Check]:
        """All checks: those that assignment.toml lists, then those that state their own points, then manual items."""
        settings = self.settings
        listed = settings.checks | settings.hidden_checks
        checks = [self._listed_check(check_id, points) for check_id, points in listed.items()]
        try:
            taken = set(map(function_name, listed | settings.manual))
            checks += [each for each in self._unlisted_checks() if function_name(each.id) not in taken]
        except AssignmentError:
            # The listed checks carry the same error, and keep every result from being final.
            if not any(isinstance(each, UnavailableCheck) and each.cause == "assignment" for each in checks):
                raise
        if not checks and not settings.manual:
            why = "no check has points. List them under [checks], or write @check(..., points=2)"
            raise AssignmentError(f"{self.folder / FILE_NAME}: {why}")
        return checks + [ManualCheck(id=item, points=points) for item, points in settings.manual.items()]

    @cached_property
    def points(self) -> dict[str, float]:
        return {check.id: check.points for check in self.checks}

    @property
    def metric(self) -> str | None:
        """The metric of the measured check that is worth the most points."""
        measured = (check for check in self.checks if check.metric)
        return next((check.metric for check in sorted(measured, key=lambda check: -check.points)), None)

    @property
    def wanted_files(self) -> set[str]:
        """The student's files that checks ask for by name."""
        return {check.needs.file for check in self.checks if check.needs and check.needs.file}

    @property
    def takes_weights(self) -> bool:
        """Whether students hand in a trained model beside their code."""
        return bool(self.settings.predictions and self.settings.predictions.model_input)

    @property
    def nbgrader_notebooks(self) -> list[str]:
        """The names of an nbgrader assignment's notebooks, by which its `submitted/` folder is read."""
        return []

    @cached_property
    def course_records(self) -> CourseRecords:
        """What nbgrader's gradebook.db holds, if this assignment is part of a course that has one."""
        return CourseRecords()

    @property
    def format_authoring(self) -> FormatAuthoring | None:
        """How to release and verify an assignment in another tool's format.

        None for the grader's own format.
        """
        return None

    @property
    def without_hidden_cases(self) -> "Assignment | None":
        """This assignment with only the public cases, if its nbgrader or Otter tests have hidden ones."""
        return None

    @cached_property
    def check_files(self) -> dict[str, Path]:
        names = {name.lower() for file in self.settings.files.values() for name in file.names}
        data = [each for each in self.folder.glob(f"{files.DATA_FOLDER}/*/") if each.name.lower() in names]
        paths = files.check_files(self.folder, [*data, *(path.resolve() for path in self.left_out)])
        return {files.name_in(self.folder, path): path for path in paths}

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: files.digest_of(path) for name, path in self.check_files.items()}

    @cached_property
    def given(self) -> dict[str, bytes]:
        """The helper modules and data that every run gets."""
        for_grading = files.read_tree(self.folder / files.GRADING_ONLY_FOLDER)
        return for_grading | files.read_tree(self.folder / files.GIVEN_FOLDER)

    @property
    def data_folder(self) -> Path | None:
        own = self.folder / files.DATA_FOLDER
        return self.other_data or (own if own.is_dir() else None)

    @cached_property
    def data(self) -> Data:
        wanted = dict(self.settings.files)
        if not (wanted or (self.takes_weights and self.data_folder)):
            return Data()
        if self.data_folder:
            if self.prediction_task:
                wanted.pop(TEMPLATE, None)
            # The grader reads a prediction task's tables itself.
            tables = {
                role for role, file in wanted.items() if self.prediction_task and is_table(file.names[0])
            }
            tables |= {TRAIN, TEST} if self.prediction_task and not self.takes_weights else set()
            return read_data(self.data_folder, wanted, tables, has_arrays=self.takes_weights)
        if self._practice is None:
            raise InputError(text("This assignment needs its data files. Pass --data with their folder."))
        return self._practice

    @cached_property
    def data_for_runs(self) -> dict[str, bytes]:
        """The data files that notebooks get, by their key under [files]. Raises InputError if one is absent."""
        for role, file in self.settings.files.items():
            is_present = role in self.data.files or role in self.data.shared
            if not is_present and not (self.prediction_task and role == TEMPLATE):
                names = ", ".join(file.names)
                raise InputError(
                    text("{folder} holds none of: {names}.", folder=self.data.folder, names=names)
                )
        return self.prediction_task.files if self.prediction_task else dict(self.data.files)

    @cached_property
    def prediction_task(self) -> "PredictionTask | None":
        if self.settings.predictions is None:
            return None
        from grader.predictions.task import PredictionTask

        kind = PredictionTask
        if self.takes_weights:
            from grader.predictions.trained.task import ModelTask

            kind = ModelTask
        return kind(
            self.settings.predictions,
            self.settings.files,
            load_data=lambda: self.data,
            load_practice=lambda: self._practice,
            load_features=lambda: self.declared(Feature),
            load_function=self._function_named,
            practice_is_key=self.practice_is_key,
        )

    def _function_named(self, name: str) -> Callable[..., Any] | None:
        found = self.names_in(PUBLIC_MODULE).get(name) or self.names_in(HIDDEN_MODULE).get(name)
        return found if callable(found) else None

    @property
    def reference_path(self) -> Path | None:
        own = (self.folder / name for name in ("reference.ipynb", "reference.py", files.REFERENCE_FOLDER))
        return self.other_reference or next(filter(Path.exists, own), None)

    @cached_property
    def reference(self) -> Submission | None:
        return files.read_solution(self.reference_path) if self.reference_path else None

    @cached_property
    def secret_seed(self) -> str:
        """The seed of the inputs that are in no handout. A copy that was handed out has none.

        It is made from what only the teacher has, so every copy of their folder asks the same inputs.
        """
        if self.recording or (files.CASES_NAME in self.check_files and not self.reference):
            return ""
        secrets = [self.reference and self.reference.digest, self.digests.get(f"{HIDDEN_MODULE}.py")]
        is_public = self.is_built_in or not any(secrets)
        return machine_seed() if is_public else hashlib.sha256(repr(secrets).encode()).hexdigest()

    @property
    def solution(self) -> Submission | None:
        """The submission that should pass every check, for the control run."""
        return self.reference

    @property
    def notebooks(self) -> list[str]:
        """The paths of the notebooks that the checks name or the reference has."""
        paths = {*self.wanted_files, *(self.reference.files if self.reference else ())}
        return sorted(path for path in paths if path.endswith(".ipynb"))

    @property
    def teachers_code(self) -> "TeachersCode":
        """The handout's cells, and the code that checks run before the student's."""
        from grader.checks.given_code import TeachersCode

        sources = [cell.source for cells in self._handouts[:1] for cell in cells if cell.kind == "code"]
        given = {check.needs.given for check in self.checks if check.needs and check.needs.given}
        handout = [None if STUB in source else source for source in sources]
        return TeachersCode([handout, *([each] for each in sorted(given))])

    @cached_property
    def recording(self) -> "Recording | None":
        """The reference's recorded answers, in a copy of the assignment that was handed out without it."""
        if files.RECORDING_NAME not in self.check_files:
            return None
        from grader.checks.reference import Recording

        try:
            return msgspec.convert(files.stored_json(self.check_files[files.RECORDING_NAME]), Recording)
        except (ValueError, msgspec.ValidationError) as error:
            raise AssignmentError(f"{self.folder / files.RECORDING_NAME}: {error}") from None

    @cached_property
    def derived(self) -> "DerivedChecks | None":
        """What `grade new --from` recorded, if it made this folder."""
        if files.CASES_NAME not in self.check_files:
            return None
        from grader.derive.checks.loading import read_derived

        return read_derived(self)

    def common_files(self) -> dict[str, bytes]:
        """Return what every copy of the assignment has, public or not: the settings and the given files."""
        given = {f"{files.GIVEN_FOLDER}/{name}": content for name, content in self.given.items()}
        return {FILE_NAME: (self.folder / FILE_NAME).read_bytes(), **given}

    def whole_copy(self) -> dict[str, bytes]:
        """Return the files that another machine needs for grading, secrets included. The data is left out."""
        in_data = f"{files.DATA_FOLDER}/"
        paths = {name: path for name, path in self.check_files.items() if not name.startswith(in_data)}
        paths |= {f"locale/{path.name}": path for path in sorted(self.folder.glob("locale/*.po"))}
        copy = self.common_files() | {name: path.read_bytes() for name, path in paths.items()}
        if self.reference:
            copy |= {f"{files.REFERENCE_FOLDER}/{name}": each for name, each in self.reference.files.items()}
        return copy

    def data_copy(self, *, with_key: bool) -> dict[str, bytes]:
        """Return the files of a folder for `--data`. There are none if the assignment has only practice data."""
        data, task = self.data, self.prediction_task
        if data.kind != "real":
            return {}
        copy = {self.settings.files[role].names[0]: content for role, content in data.files.items()}
        for role, path in data.shared.items():
            copy |= read_shared(self.settings.files[role].names[0], path)
        return copy | (task.key_files() if with_key and task else {})

    def declared(self, kind: type[T], module: str = PUBLIC_MODULE) -> list[T]:
        """Return the objects of this kind that the module holds, such as its `@check` functions."""
        unique = {id(value): value for value in self.names_in(module).values() if isinstance(value, kind)}
        return list(unique.values())

    def names_in(self, module: str) -> dict[str, object]:
        """Import one of the folder's modules, and return its global names. An absent module has none."""
        if f"{module}.py" not in self.check_files:
            return {}
        return vars(import_from(self.folder, self.digests, module))

    def is_untouched(self, code: str) -> bool:
        """Return whether `code` is that of the handout, with nothing filled in."""
        return bare(code) in self.blanks.codes

    @cached_property
    def blanks(self) -> Blanks:
        template = files.read_tree(self.folder / files.TEMPLATE_FOLDER) if self.derived else {}
        return Blanks(self._handouts, template, self.reference.files if self.reference else {})

    @cached_property
    def _handouts(self) -> list[list[Cell]]:
        """The cells of each handout in the folder. There is one for each language."""
        paths = sorted(self.folder.glob("handout*.ipynb"))
        return [read_cells(path.name, path.read_bytes(), Limits()) for path in paths]

    @cached_property
    def _practice(self) -> Data | None:
        for generator in self.declared(PracticeData):
            try:
                return generator.generate(self.settings.seed)
            except Exception as error:
                raise AssignmentError.at(error, self.folder) from None
        return None

    def _listed_check(self, check_id: str, points: float) -> Check:
        """Return the check with an id that assignment.toml lists: a prediction, hand-written or derived one."""
        hidden, task = check_id in self.settings.hidden_checks, self.prediction_task
        if task:
            from grader.predictions.checks import prediction_check

            if check := prediction_check(task, check_id, points, hidden=hidden):
                return check
        try:
            for module in (HIDDEN_MODULE, PUBLIC_MODULE) if hidden else (PUBLIC_MODULE,):
                for declared in self.declared(Declared, module):
                    if declared.id == function_name(check_id):
                        return replace(self._definition_check(declared, points, hidden), id=check_id)
            was_taken_out = self.recording and check_id in self.recording.hidden
            if (
                self.derived
                and not was_taken_out
                and (check := self.derived.check(check_id, points, hidden=hidden))
            ):
                return check
            if was_taken_out or (hidden and f"{HIDDEN_MODULE}.py" not in self.check_files):
                return UnavailableCheck(id=check_id, points=points, hidden=True)
            raise self._no_such_check(check_id, HIDDEN_MODULE if hidden else PUBLIC_MODULE)
        except AssignmentError as error:
            reason = assignment_fault(error.message)
            return UnavailableCheck(
                id=check_id, points=points, hidden=hidden, cause="assignment", reason=reason
            )

    def _unlisted_checks(self) -> Iterator[Check]:
        """Yield the checks that state their own points, and placeholders for those cut out of a public copy."""
        found: dict[str, Declared] = {}
        for module in (PUBLIC_MODULE, HIDDEN_MODULE):
            for declared in self.declared(Declared, module):
                if declared.points is None or found.get(declared.id) is declared:
                    continue
                if found.setdefault(declared.id, declared) is not declared:
                    raise AssignmentError(f"Two checks are called {declared.id}. Rename one.")
                yield self._definition_check(declared, declared.points, module == HIDDEN_MODULE)
        for check_id, points in self.recording.hidden.items() if self.recording else ():
            if check_id not in found:
                yield UnavailableCheck(id=check_id, points=points, hidden=True)

    def _definition_check(self, declared: Declared, points: float, hidden: bool) -> Check:
        # Imported here because it brings numpy, which grading a table does without.
        from grader.checks.definitions.check import DefinitionCheck

        return DefinitionCheck(
            id=declared.id,
            points=points,
            hidden=hidden or declared.hidden,
            needs=declared.needs,
            uses_reference=declared.uses_reference,
            declared=declared,
            folder=self.folder,
        )

    def _no_such_check(self, check_id: str, module: str) -> AssignmentError:
        line = line_of(settings_text(self.folder), module, check_id)
        why = f"{module}.py has no check called {check_id}"
        return AssignmentError(text("{file}, line {line}: {why}", file=FILE_NAME, line=line, why=why))


def function_name(check_id: str) -> str:
    """Return the name of a hand-written check with this id: `Model_fit` for `Model.fit`."""
    return check_id.replace(".", "_")
