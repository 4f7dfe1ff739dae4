"""Test an assignment for `grade verify`: its checks must accept what is right, and fail and name what is wrong."""

from collections.abc import Iterable, Iterator, Sequence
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
from grader.checks.definitions.declare import Declared, DeclaredCheck
from grader.classroom.pools import local_pool
from grader.classroom.schedule import Scheduler
from grader.code.index import NameIndex
from grader.code.statements import split_statements
from grader.gate.gate import Gate
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from grader.model.messages import ENGLISH
from grader.model.result import CheckResult, Result
from grader.model.submission import Submission

# A mutant that loops need not be waited for as long as a student.
MUTANT_SECONDS = 3


def verify(assignment: Assignment, options: Options, seeds: int) -> Iterator[Finding]:
    """Test the assignment's checks, and yield each finding as soon as it is known."""
    Gate(assignment).check_markers()
    if authoring := assignment.format_authoring:
        grader = Grader(assignment, options).require_confinement()
        return authoring.verify(grader.spec, lambda submission: grader.work_on(submission, None))
    return _Verifier(assignment, options, seeds).findings()


class _Verifier:
    """Grades the reference, the handout, the known mistakes and the mutants, and reports on each."""

    def __init__(self, assignment: Assignment, options: Options, seeds: int) -> None:
        self._solution = Solution(assignment)
        # Nobody is being graded, so made-up labels can stand in for a key.
        self._assignment = replace(assignment, practice_is_key=True)
        self._options = options
        self._seeds = seeds

    def findings(self) -> Iterator[Finding]:
        for check in self._assignment.checks:
            if isinstance(check, UnavailableCheck) and check.cause == "assignment":
                raise AssignmentError(check.reason)
        judges_code = any(check.needs for check in self._assignment.checks)
        # A file of predictions is judged without random inputs, so one run says all.
        reference = self._reference_passes(self._seeds if judges_code else 1)
        yield reference
        if reference.problems:
            return
        if fixed := self._checks_with_fixed_inputs():
            advice = "A table of the self-check's answers would pass. Draw some inputs from `rng`, or add a hidden check."
            yield Finding(f"No secret input is asked in: {', '.join(fixed)}.", advice=advice)
        has_markers = any(map(self._solution.has_markers, self._solution.files))
        if has_markers:
            yield self._handout_gets_zero()
        expectations = self._solution.expectations()
        yield self._mistakes_fail(expectations.mistakes)
        if not judges_code:
            yield Finding("Mutants are not tried: any model that predicts well is a right answer.")
        elif not has_markers:
            yield Finding(
                "No handout and no mutant is tried: the reference has no ### BEGIN SOLUTION marker."
            )
        else:
            yield _mutants_fail(self._graded_mutants(self._mutants()), expectations.equivalent)

    def _reference_passes(self, seeds: int) -> Finding:
        solution = self._solution
        # Random inputs are seeded from the code, so a comment gives another seed.
        last = [cell for cell in solution.files[solution.main] if cell.kind == "code"][-1:]
        submissions = [
            solution.edited({cell: f"{cell.source}\n# {seed}" for cell in last}) for seed in range(seeds)
        ]
        lost = {
            check.id: _describe(check)
            for result in self._grade(submissions, self._options)
            for check in _automatic(result)
            if check.status != "passed"
        }
        remarks = [*self._cells_failing_in_jupyter(), *_checks_without_points(self._assignment)]
        return Finding(f"The reference gets full marks (seeds tried: {seeds}).", list(lost.values()), remarks)

    def _checks_with_fixed_inputs(self) -> list[str]:
        """Return the ids of the checks of a function or a class that no check gives secret inputs."""
        checks = [each for each in self._assignment.checks if isinstance(each, DeclaredCheck)]
        covered = {each.needs.judged for each in checks if each.hidden or each.declared.has_secret_inputs}
        derived = self._assignment.derived
        covered |= (
            {each.name for each in derived.stored.tasks.values() if each.is_constant} if derived else set()
        )
        defined = NameIndex(split_statements(self._solution.code_cells)).definitions
        return [
            each.id
            for each in checks
            if each.needs.global_names[0] in defined and each.needs.judged not in covered
        ]

    def _cells_failing_in_jupyter(self) -> list[str]:
        (result,) = self._grade([self._solution.submission], replace(self._options, full=True))
        failing = (note for note in result.notes if note.id == "cell_fails")
        return [f"{note.place.describe()}: {note.message}" for note in failing if note.place]

    def _handout_gets_zero(self) -> Finding:
        files, main = make_handout(self._assignment, self._solution, ENGLISH), self._solution.main
        if main not in files:
            main = max(files, key=lambda path: len(files[path]))
        (result,) = self._grade([Submission("handout", files, main)], self._options)
        problems = [_describe(check) for check in _automatic(result) if check.fraction or check.cause]
        return Finding("The handout gets zero.", problems)

    def _mistakes_fail(self, mistakes: Sequence[KnownMistake]) -> Finding:
        submissions = [self._solution.replaced(mistake.old, mistake.new) for mistake in mistakes]
        results = self._grade(submissions, replace(self._options, seeds=self._seeds))
        problems = [
            problem
            for mistake, result in zip(mistakes, results, strict=True)
            for problem in _misjudged(mistake, result, self._assignment)
        ]
        return Finding(f"Known mistakes fail their own checks, by name ({len(results)} tried).", problems)

    def _mutants(self) -> list[Mutant]:
        assignment, solution = self._assignment, self._solution
        # Any model that predicts well is right, so the cells that only lead to the predictions are left alone.
        judged = {name for check in assignment.checks if check.needs for name in check.needs.global_names}
        plain = list(
            mutants(solution, judged if assignment.prediction_task else None, assignment.settings.manual)
        )
        options = replace(self._options, seeds=self._seeds)
        with closing(Grader(assignment, options, secrets=[solution.path])) as grader:
            return [*plain, *subtle_mutants(solution, grader)]

    def _graded_mutants(self, tried: list[Mutant]) -> list[tuple[Mutant, Result]]:
        """Grade each mutant by the checks of what it changes, and by all the checks only if it passes those."""
        seconds = min(self._options.limits_for(self._assignment).check_seconds, MUTANT_SECONDS)
        limits = {**self._options.limits, "check_seconds": seconds}
        options = replace(self._options, seeds=self._seeds, limits=limits)
        results: dict[int, Result] = {}
        for check in self._assignment.checks:
            names = set(check.needs.names if check.needs else ())
            own = [
                n for n, mutant in enumerate(tried) if n not in results and names.intersection(mutant.names)
            ]
            if not own:
                continue
            graded = self._grade((tried[n].submission for n in own), replace(options, only_check=check.id))
            results |= {n: result for n, result in zip(own, graded, strict=True) if not _passes_all(result)}
        rest = [n for n in range(len(tried)) if n not in results]
        results.update(zip(rest, self._grade((tried[n].submission for n in rest), options), strict=True))
        return [(mutant, results[n]) for n, mutant in enumerate(tried)]

    def _grade(self, submissions: Iterable[Submission], options: Options) -> list[Result]:
        results: dict[int, Result] = {}
        # The control run would leave unscored what the reference fails, and that is to be reported here.
        options = replace(options, has_control=False)
        grader = Grader(self._assignment, options, secrets=[self._solution.path]).require_confinement()
        with (
            closing(grader),
            Scheduler(partial(local_pool, grader, grader.options.cores), grader) as scheduler,
        ):
            for number, submission in enumerate(submissions):
                scheduler.add(submission, partial(results.__setitem__, number))
            scheduler.finish()
        return [results[number] for number in range(len(results))]


