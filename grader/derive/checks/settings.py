"""What tasks.toml holds: the teacher's word on tolerances, and on differences that are a matter of taste."""

from typing import Annotated, Literal

import msgspec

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
