"""Tell the teacher what was derived: in short in the terminal, and in full in report.md."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from grader.assignment.files import grading_only
from grader.assignment.folder import Assignment
from grader.authoring.mutants import EXPECT_UNCHANGED, Mutant
from grader.derive import data
from grader.derive.assembling import where
from grader.derive.checks.cases import Case, Library, Made, Named, Scaled, Source, Step
from grader.derive.checks.differences import is_same
from grader.derive.checks.loading import EXAMPLES_NAME
from grader.derive.checks.networks import with_side
from grader.derive.choosing import NEVER_CALLED, Chosen, Question
from grader.derive.recording import NotebookCalls
from grader.derive.tasks import TaskCode
from grader.derive.text_rules import TextRules
from grader.derive.trust import Trust
from grader.gate.file_uses import Use
from grader.model.messages import shortened

SURVIVORS_IN_TERMINAL, FAULTS_ON_PAGE = 2, 15
FEWEST_CASES = 3
NO_SECRET_CASES = (
    "No secret input could be made: your solution refuses other values, or gives the same answer for them. "
    "A table of the self-check's answers would pass. Add calls between HIDDEN TESTS markers."
)
MORE_TIME = "Add a smaller example, or pass --minutes 10."


@dataclass(frozen=True)
class DeriveReport:
    assignment: Assignment
    tasks: Mapping[str, TaskCode]
    chosen: Mapping[str, Chosen]
    trust: Mapping[str, Trust]
    recordings: Sequence[NotebookCalls]
    written_by_hand: Collection[str]
    withheld: Mapping[str, Use]
    cut_short: Collection[str]
    rules: Mapping[str, TextRules]
    # Why `--online` could not fetch an address.
    not_downloaded: Mapping[str, str]

    def summary(self) -> Iterator[str]:
        """Yield the lines for the terminal."""
        width = max(map(len, self.tasks))
        for check_id in self.tasks:
            sign, verdict, details = self._about(check_id, SURVIVORS_IN_TERMINAL)
            yield f"{sign} {check_id:<{width}}  {verdict}"
            yield from (f"    {line}" for line in details)
        for check_id, question in self._questions():
            share = f"{question.students} of {self.chosen[check_id].attempts} samples"
            difference = shortened(" ".join(question.difference.split()), 200)
            yield f"Question {question.id} in {check_id} ({share}): {difference}"
        if self._questions():
            yield "report.md shows their code. Answer in tasks.toml, or in `grade review` after grading."
        if count := sum(len(each.faults) for each in self.recordings):
            yield f"Statements that failed or ran long, and were passed over: {count}."
        for address in sorted({address for each in self.recordings for address in each.wanted}):
            why = self.not_downloaded.get(address, "pass --online to fetch it once, and keep it for grading")
            yield f"Not downloaded from {address}: {why}."
        for use in Use:
            if paths := [path for path in self.withheld if self.withheld[path] is use]:
                yield f"Not handed out, as {use.value}: {shortened(', '.join(paths), 200)}"
        if self.withheld:
            yield "To hand one out, copy it into given/."

    def page(self) -> str:
        """Return the text of report.md."""
        lines = [
            f"# What the checks of {self.assignment.name} can be trusted with",
            "",
            "`grade new` writes this page afresh each time.",
        ]
        for check_id, question in self._questions():
            lines += _question_lines(check_id, question)
        for check_id in self.tasks:
            _, verdict, details = self._about(check_id, None)
            lines += ["", f"## {check_id}", "", f"{verdict}."]
            if details:
                lines += ["", *(f"- {each}" for each in details)]
            if cases := self.chosen[check_id].cases:
                lines += ["", "| From | Varied | Calls |", "|---|---|---|", *map(_row, cases)]
        for recording in self.recordings:
            if recording.faults:
                lines += ["", f"## Passed over in {recording.path}", "", *_fault_lines(recording)]
        if given := sorted(self.assignment.given.keys() - grading_only(self.assignment.folder)):
            lines += ["", "## Given to every run, and in the handout", ""]
            lines += [f"- {path}" for path in given]
        return "\n".join(lines) + "\n"

    def _questions(self) -> list[tuple[str, Question]]:
        """Return the questions that tasks.toml does not answer yet, each with its task."""
        assert self.assignment.derived
        rules_for = self.assignment.derived.settings.rules_for
        asked = ((check_id, each) for check_id in self.tasks for each in self.chosen[check_id].questions)
        return [(check_id, each) for check_id, each in asked if each.id not in rules_for(check_id).answers]

    def _about(self, check_id: str, most_survivors: int | None) -> tuple[str, str, list[str]]:
        """Return the sign of a task, its one-line verdict, and further lines of detail."""
        task, cases = self.tasks[check_id], self.chosen[check_id].cases
        trust, is_cut_short = self.trust.get(check_id, Trust()), check_id in self.cut_short
        if check_id in self.written_by_hand:
            return "✓", "Judged by your own check", []
        if not cases:
            obstacle = self.chosen[check_id].obstacle
            advice = [MORE_TIME] if is_cut_short else []
            if obstacle == NEVER_CALLED:
                advice = [f"To have it checked, add a call to {EXAMPLES_NAME}: {_signature(task)}"]
            return "?", f"Left to a person: {obstacle}", advice
        if (network := cases[0].network) and len(cases) == 1:
            if not network.shape:
                return "!", f"Only its weights' shapes are compared. Add a call to {EXAMPLES_NAME}.", []
            shape = with_side(network.shape, network.sides[0])
            found = f"On rows of shape {shape}: {', '.join(['output shape', *network.properties])}."
            return "✓", "Judged by its properties. See other_layers in tasks.toml", [found]
        secret = sum(case.in_pool for case in cases)
        varied = sum(bool(case.change) for case in cases) - secret
        verdict = (
            "Compared with your value"
            if task.is_variable
            else f"Cases: {len(cases) - varied - secret} recorded, {varied} varied, {secret} secret"
        )
        if trust.tried:
            verdict += f". Mutants caught: {trust.tried - len(trust.survivors)} of {trust.tried}"
        details = []
        if task.draws and any(step.chance for case in cases for step in case.steps):
            details.append("It is random, so it is judged by what holds under every seed.")
        warnings = [f"Its time ran out, so fewer mutants were tried. {MORE_TIME}"] if is_cut_short else []
        warnings += self.rules[check_id].warnings()
        if not (task.is_variable or self.chosen[check_id].is_constant):
            warnings += _weaknesses(cases)
        for mutant in trust.survivors[:most_survivors]:
            warnings.append(
                f"Still passes with {where(mutant.place)} as `{mutant.place.code}`. {_advice(mutant, task)}"
            )
        return "!" if warnings else "✓", verdict, details + warnings


def _weaknesses(cases: Sequence[Case]) -> Iterator[str]:
    """Say where the cases of a function are too thin to tell right from wrong, however many mutants they catch."""
    last = [case.steps[-1] for case in cases]
    if sum(not case.in_pool for case in cases) < FEWEST_CASES:
        yield f"So few cases prove little. Add calls with other inputs to {EXAMPLES_NAME}."
    elif all(step.answer and is_same(step.answer, last[0].answer) for step in last):
        yield f"Every case has the same answer, so a constant would pass. Add other calls to {EXAMPLES_NAME}."
    if all(case.on_boundary for case in cases):
        yield (
            "Every case lies at a tie or a threshold, where other numbers are accepted. "
            f'Add a call without one to {EXAMPLES_NAME}, or set boundary = "reject" in tasks.toml.'
        )
    if all(step.chance and not step.chance.ranges and not step.answer for step in last):
        yield "Nothing but the shape of its random result could be checked."
    if not any(case.held_back for case in cases):
        yield NO_SECRET_CASES


def _question_lines(check_id: str, question: Question) -> list[str]:
    """Students' text is indented as code, so that it stays text."""
    shown = [_calls(question.case) if question.case else "", question.difference, question.code]
    answer = f'[tasks."{check_id}".answers]\n{question.id} = "accept"   # or "reject"'
    return [
        *("", f"## Question: is this right in {check_id}?", ""),
        *(f"Samples that differ in this way: {question.students}. Here is one.", ""),
        textwrap.indent("\n\n".join(filter(None, shown)), "    "),
        *("", "To answer, add to tasks.toml:", "", textwrap.indent(answer, "    ")),
    ]


