"""The derived check of a variable. If the value is wrong only because an earlier task is, it passes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from grader.checks.check import Outcome
from grader.checks.definitions.attempt import Attempt
from grader.checks.definitions.check import DefinitionCheck
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Work
from grader.code.plan import last_change
from grader.code.program import SourceFile
from grader.code.statements import given_statements
from grader.derive.checks.cases import Task
from grader.model.messages import text
from grader.model.result import note
from grader.sandbox.guest.codec import Encoder

ASSIGN = "{name} = __import__('sys').modules['grader.sandbox.guest.codec'].decode(__import__('json').loads({value!r}), {{}})"


@dataclass(frozen=True, kw_only=True, eq=False)
class VariableCheck(DefinitionCheck):
    task: Task
    # All the variables that are tasks, which share one run.
    variables: Sequence[str]

    def _outcome(self, work: Work) -> Outcome:
        if work.runs_code:
            verdict = Attempt(self, work, self._up_to_last_variable(work)).verdict()
            if verdict.result.status == "passed":
                return Outcome(verdict.result, verdict.notes)
        outcome = super()._outcome(work)
        is_lost = outcome.result.status in ("failed", "missing") and work.runs_code
        if not (
            is_lost and work.not_passed & {*self.task.helpers} and (source := self._with_right_inputs(work))
        ):
            return outcome
        verdict = Attempt(self, work, source).verdict()
        if verdict.result.status != "passed":
            return outcome
        message = text(
            "{name} is wrong only because of an earlier task. With the right {inputs} your code gives the right value, so it counts.",
            name=self.task.name,
            inputs=", ".join(self.task.inputs),
        )
        return Outcome(verdict.result, [*verdict.notes, note("right_after_earlier_mistake", message)])

    def _up_to_last_variable(self, work: Work) -> SourceFile:
        """Return the code as far as the last variable, as the reference was run. What follows may train for long."""
        source = work.holders(self.needs)[0]
        ends = (last_change(source.statements, name) or 0 for name in self.variables)
        return work.shared(
            (source, VariableCheck),
            lambda: SourceFile(source.path, source.cells, source.statements[: max(ends) + 1]),
        )

    def _with_right_inputs(self, work: Work) -> SourceFile | None:
        """Return the student's code, with each variable that this one is made from set to the reference's value."""
        source = work.holders(self.needs)[0]
        statements, end = list(source.statements), last_change(source.statements, self.task.name)
        if work.reference is None or work.reference.is_recorded or end is None:
            return None
        with work.reference.connect(
            self.id, replace(self.needs, stops_before=self.task.name), 0
        ) as connection:
            reference = Student(Session(lambda: connection, None))
            for name in self.task.inputs:
                objects: list[object] = []
                try:
                    value = json.dumps(Encoder(objects.append).encode(copy_of(reference[name])))
                except ReferenceFailed:
                    continue
                if not objects:
                    place = last_change(statements[:end], name)
                    statements.insert(
                        end if place is None else place + 1,
                        *given_statements(ASSIGN.format(name=name, value=value)),
                    )
                    end += 1
        return SourceFile(source.path, source.cells, statements[: end + 1])
