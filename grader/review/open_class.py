"""Read a class run's folder as it is now, while a run, a spreadsheet or another tab may be changing it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from grader.assignment.catalogue import find
from grader.assignment.folder import Assignment
from grader.classroom.adjustments import Adjustments, class_warnings
from grader.classroom.class_result import ClassResult
from grader.classroom.decisions import HEADERS
from grader.classroom.identity import name_key
from grader.classroom.input_signatures import require_journal
from grader.classroom.intake import submission_of
from grader.classroom.journal import Journal
from grader.classroom.options import ClassOptions, assignment_in, path_from
from grader.classroom.register import Register
from grader.classroom.store import REGISTER_NAME, Store
from grader.derive.checks.leniency import FILE_NAME as RULES_NAME
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Result
from grader.model.submission import Submission

# A file's time, size and inode, which tell that it has changed. None if it is missing.
Stamp = tuple[int, int, int] | None
# Grades are read and decided without these, which may be on another machine.
FOR_RUNS_ONLY = ("python", "manifest", "roster")
# The key in `Register.inputs` of the tasks.toml that the results were made under.
RULES_INPUT = f"assignment:{RULES_NAME}"


class OpenClass:
    """A graded class with every decision applied. Call `catch_up` before reading, and use one thread at a time."""

    def __init__(self, folder: Path, assignment: str | Path | None = None) -> None:
        self.store = Store(folder)
        self.journal = Journal(folder)
        self._named_assignment = assignment
        self._stamps: list[Stamp] = []
        self._stored: dict[Path, tuple[Stamp, Result | None]] = {}
        self._results: dict[str, tuple[Result, Result]] = {}
        self.options = ClassOptions(out=folder)
        register = read_register(self.store)
        self.assignment, self._run = self._find_assignment(register), register.run
        self.catch_up()

    def catch_up(self) -> None:
        """Read the register, the journal, the sheets and tasks.toml again if any has changed. A bad sheet raises InputError."""
        stamps = list(map(stamp_of, self._watched_files()))
        if stamps == self._stamps:
            return
        self.register = read_register(self.store)
        self.options = self.remembered(self.register, forget=(*FOR_RUNS_ONLY, "data"))
        if self.register.run != self._run:
            self.assignment, self._run = self._find_assignment(self.register), self.register.run
        elif self._stamps and stamps[-1] != self._stamps[-1]:
            # A copy reads its files afresh.
            self.assignment = replace(self.assignment)
        with self.journal.writing():
            self.adjustments = Adjustments.read(self.assignment, self.register, self.options, self.journal)
        people = sorted(self.adjustments.index.people, key=lambda each: (name_key(each.label), each.label))
        self.people = {person.label: person for person in people}
        self._stamps, self._results = stamps, {}

    def remembered(self, register: Register, forget: Iterable[str] = ()) -> ClassOptions:
        """Return the options of the last run, except those in `forget`."""
        return ClassOptions(out=self.store.folder, forget=list(forget)).with_remembered(register)

    @property
    def version(self) -> str:
        """A string that changes with every decision, and at the start and the end of every run or regrade."""
        is_graded = bool(self.register.last_run and self.register.last_run.points)
        rules = self.register.inputs.get(RULES_INPUT)
        return f"{self._run} {is_graded} {rules} {hash(tuple(self._stamps[1:]))}"

    def result(self, student: str) -> Result | None:
        """Return a student's result with every decision so far, or None if a run has not reached them yet."""
        person = self.people.get(student)
        labels = person.own_labels if person else []
        stored = next(filter(None, map(self._stored_under, labels)), None)
        if not (person and stored):
            return None
        if self._results.get(student, (None,))[0] is not stored:
            self._results[student] = stored, self.adjustments.reapply(stored.changed(student=student), person)
        return self._results[student][1]

    def results(self) -> list[Result]:
        return [result for student in self.people if (result := self.result(student))]

    def graded(self) -> ClassResult:
        rows = self.results()
        warnings = list(class_warnings(rows, self.register, self.adjustments))
        return ClassResult(
            self.assignment,
            self.store,
            rows,
            warnings=warnings,
            differences=list(self.adjustments.differences),
        )

    def result_if_given(self, submission: str, student: str) -> Result | None:
        """Return the result that a student would have if the teacher said that this submission is theirs."""
        owner = self.people[student]
        sender = next(each for each in self.register.senders if each.is_active and each.label == submission)
        if owner.senders and owner.senders[0].run > sender.run:
            return self.result(student)
        holders = (each.label for each in self.people.values() if each.senders and each.senders[0] is sender)
        stored = next(map(self.result, holders), None) or self.store.load(
            self.store.uncounted_path(sender.attempts[-1].digest)
        )
        if not stored:
            return None
        work = next((each for each in sender.attempts if each.digest == stored.submission_hash), None)
        person = replace(owner, senders=[sender], holds=[], own_labels=[*owner.own_labels, *sender.labels])
        return self.adjustments.apply(stored, person, work)

    def submission(self, result: Result) -> Submission:
        """Return the files that were graded. Raise InputError, with the reason, if there are none."""
        try:
            return self.reader_of(result)()
        except OSError as error:
            raise InputError(text("{file} cannot be read: {why}.", file=result.student, why=error)) from None

    def reader_of(self, result: Result) -> Callable[[], Submission]:
        """Return a function that reads the files that were graded, which any thread may call later."""
        senders = self.people[result.student].senders
        attempts = (work for sender in senders for work in sender.attempts)
        work = next((each for each in attempts if each.digest == result.submission_hash), None)
        if not senders:
            raise InputError(text("Nothing was submitted."))
        if work is None:
            raise InputError(text("A newer submission has come in, which the run has not graded yet."))
        if work.result:
            raise InputError(text("The files of this result are not in the folder. Grade the class again."))
        if work.problem:
            raise InputError(work.problem)
        return partial(submission_of, work, result.student, self.store)

    def _stored_under(self, label: str) -> Result | None:
        path = self.store.result_path(label)
        stamp = stamp_of(path)
        if path not in self._stored or self._stored[path][0] != stamp:
            self._stored[path] = stamp, self.store.load(path) if stamp else None
        return self._stored[path][1]

    def _watched_files(self) -> list[Path]:
        sheets = (path for name in HEADERS for path in self.options.sheets(name).values() if path)
        return [
            self.store.folder / REGISTER_NAME,
            self.journal.path,
            *sheets,
            self.assignment.folder / RULES_NAME,
        ]

    def _find_assignment(self, register: Register) -> Assignment:
        folder = self.store.folder
        try:
            found = find(self._named_assignment or assignment_in(folder, register))
        except InputError as error:
            raise InputError(
                text("{why} Say where the assignment is now with --assignment.", why=error.message)
            ) from None
        if found.name != register.assignment:
            raise InputError(f"{folder} holds results for {register.assignment}, not {found.name}.")
        data = register.settings.get("data")
        left_out = [folder, path_from(folder, register.settings["source"])]
        return replace(found, other_data=path_from(folder, data) if data else None, left_out=left_out)


def read_register(store: Store) -> Register:
    """Return the folder's register. Raise InputError if it has none that `grade review` can use."""
    register = store.register()
    if not (register or store.result_paths()):
        raise InputError(
            text("{folder} holds no results. Give the --out folder of a class run.", folder=store.folder)
        )
    if not (register and register.last_run):
        raise InputError(
            text(
                "An earlier version of the grader wrote {folder}. Grade the class into it once more, which keeps your decisions.",
                folder=store.folder,
            )
        )
    require_journal(store.folder, register)
    return register


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
