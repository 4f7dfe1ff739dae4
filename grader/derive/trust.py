"""Try the derived checks on the reference, the blank handout and mutants, to tell how far each can be trusted."""

import ast
import random
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import takewhile

from grader.assignment.folder import Assignment
from grader.authoring.equivalence import subtle_mutants
from grader.authoring.handout import make_handout
from grader.authoring.mutants import Mutant, mutants
from grader.authoring.solution import Solution
from grader.authoring.verify import MUTANT_SECONDS
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.student import NeedsWholeRun
from grader.checks.work import Work
from grader.code.program import Program
from grader.code.skipping import Skipping
from grader.derive.budget import Budget
from grader.derive.tasks import TaskCode
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import GraderError
from grader.model.messages import ENGLISH
from grader.model.result import CheckResult, unscored
from grader.model.submission import Submission

# `grade verify` tries them all. Here they are shared among the tasks, so that deriving stays quick.
MOST_MUTANTS, FEWEST_FOR_A_TASK = 120, 6
BLANK_PASSES = "the blank version passes too"
# Any seed is right, and numpy takes any negative length for -1.
HARMLESS = re.compile(r"(seed|RandomState|default_rng)\(\d|random_state=\d|reshape\(.*-2\b")


@dataclass
class Trust:
    """What trying one check showed."""

    # Why its check must not be used, if it must not.
    fault: str = ""
    # Those of its working helpers that the reference can stand in for.
    helpers: Sequence[str] = ()
    tried: int = 0
    survivors: list[Mutant] = field(default_factory=list)


