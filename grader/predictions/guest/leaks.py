"""Notice features that hold what a model must not know. Each is confirmed on the numbers that a model is given.

So a table of mean labels that is only looked at, or a scaler that only serves a plot, gets no advice.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.predictions.guest.rows import (
    ENOUGH_ROWS,
    CellAndLine,
    FittedStep,
    Ids,
    after_call,
    current_place,
    is_pandas,
    origin_of,
)

Numbers = NDArray[np.float64]
MOST_GROUPINGS = 40
PAIRS_TRIED_FIRST = 20
ROWS_PER_FILLER = 5


@dataclass
class Grouping:
    """For each row of the training file, the size of its group and the group's mean label. NaN if it has none."""

    sizes: Numbers
    means: Numbers
    place: CellAndLine


class Leaks:
    """Looks for three leaks: steps fitted with the test rows, group means of the label, and gaps filled from it."""

    def __init__(self, label: str, first_test_id: int, report: Callable[..., None]) -> None:
        self._label = label
        self._first_test_id = first_test_id
        self._report = report
        self._labels: Numbers | None = None
        # The training file's columns that have gaps, with their values numbered and -1 for a gap.
        self._with_gaps: dict[str, Ids] = {}
        self._filled_at: dict[str, CellAndLine] = {}
        self._groupings: dict[bytes, Grouping] = {}
        self._scaled_with_test: dict[FittedStep, Numbers] = {}

    def follow_pandas(self, pandas: Any) -> None:
        groups = pandas.core.groupby
        # Pivot tables, `agg("mean")` and `transform("mean")` all come through the first.
        for owner, names in (
            (groups.GroupBy, ("mean", "sum", "apply")),
            (groups.SeriesGroupBy, ("agg", "aggregate", "transform")),
        ):
            for name in names:
                after_call(owner, name, lambda grouped, *_: self._grouped(grouped))
        after_call(pandas.Series, "fillna", lambda column, *_: self._assigned(column, column.name))
        after_call(pandas.DataFrame, "__setitem__", lambda frame, key, _: self._assigned(frame, key))
        after_call(
            pandas.core.indexing._LocIndexer, "__setitem__", lambda at, key, _: self._assigned(at.obj, key[1])
        )

    def read(self, table: Any, first_id: int) -> None:
        """Remember the labels and the gaps, the first time that the training file is read."""
        if first_id == 0 and len(table) == self._first_test_id and self._labels is None:
            labels = table[self._label]
            self._labels = np.array(
                labels.factorize()[0] if labels.dtype.kind == "O" else labels, dtype=float
            )
            self._with_gaps = {
                name: table[name].factorize()[0]
                for name in table
                if table[name].hasnans and name != self._label
            }

    def transformed(self, steps: list[FittedStep], numbers: Numbers) -> None:
        """Remember the output of steps that were fitted on both training and test rows."""
        for step in steps:
            test_rows = (step.fitted_on >= self._first_test_id).sum()
            has_both = ENOUGH_ROWS <= test_rows <= len(step.fitted_on) - ENOUGH_ROWS
            if has_both and step.kind in ("scaler", "projection"):
                self._scaled_with_test[step] = np.union1d(
                    self._scaled_with_test.get(step, ()), _rounded(numbers)
                )

    def training(self, numbers: Numbers, ids: Ids | None) -> None:
        """Report leaks in the `numbers` that a model learns from. `ids` are their rows, if those are known."""
        for step, values in self._scaled_with_test.items():
            if (np.isin(_rounded(numbers), values).all(0) & _has_fractions(numbers)).any():
                self._report("fitted_with_test", step.place, name=step.name)
        if ids is not None and self._are_labelled(ids):
            for name in self._with_gaps:
                if self._is_filled_from_label(name, numbers, ids, is_named=name in self._filled_at):
                    self._report("gaps_filled_from_label", self._filled_at.get(name), name=name)

    def validating(self, numbers: Numbers, ids: Ids) -> None:
        """Report a column of mean labels in the `numbers` that a model is validated on."""
        if not (self._groupings and self._are_labelled(ids)):
            return
        candidates = numbers[:, _has_fractions(numbers)].T
        for grouping in reversed(self._groupings.values()):
            sizes, means = grouping.sizes[ids], grouping.means[ids]
            known = np.isfinite(means)
            if known.sum() >= ENOUGH_ROWS and any(
                _follows_means(column[known], sizes[known], means[known]) for column in candidates
            ):
                self._report("label_averaged", grouping.place)
                return

    def _are_labelled(self, ids: Ids) -> bool:
        return self._labels is not None and bool((ids < self._first_test_id).all())

    def _grouped(self, grouped: Any) -> None:
        """Remember each row's group mean, if the notebook has grouped the label."""
        origin, table = origin_of(grouped.obj), grouped._obj_with_exclusions
        if self._labels is None or origin is None:
            return
        is_labelled = origin.ids < self._first_test_id
        ids = origin.ids[is_labelled]
        names = table.columns if table.ndim == 2 else [table.name]
        if self._label not in names and not np.array_equal(table[is_labelled], self._labels[ids]):
            return
        groups = grouped.ngroup().to_numpy(dtype=float)[is_labelled]
        ids, groups = ids[groups >= 0], groups[groups >= 0].astype(int)
        sizes, means = np.full((2, self._first_test_id), np.nan)
        sizes[ids] = np.bincount(groups)[groups]
        means[ids] = np.bincount(groups, self._labels[ids])[groups] / sizes[ids]
        self._groupings.pop(means.tobytes(), None)
        self._groupings[means.tobytes()] = Grouping(sizes, means, current_place())
        if len(self._groupings) > MOST_GROUPINGS:
            del self._groupings[next(iter(self._groupings))]

    def _assigned(self, table: Any, name: Any) -> None:
        """Remember where a column's gaps were filled from the label, for a later note to point at."""
        if isinstance(name, str) and name in self._with_gaps and name not in self._filled_at:
            origin = origin_of(table)
            if origin and self._are_labelled(origin.ids):
                numbers = (table[name] if table.ndim == 2 else table).to_numpy(dtype=float)[:, None]
                if self._is_filled_from_label(name, numbers, origin.ids, is_named=True):
                    self._filled_at[name] = current_place()

    def _is_filled_from_label(self, name: str, numbers: Numbers, ids: Ids, *, is_named: bool) -> bool:
        """Whether a column is made from `name`, and in its gaps has a few values that each give away the label.

        Two columns may have the same gaps. So unless it was seen under its name, it must match value for value.
        """
        assert self._labels is not None
        given, labels = self._with_gaps[name][ids], self._labels[ids]
        is_gap = given < 0
        in_gaps = labels[is_gap]
        if len(in_gaps) < ENOUGH_ROWS or (in_gaps != np.median(in_gaps)).sum() < ROWS_PER_FILLER:
            return False
        # Two gaps whose labels differ cannot share a value. A few such pairs rule out most columns at once.
        rows, is_like_first = np.flatnonzero(is_gap), in_gaps == in_gaps[0]
        for one, other in zip(rows[is_like_first][:PAIRS_TRIED_FIRST], rows[~is_like_first]):
            numbers = numbers[:, numbers[one] != numbers[other]]
        return any(
            _determines(column[is_gap], in_gaps)
            and len(np.unique(column[is_gap])) * ROWS_PER_FILLER <= len(in_gaps)
            and _determines(given[~is_gap], column[~is_gap])
            and (is_named or _determines(column[~is_gap], given[~is_gap]))
            and not _determines(column, labels)
            for column in np.nan_to_num(numbers, nan=np.inf).T
        )


