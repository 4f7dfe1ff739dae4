"""Which differences from the reference are accepted, and the teacher's word on them in tasks.toml."""

from collections.abc import Collection
from typing import Annotated, Literal

import msgspec

from grader.checks.mistakes import Mistake
from grader.model.messages import Message, text
from grader.model.settings import Section

FILE_NAME = "tasks.toml"
TOLERANCE = 1e-4
# A note about a matter that is not settled has this before the matter's name.
NOTE_PREFIX = "taste_"
# A difference of up to this many tolerances is `rounding`.
ROUNDING = 20
Decision = Literal["accept", "reject"] | None


class Rules(Section, frozen=True):
    """None leaves it to the wider rule. A matter that nobody has settled is accepted, and reported."""

    tolerance: Annotated[float, msgspec.Meta(gt=0, lt=1)] | None = None
    other_shape: Decision = None
    other_type: Decision = None
    other_labels: Decision = None
    extra_keys: Decision = None
    rounding: Decision = None
    changes_argument: Decision = None
    boundary: Decision = None
    refuses_input: Decision = None
    other_draws: Decision = None
    other_signs: Decision = None
    other_order: Decision = None


class TaskSettings(Section, frozen=True):
    all: Rules = Rules()
    tasks: dict[str, Rules] = {}

    def rules_for(self, task: str) -> Rules:
        own = msgspec.structs.asdict(self.tasks.get(task, Rules()))
        return msgspec.structs.replace(self.all, **{key: value for key, value in own.items() if value})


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
