"""The routes of the app's screens. They change nothing."""

from collections import Counter

import msgspec
from flask import Blueprint, Response, request

from grader.classroom.concerns import concerns, queue
from grader.classroom.journal import (
    TOTAL,
    Prompt,
)
from grader.model.messages import shortened, text
from grader.model.result import points
from grader.output import class_view, view
from grader.output.html import TEMPLATES, class_overview
from grader.review.history import described
from grader.review.questions import Question
from grader.review.web.cells import shown
from grader.review.web.context import context, render, student_link, translator

routes = Blueprint("pages", __name__)
MOST_ENTRIES, MOST_PAIRS = 200, 50
SIGN_TITLES = {
    "file": text("The same file"),
    "code": text("Code"),
    "comment": text("A comment"),
    "text": text("Written text"),
    "output": text("A saved output"),
    "shipped": text("The assignment's own code"),
}


@routes.get("/")
def to_do() -> str:
    opened = context().opened
    graded = opened.graded()
    asked = graded.questions
    return render(
        "queue.html",
        waiting=[each for each in asked if each.is_blocking],
        accepted=[each for each in asked if not each.is_blocking],
        listing=view.listing,
        queue=graded.queue,
        needs_a_person=graded.needs_a_person,
        ungraded=len(opened.people) - len(graded.rows),
        dismissed=queue(graded.rows, dismissed=True),
        warnings=graded.warnings,
        is_practice=any(row.data == "practice" for row in graded.rows),
        differences=graded.differences,
    )


@routes.get("/questions")
def questions() -> str:
    rows = [row for row in context().opened.results() if not row.is_absent]
    checks = [check for row in rows for check in row.checks]
    return render(
        "questions.html",
        handed_in=len(rows),
        by_hand=context().groups.questions.by_id,
        with_points=Counter(check.id for check in checks if check.override),
        not_passed=Counter(check.id for check in checks if check.status != "passed"),
    )


@routes.get("/question")
def question() -> str:
    check, questions = context().check(request.args["check"]), context().groups.questions
    asked, chosen = questions.by_id.get(check.id), context().opened.journal.value(Prompt, [check.id])
    return render(
        "question.html",
        check=check,
        worth=points(check.points),
        chosen=chosen and chosen.source,
        is_located=asked and asked != Question(),
        prompt=shown(asked.text) if asked else [],
        solution=shown(asked.solution) if asked else [],
        prompts=questions.common_text if asked else [],
        shortened=shortened,
    )


@routes.get("/student")
def student() -> str:
    result, opened, _ = context().result(request.args["student"]), context().opened, translator()
    person = opened.people[result.student]
    known = [check for check in result.checks if check.id in opened.assignment.points]
    return render(
        "appeal.html",
        result=result,
        total=view.total(result, _),
        concerns=[each for each in concerns(result) if not each.check],
        checks=[
            (check, view.item(check, _), msgspec.to_builtins(opened.adjustments.mark(person, check.id)))
            for check in known
        ],
        total_id=TOTAL,
        total_mark=msgspec.to_builtins(opened.adjustments.mark(person, TOTAL)),
        remarks=view.remarks([*result.notes, *result.errors], _),
        badges=class_view.badges(result),
        badge_words=class_view.BADGES,
    )


@routes.get("/shared")
def shared() -> str:
    opened, student = context().opened, request.args.get("student")
    pairs = [pair for pair in opened.store.shared_work().pairs if student in (None, pair.left, pair.right)]
    start = max(request.args.get("start", 0, type=int), 0)
    listed = pairs[start : start + MOST_PAIRS]
    results = (opened.result(name) for pair in listed for name in (pair.left, pair.right) if name)
    flags = {
        each.student: each
        for result in results
        if result
        for each in concerns(result)
        if each.name == "shared_work"
    }
    more = start + MOST_PAIRS if start + MOST_PAIRS < len(pairs) else None
    return render(
        "shared.html", pairs=listed, flags=flags, student=student, more=more, sign_titles=SIGN_TITLES
    )


@routes.get("/class")
def whole_class() -> str:
    return render("whole_class.html", **class_overview(context().opened.graded(), student_link))


@routes.get("/table.js")
def table_script() -> Response:
    return Response((TEMPLATES / "table.js").read_bytes(), mimetype="text/javascript")


@routes.get("/history")
def history() -> str:
    entries = context().opened.journal.entries
    end = min(request.args.get("end", len(entries), type=int), len(entries))
    start = max(end - MOST_ENTRIES, 0)
    return render(
        "history.html",
        entries=[
            (at + 1, entries[at], described(entries[at], context().opened.journal))
            for at in reversed(range(start, end))
            if entries[at].decisions
        ],
        undone={entry.undoes for entry in entries},
        earlier=start,
    )
