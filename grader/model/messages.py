"""Text for people, kept as an id with parameters so that it renders in any language.

As in gettext, the id is the English sentence. A stored result therefore reads in English with no catalog.
"""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import msgspec

LANGUAGES = ("en", "ru")
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Message(msgspec.Struct, frozen=True):
    id: str
    params: "dict[str, str | int | Message | list[Message]]" = {}

    def __str__(self) -> str:
        return ENGLISH(self)


def text(template: str, /, **params: object) -> Message:
    """A sentence with values in it, kept so that it can still be translated.

    >>> str(text("Got {count} rows.", count=3))
    'Got 3 rows.'
    """
    return Message(template, {name: _parameter(value) for name, value in params.items()})


def language_of_locale() -> str:
    setting = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return setting[:2] if setting[:2] in LANGUAGES else "en"


def as_message(sentence: Message | str) -> Message:
    return sentence if isinstance(sentence, Message) else Message(sentence)


def joined(sentences: Iterable[Message], separator: str = " ") -> Message:
    parts = list(sentences)
    return parts[0] if len(parts) == 1 else Message("{parts}", {"parts": parts, "separator": separator})


def shortened(content: str, length: int) -> str:
    """At most `length` characters, without the lone surrogates that UTF-8 cannot hold."""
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
