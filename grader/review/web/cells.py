"""Prepare a notebook's cells and outputs for cells.html. What a notebook holds may be of any shape."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from grader.files.notebooks import Cell
from grader.model.messages import Message, text
from grader.output.view import printable
from grader.review.notebook_runs import NotebookOutputs
from grader.review.web.markup import PICTURE, from_html, from_markdown

MOST_OUTPUTS, LONGEST_TEXT, LONGEST_COLOURED_CODE = 200, 20_000, 100_000
PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
NEEDS_SCRIPTS = text("This output needs scripts, which never run here.")


@dataclass(frozen=True)
class CellOutput:
    """One output of a cell. Only one of its fields is set."""

    picture: str = ""
    html: Markup | None = None
    printed: str = ""
    error: str = ""
    remark: Message | None = None


@dataclass(frozen=True)
class ShownCell:
    number: int | None
    # A text cell has `html`, and a code cell has `lines`.
    html: Markup | None = None
    lines: Sequence[Markup] = ()
    # Their numbers in the file, where those are not 1, 2, 3.
    line_numbers: Sequence[int] = ()
    saved: Sequence[CellOutput] = ()
    # From our own run. None if there has been none, or if it did not reach this cell.
    ours: Sequence[CellOutput] | None = None

    @property
    def has_failed(self) -> bool:
        return any(each.error or each.remark for each in self.ours or ())


def shown(cell: Cell, run: NotebookOutputs | None = None) -> ShownCell:
    """Prepare a cell for display, with the outputs that the student saved and those of our own `run`."""
    if cell.kind != "code":
        attached = cell.saved.get("attachments")
        pictures = (
            {name: _picture(each) for name, each in attached.items()} if isinstance(attached, dict) else {}
        )
        return ShownCell(cell.number, html=from_markdown(printable(cell.source), pictures))
    number, ours = cell.number or 0, None
    if run and (number in run.outputs or number in run.stops):
        stop = [CellOutput(remark=run.stops[number])] if number in run.stops else []
        ours = [*_outputs(run.outputs.get(number)), *stop]
    saved = list(_outputs(cell.saved.get("outputs")))
    return ShownCell(cell.number, None, _coloured(printable(cell.source)), cell.file_lines, saved, ours)


def _coloured(code: str) -> list[Markup]:
    if len(code) > LONGEST_COLOURED_CODE:
        return [Markup.escape(line) for line in code.split("\n")]
    html = highlight(code, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]


def _outputs(saved: object) -> Iterator[CellOutput]:
    outputs = saved if isinstance(saved, list) else []
    for output in outputs[:MOST_OUTPUTS]:
        match output:
            case {"output_type": "stream", "text": printed}:
                yield CellOutput(printed=_plain(printed))
            case {"output_type": "error", "ename": kind, "evalue": said}:
                yield CellOutput(error=_plain(f"{kind}: {said}"))
            case {"output_type": "dropped", "count": int(count)}:
                yield CellOutput(remark=text("Outputs left out: {count}.", count=count))
            case {"data": dict(data)}:
                yield _richest(data)
    if len(outputs) > MOST_OUTPUTS:
        yield CellOutput(remark=text("Outputs left out: {count}.", count=len(outputs) - MOST_OUTPUTS))


def _richest(data: Mapping[str, object]) -> CellOutput:
    """Return the richest form of an output that is safe to show: a picture, HTML, Markdown, or plain text."""
    if picture := _picture(data):
        return CellOutput(picture=picture)
    html = from_html(printable(_joined(data.get("text/html"))))
    if html.striptags() or "<img" in html:
        return CellOutput(html=html)
    if marked_up := _joined(data.get("text/markdown") or data.get("text/latex")):
        return CellOutput(html=from_markdown(printable(marked_up)))
    if printed := _plain(data.get("text/plain")):
        return CellOutput(printed=printed)
    return CellOutput(remark=NEEDS_SCRIPTS)


def _picture(data: object) -> str:
    """Return a picture as a data URL, or "". In an <img>, not even an SVG can run a script or load anything."""
    if not isinstance(data, dict):
        return ""
    for kind in PICTURE_TYPES:
        content = _joined(data.get(kind))
        is_text = "<" in content
        encoded = base64.b64encode(content.encode(errors="replace")).decode() if is_text else content
        if PICTURE.fullmatch(url := f"data:{kind};base64,{''.join(encoded.split())}"):
            return url
    return ""


def _plain(printed: object) -> str:
    """Return printed text as a terminal would have left it: without colours, and with a progress bar's last state."""
    lines = TERMINAL_CODE.sub("", _joined(printed)).split("\n")
    content = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).strip("\n")
    if len(content) > LONGEST_TEXT:
        content = f"{content[: LONGEST_TEXT // 2]}\n…\n{content[-LONGEST_TEXT // 2 :]}"
    return printable(content)


def _joined(content: object) -> str:
    """Return text that a notebook saved either whole or as a list of lines."""
    parts = content if isinstance(content, list) else [content]
    return "".join(part for part in parts if isinstance(part, str))
