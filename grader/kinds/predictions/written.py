"""Grade a notebook by the file of predictions that it writes."""

from collections.abc import Sequence
from dataclasses import dataclass

from grader.checking.blame import Blame
from grader.checking.mistakes import Mistake
from grader.checking.packages import blocking_package, install_advice
from grader.formats.code.statements import Statement
from grader.grading.job import Terms
from grader.grading.scoring import unscored
from grader.kinds.predictions.advice import advice
from grader.kinds.predictions.checks import record_judgement
from grader.kinds.predictions.form import Judgement, judge_predictions
from grader.kinds.predictions.found_files import found_files
from grader.kinds.predictions.metrics import accuracy
from grader.model.limits import MEGABYTE
from grader.model.messages import Message, joined, text
from grader.model.result import Place, Result, note
from grader.sandbox.host.runner import Run, Runner

BYTES_PER_ROW = 1000


@dataclass
class Written:
    name: str
    judgement: Judgement
    writer: Statement | None


def grade_output(
    statements: Sequence[Statement], terms: Terms, runner: Runner, result: Result, handed_in: Judgement | None
) -> None:
    run = runner.run(statements)
    runner.kernel.kill()
    files = _prediction_files(runner, run, terms)
    chosen = max(
        files, key=lambda file: (not file.judgement.problems, not file.judgement.is_template), default=None
    )
    judgement = chosen.judgement if chosen else _no_file()
    _note_choice(result, files, chosen)
    blame = Blame(run)
    writer = chosen.writer if chosen else None
    # A later attempt to save that failed would have been the last file.
    writers = [*filter(None, [writer]), *blame.ran_after(blame.failed_writers, writer)]
    causes = [cause for each in writers for cause in blame.causes(each)]
    package = blocking_package([run.faults[cause] for cause in causes], run, terms.assignment.config.packages)
    place = writer.place() if writer else None
    if judgement.problems and causes:
        place = _blame_error(judgement, run, causes[-1], blame.origin(causes[-1]))
    elif causes:
        fault = run.faults[blame.origin(causes[-1])]
        message = text("This error may have changed the predictions: {error}", error=fault.message)
        result.notes.append(note("error_before_output", message, fault.place))
    elif judgement.problems and run.faults:
        fault = next(iter(run.faults.values()))
        message = text(
            "Statements that failed: {count}. The first: {error}", count=len(run.faults), error=fault.message
        )
        result.notes.append(note("first_error", message, fault.place))
    if handed_in is not None:
        _compare(result, handed_in, judgement, terms, install_advice(package) if package else None)
    elif package:
        result.checks += [
            unscored(check_id, "environment", install_advice(package))
            for check_id in terms.assignment.config.points
        ]
    else:
        record_judgement(result, judgement, terms.data, made_here=True, place=place)
    found = advice(run, terms, judgement.labels or (handed_in.labels if handed_in else []))
    result.notes += found
    result.flags += [each for each in found if each.id == "predicted_training"]


def _prediction_files(runner: Runner, run: Run, terms: Terms) -> list[Written]:
    """The latest first."""
    expected = terms.data.expected
    max_bytes = MEGABYTE + BYTES_PER_ROW * len(expected.ids)
    files = []
    for found in found_files(
        runner.kernel.folder, list(run.writers), terms.data.given_files.values(), max_bytes
    ):
        name = found.name.removeprefix("content/")
        if found.content is None:
            message = text(
                "{file} is refused: it is a link, a pipe, or far too large to be predictions.", file=name
            )
            judgement = Judgement(
                [Mistake("file_refused", message)], is_attempt=name.lower().endswith(".csv")
            )
        else:
            judgement = judge_predictions(name, found.content, expected)
        if not judgement.problems or judgement.is_attempt or "submi" in name.rpartition("/")[2].lower():
            files.append(Written(name, judgement, run.writers.get(found.name)))
    return files


def _no_file() -> Judgement:
    hint = "End the notebook by saving the predictions, for example with to_csv."
    return Judgement([Mistake("no_prediction_file", "The notebook wrote no file of predictions.", hint)])


def _note_choice(result: Result, files: list[Written], chosen: Written | None) -> None:
    if chosen and len(files) > 1:
        message = text(
            "The notebook wrote {count} prediction files. The last usable one counts: {file}.",
            count=len(files),
            file=chosen.name,
        )
        result.notes.append(note("several_files", message))
        names = ", ".join(file.name for file in reversed(files))
        result.flags.append(
            note("several_files", text("Prediction files, in the order written: {files}.", files=names))
        )


def _blame_error(judgement: Judgement, run: Run, last: Statement, first: Statement) -> Place:
    cause = run.faults[first]
    sentences = [
        text(
            "An error kept the predictions out of the file, in {where}: {error}",
            where=cause.place.describe(),
            error=cause.message,
        )
    ]
    if last is not first:
        effect = run.faults[last]
        sentences.append(
            text("Later, in {where}: {error}", where=effect.place.describe(), error=effect.message)
        )
    hint = "Restart the kernel and run all the cells in order. The notebook has to work that way."
    for problem in judgement.problems:
        problem.hint = None
    judgement.problems.insert(
        0,
        Mistake(
            f"over_{cause.limit}" if cause.limit else "error_before_output", joined(sentences, "\n"), hint
        ),
    )
    return cause.place


def _compare(
    result: Result, handed_in: Judgement, written: Judgement, terms: Terms, obstacle: Message | None
) -> None:
    """Say how far the notebook reproduces the table that was handed in with it."""
    if handed_in.problems:
        return
    if terms.data.kind == "practice":
        result.notes.append(
            note(
                "not_compared",
                text("The notebook ran on practice data, so it cannot be compared with the CSV."),
            )
        )
        return
    if obstacle or written.problems:
        message = text(
            "The notebook does not reproduce the CSV. {why}", why=obstacle or written.problems[0].message
        )
        share = 0.0
    else:
        share = result.metrics["reproduced"] = accuracy(written.labels, handed_in.labels)
        total = len(written.labels)
        message = text(
            "The notebook reproduces {same} of the CSV's {total} predictions.",
            same=round(share * total),
            total=total,
        )
    result.notes.append(note("reproduction", message))
    if share < 0.9:
        result.flags.append(note("not_reproduced", message))
