"""Judge a gradient: measure the loss, then call the student, then say what is wrong."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np

from grader.checks.comparison import Comparison
from grader.checks.expectations import expecting
from grader.checks.mistakes import Expected, Mistake
from grader.checks.readers import worst_difference
from grader.checks.values import Value, label_of
from grader.gradients.comparing import Tolerances, Trial
from grader.gradients.diagnosis import Diagnosis, Suspect
from grader.gradients.inputs import Array, Inputs, Loss, Term, plain
from grader.gradients.problems import Problem, require_sharp
from grader.model.errors import AssignmentError
from grader.model.messages import joined, shortened, text
from grader.model.result import Picture

MOST_BARS = 24
_gradient_names: ContextVar[set[str]] = ContextVar("gradients asked for")


@contextmanager
def gradients_asked_for() -> Iterator[set[str]]:
    """Collect the names of the student's functions that `expect_gradient` judges within the block."""
    token = _gradient_names.set(set())
    try:
        yield _gradient_names.get()
    finally:
        _gradient_names.reset(token)


def expect_gradient(
    gradient_for: Callable[[Inputs], Value],
    problems: Iterable[Inputs],
    *,
    terms: Mapping[str, Term] | None = None,
    loss: Term | None = None,
    by: str | Sequence[str] = "w",
    rows: str | None = None,
    bias: int | None = None,
    suspects: Sequence[Suspect] = (),
    at_kink: Literal["any", "middle"] = "any",
) -> None:
    """Fail unless, for every problem, the student's answer is the gradient of `loss`, or of the sum of `terms`.

        expect_gradient(lambda p: student.grad(p.w), [Inputs(w=w)], loss=lambda p: (p.w**2).sum())

    `by` names the input to differentiate by; with several, the answer holds one derivative for each.
    `rows` names an input with one entry per data row, which lets a mean be told from a sum.
    `bias` is the index of a weight that no penalty may touch.
    `at_kink` accepts "any" value between the two one-sided slopes, or only their "middle", as in sign(0) = 0.

    A loss that is random, not finite or too noisy raises `AssignmentError` before the student is called.
    """
    if loss is not None and terms is None:
        terms = {"loss": loss}
        suspects = [Suspect(s.id, s.message, s.hint, "loss", *s.losses) for s in suspects]
    elif loss is not None or not terms:
        raise AssignmentError("expect_gradient needs one loss: give it either loss= or terms=.")
    if at_kink not in ("any", "middle"):
        raise AssignmentError(f'at_kink is {at_kink!r}: make it "any" or "middle".')
    # Trial steps overflow and leave the loss's domain on purpose.
    with np.errstate(all="ignore"):
        measured = _measure(problems, terms, [by] if isinstance(by, str) else list(by), rows, suspects)
    trials = []
    for problem in measured:
        with expecting(_shaped(problem, _middle(problem))):
            trials.append(Trial(problem, gradient_for(problem.inputs), any_at_kink=at_kink == "any"))
    _gradient_names.get(set()).add(label_of(trials[0].answer))
    with np.errstate(all="ignore"):
        mistake = _find_mistake(trials, Diagnosis(trials, rows, bias, suspects))
    if mistake:
        raise mistake


def _measure(
    problems: Iterable[Inputs],
    terms: Mapping[str, Term],
    by: list[str],
    rows: str | None,
    suspects: Sequence[Suspect],
) -> list[Problem]:
    """Measure every problem. Any fault of the assignment is raised here, so none depends on who is graded."""
    measured = [Problem(inputs, number, terms, by) for number, inputs in enumerate(problems, 1)]
    if not measured:
        raise AssignmentError("expect_gradient has no problems to try: give it at least one Inputs.")
    if rows and not all(isinstance(getattr(p.inputs, rows, None), Sized) for p in measured):
        raise AssignmentError(f"Every problem needs an input {rows!r} of rows: add it, or change rows=.")
    require_sharp(measured)
    for suspect in suspects:
        for loss in suspect.losses if suspect.term in terms else ():
            # Called once, so that a typo in it does not wait for the first wrong answer.
            Loss(loss, measured[0].point, f"The loss of the suspect {suspect.id!r}")
    return measured


