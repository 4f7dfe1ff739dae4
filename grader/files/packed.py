"""The rows of a long table, in no more memory than its file. A string for each cell would take ten times that."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

Row = tuple[str, ...]
BLOCK_ROWS = 10_000


class _Block(NamedTuple):
    """Rows of one width. A NUL, which no text file has, stands between their cells."""

    cells: str
    width: int


class PackedRows(Sequence[Row]):
    """Quick to go through, by row or by column, and slow to index.

    >>> rows = PackedRows()
    >>> rows.extend([("a", "b"), ("c",)])
    >>> list(rows), list(Column(rows, 1))
    ([('a', 'b'), ('c',)], ['b', ''])
    """

    def __init__(self) -> None:
        self.blocks: list[_Block] = []
        self._count = 0

    def extend(self, rows: Iterable[Sequence[str]]) -> None:
        for width, alike in itertools.groupby(rows, len):
            while block := list(map("\0".join, itertools.islice(alike, BLOCK_ROWS))):
                self.blocks.append(_Block("\0".join(block), width))
                self._count += len(block)

    def add_plain_lines(self, lines: str, delimiter: str) -> bool:
        """Takes them only if splitting gives what a CSV reader would: full rows of one width, and no quotes."""
        lines = "\n" + (lines.replace("\r\n", "\n") if "\r" in lines else lines).removesuffix("\n")
        if delimiter == " " or '"' in lines or "\r" in lines or (" " in lines and f"{delimiter} " in lines):
            return False
        marks = lines.encode().translate(None, bytes(set(range(256)) - {ord("\n"), ord(delimiter)}))
        count = marks.count(b"\n")
        width = len(marks) // count
        may_be_blank = re.search(rf"\n(?![^\s{re.escape(delimiter)}])", lines)
        if may_be_blank or marks != (b"\n" + delimiter.encode() * (width - 1)) * count:
            return False
        self.blocks.append(_Block(lines[1:].replace(delimiter, "\0").replace("\n", "\0"), width))
        self._count += count
        return True

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        for cells, width in self.blocks:
            yield from zip(*[iter(cells.split("\0"))] * width, strict=True)

    def __getitem__(self, at: Any) -> Any:
        return list(self)[at]


class Column(Sequence[str]):
    """One column of packed rows, unpacked a block at a time. A row that is too short has "" in it."""

    def __init__(self, rows: PackedRows, position: int) -> None:
        self._rows, self._position = rows, position

    def blocks(self) -> Iterator[list[str]]:
        block: list[str] = []
        for cells, width in self._rows.blocks:
            if self._position < width:
                block += cells.split("\0")[self._position :: width]
            else:
                block += [""] * ((cells.count("\0") + 1) // width)
            if len(block) >= BLOCK_ROWS:
                yield block
                block = []
        if block:
            yield block

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(self.blocks())

    def __getitem__(self, at: Any) -> Any:
        return list(self)[at]

    def may_hold(self, mark: str) -> bool:
        return any(mark in block.cells for block in self._rows.blocks)


def may_hold(cells: Sequence[str], mark: str) -> bool:
    """False only if no cell has `mark` in it. It saves unpacking a long column to look."""
    return not isinstance(cells, Column) or cells.may_hold(mark)
