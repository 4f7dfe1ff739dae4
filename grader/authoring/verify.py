"""Show that an assignment can be trusted: it accepts what is right, and refuses and names what is wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from grader.authoring.handout import make_handout
from grader.authoring.mutants import mutants
from grader.authoring.reference import KnownMistake, Reference
from grader.classroom.pools import local_pool, usable_cores
from grader.classroom.schedule import Scheduler
from grader.grading.job import File, Submission, Terms
from grader.model.messages import ENGLISH
from grader.model.result import CheckResult, Result

# A mutant that loops need not be waited for as long as a student.
MUTANT_SECONDS = 3


@dataclass(frozen=True)
class Finding:
    summary: str
    problems: list[str]


def verify(terms: Terms, reference: Reference, seeds: int) -> Iterator[Finding]:
    config = terms.assignment.config
    for check_id in () if config.predictions else config.points:
        terms.assignment.check(check_id)
    if terms.data.key is None and terms.data.practice_labels:
        # Nobody is being graded, so made-up labels can stand in for a key.
        terms = replace(terms, data=replace(terms.data, key=terms.data.practice_labels))
    expectations = reference.expectations()
    # A file of predictions is judged without random inputs, so one run says all.
    reference_finding = _reference_passes(terms, reference, 1 if config.predictions else seeds)
    yield reference_finding
    if reference_finding.problems:
        return
    (blank,) = _graded(terms, [make_handout(terms.assignment, reference, ENGLISH)])
    yield Finding(
        "The handout gets zero.", [_describe(c) for c in _automatic(blank) if c.fraction or c.cause]
    )
    results = _graded(
        terms, [reference.replaced(mistake.old, mistake.new) for mistake in expectations.mistakes]
    )
    pairs = zip(expectations.mistakes, results, strict=True)
    problems = [
        problem
        for mistake, result in pairs
        for problem in _misjudged(mistake, result, is_alone=not config.predictions)
    ]
    yield Finding(f"Known mistakes fail their own checks, by name ({len(results)} tried).", problems)
    if config.predictions:
        yield Finding("Mutants are not tried: any model that predicts well is a right answer.", [])
    else:
        yield _mutants_fail(terms, reference, expectations.equivalent)


def _reference_passes(terms: Terms, reference: Reference, seeds: int) -> Finding:
    """Random inputs are seeded from the code, so a comment gives another seed."""
    last = reference.code_indexes[-1]
    notebooks = [reference.notebook({last: f"{reference.sources[last]}\n# {seed}"}) for seed in range(seeds)]
    losses = {
        c.id: _describe(c) for r in _graded(terms, notebooks) for c in _automatic(r) if c.status != "passed"
    }
    return Finding(f"The reference gets full marks (seeds tried: {seeds}).", list(losses.values()))


def _misjudged(mistake: KnownMistake, result: Result, *, is_alone: bool) -> Iterator[str]:
    label = f"{mistake.id} ({mistake.new})"
    if all(check.id != mistake.check for check in result.checks):
        yield f"{label}: there is no check called {mistake.check}"
    for check in _automatic(result):
        if check.id == mistake.check and check.mistake != mistake.id:
            yield f"{label}: is named {check.mistake}. {_describe(check)}"
        elif check.id != mistake.check and check.status != "passed" and is_alone and not check.hidden:
            yield f"{label}: also costs {_describe(check)}"


def _mutants_fail(terms: Terms, reference: Reference, equivalent: list[str]) -> Finding:
    tried = list(mutants(reference))
    seconds = min(terms.limits.check_seconds, MUTANT_SECONDS)
    hasty = replace(terms, limits=msgspec.structs.replace(terms.limits, check_seconds=seconds))
    problems, harmless = [], 0
    for mutant, result in zip(tried, _graded(hasty, (mutant.notebook for mutant in tried)), strict=True):
        where = f"cell {mutant.cell}, line {mutant.line}"
        problems += [
            f"{where} breaks a check: {mutant.code}: {_describe(c)}" for c in _automatic(result) if c.cause
        ]
        if all(check.status == "passed" for check in _automatic(result)):
            harmless += mutant.code in equivalent
            problems += [f"{where} still gets full marks as: {mutant.code}"] * (mutant.code not in equivalent)
    return Finding(
        f"Mutants lose points ({len(tried)} tried, {harmless} listed as equivalent code).", problems
    )


def _graded(terms: Terms, notebooks: Iterable[bytes]) -> list[Result]:
    results: dict[int, Result] = {}
    with Scheduler(partial(local_pool, terms, usable_cores()), terms) as scheduler:
        for number, notebook in enumerate(notebooks):
            scheduler.add(
                Submission("reference", File("reference.ipynb", notebook)),
                partial(results.__setitem__, number),
            )
        scheduler.finish()
    return [results[number] for number in range(len(results))]


def _automatic(result: Result) -> list[CheckResult]:
    return [check for check in result.checks if check.cause != "manual"]


def _describe(check: CheckResult) -> str:
    return f"{check.id} is {check.status}. {check.message}".strip()
