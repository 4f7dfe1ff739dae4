"""Work out where each question that is graded by hand stands, and find its answer in a submission."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from grader.authoring.handout import make_handout
from grader.authoring.solution import Solution
from grader.checks.check import ManualCheck
from grader.classroom.journal import Prompt
from grader.code.program import Program
from grader.code.solutions import nbgrader_metadata
from grader.code.statements import split_statements
from grader.compat.check import WorksheetItem
from grader.compat.matching import words_of
from grader.compat.worksheets import TeacherCell
from grader.files.notebooks import Cell, headings, read_cells
from grader.model.errors import GraderError, InputError
from grader.model.messages import LANGUAGES, Translator, text
from grader.model.settings import NO_FILE_LIMIT
from grader.model.submission import Submission
from grader.review.attached_files import FilesBeside
from grader.review.finding_answers import AlignedNotebook, Answer, BlankNotebook, holder_of, section_of
from grader.review.open_class import OpenClass

SAMPLE_SIZE = MOST_NOTEBOOKS = 20
BOLD_OPENING = re.compile(r"\s*(?:\*\*|__|<b>)(.+?)(?:\*\*|__|</b>)")


@dataclass(frozen=True)
class LocatedAnswer:
    file: str
    answer: Answer


@dataclass(frozen=True)
class Question:
    """How to find an answer: by the first of these fields that is set. With none, it is all the student's work."""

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
        given = self._assignment.given
        own = {path: content for path, content in submission.files.items() if given.get(path) != content}
        work = _SubmittedNotebooks(program, submission, own)
        return {check: self._locate(question, work) for check, question in self.by_id.items()}

    @property
    def common_text(self) -> list[Cell]:
        """The text cells that half of the class has, in order. A prompt is chosen among them."""
        return [cell for cell in self._common_cells if cell.kind != "code"]

    @cached_property
    def _common_cells(self) -> list[Cell]:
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
        texts = [{words_of(c.source): c for c in cells} for cells in notebooks]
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
        prompt = (
            chosen.source
            if chosen
            else _prompt_of(check.id, handed_out) or _prompt_of(check.id, self.common_text)
        )
        needs = (each.needs for each in self._assignment.checks if each.needs)
        checked = {name.partition(".")[0] for each in needs for name in each.names}
        sections = []
        for template in self._handouts:
            cells = [each.cell for each in template.cells]
            own = prompt if chosen else _prompt_of(check.id, cells) or prompt
            if (at := _with_prompt(cells, own)) is not None:
                sections.append((template, template.section(at, checked)))
        # A translation has the question in the same cells.
        by_layout = {template.layout: cells for template, cells in sections}
        translations = (each for each in self._handouts if each not in dict(sections))
        sections += [(each, by_layout[each.layout]) for each in translations if each.layout in by_layout]
        return Question("", sections, prompt)

    def _locate(self, question: Question, work: "_SubmittedNotebooks") -> LocatedAnswer:
        if name := question.definition:
            for source in work.program.holders(name):
                if cells := list({each.cell: None for each in source.statements if name in each.names.binds}):
                    return LocatedAnswer(source.path, Answer(cells))
        # With no known place for it, the answer is all that differs from the handout.
        editions = dict(
            question.in_templates or ((each, ()) for each in self._handouts if not question.prompt)
        )
        if template := max(editions, key=lambda each: work.aligned_with(each)[1].unchanged, default=None):
            file, aligned = work.aligned_with(template)
            others = [
                cells for each in self.by_id.values() for own, cells in each.in_templates if own is template
            ]
            # Students who were given another notebook are found by the prompt alone.
            if not question.prompt or 2 * aligned.matched > len(template.cells):
                answer = aligned.answer(editions[template], others)
                loose = FilesBeside(file, work.own_files).loose(work.cells(file))
                return LocatedAnswer(file, replace(answer, strays=[*answer.strays, *loose]))
        main = work.submission.main or ""
        return LocatedAnswer(main, self._without_handout(question, work.cells(main)))

    def _without_handout(self, question: Question, cells: list[Cell]) -> Answer:
        """Return what stands under the prompt, or else the whole notebook. Nothing proves such an answer blank."""
        at = _with_prompt(cells, question.prompt)
        if at is None:
            return Answer(cells, is_found=not (question.prompt or question.definition))
        known = {heading for cell in self.common_text for heading in headings(cell.source)}
        section = [cells[place] for place in section_of(cells, at, known)]
        is_only_asked = words_of(section[0].source) == words_of(question.prompt)
        section, common = section[is_only_asked:], {words_of(cell.source) for cell in self._common_cells}
        own = [at for at, cell in enumerate(section) if words_of(cell.source) not in common]
        if not own:
            return Answer(section, strays=[cell for cell in cells if words_of(cell.source) not in common])
        # Code that half of the class has after a written answer sets up the next part.
        while section[own[-1]].kind != "code" and len(section) > own[-1] + 1 and section[-1].kind == "code":
            section.pop()
        return Answer(section)

    def _is_definition(self, name: str) -> bool:
        """Return whether the teacher's solution or a handout defines this name, or the class of this method."""
        owner = name.partition(".")[0]
        with suppress(GraderError):
            if (reference := self._assignment.reference) and reference.main:
                program = Program(reference.files, reference.main, NO_FILE_LIMIT)
                return any(source.index.binds(owner) for source in program.holders(owner))
        code = [each.cell for own in self._handouts for each in own.cells if each.cell.kind == "code"]
        return any(owner in statement.names.defines for statement in split_statements(code))

    @cached_property
    def _handouts(self) -> list[BlankNotebook]:
        """The handout in each language: as it lies in the assignment's folder, and as `grade handout` makes it."""
        folder = self._assignment.folder
        files = [("", path.read_bytes()) for path in sorted(folder.glob("handout*.ipynb"))]
        with suppress(GraderError):
            solution = Solution(self._assignment)
            for language in LANGUAGES:
                made = make_handout(self._assignment, solution, Translator(language, [folder]))
                notebooks = {path: content for path, content in made.items() if path.endswith(".ipynb")}
                files += [
                    (path if len(notebooks) > 1 else "", content) for path, content in notebooks.items()
                ]
        return [_blank_notebook(path, content) for path, content in dict.fromkeys(files)]


