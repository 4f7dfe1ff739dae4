"""The function of a derived check: it plays a task's cases on the student's code."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from grader.checks.comparison import Comparison
from grader.checks.expectations import expect_unchanged
from grader.checks.mistakes import Crash, Mistake
from grader.checks.student import Student, flag, lending
from grader.checks.values import Value, copy_of, label_of
from grader.derive.checks.cases import Case, Chance, Step, Task, decoded
from grader.derive.checks.chance import BROKEN, expect_likely
from grader.derive.checks.differences import expect_match
from grader.derive.checks.leniency import Difference, Leniency, Rules
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.checks.playing import SEED, Player
from grader.model.messages import text


def check_function(check_id: str, task: Task, rules: Rules) -> Callable[[Student, Student], None]:
    cases = cache(lambda: list(map(decoded, task.cases)))

    def derived_check(student: Student, reference: Student) -> None:
        judge = Judge(check_id, task, student, reference, Leniency(rules, task.freedoms))
        for case in cases():
            judge.judge(case)
        if judge.unlikely:
            raise judge.unlikely
        for note_id, message in judge.leniency.notes(check_id).items():
            student.note(note_id, message)

    derived_check.__name__ = check_id
    return derived_check


class Judge:
    def __init__(
        self, check_id: str, task: Task, student: Student, reference: Student, leniency: Leniency
    ) -> None:
        self.leniency = leniency
        # A wrong statistic says little, so the other cases get their turn to show the mistake.
        self.unlikely: Mistake | None = None
        self._id = check_id
        self._task = task
        self._student = student
        self._reference = reference
        self._player = Player(student)
        # The first case that passed, and by helper whether it passes with the reference's too.
        self._first: Case | None = None
        self._can_lend: dict[str, bool] = {}

    def judge(self, case: Case) -> None:
        """The recorded cases come first, so a failure of a varied one is a failure of none of those."""
        try:
            self._play(case)
            self._first = self._first or case
        except Crash as crash:
            if case.change and self._is_another_tasks(self._player.step):
                message = text(
                    "{check} was not tried on a varied call ({change}), as {other} crashes on it.",
                    check=self._id,
                    change=case.change,
                    other=self._player.step.task,
                )
                flag(self._student, "case_not_tried", message)
                return
            is_deliberate = (
                crash.place.code.startswith(("assert", "raise")) and crash.kind != "NotImplementedError"
            )
            if not (is_deliberate and case.change.startswith(("size", "setting"))):
                raise self._doubted(crash, case) from None
            self.leniency.apply(Difference("refuses_input", crash))
        except Mistake as mistake:
            if mistake.id == "wrong_distribution" and not self._task.draws:
                self.unlikely = self.unlikely or self._doubted(mistake, case)
                return
            if not case.on_boundary or mistake.id in (
                "not_finite",
                "wrong_shape",
                "wrong_type",
                "returns_none",
            ):
                raise self._doubted(mistake, case) from None
            self.leniency.apply(Difference("boundary", mistake))

    def _is_another_tasks(self, step: Step) -> bool:
        """Whether that step is a helper's, and no working one could replace it, as its cache has another layout."""
        helper = next(
            (name for name in self._task.helpers if step.task.endswith(name) and step.task != self._id), None
        )
        if helper is None or self._first is None:
            return False
        if helper not in self._can_lend:
            try:
                with lending(self._student, [helper]):
                    Judge(self._id, self._task, self._student, self._reference, Leniency(Rules()))._play(
                        self._first
                    )
            except Mistake:
                self._can_lend[helper] = False
        return not self._can_lend.setdefault(helper, True)

    def _doubted(self, mistake: Mistake, case: Case) -> Mistake:
        if case.change and not self.unlikely:
            message = text(
                "{check} passes every call from the solution, and fails a varied one ({change}). See that the task asks for that.",
                check=self._id,
                change=case.change,
            )
            flag(self._student, "fails_only_varied", message)
        return mistake

    def _play(self, case: Case) -> None:
        player, is_random = self._player, any(step.chance for step in case.steps)
        player.restart()
        has_drawn_otherwise = False
        for number, step in enumerate(case.steps):
            if is_random and step.action == "call":
                self._student.reseed(SEED + number)
                # A working helper draws its numbers in the reference's kernel.
                if self._task.random_helpers:
                    self._reference.reseed(SEED + number)
            result = player.play(step)
            if not (step.answer or step.chance):
                continue
            is_judged = step.task == self._id or number == len(case.steps) - 1
            try:
                self._expect(step.answer or step.chance.outline, self.leniency)  # type: ignore[union-attr]
                if step.chance and not step.answer:
                    self._expect_likely(step, step.chance)
            except Crash:
                raise
            except Mistake as difference:
                if not is_judged:
                    has_drawn_otherwise = True
                elif step.chance and step.answer:
                    self._by_chance(step, step.chance, difference, has_drawn_otherwise)
                else:
                    raise
            if step.task == self._id and step.action == "call":
                self._expect_no_damage(case, number, result)

    def _expect(self, answer: Mapping[str, Any], leniency: Leniency) -> None:
        for part, expected in answer.items():
            expect_match(self._player.part(part), expected, leniency, may_hold_more=part != "result")

    def _by_chance(self, step: Step, chance: Chance, difference: Mistake, has_drawn_otherwise: bool) -> None:
        """The answer is not the reference's under the same seed. That is wrong only if it drew the same numbers."""
        is_own_choice = self._task.draws or has_drawn_otherwise
        must_be_same = not is_own_choice and self._draws_as_reference(chance)
        try:
            self._expect(chance.outline, self.leniency)
            self._expect_likely(step, chance)
        except Mistake as mistake:
            raise difference if must_be_same and mistake.id not in BROKEN else mistake from None
        if must_be_same:
            raise difference
        if not is_own_choice:
            message = text(
                "It draws its random numbers in another way, so its values were checked only roughly."
            )
            self.leniency.apply(Difference("other_draws", Mistake(None, message, about=difference.about)))

    def _draws_as_reference(self, chance: Chance) -> bool:
        player = self._player
        match copy_of(player.replay.drawing(player.function_of_last_step(), self._task.helpers)):
            case (list(words), list(states)) if all(word in chance.words for word in words):
                # Only one of the two kernels may have imported torch, whose state comes last.
                return any(each[: len(states)] == states[: len(each)] for each in chance.states)
        return False

    def _expect_likely(self, step: Step, chance: Chance) -> None:
        parts = {part: self._player.part(part) for part in chance.outline}
        first = next(iter(parts.values()))
        try:
            copies = {part: copy_of(value) for part, value in parts.items()}
            expect_likely(copies, chance, step.arguments, label_of(first))
        except Mistake as mistake:
            mistake.about = first
            raise

    def _expect_no_damage(self, case: Case, number: int, result: Value) -> None:
        """What the reference leaves as it was: an argument may be accepted, and the model's weights are not."""
        step = case.steps[number]
        if step.keeps_arguments and "changes_argument" not in self.leniency.undecided:
            try:
                expect_unchanged(result)
            except Mistake as difference:
                self.leniency.apply(Difference("changes_argument", difference))
        for earlier in case.steps[number - 1 :: -1] if number else ():
            if earlier.action != "set" or earlier.target != step.target:
                break
            before = earlier.arguments["value"]
            is_numbers = all(as_numbers(leaf) is not None for _, leaf in leaves(before))
            part = f"attribute {earlier.name}"
            if is_numbers and part not in (step.answer or step.chance.outline):  # type: ignore[union-attr]
                now = self._player.part(part)
                if not Comparison(1e-6).is_same(now, before):
                    message = text(
                        "{name} gives the right result, but changes {attribute}.",
                        name=label_of(result),
                        attribute=f"self.{earlier.name}",
                    )
                    hint = "Assigning an array to a new name does not copy it."
                    raise Mistake("attribute_changed", message, hint, about=now)
