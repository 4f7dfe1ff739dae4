"""The routes that make decisions. Each replies with the number by which its decision can be undone."""

from typing import Any, Literal, TypeVar

import msgspec
from flask import Blueprint, abort, g, request

from grader.classroom.journal import TOTAL, Mark, RubricItem, Ruling
from grader.files.tables import cell_value
from grader.model.errors import InputError
from grader.model.messages import shortened, text
from grader.model.result import Points, points
from grader.output.view import printable
from grader.review.history import described
from grader.review.web.context import context, translator

routes = Blueprint("actions", __name__)
T = TypeVar("T")
LONGEST_COMMENT, LONGEST_ITEM, MOST_ITEMS = 5000, 300, 100
Reply = dict[str, Any]


class MarkRequest(msgspec.Struct):
    check: str
    # By student, the hash of the submission that the page showed. `shown` is the mark that it showed.
    seen: dict[str, str]
    shown: Mark | None
    items: tuple[str, ...] = ()
    comment: str = ""
    # The points as they were typed, after the items. None keeps those of `shown`, and "" leaves them to the items.
    points: str | None = None
    # For these too, None keeps what `shown` has.
    extra: str | None = None
    is_excused: bool | None = None


class ItemRequest(msgspec.Struct):
    check: str
    id: str
    shown: RubricItem | None
    # None removes the item.
    text: str | None
    cost: str = ""


class DismissRequest(msgspec.Struct):
    name: str
    signatures: dict[str, str]
    is_dismissed: bool


class AssignRequest(msgspec.Struct):
    submission: str
    students: list[str]


class PromptRequest(msgspec.Struct):
    check: str
    source: str


class RulingRequest(msgspec.Struct):
    check: str
    key: str
    decision: Literal["accept", "reject"]


class SettleRequest(msgspec.Struct):
    keys: list[tuple[str, ...]]
    accepts_source: bool


class UndoRequest(msgspec.Struct):
    number: int


@routes.post("/mark")
def give() -> Reply:
    asked, journal = _body(MarkRequest), context().opened.journal
    is_total, shown = asked.check == TOTAL, asked.shown or Mark()
    worth, rubric = 0 if is_total else context().check(asked.check).points, journal.rubric(asked.check)
    # Typed points may lie above the worth by the costs of that time. Other items count from the worth again.
    start = shown.start if asked.items == shown.items else shown.start and min(shown.start, points(worth))
    if asked.points is not None:
        costs = sum(rubric[name].cost for name in set(asked.items) & rubric.keys())
        start = points(_number(asked.points, worth) + costs) if asked.points.strip() else None
    mark = Mark(
        start=start,
        items=asked.items,
        comment=_lines(asked.comment, LONGEST_COMMENT),
        extra=shown.extra if asked.extra is None else _extra(asked.extra),
        is_excused=is_total and (shown.is_excused if asked.is_excused is None else asked.is_excused),
    )
    kept = mark if mark != Mark() else None
    reply = _decided(context().decider.give(asked.check, asked.seen, asked.shown, kept))
    own = context().result(min(asked.seen, default="")).checks_by_id.get(asked.check)
    return reply | {"mark": msgspec.to_builtins(kept), "points": own and own.override and own.override.points}


@routes.post("/item")
def set_item() -> Reply:
    asked, item = _body(ItemRequest), None
    worth = context().check(asked.check).points
    if asked.text is not None:
        cost = _number(asked.cost.strip().lstrip("-−") or "0", worth)
        item = RubricItem(text=" ".join(_lines(asked.text, LONGEST_ITEM).split()), cost=cost)
        if not item.text:
            raise InputError(text("Say what the rubric item is for."))
    if not asked.shown and len(context().opened.journal.rubric(asked.check)) >= MOST_ITEMS:
        raise InputError(text("A rubric has at most {count} items.", count=MOST_ITEMS))
    return _decided(context().decider.set_item(asked.check, asked.id, asked.shown, item))


@routes.post("/dismiss")
def dismiss() -> Reply:
    asked = _body(DismissRequest)
    return _decided(context().decider.dismiss(asked.name, asked.signatures, is_dismissed=asked.is_dismissed))


@routes.post("/assign")
def assign() -> Reply:
    asked = _body(AssignRequest)
    return _decided(context().decider.assign(asked.submission, asked.students), moves_results=True)


@routes.post("/prompt")
def set_prompt() -> Reply:
    asked = _body(PromptRequest)
    return _decided(context().decider.set_prompt(context().check(asked.check).id, asked.source))


@routes.post("/ruling")
def answer_question() -> Reply:
    asked = _body(RulingRequest)
    return _decided(context().decider.answer(asked.check, asked.key, Ruling(decision=asked.decision)))


@routes.post("/differences")
def settle_differences() -> Reply:
    asked = _body(SettleRequest)
    number = context().decider.settle_differences(asked.keys, accepts_source=asked.accepts_source)
    return _decided(number, moves_results=asked.accepts_source)


@routes.post("/undo")
def undo() -> Reply:
    opened, undone = context().opened, _body(UndoRequest).number
    people, number = set(opened.people), context().decider.undo(undone)
    said = text("Undone: {decision}", decision=described(opened.journal.entries[undone - 1], opened.journal))
    return _decided(number, moves_results=people != set(opened.people)) | {"notice": translator()(said)}


@routes.get("/status")
def status() -> Reply:
    return {"status": translator()(context().updater.status), "version": context().opened.version}


def _decided(number: int | None, *, moves_results: bool = False) -> Reply:
    """Have the gradebook updated, and return the reply to a decision.

    With `moves_results`, results go to another person, which must be done before the next page is drawn.
    """
    if moves_results:
        context().updater.update()
        context().opened.catch_up()
    else:
        context().updater.soon()
    return status() | {"number": number, "follows": g.version}


def _body(kind: type[T]) -> T:
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        abort(400, str(error))


def _number(typed: str, worth: float) -> Points:
    """Parse typed points, which must be from 0 to `worth`."""
    value = cell_value(typed)
    if isinstance(value, str) or not 0 <= value <= worth:
        raise InputError(
            text(
                "Points must be a number from 0 to {worth}, not “{typed}”.",
                worth=points(worth),
                typed=shortened(typed, 20),
            )
        )
    return points(value)


def _extra(typed: str) -> Points:
    if isinstance(value := cell_value(typed.strip() or "0"), str):
        raise InputError(text("Extra points must be a number, such as 2 or -0.5."))
    return points(value)


def _lines(typed: str, longest: int) -> str:
    if len(typed) > longest:
        raise InputError(text("This is too long. The most is {count} characters.", count=longest))
    return printable("\n".join(" ".join(line.split()) for line in typed.strip().splitlines()))
