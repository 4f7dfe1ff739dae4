"""Play every case of every task on samples of real work, and bring back what each sample did."""

import json
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from grader.assignment.folder import Assignment
from grader.checks.check import Check
from grader.checks.mistakes import Crash, Mistake
from grader.checks.student import Student
from grader.classroom.choose import choose
from grader.classroom.gather import gather
from grader.classroom.options import ClassOptions
from grader.classroom.pools import local_pool
from grader.classroom.schedule import Scheduler
from grader.code.solutions import bare
from grader.derive import data
from grader.derive.checks.cases import Case, Task, decoded, encoded
from grader.derive.checks.judging import CaseJudge
from grader.derive.checks.leniency import Leniency, Rules
from grader.derive.checks.task_check import is_stopped
from grader.derive.observing import MOST_NUMBERS
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import Result

NOTE_PREFIX = "survey "
# Equal code that is longer than this was copied. Shorter code is often the same by itself.
SHORTEST_COPY = 150


@dataclass(frozen=True)
class Attempted:
    """What one sample did in one task. Cases go by their numbers."""

    code: str
    played: list[int]
    # For each case that it failed: what it did, and that in words.
    behaviours: dict[int, Any]
    messages: dict[int, str]
    # The id and the words of a question that its answers raise by themselves.
    asked: list[str]
    # Whether it fails by a difference that the teacher has rejected, so that there is nothing to ask.
    is_rejected: bool = False

    def has_crashed(self, numbers: Collection[int]) -> bool:
        """Return whether it crashed in one of these cases. Only a crash is noted as a list."""
        return any(isinstance(self.behaviours.get(number), list) for number in numbers)


def survey(
    folder: Path, samples: Path, options: Options, progress: Callable[[str], None]
) -> tuple[int, dict[str, list[Attempted]]]:
    """Return the number of samples and, by task, the attempts at it. Copies count once."""
    results: list[Result] = []
    with ExitStack() as stack:
        arrivals = gather(samples, ClassOptions(assignment=folder, limits=options.limits), stack).arrivals
        if not arrivals:
            raise InputError(text("{folder} holds no submissions.", folder=samples))
        options = replace(options, has_control=False)
        grader = Grader(_Surveyed(folder), options, secrets=[samples]).require_confinement()
        stack.enter_context(closing(grader))

        def keep(result: Result) -> None:
            results.append(result)
            progress(f"Trying the cases on the samples ({len(results)} of {len(arrivals)})")

        with Scheduler(partial(local_pool, grader, options.cores), grader) as scheduler:
            for arrival in arrivals:
                choice = choose(arrival.identity.shown, arrival.attempts[-1].entries, grader)
                if not choice.problem:
                    scheduler.add(choice.submission, keep)
            scheduler.finish()
    results.sort(key=lambda each: each.student)
    return len(results), {check.id: _attempts(check.id, results) for check in grader.assignment.checks}


def _attempts(check_id: str, results: list[Result]) -> list[Attempted]:
    attempts = {}
    for result in results:
        check = next(each for each in result.checks if each.id == check_id)
        noted = next((each for each in result.notes if each.id == NOTE_PREFIX + check_id), None)
        if noted and check.status not in ("missing", "unscored"):
            played, stored, messages, asked = json.loads(noted.text.id)
            behaviours = {int(number): each for number, each in decoded(stored).others.items()}
            code = bare(check.source)
            attempt = Attempted(
                check.source,
                played,
                behaviours,
                dict(zip(behaviours, messages, strict=True)),
                asked,
                check.is_rejected,
            )
            attempts[code if len(code) >= SHORTEST_COPY else result.seed] = attempt
    return list(attempts.values())


class _Surveyed(Assignment):
    """An assignment whose checks go on after a mistake, and leave a note of all that they saw."""

    @cached_property
    def checks(self) -> list[Check]:
        assert self.derived
        checks: list[Check] = []
        for check_id, task in self.derived.stored.tasks.items():
            if task.cases and (check := self.derived.check(check_id, 1)):
                function = _TaskSurvey(check_id, task, self.derived.settings.rules_for(check_id)).play
                checks.append(
                    replace(check, declared=replace(check.declared, function=function, secret_function=None))
                )
        return checks


class _TaskSurvey:
    def __init__(self, check_id: str, task: Task, rules: Rules) -> None:
        self._id = check_id
        self._task = task
        self._rules = rules

    @cached_property
    def _cases(self) -> Mapping[int, Case]:
        """The fair ones come first, as another may stop the kernel."""
        return dict(
            sorted(enumerate(map(decoded, self._task.cases)), key=lambda pair: pair[1].fairness != "fair")
        )

    def play(self, student: Student, reference: Student) -> None:
        """Fail where the real check would, so that working helpers are tried just as they are in grading."""
        leniency = Leniency(self._rules, self._task.freedoms)
        judge = CaseJudge(self._id, self._task, student, reference, leniency)
        played, behaviours, mistakes = [], {}, dict[int, Mistake]()
        for number, case in self._cases.items():
            played.append(number)
            try:
                judge.judge(case)
            except Mistake as mistake:
                behaviour, mistakes[number] = judge.behaviour(mistake), mistake
                behaviours[str(number)] = behaviour if data.count(behaviour) <= MOST_NUMBERS else ""
                if is_stopped(mistake) or (
                    isinstance(mistake, Crash) and mistake.kind == "NotImplementedError"
                ):
                    break
        asked = [leniency.asked.question, str(leniency.asked.message)] if leniency.asked else []
        seen = [
            played,
            encoded(Case("", [], others=behaviours)),
            [str(each.message) for each in mistakes.values()],
            asked,
        ]
        student.note(NOTE_PREFIX + self._id, json.dumps(seen))
        if failed := [each for number, each in mistakes.items() if self._cases[number].fairness == "fair"]:
            # The attempt with the most credit is the one whose note is kept.
            failed[0].credit = (len(played) - len(mistakes)) / len(self._cases)
            raise failed[0]
