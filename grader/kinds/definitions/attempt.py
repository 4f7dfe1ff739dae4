"""One run of a check's function on one run of the student's code, and its verdict."""

import ast
import sys
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from grader.checking.blame import Blame, root_cause
from grader.checking.connection import Connection, KernelConnection, RequestFailed
from grader.checking.guard import TookTooLong
from grader.checking.mistakes import Crash, FailedAssert, Mistake, failed_assert
from grader.checking.packages import blocking_package, install_advice
from grader.checking.reference import NotRecorded
from grader.checking.session import ReferenceFailed, Session
from grader.checking.snippets import snippet
from grader.checking.student import Student, lending, notes_of
from grader.checking.values import Value, copy_of, handle_of, label_of
from grader.checking.work import Work, with_given
from grader.formats.code.inspection import is_stub, judged_node, stale_variable, syntax_error
from grader.formats.code.plan import Plan
from grader.formats.code.program import Source
from grader.formats.code.skipping import Skipping
from grader.formats.code.statements import Statement, first_line
from grader.kinds.definitions import whose_fault
from grader.kinds.definitions.absence import why_absent
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import joined, shortened, text
from grader.model.result import CheckResult, Note, Place, Status, note, unscored
from grader.sandbox.host.run import Fault, Run

if TYPE_CHECKING:
    from grader.kinds.definitions.check import DefinitionCheck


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


def not_defined(check_id: str, name: str, source: Source) -> Verdict:
    message = text("{name} is not defined.", name=name)
    hint, place = why_absent(name, source)
    return Verdict(CheckResult(id=check_id, status="missing", text=message, hint=hint, place=place))


