"""Lay a student's files out as the tree that their code runs in."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from grader.files.archives import FileEntry
from grader.files.notebooks import CODE_SUFFIXES
from grader.files.weights import LEFT_OUT, is_weights
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.settings import MEGABYTE, Limits

Parts = tuple[str, ...]
MOST_FILES = 2000
# Weights are looked for among this many of the largest files.
MOST_READ_FOR_WEIGHTS = 50
# Browsers and Canvas number a file that they already have: "util (1).py", "util-1.py".
COPY_NUMBER = re.compile(r"(?: ?\(\d+\)|-\d+)(?=\.(?:py|ipynb)$)")


@dataclass
class Tree:
    """The files of a run by their paths, which of them is the main one, and why any others were left out."""

    main: str
    files: dict[str, bytes]
    left_out: list[Message] = field(default_factory=list)


def lay_out(
    main: FileEntry,
    content: bytes,
    entries: Sequence[FileEntry],
    wanted: Collection[str],
    limits: Limits,
    *,
    takes_weights: bool = False,
) -> Tree:
    """Choose the files that a run is given, and the path of each.

    `content` is that of `main`. `wanted` are the paths that the checks ask for, such as "pkg/layers.py".
    Those are taken first, then other code, and then the smallest files, up to `file_mb` in all.
    With `takes_weights`, saved models come right after the code, even from outside the main file's folder.
    """
    found = {path: entry for path in sorted(wanted) if (entry := _best_match(path, main, entries))}
    root = _root(main, content, found)
    largest = sorted(entries, key=lambda entry: -entry.size)[:MOST_READ_FOR_WEIGHTS] if takes_weights else []
    weights = {entry: "/".join(entry.own_parts[-2:]) for entry in largest if _may_be_weights(entry, limits)}
    paths = weights | {entry: path for entry in entries if (path := _path_from(root, entry))}
    paths = {entry: path for entry, path in paths.items() if path not in found}
    paths |= {entry: path for path, entry in found.items()}
    if paths.get(main, "../").startswith("../"):
        paths[main] = main.own_parts[-1]
    tree = Tree(paths[main], {paths.pop(main): content})
    room, too_many = limits.file_mb * MEGABYTE, []
    for entry in sorted(
        paths, key=lambda each: (paths[each] not in found, not _is_code(each), each not in weights, each.size)
    ):
        if entry.size > room or len(tree.files) >= MOST_FILES:
            too_many.append(entry.path)
            if entry in weights:
                tree.files.setdefault(paths[entry], LEFT_OUT)
            continue
        try:
            assert entry.read
            room -= len(tree.files.setdefault(paths[entry], entry.read()))
        except InputError as error:
            tree.left_out.append(error.message)
    if too_many:
        message = text(
            "Files left out, as there are too many or they are too large together ({count}): {files}.",
            count=len(too_many),
            files=", ".join(too_many[-3:]),
        )
        tree.left_out.append(message)
    # Code imports "util", even where the file came as "util (1).py".
    for path in [path for path in tree.files if path.endswith(".py") and path != tree.main]:
        tree.files.setdefault(COPY_NUMBER.sub("", path), tree.files[path])
    return tree


def imports_module(notebook: bytes, file_name: str) -> bool:
    """Whether a notebook's JSON has a line that imports or runs the module in that file."""
    module = re.escape(COPY_NUMBER.sub("", file_name).removesuffix(".py").encode(errors="replace"))
    return bool(re.search(rb"(?:import|from|%%run) (?:[\w., ]{0,200}[ .])?%b\b" % module, notebook))


def _may_be_weights(entry: FileEntry, limits: Limits) -> bool:
    with suppress(InputError):
        return entry.size > limits.file_mb * MEGABYTE or bool(entry.read and is_weights(entry.read()))
    return False


def _is_code(entry: FileEntry) -> bool:
    return entry.name.lower().endswith(CODE_SUFFIXES)


def _best_match(wanted: str, main: FileEntry, entries: Sequence[FileEntry]) -> FileEntry | None:
    """Return the file of that name whose folders agree best with the wanted ones, then the nearest to `main`."""
    parts = wanted.split("/")

    def rank(entry: FileEntry) -> tuple[int, bool, int, int]:
        own = entry.own_parts
        return (
            _shared_length(own[-2::-1], parts[-2::-1]),
            own[-1] == parts[-1],
            _shared_length(own, main.own_parts),
            -len(own),
        )

    def has_the_name(entry: FileEntry) -> bool:
        name = entry.own_parts[-1].casefold()
        return parts[-1].casefold() in (name, COPY_NUMBER.sub("", name))

    return max(filter(has_the_name, entries), key=rank, default=None)


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    """Count the leading parts that two paths have in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _root(main: FileEntry, content: bytes, found: dict[str, FileEntry]) -> Parts:
    """Return the folder at which the tree starts: where the wanted paths do, or else the main file's."""
    for path, entry in found.items():
        folders = tuple(path.split("/")[:-1])
        if folders and entry.own_parts[-1 - len(folders) : -1] == folders:
            return entry.own_parts[: -1 - len(folders)]
    root = main.own_parts[:-1]
    if root and main.name.endswith(".py"):
        # A module that imports its own package needs that package's folder in the tree.
        package = re.escape(root[-1].encode())
        if re.search(rb"(?m)^\s*(from\s+\.|(from|import)\s+%b\.)" % package, content):
            return root[:-1]
    return root


def _path_from(root: Parts, entry: FileEntry) -> str | None:
    """Return a file's path in the tree, or None to leave it out.

    Outside the root, only modules under its parent are taken, for `sys.path.append("..")`.
    """
    parts = entry.own_parts
    if parts[: len(root)] == root:
        return "/".join(parts[len(root) :])
    if entry.name.endswith(".py") and parts[: len(root) - 1] == root[:-1]:
        return "/".join(("..", *parts[len(root) - 1 :]))
    return None
