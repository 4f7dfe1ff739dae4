"""Track which rows of the course's files a table or an array was made from, and which fitted steps shaped it.

Rows are followed by origin, because equal values do not mean the same row. Where the trail is lost the
answer is None, and nothing is concluded.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
CellAndLine = tuple[int, int]
T = TypeVar("T")
# Fewer rows than this are an illustration, not the homework's method.
ENOUGH_ROWS = 30


@dataclass(eq=False)
class FittedStep:
    """One fit of a scaler or an encoder."""

    kind: str
    name: str
    fitted_on: Ids
    place: CellAndLine


@dataclass(frozen=True)
class Origin:
    """Where the rows of a table or an array came from."""

    # The number of each row, counted through the training file and then the test file.
    ids: Ids
    # Each step with the columns that hold its output, or None for all of them.
    steps: dict[FittedStep, frozenset[Any] | None] = field(default_factory=dict)
    # The pandas index that `ids` lines up with.
    index: Any = None
    # For predictions, the rows that their model was fitted on.
    model_rows: Ids | None = None


class ByIdentity(Generic[T]):
    """Facts about objects, kept only as long as the objects live."""

    def __init__(self) -> None:
        self._facts: dict[int, tuple[Any, T]] = {}

    def get(self, thing: object) -> T | None:
        entry = self._facts.get(id(thing))
        return entry[1] if entry else None

    def set(self, thing: object, fact: T) -> None:
        with contextlib.suppress(TypeError):
            key = id(thing)
            self._facts[key] = (weakref.ref(thing, lambda _: self._facts.pop(key, None)), fact)


_arrays = ByIdentity[Origin]()


def current_place() -> CellAndLine:
    """Return the line of the notebook that is running."""
    frame: Any = sys._getframe()
    while not frame.f_code.co_filename.startswith("<cell "):
        frame = frame.f_back
    return int(frame.f_code.co_filename[6:-1]), frame.f_lineno


def is_pandas(thing: object) -> bool:
    return "pandas" in sys.modules and isinstance(thing, sys.modules["pandas"].core.generic.NDFrame)


def length(thing: Any) -> int | None:
    shape = getattr(thing, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


def origin_of(thing: Any) -> Origin | None:
    """Return the origin that `thing` was marked with or inherited, for the rows and columns that it has left."""
    if not is_pandas(thing):
        origin = _arrays.get(thing) or (_arrays.get(thing.base) if isinstance(thing, np.ndarray) else None)
        return origin if origin and len(origin.ids) == length(thing) else None
    origin = _aligned(vars(thing).get("_grader_origin"), thing.index)
    if origin is None:
        return None
    present = set(thing.columns) if thing.ndim == 2 else {thing.name}
    return replace(
        origin, steps={s: held for s, held in origin.steps.items() if held is None or held & present}
    )


def _aligned(origin: Origin | None, index: Any) -> Origin | None:
    """Line an origin up with `index`, whose rows may have been picked or reordered since."""
    if origin is None or origin.index is index or origin.index.equals(index):
        return origin
    if not origin.index.is_unique or index.nlevels > 1:
        return None
    positions = origin.index.get_indexer(index)
    return None if (positions < 0).any() else replace(origin, ids=origin.ids[positions], index=index)


def mark(thing: Any, origin: Origin | None) -> None:
    """Record the origin of a table or an array, if it has the same number of rows."""
    fits = origin is not None and length(thing) == len(origin.ids)
    if is_pandas(thing):
        vars(thing)["_grader_origin"] = replace(origin, index=thing.index) if origin and fits else None
    elif origin and fits:
        _arrays.set(thing, replace(origin, steps=dict.fromkeys(origin.steps), index=None))


def combined(result: Any, parts: Iterable[Any]) -> Origin | None:
    """Return the origin of `result`, which is made of `parts` side by side or one below another."""
    origins = [origin_of(part) for part in parts]
    known = [origin for origin in origins if origin]
    steps = _all_steps(known)
    beside = [origin for origin in known if len(origin.ids) == length(result)]
    if beside:
        return replace(beside[0], steps=steps)
    if known and len(known) == len(origins):
        return Origin(np.concatenate([origin.ids for origin in known]), steps)
    return None


def _all_steps(origins: list[Origin]) -> dict[FittedStep, frozenset[Any] | None]:
    return {step: held for origin in origins for step, held in origin.steps.items()}


def follow_pandas(pandas: Any) -> None:
    """Hook the few places that every new frame, new index and new column passes through."""
    frame = pandas.core.generic.NDFrame
    finalize, set_axis = frame.__finalize__, frame._set_axis

    @functools.wraps(finalize)
    def inherit(self: Any, other: Any, method: str | None = None, **kwargs: Any) -> Any:
        with contextlib.suppress(Exception):
            _inherit(self, other, method)
        return finalize(self, other, method, **kwargs)

    @functools.wraps(set_axis)
    def relabel(self: Any, axis: int, labels: Any) -> None:
        origin = None
        if vars(self).get("_grader_origin"):
            with quietly():
                origin = origin_of(self)
        set_axis(self, axis, labels)
        mark(self, origin)

    def assigned(self: Any, key: Any, value: Any) -> None:
        if vars(self).get("_grader_origin"):
            _assigned(self, key, value)

    def assigned_by_loc(indexer: Any, key: Any, value: Any) -> None:
        if isinstance(key, tuple) and length(value):
            _assigned(indexer.obj, key[-1], value)

    frame.__finalize__, frame._set_axis = inherit, relabel
    after_call(pandas.DataFrame, "__setitem__", assigned)
    after_call(pandas.core.indexing._LocIndexer, "__setitem__", assigned_by_loc)
    for owner, name in ((frame, "take"), (frame, "_slice"), (pandas.Series, "_slice")):
        setattr(owner, name, _picking_rows(getattr(owner, name)))


def after_call(owner: Any, name: str, observe: Callable[..., None]) -> None:
    """Patch a method, so that `observe(object, *arguments)` runs after each call of it."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def observed(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = method(self, *args, **kwargs)
        with quietly():
            observe(self, *args)
        return result

    setattr(owner, name, observed)


