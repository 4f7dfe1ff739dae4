"""Ask the teacher about a right answer whose code uses what the task's text bans."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from grader.checks.check import Outcome
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.work import Work
from grader.code.statements import Statement
from grader.feedback.repair.functions import Definitions, Function, is_self
from grader.model.messages import text
from grader.model.result import QUESTION_FLAG, CheckResult, Place, note

# Stands among the banned names for loops and comprehensions. cases.json stores it.
LOOPS = "a loop"
Loop = ast.For | ast.While | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass(frozen=True, kw_only=True, eq=False)
class CheckWithBans(DefinitionCheck):
    """A ban is read from prose and found by name, so only the teacher's answer makes it cost points."""

    bans: Sequence[str]
    answers: Mapping[str, str]

    def run(self, work: Work) -> Outcome:
        outcome = super().run(work)
        result, name = outcome.result, self.needs.judged
        bans = [each for each in self.bans if self.answers.get(_question(each)) != "accept"]
        # A ban that the teacher has confirmed goes first, as it needs no question.
        bans.sort(key=lambda each: _question(each) not in self.answers)
        if result.status != "passed" or not bans:
            return outcome
        statements = [each for source in work.sources for each in source.statements]
        # Of several definitions the last is read, so the one that passed goes to the end.
        statements += [each for each in statements if result.place and _holds(each, result.place)]
        breach = first_breach(bans, name, statements, [each.judged for each in work.needs])
        if breach is None:
            return outcome
        ban, place = breach
        what = text("a loop") if ban == LOOPS else ban
        message = text("{name} is right, but uses {what}, which the task rules out.", name=name, what=what)
        result = result.changed(status="failed", fraction=0, mistake=_question(ban), text=message)
        if place.code in result.source:
            result = result.changed(place=place)
        if _question(ban) in self.answers:
            return replace(outcome, result=result.changed(is_rejected=True))
        hint = text("Your teacher will decide whether that costs points.")
        asked = result.changed(status="unscored", cause="question", hint=hint)
        flag = note(QUESTION_FLAG + self.id, message, place)
        return replace(outcome, result=asked, flags=[*outcome.flags, flag])

    def can_search(self, result: CheckResult) -> bool:
        return result.mistake not in {*map(_question, self.bans)} and super().can_search(result)


def first_breach(
    bans: Sequence[str], task: str, statements: Sequence[Statement], other_tasks: Collection[str]
) -> tuple[str, Place] | None:
    """Return the first ban that a function or its helpers break, and where. Other tasks answer for themselves."""
    definitions = Definitions(statements)
    functions = [
        function
        for function, distance in definitions.reached_from([task], other_tasks)
        if not (distance and function.node.name == "__init__")
    ]
    breaches = (
        (ban, function.statement.place(node.lineno))
        for ban in bans
        for function in functions
        for top in function.node.body
        for node in ast.walk(top)
        if isinstance(node, ast.stmt | ast.expr) and _breaks(ban, node, function, definitions)
    )
    return next(breaches, None)


def _breaks(ban: str, node: ast.AST, function: Function, definitions: Definitions) -> bool:
    """Return whether `node` is what is banned. `np.mean` also stands for `x.mean`, and for an imported `mean`."""
    name = ban.rpartition(".")[2]
    match node:
        case ast.Attribute(value=owner, attr=attribute, ctx=ast.Load()):
            return attribute == name and not is_self(owner)
        case ast.Name(id=used) if used in definitions.imports and used not in function.variables:
            return name in (used, *definitions.imports[used].split("."))
        case ast.Name(id=used):
            return used == ban and (used in function.parameters or used not in function.variables)
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            paths = (f"{getattr(node, 'module', '')}.{each.name}" for each in aliases)
            return any(name in path.split(".") for path in paths)
    return ban == LOOPS and isinstance(node, Loop)


def _question(ban: str) -> str:
    return "uses_loop" if ban == LOOPS else "banned_call"


def _holds(statement: Statement, place: Place) -> bool:
    first, last = statement.place(), statement.place(statement.last_line)
    return (place.file, place.cell) == (first.file, first.cell) and first.line <= place.line <= last.line
