"""Show that an assignment can be trusted: it accepts what is right, and refuses and names what is wrong."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

from grader.assignment.folder import Assignment
from grader.assignment.formats import Finding
from grader.assignment.modules import HIDDEN_MODULE
from grader.authoring.equivalence import subtle_mutants
from grader.authoring.handout import make_handout
from grader.authoring.mutants import Mutant, mutants
from grader.authoring.solution import KnownMistake, Solution
from grader.checks.check import UnavailableCheck
from grader.checks.definitions.declare import Declared
from grader.classroom.pools import local_pool
from grader.classroom.schedule import Scheduler
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from grader.model.messages import ENGLISH
from grader.model.result import CheckResult, Result
from grader.model.submission import Submission

# A mutant that loops need not be waited for as long as a student.
MUTANT_SECONDS = 3
Grade = Callable[[Iterable[Submission]], list[Result]]


def verify(assignment: Assignment, options: Options, seeds: int) -> Iterator[Finding]:
    """Test the assignment's checks, and yield each finding as soon as it is known."""
    if authoring := assignment.format_authoring:
        grader = Grader(assignment, options).require_confinement()
        return authoring.verify(grader.spec, lambda submission: grader.work_on(submission, None))
    return _verify_with_reference(assignment, options, seeds)


def _verify_with_reference(assignment: Assignment, options: Options, seeds: int) -> Iterator[Finding]:
    solution = Solution(assignment)
    # Nobody is being graded, so made-up labels can stand in for a key.
    assignment = replace(assignment, practice_is_key=True)
    grade = partial(_graded, assignment, solution)
    for check in assignment.checks:
        if isinstance(check, UnavailableCheck) and check.cause == "assignment":
            raise AssignmentError(check.reason)
    judges_code = any(check.needs for check in assignment.checks)
    # A file of predictions is judged without random inputs, so one run says all.
    reference_finding = _reference_passes(partial(grade, options), solution, seeds if judges_code else 1)
    (in_jupyter,) = grade(replace(options, full=True), [solution.submission])
    failing = [each for each in in_jupyter.notes if each.id == "cell_fails" and each.place]
    remarks = [f"{each.place.describe()}: {each.message}" for each in failing if each.place]
    yield replace(reference_finding, remarks=[*remarks, *_checks_without_points(assignment)])
    if reference_finding.problems:
        return
    has_markers = any(map(solution.has_markers, solution.files))
    if has_markers:
        files = make_handout(assignment, solution, ENGLISH)
        main = solution.main if solution.main in files else max(files, key=lambda path: len(files[path]))
        (blank,) = grade(options, [Submission("handout", files, main)])
        yield Finding(
            "The handout gets zero.", [_describe(c) for c in _automatic(blank) if c.fraction or c.cause]
        )
    expectations = solution.expectations()
    options = replace(options, seeds=seeds)
    results = grade(
        options, [solution.replaced(mistake.old, mistake.new) for mistake in expectations.mistakes]
    )
    problems = [
        problem
        for mistake, result in zip(expectations.mistakes, results, strict=True)
        for problem in _misjudged(mistake, result, assignment)
    ]
    yield Finding(f"Known mistakes fail their own checks, by name ({len(results)} tried).", problems)
    if not judges_code:
        yield Finding("Mutants are not tried: any model that predicts well is a right answer.")
    elif not has_markers:
        yield Finding("No handout and no mutant is tried: the reference has no ### BEGIN SOLUTION marker.")
    else:
        seconds = min(options.limits_for(assignment).check_seconds, MUTANT_SECONDS)
        hasty = replace(options, limits={**options.limits, "check_seconds": seconds})
        # Any model that predicts well is right, so the cells that only lead to the predictions are left alone.
        judged = {name for check in assignment.checks if check.needs for name in check.needs.global_names}
        tried = list(
            mutants(solution, judged if assignment.prediction_task else None, assignment.settings.manual)
        )
        with closing(Grader(assignment, options, secrets=[solution.path])) as grader:
            tried += subtle_mutants(solution, grader)
        yield _mutants_fail(_mutants_graded(grade, hasty, assignment, tried), expectations.equivalent)


