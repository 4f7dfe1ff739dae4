"""Lost points whose cause may not be the student's: one student's, or the same in nearly the whole class."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from grader.assignment.folder import Assignment
from grader.grading.endings import may_have_been_killed
from grader.model.messages import text
from grader.model.result import NO_CODE_RUN, Note, Result, note

SMALLEST_CLASS, NEARLY_ALL = 10, 0.8
CRASH = re.compile(r"\b\w*(?:Error|Exception): .*|it went over the limit \w+|it (?:shut|crashed) Python")
NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]?\d+)?")
LIMIT = re.compile(r"over the limit (\w+)")
MISSING_PACKAGE = re.compile(r"No module named '([\w.]+)'")
NOTHING_TO_GRADE = ("nothing_graded", "nothing_attempted", "other_homework", "other_edition")


def loss_flags(result: Result, assignment: Assignment) -> Iterator[Note]:
    if result.auto_score >= sum(check.max_score for check in result.checks if check.status != "unscored"):
        return
    told = "\n".join(_complaints(result))
    if found := LIMIT.search(told):
        yield note("lost_to_limit", text("Points may have been lost to the limit {limit}.", limit=found[1]))
    if found := MISSING_PACKAGE.search(told):
        message = text("Points may have been lost because {package} is not installed.", package=found[1])
        yield note("lost_to_package", message)
    if may_have_been_killed(result):
        yield note("lost_to_ending", text("Python ended while the code ran, in two runs out of two."))
    if not result.auto_score and (mistake := _table_mistake(result, assignment)):
        yield note("lost_to_form", text("No valid table of predictions was found: {why}.", why=mistake))


def _complaints(result: Result) -> list[str]:
    """An error that cost no check anything is of no interest, unless nothing at all was earned."""
    lost = [check.message for check in result.checks if check.status in ("failed", "missing", "partial")]
    stops = [each.message for each in result.notes if each.id == "limit"]
    return [*lost, *stops, *(error.message for error in result.errors if not result.auto_score)]


def _table_mistake(result: Result, assignment: Assignment) -> str | None:
    of_tables = {check.id for check in assignment.checks if check.takes_table}
    return next(
        (
            c.mistake.replace("_", " ")
            for c in result.checks
            if c.id in of_tables and c.mistake and c.metric is None
        ),
        None,
    )


@dataclass(frozen=True)
class Crashes:
    """The ways in which one submission failed, in words that are the same for everyone who failed so."""

    ways: frozenset[str]
    ran_code: bool
    # For each check that was attempted, what the student is told with its numbers left out. Empty if it passed.
    attempts: Mapping[str, str]

    @classmethod
    def of(cls, result: Result, assignment: Assignment) -> "Crashes":
        ways = {
            re.sub(r"\b\d+\b", "…", crash)[:120]
            for told in _complaints(result)
            for crash in CRASH.findall(told)
        }
        ways |= {flag.id for flag in result.flags if flag.id in NOTHING_TO_GRADE}
        if not ways and (mistake := _table_mistake(result, assignment)):
            ways = {mistake}
        has_lost = any(check.status in ("failed", "missing", "partial") for check in result.checks)
        attempts = {
            check.id: ""
            if check.status == "passed"
            else NUMBER.sub("…", " ".join(check.message.split()))[:300]
            for check in result.checks
            # A quality on a scale is a measure, which many may share.
            if check.status in ("passed", "partial", "failed") and check.metric is None
        }
        return cls(frozenset(ways if has_lost else ()), result.protection != NO_CODE_RUN, attempts)


def common_faults(
    crashes: Mapping[str, Crashes], confirmed: Collection[str], *, is_data_odd: bool
) -> dict[str, list[str]]:
    """Each way in which nearly all failed, with those students. Where the data looks odd, any class is large enough."""
    common: dict[str, list[str]] = {}
    # A fault of the data spares those who sent only a table, however many they are.
    for group in (crashes, {student: each for student, each in crashes.items() if each.ran_code}):
        counts = Counter(way for each in group.values() for way in sorted(each.ways))
        for way, count in counts.most_common():
            is_large = is_data_odd or len(group) >= SMALLEST_CLASS
            if is_large and count >= NEARLY_ALL * len(group) and way not in confirmed:
                common[way] = [student for student, each in crashes.items() if way in each.ways]
    return common | {way: students for way, students in _common_failures(crashes) if way not in confirmed}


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
