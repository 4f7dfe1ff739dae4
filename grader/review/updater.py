"""Carry decisions through to the results, the students' pages and the gradebook.

Code is run only after a change in tasks.toml, and only for the submissions that it may affect.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from grader.assignment.files import digest_of
from grader.classroom.adjustments import Adjustments
from grader.classroom.class_grading import ClassGrading
from grader.classroom.class_result import ClassResult
from grader.classroom.input_signatures import decision_signatures, is_decision
from grader.classroom.open_questions import may_change, rules_in_force
from grader.classroom.pools import local_pool
from grader.classroom.register import Register
from grader.classroom.schedule import Scheduler
from grader.classroom.store import InUse
from grader.derive.checks.leniency import FILE_NAME as RULES_NAME
from grader.grading.grader import Grader
from grader.model.errors import GraderError, InputError
from grader.model.messages import Message, text
from grader.model.result import Result
from grader.model.submission import Submission
from grader.output.class_files import ClassFiles
from grader.review.open_class import FOR_RUNS_ONLY, RULES_INPUT, OpenClass, read_register

POLL_SECONDS = 1
# After an update, the thread rests for this many times as long as the update took.
REST_FACTOR = 3
UP_TO_DATE = text("The gradebook and the students' pages are up to date.")
UPDATING = text("Saved. The gradebook is being updated.")
RUN_IN_PROGRESS = text(
    "A run is using the folder. Decisions are saved, and reach the gradebook when it ends."
)


class Updater:
    """Keeps the gradebook up to date, in the background between `start` and `stop`. `status` says how it stands."""

    def __init__(self, opened: OpenClass, *, trust: bool = False) -> None:
        self._opened, self._trust = opened, trust
        self.status: Message = UPDATING
        self._updating = threading.Lock()
        self._wanted, self._stopped = threading.Event(), threading.Event()

    def start(self) -> None:
        self._wanted.set()
        threading.Thread(target=self._update_until_stopped, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.update()

    def soon(self) -> None:
        """Ask the background thread for an update, without waiting for it."""
        self.status = UPDATING if self.status == UP_TO_DATE else self.status
        self._wanted.set()

    def update(self) -> None:
        """Apply any new decisions now. A failure is reported in `status`."""
        with self._updating:
            self._wanted.clear()
            try:
                store = self._opened.store
                if not _is_current(read_register(store), self._opened):
                    with store.locked(briefly=True):
                        _apply_decisions(self._opened, trust=self._trust)
                self.status = UPDATING if self._wanted.is_set() else UP_TO_DATE
            except InUse:
                self.status = RUN_IN_PROGRESS
            except (GraderError, OSError) as error:
                why = error.message if isinstance(error, GraderError) else error
                self.status = text("Decisions are saved, but the gradebook is not updated. {why}", why=why)

    def _update_until_stopped(self) -> None:
        while not self._stopped.is_set():
            started = time.monotonic()
            self.update()
            self._stopped.wait(REST_FACTOR * (time.monotonic() - started))
            self._wanted.wait(POLL_SECONDS)


def _is_current(register: Register, opened: OpenClass) -> bool:
    """Return whether the stored results already include every decision."""
    applied = {key: each for key, each in register.inputs.items() if is_decision(key)}
    is_applied = applied == decision_signatures(opened.store.folder, register.settings)
    return register.is_complete and is_applied and not _new_rules(register, opened)


def _new_rules(register: Register, opened: OpenClass) -> dict[str, str]:
    """Return the signature of tasks.toml under its key, if that file has changed since the results were made."""
    path = opened.assignment.folder / RULES_NAME
    if RULES_INPUT not in register.inputs or not path.is_file():
        return {}
    signature = digest_of(path)
    return {} if signature == register.inputs[RULES_INPUT] else {RULES_INPUT: signature}


def _apply_decisions(opened: OpenClass, *, trust: bool) -> None:
    """Repeat the last steps of a run, with the stored results in place of grading where they still hold."""
    store, register = opened.store, read_register(opened.store)
    last_run, options = register.last_run, opened.remembered(register, forget=FOR_RUNS_ONLY)
    new_rules = _new_rules(register, opened)
    grader = Grader(opened.assignment, options, has_code=False, secrets=opened.assignment.left_out)
    paths = (path for part in ("attempts", "uncounted", "results") for path in store.result_paths(part))
    results = filter(None, map(store.load, paths))
    stored = {result.submission_hash: result for result in results}
    is_whole = not register.is_complete or all(store.result_path(each).exists() for each in register.people)
    if not (last_run and last_run.points):
        raise InputError(text("The last run did not finish. Grade the class again."))
    if (
        not is_whole
        or last_run.points != grader.assignment.points
        or {each.data for each in stored.values()} - {grader.assignment.data.kind}
    ):
        raise InputError(
            text("The assignment or the results have changed since the last run. Grade the class again.")
        )
    rules = rules_in_force(grader.assignment) if new_rules else last_run.rules
    outdated = {
        digest for digest, each in stored.items() if new_rules and may_change(each, last_run.rules, rules)
    }
    if outdated:
        options = replace(opened.remembered(register, forget=("manifest", "roster")), trust=trust)
        grader = Grader(opened.assignment, options, secrets=opened.assignment.left_out).require_confinement()
        # If this is cut short, nobody knows the rules behind each result, and the next update regrades them all.
        last_run.rules, register.inputs[RULES_INPUT] = {}, ""
    adjustments = Adjustments.for_update(grader.assignment, register, options)
    grading = ClassGrading(
        ClassResult(grader.assignment, store),
        grader,
        adjustments,
        register,
        ClassFiles(last_run.language),
        lambda done, total: None,
        counts_best=options.attempt == "best",
    )
    # What has changed since they were made is for the next run to grade.
    grading.fingerprints |= {each.fingerprint for each in stored.values()}
    grading.outdated = outdated
    with closing(grader), Scheduler(partial(local_pool, grader, options.cores), grader) as scheduler:
        grading.grade_everyone(_ResultSource(stored, grader, scheduler, outdated))
        grading.hold_common_faults(is_confirmed=False, is_data_odd=last_run.is_data_odd)
        grading.publish()
        if outdated:
            grading.search_everyone(scheduler, lambda done, total: None)
    register.is_complete, register.inputs = True, register.inputs | new_rules
    last_run.rules = rules
    store.save(register)


@dataclass(frozen=True)
class _ResultSource:
    """Finds a submission's stored result, under whichever name it was graded, or regrades an outdated one."""

    # By the submission's hash.
    stored: Mapping[str, Result]
    grader: Grader
    scheduler: Scheduler
    outdated: Collection[str]

    def add(self, submission: Submission, when_done: Callable[[Result], None]) -> None:
        if submission.digest in self.outdated:
            self.scheduler.add(submission, when_done)
            return
        why = text("This submission has not been graded yet. Grade the class again.")
        when_done(self.stored.get(submission.digest) or self.grader.ungraded(submission, why, "environment"))

    def finish(self) -> None:
        self.scheduler.finish()
