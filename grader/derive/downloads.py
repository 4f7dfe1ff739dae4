"""Fetch what the teacher's solution downloads, for `--online`. The solution itself stays confined, and offline."""

import hashlib
from collections.abc import Callable, Collection
from email.message import Message
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from grader.assignment.data import DOWNLOADS_FOLDER, DOWNLOADS_INDEX, StoredDownload, download_index
from grader.derive.sources import LARGEST_FILE
from grader.files.disk import write_files
from grader.model.settings import MEGABYTE
from grader.sandbox.guest.addresses import DRIVE_DOWNLOAD, address_of

# A run shows only the downloads that it reaches, so there may be one round for each.
MOST_ROUNDS = 40
WAIT_SECONDS = 30


def download_all(
    folder: Path, wanted: Callable[[], Collection[str]], progress: Callable[[str], None]
) -> dict[str, str]:
    """Keep in the folder each address that a run has `wanted`, until it wants no more. Return why any failed."""
    failures: dict[str, str] = {}
    for _ in range(MOST_ROUNDS):
        addresses = [each for each in wanted() if each not in failures]
        for address in addresses:
            progress(f"Downloading {address}")
            try:
                _keep(folder, address, *_fetched(address))
            except (OSError, ValueError, HTTPException) as error:
                failures[address] = str(error)
        if failures.keys() >= set(addresses):
            break
    return failures


def _fetched(address: str) -> tuple[str, bytes]:
    """Return the name under which a download is saved by default, and its content."""
    if address_of(address) != address:
        raise ValueError("it is not an http or https address")
    with urlopen(Request(address, headers={"User-Agent": "grader"}), timeout=WAIT_SECONDS) as response:
        content = response.read(LARGEST_FILE + 1)
        headers: Message = response.headers
        if len(content) > LARGEST_FILE:
            raise ValueError(f"it is over {LARGEST_FILE // MEGABYTE} MB")
        if response.length:
            raise ValueError("the connection ended before the file did")
    is_on_drive = address.startswith(DRIVE_DOWNLOAD)
    name = headers.get_filename("") if is_on_drive else unquote(urlsplit(address).path)
    if is_on_drive and not name:
        raise ValueError("Google Drive gave a web page, and not the file. Is it shared with everyone?")
    return PurePosixPath(name).name.lstrip(".").replace("\\", "_")[-100:] or "index.html", content


def _keep(folder: Path, address: str, name: str, content: bytes) -> None:
    file = hashlib.sha256(address.encode()).hexdigest()[:16]
    index = download_index(folder) | {address: StoredDownload(file, name)}
    write_files(folder / DOWNLOADS_FOLDER, {file: content})
    write_files(folder / DOWNLOADS_FOLDER, {DOWNLOADS_INDEX: msgspec.json.format(msgspec.json.encode(index))})
