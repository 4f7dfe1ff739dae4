"""Work out where each question that is graded by hand stands, and find its answer in a submission."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from grader.checks.check import ManualCheck
from grader.classroom.journal import Prompt
from grader.code.program import Program
from grader.code.solutions import nbgrader_metadata
from grader.compat.check import WorksheetItem
from grader.compat.matching import words_of
from grader.compat.worksheets import TeacherCell
from grader.files.notebooks import Cell, headings, read_cells
from grader.model.errors import GraderError, InputError
from grader.model.messages import text
from grader.model.settings import NO_FILE_LIMIT
from grader.model.submission import Submission
from grader.review.finding_answers import AlignedNotebook, Answer, BlankNotebook, holder_of, section_of
from grader.review.open_class import OpenClass

SAMPLE_SIZE = MOST_NOTEBOOKS = 20


@dataclass(frozen=True)
class LocatedAnswer:
    file: str
    answer: Answer


@dataclass(frozen=True)
class Question:
    """How to find an answer: by the first of these fields that is set. With none, it is the whole notebook."""

    # The name of a function or a class.
    definition: str = ""
    # Each edition of the handout, with the positions in it of the question's cells.
    in_templates: Sequence[tuple[BlankNotebook, Sequence[int]]] = field(default_factory=list)
    prompt: str = ""

    @property
    def text(self) -> list[Cell]:
        """The cells that ask the question."""
        for template, cells in self.in_templates:
            return template.prompt_of(cells)
        return [Cell(None, self.prompt, kind="markdown")] if self.prompt else []

    @property
    def solution(self) -> list[Cell]:
        """The teacher's own answer, where their copy has one."""
        own = (template.cells[at] for template, cells in self.in_templates[:1] for at in cells)
        return [
            Cell(None, each.solved, kind=each.cell.kind) for each in own if each.solved != each.cell.source
        ]


