"""List what in a result needs a person, most serious first. The queue, the class page and the gradebook use this.

A score is final exactly when none of its open concerns `is_blocking`.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from grader.checks.check import STAFF_CAUSE
from grader.model.messages import Message, as_message, text
from grader.model.result import NOTHING_SUBMITTED, QUESTION_FLAG, Note, Result, note


class ConcernGroup(IntEnum):
    IDENTITY, HELD, FLAG, MANUAL = range(4)


GROUP_TITLES = {
    ConcernGroup.IDENTITY: text("Doubtful identities"),
    ConcernGroup.HELD: text("Held scores"),
    ConcernGroup.FLAG: text("Flags"),
    ConcernGroup.MANUAL: text("To grade by hand"),
}
# Stands for any flag that is not listed, such as an assignment's own.
OTHER = "other"
# The group and the title of each kind of concern, most serious first.
KINDS = {
    "not_on_roster": (ConcernGroup.IDENTITY, text("Whose submission is this?")),
    "may_be_meant": (ConcernGroup.IDENTITY, text("A row of your sheets may mean this student")),
    "name_clash": (ConcernGroup.IDENTITY, text("Two submissions have one name")),
    "several_submissions": (ConcernGroup.IDENTITY, text("One student has several submissions")),
    "question": (ConcernGroup.HELD, text("A question")),
    "unscored": (ConcernGroup.HELD, text("Could not be scored")),
    "common_fault": (ConcernGroup.HELD, text("Much of the class fails at the same point")),
    "may_be_unmatched": (ConcernGroup.HELD, text("An unmatched submission may be theirs")),
    "may_be_unassigned": (ConcernGroup.HELD, text("A file that is nobody's may be theirs")),
    "worth_changed": (ConcernGroup.HELD, text("The points on offer have changed since you graded it")),
    "confinement_refused": (ConcernGroup.FLAG, text("The code tried something that is not allowed")),
    "implausibly_good": (ConcernGroup.FLAG, text("Too good to be likely")),
    "not_reproduced": (ConcernGroup.FLAG, text("The notebook does not give these predictions")),
    "shared_work": (ConcernGroup.FLAG, text("Rare things in common")),
    "forbidden_library": (ConcernGroup.FLAG, text("A forbidden library")),
    "finite_differences": (ConcernGroup.FLAG, text("A numeric gradient")),
    "override_outdated": (ConcernGroup.FLAG, text("Changed since you graded it")),
    "nothing_graded": (ConcernGroup.FLAG, text("Nothing could be graded")),
    "other_homework": (ConcernGroup.FLAG, text("It may be another homework")),
    "nothing_attempted": (ConcernGroup.FLAG, text("No task is attempted")),
    "lost_to_limit": (ConcernGroup.FLAG, text("Points lost to a limit")),
    "lost_to_package": (ConcernGroup.FLAG, text("Points lost to a missing package")),
    "lost_to_ending": (ConcernGroup.FLAG, text("Python ended while the code ran")),
    "lost_to_form": (ConcernGroup.FLAG, text("No valid predictions")),
    "close_choice": (ConcernGroup.FLAG, text("Another file may be the right one")),
    "file_skipped": (ConcernGroup.FLAG, text("A file was skipped")),
    "definitions_disagree": (ConcernGroup.FLAG, text("Several definitions that disagree")),
    "other_edition": (ConcernGroup.FLAG, text("Another year's handout")),
    "feedback_withheld": (ConcernGroup.FLAG, text("Feedback would have given an answer away")),
    OTHER: (ConcernGroup.FLAG, text("Worth a look")),
    "marked_late": (ConcernGroup.FLAG, text("Marked late")),
    "no_longer_sent": (ConcernGroup.FLAG, text("No longer in the download")),
    "absent": (ConcernGroup.FLAG, text("Handed in nothing")),
    "manual": (ConcernGroup.MANUAL, text("{name}")),
}
# These keep a score from being final until they are resolved or dismissed.
HOLDS = {"may_be_unmatched", "may_be_unassigned", "may_be_meant", "common_fault", "worth_changed"}
# These stand for checks that have no points yet.
AWAITING_POINTS = {"manual", "unscored", "question"}
# Dismissing these would hide a blank score, or give 0 to someone whose work is there.
NEED_AN_ANSWER = {*AWAITING_POINTS, "not_on_roster", "may_be_unmatched"}
RANKS = {kind: rank for rank, kind in enumerate(KINDS)}
# These speak of other people or their files, so a dismissal ends when their text changes.
ABOUT_OTHERS = {
    "not_on_roster",
    "may_be_meant",
    "may_be_unmatched",
    "may_be_unassigned",
    "several_submissions",
    "shared_work",
}


@dataclass(frozen=True)
class Concern:
    """One reason for the teacher to look at one student's result."""

    student: str
    # A flag's id, "absent", "unscored", "question", or "manual:" and the item.
    name: str
    reasons: list[Note]
    submission_hash: str
    was_dismissed: bool

    @property
    def is_dismissible(self) -> bool:
        return self.kind not in NEED_AN_ANSWER

    @property
    def is_dismissed(self) -> bool:
        return self.was_dismissed and self.is_dismissible

    @property
    def kind(self) -> str:
        return _kind_of(self.name)

    @property
    def group(self) -> ConcernGroup:
        return KINDS[self.kind][0]

    @property
    def title(self) -> Message:
        return title_of(self.name)

    @property
    def check(self) -> str:
        """The id of the check to grade by hand, or "" for any other concern."""
        return self.name.partition(":")[2] if self.kind == "manual" else ""

    @property
    def awaits_points(self) -> bool:
        return self.kind in AWAITING_POINTS

    @property
    def is_blocking(self) -> bool:
        """Whether it keeps the score from being final while it is open."""
        return self.name in HOLDS or self.awaits_points

    @property
    def is_about_others(self) -> bool:
        return self.name in ABOUT_OTHERS

    @property
    def said(self) -> str:
        return " ".join(each.message for each in self.reasons)

    @property
    def signature(self) -> str:
        """A hash of what the concern is about. A dismissal lasts while it stays the same."""
        said = self.said if self.is_about_others or self.name == "worth_changed" else ""
        places = sorted({(p.file, p.cell or 0, p.line) for each in self.reasons if (p := each.place)})
        return hashlib.sha256(repr((self.submission_hash, said, places)).encode()).hexdigest()[:16]


