"""The values of Python's standard library."""

from __future__ import annotations

import base64
import collections
import datetime
import zoneinfo
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

from grader.sandbox.guest.codec.parts import Parts

DEFAULT_FACTORIES = {kind.__name__: kind for kind in (int, float, str, list, dict, set)}
# These bound the work that a forged value can cause: each of the three takes quadratic time to build.
MOST_FRACTION_BITS, MOST_EQUAL_HASHES, MOST_FIELDS = 100_000, 1000, 1000


def split(value: Any) -> Any:
    """Return the value as Parts or as its plain base type, or None if it is not of the standard library."""
    for kind, splitter in SPLITTERS:
        if isinstance(value, kind):
            return splitter(value)
    return None


def _split_tuple(value: Any) -> Parts:
    if hasattr(value, "_fields"):
        return Parts("named_tuple", type(value).__name__, list(value._fields), list(value))
    return Parts("tuple", *value)


def _split_dict(value: Any) -> Parts:
    keys, values = list(value), list(value.values())
    if isinstance(value, collections.Counter):
        return Parts("counter", keys, values)
    if isinstance(value, collections.OrderedDict):
        return Parts("ordered_dict", keys, values)
    if isinstance(value, collections.defaultdict):
        return Parts("default_dict", keys, values, getattr(value.default_factory, "__name__", ""))
    return Parts("dict", keys, values)


def _split_int(value: int) -> Any:
    """Send a long integer in hexadecimal, because Python refuses to read very long decimal numbers."""
    return int.__int__(value) if -(2**63) <= value < 2**63 else Parts("int", hex(value))


def _split_datetime(value: datetime.datetime) -> Parts:
    return Parts("datetime", value.isoformat(), getattr(value.tzinfo, "key", None), value.fold)


def _text_of(content: bytes) -> str:
    return base64.b64encode(content).decode()


# A subclass stands before its base.
SPLITTERS: Sequence[tuple[type, Callable[[Any], Any]]] = (
    (tuple, _split_tuple),
    (dict, _split_dict),
    (list, list),
    (int, _split_int),
    (float, float.__float__),
    (str, str.__str__),
    (set, lambda value: Parts("set", *value)),
    (frozenset, lambda value: Parts("frozenset", *value)),
    (collections.deque, lambda value: Parts("deque", list(value), value.maxlen)),
    (complex, lambda value: Parts("complex", value.real, value.imag)),
    (bytes, lambda value: Parts("bytes", _text_of(value))),
    (bytearray, lambda value: Parts("bytearray", _text_of(value))),
    (range, lambda value: Parts("range", value.start, value.stop, value.step)),
    (slice, lambda value: Parts("slice", value.start, value.stop, value.step)),
    (type(...), lambda value: Parts("ellipsis")),
    (Decimal, lambda value: Parts("decimal", str(value))),
    (Fraction, lambda value: Parts("fraction", value.numerator, value.denominator)),
    (datetime.datetime, _split_datetime),
    (datetime.date, lambda value: Parts("date", value.isoformat())),
    (datetime.time, lambda value: Parts("time", value.isoformat())),
    (datetime.timedelta, lambda value: Parts("timedelta", value.days, value.seconds, value.microseconds)),
    (PurePath, lambda value: Parts("path", str(value))),
    (SimpleNamespace, lambda value: Parts("namespace", vars(value))),
)


def _as_keys(keys: Sequence[Any]) -> Sequence[Any]:
    """Return `keys`, unless so many have one hash that a dict or a set of them would take long to build."""
    if (
        len(keys) > MOST_EQUAL_HASHES
        and max(collections.Counter(map(hash, keys)).values()) > MOST_EQUAL_HASHES
    ):
        raise ValueError("the keys collide")
    return keys


def _dict(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(_as_keys(keys), values))


@lru_cache(maxsize=64)
def _named_tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    if len(fields) > MOST_FIELDS:
        raise ValueError("too many fields")
    return collections.namedtuple(name if name.isidentifier() else "Row", fields, rename=True)


def _fraction(numerator: int, denominator: int) -> Fraction:
    if max(numerator.bit_length(), denominator.bit_length()) > MOST_FRACTION_BITS:
        raise ValueError("too many digits")
    return Fraction(numerator, denominator)


def _datetime(spelled: str, zone: str | None, fold: int) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(spelled).replace(fold=fold)
    return moment.replace(tzinfo=zoneinfo.ZoneInfo(zone)) if zone else moment


BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "named_tuple": lambda name, fields, items: _named_tuple_class(name, tuple(fields))(*list.copy(items)),
    "dict": _dict,
    "counter": lambda keys, values: collections.Counter(_dict(keys, values)),
    "ordered_dict": lambda keys, values: collections.OrderedDict(_dict(keys, values)),
    "default_dict": lambda keys, values, factory: collections.defaultdict(
        DEFAULT_FACTORIES.get(factory), _dict(keys, values)
    ),
    "int": lambda spelled: int(spelled, 16),
    "set": lambda *items: set(_as_keys(items)),
    "frozenset": lambda *items: frozenset(_as_keys(items)),
    "deque": collections.deque,
    "complex": complex,
    "bytes": base64.b64decode,
    "bytearray": lambda text: bytearray(base64.b64decode(text)),
    "range": range,
    "slice": slice,
    "ellipsis": lambda: ...,
    "decimal": Decimal,
    "fraction": _fraction,
    "datetime": _datetime,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": datetime.timedelta,
    "path": Path,
    "namespace": lambda attributes: SimpleNamespace(**attributes),
}