def _fault_lines(recording: NotebookCalls) -> Iterator[str]:
    for statement, fault in list(recording.faults.items())[:FAULTS_ON_PAGE]:
        why = "it ran long, and was stopped" if fault.limit == "statement_seconds" else fault.message
        yield f"- {where(statement.place())}: {why}"
    if len(recording.faults) > FAULTS_ON_PAGE:
        yield f"- and {len(recording.faults) - FAULTS_ON_PAGE} more"


def _advice(mutant: Mutant, task: TaskCode) -> str:
    """Suggest an example that would catch the mutant, from the code around its change."""
    if mutant.lesson == EXPECT_UNCHANGED:
        return 'Set changes_argument = "reject" in tasks.toml, if that matters.'
    if mutant.lesson:
        return mutant.lesson
    own = task.statement.cell.place(mutant.place.line).code
    old, new = (
        re.findall(r"[\w.]+(?:e-\d+)?|[<>=!]=|\*\*|//|[^\s()]", each.partition("#")[0])
        for each in (own, mutant.place.code)
    )
    start = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    around = " ".join(old[max(0, start - 2) : start + 2])
    advice = {
        r"[<>]": "Add an example in which the two sides are equal, if that matters.",
        r"axis|dim\b": "Add an example with another number of dimensions, if that matters.",
        r"eps|\de-": "Add an example with values as small as that epsilon, if that matters.",
        r"max" if "exp" in ast.unparse(task.node) else "^$": "Add an example with values near 1000.",
    }
    general = f"Unless that means the same as `{shortened(own, 80)}`, add an example that tells them apart."
    return next((each for words, each in advice.items() if re.search(words, around)), general)


