"""A teacher's notebook as JSON, read and written."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from grader.files.notebooks import Cell


def metadata_of(content: bytes) -> dict[str, Any]:
    """Of a notebook that `read_cells` has accepted."""
    metadata = json.loads(content, strict=False).get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def cell_metadata(cell: Cell) -> dict[str, Any]:
    metadata = cell.saved.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def cell_with(source: str, kind: str, metadata: Mapping[str, Any], like: Cell | None = None) -> Cell:
    """It keeps the id of `like`, and those of its attachments that `source` still shows."""
    saved: dict[str, Any] = {"metadata": dict(metadata)}
    if like and "id" in like.saved:
        saved["id"] = like.saved["id"]
    attachments = (like.saved.get("attachments") if like else None) or {}
    if shown := {name: file for name, file in attachments.items() if name in source}:
        saved["attachments"] = shown
    return Cell(like.number if like else None, source, kind=kind, saved=saved)


def document_of(cells: Iterable[Cell], metadata: Mapping[str, Any]) -> bytes:
    """With no outputs. Of the notebook's metadata, widgets and editors may have saved some too."""
    saved: list[dict[str, Any]] = [
        {
            "id": f"added-{number}",
            **cell.saved,
            "cell_type": cell.kind,
            "source": cell.source.splitlines(True),
        }
        | ({"outputs": [], "execution_count": None} if cell.kind == "code" else {})
        for number, cell in enumerate(cells, 1)
    ]
    kept = {name: metadata[name] for name in ("kernelspec", "language_info", "otter") if name in metadata}
    document = {"cells": saved, "metadata": kept, "nbformat": 4, "nbformat_minor": 5}
    return f"{json.dumps(document, indent=1, ensure_ascii=False, sort_keys=True)}\n".encode()
