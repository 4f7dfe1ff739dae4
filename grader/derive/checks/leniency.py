"""Differences from the reference that some teachers mind and others do not."""

from collections.abc import Collection

from grader.checks.mistakes import Mistake
from grader.derive.checks.settings import NOTE_PREFIX, TOLERANCE, Rules
from grader.model.messages import Message, text


class Leniency:
    """Applies the teacher's rules to one task of one student, and remembers what they leave open."""

    def __init__(self, rules: Rules, freedoms: Collection[str] = ()) -> None:
        self.freedoms = freedoms
        self.tolerance = rules.tolerance or TOLERANCE
        self.unsettled: dict[str, Message] = {}
        self._rules = rules

    def differs(self, matter: str, difference: Mistake) -> None:
        """Raises `difference` if the teacher rejects that matter."""
        decision = getattr(self._rules, matter)
        if decision == "reject":
            difference.id = difference.id or matter
            raise difference
        if decision is None:
            self.unsettled.setdefault(matter, difference.message)

    def rejects(self, matter: str) -> bool:
        return bool(getattr(self._rules, matter) == "reject")

    def notes(self, task: str) -> dict[str, Message]:
        """By their ids."""
        return {
            NOTE_PREFIX + matter: text(
                "{task}: {difference} That is accepted, unless your teacher decides otherwise.",
                task=task,
                difference=difference,
            )
            for matter, difference in self.unsettled.items()
        }
