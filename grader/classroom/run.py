"""One run over a class: grade what has changed, and store each result as it arrives."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from grader.assignment.settings import Config
from grader.classroom import sheets
from grader.classroom.choose import Choice, choose
from grader.classroom.gather import ClassOptions, Gathered, gather
from grader.classroom.matching import Finder, name_key
from grader.classroom.pools import local_pool, usable_cores
from grader.classroom.results import Change, ClassResult, light
from grader.classroom.review import Review
from grader.classroom.schedule import Scheduler
from grader.classroom.store import Store
from grader.classroom.students import Attempt, Enrolled
from grader.grading.job import Submission, Terms
from grader.grading.request import Options
from grader.grading.submission import ungraded
from grader.model.errors import InputError
from grader.model.messages import Translator, text
from grader.model.result import Result, note
from grader.reports.class_files import write_class_files, write_student_page

T = TypeVar("T")
Progress = Callable[[int, int], None]
BLANK_SHEETS = {"overrides.csv": "student,check,points,comment", "extensions.csv": "student,due"}


def run_class(
    source: Path, options: Options, settings: ClassOptions, language: str, progress: Progress
) -> ClassResult:
    with ExitStack() as stack:
        gathered = gather(source, options, settings, stack)
        terms = _terms(gathered, source, options, settings)
        store = Store(settings.out)
        stack.enter_context(store.locked())
        run = _ClassRun(
            gathered, terms, store, settings, Translator(language, [terms.assignment.folder]), progress
        )
        if settings.scheduler:
            from grader.classroom.cluster import cluster_pool

            open_pool = partial(cluster_pool, terms, settings.scheduler)
        else:
            open_pool = partial(
                local_pool, terms, min(settings.jobs or usable_cores(), len(gathered.students))
            )
        with Scheduler(open_pool, terms) as scheduler:
            return run.grade(scheduler)


def _terms(gathered: Gathered, source: Path, options: Options, settings: ClassOptions) -> Terms:
    terms = options.terms(
        gathered.assignment,
        has_code=gathered.has_code,
        secrets=[source, settings.out],
        runs_here=not settings.scheduler,
    )
    if terms.data.kind == "practice" and not settings.practice:
        raise InputError(
            "A class needs the real data: pass --data DIR. To try it on made-up data, pass --practice."
        )
    return terms


class _ClassRun:
    def __init__(
        self,
        gathered: Gathered,
        terms: Terms,
        store: Store,
        settings: ClassOptions,
        translator: Translator,
        progress: Progress,
    ) -> None:
        self._terms = terms
        self._store = store
        self._counts_best = settings.attempt == "best"
        self._translator = translator
        self._progress = progress
        self._outcome = ClassResult(terms.assignment, store, warnings=gathered.warnings)
        self._students = gathered.students + self._former_students(gathered.students)
        # A quick pass without code must not throw away what a whole run found.
        self._fingerprints = {terms.fingerprint, replace(terms, run_code=True).fingerprint}
        self._review = Review(
            terms.assignment.config,
            self._by_student(settings.overrides, "overrides.csv", sheets.read_overrides),
            self._by_student(settings.extensions, "extensions.csv", sheets.read_extensions),
        )

    def grade(self, scheduler: Scheduler) -> ClassResult:
        self._progress(0, len(self._students))
        for enrolled in self._students:
            self._start(enrolled, scheduler)
        scheduler.finish()
        outcome = self._outcome
        outcome.rows.sort(key=lambda row: (name_key(row.student), row.student))
        outcome.changes.sort(key=lambda change: name_key(change.student))
        if self._terms.assignment.config.late and (
            untimed := sum(bool(r.files) and not r.submitted_at for r in outcome.rows)
        ):
            outcome.warnings.append(
                text("No late rule was applied to {count} submissions whose time is unknown.", count=untimed)
            )
        write_class_files(outcome)
        return outcome

    def _former_students(self, students: list[Enrolled]) -> list[Enrolled]:
        """Those with a stored result and no submission any more. Their grades stay."""
        paths = self._store.result_paths()
        for stored in filter(None, map(self._store.load, paths[:1])):
            if stored.assignment != self._terms.assignment.name:
                raise InputError(
                    f"{self._store.folder} holds results for {stored.assignment}. Choose another --out."
                )
        current = {self._store.result_path(enrolled.student) for enrolled in students}
        former = filter(None, (self._store.load(path) for path in paths if path not in current))
        return [
            Enrolled(r.student, r.lms_id) for r in former if self._store.result_path(r.student) not in current
        ]

    def _by_student(
        self, given: Path | None, name: str, read: Callable[[Path, Config], Mapping[str, T]]
    ) -> dict[str, T]:
        path = given or self._store.folder / name
        blank = f"\ufeff{BLANK_SHEETS[name]}\r\n".encode()
        if not given and (not path.exists() or path.read_bytes() == blank):
            self._store.write(path, blank)
            return {}
        finder, matched = Finder(self._students), dict[str, T]()
        for spelled, value in read(path, self._terms.assignment.config).items():
            enrolled = finder.find(spelled) or finder.find("", spelled)
            if enrolled is None:
                self._outcome.warnings.append(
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
            result.files = [file.name for file in choice.submission.files]
            done[number] = self._review.apply(result, enrolled, attempts[number], choice, before)
            if len(done) == len(attempts):
                self._finish(_counted(done, len(enrolled.attempts)), before)

        for number, attempt in enumerate(attempts):
            choice = choose(enrolled.student, attempt.entries, self._terms)
            submission = choice.submission
            stored = (
                self._store.attempt_path(enrolled.student, submission.digest) if len(attempts) > 1 else None
            )
            known = self._store.load(stored) if stored else before and _copy(before)
            if choice.problem:
                arrived(number, choice, ungraded(submission, self._terms, choice.problem))
            elif known and self._is_current(known, submission):
                arrived(number, choice, known)
            else:
                self._outcome.graded += 1
                scheduler.add(submission, partial(arrived, number, choice))

    def _is_current(self, stored: Result, submission: Submission) -> bool:
        is_same = stored.submission_hash == submission.digest and stored.fingerprint in self._fingerprints
        return is_same and stored.student == submission.student and not stored.has_fault

    def _without_submission(self, enrolled: Enrolled, before: Result | None) -> Result:
        if before and before.files:
            message = text("This result is from an earlier run: the submission is no longer there.")
            enrolled.flags.append(note("no_longer_sent", message))
            return self._review.apply(
                _copy(before), enrolled, Attempt(time=before.submitted_at), None, before
            )
        result = ungraded(Submission(enrolled.student), self._terms, text("Nothing was submitted."))
        return self._review.apply(result, enrolled, Attempt(), None, before)

    def _finish(self, result: Result, before: Result | None) -> None:
        record = result.to_json()
        self._store.write(self._store.result_path(result.student), record)
        write_student_page(self._store, result, record, self._translator)
        if before and (before.score, before.final) != (result.score, result.final):
            self._outcome.changes.append(
                Change(result.student, *(r.score if r.final else None for r in (before, result)))
            )
        self._outcome.rows.append(light(result))
        self._progress(len(self._outcome.rows), len(self._students))


def _copy(result: Result) -> Result:
    """Deep enough that a review of the copy leaves `result` as it was."""
    return msgspec.structs.replace(result, checks=[copy(check) for check in result.checks])


def _counted(results: dict[int, Result], sent: int) -> Result:
    """The best attempt, unless one that could not be graded might be better. Of equals, the later."""
    number = max(results, key=lambda each: (results[each].has_fault, results[each].score, each))
    if sent > 1:
        position = number + 1 + sent - len(results)
        results[number].notes.append(
            note("attempt_chosen", text("Attempt {number} of {count} counts.", number=position, count=sent))
        )
    return results[number]
