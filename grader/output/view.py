"""Prepare a result for a student: in their language, with no staff flag and no detail of a hidden check."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from grader.model.messages import Translator, joined, text
from grader.model.result import CheckResult, Extra, Note, Picture, Place, Points, Result, Status, points

TAB_WIDTH = 4
# Control characters, and the marks that reverse the direction of text.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub Actions obeys `::name::` at the start of a line, and `##[name]` anywhere.
WORKFLOW_COMMAND = re.compile(r":(?=:)|#(?=#\[)")
# A snippet is stored as code, which prints these.
SNIPPET_TITLES = {
    each.id: each for each in (text("Expected:"), text("Expected, for example:"), text("Yours:"))
}
SNIPPET_TITLE = re.compile(rf"print\('({'|'.join(SNIPPET_TITLES)})'")
STATUS_WORDS = {
    "passed": text("passed"),
    "partial": text("partly right"),
    "failed": text("failed"),
    "missing": text("not attempted"),
    "unscored": text("not graded yet"),
}


@dataclass(frozen=True)
class ListedLine:
    """A line of the student's code, as a page shows it."""

    # None if an older result did not store it, and it cannot be worked out.
    number: int | None
    indent: int
    code: str
    is_highlighted: bool


def listing(check: CheckResult) -> list[ListedLine]:
    """Return a check's code, line by line, without the indent that all share: a phone has no room for it."""
    if not check.source:
        return []
    lines = check.source.split("\n")
    first, place = check.source_line, check.place
    matching = [index for index, line in enumerate(lines) if place and _is_at(line, place)]
    if place and not first and len(matching) == 1 and matching[0] < place.line:
        first = place.line - matching[0]
    highlighted = [index for index in matching if first and place and first + index == place.line]
    lines = [line.expandtabs(TAB_WIDTH).rstrip() for line in lines]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    shared = min((indent for indent, line in zip(indents, lines, strict=True) if line), default=0)
    return [
        ListedLine(
            first + index if first else None,
            max(indents[index] - shared, 0),
            line.lstrip(),
            index in highlighted and check.is_lost,
        )
        for index, line in enumerate(lines)
    ]


def _is_at(line: str, place: Place) -> bool:
    is_cut = place.code.endswith("…")
    return line.strip().startswith(place.code[:-1]) if is_cut else line.strip() == place.code


def printable(content: str) -> str:
    """Replace the characters that could hide or rearrange text."""
    return UNPRINTABLE.sub("\ufffd", content)


def log_safe(content: str) -> str:
    """Make text unable to move a terminal's cursor or to command a CI runner."""
    return WORKFLOW_COMMAND.sub(r"\g<0> ", printable(content))


@dataclass(frozen=True)
class Item:
    """One check as a student sees it, with all its text translated."""

    id: str
    status: Status
    score: Points
    max_score: Points
    title: str = ""
    message: str = ""
    hint: str = ""
    where: str = ""
    line: str = ""
    # The kind of change to that line with which the check passes.
    repair: str = ""
    source: Sequence[ListedLine] = ()
    snippet: str = ""
    picture: Picture | None = None
    is_pending: bool = False
    is_hidden: bool = False
    # Says that the teacher set the points, and why.
    teacher_comment: str = ""

    @property
    def points(self) -> str:
        return f"{'?' if self.is_pending else self.score}/{self.max_score}"

    @property
    def is_line_in_source(self) -> bool:
        """Whether the page shows the line anyway, in code that is open from the start."""
        return self.status in ("failed", "partial") and any(line.is_highlighted for line in self.source)

    @property
    def explanation(self) -> str:
        """The message, its place and the hint, as plain text."""
        place = f"{self.where}: {self.line}" if self.where and self.status != "passed" else ""
        return "\n".join(filter(None, [self.teacher_comment, self.message, place, self.repair, self.hint]))


@dataclass(frozen=True)
class Remark:
    """One note as a student sees it."""

    message: str
    where: str
    line: str