@dataclass(frozen=True)
class Attempt:
    check: "DefinitionCheck"
    work: Work
    source: Source
    # With no plan, the whole source runs in order.
    plan: Plan | None = None
    skipping: Skipping | None = None
    # The plan that tells which of the notebook's variables the definition reads.
    stale_in: Plan | None = None
    lends_helpers: bool = False
    # Of the names that the check needs, the one that gave the wrong answer, if that is not the first.
    blamed: str = ""

    def verdict(self) -> Verdict:
        name, definition = self.check.needs.judged, self._definition
        if definition and (bad := syntax_error(definition, name)):
            fault = Fault.of_syntax(definition, bad)
            message = text(
                "{name} is unfinished, or does not compile. {error}", name=name, error=fault.message
            )
            return self._lost(Crash(replace(fault, message=message), self._place), "missing")
        given = self.check.needs.given
        sandbox = self.work.for_plans() if self.plan else self.work.in_order(self.source, given)
        statements = with_given(self.source, given, self.plan.statements) if self.plan else []
        with sandbox.copy(statements) as run, ExitStack() as references:
            connection = KernelConnection(sandbox, run, self.work.modules_of(self.source), self._place)
            session = Session(lambda: connection, self._place)
            verdict = self._judged(session, run, references)
            sent = session.last_sent
            has_drawn = bool(self.plan) and verdict.result.status != "passed" and _has_drawn(session)
        if verdict.crash and verdict.crash.kind == "UnusableArgument":
            self._confirm_that_it_can_be_sent(sent)
        return replace(verdict, had_faults=bool(run.faults), has_drawn=has_drawn)

    def _confirm_that_it_can_be_sent(self, encoded: object) -> None:
        """In a kernel where no student code has run, so that a student cannot bring this about."""
        sandbox = self.work.for_plans()
        with sandbox.copy() as run:
            try:
                KernelConnection(sandbox, run, []).request("decode", [encoded], 0, lambda call: {})
            except RequestFailed as failure:
                message = text(
                    "Student code's Python cannot take what the check hands over: {why}",
                    why=failure.fault.message,
                )
                raise SystemFault(message) from None

    def _judged(self, session: Session, run: Run, references: ExitStack) -> Verdict:
        reference = self._reference(references)
        student = Student(session, reference, self.work.passed, self._is_skipped if self.plan else None)
        try:
            if self.plan and self.plan.definition in run.faults and self._replaces_name(self.plan.definition):
                raise Crash(run.faults[self.plan.definition], self._place)
            self._call(student, reference)
        except (Exception, TookTooLong) as error:
            if isinstance(error, SystemFault):
                raise
            failure = session.callback_error
            if isinstance(error, NotRecorded) or (failure and isinstance(failure.error, NotRecorded)):
                message = text("The self-check cannot judge this answer. Your teacher's run will.")
                return Verdict(unscored(self.check.id, "hidden", message), is_beyond_recording=True)
            references.close()
            mistake, flags = self._students_mistake(error, session)
            shown = session.latest if mistake.about is None else mistake.about
            verdict = replace(self, blamed=self._needed_name(shown))._failed(mistake, run)
            verdict = replace(verdict, definition=self._definition)
            if isinstance(shown, Value) and verdict.result.status != "unscored":
                verdict = replace(verdict, result=verdict.result.changed(snippet=snippet(shown)))
            return replace(verdict, notes=notes_of(student), flags=flags)
        return replace(self._verdict(status="passed", fraction=1), notes=notes_of(student))

    def _needed_name(self, answer: object) -> str:
        label = label_of(answer)
        return label if label in self.check.needs.names[1:] else ""

    def _call(self, student: Student, reference: Student, *, is_rehearsal: bool = False) -> None:
        declared = self.check.declared
        rng = np.random.default_rng([self._seed, zlib.crc32(self.check.id.encode())])
        # In a rehearsal the student is the reference, which has its own helpers already.
        lends = self.lends_helpers and not (is_rehearsal and isinstance(declared.working, Sequence))
        with np.errstate(all="ignore"), lending(student, declared.working) if lends else nullcontext():
            try:
                returned = declared.call(student, reference, rng)
            except _failures() as error:
                raise failed_assert(error).with_traceback(error.__traceback__) from None
        if returned is False or returned is np.False_:
            raise FailedAssert(None, "The answer is not right.")

    def _reference(self, references: ExitStack) -> Student:
        """Its sandbox is started only if the check asks it something."""

        def connect() -> Connection:
            if self.work.reference is None:
                raise AssignmentError(
                    "the check uses the reference, and the folder has no reference solution"
                )
            connecting = self.work.reference.connect(self.check.id, self.check.needs, self._seed)
            return references.enter_context(connecting)

        return Student(Session(connect, None))

    def _students_mistake(self, error: BaseException, session: Session) -> tuple[Mistake, list[Note]]:
        """The mistake that `error` amounts to. Raises AssignmentError if the fault is the teacher's."""
        about = error.about if isinstance(error, Mistake) else None
        if isinstance(about, Value) and (owner := handle_of(about).session) and owner.is_reference:
            error = ReferenceFailed(str(error)).with_traceback(error.__traceback__)
        if isinstance(error, Mistake):
            if not (isinstance(error.credit, Real) and 0 <= error.credit <= 1):
                why = ValueError(f"credit must be a share from 0 to 1, not {error.credit!r}")
                raise AssignmentError.at(why.with_traceback(error.__traceback__), self.check.folder)
            if isinstance(error, FailedAssert) and self._fails_reference_too(error):
                why = ValueError(f"the reference fails this too: {error.message}")
                raise AssignmentError.at(why.with_traceback(error.__traceback__), self.check.folder)
            if session.callback_error is None:
                return error, []
            mistake, suspect = error, session.callback_error.error
            belief = whose_fault.of_callback(session.callback_error, session)
        else:
            summary = shortened(f"{type(error).__name__}: {error}", 200)
            mistake, suspect = (
                Mistake(None, text("The check could not use your answer: {error}", error=summary)),
                error,
            )
            belief = whose_fault.of_check(error, session)
        if isinstance(suspect, SystemFault):
            raise suspect
        if belief in ("likely the teacher's", "unknown") and self.work.reference:
            belief = "the teacher's" if self._error_on_reference() else "the student's"
        if belief in ("the teacher's", "likely the teacher's"):
            raise AssignmentError.at(suspect, self.check.folder)
        if belief == "the student's" and isinstance(error, Mistake):
            return mistake, []
        message = text(
            "{check} raised an error on this student's answer, which was counted as wrong: {why}",
            check=self.check.id,
            why=AssignmentError.at(suspect, self.check.folder).message,
        )
        return mistake, [note("check_raised", message)]

    def _fails_reference_too(self, failure: FailedAssert) -> bool:
        """An assert that no answer can meet must not give a class zeros."""
        own = self._error_on_reference()
        return isinstance(own, FailedAssert) and own.message == failure.message

    def _error_on_reference(self) -> BaseException | None:
        """Rehearse the check with the reference in the student's place."""
        if self.work.reference is None or self.work.reference.is_recorded:
            return None
        with ExitStack() as references:
            reference = self._reference(references)
            try:
                self._call(reference, reference, is_rehearsal=True)
            except SystemFault:
                raise
            except (Exception, TookTooLong) as error:
                return error
        return None

    def _failed(self, mistake: Mistake, run: Run) -> Verdict:
        name, node = self.blamed or self.check.needs.global_names[0], self._node
        crash = mistake if isinstance(mistake, Crash) else None
        causes = [root_cause(crash.fault, run)] if crash else []
        if not self.plan and not isinstance(node, ast.FunctionDef | ast.ClassDef):
            blame = Blame(run)
            causes += [run.faults[blame.origin(statement)] for statement in blame.causes_of(name)]
        if package := blocking_package(causes, run, self.work):
            return Verdict(unscored(self.check.id, "environment", install_advice(package)))
        earlier = [cause for cause in causes if not (crash and cause is crash.fault) and cause.place]
        if crash and crash.kind == "NameError" and not crash.functions and not earlier and crash.fault.error:
            return not_defined(self.check.id, crash.fault.error.name, self.source)
        gave_nothing = mistake.id in (None, "returns_none", "wrong_type") and is_stub(node)
        if gave_nothing or any(cause.kind == "NotImplementedError" for cause in causes):
            return self._lost(Mistake(None, "It is not written yet."), "missing")
        if earlier:
            _add_cause(mistake, earlier[0], is_certain=earlier[0] is causes[0] and bool(crash))
        plan = self.plan or self.stale_in
        is_own_fault = not (crash and crash.kind in ("SyntaxError", ""))
        if (
            mistake.id in (None, "wrong_shape")
            and is_own_fault
            and plan
            and (stale := stale_variable(node, plan))
        ):
            mistake.id = "stale_global"
            mistake.hint = text(
                "It reads {name}, a variable of the notebook. Use only its arguments and its own object.",
                name=stale,
            )
        return self._lost(mistake, "partial" if mistake.credit else "failed")

    def _lost(self, mistake: Mistake, status: Status) -> Verdict:
        crash = mistake if isinstance(mistake, Crash) else None
        verdict = self._verdict(
            status=status,
            fraction=float(mistake.credit),
            mistake=mistake.id,
            text=mistake.message,
            hint=mistake.hint,
            picture=mistake.picture,
            **({"place": crash.place} if crash and crash.place.line else {}),
        )
        return replace(verdict, crash=crash)

    def _verdict(self, **fields: object) -> Verdict:
        definition, node, source = self._definition, self._node, ""
        if definition:
            lines = (
                (first_line(node), node.end_lineno or 0) if node else (definition.line, definition.last_line)
            )
            source = shortened(definition.cell.excerpt(*lines), 6000)
        result = CheckResult(
            id=self.check.id, status="failed", place=self._place if definition else None, source=source
        )
        return Verdict(result.changed(**fields), definition=definition, is_of_plan=bool(self.plan))

    def _is_skipped(self, name: str) -> bool:
        assert self.plan and self.skipping
        if any(name in statement.names.defines for statement in self.plan.statements):
            return False
        return self.source.planner.binds(name) or self.skipping.may_rebind(name)

    def _replaces_name(self, definition: Statement) -> bool:
        return self.check.needs.global_names[0] in definition.names.replaces

    @cached_property
    def _seed(self) -> int:
        reference = self.work.reference
        return (
            reference.seed_for(self.work.seed)
            if reference and self.check.declared.uses_reference
            else self.work.seed
        )

    @cached_property
    def _definition(self) -> Statement | None:
        """The statement that gives the judged name its value, followed into the student's own modules."""
        name = self.blamed or self.check.needs.global_names[0]
        if self.plan and not self.blamed:
            definition: Statement | None = self.plan.definition
        else:
            definition = _last_binder(self.plan or self.source, name)
        if definition is None or name in definition.names.imports:
            found = (_last_binder(module, name) for module in self.work.spec.modules)
            own = [each for each in found if each and name not in each.names.imports]
            return own[0] if len(own) == 1 else definition
        return definition

    @cached_property
    def _node(self) -> ast.stmt | None:
        name = self.blamed or self.check.needs.judged
        return judged_node(self._definition, name) if self._definition else None

    @cached_property
    def _place(self) -> Place:
        """Line 0 stands for no place at all."""
        if self._definition is None:
            return Place(None, 0)
        return self._definition.place(self._node.lineno if self._node else None)


def _failures() -> tuple[type[BaseException], ...]:
    """What fails a check, as it would fail a test. `pytest.raises` has an exception of its own."""
    pytest = sys.modules.get("pytest")
    return (AssertionError, pytest.fail.Exception) if pytest else (AssertionError,)


def _has_drawn(session: Session) -> bool:
    try:
        return copy_of(session.ask("has_drawn")) is True
    except Crash:
        return False


def _last_binder(source: Source | Plan, name: str) -> Statement | None:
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
