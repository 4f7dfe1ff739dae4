"""Text for people, kept as an id with parameters so that it renders in any language.

As in gettext, the id is the English sentence. A stored result therefore reads in English with no catalog.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

LANGUAGES = ("en", "ru")
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why code did not finish: it raised an `error`, passed a `limit`, or its Python `ended` for no known reason.

    Whatever decides on a failure reads these fields, so that a message can be reworded freely.
    """

    kind: Literal["error", "limit", "ended"]
    # The exception's class, the limit, or the signal that ended Python.
    name: str = ""
    # The exception's own message.
    detail: str = ""

    @property
    def missing_module(self) -> str:
        """The module that Python says it cannot find, or ""."""
        found = re.search(r"No module named '([\w.]+)'", self.detail)
        return found[1] if found else ""


class Message(msgspec.Struct, frozen=True):
    id: str
    params: "dict[str, str | int | Message | list[Message]]" = {}
    # The failure that this sentence tells of. It stays with it, in whatever longer message it is quoted.
    failure: Failure | msgspec.UnsetType = msgspec.UNSET

    @property
    def failures(self) -> list[Failure]:
        """Its own failure, and those of the messages that it quotes."""
        parts = (
            each for value in self.params.values() for each in (value if isinstance(value, list) else [value])
        )
        quoted = [failure for each in parts if isinstance(each, Message) for failure in each.failures]
        return [self.failure, *quoted] if self.failure else quoted

    def telling_of(self, failure: Failure) -> "Message":
        return msgspec.structs.replace(self, failure=failure)

    def __str__(self) -> str:
        return ENGLISH(self)


def text(template: str, /, **params: object) -> Message:
    """Return a sentence with values in it, in a form that can still be translated.

    >>> str(text("Got {count} rows.", count=3))
    'Got 3 rows.'
    """
    return Message(template, {name: _parameter(value) for name, value in params.items()})


def error_text(summary: str) -> Message:
    """Return the message for an exception, from its last line in a traceback.

    >>> error_text("KeyError: 'age'").failures
    [Failure(kind='error', name='KeyError', detail="'age'")]
    """
    name, _, detail = shortened(summary, 1000).partition(": ")
    return text("{error}", error=summary).telling_of(Failure("error", name, detail))


def language_of_locale() -> str:
    setting = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return setting[:2] if setting[:2] in LANGUAGES else "en"


def as_message(sentence: Message | str) -> Message:
    return sentence if isinstance(sentence, Message) else Message(sentence)


def joined(sentences: Iterable[Message], separator: str = " ") -> Message:
    parts = list(sentences)
    return parts[0] if len(parts) == 1 else Message("{parts}", {"parts": parts, "separator": separator})


def shortened(content: str, length: int) -> str:
    """Cut text to `length` characters, and replace the lone surrogates that UTF-8 cannot hold."""
    kept = content if len(content) <= length else content[: length - 1] + "…"
    return kept.encode(errors="replace").decode()


def _parameter(value: object) -> str | int | Message:
    if isinstance(value, Message) or type(value) is int:
        return value
    return shortened(f"{value:.6g}" if isinstance(value, float) else str(value), 1000)


class Translator:
    """Renders messages in one language, from the grader's catalog and those of assignment folders."""

    def __init__(self, language: str = "en", folders: Iterable[Path] = ()) -> None:
        self.language = language
        self.catalog: dict[str, str] = {}
        if language != "en":
            for folder in (Path(__file__).parent.parent, *folders):
                self.catalog.update(read_catalog(folder / "locale" / f"{language}.po"))

    def __call__(self, sentence: Message | str, /, **params: object) -> str:
        message = sentence if isinstance(sentence, Message) else text(sentence, **params)

        def fill(placeholder: re.Match[str]) -> str:
            value = message.params.get(placeholder[1], placeholder[0])
            if isinstance(value, list):
                return str(message.params.get("separator", " ")).join(map(self, value))
            return self(value) if isinstance(value, Message) else str(value)

        return PLACEHOLDER.sub(fill, self.catalog.get(message.id, message.id))


@cache
def read_catalog(path: Path) -> Mapping[str, str]:
    if not path.is_file():
        return {}
    from babel.messages.pofile import read_po

    with path.open("rb") as file:
        entries = read_po(file)
    return {str(entry.id): str(entry.string) for entry in entries if entry.id and entry.string}


ENGLISH = Translator()
