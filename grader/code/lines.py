"""Split source into logical lines even when it does not parse. The standard tokenizer stops at an error."""

import re
from dataclasses import dataclass

from grader.code.magics import MAGIC_LINE

TOKEN = re.compile(
    r'''  """(?:[^"\\]|\\.|"(?!""))*+(?:"""|\\?\Z)'''
    r"""| '''(?:[^'\\]|\\.|'(?!''))*+(?:'''|\\?\Z)"""
    r"""| "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? | \#[^\n]* | \\\n | [][(){}\n]""",
    re.VERBOSE | re.DOTALL,
)
# No bracket can hold these, so one that is still open was left open by mistake.
STARTS_AFRESH = re.compile(r"[ \t]*(?:def|class|return|import|assert|while|try)\b")


@dataclass(frozen=True)
class Line:
    """A logical line, which may span several lines of the file. `number` is that of the first."""

    number: int
    code: str

    @property
    def is_blank(self) -> bool:
        return not self.code.strip() or self.code.lstrip().startswith("#")

    @property
    def margin(self) -> str:
        return self.code[: len(self.code) - len(self.code.lstrip(" \t"))]


def logical_lines(source: str) -> list[Line]:
    lines = []
    start, number = 0, 1
    while start < len(source):
        magic = MAGIC_LINE.match(source, start)
        end = magic.end() if magic else _end_of_line(source, start)
        lines.append(Line(number, source[start:end]))
        number += source.count("\n", start, end)
        start = end
    return lines


def _end_of_line(source: str, start: int) -> int:
    depth = 0
    for token in TOKEN.finditer(source, start):
        if token[0] == "\n":
            if depth <= 0 or STARTS_AFRESH.match(source, token.end()):
                return token.end()
        elif token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth -= 1
    return len(source)
