"""Give each person in a class a result: the stored one while it is still valid, or else a new one."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec

from grader.classroom.adjustments import Adjustments, class_warnings
from grader.classroom.class_result import ClassResult, ScoreChange, final_score, without_evidence
from grader.classroom.identity import name_key
from grader.classroom.intake import submission_of
from grader.classroom.losses import CommonFault, Crashes, common_faults
from grader.classroom.options import path_from
from grader.classroom.people import Person
from grader.classroom.register import Register, StoredWork
from grader.classroom.schedule import Scheduler
from grader.classroom.shared_work_flags import flag_shared_work
from grader.gate.gate import Gate
from grader.grading.grader import Grader
from grader.model.messages import Message, joined, text
from grader.model.result import NOTHING_SUBMITTED, Points, Result, note
from grader.model.submission import Submission

# Called with how many are done, and how many there are.
Progress = Callable[[int, int], None]


class Publisher(Protocol):
    """Writes the pages and the gradebook, while the run holds the folder."""

    language: str

    def publish_student(self, graded: ClassResult, result: Result, record: bytes) -> None: ...

    def publish_class(self, graded: ClassResult) -> None: ...


class ResultSource(Protocol):
    """Supplies a result when no stored one is valid. In a run, this is the scheduler."""

    def add(self, submission: Submission, when_done: Callable[[Result], None]) -> None: ...

    def finish(self) -> None: ...


class ClassGrading:
    """Fills in a `ClassResult`. Call `grade_everyone`, `hold_common_faults` and `publish`, in that order."""

    def __init__(
        self,
        graded: ClassResult,
        grader: Grader,
        adjustments: Adjustments,
        register: Register,
        publisher: Publisher,
        progress: Progress,
        *,
        counts_best: bool,
    ) -> None:
        # A stored result with one of these fingerprints is still valid.
        self.fingerprints = {grader.fingerprint}
        # The hashes of submissions whose stored results are not valid all the same.
        self.outdated: set[str] = set()
        self._graded, self._store = graded, graded.store
        self._grader, self._adjustments, self._register = grader, adjustments, register
        self._publisher, self._progress = publisher, progress
        self._gate = Gate(grader.assignment)
        self._counts_best = counts_best
        self._people = {person.label: person for person in adjustments.index.people}
        self._rows: dict[str, Result] = {}
        self._crashes: dict[str, Crashes] = {}
        # None for a score that was not final.
        self._earlier_scores: dict[str, Points | None] = {}

    def grade_everyone(
        self, scheduler: ResultSource, seconds: Callable[[Person], float] = lambda _: 0
    ) -> None:
        """Give everyone a result, starting with those who are expected to take the most `seconds`."""
        self._progress(0, len(self._people))
        flag_shared_work(
            list(self._people.values()), self._store, self._grader, counts_best=self._counts_best
        )
        for person in sorted(self._people.values(), key=seconds, reverse=True):
            self._start(person, scheduler)
        self._start_uncounted(scheduler)
        scheduler.finish()

    def hold_common_faults(self, *, is_confirmed: bool, is_data_odd: bool) -> None:
        """Hold the scores of those who failed as much of the class did, unless the teacher confirmed it."""
        common = common_faults(self._crashes, self._register.confirmed, is_data_odd=is_data_odd)
        if is_confirmed or not common:
            self._register.confirmed += [fault.way for fault in common]
            return
        message = joined(self._why_held(common))
        for student in {student for fault in common for student in fault.students}:
            hold = note("common_fault", message)
            self._write(
                result := self._adjustments.with_holds(self._graded[student], self._people[student], [hold])
            )
            if "common_fault" not in result.dismissed:
                self._graded.alarm = message

    def publish(self) -> None:
        """List the scores that changed, delete the files under former labels, and write the class's pages."""
        graded, register = self._graded, self._register
        graded.rows = sorted(self._rows.values(), key=lambda row: (name_key(row.student), row.student))
        for row in graded.rows:
            score = final_score(row)
            if self._earlier_scores.get(row.student, score) != score:
                graded.changes.append(ScoreChange(row.student, self._earlier_scores[row.student], score))
        graded.warnings = list(class_warnings(graded.rows, register, self._adjustments))
        graded.differences = list(self._adjustments.differences)
        if graded.differences:
            graded.warnings.append(
                text(
                    "Rows that are gone, or back at an earlier value: {count}. Confirm them in grade review, or with --accept-sheets. {rows}",
                    count=len(graded.differences),
                    rows=joined(each.message for each in graded.differences),
                )
            )
        # Some file systems take two spellings for one name.
        current = set(map(str.casefold, self._people))
        labels = {label for each in (*register.members, *register.senders) for label in each.labels}
        self._store.remove([label for label in labels if label.casefold() not in current])
        self._publisher.publish_class(graded)

    def search_everyone(self, scheduler: Scheduler, progress: Progress) -> None:
        """Search for the lines to fix. No score changes, and the next run resumes a stopped search."""
        waiting = [
            row
            for row in self._graded.rows
            if row.awaits_search and row.fingerprint == self._grader.fingerprint
        ]
        done = itertools.count(1)

        def arrived(result: Result) -> None:
            self._write(result)
            progress(next(done), len(waiting))

        for row in waiting:
            attempts = self._people[row.student].senders[0].attempts
            work = next(each for each in attempts if each.digest == row.submission_hash)
            if isinstance(found := self._result_or_submission(work, row.student, None), Submission):
                scheduler.add(found, self._through_gate(work, arrived), self._graded[row.student])
        scheduler.finish()
        if waiting:
            self._graded.rows = [self._rows[row.student] for row in self._graded.rows]
            self._publisher.publish_class(self._graded)

    def _why_held(self, common: Sequence[CommonFault]) -> Iterator[Message]:
        """Yield the sentences that say what is held, and what to do about it."""
        if alike := [fault for fault in common if not fault.disputed_check]:
            largest = max(alike, key=lambda fault: len(fault.students))
            yield text(
                "{count} of {total} submissions fail in the same way, so their scores are held: {way}.",
                count=len(largest.students),
                total=len(self._crashes),
                way=largest.way.rstrip("."),
            )
            yield text("Check the data and the assignment.")
        if disputed := [fault for fault in common if fault.disputed_check]:
            source = path_from(self._store.folder, self._register.settings["source"])
            yield text(
                "A third or more of the attempts disagree with the solution on {checks}, so the scores of those students ({count}) are held.",
                checks=", ".join(fault.disputed_check for fault in disputed),
                count=len({student for fault in disputed for student in fault.students}),
            )
            yield text(
                "A derived check may be unfair. Calibrate it with `{command}`, and grade again.",
                command=shlex.join(
                    ["grade", "new", str(self._grader.assignment.folder), "--samples", str(source)]
                ),
            )
        yield text("If the fault is the students' own, run again with --confirm.")

    def _start(self, person: Person, scheduler: ResultSource) -> None:
        """Start on one person's result. It is written once each attempt that may count has been graded."""
        before = self._stored(person)
        if before:
            self._earlier_scores[person.label] = final_score(before)
        if not person.senders:
            if before and before.is_absent and before.fingerprint in self.fingerprints:
                result = before
            else:
                result = self._grader.ungraded(Submission(person.label), NOTHING_SUBMITTED)
            self._write(self._adjustments.apply(result, person, None))
            return
        sender = person.senders[0]
        person.flags += sender.flags
        if sender.run != self._register.run:
            message = text("This result is from an earlier run: the submission is no longer there.")
            person.flags.append(note("no_longer_sent", message))
        attempts = sender.attempts if self._counts_best else sender.attempts[-1:]
        done: dict[int, Result] = {}

        def arrived(number: int, result: Result) -> None:
            work = attempts[number]
            if len(attempts) > 1:
                self._store.write(self._store.attempt_path(person.label, work.digest), result.to_json())
            result = result.changed(files=work.chosen_names or result.files)
            done[number] = self._adjustments.apply(result, person, work)
            if len(done) == len(attempts):
                counted = _best_attempt(done, len(sender.attempts))
                # One student could send any number of files under names that are not on the roster.
                if all(flag.id != "not_on_roster" for flag in person.flags):
                    self._crashes[person.label] = Crashes.of(counted, self._grader.assignment)
                self._write(counted)

        for number, work in enumerate(attempts):
            path = self._store.attempt_path(person.label, work.digest)
            is_counted = len(attempts) == 1 or (before and before.submission_hash == work.digest)
            known = before if is_counted else self._store.load(path)
            found = self._result_or_submission(work, person.label, known)
            if isinstance(found, Result):
                arrived(number, found)
            else:
                self._graded.graded += 1
                scheduler.add(found, self._through_gate(work, partial(arrived, number)))

    def _start_uncounted(self, scheduler: ResultSource) -> None:
        """Keep a result for each submission that a decision has set aside, so that an undo needs no run."""
        store, people = self._store, self._people.values()
        in_use = {id(each) for person in people for each in person.senders[:1]}
        in_use |= {
            id(each) for person in people for each in person.senders if each.run < person.senders[0].run
        }
        wanted = {
            store.uncounted_path(work.digest): (work, sender.label)
            for sender in self._register.senders
            if id(sender) not in in_use
            for work in (sender.attempts if self._counts_best else sender.attempts[-1:])
        }
        for path in set(store.result_paths("uncounted")) - wanted.keys():
            path.unlink()

        def arrived(path: Path, result: Result) -> None:
            store.write(path, result.to_json())

        for path, (work, label) in wanted.items():
            if isinstance(found := self._result_or_submission(work, label, store.load(path)), Submission):
                scheduler.add(found, self._through_gate(work, partial(arrived, path)))

    def _through_gate(
        self, work: StoredWork, when_done: Callable[[Result], None]
    ) -> Callable[[Result], None]:
        """Screen a new result before it is stored, since pages and exported comments are made from the store."""

        def screened(result: Result) -> None:
            when_done(
                self._gate.screened(result, lambda: submission_of(work, result.student, self._store).files)
            )

        return screened

    def _stored(self, person: Person) -> Result | None:
        """Return a person's stored result, which may lie under a label that they had before."""
        own = (label for label in person.labels if label == person.label or label not in self._people)
        stored = [
            result
            for label in dict.fromkeys(own)
            if (result := self._store.load(self._store.result_path(label)))
        ]
        return min(stored, key=lambda result: result.is_absent, default=None)

    def _result_or_submission(
        self, work: StoredWork, student: str, known: Result | None
    ) -> Result | Submission:
        """Return a result if there is no need to grade, or else the submission to grade."""
        if work.problem:
            return self._grader.ungraded(
                Submission(student), work.problem, "assignment" if work.is_lost else None
            )
        is_same = known and known.submission_hash == work.digest and known.fingerprint in self.fingerprints
        if (
            known
            and is_same
            and not (known.has_fault or known.may_have_been_killed or work.digest in self.outdated)
        ):
            return known
        try:
            if work.result:
                return msgspec.json.decode(self._store.kept(work.result), type=Result)
            return submission_of(work, student, self._store)
        except OSError as error:
            return self._grader.failed(Submission(student), error)

    def _write(self, result: Result) -> None:
        record = result.to_json()
        self._store.write(self._store.result_path(result.student), record)
        self._publisher.publish_student(self._graded, result, record)
        is_new = result.student not in self._rows
        self._rows[result.student] = without_evidence(result)
        if is_new:
            self._progress(len(self._rows), len(self._people))


def _best_attempt(results: dict[int, Result], sent: int) -> Result:
    """Return the best attempt's result. On a tie, return the later one.

    An attempt that could not be graded goes before all others, since it might have been the best.
    """
    number = max(results, key=lambda each: (results[each].has_fault, results[each].score, each))
    if sent == 1:
        return results[number]
    message = text("Attempt {number} of {count} counts.", number=number + 1 + sent - len(results), count=sent)
    return results[number].changed(notes=[*results[number].notes, note("attempt_chosen", message)])
