"""Choose the statements that a definition needs, so that plots, downloads and training never run."""

import ast
import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from grader.code.index import FUTURE_IMPORT, NameIndex, reachable
from grader.code.names import ANY_NAME
from grader.code.statements import Statement

SHOWS = re.compile(r"\.(head|tail|info|describe|plot|hist|sample|value_counts|show|predict|score)\b")


@dataclass(frozen=True)
class Plan:
    """One definition, and the statements to run for it, itself included, in the notebook's order."""

    definition: Statement
    statements: tuple[Statement, ...]
    # The notebook's variables (not its functions or imports) that the definition reads when it is called.
    variables: dict[str, Statement]


class Planner:
    """Makes plans for the definitions in one file. It refers to a statement by its position in the file."""

    def __init__(self, index: NameIndex) -> None:
        self._statements = index.statements
        self._binders = index.binders
        self._changers = index.changers

    def plans(self, name: str, also: Sequence[str] = ()) -> list[Plan]:
        """Return a plan for each definition of `name` worth judging: the first and the last two that differ.

        Each plan also provides the names in `also`. A variable has no plan: its value is what it holds after
        everything has run.
        """
        defining = [i for i in self._binders.get(name, ()) if name in self._statements[i].names.defines]
        compiling = [index for index in defining if not self._statements[index].bad_syntax] or defining[-1:]
        chosen = _first_and_last_two(self._distinct(compiling))
        plans = [self._plan(name, index, also, index) for index in chosen]
        if chosen:
            # A helper that was mended further down counts too, as it does when the notebook runs.
            with_latest = self._plan(name, max(chosen), also, len(self._statements))
            if with_latest.statements != plans[-1].statements:
                plans.append(with_latest)
        return plans

    def _distinct(self, indexes: list[int]) -> list[int]:
        """Drop repeated definitions. Of equal ones the last is kept, except that the very first always stays.

        If all are equal, both the first and the last are kept.
        """
        if len(indexes) < 2:
            return indexes
        places: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for index in indexes:
            places[_shape(self._statements[index])].append(index)
        if len(places) == 1:
            return sorted({indexes[0], indexes[-1]})
        return sorted(same[0] if same[0] == indexes[0] else same[-1] for same in places.values())

    def _plan(self, name: str, index: int, also: Sequence[str], functions_until: int) -> Plan:
        """Plan the definition at `index`. Helper functions that are redefined above `functions_until` count."""
        patches = self._patches(name, index)
        called_at = max([index, *patches]) + 1
        asked: set[tuple[str, int]] = set()

        def providers(needed: str, before: int, *, deferred: bool) -> Iterator[int]:
            if (needed, before) not in asked and not (deferred and needed == name):
                asked.add((needed, before))
                yield from self._earlier(needed, before)
                if deferred:
                    yield from self._later(needed, before, functions_until, name)

        def needed_by(current: int) -> Iterator[int]:
            names = self._statements[current].names
            for needed in (*names.reads_now, *(f"{module}.py" for module in names.imports.values())):
                yield from providers(needed, current, deferred=False)
            for needed in names.reads_later:
                yield from providers(needed, called_at, deferred=True)

        starts = [index, *patches]
        for needed in (*also, ANY_NAME, FUTURE_IMPORT):
            starts += providers(needed, called_at, deferred=True)
        statements = tuple(self._statements[i] for i in sorted(reachable(starts, needed_by)))
        definition = self._statements[index]
        return Plan(definition, statements, self._variables(definition, called_at))

    def _patches(self, name: str, index: int) -> list[int]:
        """Return the statements such as `name.method = f` that add to the definition at `index`."""
        next_binding = next((i for i in self._binders[name] if i > index), len(self._statements))
        return [
            i
            for i in self._changers.get(name, ())
            if index < i < next_binding and name in self._statements[i].names.patches
        ]

    def _variables(self, definition: Statement, called_at: int) -> dict[str, Statement]:
        """Return the variables that a call reads, each with its last binding above the call, or else its first."""
        variables = {}
        for name in definition.names.reads_later:
            binders = self._binders.get(name, [])
            is_defined = any(name in self._statements[i].names.defines for i in binders)
            if binders and not is_defined and not hasattr(builtins, name):
                variables[name] = self._statements[binders[max(0, bisect_left(binders, called_at) - 1)]]
        return variables

    def _earlier(self, name: str, before: int) -> list[int]:
        """Return the statements that give `name` the value it has just before statement number `before`."""
        binders = self._binders.get(name, [])
        found: list[int] = []
        broken: list[int] = []
        for position in reversed(range(bisect_left(binders, before))):
            statement = self._statements[binders[position]]
            (broken if statement.bad_syntax else found).append(binders[position])
            if name in statement.names.replaces and not statement.bad_syntax:
                break
        if not found:
            return broken[:1]
        is_data = name not in self._statements[found[0]].names.defines
        changers = self._changers.get(name, [])
        changes = changers[bisect_left(changers, found[-1]) : bisect_left(changers, before)]
        return found + [i for i in changes if is_data or name in self._statements[i].names.patches]

    def _later(self, name: str, after: int, functions_until: int, judged: str) -> list[int]:
        """Return the binding of `name` below the definition, if any, that a call to the definition would see.

        The first case that applies decides:

        a `def` above `functions_until`        the last such
        `name` is already bound above          none
        a function, a class or an import       the first such
        a constant that hides no built-in      that, if it is the first binding
        """
        binders = self._binders.get(name, [])
        split = bisect_left(binders, after)
        later = [i for i in binders[split:] if not self._statements[i].bad_syntax]
        functions = [i for i in later if isinstance(self._statements[i].tree[0], ast.FunctionDef)]
        if newer := [i for i in functions if i < functions_until]:
            return newer[-1:]
        if any(not self._statements[i].bad_syntax for i in binders[:split]):
            return []
        if defining := [i for i in later if name in self._statements[i].names.defines]:
            return defining[:1]
        return [] if hasattr(builtins, name) else [i for i in later[:1] if self._is_constant(i, judged)]

    def _is_constant(self, index: int, judged: str) -> bool:
        """Return whether the statement is a setting such as `EPS = 1e-9`, and not a result of running the notebook."""
        statement = self._statements[index]
        reads = statement.names.reads_now
        return (
            isinstance(statement.tree[0], ast.Assign | ast.AnnAssign)
            and judged not in reads
            and all(
                read in self._statements[i].names.defines
                for read in reads
                for i in self._earlier(read, index)[:1]
            )
        )


