"""Record all the teacher's files in turn, with a second and slower pass if a task was not reached."""

from collections.abc import Callable, Iterable
from pathlib import Path

from grader.checks.work import Work
from grader.code.statements import Statement
from grader.derive.assembling import task_of
from grader.derive.budget import STATEMENT_SECONDS, Budget
from grader.derive.callers import sources_to_run
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls, record
from grader.model.errors import AssignmentError

# A call is noted as it begins, so a statement that trains for long has shown all that it will by then.
FIRST_SECONDS = 4
NOT_FOUND = ("FileNotFoundError", "ModuleNotFoundError")


def record_all(
    work: Work,
    examples: list[Statement],
    marked: MarkedSolution,
    budget: Budget,
    progress: Callable[[str], None],
) -> list[NotebookCalls]:
    """Return a recording of each file. A notebook has the files that those before it write, as in grading."""
    sources = {each.path: each for each in sources_to_run(work, marked)}
    recordings: dict[str, NotebookCalls] = {}

    def run(path: str, again: str = "", seconds: float = FIRST_SECONDS) -> None:
        progress(f"Running {path}{again}")
        earlier = written_for(path)
        recordings[path] = record(work, sources[path], examples, marked, budget, earlier, seconds)
        if not recordings[path].written:
            work.note_writes_nothing(sources[path], earlier)

    def written_for(path: str) -> dict[str, bytes]:
        """Names do not always tell the order, so a notebook that has missed another's file gets all of theirs."""
        if path not in recordings:
            return _written_in(map(recordings.get, work.notebooks_before(sources[path])))
        written = _written_in(recordings[each] for each in recordings if each != path)
        errors = (fault.error for fault in recordings[path].faults.values() if fault.error)
        missed = {Path(each.name).stem for each in errors if each.kind in NOT_FOUND}
        is_helped = path in work.notebooks and any(each in name for each in missed for name in written)
        return written if is_helped else recordings[path].earlier

    for path in dict.fromkeys([*filter(sources.__contains__, work.notebooks), *sources]):
        run(path)
    for path in sources:
        if written_for(path) != recordings[path].earlier:
            run(path, " again, after the other notebooks")
        was_stopped = any(fault.limit == "statement_seconds" for fault in recordings[path].faults.values())
        has_time = budget.stage_seconds_left > STATEMENT_SECONDS * budget.scale
        if was_stopped and has_time and _has_uncalled_task(recordings.values(), marked):
            run(path, " again, with more time", STATEMENT_SECONDS)
    return [recordings[path] for path in sources]


def require_examples_run(examples: list[Statement], recordings: list[NotebookCalls]) -> None:
    """Raise AssignmentError for an example that fails after every file."""
    for example in examples:
        faults = [each.faults.get(example) for each in recordings]
        if all(faults) and faults[0] and not faults[0].limit:
            raise AssignmentError(f"{example.place().describe()}: {faults[0].message}")


def _has_uncalled_task(recordings: Iterable[NotebookCalls], marked: MarkedSolution) -> bool:
    called = {task_of(note, each, marked) for each in recordings for note in each.notes.values()}
    return any(not task.is_variable and task not in called for task in marked.tasks.values())


def _written_in(recordings: Iterable[NotebookCalls | None]) -> dict[str, bytes]:
    return {name: content for each in recordings if each for name, content in each.written.items()}
