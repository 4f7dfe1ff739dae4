"""The routes for the parts that a screen fetches: one answer, one notebook, and the groups of a question."""

from dataclasses import dataclass
from typing import Any

import msgspec
from flask import Blueprint, request

from grader.code.program import MOST_SOURCES
from grader.files.disk import decode
from grader.files.notebooks import CODE_SUFFIXES, Cell, read_cells
from grader.model.errors import InputError
from grader.model.messages import Message, shortened
from grader.model.result import Result
from grader.output import view
from grader.review.attached_files import FilesBeside
from grader.review.groups import AnswerGroup, may_show_something
from grader.review.notebook_runs import UNDER_WAY, NotebookOutputs
from grader.review.web.cells import ShownCell, shown
from grader.review.web.context import alias, context, render, translator

routes = Blueprint("answers", __name__)
TOP_OF_TABLE_BYTES, TOP_OF_TABLE_LINES = 4000, 12


@dataclass(frozen=True)
class ShownFile:
    cells: list[ShownCell]
    # Why the outputs are not from our own run.
    no_run: Message | None

    @property
    def is_waiting(self) -> bool:
        return self.no_run == UNDER_WAY


@routes.get("/groups")
def groups() -> dict[str, Any]:
    check, opened = context().check(request.args["check"]), context().opened
    found = context().groups.of(check.id)
    rubric = [
        {"id": name, "item": msgspec.to_builtins(item)}
        for name, item in opened.journal.rubric(check.id).items()
    ]
    return {"version": opened.version, "rubric": rubric, "groups": [_group(each, check.id) for each in found]}


@routes.get("/answer")
def answer() -> str:
    result, check = context().result(request.args["student"]), context().check(request.args["check"])
    own, questions = result.checks_by_id.get(check.id), context().groups.questions
    if own and check.id not in questions.by_id:
        return render(
            "verdict.html",
            check=own,
            item=view.item(own.changed(override=None, score=own.auto_score), translator()),
        )
    try:
        located = questions.locate(context().opened.submission(result))[check.id]
    except InputError as error:
        return render("message.html", why=translator()(error.message))
    found = located.answer
    file = _shown(result, located.file, [*found.cells, *found.strays])
    return render("answer.html", answer=found, file=file)


@routes.get("/notebook")
def notebook() -> str:
    """Render the main file and the table, with the names of the others. With `file`, render that one alone."""
    result, opened = context().result(request.args["student"]), context().opened
    try:
        submission = opened.submission(result)
        path, file = request.args.get("file", submission.main or ""), None
        if path in submission.files:
            cells = read_cells(
                path, submission.files[path], opened.options.limits_for(opened.assignment), is_main=False
            )
            cells = FilesBeside(path, submission.files).attached_to(cells)
            file = _shown(result, path, cells, may_run=path == submission.main or path.endswith(".ipynb"))
    except InputError as error:
        return render("message.html", why=translator()(error.message))
    others = [
        each for each in sorted(submission.files) if each != path and each.lower().endswith(CODE_SUFFIXES)
    ]
    table = None if "file" in request.args else submission.table
    top = b"\n".join(table.content[:TOP_OF_TABLE_BYTES].split(b"\n")[:TOP_OF_TABLE_LINES]) if table else b""
    return render(
        "notebook.html",
        student=result.student,
        file=file,
        path=request.args.get("file", ""),
        others=[] if "file" in request.args else others[:MOST_SOURCES],
        table=table,
        top_of_table=shortened(decode(top) or "", TOP_OF_TABLE_BYTES),
    )


def _shown(result: Result, path: str, cells: list[Cell], *, may_run: bool = True) -> ShownFile:
    """Prepare cells for display, with the outputs of our own run. Start that run if it is missing."""
    run = context().runs.get(result, path) if may_run and any(map(may_show_something, cells)) else None
    own = run if isinstance(run, NotebookOutputs) else None
    return ShownFile(shown(cells, own), run if isinstance(run, Message) else None)


def _group(group: AnswerGroup, check: str) -> dict[str, Any]:
    first = group.results[0]
    override = first.checks_by_id[check].override
    return {
        "title": translator()(group.title),
        "mark": msgspec.to_builtins(group.mark),
        "points": override and override.points,
        "isOutdated": bool(override and override.submission_hash != first.submission_hash),
        "members": [
            {
                "student": each.student,
                "name": view.printable(each.student),
                "alias": alias(each.student),
                "seen": each.submission_hash,
            }
            for each in group.results
        ],
    }
