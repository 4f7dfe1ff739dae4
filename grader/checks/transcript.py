"""What a check asked of a kernel, step by step. Snippets and the search for a repair both repeat a part of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from grader.model.settings import MEGABYTE
from grader.sandbox.host.protocol import Reply

MOST_STEPS, MOST_BYTES = 10_000, 64 * MEGABYTE
BYTES_PER_CALLBACK, MOST_CALLBACK_BYTES = 200, 2 * MEGABYTE
CHANGING_ACTIONS = ("call", "set", "set_item", "next")
# An object's number in the kernel, then the keys that lead to a part of it.
Path = tuple[Any, ...]


@dataclass(eq=False)
class Request:
    """One request. Its arguments are encoded, so they stay as they were sent."""

    action: str
    arguments: list[Any]
    reply: Reply | None = None
    error: BaseException | None = None
    # Each callback meanwhile: the student's call, and what it was answered.
    callbacks: list[tuple[Reply, dict[str, Any]]] = field(default_factory=list)
    # For a call, the keywords as the student's function spells them.
    keywords: Sequence[str] = ()

    @property
    def made(self) -> list[int]:
        """The numbers of the objects that it made: its result and, for a call, the list of its arguments."""
        if self.reply is None:
            return []
        return [self.reply.handle, *([self.reply.arguments] if self.action == "call" else [])]

    @property
    def gave_object(self) -> bool:
        """Whether its result is something other than plain data."""
        return bool(self.reply and isinstance(self.reply.value, dict) and "object" in self.reply.value)

    @property
    def only_names_code(self) -> bool:
        """Whether it looks up a function, a class or a module, which are taken to have no state."""
        match self.action, self.reply and self.reply.value:
            case ("lookup", {"object": [_, "function" | "type" | "module", _]}) | ("import", _):
                return True
        return False


class Transcript:
    """The requests of one session with the student's kernel, in order, up to a limit on their size."""

    def __init__(self) -> None:
        self.steps: list[Request] = []
        # An object that came inside another has a number of its own, which no step made.
        self.inner_paths: dict[int, Path] = {}
        # False once there was more than is worth keeping.
        self.is_complete = True
        self._callback_bytes = 0

    def add(self, step: Request, sent_bytes: float) -> None:
        self.is_complete &= len(self.steps) < MOST_STEPS and sent_bytes < MOST_BYTES
        if self.is_complete:
            self.steps.append(step)

    def add_callback(self, step: Request, call: Reply, answer: dict[str, Any]) -> None:
        """Note a callback made during `step`. The student decides how many there are, so they have a limit."""
        if self.is_complete:
            step.callbacks.append((call, answer))
            self._callback_bytes += BYTES_PER_CALLBACK + len(msgspec.json.encode([call.value, answer]))
            self.is_complete = self._callback_bytes < MOST_CALLBACK_BYTES

    def from_step(self, path: Path) -> Path:
        """Return a path to the same object that starts at an object which a step made."""
        return (*self.inner_paths[path[0]], *path[1:]) if path[0] in self.inner_paths else path

    def step_that_made(self, path: Path) -> Request | None:
        number = self.from_step(path)[0]
        return next((step for step in self.steps if number in step.made), None)

    def leading_to(self, last: Request) -> list[Request]:
        """Return the steps that it takes to repeat `last`, in order and with `last` at the end.

        They are those that made or may have changed what it uses, and those that set the seed and helpers in
        force.
        """
        earlier = self.steps[: self.steps.index(last)]
        uses = {step: self._used_by(step) for step in (*earlier, last)}
        related = _related(last, uses)
        needed, kept = set(uses[last]), [last]
        is_seeded = is_restored = False
        for step in reversed(earlier):
            is_restored |= step.action == "restore"
            may_change = step.action in CHANGING_ACTIONS and step.reply and related.intersection(uses[step])
            is_in_force = (step.action == "seed" and not is_seeded) or (
                step.action == "replace" and not is_restored
            )
            if may_change or is_in_force or needed.intersection(step.made):
                kept.append(step)
                needed.update(uses[step])
            is_seeded |= step.action == "seed"
        return kept[::-1]

    def script(self, steps: Sequence[Request], answer: Path | None) -> dict[str, Any]:
        """Return a script that has a kernel repeat `steps`.

        The kernel replies with the object at `answer` or, if that is None, with the last result.
        """

        def from_steps(encoded: Any) -> Any:
            if isinstance(encoded, dict):
                return {
                    tag: list(self.from_step(tuple(parts))) if tag == "handle" else from_steps(parts)
                    for tag, parts in encoded.items()
                }
            return list(map(from_steps, encoded)) if isinstance(encoded, list) else encoded

        return {
            "steps": [(step.action, from_steps(step.arguments), step.made) for step in steps],
            "answer": answer,
        }

    def _used_by(self, step: Request) -> list[int]:
        return [self.from_step(tuple(parts))[0] for parts in tagged(step.arguments, "handle")]


def tagged(encoded: Any, tag: str) -> Iterator[list[Any]]:
    """Yield the parts of every value in `encoded` that has this tag."""
    if isinstance(encoded, dict):
        if tag in encoded:
            yield encoded[tag]
        else:
            yield from tagged(list(encoded.values()), tag)
    elif isinstance(encoded, list):
        for part in encoded:
            if isinstance(part, dict | list):
                yield from tagged(part, tag)


def _related(last: Request, uses: dict[Request, list[int]]) -> set[int]:
    """Return the objects that may share state with those that `last` uses, since some step used both."""
    stateless = {number for step in uses if step.only_names_code for number in step.made}
    groups: dict[int, list[list[int]]] = {}
    for step, used in uses.items():
        together = [number for number in (*used, *step.made) if number not in stateless]
        for number in together:
            groups.setdefault(number, []).append(together)
    related, pending = set(), [number for number in uses[last] if number not in stateless]
    while pending:
        number = pending.pop()
        related.add(number)
        pending += (other for together in groups.pop(number, ()) for other in together)
    return related
