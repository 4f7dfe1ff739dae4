"""Record all the teacher's files in turn, with a second and slower pass if a task was not reached."""

from collections.abc import Callable

from grader.checks.work import Work
from grader.code.statements import Statement
from grader.derive.assembling import task_of
from grader.derive.budget import STATEMENT_SECONDS, Budget
from grader.derive.callers import sources_to_run
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls, record
from grader.model.errors import AssignmentError


def record_all(
    work: Work,
    examples: list[Statement],
    marked: MarkedSolution,
    budget: Budget,
    progress: Callable[[str], None],
) -> list[NotebookCalls]:
    recordings = []
    for source in sources_to_run(work, marked):
        progress(f"Running {source.path}")
        recordings.append(record(work, source, examples, marked, budget))
    for number, recording in enumerate(recordings):
        was_stopped = any(fault.limit == "statement_seconds" for fault in recording.faults.values())
        has_time = budget.stage_seconds_left > STATEMENT_SECONDS * budget.scale
        if was_stopped and has_time and _has_uncalled_task(recordings, marked):
            progress(f"Running {recording.path} again, with more time")
            source = work.program.source(recording.path)
            recordings[number] = record(work, source, examples, marked, budget, STATEMENT_SECONDS)
    return recordings


def require_examples_run(examples: list[Statement], recordings: list[NotebookCalls]) -> None:
    """Raise AssignmentError for an example that fails after every file."""
    for example in examples:
        faults = [each.faults.get(example) for each in recordings]
        if all(faults) and faults[0] and not faults[0].limit:
            raise AssignmentError(f"{example.place().describe()}: {faults[0].message}")


def _has_uncalled_task(recordings: list[NotebookCalls], marked: MarkedSolution) -> bool:
    called = {task_of(note, each, marked) for each in recordings for note in each.notes.values()}
    return any(not task.is_variable and task not in called for task in marked.tasks.values())
