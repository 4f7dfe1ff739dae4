"""Attach the pictures and documents that lie beside a notebook to its cells, so that they are shown and compared."""

import base64
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from grader.files.notebooks import Cell

PICTURE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
# An answer may be handed in as one of these.
DOCUMENT_SUFFIXES = (*PICTURE_TYPES, ".heic", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".md", ".txt", ".tex")
MOST_LOOSE_FILES = 20


class FilesBeside:
    """The pictures and documents of a submission, by their paths from one of its notebooks."""

    def __init__(self, notebook: str, files: Mapping[str, bytes]) -> None:
        folder = posixpath.join("/parent/root", posixpath.dirname(notebook))
        self._files = {
            posixpath.relpath(posixpath.join("/parent/root", path), folder): content
            for path, content in files.items()
            if path.lower().endswith(DOCUMENT_SUFFIXES) and path != notebook
        }
        self._encoded: dict[str, dict[str, str]] = {}

    def attached_to(self, cells: Sequence[Cell]) -> list[Cell]:
        """Return the cells, each text cell with the files that it names among its attachments."""
        return [cell if cell.kind == "code" else self._with_files(cell) for cell in cells]

    def loose(self, cells: Sequence[Cell]) -> list[Cell]:
        """Return a cell that shows the files which none of `cells` names, or no cell if there are none."""
        source = unquote("\n".join(cell.source for cell in cells))
        paths = [path for path in sorted(self._files) if posixpath.basename(path) not in source]
        pictures = "\n\n".join(f"![]({quote(path, errors='replace')})" for path in paths[:MOST_LOOSE_FILES])
        return self.attached_to([Cell(None, pictures, kind="markdown")] if paths else [])

    def _with_files(self, cell: Cell) -> Cell:
        source, own = unquote(cell.source), cell.saved.get("attachments")
        named = {path: self._attachment(path) for path in self._files if posixpath.basename(path) in source}
        attachments = named | (own if isinstance(own, dict) else {})
        return replace(cell, saved={**cell.saved, "attachments": attachments}) if named else cell

    def _attachment(self, path: str) -> dict[str, str]:
        if path not in self._encoded:
            kind = PICTURE_TYPES.get(posixpath.splitext(path)[1].lower(), "application/octet-stream")
            self._encoded[path] = {kind: base64.b64encode(self._files[path]).decode()}
        return self._encoded[path]
