"""List the questions that derived checks put to the teacher, once each, and tell whom an answer may affect."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from grader.assignment.folder import Assignment
from grader.derive.checks.leniency import NOTE_PREFIX
from grader.model.errors import AssignmentError
from grader.model.messages import Message, as_message, text
from grader.model.result import QUESTION_FLAG, Disagreement, Result

ANSWERS = "answers."
# By check, each setting that tasks.toml gives it, under a key such as "tolerance" or "answers.both_signs".
RulesInForce = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class OpenQuestion:
    """One way of differing from the solution in one check, which the teacher has yet to accept or reject."""

    check: str
    # Where the answer goes in the check's table of tasks.toml: "answers.both_signs", or a kind such as "rounding".
    key: str
    # These two are of the first student.
    difference: Message
    disagreement: Disagreement | None = None
    results: list[Result] = field(default_factory=list)

    @property
    def is_blocking(self) -> bool:
        """Whether its students wait for the answer. Otherwise the difference is accepted meanwhile."""
        return self.key.startswith(ANSWERS)

    @property
    def summary(self) -> Message:
        """The question in one line, with its key in tasks.toml."""
        values = {"check": self.check, "key": self.key, "count": len(self.results), "why": self.difference}
        if self.is_blocking:
            return text("{check}, {key} (students who wait: {count}): {why}", **values)
        return text("{check}, {key} (students accepted for now: {count}): {why}", **values)


def open_questions(results: Iterable[Result], assignment: Assignment) -> list[OpenQuestion]:
    """Return the questions that tasks.toml does not answer. Those that most students wait for come first."""
    rules: RulesInForce = {}
    # The checks themselves report a fault in tasks.toml.
    with suppress(AssignmentError):
        rules = rules_in_force(assignment)
    found: dict[tuple[str, str], OpenQuestion] = {}
    for result in results:
        for asked in _asked_in(result):
            own = result.checks_by_id.get(asked.check)
            if own and not own.override and asked.key not in rules.get(asked.check, ()):
                found.setdefault((asked.check, asked.key), asked).results.append(result)
    return sorted(found.values(), key=lambda each: (not each.is_blocking, -len(each.results)))


def _asked_in(result: Result) -> Iterator[OpenQuestion]:
    for check in (each for each in result.checks if each.cause == "question"):
        flag = next((each for each in result.flags if each.id == QUESTION_FLAG + check.id), None)
        difference = flag.text if flag else as_message(check.text or check.message)
        yield OpenQuestion(
            check.id, f"{ANSWERS}{check.mistake}", difference, (flag and flag.disagreement) or None
        )
    for note in (each for each in result.notes if each.id.startswith(NOTE_PREFIX)):
        match note.text.params:
            case {"task": str(check_id), "difference": Message() as difference}:
                yield OpenQuestion(check_id, note.id.removeprefix(NOTE_PREFIX), difference)


def rules_in_force(assignment: Assignment) -> dict[str, dict[str, str]]:
    """Return what tasks.toml says of each derived check. Raise AssignmentError if it cannot be read."""
    derived, found = assignment.derived, {}
    for check_id in derived.stored.tasks if derived else ():
        assert derived
        rules = msgspec.to_builtins(derived.settings.rules_for(check_id))
        rules |= {ANSWERS + name: answer for name, answer in rules.pop("answers").items()}
        found[check_id] = {key: str(value) for key, value in rules.items() if value is not None}
    return found


def may_change(result: Result, before: RulesInForce, after: RulesInForce) -> bool:
    """Return whether a result that was graded under the rules `before` may be another under `after`.

    A pass leaves no trace of what was accepted in it. So it stands only if the change cannot be stricter: an open
    question is answered, or what was accepted for now is accepted for good.
    """
    asked = {(each.check, each.key) for each in _asked_in(result)}
    for check in result.checks:
        if check.status == "missing" or check.cause not in (None, "question"):
            continue
        if check.id in after and check.id not in before:
            return True
        old, new = before.get(check.id, {}), after.get(check.id, {})
        for key in (key for key in {*old, *new} if old.get(key) != new.get(key)):
            may_be_stricter = key in old or not (key.startswith(ANSWERS) or new[key] == "accept")
            if may_be_stricter or check.status != "passed" or (check.id, key) in asked:
                return True
    return False
