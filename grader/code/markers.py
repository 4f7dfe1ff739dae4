"""Find lines that look like markers and that hid nothing, such as `### START HIDEN TESTS`."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Literal

from grader.code.lines import TOKEN
from grader.files.notebooks import Cell
from grader.model.errors import AssignmentError

# Whether a marker claims what is below it, what is above it, or its own line and what follows.
Edge = Literal["opens", "closes", "labels"]
EDGES: dict[str, Edge] = {
    **dict.fromkeys(("BEGIN", "START"), "opens"),
    **dict.fromkeys(("END", "STOP", "FINISH"), "closes"),
}
SUBJECTS = ("SOLUTION", "HIDDEN", "HIDDENTESTS", "MARKSCHEME", "ANSWER")
FILLERS = {"OF", "THE", "YOUR", "MY", "HERE", "TODO", "NO", "PROMPT"}
LABELS = ("SOLUTION", "HIDDENTESTS")
# Allows about one slip in seven letters.
LEAST_LIKENESS = 0.85
LONGEST_MARKER = 200


@dataclass(frozen=True)
class MarkedCell:
    """A cell of the teacher's, and what is left of its source once the markers have been applied."""

    cell: Cell
    public: str

    @cached_property
    def lines(self) -> list[str]:
        return self.cell.source.split("\n")

    @cached_property
    def removed(self) -> set[int]:
        """The indexes of the lines that students do not get."""
        kept = set(self.public.split("\n"))
        return {index for index, line in enumerate(self.lines) if line not in kept and line.strip()}


def refuse_false_markers(
    marked: MarkedCell, labels: tuple[str, ...] = LABELS, *, may_be_blank: bool = False
) -> None:
    """Raise AssignmentError if students would get something that a line seems meant to hide.

    A banner around real markers, or around nothing, is harmless. `labels` are the words that are markers alone.
    In a file that `may_be_blank`, `START CODE HERE` shows students where to write.
    """
    is_code = marked.cell.kind == "code"
    comments = comments_in(marked.cell.source) if is_code else dict(enumerate(marked.lines))
    comments = {index: each for index, each in comments.items() if not (may_be_blank and "CODE" in each)}
    edges = {
        index: edge
        for index, comment in comments.items()
        if index not in marked.removed and (edge := _edge_of(comment, labels, is_code=is_code))
    }
    for index in edges:
        if _claims_public_line(marked, index, edges):
            raise AssignmentError(
                f"{where(marked.cell, index)}: `{comments[index].strip()}` looks like a marker and is not one, so "
                "students would get what it marks. Spell it as the other markers, give it a partner, or remove it."
            )


def where(cell: Cell, index: int) -> str:
    """Name the file, the cell and the line, given the line's index."""
    place = cell.place(index + 1)
    return ", ".join(
        filter(None, [cell.file, f"cell {cell.number}" if cell.number else "", f"line {place.line}"])
    )


def comments_in(code: str) -> dict[int, str]:
    """Return each comment, by the index of its line."""
    found = (token for token in TOKEN.finditer(code) if token[0].startswith("#"))
    return {code.count("\n", 0, token.start()): token[0] for token in found}


def _edge_of(comment: str, labels: tuple[str, ...], *, is_code: bool) -> Edge | None:
    """Return the kind of marker that a comment or a line of text resembles, if any."""
    words = [each for each in re.findall(r"[A-Za-z]+", comment) if each.upper() not in FILLERS]
    if len(comment) > LONGEST_MARKER or not words:
        return None
    spelled, capitals = "".join(words).upper(), "".join(filter(str.isupper, words))
    # "End of the code" and "solution" are ordinary remarks, unless they are in capitals.
    if is_code:
        readings = [(spelled, SUBJECTS), (capitals, (*SUBJECTS, "CODE"))]
    else:
        readings = [(spelled, (*SUBJECTS, "TESTS") if spelled == capitals else SUBJECTS)]
    for letters, subjects in readings:
        phrases = {
            phrase: edge
            for word, edge in EDGES.items()
            for subject in subjects
            for phrase in (word + subject, subject + word, f"{subject}{word}S")
        }
        if is_code and spelled == capitals:
            phrases |= dict.fromkeys(labels, "labels")
        for closest in get_close_matches(letters, phrases, 1, LEAST_LIKENESS):
            return phrases[closest]
    return None


def _claims_public_line(marked: MarkedCell, index: int, edges: dict[int, Edge]) -> bool:
    """Return whether the first thing on a false marker's inner side is a line that students get."""

    def has_content(line: str) -> bool:
        return bool(line.strip()) and not (marked.cell.kind == "code" and line.lstrip().startswith("#"))

    edge = edges[index]
    if marked.cell.kind == "code" and has_content(marked.lines[index]):
        return True
    for other in range(index - 1, -1, -1) if edge == "closes" else range(index + 1, len(marked.lines)):
        if other in marked.removed or {edge, edges.get(other)} == {"opens", "closes"}:
            return False
        if has_content(marked.lines[other]) and other not in edges:
            return True
    # Its partner may be in another cell.
    return edge != "labels"
