"""Trace which errors kept predictions out of a file, by following names from statement to statement."""

import re
from collections.abc import Iterable

from grader.formats.code.statements import Statement
from grader.sandbox.host.runner import Run

WRITES = re.compile(r"\b(?:to_csv|write_csv|savetxt|writerows?)\b")
CHANGES_ITS_OBJECT = re.compile(r"\.(?:fit|append|update|optimize|insert)\b|inplace\s*=\s*True")
ASSIGNED_IN_BROKEN_LINE = re.compile(r"\s*([\w\s,]+?)\s*(?:[\[.].*?)?=(?!=)")


class Blame:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._order = {statement: number for number, statement in enumerate(run.statements)}
        self._functions: dict[str, Statement] = {}
        # For each statement, the failed statements that should have supplied what it read.
        self._upstream: dict[Statement, frozenset[Statement]] = {}
        self.failed_writers: list[Statement] = []
        spoiled: dict[str, frozenset[Statement]] = {}
        failed_fit = frozenset[Statement]()
        for statement in run.statements if run.faults else ():
            reads, writes_file = self._reads(statement)
            fault = run.faults.get(statement)
            if fault and fault.error and fault.error.kind == "NameError":
                reads = {fault.error.name}
            upstream = frozenset[Statement]().union(*(spoiled.get(name, ()) for name in reads))
            if fault and fault.error and fault.error.kind == "NotFittedError":
                # A loop over models fits them under another name.
                upstream = upstream or failed_fit
            elif fault and ".fit(" in statement.code:
                failed_fit = frozenset([statement])
            self._upstream[statement] = upstream
            outcome = upstream | {statement} if fault else upstream
            names = statement.names
            for name in _changed_names(statement):
                is_fresh = name in names.replaces or (name in names.imports and not fault)
                spoiled[name] = outcome if is_fresh else outcome | spoiled.get(name, frozenset())
            self._functions |= dict.fromkeys(names.defines - names.imports.keys(), statement)
            if fault and writes_file:
                self.failed_writers.append(statement)

    def causes(self, writer: Statement) -> list[Statement]:
        """The failed statements that `writer` depends on, itself included, in the order that they ran."""
        failed = self._upstream.get(writer, frozenset()) | ({writer} & self._run.faults.keys())
        return sorted(failed, key=self._order.__getitem__)

    def origin(self, failed: Statement) -> Statement:
        """The earliest error that `failed` most likely follows from."""
        while upstream := self._upstream[failed]:
            failed = max(upstream, key=self._order.__getitem__)
        return failed

    def ran_after(self, statements: Iterable[Statement], other: Statement | None) -> list[Statement]:
        return [s for s in statements if other is None or self._order[s] >= self._order[other]]

    def _reads(self, statement: Statement) -> tuple[set[str], bool]:
        """Names read by the statement and the functions it calls, and whether any of those writes a file."""
        reads = set(statement.names.scopes.reads_now)
        writes_file = bool(WRITES.search(statement.cell.excerpt(statement.line, statement.last_line)))
        pending = list(reads)
        while pending:
            if function := self._functions.get(pending.pop()):
                writes_file |= bool(WRITES.search(function.code))
                pending += function.names.scopes.reads_later - reads
                reads |= function.names.scopes.reads_later
        return reads, writes_file


def _changed_names(statement: Statement) -> set[str]:
    names = statement.names
    if statement.bad_syntax and (assigned := ASSIGNED_IN_BROKEN_LINE.match(statement.place().code)):
        return set(re.findall(r"\w+", assigned[1]))
    return (
        names.binds | names.patches | (names.calls_on if CHANGES_ITS_OBJECT.search(statement.code) else set())
    )
