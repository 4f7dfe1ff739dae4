"""The verdict of one attempt, and how a mistake is turned into one."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from grader.checks.blame import Blame, root_cause
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.mistakes import Crash, MaybeRounding, Mistake
from grader.checks.outside_causes import OutsideCause, outside_cause
from grader.checks.values import Value, handle_of
from grader.checks.work import Work
from grader.code.inspection import always_returns_value, is_stub, judged_node, stale_variable
from grader.code.plan import Plan
from grader.code.program import SourceFile
from grader.code.statements import Statement, first_line
from grader.feedback.failure import FailedCall
from grader.feedback.undefined_names import why_absent
from grader.model.messages import joined, shortened, text
from grader.model.result import CheckResult, Note, Place, Status
from grader.sandbox.host.protocol import Fault, Run

LONGEST_SOURCE = 6000
WILL_BE_DECIDED = text("That may be right too. Your teacher will decide.")


@dataclass(frozen=True)
class Verdict:
    """The result of one attempt, with the facts by which attempts are compared and a failure is explained."""

    result: CheckResult
    notes: Sequence[Note] = ()
    flags: Sequence[Note] = ()
    definition: Statement | None = None
    # Whether it judges one definition that ran on its own, and not the whole file.
    is_of_plan: bool = False
    crash: Crash | None = None
    # Whether a statement failed before the check began.
    had_faults: bool = False
    # Whether the code drew random numbers without a seed.
    has_drawn: bool = False
    # Whether the check asked a recorded reference something that it does not hold.
    is_beyond_recording: bool = False
    # For a wrong answer: the code that gave it, and the steps that show it.
    subject: "Subject | None" = None
    failure: FailedCall | None = None

    @property
    def was_stopped(self) -> bool:
        """Whether the student's code went over a limit."""
        return bool(self.crash and self.crash.fault.limit)


def not_defined(check_id: str, name: str, source: SourceFile) -> Verdict:
    message = text("{name} is not defined.", name=name)
    hint, place = why_absent(name, source)
    return Verdict(CheckResult(id=check_id, status="missing", text=message, hint=hint, place=place))


def source_of(definition: Statement, node: ast.stmt | None) -> str:
    """Return the code to show with a result: that of `node`, or else of the whole statement."""
    lines = (first_line(node), node.end_lineno or 0) if node else (definition.line, definition.last_line)
    return shortened(definition.cell.excerpt(*lines), LONGEST_SOURCE)


def source_line_of(definition: Statement, node: ast.stmt | None) -> int:
    """Return the number of the first line that `source_of` shows."""
    return definition.place(first_line(node) if node else None).line


