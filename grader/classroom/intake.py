"""Copy each student's files into the store, so that grades never depend on a download that may be gone."""

from collections.abc import Sequence

from grader.classroom.choose import Choice, choose
from grader.classroom.labels import carry_labels
from grader.classroom.layouts import Arrival, Upload
from grader.classroom.register import Member, Register, Sender, StoredWork
from grader.classroom.store import Store
from grader.grading.grader import Grader
from grader.model.submission import File, Submission


def take_in(arrivals: Sequence[Arrival], register: Register, store: Store, grader: Grader) -> None:
    """Store what was sent, and record it in `register`. It replaces the same sender's earlier work, and no other."""
    # Each submission's digest as version 0.1.0 made it, from only the main file and the table.
    short_digests: dict[str, str] = {}

    def kept(arrival: Arrival, attempt: Upload) -> StoredWork:
        if attempt.lost:
            return StoredWork(
                digest=Submission("").digest, time=attempt.time, problem=attempt.lost, is_lost=True
            )
        choice = choose(arrival.identity.shown, attempt.entries, grader)
        short_digests[choice.submission.digest] = choice.submission.chosen_digest
        return _stored_work(choice, attempt, store)

    found = [
        Sender(
            identity=each.identity,
            place=each.place,
            run=register.run,
            flags=each.flags,
            attempts=[kept(each, attempt) for attempt in each.attempts],
        )
        for each in arrivals
    ]
    pairs, gone = carry_labels(found, register.senders)
    for now, before in pairs:
        # Version 0.1.0 did not remember its manifest, so unchanged files keep the time in its result.
        for work, earlier in zip(now.attempts[-1:], before.attempts[-1:], strict=False):
            if earlier.digest in (work.digest, short_digests.get(work.digest)):
                work.earlier_time = earlier.earlier_time
                work.earlier_digest = earlier.digest if earlier.result else earlier.earlier_digest
    with_result = {
        label
        for student, labels in register.senders_of.items()
        if store.result_path(student).exists()
        for label in labels
    }
    with_row = {label for labels in register.senders_of.values() for label in labels}
    for sender in gone:
        # The teacher drops a submission that is no longer sent by deleting its result.
        if register.is_complete and sender.label in with_row and sender.label not in with_result:
            sender.is_active, sender.attempts = False, []
    register.senders = [*found, *gone]


def enrol(members: Sequence[Member], register: Register) -> None:
    """Replace the roster in `register`. Those who are no longer on it stay as inactive members."""
    _, left = carry_labels(members, register.members)
    for member in left:
        member.is_active = False
    register.members = [*members, *left]


def _stored_work(choice: Choice, attempt: Upload, store: Store) -> StoredWork:
    submission, table = choice.submission, choice.submission.table
    return StoredWork(
        digest=submission.digest,
        files={path: store.keep(content) for path, content in submission.files.items()},
        main=submission.main,
        main_name=submission.main_name,
        table=(table.name, store.keep(table.content)) if table else None,
        time=attempt.time,
        notes=choice.notes,
        problem=choice.problem,
    )


def submission_of(work: StoredWork, student: str, store: Store) -> Submission:
    """Read a submission back from the store. Raise OSError if one of its files is lost or damaged."""
    files = {path: store.kept(name) for path, name in work.files.items()}
    table = File(work.table[0], store.kept(work.table[1])) if work.table else None
    return Submission(student, files, work.main, table, work.main_name)
