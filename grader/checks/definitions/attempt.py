"""Run a check's function once, on one run of the student's code."""

import hashlib
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pprint import pformat

import msgspec
import numpy as np

from grader.checks.connection import Connection, KernelConnection, RequestFailed
from grader.checks.definitions.declare import DeclaredCheck
from grader.checks.definitions.secrecy import without_right_value
from grader.checks.definitions.verdict import Subject, Verdict
from grader.checks.definitions.whose_fault import students_mistake
from grader.checks.guard import TookTooLong
from grader.checks.mistakes import Crash, FailedAssert, Mistake, failed_assert
from grader.checks.reference import NotRecorded
from grader.checks.session import Session
from grader.checks.student import NeedsWholeRun, Student, flags_of, notes_of, using_helpers
from grader.checks.values import copy_of, label_of
from grader.checks.work import Work, with_given
from grader.code.inspection import syntax_error
from grader.code.plan import Plan
from grader.code.program import SourceFile, module_name
from grader.code.skipping import Skipping
from grader.feedback.failure import FailedCall
from grader.feedback.snippets import snippet
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import shortened, text
from grader.model.result import QUESTION_FLAG, Disagreement, Note, note, unscored
from grader.sandbox.host.protocol import Fault, Run

# The public inputs are those of this many seeds. A self-check asks no others, and feedback shows no others.
PUBLIC_SEEDS = 3
CANNOT_BE_JUDGED = text("The self-check cannot judge this answer. Your teacher's run will.")
LONGEST_ANSWER = 2000


