"""Accept or reject each kind of difference from the reference, by the teacher's rules in tasks.toml."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from grader.checks.mistakes import Mistake
from grader.model.messages import Message, text
from grader.model.settings import Section

FILE_NAME = "tasks.toml"
TOLERANCE = 1e-4
# The id of a note about an accepted difference is this, followed by its kind. Results store it.
NOTE_PREFIX = "taste_"
Decision = Literal["accept", "reject"] | None
# Each is a key of tasks.toml, and starter/tasks.toml explains it.
DifferenceKind = Literal[
    "other_shape", "other_type", "other_labels", "extra_keys", "rounding", "changes_argument", "boundary",
    "refuses_input", "other_draws", "other_signs", "other_order", "other_dtype", "array_for_number", "saved_index",
]  # fmt: skip


@dataclass(frozen=True)
class Difference:
    """One way in which a student's answer differs from the reference's."""

    # None if it is not one of the harmless kinds.
    kind: DifferenceKind | None
    # What the student is told if it is rejected.
    mistake: Mistake
    is_worth_a_note: bool = True
    # If it may or may not be a mistake: the id under which the teacher is asked. With neither, it is simply wrong.
    question: str = ""


class Rules(Section, frozen=True):
    """One table of tasks.toml. A key that a task's table leaves out is taken from `[all]`."""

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
    other_dtype: Decision = None
    array_for_number: Decision = None
    saved_index: Decision = None
    # The parts of its work that are not compared.
    private: list[Annotated[str, msgspec.Meta(pattern=r"^(result\[\d+\]|self\.\w+)$")]] | None = None
    # Whether each kind of variation is asked.
    varied: dict[str, bool] = {}
    # The teacher's answers, by the id of the question.
    answers: dict[str, Literal["accept", "reject"]] = {}


class TaskSettings(Section, frozen=True):
    all: Rules = Rules()
    tasks: dict[str, Rules] = {}

    def rules_for(self, task: str) -> Rules:
        own = msgspec.structs.asdict(self.tasks.get(task, Rules()))
        own["private"] = [*(self.all.private or ()), *(own["private"] or ())]
        own["answers"] = self.all.answers | own["answers"]
        own["varied"] |= {kind: False for kind, is_asked in self.all.varied.items() if not is_asked}
        return msgspec.structs.replace(self.all, **{key: value for key, value in own.items() if value})


class Leniency:
    """Applies the rules to one task of one student, and remembers the differences that they leave undecided."""

    def __init__(self, rules: Rules, freedoms: Collection[str] = ()) -> None:
        self.freedoms = freedoms
        self.tolerance = rules.tolerance or TOLERANCE
        self.private = rules.private or []
        self.answers = rules.answers
        self.undecided: dict[str, Message] = {}
        # The first difference that waits for the teacher's answer. It counts only if nothing is plainly wrong.
        self.asked: Mistake | None = None
        self._rules = rules

    def apply(self, difference: Difference) -> None:
        """Raise the difference's mistake if it is rejected. If the teacher has not decided, note it or ask."""
        kind, mistake = difference.kind, difference.mistake
        if difference.question and self._rules.answers.get(difference.question) != "reject":
            if difference.question not in self._rules.answers and self.asked is None:
                self.asked, mistake.question = mistake, difference.question
            return
        if kind is None or getattr(self._rules, kind) == "reject":
            mistake.id = mistake.id or kind
            mistake.is_rejected = bool(kind or difference.question)
            raise mistake
        if getattr(self._rules, kind) is None and difference.is_worth_a_note:
            self.undecided.setdefault(kind, mistake.message)

    def notes(self, task: str, instead: Message | None = None) -> dict[str, Message]:
        """Return a note for each undecided kind of difference, by the note's id. `instead` replaces its details."""
        return {
            NOTE_PREFIX + kind: text(
                "{task}: {difference} That is accepted, unless your teacher decides otherwise.",
                task=task,
                difference=instead or difference,
            )
            for kind, difference in self.undecided.items()
        }