def items(result: Result, _: Translator) -> list[Item]:
    """Return an item for each public check, and one more that sums up all the hidden checks."""
    public = [item(check, _) for check in result.checks if not check.hidden]
    hidden = [check for check in result.checks if check.hidden]
    if not hidden:
        return public
    score, worth = points(sum(c.score for c in hidden)), points(sum(c.max_score for c in hidden))
    if any(check.is_pending for check in hidden):
        is_asked = any(check.cause == "question" for check in hidden)
        message = "" if is_asked else _("These have not been run, so nothing is known about them yet.")
        return [
            *public,
            Item(
                "hidden", "unscored", 0, worth, _("Hidden checks"), message, is_pending=True, is_hidden=True
            ),
        ]
    status: Status = (
        "passed" if all(c.status == "passed" for c in hidden) else "partial" if score else "failed"
    )
    return [*public, Item("hidden", status, score, worth, _("Hidden checks"), is_hidden=True)]


def item(check: CheckResult, _: Translator) -> Item:
    if check.cause == "question" and check.text and check.hint:
        # It is no mistake yet, so there is nothing to hint at and no line to point to.
        check = check.changed(text=joined([check.text, check.hint], "\n"), hint=None, place=None)
    return Item(
        id=check.id,
        status=check.final_status,
        score=check.score,
        max_score=check.max_score,
        title=_(check.title) if check.title else "",
        message=printable("" if check.override and check.cause else _(check.text or check.message)),
        hint=printable(_(check.hint)) if check.hint else "",
        where=_where(check.place, _),
        line=printable(check.place.code) if check.place else "",
        repair=_(check.repair.text) if check.repair else "",
        source=listing(check),
        snippet=printable(_in_language(check.snippet, _)),
        picture=check.picture,
        is_pending=check.is_pending,
        teacher_comment=printable(f"{_teacher_comment(check, _)} {_extra(check.extra, _)}".strip()),
    )


def _teacher_comment(check: CheckResult, _: Translator) -> str:
    if check.override is None:
        return ""
    comment = ("\n" if "\n" in check.override.comment else "") + check.override.comment
    if check.status == "unscored":
        return _("Points set by your teacher. {comment}", comment=comment).strip()
    words = {"automatic": check.auto_score, "comment": comment}
    return _("Points set by your teacher; the automatic score was {automatic}. {comment}", **words).strip()


def _in_language(snippet: str, _: Translator) -> str:
    return SNIPPET_TITLE.sub(lambda found: f"print({_(SNIPPET_TITLES[found[1]])!r}", snippet)


def _extra(extra: Extra | None, _: Translator) -> str:
    if extra is None:
        return ""
    words = {"points": abs(extra.points), "comment": extra.comment}
    if extra.points < 0:
        return _("Penalty: {points}. {comment}", **words).strip()
    return _("Extra credit: {points}. {comment}", **words).strip()


def remarks(notes: list[Note], _: Translator) -> list[Remark]:
    return [
        Remark(printable(_(n.text)), _where(n.place, _), printable(n.place.code) if n.place else "")
        for n in notes
    ]


def total(result: Result, _: Translator) -> str:
    """Return the sentence that gives the total score, or says why there is none yet."""
    if result.excused:
        return _("You are excused from this assignment")
    extra = printable(_extra(result.extra, _)).removesuffix(".") if result.final else ""
    return ". ".join(filter(None, [_score(result, _), extra]))


def _score(result: Result, _: Translator) -> str:
    pending = points(sum(check.max_score for check in result.checks if check.is_pending))
    if result.final and result.late_penalty:
        numbers = {"score": result.score, "max_score": result.max_score, "penalty": result.late_penalty}
        return _("Score: {score}/{max_score}, after a late penalty of {penalty}", **numbers)
    if result.final:
        return _("Score: {score}/{max_score}", score=result.score, max_score=result.max_score)
    if result.held:
        return _("Not graded yet: your teacher has to confirm this result.")
    if pending == result.max_score:
        return _("Not graded yet: {pending} points", pending=pending)
    return _(
        "Score so far: {score}/{max_score}, with {pending} not graded yet",
        score=result.score,
        max_score=result.max_score,
        pending=pending,
    )


def _where(place: Place | None, _: Translator) -> str:
    return printable(_(place.describe())) if place else ""
