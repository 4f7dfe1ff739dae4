"""Find what students are told about one task: its docstring, its comments, and the text above it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from grader.derive.reading import MarkedSolution
from grader.derive.tasks import TaskCode
from grader.files.notebooks import Cell
from grader.model.messages import shortened

LONGEST_TITLE = 100
# A paragraph ends at an empty line, an item of a list, or a docstring's heading such as "Returns:".
PARAGRAPH_BREAK = re.compile(r"\n\s*\n|\n\s*(?:[-*]|\d\.)\s+|\n(?=\s*\w+:\s*$)", re.MULTILINE)
# Emphasis, or the bullet that a text starts with.
MARKUP = re.compile(r"(?<![\w*])\*{1,2}(\w[^*]*)\*{1,2}|^\s*[-*] ")
# The points in a heading are not those of the check.
POINTS = re.compile(r"\s*[(\[][\d.,]+ ?(points?|pts?|балл\w*)\.?[)\]]", re.IGNORECASE)
SENTENCE_BREAK = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?;])\s+")
# The part of a docstring that describes the arguments, up to the next heading.
ARGUMENTS = re.compile(
    r"^\s*(Args|Arguments|Inputs?|Parameters):?\s*$.*?(?=^\s*(Returns?|Outputs?|Yields)\b|\Z)|^\s*:(param|type) [^\n]*",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class TaskText:
    """`cells` are those of the task's file. Only lines that students see count, so none gives an answer away."""

    task: TaskCode
    marked: MarkedSolution
    cells: Sequence[Cell]

    @cached_property
    def title(self) -> str:
        """The first sentence of the docstring, or else the heading above the task."""
        first = next(sentences_in(ARGUMENTS.sub("", self._docstring)), "")
        heading = self.task.statement.cell.heading
        is_told = set(re.findall(r"\w+", heading)) <= self.marked.told_words
        return shortened(first or (POINTS.sub("", heading) if is_told else ""), LONGEST_TITLE)

    @cached_property
    def sentences(self) -> list[str]:
        """All that is said of the task, apart from the docstring's description of its arguments."""
        parts = [ARGUMENTS.sub("", self._docstring), self._comments, *self._paragraphs()]
        return list(dict.fromkeys(each for part in parts for each in sentences_in(part)))

    @cached_property
    def asserts(self) -> list[str]:
        """The conditions that are asserted in the cells that define or use the task."""
        name = self.task.name.rpartition(".")[2]
        statements = [each for some in self.marked.statements.values() for each in some]
        uses = (each for each in statements if re.search(rf"\b{re.escape(name)}\b", each.code))
        # A module is one cell, in which only the statement itself is near.
        near = {each.cell if each.cell.number else each for each in uses}
        nodes = (node for each in statements if near & {each, each.cell} for node in each.walk())
        return [ast.unparse(node.test) for node in nodes if isinstance(node, ast.Assert)]

    def saying(self, pattern: str) -> list[str]:
        """Return the sentences in which `pattern` is found, in any case."""
        return [each for each in self.sentences if re.search(pattern, each, re.IGNORECASE)]

    @cached_property
    def _docstring(self) -> str:
        node = self.task.node
        return self._told(ast.get_docstring(node) or "") if isinstance(node, ast.FunctionDef) else ""

    @cached_property
    def _comments(self) -> str:
        """The comments within the task's code and just above it, which may lie above the marker of its answer."""
        node, cell = self.task.node, self.task.statement.cell
        assert isinstance(node, ast.stmt)
        above = reversed(cell.excerpt(1, node.lineno - 1).split("\n"))
        comments = list(takewhile(lambda line: line.lstrip().startswith("#"), above))[::-1]
        lines = [*comments, *cell.excerpt(node.lineno, node.end_lineno or 0).split("\n")]
        return self._told("\n".join(line.strip("# ") * line.lstrip().startswith("#") for line in lines))

    def _paragraphs(self) -> Iterator[str]:
        """Yield the paragraphs that name the task, and those just above its cell that name no other task."""
        earlier = [each for each in self.cells if (each.number or 0) < (self.task.statement.cell.number or 0)]
        just_above = list(takewhile(lambda cell: cell.kind == "markdown", reversed(earlier)))
        for cell in (each for each in self.cells if each.kind == "markdown"):
            for paragraph in PARAGRAPH_BREAK.split(self._told(cell.source)):
                named = {each.name for each in self.marked.tasks.values() if _names(paragraph, each)}
                if named == {self.task.name} or (cell in just_above and not named):
                    yield paragraph

    def _told(self, source: str) -> str:
        return "\n".join(line if line.strip() in self.marked.told else "" for line in source.split("\n"))


def _names(paragraph: str, task: TaskCode) -> bool:
    return bool(re.search(rf"`(\w+\.)?{re.escape(task.name.rpartition('.')[2])}[`(]", paragraph))


def sentences_in(source: str) -> Iterator[str]:
    for paragraph in PARAGRAPH_BREAK.split(source):
        yield from filter(None, SENTENCE_BREAK.split(" ".join(MARKUP.sub(r"\1", paragraph).split())))
