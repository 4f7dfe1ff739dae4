"""Reduce files and messages to the forms in which secrets are looked for, so that no way of saving hides one."""

import html
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from grader.files.archives import zip_entries
from grader.files.notebooks import read_cells
from grader.model.errors import InputError
from grader.model.settings import NO_FILE_LIMIT
from grader.sandbox.guest.codec import decode

# Formatters change spaces and quotes, JSON adds backslashes, and UTF-16 adds zeros.
SQUEEZE = bytes.maketrans(b"'", b'"'), b" \t\r\\\0"
# A shorter number, or one with as few different digits as 0.33333, turns up by chance.
FEWEST_DIGITS, MOST_DIGITS, FEWEST_DIFFERENT_DIGITS = 5, 9, 4
NUMBER = re.compile(r"(?<![\w.])(?=[\d.]{5})\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?!\w)")
ENCODED_ARRAY = re.compile(r'\{"array": ?\["[\w+/=]*", ?"[^"]+", ?\[[\d, ]*\]\]\}')
TAG = re.compile(r"</?[a-zA-Z][^<>\n]*>")


def squeezed(text: str) -> bytes:
    """Return the text without spaces, and with one kind of quote. Its lines keep their numbers."""
    return text.encode(errors="replace").translate(*SQUEEZE)


def is_named(path: str, text: str) -> bool:
    """Return whether `text` has the file's whole name."""
    name = PurePosixPath(path).name
    return name in text and bool(re.search(rf"(?<![\w.-]){re.escape(name)}(?!\.?\w)", text))


def texts_in(name: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each part of a file: a notebook's cells, a zip's files, or all of it."""
    with suppress(InputError):
        if name.endswith(".ipynb"):
            for cell in read_cells(name, content, NO_FILE_LIMIT, is_main=False):
                yield f"{name}, cell {cell.number}", cell.source
        elif content.startswith(b"PK\3\4"):
            for entry in zip_entries(io.BytesIO(content), name, NO_FILE_LIMIT):
                yield from texts_in(f"{name}/{entry.path}", entry.read()) if entry.read else ()
    text = content.decode(errors="ignore")
    if name.endswith((".html", ".htm", ".xml")):
        text = html.unescape(TAG.sub("", text))
    yield name, with_arrays_spelled(text) if name.endswith(".json") else text


def with_arrays_spelled(stored: str) -> str:
    """Return the JSON of stored values, with each encoded array written out."""

    def spelled(array: re.Match[str]) -> str:
        try:
            return str(decode(json.loads(array[0]), {}).tolist())
        except ValueError:
            return array[0]

    return ENCODED_ARRAY.sub(spelled, stored)


def numbers_in(text: str) -> Iterator[tuple[str, int]]:
    """Yield each long number in one spelling, without its sign, and its position in the text.

    >>> list(numbers_in("0.5 and -3.6175e2"))
    [('361.75', 9)]
    """
    for found in NUMBER.finditer(text):
        spelling = f"{float(found[0]):.{MOST_DIGITS}g}"
        digits = spelling.partition("e")[0].replace(".", "").strip("0")
        if len(digits) >= FEWEST_DIGITS and len(set(digits)) >= FEWEST_DIFFERENT_DIGITS:
            yield spelling, found.start()


def roundings_of(number: str) -> set[str]:
    """Return the spellings that `numbers_in` gives for this number, however a message has rounded it."""
    rounded = (f"{float(number):.{digits}g}" for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1))
    return {f"{float(each):.{MOST_DIGITS}g}" for each in rounded}
