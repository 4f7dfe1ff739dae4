"""Finds lost points whose cause may not be the student's: in one result, or in much of the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from grader.assignment.folder import Assignment, function_name
from grader.assignment.modules import HIDDEN_MODULE, PUBLIC_MODULE
from grader.checks.definitions.declare import Declared
from grader.code.solutions import bare
from grader.model.errors import AssignmentError
from grader.model.messages import Failure, text
from grader.model.result import NO_CODE_RUN, Note, Result, note

SMALLEST_CLASS, NEARLY_ALL = 10, 0.8
# A derived check is in doubt once this share of its attempts fail, with this many different codes.
LARGE_GROUP, FEWEST_CODES = Fraction(1, 3), 3
NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]?\d+)?")
NOTHING_TO_GRADE = ("nothing_graded", "nothing_attempted", "other_homework", "other_edition")


def loss_flags(result: Result, assignment: Assignment) -> Iterator[Note]:
    """Yield a flag for each cause of lost points that staff should look at."""
    late, submitted = assignment.settings.late, result.submitted_at
    if (
        late
        and submitted
        and result.due
        and result.late_penalty
        and late.hangs_on_zone(submitted, result.due)
    ):
        message = text(
            "A late day may be due to a change of clocks. Name your time zone as `zone` under [late]."
        )
        yield note("lost_to_clocks", message)
    if result.auto_score >= sum(check.max_score for check in result.checks if check.status != "unscored"):
        return
    failures = _costly_failures(result)
    if limit := next((each.name for each in failures if each.kind == "limit"), None):
        yield note("lost_to_limit", text("Points may have been lost to the limit {limit}.", limit=limit))
    if package := next((each.missing_module for each in failures if each.missing_module), None):
        message = text("Points may have been lost because {package} is not installed.", package=package)
        yield note("lost_to_package", message)
    if result.may_have_been_killed:
        yield note("lost_to_ending", text("Python ended while the code ran, in two runs out of two."))
    if not result.auto_score and (mistake := _table_mistake(result, assignment)):
        yield note("lost_to_form", text("No valid predictions were found: {why}.", why=mistake))


def _costly_failures(result: Result) -> list[Failure]:
    """Return the failures behind lost checks, and any stop. If nothing at all was earned, every error counts."""
    notes = [each for each in result.notes if each.id == "limit"] + (
        [] if result.auto_score else result.errors
    )
    of_checks = [failure for check in result.checks if check.is_lost for failure in check.failures]
    return of_checks + [failure for each in notes for failure in each.text.failures]


def _table_mistake(result: Result, assignment: Assignment) -> str | None:
    of_tables = {
        check.id
        for check in assignment.checks
        if check.takes_table or (assignment.takes_weights and not check.needs)
    }
    return next(
        (
            c.mistake.replace("_", " ")
            for c in result.checks
            if c.id in of_tables and c.mistake and c.metric is None
        ),
        None,
    )


def _way_of(failure: Failure) -> str:
    """Name a failure in the same words for everyone. class.json stores the names that the teacher has confirmed."""
    if failure.kind == "limit":
        return f"it went over the limit {failure.name}"
    if failure.kind == "ended":
        return "it crashed Python" if failure.name else "it shut Python"
    # An error with no message, such as a blank task's NotImplementedError, shows no common cause.
    summary = f"{failure.name}: {failure.detail}".partition("\n")[0] if failure.detail else ""
    return re.sub(r"\b\d+\b", "…", summary)[:120]


def _uncalibrated_checks(assignment: Assignment) -> set[str]:
    """Return the ids of the derived checks, unless samples of students' work have shown them to be fair."""
    with suppress(AssignmentError):
        if assignment.derived and not assignment.derived.stored.samples:
            modules = (PUBLIC_MODULE, HIDDEN_MODULE)
            by_hand = {each.id for module in modules for each in assignment.declared(Declared, module)}
            return {each for each in assignment.derived.stored.tasks if function_name(each) not in by_hand}
    return set()


