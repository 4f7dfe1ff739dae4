"""Choose the case of a variable: its value or, for a model, what it does in the teacher's own notebook."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from msgspec.structs import replace

from grader.checks.connection import Connection, KernelConnection
from grader.checks.work import Work, with_given
from grader.code.plan import last_change
from grader.code.program import SourceFile
from grader.code.statements import Statement
from grader.derive.assembling import where
from grader.derive.budget import Budget
from grader.derive.checks.cases import Case, Named, Step
from grader.derive.checks.differences import is_same
from grader.derive.choosing import Chooser, Chosen
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls
from grader.derive.tasks import TaskCode
from grader.derive.trials import Trials, Unusable
from grader.sandbox.host.sandbox import Sandbox

LONGEST_EXACT_TEXT = 40
# For one run up to the last variable. Deriving makes three.
RUN_SECONDS = 18


class VariableChooser:
    """Chooses for the variables of one file. It runs the file as far as the last of them, under two seeds."""

    def __init__(
        self,
        work: Work,
        source: SourceFile,
        marked: MarkedSolution,
        recordings: Sequence[NotebookCalls],
        budget: Budget,
    ) -> None:
        self._budget = budget
        self._work = work
        self._source = source
        self._marked = marked
        self._recordings = recordings
        self._names = {
            each.name for each in marked.tasks.values() if each.is_variable and each.file == source.path
        }

    def chosen(self, task: TaskCode) -> Chosen:
        if task.name in self._drawn:
            return Chosen(obstacle="it depends on random numbers that the solution draws in its own way")
        if task.name in self._unfinished:
            return Chosen(
                obstacle="the code that it depends on takes too long. Pass --minutes 10 to wait for it"
            )
        if fault := self._fault_before(task):
            return Chosen(obstacle=fault)
        trials = [
            Trials(task, self._marked, partial(self._connect, each), self._budget) for each in self._sandboxes
        ]
        try:
            chosen = (
                self._by_use(task, trials[0]) if self._is_model(task) else self._by_value(task, trials[0])
            )
            for case in chosen.cases:
                again = trials[1].answered(case)
                if not is_same([step.answer for step in again.steps], [step.answer for step in case.steps]):
                    return Chosen(obstacle="it changes from one run to the next")
        except Unusable as obstacle:
            return Chosen(obstacle=str(obstacle))
        return chosen

    def _fault_before(self, task: TaskCode) -> str:
        """Describe a failed statement that the variable's value may depend on. Return "" if there is none."""
        faults = self._sandboxes[0].run_base().faults
        own = self._source.statements[last_change(self._source.statements, task.name) or 0]
        for statement, fault in faults.items():
            is_on_the_way = statement.cell is own.cell and statement.line <= own.line
            may_change_data = statement.names.calls_on - self._source.index.imports.keys()
            if task.name in statement.names.binds or (is_on_the_way and may_change_data):
                return f"{where(statement.place())} fails here: {fault.message}"
        return ""

    def _by_value(self, task: TaskCode, trials: Trials) -> Chosen:
        step = Step("get", Named(task.name), task=task.id)
        case = trials.answered(Case(where(task.statement.place()), [step]))
        value = case.steps[0].answer.get("result")
        if not case.steps[0].answer.keys() & {"result", "digest"}:
            return Chosen(obstacle="it is an object, and only values and models that predict are compared")
        if isinstance(value, str) and len(value) > LONGEST_EXACT_TEXT:
            return Chosen(obstacle="it is an answer in words")
        return Chosen([case])

    def _by_use(self, task: TaskCode, trials: Trials) -> Chosen:
        made_with = {
            getattr(node.func, "id", None) or getattr(node.func, "attr", "")
            for node in task.answer
            if isinstance(node, ast.Call)
        }
        if untold := sorted(
            each for each in made_with if each[:1].isupper() and each not in self._marked.told_words
        ):
            return Chosen(obstacle=f"the task does not name {untold[0]}, so another model may be right too")
        chooser = Chooser(task, self._marked, self._recordings, trials)
        chooser.recorded()
        return chooser.result

    def _is_model(self, task: TaskCode) -> bool:
        notes = (note for each in self._recordings if each.path == task.file for note in each.notes.values())
        return any(note.is_variable and note.name == f"__main__:{task.name}" for note in notes)

    @cached_property
    def _drawn(self) -> set[str]:
        """The names that depend on a random choice inside the markers, unless students are told its seed."""
        drawn: set[str] = set()
        random = {each.name for each in self._marked.tasks.values() if each.draws and not each.is_variable}
        for statement in self._marked.statements[self._source.path]:
            answer = [
                node for top in statement.tree for node in ast.walk(top) if self._marked.is_answer(node)
            ]
            names = statement.names
            if names.defines:
                continue
            if (self._marked.draws(answer) and not self._has_told_seed(answer)) or names.reads_now & (
                drawn | random
            ):
                drawn |= names.binds | names.patches | names.calls_on
            else:
                drawn -= names.replaces
        return drawn

    @cached_property
    def _unfinished(self) -> set[str]:
        """The names that depend on a statement which was stopped."""
        faults = (pair for sandbox in self._sandboxes for pair in sandbox.run_base().faults.items())
        return self._depending_on({statement for statement, fault in faults if fault.limit})

    def _depending_on(self, stopped: Collection[Statement]) -> set[str]:
        """Return the names that depend on these statements, which may have been changing any data that they read."""
        index, unfinished = self._source.index, set[str]()
        for position, statement in enumerate(self._source.statements):
            reads = set(index.reachable(statement.names.reads_now, position))
            if statement in stopped:
                unfinished |= statement.changed_names | (reads & index.assigned - index.definitions.keys())
            elif reads & unfinished:
                unfinished |= statement.changed_names
            else:
                unfinished -= statement.names.replaces
        return unfinished

    def _has_told_seed(self, nodes: Sequence[ast.AST]) -> bool:
        """Return whether the code passes `random_state`, and students are told each number that it passes."""
        seeds = [
            ast.unparse(node.value)
            for node in nodes
            if isinstance(node, ast.keyword) and node.arg == "random_state"
        ]
        return bool(seeds) and all(
            re.search(rf"(random_state|seed)\W+(\w+ ){{0,3}}\W*{re.escape(each)}\b", self._marked.told, re.I)
            for each in seeds
            if each.isdigit()
        )

    @cached_property
    def _statements(self) -> list[Statement]:
        statements = self._source.statements
        last = max(last_change(statements, name) or 0 for name in self._names)
        return with_given(self._source, "", statements[: last + 1])

    @cached_property
    def _sandboxes(self) -> list[Sandbox]:
        stopped = [each for each in self._statements if not self._budget.seconds_for(each)]
        self._budget.allow_again(each for each in stopped if self._depending_on([each]) & self._names)
        for recording in self._recordings:
            if recording.written and recording.path in self._work.notebooks_before(self._source):
                self._budget.allow_again(recording.statements)
        seeds = (self._work.spec.seed, self._work.spec.seed ^ 1)
        limits = replace(self._work.spec.limits, submission_seconds=RUN_SECONDS * self._budget.scale)
        return [
            self._work.sandbox_for(self._source, self._statements, seed=seed, limits=limits) for seed in seeds
        ]

    @contextmanager
    def _connect(self, sandbox: Sandbox) -> Iterator[Connection]:
        with sandbox.copy() as run:
            yield KernelConnection(sandbox, run, ["__main__"])
