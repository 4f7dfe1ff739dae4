"""Reduce each line of a file to fingerprints: numbers that are equal where two lines have something in common."""

import hashlib
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from grader.files.notebooks import Cell

LONGEST_LINE, LONGEST_TEXT = 2000, 20_000
MOST_LINES_OF_STATEMENT = 12
LARGEST_SIZE = 31
LEAST_TOKENS, LEAST_WORDS = 5, 3
STRING = r""""[^"]*"|'[^']*'"""
BEFORE_COMMENT = re.compile(rf"""(?:[^#"']+|{STRING}|["'])*""")
TOKEN = re.compile(rf"{STRING}|\.?\w+|\S")
# A formatter adds one before a closing bracket.
LAST_COMMA = re.compile(r",(?=\s*[)\]}])")
WORD = re.compile(r"[^\W_]+")
LONG_WORD = re.compile(r"[^\W\d_]{6,24}")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
# Everyone imports, installs and downloads in the same words.
SETTING_UP = re.compile(r"(import|from)\s|[!%]")
PLACEHOLDER = re.compile(r"(?i)your (code|answer|solution)|ваш (код|ответ)|\btodo\b")
EMPTY_PLACE = re.compile(r"(?im)\A\s*\Z|^[ \t]*#.{0,40}(your code|your solution|ваш код|todo).{0,200}\s*\Z")
GAP = re.compile(r"(?i)raise NotImplementedError|^(pass|yield)$|=$|(^|= ?)\.\.\.$|your code|ваш код")
# Equal code gives equal results, but never the same address in memory, process number or time.
UNREPEATABLE = re.compile(
    r" at 0x[0-9a-fA-F]{8}|ipykernel_\d{3}|CPU times: |\d\d:\d\d:\d\d[.,]\d{3}|\d\.\d\d ?(?:it/s|s/it)"
)
OUTPUT_CHARACTERS = 2000


class Aspect(IntEnum):
    """What is equal in two lines that have the same fingerprint."""

    # A statement without its names, without its spaces and comments, and as it was typed.
    SHAPE = 0
    CODE = 1
    SPACING = 2
    COMMENT = 3
    TEXT = 4
    OUTPUT = 5
    TYPO = 6
    TABLE = 7


_ASPECTS = tuple(Aspect)


class Span(NamedTuple):
    """A statement, a comment or a line of text. Its lines count from 0."""

    first: int
    last: int
    fingerprints: tuple[int, ...]


def fingerprint(aspect: Aspect, content: str, size: int = 1) -> int:
    """Hash `content`. The low byte holds the aspect and the size, which is a count of tokens or words.

    >>> size_of(fingerprint(Aspect.TEXT, "it converges", 2))
    2
    """
    digest = hashlib.blake2b(content.encode(errors="replace"), digest_size=7).digest()
    return int.from_bytes(digest) << 8 | aspect << 5 | min(size, LARGEST_SIZE)


def aspect_of(fingerprint: int) -> Aspect:
    return _ASPECTS[fingerprint >> 5 & 7]


def with_aspect(aspect: Aspect, fingerprints: Iterable[int]) -> frozenset[int]:
    bits = aspect << 5
    return frozenset([each for each in fingerprints if each & 7 << 5 == bits])


def size_of(fingerprint: int) -> int:
    return fingerprint & LARGEST_SIZE


class CellContent(NamedTuple):
    """All that the comparison takes from one cell's source."""

    spans: Sequence[Span]
    fingerprints: frozenset[int]
    words: frozenset[str]
    # Places that are still to be filled in.
    gaps: int


def content_of(cell: Cell) -> CellContent:
    # A text cell may hold megabytes of a pasted picture.
    return (
        _content_of(cell.source, True)
        if cell.kind == "code"
        else _content_of(cell.source[:LONGEST_TEXT], False)
    )


