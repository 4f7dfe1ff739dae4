"""Trace which errors spoiled a variable or a statement, by following names from statement to statement."""

from collections.abc import Iterable

from grader.code.index import NameIndex
from grader.code.names import ANY_NAME
from grader.code.statements import Statement
from grader.sandbox.host.protocol import Fault, Run


class Blame:
    """Which failed statements of a run each variable and each statement depends on."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._index = NameIndex(run.statements)
        self._order = {statement: number for number, statement in enumerate(run.statements)}
        # For each statement, the failed statements that should have supplied what it read.
        self._upstream: dict[Statement, frozenset[Statement]] = {}
        # For each name, the failed statements that should have given it its value.
        self._spoiled: dict[str, frozenset[Statement]] = {}
        self._last_failed_fit = self._stopped_training = frozenset[Statement]()
        # For each statement that failed, its code and that of the functions it calls.
        self.failed_code: dict[Statement, str] = {}
        if run.faults:
            for position, statement in enumerate(run.statements):
                self._add(statement, position)

    def causes_of(self, name: str) -> list[Statement]:
        """Return the failed statements that should have given the variable its value, in the order that they ran."""
        causes = {*self._spoiled.get(name, ())}
        # A function is no better than the half-trained model that it reads.
        for read in self._index.reachable([name], len(self._order)):
            causes |= self._spoiled.get(read, frozenset()) & self._stopped_training
        return sorted(causes, key=self._order.__getitem__)

    def causes(self, statement: Statement) -> list[Statement]:
        """Return the failed statements that `statement` depends on, itself included, in the order that they ran."""
        failed = self._upstream.get(statement, frozenset()) | ({statement} & self._run.faults.keys())
        return sorted(failed, key=self._order.__getitem__)

    def origin(self, failed: Statement) -> Statement:
        """Return the earliest error that `failed` most likely follows from."""
        while failed not in self._stopped_training and (upstream := self._upstream[failed]):
            failed = max(upstream, key=self._order.__getitem__)
        return failed

    def ran_after(self, statements: Iterable[Statement], other: Statement | None) -> list[Statement]:
        """Return those of `statements` that did not run before `other`. With no `other`, return them all."""
        return [s for s in statements if other is None or self._order[s] >= self._order[other]]

    def _add(self, statement: Statement, position: int) -> None:
        """Record which failures reach the statement, and pass them on to the names that it changes."""
        names, fault = statement.names, self._run.faults.get(statement)
        error = fault.error if fault else None
        reads = self._index.reachable(names.reads_now, position)
        needed = [error.name] if error and error.kind == "NameError" else reads
        upstream = frozenset[Statement]().union(*(self._spoiled.get(name, ()) for name in needed))
        if error and error.kind == "NotFittedError":
            # A loop over models fits them under another name.
            upstream = upstream or self._last_failed_fit
        elif fault and ".fit(" in statement.code:
            self._last_failed_fit = frozenset([statement])
        if fault and fault.is_training:
            self._stopped_training |= {statement}
        elif error and error.kind == "FileNotFoundError":
            # Training saves checkpoints.
            upstream |= self._stopped_training
        self._upstream[statement] = upstream

        failures = upstream | {statement} if fault else upstream
        for name in statement.changed_names | (fault.half_trained if fault else set()):
            is_fresh = name in names.replaces or (name in names.imports and not fault)
            self._spoiled[name] = failures if is_fresh else failures | self._spoiled.get(name, frozenset())
        if fault:
            called = filter(None, (self._index.definition(name, position) for name in reads))
            own_code = statement.cell.excerpt(statement.line, statement.last_line)
            self.failed_code[statement] = "\n".join([own_code, *(each.code for each in called)])


def root_cause(fault: Fault, run: Run) -> Fault:
    """Return the error that kept a name from being defined, if `fault` is about such a name, or else `fault`."""

    def faults_binding(name: str) -> list[Fault]:
        return [each for statement, each in run.faults.items() if name in statement.names.binds]

    seen = [fault]
    while fault.error and fault.kind in ("NameError", "ImportError"):
        candidates = faults_binding(fault.error.name) or faults_binding(ANY_NAME)
        if not (unseen := [each for each in candidates if each not in seen]):
            break
        fault = unseen[-1]
        seen.append(fault)
    return fault
