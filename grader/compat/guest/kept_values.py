"""Keep, in a tester, the plain values that locked cells gave their variables."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection
from typing import Any

from grader.compat.guest.student import COPY_BYTES
from grader.sandbox.guest.codec import Encoder, decode


class KeptValues:
    """Each value is kept as text, so nothing that a test or the student's code does can change it."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._watched: Collection[str] = ()
        # The copies that the present case reads in place of the student's values.
        self.restored: dict[str, Any] = {}
        # The names that the present case found with another value.
        self.changed: set[str] = set()

    def keep(self, name: str, value: Any) -> None:
        """Keep a value if it is plain data, and not large. Otherwise nothing is known about this name any more."""
        self._texts.pop(name, None)
        if text := _as_text(value):
            self._texts[name] = text

    def compute(self, name: str, code: str) -> bool:
        """Keep the value that `code` gives the name. Return whether that worked."""
        names: dict[str, Any] = {}
        with contextlib.suppress(Exception), contextlib.redirect_stdout(None):
            exec(code, names)
            # As it would be after the way here from the student's kernel, which may reorder a set.
            self.keep(name, _from_text(_as_text(names[name])))
            return True
        return False

    def begin(self, watched: Collection[str], restored: Collection[str]) -> None:
        self._watched, self.changed = watched, set()
        self.restored = {name: _from_text(self._texts[name]) for name in restored if name in self._texts}

    def compare(self, values: dict[str, Any]) -> None:
        """Note which of these watched names no longer have the value that was kept."""
        for name, value in values.items():
            is_open = name in self._watched and name in self._texts and name not in self.changed
            if is_open and _as_text(value) != self._texts[name]:
                self.changed.add(name)


def _as_text(value: Any) -> str:
    """Return plain data as JSON, and "" for anything else."""
    try:
        return json.dumps(Encoder(_refuse, COPY_BYTES).encode(value))
    except Exception:
        return ""


def _from_text(text: str) -> Any:
    return decode(json.loads(text), {})


def _refuse(value: Any) -> Any:
    raise TypeError("not plain data")
