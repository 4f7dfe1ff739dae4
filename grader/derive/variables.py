"""Chooses the case of a variable: its value or, for a model, what it does in the teacher's own notebook."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

from grader.checks.connection import Connection, KernelConnection
from grader.checks.work import Work, with_given
from grader.code.plan import last_change
from grader.code.program import SourceFile
from grader.code.statements import Statement
from grader.derive.assembling import where
from grader.derive.checks.cases import Case, Named, Step
from grader.derive.checks.differences import is_same
from grader.derive.choosing import Chooser, Chosen
from grader.derive.reading import MarkedSolution
from grader.derive.recording import NotebookCalls
from grader.derive.tasks import TaskCode, draws
from grader.derive.trials import Trials, Unusable
from grader.sandbox.host.sandbox import Sandbox

LONGEST_EXACT_TEXT = 40
TUNED = re.compile(r"^(best|lr$|alpha$|reg$)|learning_rate|epoch|hidden|batch_size|_iter|weight_scale|decay")


class Variables:
    """Of one file. It runs as far as its last variable, and once more under another seed."""

    def __init__(
        self, work: Work, source: SourceFile, reading: MarkedSolution, recordings: Sequence[NotebookCalls]
    ) -> None:
        self._work = work
        self._source = source
        self._reading = reading
        self._recordings = recordings
        self._names = {
            each.name for each in reading.tasks.values() if each.is_variable and each.file == source.path
        }

    def chosen(self, task: TaskCode) -> Chosen:
        if task.name in self._drawn:
            return Chosen(obstacle="it depends on random numbers that the solution draws in its own way")
        if TUNED.search(task.name) and not any(
            isinstance(node, ast.Call | ast.Subscript) for node in task.answer
        ):
            return Chosen(
                obstacle="it is a setting that was tuned by hand, so another value may be right too"
            )
        faults = self._sandboxes[0].run_base().faults
        own = self._source.statements[last_change(self._source.statements, task.name) or 0]
        for statement, fault in faults.items():
            is_on_the_way = statement.cell is own.cell and statement.line <= own.line
            if task.name in statement.names.binds or (
                is_on_the_way and statement.names.calls_on - statement.names.imports.keys() - {"plt"}
            ):
                return Chosen(obstacle=f"{where(statement.place())} fails here: {fault.message}")
        trials = [Trials(task, self._reading, partial(self._connect, each)) for each in self._sandboxes]
        try:
            chosen = (
                self._by_use(task, trials[0]) if self._is_model(task) else self._by_value(task, trials[0])
            )
            for case in chosen.cases:
                again = trials[1].tried(case).case
                if not is_same([step.answer for step in again.steps], [step.answer for step in case.steps]):
                    return Chosen(obstacle="it changes from one run to the next")
        except Unusable as obstacle:
            return Chosen(obstacle=str(obstacle))
        return chosen

    def _by_value(self, task: TaskCode, trials: Trials) -> Chosen:
        step = Step("get", Named(task.name), task=task.id)
        case = trials.tried(Case(where(task.statement.place()), [step])).case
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
            each for each in made_with if each[:1].isupper() and each not in self._reading.told_words
        ):
            return Chosen(obstacle=f"the task does not name {untold[0]}, so another model may be right too")
        chooser = Chooser(task, self._reading, self._recordings, trials)
        chooser.recorded()
        return chooser.result

    def _is_model(self, task: TaskCode) -> bool:
        notes = (note for each in self._recordings if each.path == task.file for note in each.notes.values())
        return any(note.is_variable and note.name == f"__main__:{task.name}" for note in notes)

    @cached_property
    def _drawn(self) -> set[str]:
        """The names that follow from a random choice inside the markers. A `random_state` that is told fixes it."""
        drawn: set[str] = set()
        random = {each.name for each in self._reading.tasks.values() if each.draws and not each.is_variable}
        for statement in self._reading.statements[self._source.path]:
            answer = [
                node for top in statement.tree for node in ast.walk(top) if self._reading.is_answer(node)
            ]
            seeds = [ast.unparse(node.value) for node in answer if getattr(node, "arg", "") == "random_state"]  # type: ignore[attr-defined]
            is_fixed = seeds and all(
                re.search(
                    rf"(random_state|seed)\W+(\w+ ){{0,3}}\W*{re.escape(each)}\b", self._reading.told, re.I
                )
                or not each.isdigit()
                for each in seeds
            )
            is_drawn = (draws(answer) and not is_fixed) or statement.names.scopes.reads_now & (drawn | random)
            names = statement.names
            if not names.defines:
                drawn = (
                    drawn | names.binds | names.patches | names.calls_on
                    if is_drawn
                    else drawn - names.replaces
                )
        return drawn

    @cached_property
    def _statements(self) -> list[Statement]:
        statements = self._source.statements
        last = max(last_change(statements, name) or 0 for name in self._names)
        return with_given(self._source, "", statements[: last + 1])

    @cached_property
    def _sandboxes(self) -> list[Sandbox]:
        seeds = (self._work.spec.seed, self._work.spec.seed ^ 1)
        return [self._work.sandbox_for(self._source, self._statements, seed=seed) for seed in seeds]

    @contextmanager
    def _connect(self, sandbox: Sandbox) -> Iterator[Connection]:
        with sandbox.copy() as run:
            yield KernelConnection(sandbox, run, ["__main__"])