@dataclass(frozen=True)
class Attempt:
    """Which of the student's code runs, and how the check is called on it. `verdict` does the work."""

    check: DeclaredCheck
    work: Work
    source: SourceFile
    # With no plan, the whole source runs in order.
    plan: Plan | None = None
    skipping: Skipping | None = None
    # For a run of the whole source: the last plan, which tells what variables the definition reads.
    last_plan: Plan | None = None
    # For such a run: whether it leaves out the training, and what works on its results.
    skips_training: bool = False
    # Whether working helpers replace the student's own.
    lends_helpers: bool = False
    # Gives the check other random inputs.
    seed_shift: int = 0
    # Whether the check is kept to the public inputs, even where the assignment has a secret seed.
    is_public: bool = False

    @property
    def has_secret_inputs(self) -> bool:
        return bool(self.work.secret_seed) and self.check.declared.has_secret_inputs and not self.is_public

    def verdict(self) -> Verdict:
        """Run the student's code, then the check. May raise AssignmentError, SystemFault or NeedsWholeRun."""
        subject = self.subject
        if subject.definition and (bad := syntax_error(subject.definition, subject.name)):
            fault = Fault.of_syntax(subject.definition, bad)
            message = text(
                "{name} is unfinished, or does not compile. {error}", name=subject.name, error=fault.message
            )
            return subject.lost(Crash(replace(fault, message=message), subject.place), "missing")
        if self.check.declared.accepts_any and subject.is_untouched:
            return subject.not_written()
        with self.connected() as (connection, run), ExitStack() as references:
            session = Session(lambda: connection, subject.place)
            verdict = self._judged(session, run, references)
            sent = session.last_sent
            has_drawn = bool(self.plan) and verdict.result.status != "passed" and _has_drawn(session)
        if verdict.crash and verdict.crash.kind == "UnusableArgument":
            self._require_sendable(sent)
        return replace(verdict, had_faults=bool(run.faults), has_drawn=has_drawn)

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.check.needs.judged, self.check, self.work, self.source, self.plan, self.last_plan)

    @contextmanager
    def connected(self) -> Iterator[tuple[KernelConnection, Run]]:
        """Connect to a kernel with a fresh copy of the state that the student's code leaves."""
        given = self.check.needs.given
        source = self.work.without_training(self.source) if self.skips_training else self.source
        sandbox = self.work.for_plans() if self.plan else self.work.in_order(source, given)
        statements = with_given(self.source, given, self.plan.statements) if self.plan else []
        with sandbox.copy(statements) as run:
            yield KernelConnection(sandbox, run, self.work.modules_of(self.source), self.subject.place), run

    def error_in(self, session: Session, references: ExitStack) -> BaseException | None:
        """Run the check in `session` and return what it raises, without asking whose fault that is."""
        reference = self._reference(references)
        return self._error_of(self._student_in(session, reference), reference)

    def with_expected(self, failure: FailedCall) -> FailedCall:
        """Return `failure` with what this check expects of its call, if that can be found."""

        def run_check(session: Session) -> BaseException | None:
            with ExitStack() as references:
                return self.error_in(session, references)

        return failure.with_expected(run_check, self.work.spec.limits)

    def snippet(self, failure: FailedCall) -> str:
        """Return Python with which the student can repeat the failure."""
        file = self.subject.definition.cell.file if self.subject.definition else ""
        module = self.source.package_module or (module_name(file) if file == self.source.path else "")
        return snippet(self.with_expected(failure), module or "__main__")

    def _require_sendable(self, encoded: object) -> None:
        """Raise SystemFault if even a kernel without student code cannot decode what the check sent."""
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
        student = self._student_in(session, reference)
        try:
            self._require_defined(run)
            self._call_check(student, reference)
        except SystemFault:
            raise
        except (Exception, TookTooLong) as error:
            refusal = session.callbacks.error
            if isinstance(error, NotRecorded) or (refusal and isinstance(refusal.error, NotRecorded)):
                return Verdict(unscored(self.check.id, "hidden", CANNOT_BE_JUDGED), is_beyond_recording=True)
            references.close()
            run_on_reference = self._error_on_reference if self.work.reference else None
            mistake, flags = students_mistake(error, session, self.check, run_on_reference)
            failure, subject = FailedCall.of(mistake, session), self._blamed_subject(mistake, session)
            if mistake.question:
                flags = [*flags, self._question_flag(mistake, failure)]
            verdict = subject.failed(mistake if session.has_inputs else without_right_value(mistake), run)
            return replace(
                verdict,
                definition=self.subject.definition,
                notes=notes_of(student),
                flags=[*verdict.flags, *flags, *flags_of(student)],
                subject=subject,
                failure=failure,
            )
        return replace(self.subject.passed(), notes=notes_of(student))

    def _question_flag(self, mistake: Mistake, failure: FailedCall | None) -> Note:
        """Return the flag that shows staff the input and both answers, of which the student may be told less."""
        expected = got = code = ""
        # These are made from what the student's process sent, which must not be able to undo a verdict.
        with suppress(Exception):
            if mistake.differences:
                got, expected = (
                    shortened(pformat(each, width=60, compact=True), LONGEST_ANSWER)
                    for each in mistake.differences[-1][:2]
                )
            code = self.snippet(failure) if failure else ""
        flag = note(QUESTION_FLAG + self.check.id, mistake.message)
        return msgspec.structs.replace(flag, disagreement=Disagreement(code, expected, got))

    def _require_defined(self, run: Run) -> None:
        """Raise a Crash if the statement that defines the name failed."""
        definition = self.plan.definition if self.plan else None
        if definition and definition in run.faults and self.subject.global_name in definition.names.replaces:
            raise Crash(run.faults[definition], self.subject.place)

    def _student_in(self, session: Session, reference: Student) -> Student:
        is_skipped = self._is_skipped if self.plan or self.skips_training else None
        return Student(session, reference, self.work.passed, is_skipped, has_variables=not self.plan)

    def _blamed_subject(self, mistake: Mistake, session: Session) -> Subject:
        """Return the one of the check's needed names that gave the wrong answer."""
        labels = [label_of(each).partition("[")[0] for each in (mistake.about, session.latest)]
        names = self.check.needs.names
        blamed = (name for label in labels for name in names if name.rpartition(".")[2] == label)
        return replace(self.subject, name=next(blamed, self.subject.name))

    def _call_check(self, student: Student, reference: Student) -> None:
        declared = self.check.declared
        rng = np.random.default_rng([self._seed, zlib.crc32(self.check.id.encode())])
        # Where the reference stands in for the student, it has its own helpers already.
        lends = self.lends_helpers and not (student is reference and isinstance(declared.working, Sequence))
        with np.errstate(all="ignore"), using_helpers(student, declared.working) if lends else nullcontext():
            try:
                returned = declared.call(student, reference, rng, is_secret=self.has_secret_inputs)
            except _assertion_errors() as error:
                raise failed_assert(error).with_traceback(error.__traceback__) from None
        if returned is False or returned is np.False_:
            raise FailedAssert(None, "The answer is not right.")

    def _reference(self, references: ExitStack) -> Student:
        """Return the reference as the check sees it. Its sandbox starts only when it is first used."""

        def connect() -> Connection:
            if self.work.reference is None:
                raise AssignmentError(
                    "the check uses the reference, and the folder has no reference solution"
                )
            connecting = self.work.reference.connect(self.check.id, self.check.needs, self._seed)
            return references.enter_context(connecting)

        return Student(Session(connect, None))

    def _error_on_reference(self) -> BaseException | None:
        """Run the check with the reference in the student's place. A recording is known to pass."""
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
            self._call_check(student, reference)
        except (Exception, TookTooLong, NeedsWholeRun) as error:
            return error
        return None

    def _is_skipped(self, name: str) -> bool:
        """Whether a statement that this attempt skips may bind or change `name`."""
        if self.skips_training:
            return not self.work.can_skip_training(self.source, [name])
        assert self.plan and self.skipping
        if any(name in statement.names.defines for statement in self.plan.statements):
            return False
        return self.source.index.binds(name) or self.skipping.may_rebind(name)

    @cached_property
    def _seed(self) -> int:
        seed = self.work.seed + self.seed_shift
        if not self.has_secret_inputs:
            return seed % PUBLIC_SEEDS
        return int.from_bytes(hashlib.sha256(f"{self.work.secret_seed} {seed}".encode()).digest())


def _assertion_errors() -> tuple[type[BaseException], ...]:
    """Return the exceptions that fail a check as they would a test. `pytest.raises` has one of its own."""
    pytest = sys.modules.get("pytest")
    return (AssertionError, pytest.fail.Exception) if pytest else (AssertionError,)


def _has_drawn(session: Session) -> bool:
    """Whether the student's code has drawn random numbers without a seed."""
    try:
        return copy_of(session.ask("has_drawn")) is True
    except Crash:
        return False
