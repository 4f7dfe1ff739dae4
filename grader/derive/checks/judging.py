"""Play one case on the student's code, and judge the answers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from grader.checks.comparison import Comparison
from grader.checks.expectations import expect_unchanged
from grader.checks.mistakes import Crash, Mistake
from grader.checks.student import Student, flag, using_helpers
from grader.checks.values import Value, copy_of, label_of
from grader.derive.checks.cases import Case, Chance, Private, Step, Task
from grader.derive.checks.chance import ROW_FAULTS, expect_likely
from grader.derive.checks.differences import expect_match
from grader.derive.checks.digests import expect_digest
from grader.derive.checks.leniency import Difference, Leniency, Rules
from grader.derive.checks.networks import NetworkJudge
from grader.derive.checks.parts import as_numbers, leaves, with_leaves
from grader.derive.checks.playing import SEED, Player
from grader.derive.checks.privacy import question_id, without
from grader.model.messages import text
from grader.networks.losses import expect_autograd

# Another choice at a tie or a threshold does not explain these mistakes.
NOT_DUE_TO_BOUNDARY = ("not_finite", "wrong_shape", "wrong_type", "returns_none")
MAY_BE_REFUSED = ("size", "setting", "text", "columns", "one_row")
# How many times the tolerance a gradient may be off. An epsilon moves it more than it does the value.
GRADIENT_ROOM = 200


class CaseJudge:
    """Judges the cases of one task for one student."""

    def __init__(
        self, check_id: str, task: Task, student: Student, reference: Student, leniency: Leniency
    ) -> None:
        self.leniency = leniency
        self._id = check_id
        self._task = task
        self._student = student
        self._reference = reference
        self._player = Player(student)
        self._network = NetworkJudge(check_id, task, self._player, leniency)
        # The first case that passed and, by helper, whether it still passes with the reference's version.
        self._first_passed: Case | None = None
        self._can_lend: dict[str, bool] = {}

    def judge(self, case: Case) -> Crash | None:
        """Play one case, and raise its mistake unless that is excused. Return a crash that is excused."""
        if case.network:
            self._network.judge(case, case.network)
        if case.network or self._network.is_own_design:
            return None
        try:
            self._play(case)
        except Crash as crash:
            # torch raises this for an input that does not fit a layer.
            if not (crash.kind == "RuntimeError" and self._network.may_explain(crash)):
                self._on_crash(crash, case)
                return crash
        except Mistake as mistake:
            if not (self._passes_in_other_layout(case) or self._network.may_explain(mistake)):
                self._on_mistake(mistake, case)
        else:
            self._first_passed = self._first_passed or case
            self._expect_a_gradient(case)
        return None

    def behaviour(self, mistake: Mistake) -> Any:
        """Return what the code did in the case that it has just failed, as plain data to compare with other code's."""
        step = self._player.step
        if isinstance(mistake, Crash):
            return [mistake.kind, mistake.fault.error.message if mistake.fault.error else mistake.id]
        if step.expected and not step.chance:
            with suppress(Mistake):
                parts = {part: copy_of(self._player.part(part)) for part in step.expected}
                return with_leaves(parts, lambda path, leaf: Private() if isinstance(leaf, Value) else leaf)
        # A random answer is known by the measure that is out of range, which is the same under the same seed.
        return {"id": mistake.id, "measured": mistake.message.params.get("got")}

    def _passes_in_other_layout(self, case: Case) -> bool:
        """Try the other ways in which the reference's weights fit the student's. One that passes is kept."""
        judge = CaseJudge(self._id, self._task, self._student, self._reference, self.leniency)
        for layout in self._player.other_layouts():
            judge._player.layout = layout
            with suppress(Mistake):
                judge._play(case)
                self._player.layout = layout
                return True
        return False

    def _expect_a_gradient(self, case: Case) -> None:
        """A loss must pass the right gradient to its arguments. If only some get none, they may be targets."""
        mistakes, tolerance = [], GRADIENT_ROOM * self.leniency.tolerance
        for index, gradient in case.gradients:
            try:
                expect_autograd(*self._player.last_call(), {index: gradient}, tolerance)
            except Mistake as mistake:
                mistakes.append(mistake)
        if mistakes:
            question = "gradient_cut" if len(mistakes) == len(case.gradients) else "gradient_partly_cut"
            self.leniency.apply(Difference(None, mistakes[0], question=question))

    def _on_crash(self, crash: Crash, case: Case) -> None:
        is_deliberate = (
            crash.place.code.startswith(("assert", "raise")) and crash.kind != "NotImplementedError"
        )
        if case.change and self._is_irreplaceable_helper(self._player.step):
            message = text(
                "{check} was not tried on a varied call ({change}), as {other} crashes on it.",
                check=self._id,
                change=case.change,
                other=self._player.step.task,
            )
            flag(self._student, "case_not_tried", message)
        elif is_deliberate and case.kind in MAY_BE_REFUSED:
            self.leniency.apply(Difference("refuses_input", crash))
        else:
            raise crash

    def _on_mistake(self, mistake: Mistake, case: Case) -> None:
        if self._task.is_choice and mistake.id != "returns_none":
            self.leniency.apply(Difference(None, mistake, question="free_choice"))
        elif case.on_boundary and mistake.id not in NOT_DUE_TO_BOUNDARY:
            self.leniency.apply(Difference("boundary", mistake))
        else:
            raise mistake

    def _is_irreplaceable_helper(self, step: Step) -> bool:
        """Return whether the step is another task's, and the reference's version cannot stand in for it.

        That happens when the student's cache has another layout.
        """
        helper = next(
            (name for name in self._task.helpers if step.task.endswith(name) and step.task != self._id), None
        )
        if helper is None or self._first_passed is None:
            return False
        if helper not in self._can_lend:
            try:
                with using_helpers(self._student, [helper]):
                    CaseJudge(self._id, self._task, self._student, self._reference, Leniency(Rules()))._play(
                        self._first_passed
                    )
            except Mistake:
                self._can_lend[helper] = False
        return not self._can_lend.setdefault(helper, True)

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
            step = without(step, self.leniency.private if step.task == self._id else ())
            is_own_call = step.task == self._id and step.action == "call"
            kept = self._attributes_to_keep(step, case.steps[:number]) if is_own_call else {}
            result = player.play(step)
            if not (step.answer or step.chance):
                continue
            is_judged = step.task == self._id or number == len(case.steps) - 1
            has_drawn_otherwise |= not self._matches(
                without(step, step.unsure), is_judged, has_drawn_otherwise
            )
            for name in () if case.on_boundary else step.unsure:
                try:
                    self._matches(without(step, {*step.unsure} - {name}), True, has_drawn_otherwise)
                except Mistake as mistake:
                    self.leniency.apply(Difference(None, mistake, question=question_id(name)))
            if is_own_call:
                self._expect_arguments_kept(step, result)
                self._expect_attributes_kept(kept, result)

    def _matches(self, step: Step, is_judged: bool, has_drawn_otherwise: bool) -> bool:
        """Raise the mistake of a judged step. For any other, return whether it gave the reference's answer."""
        try:
            self._expect(step.expected)
            if step.chance and not step.answer:
                self._expect_likely(step, step.chance)
        except Crash:
            raise
        except Mistake as mistake:
            if not is_judged:
                return False
            if not (step.chance and step.answer):
                raise
            self._judge_as_random(step, step.chance, mistake, has_drawn_otherwise)
        return True

    def _expect(self, answer: Mapping[str, Any]) -> None:
        for part, expected in answer.items():
            got = self._player.part(part)
            if part.startswith("digest"):
                expect_digest(
                    self._player.part(part.replace("digest", "result")), got, expected, self.leniency
                )
            else:
                expect_match(got, expected, self.leniency, may_hold_more=part != "result")

    def _judge_as_random(
        self, step: Step, chance: Chance, mismatch: Mistake, has_drawn_otherwise: bool
    ) -> None:
        """Judge an answer that is not the reference's under the same seed.

        Where its random numbers come from     Its measures are in range   Out of range
        the task's own draws, or a helper's    passes                      fails on the measure
        given code, drawn as by the reference  fails on `mismatch`         the same, or on a row fault
        given code, drawn in another way       `other_draws`               fails on the measure
        """
        is_own_choice = self._task.draws or has_drawn_otherwise
        must_be_same = not is_own_choice and self._draws_as_reference(chance)
        try:
            self._expect(chance.outline)
            self._expect_likely(step, chance)
        except Mistake as mistake:
            raise mismatch if must_be_same and mistake.id not in ROW_FAULTS else mistake from None
        if must_be_same:
            raise mismatch
        if not is_own_choice:
            message = text(
                "It draws its random numbers in another way, so its values were checked only roughly."
            )
            self.leniency.apply(Difference("other_draws", Mistake(None, message, about=mismatch.about)))

    def _draws_as_reference(self, chance: Chance) -> bool:
        """Return whether the last step drew its random numbers just as the reference did."""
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

    def _expect_arguments_kept(self, step: Step, result: Value) -> None:
        if step.keeps_arguments and "changes_argument" not in self.leniency.undecided:
            try:
                expect_unchanged(result)
            except Mistake as mistake:
                self.leniency.apply(Difference("changes_argument", mistake))

    def _attributes_to_keep(self, step: Step, earlier_steps: Sequence[Step]) -> dict[str, Any]:
        """Return the numbers in the attributes that the reference leaves alone, before the call is made."""
        kept = {}
        for name in step.keeps_attributes:
            with suppress(Crash):
                kept[name] = copy_of(getattr(self._player.built(step.target), name))
        for earlier in reversed(earlier_steps):
            if earlier.action != "set" or earlier.target != step.target:
                break
            kept[earlier.name] = earlier.arguments["value"]
        return {
            name: value
            for name, value in kept.items()
            if f"attribute {name}" not in step.expected and f"self.{name}" not in self.leniency.private
            if all(as_numbers(leaf) is not None for _, leaf in leaves(value))
        }

    def _expect_attributes_kept(self, kept: Mapping[str, Any], result: Value) -> None:
        for name, before in kept.items():
            now = self._player.part(f"attribute {name}")
            if not Comparison(1e-6).is_same(now, before):
                message = text(
                    "{name} gives the right result, but changes {attribute}.",
                    name=label_of(result),
                    attribute=f"self.{name}",
                )
                hint = "Assigning an array to a new name does not copy it."
                raise Mistake("attribute_changed", message, hint, about=now)
