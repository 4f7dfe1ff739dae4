"""One run over a class: grade what has changed, and store each result as it arrives."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from grader.classroom import sheets
from grader.classroom.choose import Choice, choose
from grader.classroom.gather import Gathered, gather
from grader.classroom.matching import Finder, name_key
from grader.classroom.options import ClassOptions
from grader.classroom.pools import local_pool, usable_cores
from grader.classroom.results import Change, ClassResult, light
from grader.classroom.review import Review
from grader.classroom.schedule import Scheduler
from grader.classroom.store import Store
from grader.classroom.students import Attempt, Enrolled
from grader.grading.grader import Grader
from grader.model.errors import GraderError, InputError
from grader.model.messages import text
from grader.model.result import Result, note
from grader.model.submission import Submission

T = TypeVar("T")
Progress = Callable[[int, int], None]
BLANK_SHEETS = {"overrides.csv": "student,check,points,comment", "extensions.csv": "student,due"}


class Publisher(Protocol):
    """Writes the pages and the gradebook, while the run holds the folder."""

    def publish_student(self, graded: ClassResult, result: Result, record: bytes) -> None: ...

    def publish_class(self, graded: ClassResult) -> None: ...


def run_class(source: Path, options: ClassOptions, publisher: Publisher, progress: Progress) -> ClassResult:
    with ExitStack() as stack:
        gathered = gather(source, options, stack)
        secrets = [source, options.out]
        grader = Grader(gathered.assignment, options, has_code=gathered.has_code, secrets=secrets)
        stack.enter_context(closing(grader))
        if grader.assignment.data.kind == "practice" and not options.practice:
            raise InputError(
                "A class needs the real data: pass --data DIR. To try it on made-up data, pass --practice."
            )
        if options.scheduler:
            from grader.classroom.cluster import cluster_pool

            open_pool = partial(cluster_pool, grader, options.scheduler)
        else:
            jobs = min(options.jobs or usable_cores(), len(gathered.students))
            open_pool = partial(local_pool, grader.require_confinement(), jobs)
        store = Store(options.out)
        stack.enter_context(store.locked())
        run = _ClassRun(gathered, grader, store, options, publisher, progress)
        if not grader.runs_code:
            # A quick pass without code must not throw away what a whole run found.
            with suppress(GraderError):
                whole = Grader(gathered.assignment, replace(options, csv_only=False), secrets=secrets)
                run.fingerprints.add(whole.fingerprint)
        with Scheduler(open_pool, grader) as scheduler:
            return run.grade(scheduler)


class _ClassRun:
    def __init__(
        self,
        gathered: Gathered,
        grader: Grader,
        store: Store,
        options: ClassOptions,
        publisher: Publisher,
        progress: Progress,
    ) -> None:
        assignment = grader.assignment
        # A stored result with one of these is still good.
        self.fingerprints = {grader.fingerprint}
        self._grader = grader
        self._store = store
        self._counts_best = options.attempt == "best"
        self._publisher = publisher
        self._progress = progress
        self._graded = ClassResult(assignment, store, warnings=gathered.warnings)
        self._students = gathered.students + self._former_students(gathered.students)
        self._review = Review(
            assignment,
            self._by_student(
                options.overrides, "overrides.csv", partial(sheets.read_overrides, worths=assignment.points)
            ),
            self._by_student(
                options.extensions,
                "extensions.csv",
                partial(sheets.read_extensions, settings=assignment.settings),
            ),
        )

    def grade(self, scheduler: Scheduler) -> ClassResult:
        self._progress(0, len(self._students))
        for enrolled in self._students:
            self._start(enrolled, scheduler)
        scheduler.finish()
        graded = self._graded
        graded.rows.sort(key=lambda row: (name_key(row.student), row.student))
        graded.changes.sort(key=lambda change: name_key(change.student))
        if self._grader.assignment.settings.late and (
            untimed := sum(bool(r.files) and not r.submitted_at for r in graded.rows)
        ):
            graded.warnings.append(
                text("No late rule was applied to {count} submissions whose time is unknown.", count=untimed)
            )
        self._publisher.publish_class(graded)
        return graded

    def _former_students(self, students: list[Enrolled]) -> list[Enrolled]:
        """Those with a stored result and no submission any more. Their grades stay."""
        paths = self._store.result_paths()
        for stored in filter(None, map(self._store.load, paths[:1])):
            if stored.assignment != self._grader.assignment.name:
                raise InputError(
                    f"{self._store.folder} holds results for {stored.assignment}. Choose another --out."
                )
        current = {self._store.result_path(enrolled.student) for enrolled in students}
        former = filter(None, (self._store.load(path) for path in paths if path not in current))
        return [
            Enrolled(r.student, r.lms_id) for r in former if self._store.result_path(r.student) not in current
        ]

    def _by_student(
        self, given: Path | None, name: str, read: Callable[[Path], Mapping[str, T]]
    ) -> dict[str, T]:
        path = given or self._store.folder / name
        blank = f"\ufeff{BLANK_SHEETS[name]}\r\n".encode()
        if not given and (not path.exists() or path.read_bytes() == blank):
            self._store.write(path, blank)
            return {}
        finder, matched = Finder(self._students), dict[str, T]()
        for spelled, value in read(path).items():
            enrolled = finder.find(spelled) or finder.find("", spelled)
            if enrolled is None:
                self._graded.warnings.append(
                    text("{file} names {student}, who is not in this class.", file=path.name, student=spelled)
                )
            elif matched.setdefault(enrolled.student, value) is not value:
                raise InputError(f"{path.name} spells {enrolled.student} in two ways. Use one.")
        return matched

    def _start(self, enrolled: Enrolled, scheduler: Scheduler) -> None:
        before = self._store.load(self._store.result_path(enrolled.student))
        if not enrolled.attempts:
            self._finish(self._without_submission(enrolled, before), before)
            return
        attempts = enrolled.attempts if self._counts_best else enrolled.attempts[-1:]
        done: dict[int, Result] = {}

        def arrived(number: int, choice: Choice, result: Result) -> None:
            if len(attempts) > 1:
                self._store.write(
                    self._store.attempt_path(enrolled.student, result.submission_hash), result.to_json()
                )
            result = result.changed(files=[file.name for file in choice.submission.chosen])
            done[number] = self._review.apply(result, enrolled, attempts[number], choice, before)
            if len(done) == len(attempts):
                self._finish(_counted(done, len(enrolled.attempts)), before)

        for number, attempt in enumerate(attempts):
            choice = choose(enrolled.student, attempt.entries, self._grader)
            submission = choice.submission
            stored = (
                self._store.attempt_path(enrolled.student, submission.digest) if len(attempts) > 1 else None
            )
            known = self._store.load(stored) if stored else before
            if choice.problem:
                arrived(number, choice, self._grader.ungraded(submission, choice.problem))
            elif known and self._is_current(known, submission):
                arrived(number, choice, known)
            else:
                self._graded.graded += 1
                scheduler.add(submission, partial(arrived, number, choice))

    def _is_current(self, stored: Result, submission: Submission) -> bool:
        is_same = stored.submission_hash == submission.digest and stored.fingerprint in self.fingerprints
        return is_same and stored.student == submission.student and not stored.has_fault

    def _without_submission(self, enrolled: Enrolled, before: Result | None) -> Result:
        if before and before.files:
            message = text("This result is from an earlier run: the submission is no longer there.")
            enrolled.flags.append(note("no_longer_sent", message))
            return self._review.apply(before, enrolled, Attempt(time=before.submitted_at), None, before)
        result = self._grader.ungraded(Submission(enrolled.student), text("Nothing was submitted."))
        return self._review.apply(result, enrolled, Attempt(), None, before)

    def _finish(self, result: Result, before: Result | None) -> None:
        record = result.to_json()
        self._store.write(self._store.result_path(result.student), record)
        self._publisher.publish_student(self._graded, result, record)
        if before and (before.score, before.final) != (result.score, result.final):
            self._graded.changes.append(
                Change(result.student, *(r.score if r.final else None for r in (before, result)))
            )
        self._graded.rows.append(light(result))
        self._progress(len(self._graded.rows), len(self._students))


def _counted(results: dict[int, Result], sent: int) -> Result:
    """The best attempt, unless one that could not be graded might be better. Of equals, the later."""
    number = max(results, key=lambda each: (results[each].has_fault, results[each].score, each))
    if sent == 1:
        return results[number]
    message = text("Attempt {number} of {count} counts.", number=number + 1 + sent - len(results), count=sent)
    return results[number].changed(notes=[*results[number].notes, note("attempt_chosen", message)])
