"""Group the students who can be graded at once on one check: blank answers, equal ones, or one mistake."""

import ast
import hashlib
from collections import defaultdict
from dataclasses import dataclass

from grader.classroom.journal import Mark, Prompt
from grader.code.statements import split_statements
from grader.files.notebooks import Cell
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.result import CheckResult, Result
from grader.review.notebook_runs import BackgroundRuns
from grader.review.open_class import OpenClass
from grader.review.questions import LocatedAnswer, Questions

SHOWS_NOTHING = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
BLANK, EQUAL = text("Blank"), text("Equal answers")


@dataclass(frozen=True)
class AnswerGroup:
    # What its students have in common.
    title: Message
    results: list[Result]
    mark: Mark | None


@dataclass(frozen=True)
class _Summary:
    """What is kept of an answer, in place of the notebook."""

    title: Message
    content: str
    file: str = ""
    # The cells whose outputs are part of the answer.
    showing: tuple[int, ...] = ()


class Groups:
    """Groups an open class's answers, and caches what it has read of them."""

    def __init__(self, opened: OpenClass, runs: BackgroundRuns) -> None:
        self._opened, self._runs = opened, runs
        self._made_for: object = None
        self._summaries: dict[str, dict[str, _Summary]] = {}
        self._outputs: dict[tuple[object, ...], str] = {}

    @property
    def questions(self) -> Questions:
        """The questions to grade by hand. They are found again after a run, or after a prompt is chosen."""
        opened = self._opened
        now = (
            opened.register.run,
            [opened.journal.value(Prompt, [each]) for each in opened.assignment.points],
        )
        if now != self._made_for:
            self._questions, self._made_for, self._summaries = Questions(opened), now, {}
        return self._questions

    def of(self, check: str) -> list[AnswerGroup]:
        """Return a check's groups, largest first, and otherwise in an order that gives no names away.

        Absentees are left out, and so are those who passed and have no override.
        """
        alike: dict[tuple[str, str], list[Result]] = defaultdict(list)
        titles, is_manual = {}, check in self.questions.by_id
        for result in self._opened.results():
            own = result.checks_by_id.get(check)
            if own and not result.is_absent and (own.status != "passed" or own.override):
                title, content = (
                    self._group_by_answer(result, check) if is_manual else _group_by_verdict(result, own)
                )
                alike[title.id, content].append(result)
                titles[title.id, content] = title
        groups = []
        for key in sorted(alike, key=lambda key: (-len(alike[key]), key)):
            by_mark = defaultdict(list)
            for result in sorted(alike[key], key=lambda each: each.submission_hash):
                mark = self._opened.adjustments.mark(self._opened.people[result.student], check)
                own = result.checks_by_id[check]
                is_outdated = bool(own.override and own.override.submission_hash != result.submission_hash)
                by_mark[mark and mark.as_typed, is_outdated].append(result)
            groups += [AnswerGroup(titles[key], results, mark) for (mark, _), results in by_mark.items()]
        return groups

    def read_answers(self, result: Result) -> dict[str, _Summary]:
        """Return a summary of a student's answer to each question."""
        questions = self.questions
        if result.submission_hash not in self._summaries:
            try:
                located = questions.locate(self._opened.submission(result))
                summaries = {check: _summary(each) for check, each in located.items()}
            except InputError as error:
                # These are not kept: the same hash stands for every submission that could not be read.
                return dict.fromkeys(questions.by_id, _Summary(error.message, result.student))
            self._summaries[result.submission_hash] = summaries
        return self._summaries[result.submission_hash]

    def _group_by_answer(self, result: Result, check: str) -> tuple[Message, str]:
        """Return the title and the key of the group for an answer that is graded by hand.

        The same code draws another plot after other cells, so two such answers are equal only once our runs agree.
        """
        summary = self.read_answers(result)[check]
        if not summary.showing:
            return summary.title, summary.content
        key = (self._runs.path(result, summary.file), summary.showing)
        if key not in self._outputs and (run := self._runs.stored(result, summary.file)):
            shown = [run.outputs.get(number, []) for number in summary.showing]
            has_failed = any(n not in run.outputs for n in summary.showing) or any(
                each.get("output_type") in ("error", "dropped") for outputs in shown for each in outputs
            )
            contents = [[(each.get("text"), each.get("data")) for each in outputs] for outputs in shown]
            self._outputs[key] = result.submission_hash if has_failed else _hash(contents)
        if key not in self._outputs:
            self._runs.ask_for(result, summary.file)
        return summary.title, summary.content + self._outputs.get(key, result.submission_hash)


def _group_by_verdict(result: Result, check: CheckResult) -> tuple[Message, str]:
    """Return the title and the key of the group for an automatic check.

    Students with the same mistake but different points are in different groups.
    """
    if check.cause == "question":
        return text("A question"), check.mistake or ""
    if check.mistake:
        return text("One mistake: {name}", name=check.mistake), f"{check.mistake} {check.auto_score}"
    if check.status == "missing":
        return BLANK, check.message
    return EQUAL, result.submission_hash


def _summary(located: LocatedAnswer) -> _Summary:
    answer = located.answer
    if answer.is_blank:
        return _Summary(BLANK, "")
    content = _hash([answer.is_found, len(answer.cells), *map(_content, [*answer.cells, *answer.strays])])
    showing = tuple(cell.number or 0 for cell in answer.cells if may_show_something(cell))
    return _Summary(EQUAL, content, located.file, showing)


def may_show_something(cell: Cell) -> bool:
    """Return whether a cell may have output, as it has more than definitions and imports."""
    statements = split_statements([cell]) if cell.kind == "code" else []
    return not all(each.tree and all(isinstance(n, SHOWS_NOTHING) for n in each.tree) for each in statements)


def _content(cell: Cell) -> object:
    if cell.kind == "code":
        return [line.rstrip() for line in cell.source.split("\n") if line.strip()]
    return cell.source.split(), cell.saved.get("attachments") or None


def _hash(content: object) -> str:
    return hashlib.sha256(repr(content).encode(errors="replace")).hexdigest()[:20]
