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
from grader.model.messages import Message, shortened, text
from grader.output.view import printable
from grader.review.attached_files import PICTURE_TYPES
from grader.review.notebook_runs import NotebookOutputs
from grader.review.web.bounded import PageBudget
from grader.review.web.markup import PICTURE, from_html, from_markdown

MOST_OUTPUTS, LONGEST_TEXT, LONGEST_COLOURED_CODE = 200, 20_000, 100_000
TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
NEEDS_SCRIPTS = text("This output needs scripts, which never run here.")
TOO_COMPLEX = text("This takes too long to format, so it is shown as it was typed.")
MOST_NAMED_FILES = 10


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
    # A text cell has `html` and its source as `typed`. A code cell has `lines`.
    html: Markup | None = None
    typed: str = ""
    # What `html` leaves out.
    remark: Message | None = None
    lines: Sequence[Markup] = ()
    # Their numbers in the file, where those are not 1, 2, 3.
    line_numbers: Sequence[int] = ()
    saved: Sequence[CellOutput] = ()
    # From our own run. None if there has been none, or if it did not reach this cell.
    ours: Sequence[CellOutput] | None = None

    @property
    def has_failed(self) -> bool:
        return any(each.error or each.remark for each in self.ours or ())


def shown(cells: Sequence[Cell], run: NotebookOutputs | None = None) -> list[ShownCell]:
    """Prepare cells for display, with the outputs that the student saved and those of our own `run`."""
    budget = PageBudget()
    return [_code(cell, run, budget) if cell.kind == "code" else _text(cell, budget) for cell in cells]


def _text(cell: Cell, budget: PageBudget) -> ShownCell:
    attached, source = cell.saved.get("attachments"), printable(cell.source)
    pictures = {name: _picture(each) for name, each in attached.items()} if isinstance(attached, dict) else {}
    safe, typed = budget.render(from_markdown, source, pictures), PICTURE.sub("data:image…", source)
    if safe is None:
        return ShownCell(cell.number, Markup("<pre>{}</pre>").format(typed), typed, TOO_COMPLEX)
    names = ", ".join(shortened(each, 200) for each in safe.missing[:MOST_NAMED_FILES])
    remark = text("These files cannot be shown here: {files}.", files=names) if names else None
    return ShownCell(cell.number, Markup(safe.html), typed, remark)


def _code(cell: Cell, run: NotebookOutputs | None, budget: PageBudget) -> ShownCell:
    number, ours = cell.number or 0, None
    if run and (number in run.outputs or number in run.stops):
        stop = [CellOutput(remark=run.stops[number])] if number in run.stops else []
        ours = [*_outputs(run.outputs.get(number), budget), *stop]
    saved = list(_outputs(cell.saved.get("outputs"), budget))
    lines = _coloured(printable(cell.source))
    return ShownCell(cell.number, lines=lines, line_numbers=cell.file_lines, saved=saved, ours=ours)


def _coloured(code: str) -> list[Markup]:
    if len(code) > LONGEST_COLOURED_CODE:
        return [Markup.escape(line) for line in code.split("\n")]
    html = highlight(code, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]


def _outputs(saved: object, budget: PageBudget) -> Iterator[CellOutput]:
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
                yield _richest(data, budget)
    if len(outputs) > MOST_OUTPUTS:
        yield CellOutput(remark=text("Outputs left out: {count}.", count=len(outputs) - MOST_OUTPUTS))


def _richest(data: Mapping[str, object], budget: PageBudget) -> CellOutput:
    """Return the richest form of an output that is safe to show: a picture, HTML, Markdown, or plain text."""
    if picture := _picture(data):
        return CellOutput(picture=picture)
    html, marked_up = (
        _joined(data.get("text/html")),
        _joined(data.get("text/markdown") or data.get("text/latex")),
    )
    safe = budget.render(from_html, printable(html)) if html else None
    if safe and (Markup(safe.html).striptags() or "<img" in safe.html):
        return CellOutput(html=Markup(safe.html))
    if marked_up and (safe := budget.render(from_markdown, printable(marked_up), {})):
        return CellOutput(html=Markup(safe.html))
    if printed := _plain(marked_up or data.get("text/plain")):
        return CellOutput(printed=printed)
    return CellOutput(remark=NEEDS_SCRIPTS)


def _picture(data: object) -> str:
    """Return a picture as a data URL, or "". In an <img>, not even an SVG can run a script or load anything."""
    if not isinstance(data, dict):
        return ""
    for kind in PICTURE_TYPES.values():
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
