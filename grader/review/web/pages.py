"""The routes of the app's screens. They change nothing."""

from collections import Counter
from collections.abc import Iterator

import msgspec
from flask import Blueprint, Response, request

from grader.classroom.concerns import concerns, queue
from grader.classroom.journal import (
    TOTAL,
    Change,
    Dismissal,
    Entry,
    Extension,
    Imported,
    Mark,
    Owners,
    Prompt,
    RowValue,
    RubricItem,
    Ruling,
)
from grader.classroom.open_questions import words_of
from grader.model.messages import Message, joined, shortened, text
from grader.model.result import points
from grader.output import class_view, view
from grader.output.html import TEMPLATES, class_overview
from grader.review.questions import Question
from grader.review.web.cells import shown
from grader.review.web.context import context, render, student_link, translator

routes = Blueprint("pages", __name__)
MOST_ENTRIES, MOST_PAIRS, MOST_NAMES = 200, 50, 3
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
            (at + 1, entries[at], _described(entries[at]))
            for at in reversed(range(start, end))
            if entries[at].decisions
        ],
        undone={entry.undoes for entry in entries},
        earlier=start,
    )


def _described(entry: Entry) -> Message:
    """Describe a journal entry in one line of the history."""
    change, subjects = entry.decisions[0], list(dict.fromkeys(each.key[0] for each in entry.decisions))
    who = joined((text("{student}", student=each) for each in subjects[:MOST_NAMES]), "; ")
    if len(subjects) > MOST_NAMES:
        who = text("{students} and {count} more", students=who, count=len(subjects) - MOST_NAMES)
    source = [text("from {file}", file=entry.source)] if entry.source else []
    return joined([who, *_outcome(change), *source], " · ")


def _outcome(change: Change) -> Iterator[Message]:
    """Yield the parts of a history line that say what a change did."""
    journal = context().opened.journal
    match change.after or change.before:
        case Mark():
            yield text("{name}", name=change.key[1])
            yield journal.described(change.after if isinstance(change.after, Mark) else Mark(), change.key)
        case Owners() | Extension():
            yield (
                journal.described(change.after, change.key)
                if isinstance(change.after, RowValue)
                else text("Removed")
            )
        case Imported():
            yield text("Kept, whatever {file} says", file=change.key[-1])
        case RubricItem(text=words, cost=cost):
            sentence = text("Rubric item: {name} (−{cost})", name=words, cost=cost)
            yield from [sentence] if change.after else [sentence, text("Removed")]
        case Dismissal():
            yield text("{name}", name=change.key[1])
            yield text("Dismissed") if change.after else text("Back in the queue")
        case Ruling(decision=decision):
            yield text("{name}", name=words_of(change.key[1]))
            answer = text("Accepted") if decision == "accept" else text("Rejected")
            yield answer if change.after else text("Back in the queue")
        case _:
            yield text("Where the answer is looked for")
