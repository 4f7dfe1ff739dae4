"""Judge a gradient against central differences of a stated loss, and name what is wrong with it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from grader.checking.mistakes import Mistake
from grader.checking.readers import Array, as_array, as_items, worst_difference
from grader.checking.values import Value, label_of
from grader.model.messages import Message, as_message, joined, shortened, text
from grader.model.result import Picture

RELATIVE_STEP = 1e-5
# Shares of the gradient's size: what float32 loses, and what is let through where no term is small.
ROUNDING, LENIENCE = 2e-6, 1e-4
# A share of the smallest term, well under the 1% that must be caught.
SMALLEST_TERM_ERROR = 2e-3
MOST_MISTAKES_AT_ONCE = 3


class Inputs(SimpleNamespace):
    """One problem to try, such as `Inputs(X=X, y=y, w=w)`."""


Term = Callable[[Inputs], Any]


@dataclass(frozen=True)
class Suspect:
    """A known mistake, stated as the loss that the student differentiated in place of the term `term`."""

    id: str
    message: Message | str
    hint: Message | str
    term: str
    loss: Term


def numeric_gradient(loss: Callable[[Array], Any], at: ArrayLike) -> Array:
    """Central differences. They straddle zero, where |w| has its kink, only from zero itself."""
    point = np.array(at, dtype=float)
    gradient = np.zeros_like(point)

    def moved(index: tuple[int, ...], by: float) -> float:
        neighbour = point.copy()
        neighbour[index] += by
        return float(loss(neighbour))

    for index in itertools.product(*map(range, point.shape)):
        coordinate = float(point[index])
        step = RELATIVE_STEP * max(1.0, abs(coordinate))
        if 0 < abs(coordinate) <= step:
            step = float(np.copysign(step, coordinate))
            gradient[index] = (4 * moved(index, step) - moved(index, 2 * step) - 3 * moved(index, 0)) / (
                2 * step
            )
        else:
            gradient[index] = (moved(index, step) - moved(index, -step)) / (2 * step)
    return gradient


def expect_gradient(
    gradient_for: Callable[[Inputs], Value],
    problems: Iterable[Inputs],
    *,
    terms: Mapping[str, Term],
    by: str | Sequence[str] = "w",
    rows: str | None = None,
    bias: int | None = None,
    suspects: Sequence[Suspect] = (),
) -> None:
    """Fail unless, for every problem, the student's answer is the gradient of the sum of `terms`.

    `by` names the input to differentiate by; with several, the answer holds one derivative for each.
    `rows` names an input with one entry per data row, which lets a mean be told from a sum.
    `bias` is the index of a weight that no penalty may touch.
    """
    trials = [_Trial(inputs, gradient_for(inputs), terms, by) for inputs in problems]
    typical_size = float(np.median([trial.size for trial in trials]))
    for trial in trials:
        trial.set_tolerance(typical_size)
    wrong = [trial for trial in trials if trial.is_wrong]
    if not wrong:
        return
    shown = min(wrong, key=lambda trial: sum(map(np.size, vars(trial.inputs).values())))
    found = _explain(trials, list(terms), rows, bias, suspects)
    if found:
        mistake = Mistake(found[0].id, joined(m.message for m in found), found[0].hint)
    else:
        inputs = ", ".join(
            f"{name} = {np.asarray(value).tolist()}" for name, value in vars(shown.inputs).items()
        )
        difference = worst_difference(label_of(shown.answer), shown.got, shown.expected)
        hint = "Nudge one coordinate, see how the loss moves, and compare that with your derivative."
        mistake = Mistake(
            None, joined([difference, text("The input: {inputs}.", inputs=shortened(inputs, 400))]), hint
        )
    drawn = max(wrong, key=lambda trial: float(np.abs(trial.got - trial.expected).max() / trial.tolerance))
    mistake.about = drawn.answer if found else shown.answer
    mistake.picture = Picture("bars", [drawn.expected[:24].tolist()], [drawn.got[:24].tolist()])
    raise mistake


class _Trial:
    def __init__(
        self, inputs: Inputs, answer: Value, terms: Mapping[str, Term], by: str | Sequence[str]
    ) -> None:
        self.inputs = inputs
        self.answer = answer
        self._by = [by] if isinstance(by, str) else list(by)
        self.parts = {name: self.gradient_of(term) for name, term in terms.items()}
        self.expected: Array = np.sum(list(self.parts.values()), axis=0)
        self._term_sizes = [float(np.abs(part).max()) for part in self.parts.values()]
        self.size = sum(self._term_sizes)
        self.got = self._read(sum(float(term(inputs)) for term in terms.values()))
        self.tolerance = 0.0

    def gradient_of(self, term: Term) -> Array:
        def by_one(name: str) -> Array:
            nearby = copy(self.inputs)

            def loss(moved: Array) -> Any:
                setattr(nearby, name, moved)
                return term(nearby)

            return numeric_gradient(loss, getattr(self.inputs, name)).ravel()

        return np.concatenate([by_one(name) for name in self._by])

    def _read(self, loss: float) -> Array:
        answers = as_items(self.answer, len(self._by)) if len(self._by) > 1 else [self.answer]
        shapes = [np.shape(getattr(self.inputs, name)) for name in self._by]
        if shapes[0] and (got := as_array(answers[0])).shape == ():
            hint = "A gradient holds one partial derivative for each coordinate."
            if np.isclose(got, loss, rtol=1e-3):
                raise Mistake("returns_loss", "It returns the loss itself, not its gradient.", hint)
            raise Mistake("returns_scalar", "It returns a single number, not a vector.", hint)
        return np.concatenate(
            [as_array(part, shape).ravel() for part, shape in zip(answers, shapes, strict=True)]
        )

    def set_tolerance(self, typical_size: float) -> None:
        # A gradient that nearly cancels still carries the rounding of its parts.
        size = max(self.size, typical_size, 1e-6)
        smallest = min((term for term in self._term_sizes if term > ROUNDING * size), default=size)
        self.tolerance = max(ROUNDING * size, min(LENIENCE * size, SMALLEST_TERM_ERROR * smallest))

    @property
    def is_wrong(self) -> bool:
        return bool(np.abs(self.got - self.expected).max() > self.tolerance)


@dataclass(frozen=True)
class _Reading:
    """What the student may have computed in place of one term, over all trials."""

    term: str
    gradient: Array
    # None for the right term times some constant.
    mistake: Mistake | None


def _explain(
    trials: list[_Trial], terms: list[str], rows: str | None, bias: int | None, suspects: Sequence[Suspect]
) -> list[Mistake]:
    """The fewest mistakes that account for every trial, or none if nothing does."""
    right = {term: np.concatenate([trial.parts[term] for trial in trials]) for term in terms}
    got = np.concatenate([trial.got for trial in trials])
    tolerance = np.concatenate([np.full(trial.got.size, trial.tolerance) for trial in trials])
    everywhere = np.ones(got.size, dtype=bool)
    is_weight = np.concatenate([np.arange(trial.got.size) != bias for trial in trials])
    readings = {term: list(_readings(term, right[term], trials, rows, suspects)) for term in terms}
    for count in range(min(len(terms), MOST_MISTAKES_AT_ONCE) + 1):
        for judged in (everywhere, is_weight) if bias is not None else (everywhere,):
            for changed in itertools.combinations(terms, count):
                for chosen in itertools.product(*(readings[term] for term in changed)):
                    kept = [right[term] for term in terms if term not in changed]
                    remainder = got - sum(kept) - sum(r.gradient for r in chosen if r.mistake)
                    scaled = [reading for reading in chosen if reading.mistake is None]
                    factors = _fitted_factors(
                        [r.gradient[judged] for r in scaled], remainder[judged], tolerance[judged]
                    )
                    if factors is not None:
                        found = [reading.mistake for reading in chosen if reading.mistake]
                        found += _scale_mistakes(
                            dict(zip((r.term for r in scaled), factors, strict=True)), terms
                        )
                        found += [] if judged is everywhere else [_bias_mistake()]
                        return list({mistake.id: mistake for mistake in found}.values())
    return []


def _readings(
    term: str, right: Array, trials: list[_Trial], rows: str | None, suspects: Sequence[Suspect]
) -> Iterator[_Reading]:
    for suspect in suspects:
        if suspect.term == term:
            gradient = np.concatenate([trial.gradient_of(suspect.loss) for trial in trials])
            yield _Reading(term, gradient, Mistake(suspect.id, suspect.message, suspect.hint))
    yield _Reading(term, right, None)
    if rows:
        counts = np.concatenate([np.full(t.got.size, len(getattr(t.inputs, rows))) for t in trials])
        hint = "Read again whether the loss is a sum or a mean."
        mean = Mistake("mean_instead_of_sum", "The gradient is averaged over the rows, not summed.", hint)
        total = Mistake("sum_instead_of_mean", "The gradient is summed over the rows, not averaged.", hint)
        yield _Reading(term, right / counts, mean)
        yield _Reading(term, right * counts, total)


def _fitted_factors(vectors: list[Array], target: Array, tolerance: Array) -> list[float] | None:
    """Constants that make `vectors` add up to `target`, if there are any."""
    if not np.abs(target).max(initial=0) < 1e100:
        return None
    matrix = np.array(vectors).reshape(len(vectors), len(target)).T
    factors = np.linalg.lstsq(matrix / tolerance[:, None], target / tolerance, rcond=None)[0]
    slack = tolerance * max([1.0, *np.abs(factors)])
    fits = len(target) > len(vectors) + 1 and (np.abs(target - matrix @ factors) <= slack).all()
    return [round(float(factor), 3) for factor in factors] if fits else None


def _scale_mistakes(factors: dict[str, float], terms: list[str]) -> list[Mistake]:
    if len(factors) == len(terms) and len(set(factors.values())) == 1:
        return [_scale_mistake("gradient", text("The gradient"), factors[terms[0]])]
    return [
        _scale_mistake(term.lower(), text("The {term} term", term=as_message(term)), factor)
        for term, factor in factors.items()
    ]


def _scale_mistake(name: str, what: Message, factor: float) -> Mistake:
    if factor == -1:
        hint = "A gradient points uphill. Check the order in your subtraction."
        return Mistake("sign_flipped", text("{what} has the opposite sign.", what=what), hint)
    if factor == 0:
        hint = "Every term of the loss adds its own derivative."
        return Mistake(f"{name}_missing", text("{what} is missing: it comes out as zero.", what=what), hint)
    hint = "Differentiate it again, and watch the constant factors."
    if factor == 0.5:
        return Mistake(f"{name}_scale", text("{what} is half of what it should be.", what=what), hint)
    return Mistake(
        f"{name}_scale", text("{what} is {factor} times what it should be.", what=what, factor=factor), hint
    )


def _bias_mistake() -> Mistake:
    hint = "The bias is left out of the penalties, but not out of the rest of the loss."
    return Mistake(
        "bias_penalised", "The bias is not treated as the task says: only its derivative is off.", hint
    )
