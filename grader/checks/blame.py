"""Trace which errors spoiled a variable or a statement, by following names from statement to statement."""

from collections.abc import Iterable

from grader.code.names import ANY_NAME
from grader.code.statements import Statement
from grader.sandbox.host.protocol import Fault, Run


class Blame:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._order = {statement: number for number, statement in enumerate(run.statements)}
        self._functions: dict[str, Statement] = {}
        # For each statement, the failed statements that should have supplied what it read.
        self._upstream: dict[Statement, frozenset[Statement]] = {}
        self._spoiled: dict[str, frozenset[Statement]] = {}
        # For each statement that failed, its code and that of the functions it calls.
        self.failed_code: dict[Statement, str] = {}
        spoiled = self._spoiled
        failed_fit = frozenset[Statement]()
        for statement in run.statements if run.faults else ():
            reads, code = self._reads(statement)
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
            for name in statement.changed_names:
                is_fresh = name in names.replaces or (name in names.imports and not fault)
                spoiled[name] = outcome if is_fresh else outcome | spoiled.get(name, frozenset())
            self._functions |= dict.fromkeys(names.defines - names.imports.keys(), statement)
            if fault:
                self.failed_code[statement] = code

    def causes_of(self, name: str) -> list[Statement]:
        """The failed statements that should have given the variable its value, in the order that they ran."""
        return sorted(self._spoiled.get(name, ()), key=self._order.__getitem__)

    def causes(self, statement: Statement) -> list[Statement]:
        """The failed statements that `statement` depends on, itself included, in the order that they ran."""
        failed = self._upstream.get(statement, frozenset()) | ({statement} & self._run.faults.keys())
        return sorted(failed, key=self._order.__getitem__)

    def origin(self, failed: Statement) -> Statement:
        """The earliest error that `failed` most likely follows from."""
        while upstream := self._upstream[failed]:
            failed = max(upstream, key=self._order.__getitem__)
        return failed

    def ran_after(self, statements: Iterable[Statement], other: Statement | None) -> list[Statement]:
        return [s for s in statements if other is None or self._order[s] >= self._order[other]]

    def _reads(self, statement: Statement) -> tuple[set[str], str]:
        """The names that the statement and the functions it calls read, and the code of them all."""
        reads = set(statement.names.scopes.reads_now)
        code = [statement.cell.excerpt(statement.line, statement.last_line)]
        pending = list(reads)
        while pending:
            if function := self._functions.get(pending.pop()):
                code.append(function.code)
                pending += function.names.scopes.reads_later - reads
                reads |= function.names.scopes.reads_later
        return reads, "\n".join(code)


def root_cause(fault: Fault, run: Run) -> Fault:
    """For a name that is not defined, the error that kept it from being defined."""
    seen = [fault]
    while fault.error and fault.kind in ("NameError", "ImportError"):
        binders = [
            each for statement, each in run.faults.items() if fault.error.name in statement.names.binds
        ]
        binders = binders or [
            each for statement, each in run.faults.items() if ANY_NAME in statement.names.binds
        ]
        if not (unseen := [each for each in binders if each not in seen]):
            break
        fault = unseen[-1]
        seen.append(fault)
    return fault