@dataclass
class _SubmittedNotebooks:
    """One submission, with its notebooks aligned to each template on demand."""

    program: Program
    submission: Submission
    # Its files, without those that were handed out.
    own_files: dict[str, bytes]
    _aligned: dict[BlankNotebook, tuple[str, AlignedNotebook]] = field(default_factory=dict)

    def cells(self, path: str) -> list[Cell]:
        return FilesBeside(path, self.own_files).attached_to(self.program.cells(path))

    def aligned_with(self, template: BlankNotebook) -> tuple[str, AlignedNotebook]:
        """Return the notebook with the template's name or, if it was renamed, the one most like it."""
        if template not in self._aligned:
            files, main = self.submission.files, self.submission.main or ""
            others = [path for path in sorted(files) if template.file and path.endswith(".ipynb")]
            paths = [template.file] if template.file in files else [main, *others[:MOST_NOTEBOOKS]]
            candidates = {path: AlignedNotebook(template, self.cells(path)) for path in dict.fromkeys(paths)}
            self._aligned[template] = max(candidates.items(), key=lambda each: each[1].matched)
        return self._aligned[template]


def _blank_notebook(path: str, content: bytes) -> BlankNotebook:
    cells = read_cells(path or "handout.ipynb", content, NO_FILE_LIMIT)
    return BlankNotebook(
        [TeacherCell(c, "answer" if c.kind == "code" else "text", c.source) for c in cells], path
    )


def _prompt_of(check: str, cells: Sequence[Cell]) -> str:
    """Return the text cell that is tagged with a check's id, or has it in a heading or a bold opening, or ""."""
    texts = [cell for cell in cells if cell.kind != "code"]
    tagged = (cell for cell in texts if _is_tagged(cell, check))
    headed = (cell for cell in texts if any(_names(words, check) for _, words in headings(cell.source)))
    opened = (cell for cell in texts if (bold := BOLD_OPENING.match(cell.source)) and _names(bold[1], check))
    return next((cell.source for cell in chain(tagged, headed, opened)), "")


def _is_tagged(cell: Cell, check: str) -> bool:
    match cell.saved:
        case {"metadata": {"tags": list(tags)}} if check in tags:
            return True
    return bool(nbgrader_metadata(cell).get("grade_id") == check)


def _names(title: str, check: str) -> bool:
    """Return whether a title has all the words of an id. A number such as 3.2 or 3_2 is one word."""
    words, wanted = (
        {re.sub("[_-]", ".", word) for word in re.findall(r"[^\W\d_]+|\d+(?:[._-]\d+)*", each.casefold())}
        for each in (title, check)
    )
    return wanted <= words


def _with_prompt(cells: Sequence[Cell], prompt: str) -> int | None:
    return holder_of(prompt, dict(enumerate(cells)))
