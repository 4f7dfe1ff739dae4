"""Choose the statements that a definition needs, so that plots, downloads and training never run."""

import ast
import builtins
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from grader.code.names import ANY_NAME
from grader.code.statements import Statement

# Stands for any `from __future__ import ...`, which changes how later statements compile.
FUTURE_IMPORT = "__future__"
DECLARES_GLOBAL = re.compile(r"^\s+global[ \t]+([\w, \t]+)", re.MULTILINE)
SHOWS = re.compile(r"\.(head|tail|info|describe|plot|hist|sample|value_counts|show|predict|score)\b")
WRITES_MODULE = re.compile(r"get_ipython\(\)\.run_cell_magic\('(?:write)?file', '[^']*?(\w+)\.py'")


@dataclass(frozen=True)
class Plan:
    definition: Statement
    statements: tuple[Statement, ...]
    # The notebook's variables (not its functions or imports) that the definition reads when it is called.
    variables: dict[str, Statement]


class Planner:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._binders: dict[str, list[int]] = defaultdict(list)
        self._changers: dict[str, list[int]] = defaultdict(list)
        set_by_function: dict[str, list[str]] = {}
        for index, statement in enumerate(statements):
            names = statement.names
            bound = set(names.binds)
            if "__future__" in names.imports.values():
                bound.add(FUTURE_IMPORT)
            if module := WRITES_MODULE.match(statement.code):
                bound.add(f"{module[1]}.py")
            if declared := DECLARES_GLOBAL.findall(statement.code):
                set_by_function |= dict.fromkeys(names.defines, re.findall(r"\w+", " ".join(declared)))
            elif set_by_function:
                bound.update(*(set_by_function.get(function, ()) for function in names.scopes.reads_now))
            for name in bound:
                self._binders[name].append(index)
            for name in names.patches | names.calls_on:
                self._changers[name].append(index)

    def binds(self, name: str) -> bool:
        return bool(self._binders.get(name))

    def only_imports(self, name: str) -> bool:
        return all(name in self._statements[index].names.imports for index in self._binders.get(name, ()))

    def plans(self, name: str, also: Sequence[str] = ()) -> list[Plan]:
        """A plan for each definition of `name` worth judging: the first and the last two that differ.

        A variable has none. Its value is what it holds after everything has run.
        """
        defining = [i for i in self._binders.get(name, ()) if name in self._statements[i].names.defines]
        compiling = [index for index in defining if not self._statements[index].bad_syntax] or defining[-1:]
        chosen = _first_and_last_two(self._distinct(compiling))
        plans = [self._plan(name, index, also, index) for index in sorted(chosen)]
        if chosen:
            # A helper that was mended further down counts too, as it does when the notebook runs.
            with_latest = self._plan(name, max(chosen), also, len(self._statements))
            if with_latest.statements != plans[-1].statements:
                plans.append(with_latest)
        return plans

    def _distinct(self, indexes: list[int]) -> list[int]:
        """Equal definitions count once, at their first place and at their last."""
        if len(indexes) < 2:
            return indexes
        places: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for index in indexes:
            places[_shape(self._statements[index])].append(index)
        if len(places) == 1:
            return sorted({indexes[0], indexes[-1]})
        return sorted(same[0] if same[0] == indexes[0] else same[-1] for same in places.values())

    def _plan(self, name: str, index: int, also: Sequence[str], functions_until: int) -> Plan:
        next_binding = next((i for i in self._binders[name] if i > index), len(self._statements))
        patches = [
            i
            for i in self._changers.get(name, ())
            if index < i < next_binding and name in self._statements[i].names.patches
        ]
        called_at = max([index, *patches]) + 1
        chosen: set[int] = set()
        asked: set[tuple[str, int]] = set()
        pending = [index, *patches]

        def ask(needed: str, before: int, *, deferred: bool) -> None:
            if (needed, before) not in asked and not (deferred and needed == name):
                asked.add((needed, before))
                pending.extend(self._earlier(needed, before))
                if deferred:
                    pending.extend(self._later(needed, before, functions_until, name))

        for needed in (*also, ANY_NAME, FUTURE_IMPORT):
            ask(needed, called_at, deferred=True)
        while pending:
            current = pending.pop()
            if current not in chosen:
                chosen.add(current)
                names = self._statements[current].names
                for needed in (
                    *names.scopes.reads_now,
                    *(f"{module}.py" for module in names.imports.values()),
                ):
                    ask(needed, current, deferred=False)
                for needed in names.scopes.reads_later:
                    ask(needed, called_at, deferred=True)
        statements = tuple(self._statements[i] for i in sorted(chosen))
        definition = self._statements[index]
        variables = {
            variable: self._statements[binders[max(0, bisect_left(binders, called_at) - 1)]]
            for variable in definition.names.scopes.reads_later
            if (binders := self._binders.get(variable)) and not hasattr(builtins, variable)
            if not any(variable in self._statements[i].names.defines for i in binders)
        }
        return Plan(definition, statements, variables)

    def _earlier(self, name: str, before: int) -> list[int]:
        """The statements that give `name` the value it has just before statement number `before`."""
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
        """Bindings below the definition that a call to it would see."""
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
        """A setting such as `EPS = 1e-9`, as opposed to a result of running the notebook."""
        statement = self._statements[index]
        reads = statement.names.scopes.reads_now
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
    """The index of the last statement that may change that variable. Showing a table does not."""

    def changes(statement: Statement) -> bool:
        names = statement.names
        return name in names.binds | names.patches or (
            name in names.calls_on and not SHOWS.search(statement.code)
        )

    return max((index for index, each in enumerate(statements) if changes(each)), default=None)


def _first_and_last_two(indexes: list[int]) -> list[int]:
    return sorted({*indexes[:1], *indexes[-2:]})


def _shape(statement: Statement) -> tuple[object, ...]:
    """What the code says, apart from its layout and comments."""
    return tuple(
        (
            type(node),
            *(repr(value) for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST | list)),
        )
        for top in statement.tree
        for node in ast.walk(top)
    )