class Questions:
    """The assignment's questions to grade by hand. Valid for one run of the class, and one choice of prompts."""

    def __init__(self, opened: OpenClass) -> None:
        self._opened, self._assignment = opened, opened.assignment
        manual = [check for check in opened.assignment.checks if isinstance(check, ManualCheck)]
        sheets = {check.worksheet for check in manual if isinstance(check, WorksheetItem)}
        self._of_sheets = {sheet: BlankNotebook(sheet.cells, sheet.name) for sheet in sheets}
        self.by_id = {check.id: self._question(check) for check in manual}

    def locate(self, submission: Submission) -> dict[str, LocatedAnswer]:
        """Return the answer to every question, by check. Raise InputError if there is no notebook to read."""
        if not submission.main:
            raise InputError(text("No notebook was handed in."))
        program = Program(
            submission.files, submission.main, self._opened.options.limits_for(self._assignment)
        )
        work = _SubmittedNotebooks(program, submission, program.cells(submission.main))
        return {check: self._locate(question, work) for check, question in self.by_id.items()}

    @cached_property
    def common_text(self) -> list[Cell]:
        """The text cells that half of the class has, in order. A prompt is chosen among them."""
        notebooks = []
        for result in self._opened.results():
            with suppress(InputError):
                submission = self._opened.submission(result)
                if submission.main:
                    notebooks.append(
                        read_cells(submission.main, submission.files[submission.main], NO_FILE_LIMIT)
                    )
            if len(notebooks) == SAMPLE_SIZE:
                break
        texts = [{words_of(c.source): c for c in cells if c.kind != "code"} for cells in notebooks]
        counts = Counter(words for each in texts for words in each)
        common = {
            words: cell
            for each in texts
            for words, cell in each.items()
            if words and 2 * counts[words] >= len(texts)
        }
        return sorted(common.values(), key=lambda cell: cell.number or 0)

    def _question(self, check: ManualCheck) -> Question:
        """Decide how a check's answer is found.

        In order: under the prompt that the teacher chose, in its nbgrader or Otter cells, as the solution's
        definition of that name, or under a text cell that names the check.
        """
        chosen = self._opened.journal.value(Prompt, [check.id])
        if isinstance(check, WorksheetItem) and not chosen:
            return Question(in_templates=[(self._of_sheets[check.worksheet], check.cells)])
        if not chosen and self._is_definition(check.id):
            return Question(definition=check.id.partition(".")[0])
        handed_out = [each.cell for template in self._handouts for each in template.cells]
        named = (
            cell for cells in (handed_out, self.common_text) for cell in cells if _names_check(cell, check.id)
        )
        prompt = chosen.source if chosen else next((cell.source for cell in named), "")
        found = ((each, _with_prompt([own.cell for own in each.cells], prompt)) for each in self._handouts)
        return Question("", [(each, each.section(at)) for each, at in found if at is not None], prompt)

    def _locate(self, question: Question, work: "_SubmittedNotebooks") -> LocatedAnswer:
        main = work.submission.main or ""
        if name := question.definition:
            for source in work.program.holders(name):
                if cells := list({each.cell: None for each in source.statements if name in each.names.binds}):
                    return LocatedAnswer(source.path, Answer(cells))
        for template, positions in question.in_templates:
            file, aligned = work.aligned_with(template)
            others = [
                cells for each in self.by_id.values() for own, cells in each.in_templates if own is template
            ]
            # Students who were given another notebook are found by the prompt alone.
            if not question.prompt or 2 * aligned.matched > len(template.cells):
                return LocatedAnswer(file, aligned.answer(positions, others))
        if (at := _with_prompt(work.cells, question.prompt)) is not None:
            known = {heading for cell in self.common_text for heading in headings(cell.source)}
            section = [work.cells[place] for place in section_of(work.cells, at, known)]
            is_only_asked = words_of(section[0].source) == words_of(question.prompt)
            return LocatedAnswer(main, Answer(section[is_only_asked:]))
        return LocatedAnswer(main, Answer(work.cells, is_found=not (question.prompt or question.definition)))

    def _is_definition(self, name: str) -> bool:
        """Return whether the teacher's solution defines this name, or the class of this method."""
        with suppress(GraderError):
            if (reference := self._assignment.reference) and reference.main:
                program = Program(reference.files, reference.main, NO_FILE_LIMIT)
                owner = name.partition(".")[0]
                return any(source.index.binds(owner) for source in program.holders(owner))
        return False

    @cached_property
    def _handouts(self) -> list[BlankNotebook]:
        paths = sorted(self._assignment.folder.glob("handout*.ipynb"))
        notebooks = (read_cells(path.name, path.read_bytes(), NO_FILE_LIMIT) for path in paths)
        return [
            BlankNotebook([TeacherCell(c, "answer" if c.kind == "code" else "text", c.source) for c in cells])
            for cells in notebooks
        ]


@dataclass
class _SubmittedNotebooks:
    """One submission, with its notebooks aligned to each template on demand."""

    program: Program
    submission: Submission
    cells: list[Cell]
    _aligned: dict[BlankNotebook, tuple[str, AlignedNotebook]] = field(default_factory=dict)

    def aligned_with(self, template: BlankNotebook) -> tuple[str, AlignedNotebook]:
        """Return the notebook with the template's name or, if it was renamed, the one most like it."""
        if template not in self._aligned:
            files, main = self.submission.files, self.submission.main or ""
            others = [path for path in sorted(files) if template.file and path.endswith(".ipynb")]
            candidates = (
                {main: AlignedNotebook(template, self.cells)}
                if template.file == main or template.file not in files
                else {}
            )
            for path in [template.file] if template.file in files else others[:MOST_NOTEBOOKS]:
                if path != main:
                    candidates[path] = AlignedNotebook(template, self.program.cells(path))
            self._aligned[template] = max(candidates.items(), key=lambda each: each[1].matched)
        return self._aligned[template]


def _names_check(cell: Cell, check: str) -> bool:
    """Return whether a text cell is tagged with the check's id, or has its words in a heading."""
    match cell.saved:
        case {"metadata": {"tags": list(tags)}} if check in tags:
            return cell.kind != "code"
    wanted = set(_plain_words(check))
    in_heading = any(wanted <= set(_plain_words(words)) for _, words in headings(cell.source))
    return cell.kind != "code" and (in_heading or nbgrader_metadata(cell).get("grade_id") == check)


def _plain_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.casefold())


def _with_prompt(cells: Sequence[Cell], prompt: str) -> int | None:
    return holder_of(prompt, dict(enumerate(cells)))
