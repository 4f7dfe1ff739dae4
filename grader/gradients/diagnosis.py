"""Find the known mistakes that account for a wrong gradient on every problem."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from grader.checks.mistakes import Mistake
from grader.gradients.comparing import ROUNDING, Trial
from grader.gradients.inputs import Array, Loss, Term
from grader.gradients.problems import USELESS, Gradient, measure_gradient, typical_size
from grader.model.errors import AssignmentError
from grader.model.messages import Message, as_message, text

MOST_MISTAKES_AT_ONCE = 3
# A hypothesis is dropped after one problem only if it is this many tolerances off there.
FAR_OFF = 100


@dataclass(frozen=True, init=False)
class Suspect:
    """A known mistake, stated as the losses that a student may have differentiated in place of `term`.

    `Suspect("no_square", "The square is lost.", "Read the loss again.", "L2", lambda p: p.w.sum())`
    """

    id: str
    message: Message | str
    hint: Message | str
    term: str
    losses: tuple[Term, ...]

    def __init__(
        self,
        id: str,
        message: Message | str,
        hint: Message | str,
        term: str,
        *losses: Term,
        loss: Term | None = None,
    ) -> None:
        if loss is not None:
            losses = (*losses, loss)
        if not losses:
            raise AssignmentError(f"The suspect {id!r} has no loss: give it one or more after its term.")
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(id=id, message=message, hint=hint, term=term, losses=losses)


@dataclass(frozen=True)
class _Hypothesis:
    """What the student may have computed in place of one term, over all trials."""

    term: str
    # None for the right term times some constant.
    mistake: Mistake | None
    # Right only in the sample trial, which is enough to rule most hypotheses out.
    sampled: Gradient
    # Slow the first time. None if it cannot be measured.
    measured: Callable[[], Gradient | None]


class Diagnosis:
    """Explains the answers of all trials at once: `Diagnosis(trials, "y", 0, suspects).mistakes()`."""

    def __init__(
        self, trials: Sequence[Trial], rows: str | None, bias: int | None, suspects: Sequence[Suspect]
    ) -> None:
        self._trials, self._rows, self._bias, self._suspects = trials, rows, bias, suspects
        self._terms = list(trials[0].problem.terms)
        self._right = {term: _concatenated([t.problem.parts[term] for t in trials]) for term in self._terms}
        self._got = np.concatenate([trial.got for trial in trials])
        typical = typical_size(np.concatenate([trial.problem.sharp_sizes for trial in trials]))
        tolerance = np.concatenate([trial.tolerance for trial in trials])
        self._tolerance = np.maximum(tolerance, max(ROUNDING * typical, 1e-100))
        # Measuring is slow, so each hypothesis is first tried on this trial alone.
        self._sample = max(trials, key=lambda trial: trial.got.size)
        self._in_sample = np.concatenate([np.full(each.got.size, each is self._sample) for each in trials])

    def mistakes(self) -> list[Mistake]:
        """Return the fewest mistakes that account for every trial, or none if nothing does."""
        found = self._search(free_kinks=False)
        if not found and self._trials[0].any_at_kink and any(p.kink.any() for p in self._right.values()):
            return self._search(free_kinks=True)
        return found

    def suspect_at_kink(self) -> Mistake | None:
        """Return the suspect that an otherwise right answer follows at a kink, if there is one."""
        for term, right in self._right.items():
            others = [self._right[other] for other in self._terms if other != term]
            own = self._got - sum(other.middle for other in others)
            slack = self._tolerance + sum(other.kink for other in others)
            off_middle = (np.abs(own - right.middle) > slack) & (right.kink > 0)
            if not off_middle.any():
                continue
            for hypothesis in self._suspected(term):
                gradient = hypothesis.measured()
                if gradient and (np.abs(own - gradient.middle) <= slack + gradient.error).all():
                    return hypothesis.mistake
        return None

    def _search(self, *, free_kinks: bool) -> list[Mistake]:
        """Try ever more wrong terms at once, each with and without the bias, until a combination matches.

        With `free_kinks`, a component at a kink may have any value between its two slopes.
        """
        everywhere = np.ones(self._got.size, dtype=bool)
        is_weight = np.concatenate([np.arange(trial.got.size) != self._bias for trial in self._trials])
        for count in range(min(len(self._terms), MOST_MISTAKES_AT_ONCE) + 1):
            for judged in (everywhere, is_weight) if self._bias is not None else (everywhere,):
                for chosen in self._combinations(count):
                    found = self._mistakes_if_matching(chosen, judged, free_kinks=free_kinks)
                    if found is not None:
                        if judged is is_weight:
                            found.append(_bias_mistake())
                        return list({str(mistake.message): mistake for mistake in found}.values())
        return []

    def _combinations(self, count: int) -> Iterator[tuple[_Hypothesis, ...]]:
        """Yield every choice of `count` terms, with one hypothesis for each."""
        for changed in itertools.combinations(self._terms, count):
            yield from itertools.product(*(self._hypotheses[term] for term in changed))

    def _mistakes_if_matching(
        self, chosen: Sequence[_Hypothesis], judged: NDArray[np.bool_], *, free_kinks: bool
    ) -> list[Mistake] | None:
        """Return the mistakes in `chosen`, if these hypotheses and the other terms add up to the answer."""
        scaled = [hypothesis.term for hypothesis in chosen if hypothesis.mistake is None]
        in_sample, sampled = judged & self._in_sample, [hypothesis.sampled for hypothesis in chosen]
        can_tell = in_sample.sum() > len(scaled) + 1
        if can_tell and self._factors(chosen, sampled, in_sample, FAR_OFF, free_kinks=free_kinks) is None:
            return None
        measured = [gradient for hypothesis in chosen if (gradient := hypothesis.measured())]
        if len(measured) < len(chosen):
            return None
        factors = self._factors(chosen, measured, judged, 1, free_kinks=free_kinks)
        # A factor of 1 means that the term is right, and the fault lies elsewhere.
        if factors is None or 1 in factors:
            return None
        by_term = dict(zip(scaled, factors, strict=True))
        return [each.mistake for each in chosen if each.mistake] + _scale_mistakes(by_term, self._terms)

    def _factors(
        self,
        chosen: Sequence[_Hypothesis],
        gradients: Sequence[Gradient],
        judged: NDArray[np.bool_],
        lenience: float,
        *,
        free_kinks: bool,
    ) -> list[float] | None:
        """Fit the constant of each scaled term, or return None. `gradients` are those of `chosen`."""
        changed = [hypothesis.term for hypothesis in chosen]
        kept = [self._right[term] for term in self._terms if term not in changed]
        swapped = [each for hypothesis, each in zip(chosen, gradients, strict=True) if hypothesis.mistake]
        scaled = [self._right[hypothesis.term] for hypothesis in chosen if hypothesis.mistake is None]
        remainder = self._got - sum(part.middle for part in kept + swapped)
        tolerance = self._tolerance + sum(part.error + ROUNDING * np.abs(part.middle) for part in swapped)
        if free_kinks:
            tolerance = tolerance + sum(part.kink for part in (*kept, *gradients))
        vectors = [part.middle[judged] for part in scaled]
        return _fitted_factors(vectors, remainder[judged], lenience * tolerance[judged])

    @cached_property
    def _hypotheses(self) -> dict[str, list[_Hypothesis]]:
        return {term: [*self._suspected(term), *self._rescaled(term)] for term in self._terms}

    def _suspected(self, term: str) -> Iterator[_Hypothesis]:
        """Yield a hypothesis for each loss that the teacher's suspects give for this term."""
        for suspect in self._suspects:
            for loss in suspect.losses if suspect.term == term else ():
                if sampled := self._measure_on_sample(loss):
                    mistake = Mistake(suspect.id, suspect.message, suspect.hint)
                    yield _Hypothesis(term, mistake, sampled, cache(partial(self._measure_on_all, loss)))

    def _measure_on_sample(self, loss: Term) -> Gradient | None:
        """Measure a suspect's loss on the sample trial only. The other components are zero."""
        try:
            gradient = measure_gradient(Loss(loss, self._sample.problem.point, ""))
        except AssignmentError:
            return None
        parts = np.zeros((3, self._got.size))
        parts[:, self._in_sample] = gradient.middle, gradient.kink, gradient.error
        return Gradient(*parts)

    def _measure_on_all(self, loss: Term) -> Gradient | None:
        """Measure a suspect's loss on every trial. Return None if its errors would let it match anything."""
        try:
            gradient = _concatenated(
                [measure_gradient(Loss(loss, t.problem.point, "")) for t in self._trials]
            )
        except AssignmentError:
            return None
        size = np.maximum(gradient.size, typical_size(gradient.size[gradient.size > 0]))
        return gradient if (gradient.error <= USELESS * size + self._tolerance).all() else None

    def _rescaled(self, term: str) -> Iterator[_Hypothesis]:
        """Yield the term times any constant, and the term divided and multiplied by the number of rows."""
        right = self._right[term]
        yield _already_measured(term, None, right)
        if self._rows:
            counts = np.concatenate(
                [np.full(t.got.size, len(getattr(t.problem.inputs, self._rows))) for t in self._trials]
            )
            hint = "Read again whether the loss is a sum or a mean."
            mean = Mistake("mean_instead_of_sum", "The gradient is averaged over the rows, not summed.", hint)
            total = Mistake(
                "sum_instead_of_mean", "The gradient is summed over the rows, not averaged.", hint
            )
            for factor, mistake in ((1 / counts, mean), (counts, total)):
                scaled = Gradient(right.middle * factor, right.kink * factor, right.error * factor)
                yield _already_measured(term, mistake, scaled)