def title_of(name: str) -> Message:
    """Return the title of the concern that is called `name`."""
    return Message(KINDS[_kind_of(name)][1].id, {"name": name.partition(":")[2]})


def _kind_of(name: str) -> str:
    kind = name.partition(":")[0]
    return kind if kind in KINDS else OTHER


def concerns(result: Result) -> list[Concern]:
    """Return a result's concerns, most serious first. Dismissed ones are included."""
    reasons: dict[str, dict[str, Note]] = defaultdict(dict)
    for check in result.awaited_checks:
        name, why = STAFF_CAUSE, as_message(check.text or check.message)
        if check.cause == "manual":
            name = f"manual:{check.id}"
        elif check.cause == "question":
            name, why = "question", text("Waits for your answer to a question on: {items}.", items=check.id)
        reasons[name][str(why)] = note(name, why)
    # A question concerns the whole class, and is listed once.
    flags = (each for each in result.flags if not each.id.startswith(QUESTION_FLAG))
    # A flag that explains an unscored check matters only while some check is still unscored.
    for flag in (each for each in flags if each.id != STAFF_CAUSE or STAFF_CAUSE in reasons):
        reasons["absent" if flag.text == NOTHING_SUBMITTED else flag.id].setdefault(flag.message, flag)
    if result.excused:
        reasons.pop("absent", None)
    found = (
        Concern(result.student, name, list(own.values()), result.submission_hash, name in result.dismissed)
        for name, own in reasons.items()
    )
    return sorted(found, key=lambda each: RANKS[each.kind])


def is_final_without(result: Result, settled: str) -> bool:
    """Return whether a score would be final once the concern called `settled` is."""
    return not any(
        each.is_blocking and not each.is_dismissed and each.name != settled for each in concerns(result)
    )


def queue(results: Iterable[Result], *, dismissed: bool = False) -> list[list[Concern]]:
    """Return the class's open concerns, or its dismissed ones, grouped by name. The most serious group is first."""
    by_name: dict[str, list[Concern]] = defaultdict(list)
    for concern in (each for result in results for each in concerns(result)):
        if concern.is_dismissed == dismissed:
            by_name[concern.name].append(concern)
    return sorted(by_name.values(), key=lambda each: RANKS[each[0].kind])


def attention(result: Result, *, with_questions: bool = False) -> list[Message]:
    """Return the reasons to look at a result. Questions are left out where they are listed for the whole class."""
    own = [
        each
        for each in concerns(result)
        if not each.is_dismissed and (with_questions or each.name != "question")
    ]
    reasons = [reason.text for each in own if not each.check for reason in each.reasons]
    if by_hand := [each.check for each in own if each.check]:
        reasons.append(text("To grade by hand: {items}.", items=", ".join(by_hand)))
    return list({str(reason): reason for reason in reasons}.values())
