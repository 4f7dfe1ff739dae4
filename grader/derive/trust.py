"""Tries the derived checks on the reference, the blank handout and mutants, to tell how far each can be trusted."""

import ast
import random
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from grader.assignment.folder import Assignment
from grader.authoring.handout import make_handout
from grader.authoring.mutants import Mutant, mutants
from grader.authoring.solution import Solution
from grader.authoring.verify import MUTANT_SECONDS
from grader.authoring.witness import subtle_mutants
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.student import NeedsWholeRun
from grader.checks.work import Work
from grader.code.skipping import Skipping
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
    # Why its check must not be used, if it must not.
    fault: str = ""
    # Those of its working helpers that the reference can stand in for.
    helpers: Sequence[str] = ()
    tried: int = 0
    survivors: list[Mutant] = field(default_factory=list)


def examine(assignment: Assignment, options: Options, tasks: Mapping[str, TaskCode]) -> dict[str, Trust]:
    """For each task that has cases, whatever the teacher's settings make of it."""
    assert assignment.derived
    solution = Solution(assignment)
    checks = {
        check_id: check
        for check_id, task in assignment.derived.stored.tasks.items()
        if task.cases and (check := assignment.derived.check(check_id, 1))
    }
    # With no working helpers, as all the others are right already.
    own = {name: replace(each, declared=replace(each.declared, working=())) for name, each in checks.items()}
    files = make_handout(assignment, solution, ENGLISH)
    blank = Submission(
        "handout",
        files,
        solution.main if solution.main in files else max(files, key=lambda path: len(files[path])),
    )
    needs = [each.needs for each in checks.values()]
    trust = {check_id: Trust() for check_id in checks}
    with closing(Grader(assignment, options)) as grader:
        for check_id, result in _results(grader, own, solution.submission).items():
            if result.status != "passed":
                trust[
                    check_id
                ].fault = f"the solution itself does not pass when it is graded: {result.message}"
        with closing(grader.work_on(blank, grader.reference, needs=needs)) as work:
            for check_id, check in checks.items():
                if _passes(check, work, lends_helpers=True):
                    trust[check_id].fault = BLANK_PASSES
        with closing(grader.work_on(solution.submission, grader.reference, needs=needs)) as work:
            for check_id, check in checks.items():
                trust[check_id].helpers = _usable_helpers(check, work) if not trust[check_id].fault else ()
        subtle = list(subtle_mutants(solution, grader)) if MOST_MUTANTS else []
    hasty = replace(options, limits={**options.limits, "check_seconds": MUTANT_SECONDS})
    functions = [each for each in checks if not (trust[each].fault or tasks[each].is_variable)]
    share = max(FEWEST_FOR_A_TASK, MOST_MUTANTS // max(len(functions), 1))
    all_mutants = [each for each in mutants(solution) if not HARMLESS.search(each.place.code)]
    equivalent = solution.expectations().equivalent
    with closing(Grader(assignment, hasty)) as grader:
        for check_id in functions:
            within = [
                each
                for each in all_mutants
                if _is_in(each, tasks[check_id]) and each.place.code not in equivalent
            ]
            chosen = random.Random(0).sample(within, min(share, len(within)))
            chosen = [
                each for each in subtle if _is_in(each, tasks[check_id]) and each.place.code not in equivalent
            ][: share // 2] + sorted(chosen, key=lambda each: each.place.line)
            survivors = [each for each in chosen if _survives(each, own[check_id], grader)]
            trust[check_id] = replace(trust[check_id], tried=len(chosen), survivors=survivors)
    return trust


def _passes(check: DefinitionCheck, work: Work, *, lends_helpers: bool = False) -> bool:
    """On what the definition needs. A student who failed would get the whole notebook run too, which may take long."""
    source = work.holders(check.needs)[0]
    plan = next(reversed(work.plans(source, check.needs)), None)
    attempt = Attempt(check, work, source, plan, Skipping(source.statements), lends_helpers=lends_helpers)
    try:
        return attempt.verdict().result.status == "passed"
    except (GraderError, NeedsWholeRun):
        return False


def _survives(mutant: Mutant, check: DefinitionCheck, grader: Grader) -> bool:
    with closing(grader.work_on(mutant.submission, grader.reference, needs=[check.needs])) as work:
        return _passes(check, work)


def _usable_helpers(check: DefinitionCheck, work: Work) -> Sequence[str]:
    """A helper runs in another kernel, which an object that is not plain data cannot reach."""
    helpers = list(check.declared.working)

    def can_lend(some: list[str]) -> bool:
        return _passes(
            replace(check, declared=replace(check.declared, working=some)), work, lends_helpers=True
        )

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
