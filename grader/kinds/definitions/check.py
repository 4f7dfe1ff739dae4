"""Grade an assignment that asks for functions and classes."""

import ast
import zlib
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from grader.assignment.declare import Check
from grader.assignment.load import Assignment
from grader.checking.mistakes import Crash, Mistake
from grader.checking.packages import blocking_package, install_advice
from grader.checking.student import FaultCrash, Session, Student, snippet
from grader.formats.code.inspection import is_stub, judged_node, stale_variable, syntax_error
from grader.formats.code.plan import Plan, Planner
from grader.formats.code.statements import Statement, first_line, split_statements
from grader.formats.notebooks import Cell
from grader.grading.job import Terms
from grader.grading.scoring import unscored
from grader.model.errors import AssignmentError, SystemFault
from grader.model.messages import joined, shortened, text
from grader.model.result import CheckResult, Note, Result, Status, note
from grader.sandbox.host.runner import Fault, Run, Runner, syntax_fault

# The cell number of code that a check supplies.
GIVEN_CELL = 999_999_999


class DefinitionGrader:
    def __init__(self, statements: Sequence[Statement], terms: Terms, result: Result) -> None:
        self._planner = Planner(statements)
        self._terms = terms
        self._result = result
        self._plans: dict[str, list[Plan]] = {}

    def needed_statements(self) -> list[Statement]:
        needed: list[Statement] = []
        for check_id in self._terms.assignment.config.points:
            try:
                check = self._terms.assignment.check(check_id)
            except AssignmentError:
                continue
            if check:
                judged, *also = (name.partition(".")[0] for name in check.needs)
                self._plans[check_id] = [
                    _with_given(plan, check) for plan in self._planner.plans(judged, also)
                ]
                needed += [statement for plan in self._plans[check_id] for statement in plan.statements]
        return needed

    def grade(self, check_id: str, runner: Runner) -> CheckResult:
        try:
            check = self._terms.assignment.check(check_id)
            if check is None:
                return unscored(check_id, "hidden", text("This check is hidden. Your teacher will run it."))
            verdict = self._best_verdict(check_id, check, runner)
        except AssignmentError as error:
            message = text("The assignment has a fault, which is not yours: {why}", why=error.message)
            return unscored(check_id, "assignment", message)
        except SystemFault as error:
            return unscored(check_id, "environment", error.message)
        verdict.title = check.title
        return verdict

    def _best_verdict(self, check_id: str, check: Check, runner: Runner) -> CheckResult:
        name, plans = check.needs[0], self._plans[check_id]
        if not plans:
            hint = text("Keep the name that the task gives it.")
            return CheckResult(
                id=check_id, status="missing", text=text("{name} is not defined.", name=name), hint=hint
            )
        attempts = [self._attempt_cleanly(check_id, check, plan, runner) for plan in plans]
        # A definition that could not be judged may be the right one, so only a full pass outranks it.
        verdict, notes = max(reversed(attempts), key=lambda attempt: _rank(attempt[0]))
        is_public = check_id not in self._terms.assignment.config.hidden_checks
        self._result.notes += notes if is_public else []
        tried = {plan.definition: attempt[0] for plan, attempt in zip(plans, attempts, strict=True)}
        if len({each.fraction for each in tried.values() if each.status != "missing"}) > 1:
            counted = plans[[attempt[0] for attempt in attempts].index(verdict)].definition.place()
            message = text(
                "{name} is defined more than once, and the definitions disagree. The best one counts: {where}.",
                name=name,
                where=counted.describe(),
            )
            self._result.flags.append(note("definitions_disagree", message, counted))
            self._result.notes += [note("several_definitions", message)] if is_public else []
        return verdict

    def _attempt_cleanly(
        self, check_id: str, check: Check, plan: Plan, runner: Runner
    ) -> tuple[CheckResult, list[Note]]:
        """A reset undoes most of what earlier checks left, so a loss with no name is tried in a new kernel."""
        verdict, notes = self._attempt(check_id, check, plan, runner)
        is_explained = verdict.mistake not in (None, "over_memory_mb", "over_disk_mb")
        if verdict.status in ("failed", "partial") and not is_explained and runner.is_kernel_reused:
            runner.close()
            return self._attempt(check_id, check, plan, runner)
        return verdict, notes

    def _attempt(
        self, check_id: str, check: Check, plan: Plan, runner: Runner
    ) -> tuple[CheckResult, list[Note]]:
        name, definition = check.needs[0], plan.definition
        node = judged_node(definition, name)
        start, end = (
            (first_line(node), node.end_lineno or 0) if node else (definition.line, definition.last_line)
        )
        place = definition.place(node.lineno if node else None)
        source = shortened(definition.cell.excerpt(start, end), 6000)
        verdict = CheckResult(id=check_id, status="passed", fraction=1, place=place, source=source)
        if bad := syntax_error(definition, name):
            fault = syntax_fault(definition, bad)
            message = text(
                "{name} is unfinished, or does not compile. {error}", name=name, error=fault.message
            )
            return _lost(verdict, Crash(message, fault.place), "missing"), []
        run = runner.run(plan.statements)
        session = Session(runner, run, place)
        student = Student(
            session, [earlier.id for earlier in self._result.checks if earlier.status == "passed"]
        )
        try:
            if definition in run.faults and (
                name.partition(".")[0] in definition.names.replaces or not runner.kernel.is_alive
            ):
                raise FaultCrash(run.faults[definition])
            with np.errstate(all="ignore"):
                check.function(
                    student, np.random.default_rng([self._result.seed, zlib.crc32(check_id.encode())])
                )
        except Mistake as mistake:
            shown = session.latest if mistake.about is None else mistake.about
            verdict.snippet = "" if shown is None else snippet(shown)
            return self._failed(verdict, mistake, plan, run, node), student.notes
        except Exception as error:
            raise AssignmentError(self._terms.assignment.crash(error)) from None
        return verdict, student.notes

    def _failed(
        self, verdict: CheckResult, mistake: Mistake, plan: Plan, run: Run, node: ast.stmt | None
    ) -> CheckResult:
        if isinstance(mistake, FaultCrash):
            cause = _root_cause(mistake.fault, run)
            if package := blocking_package([cause], run, self._terms.assignment.config.packages):
                return unscored(verdict.id, "environment", install_advice(package))
            if cause is not mistake.fault:
                follows = text(
                    "That follows from {where}: {error}", where=cause.place.describe(), error=cause.message
                )
                mistake.message = joined([mistake.message, follows], ". ")
        gave_nothing = mistake.id in (None, "returns_none", "wrong_type") and is_stub(node)
        if gave_nothing or (isinstance(mistake, Crash) and mistake.kind == "NotImplementedError"):
            return _lost(verdict, Mistake(None, "It is not written yet."), "missing")
        is_own_fault = not (isinstance(mistake, Crash) and mistake.kind in ("SyntaxError", ""))
        if mistake.id in (None, "wrong_shape") and is_own_fault and (stale := stale_variable(node, plan)):
            mistake.id = "stale_global"
            mistake.hint = text(
                "It reads {name}, a variable of the notebook. Use only its arguments and its own object.",
                name=stale,
            )
        return _lost(verdict, mistake, "partial" if mistake.credit else "failed")


