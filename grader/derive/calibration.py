"""Decide from what samples did which varied cases are fair, and what to ask the teacher.

Samples only choose among the solution's own cases and answers. What they gave counts once the teacher accepts it.
"""

import json
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from grader.derive.checks.cases import Case, Derived, Fairness, encoded
from grader.derive.checks.differences import is_same
from grader.derive.checks.task_check import OTHER_ANSWER
from grader.derive.choosing import Chosen, Question
from grader.derive.survey import Attempted, survey
from grader.grading.options import Options
from grader.model.errors import InputError
from grader.model.messages import text

# An unfair case hits a large part of a class at once, and a mistake seldom does.
LARGE_SHARE = 1 / 3
# An input that may be unfair costs points only if nearly all agree on it. Right answers can be a large minority.
SMALL_SHARE = 1 / 10
SMALLEST_GROUP = 2


def samples_to_use(folder: Path, named: Path | None, before: Derived) -> Path | None:
    """Return the `named` samples, or else those of the last time, as deriving without them would undo their work."""
    if named and not named.exists():
        raise InputError(text("There is no such file: {file}", file=named))
    earlier = (folder / before.samples_path).resolve() if before.samples_path else None
    return named.resolve() if named else earlier if earlier and earlier.exists() else None


def calibrate(
    folder: Path,
    samples: Path,
    derived: Derived,
    chosen: Mapping[str, Chosen],
    options: Options,
    progress: Callable[[str], None],
) -> Derived:
    """Try the folder's cases on the samples, update `chosen`, and return `derived` with the cases that remain."""
    count, attempts = survey(folder, samples, options, progress)
    tasks = dict(derived.tasks)
    for check_id, own in attempts.items():
        is_contested = calibrate_task(chosen[check_id], own)
        cases = list(map(encoded, chosen[check_id].cases))
        tasks[check_id] = replace(tasks[check_id], cases=cases, is_contested=is_contested)
    return replace(derived, tasks=tasks, samples=count)


def calibrate_task(chosen: Chosen, attempts: Sequence[Attempted]) -> bool:
    """Keep the cases that the `attempts` bear out, and list the questions. Return whether most attempts fail."""
    cases = chosen.cases
    recorded = {number for number, case in enumerate(cases) if not case.change}
    sound = [each for each in attempts if recorded <= {*each.played} - each.behaviours.keys()]
    verdicts = {number: _fairness(case, number, sound) for number, case in enumerate(cases)}
    kept = {
        number: replace(cases[number], fairness=each) for number, each in verdicts.items() if each != "unfair"
    }
    fair = {number for number, case in kept.items() if case.fairness == "fair"}
    failing = [each for each in attempts if fair & each.behaviours.keys() and not each.is_rejected]
    groups = _alike(failing, fair) if _reaches(len(failing), LARGE_SHARE, len(attempts)) else []
    asked = _asked_anyway([each for each in attempts if not fair & each.behaviours.keys()], kept)
    for group in (each for each in groups if len(each) >= SMALLEST_GROUP):
        behaviours = _behaviours_in(group[0], fair)
        asked[name := _id_of(behaviours)] = group
        kept |= {n: replace(kept[n], others=kept[n].others | {name: each}) for n, each in behaviours.items()}
    is_contested = bool(groups) and 2 * len(failing) > len(attempts)
    if is_contested and (
        alone := [each[0] for each in groups if len(each) < SMALLEST_GROUP and not each[0].has_crashed(fair)]
    ):
        asked[OTHER_ANSWER] = alone
    chosen.cases, chosen.attempts = list(kept.values()), len(attempts)
    chosen.questions = [_question(name, group, kept) for name, group in asked.items()]
    return is_contested


def _fairness(case: Case, number: int, sound: Sequence[Attempted]) -> Fairness | Literal["unfair"]:
    """Judge a varied case by the samples that pass the recorded ones. The first line that applies decides:

    too few have played it                                      as it was, but a bold one is dropped
    several agree with the solution, and few differ             fair
    a quarter or more agree, or it is a secret one              doubtful: the teacher is asked
    anything else                                               unfair
    """
    played = [each for each in sound if number in each.played]
    differ = sum(number in each.behaviours for each in played)
    agree = len(played) - differ
    if not case.change or max(agree, differ) < SMALLEST_GROUP:
        return "unfair" if case.fairness == "bold" else case.fairness
    share = LARGE_SHARE if case.fairness == "fair" else SMALL_SHARE
    if agree >= SMALLEST_GROUP and not _reaches(differ, share, len(played)):
        return "fair"
    # Without secret cases, a table of answers would pass.
    return "doubtful" if case.in_pool or 4 * agree >= len(played) else "unfair"


def _reaches(count: int, share: float, total: int) -> bool:
    return count >= max(SMALLEST_GROUP, share * total)


def _behaviours_in(attempt: Attempted, numbers: Collection[int]) -> dict[int, Any]:
    return {number: each for number, each in attempt.behaviours.items() if number in numbers}


def _alike(attempts: Sequence[Attempted], numbers: Collection[int]) -> list[list[Attempted]]:
    """Group the attempts that do the same in all of these cases."""
    groups: list[list[Attempted]] = []
    for attempt in attempts:
        own = _behaviours_in(attempt, numbers)
        if group := next((each for each in groups if is_same(own, _behaviours_in(each[0], numbers))), None):
            group.append(attempt)
        else:
            groups.append([attempt])
    return groups


def _id_of(behaviours: dict[int, Any]) -> str:
    """Name a group after what it does, so that an answer in tasks.toml never passes to another group."""
    stored = encoded(Case("", [], others={"": list(behaviours.values())}))
    return f"answer_{zlib.crc32(json.dumps(stored).encode()) % 0x1000000:06x}"


def _asked_anyway(attempts: Sequence[Attempted], kept: Mapping[int, Case]) -> dict[str, list[Attempted]]:
    """Return, by question, the attempts that grading would leave open though they fail no fair case."""
    asked: dict[str, list[Attempted]] = {}
    for each in attempts:
        doubtful = [kept[number].kind for number in _behaviours_in(each, kept)]
        for name in (each.asked or doubtful)[:1]:
            asked.setdefault(name, []).append(each)
    return asked


def _question(name: str, attempts: Sequence[Attempted], kept: Mapping[int, Case]) -> Question:
    one = attempts[0]
    if one.asked[:1] == [name]:
        return Question(name, len(attempts), one.asked[1], one.code)
    number = next(iter(_behaviours_in(one, kept)))
    return Question(name, len(attempts), one.messages[number], one.code, kept[number])
