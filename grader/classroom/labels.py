"""Give each person a label: their name in the gradebook. It outlasts a run, and never passes to anybody else."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from grader.classroom.identity import Directory, Identity, ids_count_rows, name_key
from grader.classroom.register import Member, Register, RegisterEntry, Sender

K = TypeVar("K", bound=RegisterEntry)


def carry_labels(found: Sequence[K], earlier: Sequence[K]) -> tuple[list[tuple[K, K]], list[K]]:
    """Give each of `found` the label that it had in an earlier run, unless the person has been renamed.

    Return the (new, earlier) pairs, and the earlier entries that nothing was paired with.
    """
    new, old, pairs = list(found), list(earlier), []
    are_row_numbers = ids_count_rows([each.identity for each in found if isinstance(each, Member)])
    for pair_up in (_identical, *([_renumbered] if are_row_numbers else []), _surely_the_same):
        same = pair_up(new, old)
        pairs += [(new[number], old[at]) for number, at in same.items()]
        taken = set(same.values())
        new = [each for number, each in enumerate(new) if number not in same]
        old = [each for at, each in enumerate(old) if at not in taken]
    for now, before in pairs:
        is_renamed = now.identity.name not in ("", before.identity.name) and not _is_called(now, before)
        now.label = "" if is_renamed else before.label
        now.former_labels = before.labels if is_renamed else before.former_labels
        now.former_names = [*before.former_names, before.identity.name] if is_renamed else before.former_names
    return pairs, old


def _identical(new: Sequence[RegisterEntry], old: Sequence[RegisterEntry]) -> dict[int, int]:
    """Pair entries with the same identity and place. The result maps positions in `new` to those in `old`."""
    waiting = defaultdict(list)
    for at, each in enumerate(old):
        waiting[each.identity, each.place].append(at)
    keys = [(each.identity, each.place) for each in new]
    return {number: waiting[key].pop(0) for number, key in enumerate(keys) if waiting[key]}


def _renumbered(new: Sequence[RegisterEntry], old: Sequence[RegisterEntry]) -> dict[int, int]:
    """Pair roster rows by name if ids have passed from one person to another, as when a row is inserted."""
    directory = Directory([each.identity for each in old])
    by_name = _one_to_one([directory.called(Identity(each.identity.name)) for each in new])
    holders = {old[at].identity.lms_id: number for number, at in by_name.items() if old[at].identity.lms_id}
    has_passed = any(holders.get(each.identity.lms_id, number) != number for number, each in enumerate(new))
    return by_name if has_passed and isinstance(new[0], Member) else {}


def _surely_the_same(new: Sequence[RegisterEntry], old: Sequence[RegisterEntry]) -> dict[int, int]:
    """Pair entries whose id, login or name leaves no doubt."""
    directory = Directory([each.identity for each in old])
    return _one_to_one(
        [
            [at for at in directory.find(each.identity) if not _may_be_a_namesake(each, old[at])]
            for each in new
        ]
    )


def _one_to_one(candidates: Sequence[list[int]]) -> dict[int, int]:
    """Keep the entries that have exactly one candidate, which no other such entry has."""
    found = {number: each[0] for number, each in enumerate(candidates) if len(each) == 1}
    claims = Counter(found.values())
    return {number: at for number, at in found.items() if claims[at] == 1}


def _may_be_a_namesake(now: RegisterEntry, before: RegisterEntry) -> bool:
    """Return whether two senders may be different people, as when only one of their files has an id.

    Senders from version 0.1.0, whose run is 0, are exempt: it did not record where an id came from.
    """
    return isinstance(before, Sender) and before.run > 0 and before.identity.lms_id != now.identity.lms_id


def give_labels(
    register: Register, work_of: Sequence[tuple[Member, list[Sender]]], alone: Sequence[Sender]
) -> None:
    """Label everyone who has no label yet.

    A person gets the name on their submission if it is theirs alone, and otherwise the name on the roster.
    `work_of` pairs each member with their submissions, and `alone` are the submissions of no member.
    """
    in_use = {member.label for member, _ in work_of}
    for sender in alone:
        sender.label = "" if sender.label in in_use else sender.label
        in_use.add(sender.label)
    in_use |= {label for member in register.members for label in member.labels}
    shares = Counter(id(sender) for _, senders in work_of for sender in senders)
    waiting: list[list[RegisterEntry]] = []
    for member, senders in work_of:
        own = [each for each in senders[:1] if shares[id(each)] == 1 and _is_called(each, member)]
        if own and not member.label and own[0].label not in in_use:
            member.label = own[0].label
            in_use.add(member.label)
        unlabelled = [each for each in own if not each.label]
        for each in unlabelled:
            each.label = member.label
        if not member.label:
            waiting.append([*unlabelled, member])
    queued = {id(each) for group in waiting for each in group}
    waiting += [[each] for each in register.senders if not each.label and id(each) not in queued]
    _give_new_labels(
        waiting, (label for each in (*register.members, *register.senders) for label in each.labels)
    )


def _is_called(one: RegisterEntry, other: RegisterEntry) -> bool:
    """Return whether two entries have the same name, in any of its usual spellings."""
    name = one.identity.name
    return bool(name and (name == other.identity.name or Directory([other.identity]).called(one.identity)))


def _give_new_labels(groups: Sequence[Sequence[RegisterEntry]], in_use: Iterable[str]) -> None:
    """Give each group one unused label: its first entry's name, with an id, login or number if needed."""
    taken = set(map(name_key, in_use))
    wanted = Counter(name_key(_plain_label(group[0].identity)) for group in groups)
    for group in groups:
        name = label = _plain_label(group[0].identity)
        details = (
            each for known in group for each in (known.identity.lms_id, *known.identity.logins) if each
        )
        suffixes = itertools.chain(details, itertools.count(1))
        while name_key(label) in taken or wanted[name_key(label)] > (label == name):
            label = f"{name} ({next(suffixes)})"
        taken.add(name_key(label))
        for each in group:
            each.label = label


def _plain_label(who: Identity) -> str:
    return who.shown if who.name or who.logins else f"anon ({who.lms_id.removeprefix('anon_')})"