def try_checks(
    assignment: Assignment, options: Options, tasks: Mapping[str, TaskCode], budget: Budget
) -> dict[str, Trust]:
    """Try the check of each task that has cases, wherever assignment.toml lists it."""
    assert assignment.derived
    solution, stored = Solution(assignment), assignment.derived.stored.tasks
    checks = {
        check_id: check
        for check_id, task in stored.items()
        if task.cases and (check := assignment.derived.check(check_id, 1))
    }
    with closing(Grader(assignment, options)) as grader:
        trust = _try_solution_and_blank(grader, checks, solution, _blank_submission(assignment, solution))
        subtle = list(subtle_mutants(solution, grader)) if MOST_MUTANTS else []
    functions = [each for each in checks if not (trust[each].fault or tasks[each].is_variable)]
    # A mutant of a network whose layers are free is only another design.
    functions = [each for each in functions if not all("network" in case for case in stored[each].cases)]
    share = max(FEWEST_FOR_A_TASK, MOST_MUTANTS // max(len(functions), 1))
    ordinary = [each for each in mutants(solution) if not HARMLESS.search(each.place.code)]
    equivalent = solution.expectations().equivalent

    def within(task: TaskCode, some: Sequence[Mutant]) -> list[Mutant]:
        return [each for each in some if _is_in(each, task) and each.place.code not in equivalent]

    quick = replace(options, limits={**options.limits, "check_seconds": MUTANT_SECONDS})
    with closing(Grader(assignment, quick)) as grader:
        unchanged = grader.work_on(solution.submission, None).program
        for check_id in budget.shared_among(functions):
            task, check = tasks[check_id], _with_helpers(checks[check_id], ())
            chosen = within(task, subtle)[: share // 2] + _sample(within(task, ordinary), share)
            for mutant in takewhile(lambda _: budget.has_time(), chosen):
                trust[check_id].tried += 1
                trust[check_id].survivors += [mutant] if _survives(mutant, check, grader, unchanged) else []
    return trust


def _try_solution_and_blank(
    grader: Grader, checks: Mapping[str, DefinitionCheck], solution: Solution, blank: Submission
) -> dict[str, Trust]:
    """Find the faulty checks, which the solution fails or the blank version passes, and the others' helpers."""
    needs = [each.needs for each in checks.values()]
    trust = {check_id: Trust() for check_id in checks}
    # The solution needs no helpers, as all its tasks are right.
    unaided = {check_id: _with_helpers(check, ()) for check_id, check in checks.items()}
    for check_id, result in _results(grader, unaided, solution.submission).items():
        if result.status != "passed":
            trust[check_id].fault = f"the solution itself does not pass when it is graded: {result.message}"
    with closing(grader.work_on(blank, grader.reference, needs=needs)) as work:
        for check_id, check in checks.items():
            if _passes(check, work, lends_helpers=True):
                trust[check_id].fault = BLANK_PASSES
    with closing(grader.work_on(solution.submission, grader.reference, needs=needs)) as work:
        for check_id, check in checks.items():
            if not trust[check_id].fault:
                trust[check_id].helpers = _usable_helpers(check, work)
    return trust


def _blank_submission(assignment: Assignment, solution: Solution) -> Submission:
    files = make_handout(assignment, solution, ENGLISH)
    main = solution.main if solution.main in files else max(files, key=lambda path: len(files[path]))
    return Submission("handout", files, main)


def _sample(some: Sequence[Mutant], count: int) -> list[Mutant]:
    return sorted(random.Random(0).sample(some, min(count, len(some))), key=lambda each: each.place.line)


def _with_helpers(check: DefinitionCheck, helpers: Sequence[str]) -> DefinitionCheck:
    return replace(check, declared=replace(check.declared, working=helpers))


def _passes(check: DefinitionCheck, work: Work, *, lends_helpers: bool = False) -> bool:
    """Return whether the check passes when only the code that it needs is run.

    Grading would go on to run the whole notebook after a failure, which may take long.
    """
    source = work.holders(check.needs)[0]
    plan = next(reversed(work.plans(source, check.needs)), None)
    attempt = Attempt(check, work, source, plan, Skipping(source.statements), lends_helpers=lends_helpers)
    try:
        return attempt.verdict().result.status == "passed"
    except (GraderError, NeedsWholeRun):
        return False


def _survives(mutant: Mutant, check: DefinitionCheck, grader: Grader, unchanged: Program) -> bool:
    with closing(grader.work_on(mutant.submission, grader.reference, needs=[check.needs])) as work:
        work.program.borrow_from(unchanged)
        is_passed = _passes(check, work)
        unchanged.borrow_from(work.program)
        return is_passed


def _usable_helpers(check: DefinitionCheck, work: Work) -> Sequence[str]:
    """Return the helpers with which the solution still passes.

    A helper runs in another kernel, which an object that is not plain data cannot reach.
    """
    helpers = list(check.declared.working)

    def can_lend(some: list[str]) -> bool:
        return _passes(_with_helpers(check, some), work, lends_helpers=True)

    if not helpers or can_lend(helpers):
        return helpers
    usable: list[str] = []
    # The functions together, as they share caches, and each class's methods together.
    for holder in sorted({each.rpartition(".")[0] for each in helpers}):
        more = [*usable, *(each for each in helpers if each.rpartition(".")[0] == holder)]
        usable = more if can_lend(more) else usable
    return usable


def _results(
    grader: Grader, checks: Mapping[str, DefinitionCheck], submission: Submission
) -> dict[str, CheckResult]:
    results = {}
    with closing(
        grader.work_on(submission, grader.reference, needs=[each.needs for each in checks.values()])
    ) as work:
        for check_id, check in checks.items():
            try:
                results[check_id] = check.run(work).result
            except GraderError as error:
                results[check_id] = unscored(check_id, "assignment", error.message)
    return results


def _is_in(mutant: Mutant, task: TaskCode) -> bool:
    cell, node = task.statement.cell, task.node
    assert isinstance(node, ast.stmt)
    is_in_cell = (mutant.place.file, mutant.place.cell) == (cell.file, cell.number)
    return (
        is_in_cell
        and cell.place(node.lineno).line <= mutant.place.line <= cell.place(node.end_lineno or 0).line
    )
