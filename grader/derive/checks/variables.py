"""The derived check of a variable. It passes if its value differs only because of an earlier task or choice."""

import ast
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from grader.checks.check import Outcome
from grader.checks.definitions.attempt import CANNOT_BE_JUDGED, Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.definitions.secrecy import without_inputs
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Needs, Work
from grader.code.inspection import literal_of
from grader.code.plan import last_change, names_behind
from grader.code.program import SourceFile
from grader.code.statements import Statement, given_statements
from grader.derive.checks.cases import Task
from grader.model.errors import InputError
from grader.model.messages import text
from grader.model.result import note, unscored
from grader.sandbox.guest.codec import Encoder

ASSIGN = "{name} = __import__('sys').modules['grader.sandbox.guest.codec'].decode(__import__('json').loads({value!r}), {{}})"


@dataclass(frozen=True, kw_only=True, eq=False)
class VariableCheck(DefinitionCheck):
    task: Task
    # All the variables that are tasks. Those of one file share one run.
    variables: Sequence[Task]

    def _outcome(self, work: Work) -> Outcome:
        if work.runs_code:
            verdict = Attempt(self, work, self._up_to_last_variable(work)).verdict()
            if verdict.result.status == "passed":
                return Outcome(verdict.result, verdict.notes)
        outcome = super()._outcome(work)
        is_lost = outcome.result.status in ("failed", "missing") or outcome.result.cause == "question"
        if is_lost and work.runs_code and work.reference and not work.reference.is_recorded:
            return self._with_right_inputs(work, outcome)
        return outcome

    def _up_to_last_variable(self, work: Work) -> SourceFile:
        """Return the code as far as the last variable, as the reference was run. What follows may train for long."""
        source = work.holders(self.needs)[0]
        ends = (last_change(source.statements, each.name) or 0 for each in self.variables)
        return work.shared(
            (source, VariableCheck),
            lambda: SourceFile(source.path, source.cells, source.statements[: max(ends) + 1]),
        )

    def _with_right_inputs(self, work: Work, outcome: Outcome) -> Outcome:
        """Judge it again, with the reference's choices, and with right values from the tasks that came before it."""
        task, source = self.task, work.holders(self.needs)[0]
        end = last_change(source.statements, task.name)
        if end is None:
            return outcome
        inputs = task.inputs if work.not_passed & ({*task.helpers} - {*task.choices}) else []
        names = dict.fromkeys([*task.choices, *inputs])
        values = _right_values(self.id, work, replace(self.needs, stops_before=task.name), names)
        written = self._right_files(work, source)
        if not (values or written):
            return outcome
        statements = [*_with_values(source.statements[:end], values), source.statements[end]]
        mended = SourceFile(source.path, source.cells, statements)
        if written:
            work.in_order(mended, written=written)
        attempt = Attempt(self, work, mended)
        verdict = attempt.verdict()
        if verdict.result.status == "passed":
            message = text(
                "{name} is wrong only because of an earlier task. With the right {inputs} your code gives the right value, so it counts.",
                name=task.name,
                inputs=", ".join(inputs or written),
            )
            notes = [note("right_after_earlier_mistake", message)] if inputs or written else []
            return Outcome(verdict.result, [*verdict.notes, *notes])
        if verdict.result.cause == "question":
            result = without_inputs(verdict.result)[0] if attempt.has_secret_inputs else verdict.result
            return Outcome(result, flags=verdict.flags)
        if outcome.result.status == "failed" and (choice := self._choice_typed_again(source, values)):
            message = text(
                "{name} may follow from your own choice of {choice}. Your teacher will look at it.",
                name=task.name,
                choice=choice,
            )
            return Outcome(unscored(self.id, "assignment", message))
        return outcome

    def _choice_typed_again(self, source: SourceFile, values: dict[str, str]) -> str | None:
        """Return a choice that differs from the reference's, and that the student's code does not use by its name."""
        behind = names_behind(source.statements, self.task.name)
        for name in (each for each in self.task.choices if each not in behind):
            place = last_change(source.statements, name)
            if place is not None and (literal := literal_of(name, source.statements[place].tree[-1])):
                with suppress(ValueError, TypeError):
                    if _encoded(ast.literal_eval(literal)) == values.get(name):
                        continue
                return name
        return None

    def _right_files(self, work: Work, source: SourceFile) -> dict[str, bytes]:
        """Return the files that the student's earlier notebooks write when their variables are right.

        There are none if that changes nothing.
        """

        def write() -> dict[str, bytes]:
            written: dict[str, bytes] = {}
            for path in work.notebooks_before(source):
                names = [each.name for each in self.variables if each.file == path]
                values = _right_values(self.id, work, Needs(tuple(names), path), names)
                with suppress(InputError):
                    own = work.program.source(path)
                    written = work.written_after(
                        replace(own, statements=_with_values(own.statements, values)), written
                    )
            return written if written != work.written_before(source) else {}

        has_earlier_tasks = any(each.file in work.notebooks_before(source) for each in self.variables)
        return work.shared((source, "right files"), write) if has_earlier_tasks else {}


@dataclass(frozen=True, kw_only=True, eq=False)
class CheckWithChoices(DefinitionCheck):
    """The check of a function that reads a variable whose value students choose. It is tried with the reference's too."""

    choices: Sequence[str]

    def _outcome(self, work: Work) -> Outcome:
        outcome = super()._outcome(work)
        if not (outcome.result.status == "failed" or outcome.result.cause == "question"):
            return outcome
        if work.reference is None or work.reference.is_recorded:
            return Outcome(unscored(self.id, "hidden", CANNOT_BE_JUDGED))
        source = work.holders(self.needs)[0]
        end = max(
            last_change(source.statements, name) or 0 for name in (*self.needs.global_names, *self.choices)
        )
        values = _right_values(self.id, work, self.needs, self.choices)
        mended = SourceFile(source.path, source.cells, _with_values(source.statements[: end + 1], values))
        verdict = Attempt(self, work, mended, lends_helpers=True).verdict()
        return Outcome(verdict.result, verdict.notes) if verdict.result.status == "passed" else outcome


def _right_values(check_id: str, work: Work, needs: Needs, names: Collection[str]) -> dict[str, str]:
    """Return the reference's values of those variables that are plain data, encoded."""
    assert work.reference
    values: dict[str, str] = {}
    if names:
        with work.reference.connect(check_id, needs, 0) as connection:
            reference = Student(Session(lambda: connection, None))
            for name in names:
                with suppress(ReferenceFailed):
                    values[name] = _encoded(copy_of(reference[name]))
    return {name: value for name, value in values.items() if value}


def _encoded(value: object) -> str:
    """Return the value as JSON, or "" if it is not plain data."""
    objects: list[object] = []
    encoded = json.dumps(Encoder(objects.append).encode(value))
    return "" if objects else encoded


def _with_values(statements: Sequence[Statement], values: dict[str, str]) -> list[Statement]:
    """Return the statements, with each variable set to its value as soon as they have finished making it."""
    mended = list(statements)
    for name, value in values.items():
        places = [number for number, each in enumerate(mended, 1) if name in each.changed_names]
        mended.insert(
            max(places, default=len(mended)), *given_statements(ASSIGN.format(name=name, value=value))
        )
    return mended
