"""What the --out folder remembers between runs, in class.json: its people, their work and its settings."""

from datetime import datetime
from typing import Any

import msgspec

from grader.assignment.settings import Late
from grader.classroom.identity import Identity
from grader.model.messages import Message
from grader.model.result import Note

FORMAT = 1


class StoredWork(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One attempt in the store. Each file is given by the hash of its content."""

    digest: str
    files: dict[str, str] = {}
    main: str | None = None
    main_name: str | None = None
    # The table's name and its hash.
    table: tuple[str, str] | None = None
    time: datetime | None = None
    notes: list[Note] = []
    # Why there is nothing to grade, and whether that is the fault of the teacher's manifest.
    problem: Message | None = None
    is_lost: bool = False
    # Version 0.1.0 kept no files, so this is the hash of the result that it gave them.
    result: str = ""
    # The time in that result. It is used where no manifest or roster gives one.
    earlier_time: datetime | None = None
    # The digest that it gave these files, from only the main one and the table.
    earlier_digest: str = ""

    @property
    def chosen_names(self) -> list[str]:
        return [name for name in (self.main_name or self.main, self.table and self.table[0]) if name]


class RegisterEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the register keeps about both members and senders."""

    identity: Identity
    # The file or folder that it came in, which tells namesakes without ids apart.
    place: str = ""
    # Its name in the gradebook. Nobody else is ever given this one or the former ones.
    label: str = ""
    former_labels: list[str] = []
    former_names: list[str] = []
    # False once it has been dropped. It is remembered, so that a namesake inherits nothing.
    is_active: bool = True

    @property
    def with_former_names(self) -> Identity:
        return msgspec.structs.replace(self.identity, former_names=tuple(self.former_names))

    @property
    def labels(self) -> list[str]:
        return [each for each in (self.label, *self.former_labels) if each]


class Member(RegisterEntry):
    """A row of the roster."""

    time: datetime | None = None


class Sender(RegisterEntry):
    """Whoever a submission came from, as its file name or the manifest spells them."""

    # The last run that found it.
    run: int = 0
    # From first to last.
    attempts: list[StoredWork] = []
    flags: list[Note] = []


class LastRun(msgspec.Struct, kw_only=True):
    """What the last run found besides submissions. With it, a decision can be applied without another run."""

    # The language of the students' pages.
    language: str
    # Those of the unassigned files that may be somebody's submission.
    unlisted: list[str]
    unassigned_files: list[str] = msgspec.field(name="nobodys")
    is_data_odd: bool
    # For a term's late days. Version 0.2 did not say.
    late: Late | None = None
    # What each check is worth. Empty until everyone has a result.
    points: dict[str, float] = {}
    # What tasks.toml said of each derived check when the results were made.
    rules: dict[str, dict[str, str]] = {}


class Register(msgspec.Struct, kw_only=True):
    """The content of class.json."""

    format: int = FORMAT
    assignment: str
    run: int = 0
    # False from the start of a run until its last file is written.
    is_complete: bool = False
    # Where the --out folder was during the last run. Version 0.2 did not say.
    home: str = ""
    # The options that a rerun need not repeat. Paths start at the --out folder.
    settings: dict[str, Any] = {}
    members: list[Member] = []
    senders: list[Sender] = []
    # Who each row of the gradebook is, and which submission it was given.
    people: dict[str, Identity] = {}
    senders_of: dict[str, list[str]] = {}
    # Answers that the roster could not settle, by row of the gradebook. They may be about an LMS's table.
    open_answers: dict[str, list[str]] = {}
    # Faults common to the class that the teacher has found to be the students' own.
    confirmed: list[str] = []
    # A signature of each file that the grades were made from.
    inputs: dict[str, str] = {}
    last_run: LastRun | None = None
