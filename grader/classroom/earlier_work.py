"""Keep earlier years' submissions in the --out folder, for the search for shared work. They are never run."""

from contextlib import ExitStack
from dataclasses import replace

import msgspec

from grader.classroom.gather import gather
from grader.classroom.intake import take_in
from grader.classroom.options import ClassOptions
from grader.classroom.register import Register, StoredWork
from grader.classroom.store import Store
from grader.files.disk import readable
from grader.grading.grader import Grader
from grader.model.errors import InputError
from grader.model.messages import text

FILE_NAME = "earlier.json"


def keep_earlier_work(options: ClassOptions, store: Store, grader: Grader) -> None:
    """Store the submissions in `options.earlier`, in place of any that an earlier run was given."""
    found: dict[str, StoredWork] = {}
    for source in options.earlier:
        register = Register(assignment=grader.assignment.name)
        with ExitStack() as open_files:
            own = replace(options, assignment=grader.assignment.path, manifest=None)
            take_in(gather(source, own, open_files).arrivals, register, store, grader)
        senders = [each for each in register.senders if each.attempts[-1].chosen_names]
        if not senders:
            raise InputError(text("{folder} holds no submissions.", folder=source))
        for sender in senders:
            label = f"{readable(source.as_posix())}: {sender.identity.shown}"
            found[f"{label} ({len(found)})" if label in found else label] = sender.attempts[-1]
    if found:
        store.write(store.folder / FILE_NAME, msgspec.json.encode(found))
    elif "earlier" in options.forget:
        (store.folder / FILE_NAME).unlink(missing_ok=True)


def earlier_work(store: Store) -> dict[str, StoredWork]:
    """Return the stored submissions, under labels such as "2026.zip: Ann Lee"."""
    path = store.folder / FILE_NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, StoredWork]) if path.exists() else {}
    except msgspec.DecodeError:
        raise InputError(f"{path} is damaged. Pass --earlier again, or --forget earlier.") from None
