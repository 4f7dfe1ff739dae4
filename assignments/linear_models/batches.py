"""Judge a batch generator. Every label is different, so each row can be followed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import Generator

from grader import Crash, Mistake, Student, Value, as_array, as_items, text

from .losses import Array

# Rows, features and batch size. The first is long enough that no shuffle leaves it in order by chance.
SIZES = ((43, 2, 10), (12, 3, 4), (9, 1, 2), (5, 2, 5), (4, 2, 7), (4, 3, 1))
MOST_ROWS = 1000


def working_batches(X: Any, y: Any, batch_size: int) -> Iterator[tuple[Array, Array]]:
    if len(X) > MOST_ROWS:
        raise ValueError("generate_batches was given more rows than there are")
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=getattr(y, "dtype", float))
    return ((X[rows], y[rows]) for rows in template_order(len(X), batch_size))


@lru_cache(maxsize=16)
def template_order(rows: int, batch_size: int) -> Array:
    return np.random.RandomState(42).permutation(rows)[: rows - rows % batch_size].reshape(-1, batch_size)


def judge_batches(student: Student, rng: Generator) -> None:
    for rows, features, batch_size in SIZES:
        X = rng.choice(1000, (rows, features), replace=False) / 10
        y = 1000 + rng.choice(1000, rows, replace=False)
        try:
            batches = as_items(student.generate_batches(X, y, batch_size=batch_size))
        except Crash as crash:
            if crash.id == "over_value_mb":
                raise crash.named(
                    "endless_batches", "The batches never end. One call makes one pass over the data."
                ) from None
            if crash.kind and batch_size >= rows:
                raise crash.named(
                    "crash_on_large_batch", "It happens when batch_size is at least the number of rows."
                ) from None
            raise
        order = [_row_numbers(batch, X, y) for batch in batches[: rows + 1]]
        _expect_sizes([len(batch) for batch in order], rows, batch_size)
        used = [row for batch in order for row in batch]
        if len(set(used)) < len(used):
            raise Mistake(
                "rows_repeated", "A row appears more than once.", "Cut one permutation into pieces."
            )
        if rows > 40 and all(max(batch) - min(batch) < batch_size for batch in order):
            raise Mistake(
                "not_shuffled", "The rows are not shuffled.", "Is the permutation used to pick the rows?"
            )


def _row_numbers(batch: Value, X: Array, y: Array) -> list[int]:
    X_batch, y_batch = as_items(batch, 2)
    if as_array(X_batch).ndim == 1 and as_array(X_batch).size:
        hint = "Index whole rows. np.append and ravel lose the second axis."
        raise Mistake("x_flattened", "X_batch has one dimension: its rows have run together.", hint)
    features = as_array(X_batch, (None, X.shape[1])) if as_array(X_batch).size else X[:0]
    labels = as_array(y_batch, (len(features),))
    if len(features) > len(X):
        raise Mistake("wrong_batch_size", "A batch has more rows than the data.")
    is_row = np.isclose(features[:, None], X[None], atol=0.01).all(axis=2)
    if not is_row.any(axis=1).all():
        raise Mistake(
            "rows_changed",
            "X_batch holds rows that are not in X.",
            "Shuffle whole rows, and keep their values.",
        )
    numbers: list[int] = is_row.argmax(axis=1).tolist()
    if not np.array_equal(y[numbers], labels):
        raise Mistake(
            "pairs_broken",
            "The labels do not belong to their rows.",
            "X and y have to be shuffled in the same way.",
        )
    return numbers


def _expect_sizes(sizes: list[int], rows: int, batch_size: int) -> None:
    wanted = [batch_size] * (rows // batch_size)
    if sizes == wanted:
        return
    found = text(
        "With {rows} rows and batch_size {batch_size}, the batch sizes are {got}. Expected: {wanted}.",
        rows=rows,
        batch_size=batch_size,
        got=sizes,
        wanted=wanted,
    )
    if sizes == wanted[:-1]:
        raise Mistake("last_batch_lost", found, "The last full batch is lost. Check where your range ends.")
    if sizes == [*wanted, rows % batch_size]:
        raise Mistake("short_batch_kept", found, "A last batch that is short has to be dropped.")
    raise Mistake("wrong_batch_size", found, "Check the start, the end and the step of your range.")