def numbers_of(features: Any) -> Numbers | None:
    """Return the numeric columns of a table or a 2-D array, or None for anything else."""
    if is_pandas(features) and features.ndim == 2:
        features = features.select_dtypes(["number", "bool"]).to_numpy(dtype=float, na_value=np.nan)
    is_table = isinstance(features, np.ndarray) and features.ndim == 2 and features.dtype.kind in "biuf"
    return np.asarray(features, dtype=float) if is_table else None


def _rounded(numbers: Numbers) -> Numbers:
    """Round to float32, which a notebook may do on the way to its model."""
    return numbers.astype(np.float32).astype(float)


def _has_fractions(numbers: Numbers) -> Any:
    """Say for each column whether it has fractions. Whole numbers, such as 0 and 1, agree with others by chance."""
    return (numbers % 1 > 0).any(0)


def _determines(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether rows that are equal in `first` are equal in `second` too."""
    _, earliest, groups = np.unique(first, return_index=True, return_inverse=True)
    return bool((second[earliest][groups] == second).all())


def _follows_means(column: Numbers, sizes: Numbers, means: Numbers) -> bool:
    """Whether the column is the groups' mean label: as it is, rescaled, rounded, or smoothed towards a constant."""
    if np.allclose(column, means, rtol=1e-6, atol=1e-9):
        return True
    # Any two values are some rescaling of any other two, so each form needs more values than it has unknowns.
    count, ones = len(np.unique(column)), np.ones(len(column))
    if count < 4 or not np.isfinite(column).all() or not _determines(sizes + 1j * means, column.round(9)):
        return False
    if _is_combination(column, means, ones):
        return True
    if count >= 7 and any(np.allclose(column, means.round(digits), atol=1e-9) for digits in (2, 3, 4)):
        return True
    # column = (size * mean + k * constant) / (size + k), with the denominator multiplied out.
    return count >= 7 and _is_combination(sizes * means, sizes * column, column, sizes, ones)


def _is_combination(target: Numbers, *parts: Numbers) -> bool:
    """Whether `target` is a linear combination of `parts`."""
    design = np.column_stack(parts)
    error = design @ np.linalg.lstsq(design, target, rcond=None)[0] - target
    return bool(np.abs(error).max() < 1e-6 * np.ptp(target))
