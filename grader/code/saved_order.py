"""Tell from a notebook's saved execution counts where its last run differed from a run from top to bottom.

Nearly every notebook has cells that were run again, so only a difference that reaches a given statement counts.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from grader.code.program import SourceFile
from grader.code.statements import Statement

# A name that is changed more often than this is ignored, to keep a generated notebook quick.
MOST_CHANGES = 200


@dataclass(frozen=True)
class OrderDifference:
    """`reader` got `name` from `saved` in the student's run, and gets it from `in_order`, if at all, in ours."""

    reader: Statement
    name: str
    saved: Statement
    in_order: Statement | None


class SavedOrder:
    """The order in which the student last ran a notebook's statements."""

    def __init__(self, source: SourceFile) -> None:
        statements = self._statements = source.statements
        self._index = source.index
        counts = {cell: cell.saved.get("execution_count") for cell in source.cells}
        ran = {cell: count for cell, count in counts.items() if type(count) is int}
        self._counts = list(ran.values())
        self._position = {statement: number for number, statement in enumerate(statements)}
        # Sorting by this gives the order of the student's run. A cell that was not run is absent.
        self._when = {each: (ran[each.cell], self._position[each]) for each in statements if each.cell in ran}

    def disorder_behind(self, ends: Collection[Statement]) -> OrderDifference | None:
        """Return the last difference among `ends` and the statements that they depend on."""
        # A count that repeats is from an earlier session, and then none can be trusted.
        if len(set(self._counts)) < len(self._counts) or self._counts == sorted(self._counts):
            return None
        wanted: set[str] = set()
        for statement in reversed(self._statements):
            if statement in ends or wanted & statement.changed_names:
                names = statement.names
                wanted = (wanted - names.replaces) | names.reads
                # A loop's own variable, or a table that only gets a new column, does not count as read.
                only_written = statement.changed_names - names.replaces
                for name in sorted(names.reads_now - only_written) if statement in self._when else ():
                    if found := self._difference(statement, name):
                        return found
        return None

    @cached_property
    def _changers(self) -> Mapping[str, list[int]]:
        return self._index.positions(lambda each: each.changed_names)

    def _difference(self, reader: Statement, name: str) -> OrderDifference | None:
        """Return how the value of `name` that `reader` gets differs between the two runs, if it surely does."""
        when, position = self._when, self._position
        changers = [self._statements[each] for each in self._changers.get(name, ())]
        if len(changers) > MOST_CHANGES:
            return None
        above = [each for each in changers if position[each] < position[reader]]
        saved = max(
            (each for each in changers if each in when and when[each] < when[reader]),
            key=when.__getitem__,
            default=None,
        )
        if saved is None:
            return None
        if not above:
            return OrderDifference(reader, name, saved, None)
        in_order = above[-1]
        if in_order.code == saved.code or name in saved.names.imports:
            return None
        # Two changes in place, such as two new columns, mostly give the same in either order.
        since = [each for each in above if position[each] >= position[saved]]
        if since and not any(name in each.names.replaces for each in since):
            return None
        if self._may_have_run(in_order, saved, reader):
            return None
        return OrderDifference(reader, name, saved, in_order)

    def _may_have_run(self, statement: Statement, after: Statement, before: Statement) -> bool:
        """Return whether the student may have run `statement` between the other two.

        Only a cell's latest run is saved. An earlier one leaves a gap in the counts.
        """
        first, last = self._when[after], self._when[before]
        if statement in self._when and self._when[statement] < first:
            return False
        return sum(first[0] < count < last[0] for count in self._counts) < last[0] - first[0] - 1
