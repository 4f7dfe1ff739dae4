"""Read Gradescope's "Export Submissions": numbered folders, and one file that says who sent each, and when."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC

import msgspec

from grader.classroom.identity import Identity
from grader.classroom.layouts import Arrival, Upload
from grader.files.archives import FileEntry
from grader.files.disk import text_of
from grader.files.times import parse_time
from grader.model.errors import InputError
from grader.model.messages import text

METADATA = "submission_metadata.yml"


class _Submitter(msgspec.Struct, rename=":{}".format):
    name: str = ""
    email: str = ""
    sid: str = ""


class _Record(msgspec.Struct, rename=":{}".format):
    submitters: list[_Submitter]
    created_at: str = ""


def from_gradescope(entries: Sequence[FileEntry]) -> tuple[list[Arrival], list[str]] | None:
    """Return what each student sent and the unassigned files, or None if the download is not Gradescope's.

    Each member of a group gets an arrival, and they all have one `place`.
    """
    metadata = min(
        (each for each in entries if each.name == METADATA), key=lambda each: len(each.parts), default=None
    )
    if not (metadata and metadata.read):
        return None
    wrapper, folders = metadata.parts[:-1], defaultdict(list)
    for entry in entries:
        # The file counts only at the top of the download, where no student can have put it.
        if entry.parts[: len(wrapper)] != wrapper[: len(entry.parts)]:
            return None
        if entry.read and entry is not metadata:
            folders[entry.parts[len(wrapper)]].append(replace(entry, parts=entry.parts[len(wrapper) :]))
    if not any(re.fullmatch(r"submission_\d+", folder) for folder in folders):
        return None
    arrivals = []
    try:
        for folder, record in _records(text_of(METADATA, metadata.read())).items():
            time = parse_time(record.created_at, UTC) if record.created_at else None
            files = folders.pop(folder, []) if record.submitters else []
            lost = None if files else text("There is no such file: {file}", file=folder)
            for each in record.submitters:
                who = Identity(each.name, logins=tuple(filter(None, (each.email, each.sid))))
                arrivals.append(Arrival(who, f"{folder}/", [Upload(files, time, lost)]))
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(text("{file} cannot be read: {why}.", file=METADATA, why=error)) from None
    return arrivals, sorted(entry.path for files in folders.values() for entry in files)


def _records(source: str) -> dict[str, _Record]:
    """Parse the metadata, by folder. Raises ValueError if it is not YAML."""
    import yaml

    # The base loader reads every value as text, so an id keeps its zeros, and Ruby's tags mean nothing.
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        # Gradescope may end the document between two submissions.
        document = yaml.load(re.sub(r"(?m)^(\.\.\.|---)\s*$", "", source), loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from None
    return msgspec.convert(document, dict[str, _Record])
