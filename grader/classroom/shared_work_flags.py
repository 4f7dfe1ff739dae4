"""Compare a class's stored submissions, write shared_work.json, and flag the students in it for staff."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath

import msgspec

from grader.assignment.folder import PACKAGE
from grader.classroom.earlier_work import earlier_work
from grader.classroom.people import Person
from grader.classroom.register import StoredWork
from grader.classroom.store import Store
from grader.grading.grader import Grader
from grader.model.messages import Message, joined, text
from grader.model.result import note
from grader.similarity.authors import Author, LazyFile
from grader.similarity.compare import compare
from grader.similarity.handed_out import teachers_files
from grader.similarity.signs import SharedWork

MOST_NAMES = 5
# A roster's `group` column may also hold study groups, whose members hand in work of their own.
LARGEST_TEAM = 6
IMPORT = re.compile(rb"(?:import|from|%run) [\w., /]{1,200}")


def flag_shared_work(people: Sequence[Person], store: Store, grader: Grader, *, counts_best: bool) -> None:
    """Add a flag to each person whose work has rare things in common with another's.

    With `counts_best`, all of a person's attempts are compared, as one submission.
    """
    by_sender = defaultdict(list)
    for person in sorted(people, key=lambda each: each.label):
        if person.senders:
            by_sender[person.senders[0].place or person.senders[0].label].append(person)
    # Of those who handed in one submission together, the first stands for all.
    together = {each[0].label: each for each in by_sender.values()}
    latest_first = {label: each[0].senders[0].attempts[::-1] for label, each in together.items()}
    attempts = {label: works if counts_best else works[:1] for label, works in latest_first.items()}
    sizes = Counter(person.identity.team for person in people)
    teams = {each.label: each.identity.team for each in people if sizes[each.identity.team] <= LARGEST_TEAM}
    for label, message in _messages(_up_to_date(attempts, teams, store, grader)):
        for person in together.get(label, ()):
            person.flags.append(note("shared_work", message))


def _up_to_date(
    attempts: Mapping[str, Sequence[StoredWork]], teams: Mapping[str, str], store: Store, grader: Grader
) -> SharedWork:
    """Return the stored comparison, or compare again if anything that it was made from has changed."""
    teachers, earlier = teachers_files(grader.assignment), earlier_work(store)
    attempts = {**attempts, **{label: [work] for label, work in earlier.items()}}
    inputs = [
        [path.read_bytes() for path in sorted((PACKAGE / "similarity").glob("*.py"))],
        repr(grader.limits),
        [[(each.name, each.digest) for each in sources] for sources in vars(teachers).values()],
        {label: [(each.digest, each.chosen_names) for each in works] for label, works in attempts.items()},
        teams,
    ]
    made_from = hashlib.sha256(msgspec.json.encode(inputs, order="sorted")).hexdigest()
    if (stored := store.shared_work()).made_from == made_from:
        return stored
    asked_for = {*grader.assignment.wanted_files, *(each.name for each in teachers.handouts)}
    authors = []
    for label, works in attempts.items():
        sources = [each for work in works for each in _sources(work, asked_for, store)]
        authors.append(Author(label, sources, teams.get(label, ""), is_earlier=label in earlier))
    found = msgspec.structs.replace(compare(authors, teachers, grader.limits), made_from=made_from)
    store.save_shared_work(found)
    return found


def _sources(work: StoredWork, asked_for: Collection[str], store: Store) -> Iterator[LazyFile]:
    """Yield the files to compare: the main file, the files that it imports or that are asked for, and the table.

    Other files are left out, since a lecture's notebook or a library is the same for everyone who hands it in.
    """
    if work.main:
        yield LazyFile(
            work.main_name or work.main, work.files[work.main], partial(store.kept, work.files[work.main])
        )
        imported = set[str]()
        if any(path.endswith(".py") and path != work.main for path in work.files):
            with suppress(OSError):
                lines = b" ".join(IMPORT.findall(store.kept(work.files[work.main])))
                imported = {f"{name}.py" for name in re.findall(r"\w+", lines.decode())}
        for path, digest in sorted(work.files.items()):
            if path != work.main and (path in asked_for or PurePosixPath(path).name in imported):
                yield LazyFile(path, digest, partial(store.kept, digest))
    if work.table:
        yield LazyFile(*work.table, partial(store.kept, work.table[1]), is_table=True)


def _messages(found: SharedWork) -> Iterator[tuple[str, Message]]:
    """Yield each flagged student's label, with the text of their flag."""
    others: dict[str, set[str]] = defaultdict(set)
    like_shipped = set()
    for pair in found.pairs:
        if pair.right is None:
            like_shipped.add(pair.left)
        else:
            others[pair.left].add(pair.right)
            others[pair.right].add(pair.left)
    ring_of = {label: members for members in map(frozenset, found.rings) for label in members}
    first_names = {members: sorted(members)[: MOST_NAMES + 1] for members in set(ring_of.values())}
    for label in sorted({*others, *like_shipped}):
        ring = ring_of.get(label, frozenset([label]))
        outside = others[label] - ring
        names = sorted({*outside, *first_names.get(ring, ())} - {label})[:MOST_NAMES]
        listed = joined((text("{student}", student=name) for name in names), "; ")
        if more := len(outside) + len(ring) - 1 - len(names):
            listed = text("{students} and {count} more", students=listed, count=more)
        parts = (
            [text("Has rare things in common with the work of {students}.", students=listed)] if names else []
        )
        if label in like_shipped:
            parts.append(text("Has rare things in common with the assignment's own solution or checks."))
        yield label, joined(parts)