# Most cells are the handout's, and so are read once for the whole class.
@lru_cache(maxsize=512)
def _content_of(source: str, is_code: bool) -> CellContent:
    lines = [line[:LONGEST_LINE] for line in source.split("\n")]
    spans = []
    gaps = len(EMPTY_PLACE.findall("\n".join(lines))) if is_code else 0
    for first, last, code, words in _statements(lines) if is_code else _texts(lines):
        is_gap = bool(code and GAP.search(code))
        gaps += is_gap
        fingerprints = () if is_gap else _code_fingerprints(code)
        if fingerprints and lines[last].endswith(" ") and "#" not in lines[last]:
            fingerprints += (fingerprint(Aspect.SPACING, lines[last].lstrip(), size_of(fingerprints[0])),)
        if words:
            fingerprints += _word_fingerprints(words, Aspect.COMMENT if is_code else Aspect.TEXT)
        if fingerprints:
            spans.append(Span(first, last, fingerprints))
    of_all_spans = frozenset(each for span in spans for each in span.fingerprints)
    return CellContent(spans, of_all_spans, frozenset(long_words("\n".join(lines))), gaps)


def long_words(content: str) -> list[str]:
    return LONG_WORD.findall(content.casefold())


def output_lines(cell: Cell) -> list[str]:
    """Return the start of what the cell printed when the student ran it."""
    outputs, texts = cell.saved.get("outputs"), []
    for output in outputs[:10] if isinstance(outputs, list) else ():
        if isinstance(output, dict):
            data = output.get("data")
            content = data.get("text/plain") if isinstance(data, dict) else output.get("text")
            parts = content[:20] if isinstance(content, list) else [content]
            texts.append("".join(part[:OUTPUT_CHARACTERS] for part in parts if isinstance(part, str)))
    return "\n".join(texts)[:OUTPUT_CHARACTERS].splitlines()


def output_spans(lines: Sequence[str]) -> list[Span]:
    """Return a span for the first line that no other run could print. Only one, so a long log counts once."""
    for number, line in enumerate(lines):
        if UNREPEATABLE.search(line):
            return [Span(number, number, (fingerprint(Aspect.OUTPUT, "\n".join(lines[: number + 1])),))]
    return []


def _texts(lines: Sequence[str]) -> Iterator[tuple[int, int, str, str]]:
    return ((number, number, "", line) for number, line in enumerate(lines))


def _statements(lines: Sequence[str]) -> Iterator[tuple[int, int, str, str]]:
    """Yield each statement and each comment, as (first line, last line, code, comment).

    Python's tokenizer is slower, and stops at an error.
    """
    open_lines: dict[int, str] = {}
    depth, in_docstring = 0, False
    for number, line in enumerate(lines):
        quotes = line.count('"""') + line.count("'''")
        code, comment, opened = ("", line, 0) if in_docstring or quotes else _split(line)
        in_docstring ^= quotes % 2 == 1
        if comment:
            yield number, number, "", comment
        if code:
            open_lines[number] = code
        depth += opened
        is_over = depth <= 0 or len(open_lines) == MOST_LINES_OF_STATEMENT or number == len(lines) - 1
        if open_lines and is_over:
            yield min(open_lines), max(open_lines), " ".join(open_lines.values()), ""
            open_lines, depth = {}, 0


@lru_cache(maxsize=4096)
def _split(line: str) -> tuple[str, str, int]:
    """Return a line's code, its comment, and how many brackets it leaves open."""
    found = BEFORE_COMMENT.match(line)
    code = found[0] if found else line
    bare = re.sub(STRING, "", code)
    return code.strip(), line[len(code) :], sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))


@lru_cache(maxsize=4096)
def _code_fingerprints(code: str) -> tuple[int, ...]:
    """Return a statement's SHAPE, CODE and SPACING fingerprints, or none if it is short or routine."""
    tokens = TOKEN.findall(LAST_COMMA.sub("", code).replace("'", '"'))
    if len(tokens) < LEAST_TOKENS or SETTING_UP.match(code):
        return ()
    shape = "".join("_" if each.isidentifier() and not keyword.iskeyword(each) else each for each in tokens)
    return (
        fingerprint(Aspect.SHAPE, shape, len(tokens)),
        fingerprint(Aspect.CODE, "".join(tokens), len(tokens)),
        fingerprint(Aspect.SPACING, code, len(tokens)),
    )


@lru_cache(maxsize=4096)
def _word_fingerprints(content: str, aspect: Aspect) -> tuple[int, ...]:
    """Return a fingerprint for each sentence that is long enough."""
    if PLACEHOLDER.search(content) and aspect == Aspect.COMMENT:
        return ()
    sentences = (WORD.findall(each) for each in SENTENCE_END.split(content.casefold()))
    return tuple(
        fingerprint(aspect, " ".join(words), len(words)) for words in sentences if len(words) >= LEAST_WORDS
    )