def _signature(task: TaskCode) -> str:
    """Return a pattern of a call to the task, for the teacher to fill in."""
    holder, _, name = task.name.rpartition(".")
    arguments = getattr(task.node, "args", None)
    parameters = ", ".join(each.arg for each in arguments.args if each.arg != "self") if arguments else "..."
    if task.is_variable:
        return f"{name}.predict(X)"
    return (
        f"{holder}({parameters})"
        if name == "__init__"
        else f"{holder}{'(...).' if holder else ''}{name}({parameters})"
    )


def _row(case: Case) -> str:
    remarks = [
        case.change,
        "secret" * (case.held_back and "secret" not in case.change),
        "a question if failed" * (case.fairness == "doubtful"),
        "on a boundary" * case.on_boundary,
    ]
    return f"| {case.origin} | {', '.join(filter(None, remarks))} | `{_calls(case).replace('|', '/')}` |"


def _calls(case: Case) -> str:
    return shortened("; ".join(_call(step) for step in case.steps if step.action != "weights"), 300)


def _call(step: Step) -> str:
    target = _shown(step.target) + (f".{step.name}" if step.name else "")
    if step.action == "set":
        return f"{target} = {_shown(step.arguments['value'])}"
    arguments = ", ".join(f"{name}={_shown(value)}" for name, value in step.arguments.items())
    return f"{target}({arguments})" if step.action == "call" else target


def _shown(value: object) -> str:
    match value:
        case Named(name) | Source(_, name) | Library(_, name):
            return name
        case Made():
            return "…"
        case Scaled(function, factor):
            return f"{factor} * {_shown(function)}"
        case dict():
            return "{" + ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) + "}"
    if data.is_data(value):
        return f"<{'×'.join(map(str, getattr(value, 'shape', data.shape_of(value))))}>"
    return shortened(" ".join(repr(value).split()), 40)
