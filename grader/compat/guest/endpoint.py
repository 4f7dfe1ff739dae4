"""Exchange messages between a tester and a student's kernel. Either may ask, and either may answer."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Mapping, MappingView, Set
from typing import Any

from grader.compat.guest import plain
from grader.compat.guest.files import SharedFiles
from grader.compat.guest.library_state import LibraryState
from grader.compat.guest.links import Links
from grader.sandbox.guest.channel import TooLarge
from grader.sandbox.guest.codec import Encoder, builtin, decode
from grader.sandbox.guest.codec.parts import Parts

# Sends a message to the grader, and returns its answer.
Talk = Callable[[dict[str, Any]], dict[str, Any]]
# Every link is checked for changes at each message, so only this many are made for values inside others.
MOST_LINKS = 300
MOST_LEVELS = 15
BYTES_PER_ITEM = 16


class Endpoint:
    """What the two sides have in common.

    Besides its own values, each message carries all that has changed since the last one: linked values, the state
    of libraries and, if the test uses them, files.
    """

    def __init__(self, talk: Talk, *, is_student: bool, protected_files: list[str]) -> None:
        self._talk = talk
        self.links = Links(int(is_student))
        self.files = SharedFiles(protected_files)
        self.shares_files = False
        # Whether the other kernel was handed anything.
        self.has_sent = False
        self._library_state = LibraryState(leads=is_student)
        self._items_left = 0.0
        # What the other kernel may ask for, and how to decode each kind of value that it sends.
        self.actions: dict[str, Callable[..., Any]] = {}
        self.builders: dict[str, Callable[..., Any]] = {
            "link": self.links.__getitem__,
            "new_link": lambda number, value: self.links[self.links.add(value, number)],
        }

    def ask(self, action: str, *arguments: Any) -> Any:
        """Have the other kernel perform an action. Return its value, or raise its error."""
        answer = self._talk({"value": ["ask", self._pack(action, arguments)]})
        outcome, (value,) = self._unpack(answer["message"])
        if outcome == "raised":
            raise value
        return value

    def answer(self, message: str) -> dict[str, Any]:
        """Perform the action that the other kernel has asked for, and return the reply."""
        action, arguments = self._unpack(message)
        try:
            outcome, value = "returned", self.actions[action](*arguments)
        except BaseException as error:
            outcome, value = "raised", error
        return {"value": ["answer", self._pack(outcome, (value,))]}

    def encode_object(self, value: Any) -> Any:
        """Return what is sent for a value that is not plain data."""
        raise NotImplementedError

    def extra_fields(self) -> dict[str, Any]:
        """Return the fields that only this side puts in its messages."""
        raise NotImplementedError

    def read_extra_fields(self, message: dict[str, Any]) -> None:
        """Act on the fields that only the other side puts in its messages."""
        raise NotImplementedError

    def encoded(self, value: Any) -> Any:
        return self.encoded_within(value, float("inf"))

    def encoded_within(self, value: Any, max_bytes: float, *, is_content: bool = False) -> Any:
        """Encode a value, and link its mutable parts. If that raises TooLarge, no link is made.

        With `is_content`, a value that is linked already is sent in full, and not as its number.
        """
        known = len(self.links)
        self._items_left = max_bytes / BYTES_PER_ITEM
        try:
            wrapped = self._content(value, 0) if is_content else self._wrapped(value, 0)
            return Encoder(self.encode_object, max_bytes).encode(wrapped)
        except BaseException:
            self.links.keep_first(known)
            raise

    def _wrapped(self, value: Any, level: int) -> Any:
        """Return the value with links and objects replaced by what stands for them in a message."""
        if type(value) in plain.SCALARS:
            return value
        if (number := self.links.number_of(value)) is not None:
            return Parts("link", number)
        if not plain.is_plain(value):
            return self.encode_object(value)
        content = self._content(value, level)
        if plain.is_mutable(value) and (not level or len(self.links) < MOST_LINKS):
            return Parts("new_link", self.links.add(value), content)
        return content

    def _content(self, value: Any, level: int) -> Any:
        if type(value) not in plain.CONTAINERS:
            return value
        self._items_left -= len(value)
        if level > MOST_LEVELS or self._items_left < 0:
            raise TooLarge
        return plain.with_items(value, lambda item: self._wrapped(item, level + 1))

    def _pack(self, subject: str, values: tuple[Any, ...]) -> str:
        changed = []
        for number in self.links.take_changed():
            with contextlib.suppress(TooLarge):
                changed.append(
                    [number, self.encoded_within(self.links[number], float("inf"), is_content=True)]
                )
        message: dict[str, Any] = {
            "subject": subject,
            "changed": changed,
            "values": [self.encoded(each) for each in values],
        }
        message["library_state"] = self._library_state.take_changes()
        if self.shares_files:
            message["files"] = self.files.take_changes()
        self.has_sent |= bool(changed or message.get("files", {}).get("files"))
        return json.dumps({**message, **self.extra_fields()})

    def _unpack(self, packed: str) -> tuple[str, list[Any]]:
        message = json.loads(packed)
        for number, content in message["changed"]:
            plain.replace_content(self.links[number], decode(content, self.builders))
        # Only these count as known. What changed with them, such as a view of the same array, is still to be sent.
        for number, _ in message["changed"]:
            self.links.add(self.links[number], number)
        values = [decode(each, self.builders) for each in message["values"]]
        self._library_state.adopt(message["library_state"])
        if "files" in message:
            self.files.adopt(message["files"])
        self.read_extra_fields(message)
        return message["subject"], values


def description(value: Any) -> dict[str, Any]:
    """Describe an object, with the fields of `RemoteInfo`."""
    kind = type(value)
    bases = tuple(base for base, _ in builtin.SPLITTERS if base.__name__ != "SimpleNamespace")
    is_named = issubclass(kind, type) or "function" in kind.__name__.lower() or kind.__name__ == "ufunc"
    is_like_data = issubclass(kind, (*bases, Mapping, MappingView, Set)) or any(
        hasattr(kind, method) for method in ("__array__", "__array_interface__", "__float__", "tocoo")
    )
    return {
        "classes": [[str(each.__module__), each.__qualname__] for each in kind.__mro__[:-1] or [kind]],
        "name": name_of(value) if is_named else None,
        "is_callable": callable(value),
        "has_copy": is_like_data or plain.is_plain(value),
        "is_large": plain.is_plain(value),
    }


def name_of(function_or_class: Any) -> list[str]:
    """Return the module and the qualified name."""
    name = getattr(function_or_class, "__qualname__", None) or getattr(function_or_class, "__name__", "")
    return [str(getattr(function_or_class, "__module__", "")), str(name)]


def call_with(function: Callable[..., Any], keywords: tuple[str, ...], *values: Any) -> Any:
    """Make a call as a message spells it: the last values belong to `keywords`, and the rest are positional."""
    count = len(values) - len(keywords)
    return function(*values[:count], **dict(zip(keywords, values[count:])))
