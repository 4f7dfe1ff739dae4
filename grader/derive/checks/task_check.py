"""Choose the cases that a student meets, and decide what their mistakes add up to: a pass, a fail or a question."""

from collections.abc import Sequence
from functools import cached_property

from numpy.random import Generator

from grader.checks.mistakes import Crash, Mistake
from grader.checks.student import Student, flag
from grader.derive.checks.cases import Case, Task, decoded
from grader.derive.checks.differences import is_same
from grader.derive.checks.judging import CaseJudge
from grader.derive.checks.leniency import Difference, Leniency, Rules
from grader.model.messages import text

# How many cases of the pool one student meets.
SECRET_CASES = 3
# The question about an answer that no group of samples gave, where most samples differ from the solution.
OTHER_ANSWER = "other_answer"


class TaskCheck:
    """The functions of a derived check, as a teacher might have written them in checks.py."""

    def __init__(self, check_id: str, task: Task, rules: Rules) -> None:
        self._id = check_id
        self._task = task
        self._rules = rules

    def public(self, student: Student, reference: Student) -> None:
        self._judge(student, reference, [each for each in self._cases if not each.held_back])

    def official(self, student: Student, reference: Student, rng: Generator) -> None:
        pool = [each for each in self._cases if each.in_pool]
        drawn = [pool[number] for number in rng.permutation(len(pool))[:SECRET_CASES]]
        self._judge(student, reference, [each for each in self._cases if not each.in_pool] + drawn)

    @cached_property
    def _cases(self) -> list[Case]:
        return [each for each in map(decoded, self._task.cases) if self._rules.varied.get(each.kind, True)]

    def _judge(self, student: Student, reference: Student, cases: Sequence[Case]) -> None:
        leniency = Leniency(self._rules, self._task.freedoms)
        tally = _Tally(CaseJudge(self._id, self._task, student, reference, leniency), self._task, cases)
        fair = [each for each in cases if each.fairness == "fair"]
        try:
            tally.judge([each for each in fair if not each.held_back])
            notes = leniency.notes(self._id)
            tally.judge([each for each in fair if each.held_back], must_answer_one=True)
            on_secret_input = text("On a secret input, it differs a little from the solution.")
            notes = leniency.notes(self._id, on_secret_input) | notes
            tally.conclude()
        except Mistake:
            self._flag_if_varied(student, tally.first_failed)
            raise
        tally.ask_about([each for each in cases if each.fairness != "fair"])
        if leniency.asked:
            raise leniency.asked
        for note_id, message in notes.items():
            student.note(note_id, message)

    def _flag_if_varied(self, student: Student, first_failed: Case | None) -> None:
        """Recorded cases are played first."""
        if first_failed and first_failed.change and not first_failed.held_back:
            message = text(
                "{check} passes every call from the solution, and fails a varied one ({change}). See that the task asks for that.",
                check=self._id,
                change=first_failed.change,
            )
            flag(student, "fails_only_varied", message)


class _Tally:
    """One student's mistakes so far. Each is raised at once, unless later cases may change what it means."""

    def __init__(self, judge: CaseJudge, task: Task, cases: Sequence[Case]) -> None:
        self.first_failed: Case | None = None
        self._judge = judge
        self._task = task
        self._mistakes: list[Mistake] = []
        # The groups of samples that have done just what this student has, in every case so far.
        self._groups = {group for case in cases for group in case.others}

    def judge(self, cases: Sequence[Case], *, must_answer_one: bool = False) -> None:
        """To crash on a few inputs may be excused. Code that crashes on all the secret ones knows only the rest."""
        excused = [self._judge_one(case) for case in cases]
        if must_answer_one and excused and all(excused) and excused[0]:
            raise excused[0]

    def conclude(self) -> None:
        """Raise the first mistake, or leave it to the teacher's answer."""
        if self._mistakes:
            question = min(self._groups, default=OTHER_ANSWER if self._task.is_contested else "")
            self._judge.leniency.apply(Difference(None, self._mistakes[0], question=question))

    def ask_about(self, doubtful: Sequence[Case]) -> None:
        for case in doubtful:
            try:
                self._judge.judge(case)
            except Mistake as mistake:
                self._judge.leniency.apply(Difference(None, mistake, question=case.kind))
                if is_stopped(mistake):
                    return

    def _judge_one(self, case: Case) -> Crash | None:
        try:
            excused = self._judge.judge(case)
        except Mistake as mistake:
            self.first_failed = self.first_failed or case
            if is_stopped(mistake) or mistake.doubt:
                raise
            self._on_mistake(mistake, case)
            return None
        self._groups -= case.others.keys()
        return excused

    def _on_mistake(self, mistake: Mistake, case: Case) -> None:
        if self._groups:
            behaviour = self._judge.behaviour(mistake)
            self._groups &= {group for group, other in case.others.items() if is_same(behaviour, other)}
        self._mistakes.append(mistake)
        self._mistakes.sort(key=self._says_little)
        is_plain = isinstance(mistake, Crash) or mistake.is_rejected
        may_be_right = self._groups or (self._task.is_contested and not is_plain)
        if not (may_be_right or self._says_little(mistake)):
            raise self._mistakes[0] from None

    def _says_little(self, mistake: Mistake) -> bool:
        """After a wrong statistic, the other cases get their turn to show the mistake."""
        return mistake.id == "wrong_distribution" and not self._task.draws


def is_stopped(mistake: Mistake) -> bool:
    """Return whether the kernel is gone, so that no other case can be played."""
    return isinstance(mistake, Crash) and not mistake.kind