def _already_measured(term: str, mistake: Mistake | None, gradient: Gradient) -> _Hypothesis:
    return _Hypothesis(term, mistake, gradient, lambda: gradient)


def _concatenated(gradients: Sequence[Gradient]) -> Gradient:
    return Gradient(
        np.concatenate([gradient.middle for gradient in gradients]),
        np.concatenate([gradient.kink for gradient in gradients]),
        np.concatenate([gradient.error for gradient in gradients]),
    )


def _fitted_factors(vectors: list[Array], target: Array, tolerance: Array) -> list[float] | None:
    """Return constants that make `vectors` add up to `target`, or None if there are none."""
    if not np.abs(target).max(initial=0) < 1e100 or len(target) <= len(vectors) + 1:
        return None
    if not vectors:
        return [] if (np.abs(target) <= tolerance).all() else None
    matrix = np.array(vectors).T
    factors = np.linalg.lstsq(matrix / tolerance[:, None], target / tolerance, rcond=None)[0]
    slack = tolerance * max([1.0, *np.abs(factors)])
    fits = (np.abs(target - matrix @ factors) <= slack).all()
    return [round(float(factor), 3) for factor in factors] if fits else None


def _scale_mistakes(factors: dict[str, float], terms: list[str]) -> list[Mistake]:
    """Name each term's wrong factor, or the whole gradient's if all terms have the same one."""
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
