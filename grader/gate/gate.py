"""Look for secrets in what is about to leave for students. Files are refused, and feedback is cut short."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property

import msgspec

from grader.assignment.files import GIVEN_FOLDER, grading_only
from grader.assignment.folder import Assignment
from grader.code.markers import refuse_false_markers
from grader.files.notebooks import CODE_SUFFIXES
from grader.files.tables import cell_value
from grader.gate.secrets import Passage, Secrets, SecretValue
from grader.gate.texts import is_named, numbers_in, squeezed, texts_in
from grader.model.errors import AssignmentError, GraderError
from grader.model.messages import Message, text
from grader.model.result import CheckResult, Note, Result, note

# In characters other than spaces: less than the first is an idiom, and outside code the second is always a quotation.
SHORTEST_QUOTE, LONG_QUOTE = 20, 40
# This many lines, all of one answer and close together, are a copy of it even among given code.
FEWEST_COPIED_LINES = 3
FEWEST_KEY_ROWS = 10
WITHHELD = text("The details are left out, as they would give an answer away.")
# A secret, and the number of the line on which it was found.
Found = tuple[Passage | SecretValue, int]


class Gate:
    """All that students get of one assignment passes through here. One serves a whole class."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._secrets = Secrets(assignment)

    def check_markers(self) -> None:
        """Raise AssignmentError if the teacher's files have something that looks like a marker and is not one."""
        if self._secrets.template:
            return
        for marked in self._secrets.marked:
            refuse_false_markers(marked)
        for module in self._secrets.modules.values():
            refuse_false_markers(module, may_be_blank=True)

    def released(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Return those of `files` that students may have. Raise AssignmentError if one that they need holds a secret."""
        self.check_markers()
        assignment, released = self._assignment, {}
        for_grading = grading_only(assignment.folder)
        for name, content in files.items():
            if name.removeprefix(f"{GIVEN_FOLDER}/") in for_grading:
                continue
            leak = next(self._leaks(name, content), None)
            # nbgrader takes a whole folder, where a stray backup is nobody's choice.
            is_stray = assignment.format_authoring and name in assignment.given and not name.endswith(".py")
            if leak is None:
                released[name] = content
            elif not is_stray or is_named(name, self._secrets.told):
                raise AssignmentError(
                    f"{leak}, so nothing is handed out. Remove that or, if students may see it, list the line "
                    "or the value under `not_secret` in assignment.toml."
                )
        return released

    def screened(self, result: Result, own_files: Callable[[], Mapping[str, bytes]]) -> Result:
        """Return the result without any secret in what its student is shown. No score changes.

        What is in the student's `own_files`, and a value that they got right, is no secret to them.
        """
        own = cache(lambda: "\n".join(part for file in own_files().items() for _, part in texts_in(*file)))
        passed = {check.id for check in result.checks if check.status == "passed"}
        withheld: dict[str, None] = {}

        def is_secret(shown: str) -> bool:
            # A fault of the assignment is reported by its checks, and must not stop a class.
            with suppress(GraderError):
                if any(self._found_in(shown)):
                    for secret, _ in self._found_in(shown, known=own(), passed=passed):
                        withheld[secret.what] = None
                        return True
            return False

        checks = [check if check.hidden else _screened_check(check, is_secret) for check in result.checks]
        notes = [_screened_note(each, is_secret) for each in result.notes]
        flags = [
            note("feedback_withheld", text("Some feedback is left out, as it would show {what}.", what=what))
            for what in withheld
        ]
        return result.changed(checks=checks, notes=notes, flags=[*result.flags, *flags]) if flags else result

    def _leaks(self, name: str, content: bytes) -> Iterator[str]:
        """Describe each secret in a file."""
        seed = self._assignment.secret_seed.encode()
        for place, part in texts_in(name, content):
            for secret, line in self._found_in(part, is_code=name.endswith(CODE_SUFFIXES)):
                yield f"{place}, line {line} holds {secret.what}"
            if seed and seed in (compact := squeezed(part)):
                yield f"{place}, line {_line_of(compact, seed)} holds the secret seed"
            if line := self._first_key_row(part):
                yield f"{place}, line {line} holds rows of the answer key"
            if any(array in part for array in self._secrets.arrays):
                yield f"{place} holds the hidden inputs or their answers"

    def _found_in(
        self, shown: str, *, is_code: bool = False, known: str = "", passed: Collection[str] = ()
    ) -> Iterator[Found]:
        """Yield the secrets in a text, except those that are in the text `known` or are the answers to `passed` checks."""
        compact, own = squeezed(shown), squeezed(known)
        for passage, untold in self._untold_lines.items() if compact else ():
            present = {line for line in passage.lines if line in compact and line not in own}
            numbers = sorted(_line_of(compact, line) for line in present)
            # Two pieces of code share lines by chance, so one has to hold most of the other.
            half = sum(map(len, untold)) / 2
            enough = max(SHORTEST_QUOTE, half if is_code else min(half, LONG_QUOTE))
            is_copy = (
                not passage.is_test
                and len(present - self._allowed_lines) == len(passage.lines) >= FEWEST_COPIED_LINES
                and numbers[-1] - numbers[0] < 3 * len(numbers)
            )
            if is_copy or sum(map(len, present & untold)) >= enough:
                yield passage, numbers[0]
        for value, line in self._values_in(shown):
            is_own = value.check in passed or value in dict(self._values_in(known))
            if not (is_own or value in self._told_values):
                yield value, line

    def _values_in(self, shown: str) -> Iterator[tuple[SecretValue, int]]:
        values = self._secrets.values
        compact = squeezed(shown) if values else b""
        yield from (
            (each, _line_of(compact, each.text)) for each in values if each.text and each.text in compact
        )
        by_spelling = {spelling: each for each in values for spelling in each.numbers}
        for spelling, position in numbers_in(shown) if by_spelling else ():
            if value := by_spelling.pop(spelling, None):
                yield value, shown.count("\n", 0, position) + 1

    @cached_property
    def _untold_lines(self) -> dict[Passage, set[bytes]]:
        """For each passage, its lines that are not in given code or in the task's text as well."""
        told = squeezed(self._secrets.told)
        return {each: {line for line in each.lines if line not in told} for each in self._secrets.passages}

    @cached_property
    def _allowed_lines(self) -> set[bytes]:
        return {line for each in self._assignment.settings.not_secret for line in squeezed(each).split()}

    @cached_property
    def _told_values(self) -> set[SecretValue]:
        """The values that the task states, or that the data holds, as it does the largest price."""
        assignment = self._assignment
        files = {
            name: each
            for name, each in assignment.given.items()
            if name not in grading_only(assignment.folder)
        }
        with suppress(GraderError):
            files |= assignment.data.files
        texts = [self._secrets.told, *(part for file in files.items() for _, part in texts_in(*file))]
        bare = [(each, each.text.strip(b'"')) for each in self._secrets.values if each.text]
        words = {each for compact in map(squeezed, texts) for each, word in bare if word in compact}
        return words | {value for each in texts for value, _ in self._values_in(each)}

    def _first_key_row(self, table: str) -> int:
        """Return the first line of a table that agrees with the key throughout, or 0. A sample submission does not."""
        key, agreeing = self._secrets.key, {}
        for number, line in enumerate(table.splitlines() if key else (), 1):
            row_id, *cells = (cell_value(cell.strip('" ')) for cell in re.split(r"[,;\t]", line))
            if cells and (answer := list(key.get(row_id, ()))):
                if answer not in (cells[: len(answer)], cells[-len(answer) :]):
                    return 0
                agreeing[number] = tuple(answer)
        is_key = len(agreeing) >= min(FEWEST_KEY_ROWS, len(key)) and len(set(agreeing.values())) > 1
        return min(agreeing) if is_key else 0


def _screened_check(check: CheckResult, is_secret: Callable[[str], bool]) -> CheckResult:
    if check.status == "passed":
        return check
    return check.changed(
        text=check.text and _screened_message(check.text, is_secret),
        hint=check.hint and _screened_message(check.hint, is_secret),
        place=None if check.place and is_secret(check.place.code) else check.place,
        source="" if is_secret(check.source) else check.source,
        snippet="" if is_secret(check.snippet) else check.snippet,
    )


def _screened_note(remark: Note, is_secret: Callable[[str], bool]) -> Note:
    place = None if remark.place and is_secret(remark.place.code) else remark.place
    return note(remark.id, _screened_message(remark.text, is_secret), place)


def _screened_message(message: Message, is_secret: Callable[[str], bool]) -> Message:
    """Put "…" for each secret value in a message. If its own words are the secret, replace it whole."""

    def screened(value: str | int | Message | list[Message]) -> str | int | Message | list[Message]:
        if isinstance(value, list):
            return [_screened_message(each, is_secret) for each in value]
        if isinstance(value, Message):
            return _screened_message(value, is_secret)
        return "…" if is_secret(str(value)) else value

    if not is_secret(str(message)):
        return message
    cut = msgspec.structs.replace(
        message, params={name: screened(each) for name, each in message.params.items()}
    )
    return msgspec.structs.replace(WITHHELD, failure=message.failure) if is_secret(str(cut)) else cut


def _line_of(compact: bytes, part: bytes) -> int:
    return compact.count(b"\n", 0, compact.index(part)) + 1