def _reference_passes(grade: Grade, solution: Solution, seeds: int) -> Finding:
    """Random inputs are seeded from the code, so a comment gives another seed."""
    last = [cell for cell in solution.files[solution.main] if cell.kind == "code"][-1:]
    submissions = [
        solution.edited({cell: f"{cell.source}\n# {seed}" for cell in last}) for seed in range(seeds)
    ]
    lost = {
        c.id: _describe(c)
        for result in grade(submissions)
        for c in _automatic(result)
        if c.status != "passed"
    }
    return Finding(f"The reference gets full marks (seeds tried: {seeds}).", list(lost.values()))


def _checks_without_points(assignment: Assignment) -> Iterator[str]:
    for declared in (*assignment.declared(Declared), *assignment.declared(Declared, HIDDEN_MODULE)):
        if declared.id not in assignment.points:
            yield f"{declared.id} is never run: it has no points, beside it or in assignment.toml"


def _misjudged(mistake: KnownMistake, result: Result, assignment: Assignment) -> Iterator[str]:
    label = f"{mistake.id} ({mistake.new})"
    yield from (f"{label}: {each}" for each in _seed_problems(result))
    if mistake.check not in assignment.points:
        yield f"{label}: there is no check called {mistake.check}"
    # A table's quality cannot be scored once its form is wrong, and hidden checks may cover the same ground.
    may_fail_too = {check.id for check in assignment.checks if check.takes_table or check.hidden}
    for check in _automatic(result):
        if check.id == mistake.check and check.mistake != mistake.id:
            yield f"{label}: is named {check.mistake}. {_describe(check)}"
        elif check.id != mistake.check and check.status != "passed" and check.id not in may_fail_too:
            yield f"{label}: also costs {_describe(check)}"


def _mutants_graded(
    grade: Callable[[Options, Iterable[Submission]], list[Result]],
    options: Options,
    assignment: Assignment,
    tried: list[Mutant],
) -> list[tuple[Mutant, Result]]:
    """Most fail the check that judges what they change, and so need no other."""
    results: dict[int, Result] = {}
    for check in assignment.checks:
        names = set(check.needs.names if check.needs else ())
        own = [n for n, mutant in enumerate(tried) if n not in results and names.intersection(mutant.names)]
        graded = (
            grade(replace(options, only_check=check.id), (tried[n].submission for n in own)) if own else []
        )
        for number, result in zip(own, graded, strict=True):
            if any(each.status != "passed" for each in _automatic(result)):
                results[number] = result
    rest = [number for number in range(len(tried)) if number not in results]
    results.update(zip(rest, grade(options, (tried[n].submission for n in rest)), strict=True))
    return [(mutant, results[number]) for number, mutant in enumerate(tried)]


def _mutants_fail(tried: list[tuple[Mutant, Result]], equivalent: list[str]) -> Finding:
    problems, remarks, harmless = list[str](), list[str](), 0
    for mutant, result in tried:
        where, code = mutant.place.describe(), mutant.place.code
        problems += [f"{where} breaks a check: {code}: {_describe(c)}" for c in _automatic(result) if c.cause]
        problems += [f"{where} as {code}: {each}" for each in _seed_problems(result)]
        if all(check.status == "passed" for check in _automatic(result)):
            if code in equivalent:
                harmless += 1
            else:
                said = f"{where} still gets full marks as: {code}" + (mutant.lesson and f". {mutant.lesson}")
                (remarks if mutant.may_be_harmless else problems).append(said)
    return Finding(
        f"Mutants lose points ({len(tried)} tried, {harmless} listed as equivalent code).", problems, remarks
    )


def _seed_problems(result: Result) -> list[str]:
    advice = "Add a fixed input that shows it."
    return [f"{flag.message} {advice}" for flag in result.flags if flag.id == "depends_on_seed"]


def _graded(
    assignment: Assignment, solution: Solution, options: Options, submissions: Iterable[Submission]
) -> list[Result]:
    results: dict[int, Result] = {}
    # What the solution fails is to be reported here, not held.
    options = replace(options, has_control=False)
    grader = Grader(assignment, options, secrets=[solution.path]).require_confinement()
    with closing(grader), Scheduler(partial(local_pool, grader, grader.options.cores), grader) as scheduler:
        for number, submission in enumerate(submissions):
            scheduler.add(submission, partial(results.__setitem__, number))
        scheduler.finish()
    return [results[number] for number in range(len(results))]


def _automatic(result: Result) -> list[CheckResult]:
    return [check for check in result.checks if check.cause != "manual"]


def _describe(check: CheckResult) -> str:
    return f"{check.id} is {check.status}. {check.message}".strip()
