"""Carry decisions through to the results, the students' pages and the gradebook, with no code run."""

import threading
import time
from collections.abc import Callable

from grader.classroom.adjustments import Adjustments
from grader.classroom.class_grading import ClassGrading
from grader.classroom.class_result import ClassResult
from grader.classroom.input_signatures import decision_signatures
from grader.classroom.register import Register
from grader.classroom.store import InUse, Store
from grader.grading.grader import Grader
from grader.model.errors import GraderError, InputError
from grader.model.messages import Message, text
from grader.model.result import Result
from grader.model.submission import Submission
from grader.output.class_files import ClassFiles
from grader.review.open_class import FOR_RUNS_ONLY, OpenClass, read_register

POLL_SECONDS = 1
# After an update, the thread rests for this many times as long as the update took.
REST_FACTOR = 3
UP_TO_DATE = text("The gradebook and the students' pages are up to date.")
UPDATING = text("Saved. The gradebook is being updated.")
RUN_IN_PROGRESS = text(
    "A run is using the folder. Decisions are saved, and reach the gradebook when it ends."
)
# The prefixes of those keys in `Register.inputs` that `decision_signatures` makes.
DECISION_ROLES = ("out", "overrides", "extensions", "matches")


class Updater:
    """Keeps the gradebook up to date, in the background between `start` and `stop`. `status` says how it stands."""

    def __init__(self, opened: OpenClass) -> None:
        self._opened = opened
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
                if not _is_current(read_register(store), store):
                    with store.locked(briefly=True):
                        _apply_decisions(self._opened)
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


def _is_current(register: Register, store: Store) -> bool:
    """Return whether the stored results already include every decision."""
    applied = {key: each for key, each in register.inputs.items() if key.partition(":")[0] in DECISION_ROLES}
    return register.is_complete and applied == decision_signatures(store.folder, register.settings)


def _apply_decisions(opened: OpenClass) -> None:
    """Repeat the last steps of a run, with the stored results in place of grading."""
    store, register = opened.store, read_register(opened.store)
    last_run, options = register.last_run, opened.remembered(register, forget=FOR_RUNS_ONLY)
    grader = Grader(opened.assignment, options, has_code=False, secrets=opened.assignment.left_out)
    stored = _StoredResults(store, grader)
    is_whole = not register.is_complete or all(store.result_path(each).exists() for each in register.people)
    if not (last_run and last_run.points):
        raise InputError(text("The last run did not finish. Grade the class again."))
    if (
        not is_whole
        or last_run.points != grader.assignment.points
        or stored.data - {grader.assignment.data.kind}
    ):
        raise InputError(
            text("The assignment or the results have changed since the last run. Grade the class again.")
        )
    signatures = decision_signatures(store.folder, register.settings)
    adjustments = Adjustments.read(grader.assignment, register, options)
    register.is_complete = False
    store.save(register)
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
    grading.fingerprints |= {each.fingerprint for each in stored.by_hash.values()}
    grading.grade_everyone(stored)
    grading.hold_common_faults(is_confirmed=False, is_data_odd=last_run.is_data_odd)
    grading.publish()
    others = {
        key: each for key, each in register.inputs.items() if key.partition(":")[0] not in DECISION_ROLES
    }
    register.is_complete, register.inputs = True, others | signatures
    store.save(register)


class _StoredResults:
    """A `ResultSource` that finds a submission's stored result, under whichever name it was graded."""

    def __init__(self, store: Store, grader: Grader) -> None:
        results = filter(None, map(store.load, [*store.attempt_paths(), *store.result_paths()]))
        self.by_hash = {result.submission_hash: result for result in results}
        self.data = {result.data for result in self.by_hash.values()}
        self._grader = grader

    def add(self, submission: Submission, when_done: Callable[[Result], None]) -> None:
        why = text("This submission has not been graded yet. Grade the class again.")
        when_done(
            self.by_hash.get(submission.digest) or self._grader.ungraded(submission, why, "environment")
        )

    def finish(self) -> None:
        pass