def _checks_without_points(assignment: Assignment) -> Iterator[str]:
    for declared in (*assignment.declared(Declared), *assignment.declared(Declared, HIDDEN_MODULE)):
        if declared.id not in assignment.points:
            yield f"{declared.id} is never run: it has no points, beside it or in assignment.toml"


def _misjudged(mistake: KnownMistake, result: Result, assignment: Assignment) -> Iterator[str]:
    """Yield what is amiss in a known mistake's result.

    It must fail its own check by name, and pass the rest.
    """
    label = f"{mistake.id} ({mistake.new})"
    yield from (f"{label}: {each}" for each in _seed_problems(result))
    if mistake.check not in assignment.points:
        yield f"{label}: there is no check called {mistake.check}"
    # A table's quality cannot be scored once its form is wrong, and hidden checks may cover the same ground.
    may_fail_too = {check.id for check in assignment.checks if not check.needs or check.hidden}
    for check in _automatic(result):
        if check.id == mistake.check and check.mistake != mistake.id:
            yield f"{label}: is named {check.mistake}. {_describe(check)}"
        elif check.id != mistake.check and check.status != "passed" and check.id not in may_fail_too:
            yield f"{label}: also costs {_describe(check)}"


def _mutants_fail(tried: list[tuple[Mutant, Result]], equivalent: list[str]) -> Finding:
    problems, remarks, listed, advice = list[str](), list[str](), 0, ""
    for mutant, result in tried:
        where, code = mutant.place.describe(), mutant.place.code
        unscored = (check for check in _automatic(result) if check.cause)
        problems += [f"{where} breaks a check: {code}: {_describe(check)}" for check in unscored]
        problems += [f"{where} as {code}: {each}" for each in _seed_problems(result)]
        if not _passes_all(result):
            continue
        survival = f"{where} still gets full marks as: {code}" + (mutant.lesson and f". {mutant.lesson}")
        if code in equivalent:
            listed += 1
        elif mutant.may_be_harmless:
            remarks.append(survival)
        else:
            problems.append(survival)
            advice = "Make the check stronger or, if the line means the same, list it under `equivalent` in mistakes.toml."
    summary = f"Mutants lose points ({len(tried)} tried, {listed} listed as equivalent code)."
    return Finding(summary, problems, remarks, advice)


def _passes_all(result: Result) -> bool:
    return all(check.status == "passed" for check in _automatic(result))


def _seed_problems(result: Result) -> list[str]:
    advice = "Add a fixed input that shows it."
    return [f"{flag.message} {advice}" for flag in result.flags if flag.id == "depends_on_seed"]


def _automatic(result: Result) -> list[CheckResult]:
    """Return the results of the checks that are not graded by hand."""
    return [check for check in result.checks if check.cause != "manual"]


def _describe(check: CheckResult) -> str:
    return f"{check.id} is {check.status}. {check.message}".strip()
