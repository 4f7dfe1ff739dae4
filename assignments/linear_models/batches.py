"""Judge a batch generator. Every label is different, so each row can be followed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Crash, Mistake, Student, Value, as_array, as_items, check, expecting, text


@lru_cache
def _permutation(rows: int) -> Any:
    return np.random.RandomState(42).permutation(rows)


def template_order(rows: int, batch_size: int) -> Any:
    return _permutation(rows)[: rows - rows % batch_size].reshape(-1, batch_size)


def working_batches(X: Any, y: Any, batch_size: int) -> Iterator[tuple[Any, Any]]:
    return ((np.asarray(X)[rows], np.asarray(y)[rows]) for rows in template_order(len(X), batch_size))


@check(needs="generate_batches")
def generate_batches(student: Student, rng: Generator) -> None:
    """Full, shuffled batches"""
    # The first is long enough that no shuffle leaves it in order by chance.
    for rows, features, size in ((43, 2, 10), (12, 3, 4), (9, 1, 2), (5, 2, 5), (4, 2, 7), (4, 3, 1)):
        X, y = (
            rng.choice(1000, (rows, features), replace=False) / 10,
            1000 + rng.choice(1000, rows, replace=False),
        )
        with expecting(list(working_batches(X, y, size)), example=True):
            _expect_batches(student, X, y, size)


def _expect_batches(student: Student, X: Any, y: Any, size: int) -> None:
    rows = len(X)
    try:
        batches = as_items(student.generate_batches(X, y, batch_size=size))
    except Crash as crash:
        if crash.id == "over_value_mb":
            crash.named("endless_batches", "The batches never end. One call makes one pass over the data.")
        elif crash.kind and size >= rows:
            crash.named("crash_on_large_batch", "It happens when batch_size is at least the number of rows.")
        raise
    order = [_row_numbers(batch, X, y) for batch in batches[: rows + 1]]
    _expect_sizes([len(batch) for batch in order], rows, size)
    used = [row for batch in order for row in batch]
    if len(set(used)) < len(used):
        raise Mistake("rows_repeated", "A row appears more than once.", "Cut one permutation into pieces.")
    is_sorted = any(np.all(np.diff(column) > 0) for column in (y[used], *X[used].T))
    if rows > 40 and (is_sorted or all(max(batch) - min(batch) < size for batch in order)):
        raise Mistake(
            "not_shuffled", "The rows are not shuffled.", "Is the permutation used to pick the rows?"
        )


def _row_numbers(batch: Value, X: Any, y: Any) -> list[int]:
    X_batch, y_batch = as_items(batch, 2)
    if as_array(X_batch).ndim == 1 and as_array(X_batch).size:
        hint = "Index whole rows. np.append and ravel lose the second axis."
        raise Mistake("x_flattened", "X_batch has one dimension: its rows have run together.", hint)
    features = as_array(X_batch, (None, X.shape[1])) if as_array(X_batch).size else X[:0]
    labels = as_array(y_batch, (len(features),))
    is_row = np.isclose(features[: len(X) + 1, None], X[None], atol=0.01).all(axis=2)
    if not is_row.any(axis=1).all():
        raise Mistake(
            "rows_changed",
            "X_batch holds rows that are not in X.",
            "Shuffle whole rows, and keep their values.",
        )
    if not np.array_equal(y[is_row.argmax(axis=1)], labels[: len(is_row)]):
        hint = "X and y have to be shuffled in the same way."
        raise Mistake("pairs_broken", "The labels do not belong to their rows.", hint)
    return list(is_row.argmax(axis=1))


def _expect_sizes(sizes: list[int], rows: int, batch_size: int) -> None:
    wanted = [batch_size] * (rows // batch_size)
    sentence = "With {rows} rows and batch_size {batch_size}, the batch sizes are {got}. Expected: {wanted}."
    found = text(sentence, rows=rows, batch_size=batch_size, got=sizes, wanted=wanted)
    if sizes == wanted:
        return
    if sizes == wanted[:-1]:
        raise Mistake("last_batch_lost", found, "The last full batch is lost. Check where your range ends.")
    if sizes == [*wanted, rows % batch_size]:
        raise Mistake("short_batch_kept", found, "A last batch that is short has to be dropped.")
    raise Mistake("wrong_batch_size", found, "Check the start, the end and the step of your range.")
