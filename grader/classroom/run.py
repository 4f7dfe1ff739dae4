"""One run over a class: take the submissions into the store, then bring every grade up to date with it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from grader.assignment.folder import Assignment
from grader.classroom.adjustments import Adjustments
from grader.classroom.class_grading import ClassGrading, Progress, Publisher
from grader.classroom.class_result import ClassResult
from grader.classroom.course_records import roster_of
from grader.classroom.decisions import HEADERS, blank_sheet
from grader.classroom.earlier_work import keep_earlier_work
from grader.classroom.gather import GatheredClass, check_course_data, gather, holds_code
from grader.classroom.input_signatures import require_journal, signatures, submission_signatures
from grader.classroom.intake import enrol, take_in
from grader.classroom.old_folders import register_of, rescue_decisions
from grader.classroom.open_questions import rules_in_force
from grader.classroom.options import ClassOptions, home_of
from grader.classroom.pools import Pool, local_pool
from grader.classroom.register import LastRun, Register
from grader.classroom.schedule import Durations, OnRunning, Scheduler
from grader.classroom.sheets import read_roster
from grader.classroom.store import Store
from grader.grading.grader import Grader
from grader.grading.options import preload
from grader.model.errors import AssignmentError, GraderError, InputError
from grader.model.messages import text


def run_class(
    source: Path,
    options: ClassOptions,
    publisher: Publisher,
    progress: Progress,
    on_scored: Callable[[ClassResult], Progress] = lambda graded: lambda done, total: None,
    on_running: OnRunning = lambda seconds: None,
) -> ClassResult:
    """Grade the submissions in `source` into `options.out`, and then search for the lines to fix.

    `on_scored` is called once the gradebook is written, and returns the progress callback for the search.
    """
    store = Store(options.out)
    with ExitStack() as stack:
        # A refusal leaves no new folder behind.
        is_new = not store.folder.is_dir()
        if not is_new:
            stack.enter_context(store.locked())
        earlier = store.register()
        is_named, options = bool(options.assignment), options.with_remembered(earlier)
        publisher.language = options.lang or publisher.language
        settings = options.to_remember(source)
        # Each signature is taken before its file is read, so that what is saved meanwhile shows as changed.
        inputs = submission_signatures(options.out, settings)
        gathered = gather(source, options, stack)
        if earlier and not is_named and earlier.settings.get("source") != settings["source"]:
            _refuse_another_homework(source, gathered.assignment, options)
        if not (gathered.arrivals or options.roster):
            raise InputError(text("{folder} holds no submissions.", folder=source))
        grader = stack.enter_context(closing(_grader(gathered, earlier, options, source)))
        is_data_odd = grader.runs_code and check_course_data(grader.assignment)
        if is_new:
            stack.enter_context(store.locked())
        register = _open_register(store, grader, options)
        register.settings, register.home = settings, home_of(options.out)
        register.inputs = inputs | signatures(options.out, register)
        register.last_run = LastRun(
            language=publisher.language,
            unlisted=list(gathered.unlisted_work),
            unassigned_files=list(gathered.unassigned_files),
            is_data_odd=is_data_odd,
            late=grader.assignment.settings.late,
        )
        adjustments = _update_register(register, gathered, store, grader, options)
        graded = ClassResult(grader.assignment, store)
        grading = ClassGrading(
            graded, grader, adjustments, register, publisher, progress, counts_best=options.attempt == "best"
        )
        if not grader.runs_code:
            # A quick pass without code must not throw away what a whole run found.
            with suppress(GraderError):
                whole = Grader(
                    gathered.assignment, replace(options, csv_only=False), secrets=[source, options.out]
                )
                grading.fingerprints.add(whole.fingerprint)
        open_pool, durations = partial(_pool, grader, options, len(register.senders)), Durations(store)
        scheduler = stack.enter_context(Scheduler(open_pool, grader, on_running, durations.note))
        grading.grade_everyone(scheduler, durations.expected)
        grading.hold_common_faults(is_confirmed=options.confirm, is_data_odd=is_data_odd)
        grading.publish()
        register.is_complete, register.last_run.points = True, grader.assignment.points
        with suppress(AssignmentError):
            register.last_run.rules = rules_in_force(grader.assignment)
        store.save(register)
        grading.search_everyone(scheduler, on_scored(graded))
        return graded


def _refuse_another_homework(source: Path, remembered: Assignment, options: ClassOptions) -> None:
    """Raise InputError if a new download is recognised as answering another assignment than the folder's."""
    found = remembered
    if remembered.settings.recognise:
        with suppress(InputError), ExitStack() as stack:
            found = gather(source, replace(options, assignment=None), stack).assignment
    if found.name != remembered.name and not set(found.settings.recognise) & set(
        remembered.settings.recognise
    ):
        raise _holds_other_results(options.out, remembered.name, found.name)