def last_change(statements: Sequence[Statement], name: str) -> int | None:
    """Return the index of the last statement that may change a variable. Showing a table is no change."""

    def changes(statement: Statement) -> bool:
        names = statement.names
        return name in names.binds | names.patches or (
            name in names.calls_on and not SHOWS.search(statement.code)
        )

    return max((index for index, each in enumerate(statements) if changes(each)), default=None)


def names_behind(statements: Sequence[Statement], name: str) -> set[str]:
    """Return the names that a variable's last value may be made from. A bare call may change all that it is given."""
    index, needed, behind = NameIndex(statements), {name}, set[str]()
    for position in reversed(range((last_change(statements, name) or 0) + 1)):
        statement = statements[position]
        is_bare_call = isinstance(statement.tree[0], ast.Expr) and not statement.code.startswith("print")
        if needed & (statement.changed_names | (statement.names.reads_now if is_bare_call else set())):
            reads = set(index.reachable(statement.names.reads_now, position))
            needed, behind = (needed - statement.names.replaces) | reads, behind | reads
    return behind - {name}


def _first_and_last_two(indexes: list[int]) -> list[int]:
    return sorted({*indexes[:1], *indexes[-2:]})


def _shape(statement: Statement) -> tuple[object, ...]:
    """Return a key that is equal for statements which differ only in layout and comments."""
    return tuple(
        (
            type(node),
            *(repr(value) for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST | list)),
        )
        for node in statement.walk()
    )
