"""The values of pandas, with their labels and dtypes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from grader.sandbox.guest.codec.arrays import only_array
from grader.sandbox.guest.codec.parts import Parts

# A range costs its sender nothing, however long it claims to be.
LONGEST_RANGE_INDEX = 10**5


def split(value: Any) -> Parts | None:
    """Return the value as Parts, or None if it is not of pandas."""
    pd = sys.modules.get("pandas")
    if pd is None or not hasattr(pd, "api"):
        return None
    if isinstance(value, pd.DataFrame):
        return Parts("frame", [_values(column) for _, column in value.items()], value.index, value.columns)
    if isinstance(value, pd.Series):
        return Parts("series", _values(value), value.index, value.name)
    if isinstance(value, pd.MultiIndex):
        return Parts("coded_index", list(value.levels), list(value.codes), list(value.names))
    if isinstance(value, pd.RangeIndex) and len(value) <= LONGEST_RANGE_INDEX:
        return Parts("range_index", value.start, value.stop, value.step, value.name)
    if isinstance(value, pd.Index):
        frequency = value.freqstr if isinstance(value, (pd.DatetimeIndex, pd.TimedeltaIndex)) else None
        return Parts("index", _values(value), value.name, frequency)
    if isinstance(value, pd.Categorical):
        return Parts("categorical", value.codes, value.categories, bool(value.ordered))
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return Parts("extension_array", list(value), str(value.dtype))
    if isinstance(value, pd.api.extensions.ExtensionDtype):
        return Parts("extension_dtype", pd.array([], value))
    return _split_scalar(pd, value)


def _split_scalar(pd: Any, value: Any) -> Parts | None:
    if value is pd.NA or value is pd.NaT:
        return Parts("missing", value is pd.NaT)
    if isinstance(value, pd.Timestamp):
        return Parts("timestamp", value.to_datetime64(), value.tz and str(value.tz))
    if isinstance(value, pd.Timedelta):
        return Parts("duration", value.to_timedelta64())
    if isinstance(value, pd.Period):
        return Parts("period", value.ordinal, value.freqstr)
    if isinstance(value, pd.Interval):
        return Parts("interval", value.left, value.right, value.closed)
    return None


def _values(column: Any) -> Any:
    return column.array if _pandas().api.types.is_extension_array_dtype(column.dtype) else column.to_numpy()


def _pandas() -> Any:
    return import_module("pandas")


def _only_values(part: Any) -> Any:
    pd = _pandas()
    return part if isinstance(part, (pd.Index, pd.api.extensions.ExtensionArray)) else only_array(part)


def _series(values: Any, index: Any, name: Any) -> Any:
    return _pandas().Series(_only_values(values), _only_values(index), values.dtype, name)


def _frame(columns: list[Any], index: Any, labels: Any) -> Any:
    pd = _pandas()
    rows = pd.RangeIndex(len(_only_values(index)))
    by_number = {number: _series(values, rows, None) for number, values in enumerate(columns)}
    frame = pd.DataFrame(by_number, rows)
    frame.index, frame.columns = index, _only_values(labels)
    return frame


def _index(values: Any, name: Any, frequency: str | None) -> Any:
    index = _pandas().Index(_only_values(values), dtype=values.dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=frequency) if frequency else index


def _range_index(start: int, stop: int, step: int, name: Any) -> Any:
    if len(range(start, stop, step)) > LONGEST_RANGE_INDEX:
        raise ValueError("too long for its size")
    return _pandas().RangeIndex(start, stop, step, name=name)


def _extension_array(items: list[Any], dtype: str) -> Any:
    pd = _pandas()
    # Another version of pandas may have dtypes that this one lacks.
    is_known = pd.api.types.is_extension_array_dtype(dtype)
    return pd.array(list.copy(items), dtype=dtype if is_known else object)


def _timestamp(utc: Any, zone: str | None) -> Any:
    moment = _pandas().Timestamp(utc)
    if zone and zone.startswith("dateutil/"):
        raise ValueError("that would name a file")
    return moment.tz_localize("UTC").tz_convert(zone) if zone else moment


BUILDERS: dict[str, Callable[..., Any]] = {
    "frame": _frame,
    "series": _series,
    "index": _index,
    "range_index": _range_index,
    # Recordings that were handed out may hold this older form.
    "multi_index": lambda levels: _pandas().MultiIndex.from_arrays([_only_values(each) for each in levels]),
    "coded_index": lambda levels, codes, names: _pandas().MultiIndex(
        [_only_values(each) for each in levels], [only_array(each) for each in codes], names=names
    ),
    "categorical": lambda codes, categories, ordered: _pandas().Categorical.from_codes(
        only_array(codes), _only_values(categories), ordered
    ),
    "extension_array": _extension_array,
    "extension_dtype": lambda array: _only_values(array).dtype,
    "missing": lambda is_time: _pandas().NaT if is_time else _pandas().NA,
    "timestamp": _timestamp,
    "duration": lambda length: _pandas().Timedelta(length),
    "period": lambda ordinal, frequency: _pandas().Period(ordinal=ordinal, freq=frequency),
    "interval": lambda left, right, closed: _pandas().Interval(left, right, closed),
}