def _find_mistake(trials: list[Trial], diagnosis: Diagnosis) -> Mistake | None:
    """Return what is wrong: a component that is off, or else a value at a kink that a suspect explains."""
    # The smallest input is the easiest to work through by hand.
    by_size = sorted(trials, key=_input_size) if any(map(_is_off_middle, trials)) else []
    tolerances = Tolerances(trials)
    for trial in by_size:
        index = tolerances.wrong_component(trial)
        if index is not None:
            mistake = _combined(diagnosis.mistakes()) or _unnamed_mistake(trial, index)
            return _illustrated(mistake, trial, index)
    for trial in by_size:
        middle, kink = trial.problem.total.middle, trial.problem.total.kink
        off_at_kink = np.flatnonzero((np.abs(trial.got - middle) > trial.tolerance) & (kink > 0))
        if off_at_kink.size:
            suspected = diagnosis.suspect_at_kink()
            return _illustrated(suspected, trial, int(off_at_kink[0])) if suspected else None
    return None


def _combined(found: list[Mistake]) -> Mistake | None:
    return Mistake(found[0].id, joined(m.message for m in found), found[0].hint) if found else None


def _is_off_middle(trial: Trial) -> bool:
    return bool((np.abs(trial.got - trial.problem.total.middle) > trial.tolerance).any())


def _input_size(trial: Trial) -> int:
    """Count the numbers in a trial's inputs."""

    def size(given: object) -> int:
        return sum(map(size, given)) if isinstance(given, list) else 1

    return sum(size(plain(given)) for given in vars(trial.problem.inputs).values())


def _middle(problem: Problem) -> Array:
    """Return the measured gradient, with zero where it is only noise."""
    return np.where(np.abs(problem.total.middle) <= problem.total.error, 0.0, problem.total.middle)


def _shaped(problem: Problem, gradient: Array) -> Any:
    """Shape a gradient as the student should return it, without the digits that were not measured."""
    rounded = np.array([float(f"{component:.8g}") for component in gradient])
    ends = np.cumsum([math.prod(shape) for shape in problem.point.shapes])
    parts = [
        part.reshape(shape) if shape else part.item()
        for part, shape in zip(np.split(rounded, ends[:-1]), problem.point.shapes, strict=True)
    ]
    return tuple(parts) if len(parts) > 1 else parts[0]


def _expected(trial: Trial, wrong: int) -> Array:
    """Return the gradient to show, with the student's own choice where a kink allows any slope."""
    is_free = (trial.problem.total.kink > 0) & (trial.gap <= trial.tolerance)
    is_free[wrong] = False
    return np.where(is_free, trial.got, _middle(trial.problem))


def _unnamed_mistake(trial: Trial, index: int) -> Mistake:
    """Report one wrong component, with the input that gave it."""
    # Only this component may differ: the rounding of a huge one can be larger than a small one's mistake.
    expected = trial.got.copy()
    expected[index] = _expected(trial, index)[index]
    difference = worst_difference(label_of(trial.answer), trial.got, expected)
    inputs = ", ".join(f"{name} = {plain(given)}" for name, given in vars(trial.problem.inputs).items())
    hint = "Nudge one coordinate, see how the loss moves, and compare that with your derivative."
    return Mistake(
        None, joined([difference, text("The input: {inputs}.", inputs=shortened(inputs, 400))]), hint
    )


def _illustrated(mistake: Mistake, trial: Trial, index: int) -> Mistake:
    """Add the expected value, and a bar chart of the components around `index`."""
    first = index - index % MOST_BARS
    bars = slice(first, first + MOST_BARS)
    mistake.about = trial.answer
    mistake.expected = Expected(
        _shaped(trial.problem, _expected(trial, index)), is_same=Comparison(1e-3).is_same
    )
    mistake.picture = Picture(
        "bars",
        [_expected(trial, index)[bars].tolist()],
        [trial.got[bars].tolist()],
        trial.problem.point.names[bars],
    )
    return mistake
