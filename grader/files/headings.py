"""The headings in a notebook's text cells, by which a student finds a cell where cells have no numbers."""

import html
import re

from grader.model.messages import shortened

LONGEST_HEADING = 50
# Notebooks also show `#Title` as a heading, and many have theirs in HTML.
HEADING = re.compile(r" {0,3}(#{1,6})(?!#)(.*)|.*?<h([1-6])\b[^<>]*>(.*)", re.IGNORECASE)
MARKUP = re.compile(r"<[^<>]*>|\]\([^()]*\)|[\[*`]|\b_+|_+\b|#+\s*$")


def last_heading(markdown: str) -> str:
    """As plain text, or "" if there is none.

    >>> last_heading("# Part 1\\nSome text.\\n## **Task 2.** The gradient")
    'Task 2. The gradient'
    """
    found = headings(markdown)
    return shortened(found[-1][1], LONGEST_HEADING) if found else ""


def headings(markdown: str) -> list[tuple[int, str]]:
    """Each with its level, as plain text."""
    found, is_code = [], False
    for line in markdown.split("\n"):
        is_code ^= line.lstrip().startswith("```") and line.count("```") == 1
        heading = None if is_code else HEADING.match(line[:500])
        if heading and (words := html.unescape(MARKUP.sub("", heading[2] or heading[4] or "")).split()):
            found.append((len(heading[1]) if heading[1] else int(heading[3]), " ".join(words)))
    return found