def _picking_rows(pick: Any) -> Any:
    """Wrap a method that picks rows by position, so that its result is marked with their origin.

    Index labels that repeat, as after joining training and test rows, do not tell which rows were picked.
    """

    @functools.wraps(pick)
    def picking(self: Any, *args: Any, **kwargs: Any) -> Any:
        picked = pick(self, *args, **kwargs)
        with quietly():
            axis = args[1] if len(args) > 1 else kwargs.get("axis", 0)
            if axis in (0, "index") and not self.index.is_unique and (origin := origin_of(self)):
                mark(picked, replace(origin, ids=origin.ids[args[0]]))
        return picked

    return picking


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Swallow errors and numpy's warnings, as watching must never change what the notebook does."""
    with contextlib.suppress(Exception), np.errstate(all="ignore"):
        yield


def _inherit(new: Any, source: Any, method: str | None) -> None:
    """Pass the origin of `source` on to the table that a pandas method made from it."""
    if method == "concat":
        mark(new, combined(new, source.objs))
        if len(new) < sum(map(len, source.objs)) and not vars(new)["_grader_origin"]:
            # Side by side with labels that differ. Dropping the rows that this adds brings the trail back.
            known = list(filter(None, map(origin_of, source.objs)))
            vars(new)["_grader_origin"] = replace(known[0], steps=_all_steps(known))
    elif method == "merge":
        mark(new, combined(new, [source.left, source.right]) if source.how in ("left", "inner") else None)
    elif method not in ("groupby", "transpose") and (origin := vars(source).get("_grader_origin")):
        if method in ("sort_values", "sort_index") and type(new.index).__name__ == "RangeIndex":
            # The labels may have been dropped, and would then point at other rows.
            origin = origin if new.index.equals(source.index) else None
        vars(new)["_grader_origin"] = origin


def _assigned(frame: Any, key: Any, value: Any) -> None:
    """Record that the columns `key` hold the output of the steps that shaped `value`."""
    origin, added = origin_of(frame), origin_of(value)
    if origin is None:
        return
    columns = frozenset([key] if isinstance(key, (str, int)) else key)
    steps = dict(origin.steps)
    for step in added.steps if added else ():
        held = steps.get(step, frozenset())
        steps[step] = None if held is None else held | columns
    mark(frame, replace(origin, steps=steps))