def _with_given(plan: Plan, check: Check) -> Plan:
    """The check's own code first, and no broken statement that would replace what it defines."""
    given = split_statements([Cell(GIVEN_CELL, check.given)])
    names = {name for statement in given for name in statement.names.binds}
    own = (each for each in plan.statements if not (each.bad_syntax and each.names.binds & names))
    return replace(plan, statements=(*given, *own))


def count_attempted(statements: Sequence[Statement], assignment: Assignment) -> int:
    """How many checks have something written to judge, as far as can be told without running it."""
    planner, count = Planner(statements), 0
    for check in assignment.declared(Check):
        name = check.needs[0]
        definitions = [plan.definition for plan in planner.plans(name.partition(".")[0])]
        count += any(
            not (syntax_error(each, name) or is_stub(judged_node(each, name))) for each in definitions
        )
    return count


def _lost(verdict: CheckResult, mistake: Mistake, status: Status) -> CheckResult:
    return msgspec.structs.replace(
        verdict,
        status=status,
        fraction=mistake.credit,
        mistake=mistake.id,
        text=mistake.message,
        message=str(mistake.message),
        hint=mistake.hint,
        picture=mistake.picture,
        place=mistake.place
        if isinstance(mistake, Crash) and mistake.place.cell != GIVEN_CELL
        else verdict.place,
    )


def _rank(verdict: CheckResult) -> tuple[bool, bool, float, bool]:
    return (
        verdict.status == "passed",
        verdict.status == "unscored",
        verdict.fraction,
        verdict.status != "missing",
    )


def _root_cause(fault: Fault, run: Run) -> Fault:
    """For a name that is not defined, the error that kept it from being defined."""
    seen = [fault]
    while fault.error and fault.error.kind == "NameError":
        binders = [
            earlier for statement, earlier in run.faults.items() if fault.error.name in statement.names.binds
        ]
        if not binders or binders[-1] in seen:
            break
        fault = binders[-1]
        seen.append(fault)
    return fault
