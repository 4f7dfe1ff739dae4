"""One run of a check's function on one run of the student's code, and its verdict."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grader.checks.connection import Connection, KernelConnection, RequestFailed
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.verdict import Subject, Verdict
from grader.checks.definitions.whose_fault import students_mistake
from grader.checks.guard import TookTooLong
from grader.checks.mistakes import Crash, FailedAssert, Mistake, failed_assert
from grader.checks.reference import NotRecorded
from grader.checks.session import Session
from grader.checks.student import NeedsWholeRun, Student, flags_of, lending, notes_of
from grader.checks.values import copy_of, label_of
from grader.checks.work import Work, with_given
from grader.code.inspection import syntax_error
from grader.code.plan import Plan
from grader.code.program import SourceFile, module_name
from grader.code.skipping import Skipping
from grader.feedback.look_ahead import foreseen
from grader.feedback.snippets import Failure, snippet
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import text
from grader.model.result import unscored
from grader.sandbox.host.protocol import Fault, Run


@dataclass(frozen=True)
class Attempt:
    check: DeclaredCheck
    work: Work
    source: SourceFile
    # With no plan, the whole source runs in order.
    plan: Plan | None = None
    skipping: Skipping | None = None
    # The plan that tells which of the notebook's variables the definition reads.
    stale_in: Plan | None = None
    lends_helpers: bool = False
    # Gives the check other random inputs.
    seed_shift: int = 0

    def verdict(self) -> Verdict:
        subject = self.subject
        if subject.definition and (bad := syntax_error(subject.definition, subject.name)):
            fault = Fault.of_syntax(subject.definition, bad)
            message = text(
                "{name} is unfinished, or does not compile. {error}", name=subject.name, error=fault.message
            )
            return subject.lost(Crash(replace(fault, message=message), subject.place), "missing")
        with self.connected() as (connection, run), ExitStack() as references:
            session = Session(lambda: connection, subject.place)
            verdict = self._judged(session, run, references)
            sent = session.last_sent
            has_drawn = bool(self.plan) and verdict.result.status != "passed" and _has_drawn(session)
        if verdict.crash and verdict.crash.kind == "UnusableArgument":
            self._confirm_that_it_can_be_sent(sent)
        return replace(verdict, had_faults=bool(run.faults), has_drawn=has_drawn)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self, self.check.needs.judged)

    @contextmanager
    def connected(self) -> Iterator[tuple[KernelConnection, Run]]:
        """To a fresh copy of the state that the student's code leaves."""
        given = self.check.needs.given
        sandbox = self.work.for_plans() if self.plan else self.work.in_order(self.source, given)
        statements = with_given(self.source, given, self.plan.statements) if self.plan else []
        with sandbox.copy(statements) as run:
            yield KernelConnection(sandbox, run, self.work.modules_of(self.source), self.subject.place), run

    def error_in(self, session: Session, references: ExitStack) -> BaseException | None:
        """What the check raises in this session, with no question of whose fault it is."""
        reference = self._reference(references)
        return self._error_of(self._student(session, reference), reference)

    def with_expected(self, failure: Failure) -> Failure:
        """A check that met a crash has not yet said what it expected."""

        def run_check(session: Session) -> Failure | None:
            with ExitStack() as references:
                error = self.error_in(session, references)
            return Failure.of(error, session) if isinstance(error, Mistake) else None

        if failure.expected or failure.path:
            return failure
        return foreseen(failure, self.work.spec.limits, run_check) or failure

    def snippet(self, failure: Failure) -> str:
        file = self.subject.definition.cell.file if self.subject.definition else ""
        module = self.source.package_module or (module_name(file) if file == self.source.path else "")
        return snippet(self.with_expected(failure), module or "__main__")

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
        student = self._student(session, reference)
        try:
            definition = self.plan and self.plan.definition
            if (
                definition
                and definition in run.faults
                and self.subject.global_name in definition.names.replaces
            ):
                raise Crash(run.faults[definition], self.subject.place)
            self._call(student, reference)
        except (Exception, TookTooLong) as error:
            if isinstance(error, SystemFault):
                raise
            refusal = session.callbacks.error
            if isinstance(error, NotRecorded) or (refusal and isinstance(refusal.error, NotRecorded)):
                message = text("The self-check cannot judge this answer. Your teacher's run will.")
                return Verdict(unscored(self.check.id, "hidden", message), is_beyond_recording=True)
            references.close()
            run_on_reference = self._error_on_reference if self.work.reference else None
            mistake, flags = students_mistake(error, session, self.check, run_on_reference)
            failure, subject = Failure.of(mistake, session), self._blamed(mistake, session)
            verdict = subject.failed(mistake, run)
            return replace(
                verdict,
                definition=self.subject.definition,
                notes=notes_of(student),
                flags=[*verdict.flags, *flags, *flags_of(student)],
                subject=subject,
                failure=failure,
            )
        return replace(self.subject.verdict(status="passed", fraction=1), notes=notes_of(student))

    def _student(self, session: Session, reference: Student) -> Student:
        return Student(session, reference, self.work.passed, self._is_skipped if self.plan else None)

    def _blamed(self, mistake: Mistake, session: Session) -> Subject:
        """Of the names that the check needs, the one that gave the wrong answer."""
        labels = [label_of(each).partition("[")[0] for each in (mistake.about, session.latest)]
        names = self.check.needs.names
        blamed = (name for label in labels for name in names if name.rpartition(".")[2] == label)
        return Subject(self, next(blamed, self.subject.name))

    def _call(self, student: Student, reference: Student) -> None:
        declared = self.check.declared
        rng = np.random.default_rng([self._seed, zlib.crc32(self.check.id.encode())])
        # In a rehearsal the student is the reference, which has its own helpers already.
        lends = self.lends_helpers and not (student is reference and isinstance(declared.working, Sequence))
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

    def _error_on_reference(self) -> BaseException | None:
        """Rehearse the check with the reference in the student's place."""
        if self.work.reference is None or self.work.reference.is_recorded:
            return None
        with ExitStack() as references:
            reference = self._reference(references)
            error = self._error_of(reference, reference)
        if isinstance(error, SystemFault):
            raise error
        return error

    def _error_of(self, student: Student, reference: Student) -> BaseException | None:
        try:
            self._call(student, reference)
        except (Exception, TookTooLong, NeedsWholeRun) as error:
            return error
        return None

    def _is_skipped(self, name: str) -> bool:
        assert self.plan and self.skipping
        if any(name in statement.names.defines for statement in self.plan.statements):
            return False
        return self.source.planner.binds(name) or self.skipping.may_rebind(name)

    @cached_property
    def _seed(self) -> int:
        reference, seed = self.work.reference, self.work.seed + self.seed_shift
        return reference.seed_for(seed) if reference and self.check.declared.uses_reference else seed


def _failures() -> tuple[type[BaseException], ...]:
    """What fails a check, as it would fail a test. `pytest.raises` has an exception of its own."""
    pytest = sys.modules.get("pytest")
    return (AssertionError, pytest.fail.Exception) if pytest else (AssertionError,)


def _has_drawn(session: Session) -> bool:
    try:
        return copy_of(session.ask("has_drawn")) is True
    except Crash:
        return False
