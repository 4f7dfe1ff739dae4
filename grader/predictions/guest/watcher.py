"""Watch the calls that a notebook makes to its libraries. What is seen gives advice, never points."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from grader.predictions.guest import rows
from grader.predictions.guest.ml_mistakes import MlMistakes
from grader.sandbox.guest.patches import when_imported
from grader.sandbox.guest.paths import CourseFiles

# The result has the rows of the object or of the first argument, in the same order.
KEEP_ROWS = {
    *("array", "asarray", "to_numpy", "toarray", "astype", "copy", "reshape", "ravel", "flatten", "round"),
    *("DataFrame", "Series", "get_dummies", "nan_to_num", "to_pandas", "log1p", "clip", "delete"),
}
JOIN_ROWS = {"hstack", "vstack", "concatenate", "column_stack"}
FITS = {"fit", "fit_transform"}
PREDICTS = {"predict", "predict_proba", "decision_function"}
ACCURACIES = {"accuracy_score", "balanced_accuracy_score", "classification_report"}
CROSS_VALIDATIONS = {"cross_val_score", "cross_validate", "cross_val_predict"}
OTHER_MEASURES = {"f1_score", "roc_auc_score"}
WATCHED = KEEP_ROWS | JOIN_ROWS | FITS | PREDICTS | ACCURACIES | CROSS_VALIDATIONS | OTHER_MEASURES
WATCHED |= {"transform", "score", "read_csv", "train_test_split"}
# The names under which the first two arguments of a watched call may be passed, in their order.
DATA_KEYWORDS = ("estimator", "X", "data", "y_true", "y", "y_pred")
MAX_EVENTS = 40
MAX_FEATURE_ROWS = 10_000


class _Instrumenter(ast.NodeTransformer):
    """Rewrites `model.fit(x)` as `__watch__(model, "fit")(x)`, and `table.values` likewise."""

    def __init__(self) -> None:
        self._aliases: dict[str, str] = {}

    def visit_alias(self, node: ast.alias) -> ast.alias:
        self._aliases[node.asname or node.name] = node.name
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        called = node.func
        if isinstance(called, ast.Attribute) and called.attr in WATCHED:
            node.func = _call("__watch__", called.value, ast.Constant(called.attr))
        elif isinstance(called, ast.Name) and self._aliases.get(called.id) in WATCHED:
            name = ast.Constant(self._aliases[called.id])
            node.func = _call("__watch__", called, name, ast.Constant(False))
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if node.attr == "values" and isinstance(node.ctx, ast.Load):
            return _call("__values__", node.value)
        return node

    def visit_match_case(self, node: Any) -> ast.AST:
        """Rewrite only the body. A pattern such as `case Kind.values:` must stay as it is."""
        node.body = [self.visit(statement) for statement in node.body]
        return node  # type: ignore[no-any-return]


def _call(function: str, first: ast.expr, *others: ast.expr) -> ast.Call:
    return ast.fix_missing_locations(
        ast.copy_location(ast.Call(ast.Name(function, ast.Load()), [first, *others], []), first)
    )


class Watcher:
    """Rewrites the notebook's code so that its library calls are seen, and tells `MlMistakes` of them."""

    def __init__(self, watch: dict[str, Any], course_files: CourseFiles) -> None:
        self._course_files = course_files
        self._tables: dict[str, tuple[int, int]] = watch["tables"]
        self._features: list[str] = watch["features"]
        self._reported_columns: set[tuple[str, int]] = set()
        first_test_id, test_rows = watch["test"]
        self._mistakes = MlMistakes(first_test_id, test_rows, watch["label"])
        self._instrumenter = _Instrumenter()
        vars(builtins).update(__watch__=self._watch, __values__=_values)
        when_imported("pandas", rows.follow_pandas)
        when_imported("pandas", self._watch_columns)
        when_imported("pandas", self._mistakes.leaks.follow_pandas)

    def instrument(self, tree: ast.Module) -> ast.Module:
        # A very long chain of operators is deeper than the visitor can go, and is then only partly watched.
        with contextlib.suppress(RecursionError):
            self._instrumenter.visit(tree)
        return tree

    def take_events(self, namespace: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the events since the last call, with any new feature columns in the notebook's tables."""
        for value in list(namespace.values()):
            if rows.is_pandas(value) and value.ndim == 2:
                self._report_features(value, self._features, (0, 0))
        events = self._mistakes.events
        with_values = [event for event in events if "values" in event]
        others = {repr(event): event for event in events if "values" not in event}
        events.clear()
        return [*list(others.values())[:MAX_EVENTS], *with_values[-MAX_EVENTS:]]

    def _watch_columns(self, pandas: Any) -> None:
        """Report features as they are assigned, since one may be built, used and dropped inside a function."""

        def assigned(frame: Any, key: Any, _value: Any) -> None:
            if isinstance(key, str) and key in self._features:
                self._report_features(frame, [key], None)

        rows.after_call(pandas.DataFrame, "__setitem__", assigned)

    def _report_features(self, frame: Any, names: list[str], place: rows.CellAndLine | None) -> None:
        for name in names:
            with contextlib.suppress(Exception):
                if name not in frame.columns:
                    continue
                values = frame[name].to_numpy()
                content = (name, hash(values.tobytes()))
                if content not in self._reported_columns and len(values) <= MAX_FEATURE_ROWS:
                    self._reported_columns.add(content)
                    origin = rows.origin_of(frame)
                    details = {"name": name, "values": values.copy(), "rows": origin and origin.ids}
                    self._mistakes.report("feature", place or rows.current_place(), **details)

    def _watch(self, owner: Any, name: str, is_attribute: bool = True) -> Any:
        """Wrap the method `name` of `owner`, or `owner` itself where it is a function that was imported by name."""
        function = getattr(owner, name) if is_attribute else owner

        def watched(*args: Any, **kwargs: Any) -> Any:
            if name == "train_test_split" and args and _is_from_sklearn(function):
                return self._split(function, args, kwargs)
            by_keyword = [kwargs[key] for key in DATA_KEYWORDS if key in kwargs]
            first, second = [*args, *by_keyword, None, None][:2]
            if name in PREDICTS:
                with rows.quietly():
                    self._mistakes.predicting(owner, first)
            result = function(*args, **kwargs)
            with rows.quietly():
                self._observe(name, owner, first, second, result)
            return result

        return watched

    def _observe(self, name: str, owner: Any, first: Any, second: Any, result: Any) -> None:
        """Act on a call that has returned. `first` and `second` are its first two arguments."""
        mistakes = self._mistakes
        if name in FITS:
            mistakes.fitted(owner, first, second)
        if name in ("transform", "fit_transform") and hasattr(owner, "fit"):
            mistakes.transformed(owner, first, result)
        elif name == "predict":
            mistakes.predicted(owner, first, result)
        elif name == "score":
            mistakes.scored(owner, first)
        elif name in ACCURACIES:
            origins = [rows.origin_of(second), rows.origin_of(first)]
            mistakes.measured(next((o for o in origins if o and o.model_rows is not None), None))
        elif name in CROSS_VALIDATIONS:
            mistakes.cross_validated(first, second)
        elif name in OTHER_MEASURES:
            mistakes.report("measured_fairly")
        elif name == "read_csv":
            course_file = self._course_files.linked(os.fspath(first))
            if course_file and course_file.name in self._tables:
                start, count = self._tables[course_file.name]
                rows.mark(result, rows.Origin(np.arange(start, start + count)))
                mistakes.leaks.read(result, start)
        elif name in JOIN_ROWS:
            rows.mark(result, rows.combined(result, first))
        elif name in KEEP_ROWS and rows.origin_of(result) is None:
            origin = rows.origin_of(owner) or rows.origin_of(first)
            if origin and name == "DataFrame":
                # The columns may have new names, so each step counts for all of them.
                origin = replace(origin, steps=dict.fromkeys(origin.steps))
            rows.mark(result, origin)

    def _split(self, split: Callable[..., Any], arrays: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Call train_test_split with row numbers as one more array, to see where each row goes.

        That draws no more random numbers, so the split is the same.
        """
        count = rows.length(arrays[0])
        if count is None or any(rows.length(array) != count for array in arrays):
            return split(*arrays, **options)
        *parts, training, validation = split(*arrays, np.arange(count), **options)
        with rows.quietly():
            origins = [rows.origin_of(array) for array in arrays]
            self._mistakes.split(origins, validation)
            for number, part in enumerate(parts):
                if origin := origins[number // 2]:
                    rows.mark(part, replace(origin, ids=origin.ids[validation if number % 2 else training]))
        return parts


def _is_from_sklearn(function: Any) -> bool:
    return getattr(function, "__module__", "").startswith("sklearn")


def _values(owner: Any) -> Any:
    """Return `owner.values`, marked with the origin of its table."""
    values = owner.values
    if rows.is_pandas(owner):
        with rows.quietly():
            rows.mark(values, rows.origin_of(owner))
    return values