def _holds_other_results(out: Path, held_for: str, wanted: str) -> InputError:
    return InputError(
        f"{out} holds results for {held_for}, not {wanted}. "
        "Each assignment needs its own --out folder. If the wrong one was recognised, pass --assignment."
    )


def _pool(grader: Grader, options: ClassOptions, senders: int) -> AbstractContextManager[Pool]:
    if options.scheduler:
        from grader.classroom.cluster import cluster_pool

        return cluster_pool(grader, options.scheduler)
    return local_pool(grader, min(options.cores, senders))


def _grader(
    gathered: GatheredClass, register: Register | None, options: ClassOptions, source: Path
) -> Grader:
    """Make the grader for this run. Refuse practice data unless it was asked for."""
    entries = [entry for each in gathered.arrivals for attempt in each.attempts for entry in attempt.entries]
    stored = (work for sender in (register.senders if register else ()) for work in sender.attempts)
    has_code = holds_code(entries) or any(work.main for work in stored)
    if has_code and register is None and not options.scheduler:
        preload(gathered.assignment, options)
    grader = Grader(gathered.assignment, options, has_code=has_code, secrets=[source, options.out])
    if grader.assignment.data.kind == "practice" and not options.practice:
        raise InputError(
            "A class needs the real data: pass --data DIR. To try it on made-up data, pass --practice."
        )
    return grader if options.scheduler else grader.require_confinement()


def _open_register(store: Store, grader: Grader, options: ClassOptions) -> Register:
    """Return the folder's register, or a new one, and create any missing sheets. Refuse another assignment's folder."""
    assignment, register = grader.assignment, store.register()
    results = [] if register else list(filter(None, map(store.load, store.result_paths())))
    held_for = register.assignment if register else results[0].assignment if results else assignment.name
    # Up to version 0.2.0, an assignment in `hw1/teacher` was called "teacher".
    if held_for not in (assignment.name, assignment.path.name):
        raise _holds_other_results(store.folder, held_for, assignment.name)
    if register is None:
        rescue_decisions(results, assignment.settings.late, options, store)
        register = register_of(results, assignment.name, store)
    register.assignment = assignment.name
    require_journal(store.folder, register)
    for name in HEADERS:
        own = store.folder / f"{name}.csv"
        if not getattr(options, name) and not own.exists():
            store.write(own, blank_sheet(name))
    return register


def _update_register(
    register: Register, gathered: GatheredClass, store: Store, grader: Grader, options: ClassOptions
) -> Adjustments:
    """Take in the roster and the submissions, and read the sheets. The register is saved only if all are read."""
    assignment, late = grader.assignment, grader.assignment.settings.late
    register.run += 1
    if options.roster:
        enrol(read_roster(options.roster, late), register)
    elif gathered.is_from_nbgrader and assignment.course_records.students:
        enrol(roster_of(assignment.course_records, gathered.arrivals), register)
    elif "roster" in options.forget:
        enrol([], register)
    keep_earlier_work(options, store, grader)
    take_in(gathered.arrivals, register, store, grader)
    return Adjustments.for_update(assignment, register, options)
