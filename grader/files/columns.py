"""The few operations on whole columns that judging a long table needs.

A short column is a list. A long one of numbers is held by numpy, which is imported only then.
"""

import itertools
import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from grader.files import packed
from grader.files.tables import Scalar, cell_value

T = TypeVar("T")
# Among cells in lower-case ASCII with a NUL on either side, those that may stand for more than their text.
NOT_PLAIN_TEXT = re.compile(r"\0([-+.,e\d\s]++|true|false|\s[^\0]*+|[^\0]++(?<=\s))(?=\0)")
BARE_EXPONENT = re.compile(r"e\d")
LARGEST_EXACT_FLOAT = 2**53


class Numbers(Sequence[Any]):
    """Eight bytes for each number, where a list takes forty. Whole ones come out as `int`, as from `cell_value`.

    >>> import numpy as np
    >>> list(Numbers(np.array([1.0, 2.5])))
    [1, 2.5]
    """

    def __init__(self, array: Any) -> None:
        self.array = array if (array != array.round()).any() else array.astype("int64", copy=False)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, at: Any) -> Any:
        return _listed(self.array[at]) if isinstance(at, slice) else _listed(self.array[[at]])[0]

    def __iter__(self) -> Iterator[Any]:
        starts = range(0, len(self), packed.BLOCK_ROWS)
        return itertools.chain.from_iterable(self[start : start + packed.BLOCK_ROWS] for start in starts)

    def __contains__(self, value: object) -> bool:
        return not isinstance(value, str) and bool((self.array == value).any())

    def count(self, value: Any) -> int:
        return int((self.array == value).sum())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.array.astype(dtype or self.array.dtype)


def _listed(array: Any) -> Any:
    if array.dtype.kind == "f" and (is_whole := array == array.round()).any():
        array, whole = array.astype(object), array[is_whole].astype("int64")
        array[is_whole] = whole
    return array.tolist()


def values_of(cells: Sequence[str]) -> Sequence[Scalar]:
    """The `cell_value` of each.

    >>> values_of(["1", "Yes"])
    [1, 'yes']
    """
    if not isinstance(cells, packed.Column):
        return list(map(cell_value, cells))
    import numpy as np

    blocks = list(map(_values_of_block, cells.blocks()))
    if all(isinstance(block, np.ndarray) for block in blocks):
        return Numbers(np.concatenate(blocks))
    return list(itertools.chain.from_iterable(b if isinstance(b, list) else _listed(b) for b in blocks))


def _values_of_block(cells: list[str]) -> Any:
    """An array if all are plainly written numbers, and otherwise a list. Only odd cells are read one by one."""
    import numpy as np

    joined = "\0".join(cells)
    # Plainly written numbers are JSON too, which msgspec reads several times as fast as `float` does.
    as_json = joined.replace(",", ".").replace("\0", ",")
    with suppress(msgspec.DecodeError):
        numbers = np.array(msgspec.json.decode(f"[{as_json}]", type=list[float]))
        is_plain = len(numbers) == len(cells) and not BARE_EXPONENT.search(joined.lower())
        if is_plain and abs(numbers).max() < LARGEST_EXACT_FLOAT:
            return numbers
    # Where cells repeat, the cache lets them share one value.
    if not joined.isascii() or len(set(cells[:64])) < len(cells[:64]) / 2:
        return list(map(cell_value, cells))
    joined = joined.lower()
    odd = {cell: cell_value(cell) for cell in NOT_PLAIN_TEXT.findall(f"\0{joined}\0")}
    cells = joined.split("\0")
    return list(map(odd.get, cells, cells)) if odd else cells


def are_same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether two columns hold the same, however each is stored.

    >>> are_same([0, 1], range(2))
    True
    """
    return len(first) == len(second) and count_same(first, second) == len(first)


def count_same(first: Sequence[Any], second: Sequence[Any]) -> int:
    """In how many rows two columns of one length agree.

    >>> count_same([0, 1], [0, 2])
    1
    """
    if isinstance(first, Numbers) and isinstance(second, Numbers):
        return int((first.array == second.array).sum())
    return sum(map(operator.eq, first, second))


def distinct(values: Iterable[T]) -> set[T]:
    """Like `set`, and quick for a long column with few different numbers.

    >>> distinct([1, 1])
    {1}
    """
    return set(counts_of(values)) if isinstance(values, Numbers) else set(values)


def counts_of(values: Iterable[T]) -> dict[T, int]:
    """How often each value occurs.

    >>> counts_of("aba")["a"]
    2
    """
    if not isinstance(values, Numbers):
        return Counter(values)
    import numpy as np

    found, counts = np.unique(values.array, return_counts=True)
    return dict(zip(_listed(found), counts.tolist(), strict=True))


def has_repeats(values: Sequence[Scalar]) -> bool:
    """Whether any value occurs twice.

    >>> has_repeats([1, 2, 1])
    True
    """
    if not isinstance(values, Numbers):
        return len(set(values)) < len(values)
    import numpy as np

    return not np.diff(np.sort(values.array)).all()


def order_of(ids: Sequence[Scalar], wanted: Sequence[Scalar]) -> Sequence[int] | None:
    """Where each of `wanted`, which all differ, stands in `ids`. None unless `ids` holds just those, once each.

    >>> order_of([7, 8], [7, 8]), order_of([8, 7], [7, 8]), order_of([7, 7], [7, 8])
    (range(0, 2), [1, 0], None)
    """
    if len(ids) != len(wanted):
        return None
    if are_same(ids, wanted):
        return range(len(ids))
    if isinstance(ids, Numbers) and isinstance(wanted, Numbers):
        rows = ids.array.argsort()
        rows[wanted.array.argsort()] = rows.copy()
        return Numbers(rows) if (ids.array[rows] == wanted.array).all() else None
    try:
        return list(map(dict(zip(ids, itertools.count())).__getitem__, wanted))
    except KeyError:
        return None


def taken(values: Sequence[T], rows: Sequence[int]) -> Sequence[T]:
    """The values in those rows.

    >>> taken("abc", [2, 0])
    ['c', 'a']
    """
    if rows == range(len(values)):
        return values
    return Numbers(values.array[rows]) if isinstance(values, Numbers) else list(map(values.__getitem__, rows))


def selected(values: Sequence[T], is_wanted: Sequence[bool]) -> Sequence[T]:
    """The values of the rows that are wanted.

    >>> selected("abc", [True, False, True])
    ['a', 'c']
    """
    if isinstance(values, Numbers):
        return Numbers(values.array[is_wanted])
    return list(itertools.compress(values, is_wanted))


def as_array(values: Sequence[Scalar], meanings: Mapping[Scalar, Any]) -> Any:
    """What each value stands for.

    >>> as_array(["b", "a"], {"a": 0, "b": 1})
    array([1, 0])
    """
    import numpy as np

    if not isinstance(values, Numbers):
        return np.array(list(map(meanings.__getitem__, values)))
    found = np.unique(values.array)
    return as_array(_listed(found), meanings)[found.searchsorted(values.array)]


def counting(first: int, count: int) -> Sequence[int]:
    """The ids of `count` rows that are numbered from `first`.

    >>> list(counting(1, 2))
    [1, 2]
    """
    if count <= packed.BLOCK_ROWS or abs(first) > LARGEST_EXACT_FLOAT:
        return range(first, first + count)
    import numpy as np

    return Numbers(np.arange(first, first + count))