@dataclass(frozen=True)
class Subject:
    """The function, method, class or variable that a verdict is about."""

    name: str
    check: DeclaredCheck
    work: Work
    source: SourceFile
    # These two are as in the attempt.
    plan: Plan | None
    last_plan: Plan | None

    @property
    def global_name(self) -> str:
        return self.name.partition(".")[0]

    @cached_property
    def definition(self) -> Statement | None:
        """The statement that gives the name its value, followed into the student's own modules."""
        name = self.global_name
        if self.plan and self.name == self.check.needs.judged:
            definition: Statement | None = self.plan.definition
        else:
            definition = _last_binder(self.plan or self.source, name)
        if definition is None or name in definition.names.imports:
            found = (_last_binder(module, name) for module in self.work.spec.modules)
            own = [each for each in found if each and name not in each.names.imports]
            return own[0] if len(own) == 1 else definition
        return definition

    @cached_property
    def node(self) -> ast.stmt | None:
        return judged_node(self.definition, self.name) if self.definition else None

    @cached_property
    def place(self) -> Place:
        """Where it is defined. The line is 0 if it has no definition."""
        if self.definition is None:
            return Place(None, 0)
        return self.definition.place(self.node.lineno if self.node else None)

    @cached_property
    def is_untouched(self) -> bool:
        """Whether it is still as it was handed out."""
        statements = (self.plan or self.source).statements
        is_in_module = self.definition and self.definition not in statements
        return self.work.is_untouched(
            self.name, [self.definition] if self.definition and is_in_module else statements
        )

    def passed(self) -> Verdict:
        return self._verdict(status="passed", fraction=1)

    def not_written(self) -> Verdict:
        return self.lost(Mistake(None, "It is not written yet."), "missing")

    def lost(self, mistake: Mistake, status: Status) -> Verdict:
        """Return a verdict that reports `mistake` as it stands."""
        crash = mistake if isinstance(mistake, Crash) else None
        verdict = self._verdict(
            status=status,
            fraction=float(mistake.credit),
            mistake=mistake.id,
            text=mistake.message,
            hint=mistake.hint,
            picture=mistake.picture,
            is_rejected=mistake.is_rejected,
            **({"place": mistake.place} if mistake.place and mistake.place.line else {}),
        )
        return replace(verdict, crash=crash)

    def failed(self, mistake: Mistake, run: Run) -> Verdict:
        """Return the verdict for `mistake`, in view of the errors in `run` that may lie behind it.

        The first case that applies decides:

            the numbers may differ only by rounding                     unscored
            an error behind it is not the student's doing               unscored
            the check asked for a name that the code lacks              missing
            it is as handed out, a stub, or raises NotImplementedError  missing
            a person has to look at it, or to answer a question         unscored
            anything else                                               failed, or partial with credit
        """
        crash = mistake if isinstance(mistake, Crash) else None
        causes = self._causes(crash, run)
        earlier = [cause for cause in causes if not (crash and cause is crash.fault) and cause.place]
        if isinstance(mistake, MaybeRounding):
            doubt = text("{difference} Both may be a zero, apart from rounding.", difference=mistake.message)
            return self._unscored(OutsideCause("assignment", doubt))
        if outside := outside_cause(causes, self.work):
            return self._unscored(outside)
        if crash and not crash.functions and not earlier and (absent := self._absent_name(crash)):
            return not_defined(self.check.id, absent, self.source)
        gave_nothing = mistake.id in (None, "returns_none", "wrong_type") and is_stub(self.node)
        is_untouched = not mistake.credit and self.is_untouched
        if is_untouched or gave_nothing or any(cause.kind == "NotImplementedError" for cause in causes):
            return self.not_written()
        if mistake.doubt:
            return self._unscored(OutsideCause("assignment", joined([mistake.message, mistake.doubt], "\n")))
        if mistake.question:
            verdict = self.lost(mistake, "unscored")
            asked = verdict.result.changed(cause="question", mistake=mistake.question, hint=WILL_BE_DECIDED)
            return replace(verdict, result=asked)
        if mistake.id == "returns_none" and not self._may_lack_return(mistake):
            mistake.hint = None
        if earlier:
            _add_cause(mistake, earlier[0], is_certain=earlier[0] is causes[0] and bool(crash))
        if mistake.id in (None, "wrong_shape") and (stale := self._stale_name(crash)):
            mistake.id = "stale_global"
            mistake.hint = text(
                "It reads {name}, a variable of the notebook. Use only its arguments and its own object.",
                name=stale,
            )
        return self.lost(mistake, "partial" if mistake.credit else "failed")

    def _verdict(self, status: Status, **fields: object) -> Verdict:
        definition = self.definition
        result = CheckResult(
            id=self.check.id,
            status=status,
            place=self.place if definition else None,
            source=source_of(definition, self.node) if definition else "",
            source_line=source_line_of(definition, self.node) if definition else 0,
        )
        return Verdict(result.changed(**fields), definition=definition, is_of_plan=bool(self.plan))

    def _unscored(self, cause: OutsideCause) -> Verdict:
        outcome = cause.outcome(self.check.id)
        return Verdict(outcome.result, flags=outcome.flags)

    def _causes(self, crash: Crash | None, run: Run) -> list[Fault]:
        """Return the error that a crash goes back to, and those that spoiled a variable or a model that is used."""
        causes = [root_cause(crash.fault, run)] if crash else []
        blame = Blame(run)
        behind = (run.faults[blame.origin(statement)] for statement in blame.causes_of(self.global_name))
        if not self.plan and not isinstance(self.node, ast.FunctionDef | ast.ClassDef):
            return [*causes, *behind]
        # A call that is stopped itself may be what kept the training from ending.
        return (
            causes
            if crash and crash.fault.limit
            else [*causes, *(each for each in behind if each.is_training)]
        )

    def _may_lack_return(self, mistake: Mistake) -> bool:
        """Return whether a None is what a call gave, of code that may end without returning a value."""
        is_of_call = not isinstance(mistake.about, Value) or handle_of(mistake.about).call is not None
        if isinstance(self.node, ast.FunctionDef):
            return is_of_call and not always_returns_value(self.node)
        return is_of_call and self.node is not None

    def _absent_name(self, crash: Crash) -> str:
        """Return the name that the check asked for and the student's code lacks, or an empty string."""
        if crash.kind == "NameError" and crash.fault.error:
            return crash.fault.error.name
        methods = (name for name in self.check.needs.names if "." in name)
        return next((name for name in methods if name.rpartition(".")[2] == crash.absent_attribute), "")

    def _stale_name(self, crash: Crash | None) -> str | None:
        """Return a variable of the notebook that the definition reads, if that may explain its failure."""
        plan = self.plan or self.last_plan
        name = stale_variable(self.node, plan) if plan else None
        if not (name and crash):
            return name
        # A crash has its own cause, unless it is at this very variable.
        if crash.kind in ("NameError", "UnboundLocalError") and crash.fault.error:
            return name if crash.fault.error.name == name else None
        is_own_error = crash.kind and not crash.is_refusal
        return name if is_own_error and re.search(rf"(?<![\w.]){name}\b", crash.place.code) else None


def _last_binder(source: SourceFile | Plan, name: str) -> Statement | None:
    """Return the last statement that binds `name`, preferring one that compiles."""
    binders = [statement for statement in source.statements if name in statement.names.binds]
    return next((each for each in reversed(binders) if not each.bad_syntax), binders[-1] if binders else None)


def _add_cause(mistake: Mistake, cause: Fault, *, is_certain: bool) -> None:
    """Add an earlier error to the mistake's message."""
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
