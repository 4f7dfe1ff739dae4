"""Run a notebook, and find the file of predictions that it wrote or the error that kept it from doing so."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.checks.blame import Blame
from grader.checks.check import STAFF_CAUSE
from grader.checks.mistakes import Mistake
from grader.checks.outside_causes import outside_cause
from grader.checks.work import Work, with_given
from grader.code.statements import Statement
from grader.model.messages import Message, joined, text
from grader.model.result import Place, note
from grader.model.settings import MEGABYTE
from grader.predictions.advice import advice, watch_request
from grader.predictions.expected import Answer, cells_of
from grader.predictions.form import FormReport, FoundTable, judge_predictions
from grader.predictions.found_files import found_files
from grader.predictions.task import PredictionTask
from grader.sandbox.host.protocol import Run

BYTES_PER_ROW, BYTES_PER_CELL = 1000, 30
# Staff get a flag if the notebook reproduces a smaller share of the table that was handed in.
LEAST_REPRODUCED = 0.9
WRITES_TABLE = re.compile(r"\b(?:to_csv|write_csv|savetxt|writerows?)\b")


@dataclass
class WrittenTable:
    """A file of predictions that the notebook wrote, and the statement that wrote it, if that is known."""

    name: str
    report: FormReport
    writer: Statement | None


def run_notebook(task: PredictionTask, work: Work, handed_in: FormReport | None) -> FoundTable:
    """Run the notebook, and return the last usable table that it wrote.

    If a table was handed in too, return that one, with a note on how far the notebook reproduces it.
    """
    main, watch = work.program.main, watch_request(task)
    if main.package_module:
        # Other checks import a package's file, which would skip what it does as a script.
        sandbox = work.new_sandbox(main.libraries, with_given(main, "", main.statements), watch=watch)
    else:
        sandbox = work.in_order(main, watch=watch)
    run = sandbox.run_base()
    # Checks of variables go on in this kernel, which saves running the notebook again.
    if not work.needs:
        sandbox.kernel.kill()
    files = _prediction_files(sandbox.kernel.folder, run, task, work)
    chosen = max(
        files, key=lambda file: (not file.report.problems, not file.report.is_template), default=None
    )
    found = FoundTable(chosen.report if chosen else _no_file(), is_written_here=True)
    _note_choice(found, files, chosen)
    causes = _explain_errors(found, run, chosen.writer if chosen else None)
    outside = outside_cause([run.faults[cause] for cause in causes], work)
    notes = advice(run, task, found.report.labels or (handed_in.labels if handed_in else []))
    if handed_in is not None:
        _compare(found, handed_in, task, outside.for_student if outside else None)
        found.report, found.is_written_here, found.place = handed_in, False, None
    elif outside:
        found.obstacle = (outside.cause, outside.for_student)
        found.flags.append(note(STAFF_CAUSE, outside.for_staff))
    found.notes += notes
    found.flags += [each for each in notes if each.id == "predicted_training"]
    return found


def _explain_errors(found: FoundTable, run: Run, writer: Statement | None) -> Sequence[Statement]:
    """Tell the student of the errors that bear on the file, and return the statements that raised them."""
    blame = Blame(run)
    # A later attempt to save that failed would have been the last file.
    failed_writers = [statement for statement, code in blame.failed_code.items() if WRITES_TABLE.search(code)]
    writers = [*filter(None, [writer]), *blame.ran_after(failed_writers, writer)]
    causes = [cause for each in writers for cause in blame.causes(each)]
    found.place = writer.place() if writer else None
    if found.report.problems and causes:
        found.place = _blame_error(found.report, run, causes[-1], blame.origin(causes[-1]))
    elif causes:
        fault = run.faults[blame.origin(causes[-1])]
        message = text("This error may have changed the predictions: {error}", error=fault.message)
        found.notes.append(note("error_before_output", message, fault.place))
    elif found.report.problems and run.faults:
        fault = next(iter(run.faults.values()))
        message = text(
            "Statements that failed: {count}. The first: {error}", count=len(run.faults), error=fault.message
        )
        found.notes.append(note("first_error", message, fault.place))
    return causes


def _prediction_files(folder: Path, run: Run, task: PredictionTask, work: Work) -> list[WrittenTable]:
    """Return the files that were meant as predictions, valid or not, the latest first."""
    bytes_per_row = BYTES_PER_ROW + BYTES_PER_CELL * len(task.expected.columns)
    max_bytes = MEGABYTE + bytes_per_row * len(task.expected.ids)
    there_before = [*task.files.values(), *work.spec.given.values(), *work.spec.files.values()]
    files = []
    shared = sum(file.entries for file in work.spec.course_files)
    for found in found_files(folder, list(run.writers), there_before, max_bytes, shared):
        name = found.name.removeprefix("content/")
        if found.content is None:
            message = text(
                "{file} is refused: it is a link, a pipe, or far too large to be predictions.", file=name
            )
            report = FormReport([Mistake("file_refused", message)], is_attempt=name.lower().endswith(".csv"))
        else:
            report = judge_predictions(name, found.content, task.expected)
        if not report.problems or report.is_attempt or "submi" in name.rpartition("/")[2].lower():
            files.append(WrittenTable(name, report, run.writers.get(found.name)))
    return files


def _no_file() -> FormReport:
    hint = "End the notebook by saving the predictions, for example with to_csv."
    return FormReport([Mistake("no_prediction_file", "The notebook wrote no file of predictions.", hint)])


def _note_choice(found: FoundTable, files: list[WrittenTable], chosen: WrittenTable | None) -> None:
    if chosen and len(files) > 1:
        message = text(
            "The notebook wrote {count} prediction files. The last usable one counts: {file}.",
            count=len(files),
            file=chosen.name,
        )
        found.notes.append(note("several_files", message))
        names = ", ".join(file.name for file in reversed(files))
        found.flags.append(
            note("several_files", text("Prediction files, in the order written: {files}.", files=names))
        )


def _blame_error(report: FormReport, run: Run, last: Statement, first: Statement) -> Place | None:
    """Put the error that `first` raised, and that led to `last` failing, at the head of the problems. Return its place."""
    cause = run.faults[first]
    sentences = [
        text(
            "An error kept the predictions out of the file, in {where}: {error}",
            where=(cause.place or first.place()).describe(),
            error=cause.message,
        )
    ]
    if last is not first:
        effect = run.faults[last]
        sentences.append(
            text(
                "Later, in {where}: {error}",
                where=(effect.place or last.place()).describe(),
                error=effect.message,
            )
        )
    hint = "Restart the kernel and run all the cells in order. The notebook has to work that way."
    for problem in report.problems:
        problem.hint = None
    mistake = f"over_{cause.limit}" if cause.limit else "error_before_output"
    report.problems.insert(0, Mistake(mistake, joined(sentences, "\n"), hint))
    return cause.place


def _compare(
    found: FoundTable, handed_in: FormReport, task: PredictionTask, obstacle: Message | None
) -> None:
    """Say how far the notebook reproduces the table that was handed in with it."""
    written = found.report
    if handed_in.problems:
        return
    if task.is_practice:
        message = text("The notebook ran on practice data, so it cannot be compared with the CSV.")
        found.notes.append(note("not_compared", message))
        return
    if obstacle or written.problems:
        message = text(
            "The notebook does not reproduce the CSV. {why}", why=obstacle or written.problems[0].message
        )
        share = 0.0
    else:
        same, total = sum(map(_is_same, written.labels, handed_in.labels)), len(written.labels)
        share = found.metrics["reproduced"] = same / total
        message = text(
            "The notebook reproduces {same} of the CSV's {total} predictions.",
            same=same,
            total=total,
        )
    found.notes.append(note("reproduction", message))
    if share < LEAST_REPRODUCED:
        found.flags.append(note("not_reproduced", message))


def _is_same(first: Answer, second: Answer) -> bool:
    """Whether two predictions agree. Fractions may have been rounded, or computed on another machine."""
    for one, other in zip(cells_of(first), cells_of(second), strict=True):
        if isinstance(one, str) or isinstance(other, str) or type(one) is type(other) is int:
            if one != other:
                return False
        elif not math.isclose(one, other, rel_tol=1e-3, abs_tol=1e-3):
            return False
    return True
