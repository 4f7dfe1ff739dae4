"""What an attempt comes to, and how a mistake becomes the check's result."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from grader.checks.blame import Blame, root_cause
from grader.checks.mistakes import Crash, MaybeRounding, Mistake
from grader.checks.outside_causes import OutsideCause, outside_cause
from grader.code.inspection import is_stub, judged_node, stale_variable
from grader.code.plan import Plan
from grader.code.program import SourceFile
from grader.code.statements import Statement, first_line
from grader.feedback.snippets import Failure
from grader.feedback.undefined_names import why_absent
from grader.model.messages import joined, shortened, text
from grader.model.result import CheckResult, Note, Place, Status
from grader.sandbox.host.protocol import Fault, Run

if TYPE_CHECKING:
    from grader.checks.definitions.attempt import Attempt

LONGEST_SOURCE = 6000


@dataclass(frozen=True)
class Verdict:
    result: CheckResult
    notes: Sequence[Note] = ()
    flags: Sequence[Note] = ()
    definition: Statement | None = None
    is_of_plan: bool = False
    crash: Crash | None = None
    # Whether a statement failed before the check began, and whether unseeded random numbers were drawn.
    had_faults: bool = False
    has_drawn: bool = False
    is_beyond_recording: bool = False
    # For a wrong answer: what was judged, and the steps that show it.
    subject: "Subject | None" = None
    failure: Failure | None = None


def not_defined(check_id: str, name: str, source: SourceFile) -> Verdict:
    message = text("{name} is not defined.", name=name)
    hint, place = why_absent(name, source)
    return Verdict(CheckResult(id=check_id, status="missing", text=message, hint=hint, place=place))


def source_of(definition: Statement, node: ast.stmt | None) -> str:
    lines = (first_line(node), node.end_lineno or 0) if node else (definition.line, definition.last_line)
    return shortened(definition.cell.excerpt(*lines), LONGEST_SOURCE)


def source_line_of(definition: Statement, node: ast.stmt | None) -> int:
    return definition.place(first_line(node) if node else None).line


@dataclass(frozen=True)
class Subject:
    """The function, method, class or variable that a verdict is about."""

    attempt: "Attempt"
    name: str

    @property
    def global_name(self) -> str:
        return self.name.partition(".")[0]

    @cached_property
    def definition(self) -> Statement | None:
        """The statement that gives the name its value, followed into the student's own modules."""
        attempt, name = self.attempt, self.global_name
        if attempt.plan and self.name == attempt.check.needs.judged:
            definition: Statement | None = attempt.plan.definition
        else:
            definition = last_binder(attempt.plan or attempt.source, name)
        if definition is None or name in definition.names.imports:
            found = (last_binder(module, name) for module in attempt.work.spec.modules)
            own = [each for each in found if each and name not in each.names.imports]
            return own[0] if len(own) == 1 else definition
        return definition

    @cached_property
    def node(self) -> ast.stmt | None:
        return judged_node(self.definition, self.name) if self.definition else None

    @cached_property
    def place(self) -> Place:
        """Line 0 stands for no place at all."""
        if self.definition is None:
            return Place(None, 0)
        return self.definition.place(self.node.lineno if self.node else None)

    def verdict(self, **fields: object) -> Verdict:
        definition = self.definition
        result = CheckResult(
            id=self.attempt.check.id,
            status="failed",
            place=self.place if definition else None,
            source=source_of(definition, self.node) if definition else "",
            source_line=source_line_of(definition, self.node) if definition else 0,
        )
        return Verdict(result.changed(**fields), definition=definition, is_of_plan=bool(self.attempt.plan))

    def lost(self, mistake: Mistake, status: Status) -> Verdict:
        crash = mistake if isinstance(mistake, Crash) else None
        verdict = self.verdict(
            status=status,
            fraction=float(mistake.credit),
            mistake=mistake.id,
            text=mistake.message,
            hint=mistake.hint,
            picture=mistake.picture,
            **({"place": crash.place} if crash and crash.place.line else {}),
        )
        return replace(verdict, crash=crash)

    def failed(self, mistake: Mistake, run: Run) -> Verdict:
        attempt, check_id = self.attempt, self.attempt.check.id
        crash = mistake if isinstance(mistake, Crash) else None
        causes = [root_cause(crash.fault, run)] if crash else []
        if not attempt.plan and not isinstance(self.node, ast.FunctionDef | ast.ClassDef):
            blame = Blame(run)
            causes += [run.faults[blame.origin(statement)] for statement in blame.causes_of(self.global_name)]
        outside = outside_cause(causes, attempt.work)
        if isinstance(mistake, MaybeRounding):
            doubt = text("{difference} Both may be a zero, apart from rounding.", difference=mistake.message)
            outside = OutsideCause("assignment", doubt)
        if outside:
            held = outside.outcome(check_id)
            return Verdict(held.result, flags=held.flags)
        earlier = [cause for cause in causes if not (crash and cause is crash.fault) and cause.place]
        if crash and not crash.functions and not earlier and (absent := self._absent_name(crash)):
            return not_defined(check_id, absent, attempt.source)
        gave_nothing = mistake.id in (None, "returns_none", "wrong_type") and is_stub(self.node)
        if gave_nothing or any(cause.kind == "NotImplementedError" for cause in causes):
            return self.lost(Mistake(None, "It is not written yet."), "missing")
        if earlier:
            _add_cause(mistake, earlier[0], is_certain=earlier[0] is causes[0] and bool(crash))
        if mistake.id in (None, "wrong_shape") and (stale := self._stale_name(crash)):
            mistake.id = "stale_global"
            mistake.hint = text(
                "It reads {name}, a variable of the notebook. Use only its arguments and its own object.",
                name=stale,
            )
        return self.lost(mistake, "partial" if mistake.credit else "failed")

    def _absent_name(self, crash: Crash) -> str:
        """The name that the check asked for, and the student's code lacks."""
        if crash.kind == "NameError" and crash.fault.error:
            return crash.fault.error.name
        methods = (name for name in self.attempt.check.needs.names if "." in name)
        return next((name for name in methods if name.rpartition(".")[2] == crash.absent_attribute), "")

    def _stale_name(self, crash: Crash | None) -> str | None:
        plan = self.attempt.plan or self.attempt.stale_in
        name = stale_variable(self.node, plan) if plan else None
        if not (name and crash):
            return name
        # A crash has its own cause, unless it is at this very variable.
        if crash.kind in ("NameError", "UnboundLocalError") and crash.fault.error:
            return name if crash.fault.error.name == name else None
        is_own_error = crash.kind and not crash.is_refusal
        return name if is_own_error and re.search(rf"(?<![\w.]){name}\b", crash.place.code) else None


def last_binder(source: SourceFile | Plan, name: str) -> Statement | None:
    binders = [statement for statement in source.statements if name in statement.names.binds]
    return next((each for each in reversed(binders) if not each.bad_syntax), binders[-1] if binders else None)


def _add_cause(mistake: Mistake, cause: Fault, *, is_certain: bool) -> None:
    assert cause.place
    details = {"where": cause.place.describe(), "error": cause.message}
    if is_certain:
        mistake.message = joined(
            [mistake.message, text("That follows from {where}: {error}", **details)], ". "
        )
    else:
        earlier = text("An earlier error may be the cause, in {where}: {error}", **details)
        mistake.message = joined([mistake.message, earlier], "\n")
    if cause.limit and mistake.id is None:
        mistake.id = f"over_{cause.limit}"