@dataclass(frozen=True)
class Crashes:
    """The ways in which one submission failed, in words that are the same for everyone who failed so."""

    ways: frozenset[str]
    ran_code: bool
    # For each check that was attempted, what the student is told with its numbers left out. Empty if it passed.
    attempts: Mapping[str, str]
    # For each uncalibrated derived check that was attempted, a hash of the code that fails it. None if it does not.
    disagreements: Mapping[str, int | None]
    overridden: frozenset[str]

    @classmethod
    def of(cls, result: Result, assignment: Assignment) -> "Crashes":
        ways = set(filter(None, map(_way_of, _costly_failures(result))))
        ways |= {flag.id for flag in result.flags if flag.id in NOTHING_TO_GRADE}
        if not ways and (mistake := _table_mistake(result, assignment)):
            ways = {mistake}
        has_lost = any(check.is_lost for check in result.checks)
        attempts = {
            check.id: ""
            if check.status == "passed"
            else NUMBER.sub("…", " ".join(check.message.split()))[:300]
            for check in result.checks
            # A quality on a scale is a measure, which many may share.
            if check.status in ("passed", "partial", "failed") and check.metric is None
        }
        uncalibrated = _uncalibrated_checks(assignment)
        disagreements = {
            # What the teacher has rejected is no longer in doubt.
            check.id: hash(bare(check.source or result.submission_hash))
            if check.is_lost and not check.is_rejected
            else None
            for check in result.checks
            if check.id in uncalibrated and (check.id in attempts or check.cause == "question")
        }
        overridden = frozenset(check.id for check in result.checks if check.override)
        return cls(
            frozenset(ways if has_lost else ()),
            result.protection != NO_CODE_RUN,
            attempts,
            disagreements,
            overridden,
        )


@dataclass(frozen=True)
class CommonFault:
    """A failure that so many share that it may not be theirs."""

    # Its name, as class.json stores it once it is confirmed.
    way: str
    students: list[str]
    # The derived check on which they disagree with the solution, if they need not fail it in the same way.
    disputed_check: str = ""


def common_faults(
    crashes: Mapping[str, Crashes], confirmed: Collection[str], *, is_data_odd: bool
) -> list[CommonFault]:
    """Return the common faults that are not confirmed. Where the data looks odd, any class is large enough."""
    common: dict[str, list[str]] = {}
    # A fault of the data spares those who sent only a table, however many they are.
    for group in (crashes, {student: each for student, each in crashes.items() if each.ran_code}):
        counts = Counter(way for each in group.values() for way in sorted(each.ways))
        for way, count in counts.most_common():
            is_large = is_data_odd or len(group) >= SMALLEST_CLASS
            if is_large and count >= NEARLY_ALL * len(group):
                common[way] = [student for student, each in crashes.items() if way in each.ways]
    alike = [CommonFault(*each) for each in (*common.items(), *_common_failures(crashes))]
    return [each for each in (*alike, *_disputed_checks(crashes)) if each.way not in confirmed]


def _disputed_checks(crashes: Mapping[str, Crashes]) -> Iterator[CommonFault]:
    """Yield each uncalibrated derived check that a large group fails. Copies of one code are not enough."""
    attempts = Counter(check for each in crashes.values() for check in each.disagreements)
    for check, count in sorted(attempts.items()):
        codes = {
            student: code
            for student, each in crashes.items()
            if (code := each.disagreements.get(check)) is not None
        }
        held = [student for student in codes if check not in crashes[student].overridden]
        if held and len(codes) >= LARGE_GROUP * count and len(set(codes.values())) >= FEWEST_CODES:
            yield CommonFault(f"{check}: a large group disagrees with the solution", held, check)


def _common_failures(crashes: Mapping[str, Crashes]) -> Iterator[tuple[str, list[str]]]:
    """Yield each check that nearly all attempts fail alike. A few who alone attempt it are not enough."""
    by_way: dict[tuple[str, str], list[str]] = defaultdict(list)
    attempts = Counter(check for each in crashes.values() for check in each.attempts)
    for student, each in crashes.items():
        for check, told in each.attempts.items():
            by_way[check, told].append(student)
    for (check, told), students in by_way.items():
        is_most_of_class = len(crashes) >= SMALLEST_CLASS and 2 * attempts[check] >= len(crashes)
        if told and is_most_of_class and len(students) >= NEARLY_ALL * attempts[check]:
            yield f"{check}: {told}", students
