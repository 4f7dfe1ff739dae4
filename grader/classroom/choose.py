"""Among the files that a student sent, choose the main one and the table, by their content."""

import ast
import hashlib
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from grader.assignment.folder import Assignment
from grader.code.program import Program
from grader.files.archives import FileEntry, decompressed, zip_entries
from grader.files.notebooks import CODE_SUFFIXES, code_of
from grader.files.tables import is_table, stem_of
from grader.files.trees import imports_module, lay_out
from grader.grading.grader import Grader
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.result import Note, note
from grader.model.settings import MEGABYTE
from grader.model.submission import File, Submission
from grader.predictions.settings import TEMPLATE

Rank = tuple[int, ...]
MOST_CANDIDATES = 200
# Files that rank the same in this many respects are a close call.
DECISIVE_RESPECTS = 3
# No table of predictions is larger than this, for each line of the course's longest data file.
MOST_BYTES_PER_LINE, MOST_LINES_PER_LINE = 10_000, 20
FINAL_NAME = re.compile("final|submi|solution|итог|решен", re.IGNORECASE)


@dataclass
class Choice:
    submission: Submission
    # Why there is nothing to grade.
    problem: Message | None = None
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class FileCandidate:
    """It holds no content, so that a folder of large files takes no more memory than one of them."""

    entry: FileEntry
    digest: bytes
    rank: Rank

    @cached_property
    def file(self) -> File:
        assert self.entry.read
        return File(self.entry.path, self.entry.read())


def choose(student: str, entries: Sequence[FileEntry], grader: Grader) -> Choice:
    assignment, problems = grader.assignment, list[Message]()
    entries = list(_with_zips_opened(entries, grader, problems))
    code = _ranked(_own_code(entries, assignment), lambda file: _rank_code(file, grader), problems)
    code = _with_named_first(code, assignment)
    small = [entry for entry in _own_tables(entries, assignment) if _is_small(entry, assignment, problems)]
    tables = _ranked(small, lambda file: _rank_table(file, assignment), problems)
    if code and tables and not _outranks_notebook(tables[0].file, student, assignment):
        tables = []
    if not (code or tables):
        names = ", ".join(entry.name for entry in entries[:10])
        no_file = (
            text("None of these files can be graded: {files}.", files=names)
            if entries
            else text("The folder is empty.")
        )
        return Choice(Submission(student), problems[0] if problems else no_file)
    submission = Submission(student, table=tables[0].file if tables else None)
    if code:
        main = code[0]
        others = [each for each in entries if not (tables and each is tables[0].entry)]
        tree = lay_out(main.entry, main.file.content, others, assignment.wanted_files, grader.limits)
        submission = replace(submission, files=tree.files, main=tree.main, main_name=main.file.name)
        problems += [problem for problem in tree.left_out if problem not in problems]
        code = [main, *(each for each in code[1:] if _is_rival(each, main, assignment))]
    notes = [note("file_skipped", problem) for problem in problems[:5]]
    return Choice(submission, None, [*notes, *_choice_note(code), *_choice_note(tables)])


def _with_zips_opened(
    entries: Sequence[FileEntry], grader: Grader, problems: list[Message]
) -> Iterator[FileEntry]:
    for entry in entries:
        if entry.read and entry.name.lower().endswith(".zip"):
            try:
                inner = zip_entries(io.BytesIO(entry.read()), entry.name, grader.limits)
                yield from (replace(each, parts=(*entry.parts, *each.parts)) for each in inner if each.read)
            except InputError as error:
                problems.append(error.message)
        yield entry


def _own_code(entries: Sequence[FileEntry], assignment: Assignment) -> list[FileEntry]:
    """Without the student's copies of the assignment's helper modules."""
    given = tuple(f"/{path}" for path in assignment.given.keys() - assignment.wanted_files)
    code = [entry for entry in entries if entry.name.lower().endswith(CODE_SUFFIXES)]
    return [entry for entry in code if not "/".join(("", *entry.own_parts)).endswith(given)] or code


def _with_named_first(code: list[FileCandidate], assignment: Assignment) -> list[FileCandidate]:
    """The notebook that the assignment names is the main file, unless the work is plainly in a copy of it.

    It may be as it was handed out, with all the work in a module that it imports.
    """
    names = {path.rpartition("/")[2] for path in assignment.notebooks}
    named = next((each for each in code if each.entry.own_parts[-1] in names), None)
    if named is None or named is code[0]:
        return code
    scripts = [each for each in code if each.entry.name.endswith(".py")]
    modules = [each for each in scripts if imports_module(named.file.content, each.entry.own_parts[-1])]
    # In how much work it shows, and in how few blanks are left.
    is_level = named.rank[: DECISIVE_RESPECTS + 1] >= code[0].rank[: DECISIVE_RESPECTS + 1]
    is_worked_in = is_level or (code[0] in scripts and all(named.rank[:2]))
    return (
        [named, *(each for each in code if each not in (named, *modules))]
        if modules or is_worked_in
        else code
    )


def _own_tables(entries: Sequence[FileEntry], assignment: Assignment) -> list[FileEntry]:
    if not any(check.takes_table for check in assignment.checks):
        return []
    files = assignment.settings.files
    data_names = {name.lower() for role, file in files.items() if role != TEMPLATE for name in file.names}
    return [entry for entry in entries if is_table(entry.name) and entry.name.lower() not in data_names]


def _is_small(table: FileEntry, assignment: Assignment, problems: list[Message]) -> bool:
    """Whether it is small enough to be predictions. A training log is not worth the memory that reading it takes."""
    if table.size < MEGABYTE and not table.name.lower().endswith(".gz"):
        return True
    data = assignment.data
    contents = [*data.files.values(), data.key.content if data.key else b""]
    lines = 1000 + max(content.count(b"\n") for content in contents)
    try:
        if table.read and table.size <= lines * MOST_BYTES_PER_LINE:
            content = decompressed(table.name, table.read())
            if (
                len(content) <= lines * MOST_BYTES_PER_LINE
                and content.count(b"\n") <= lines * MOST_LINES_PER_LINE
            ):
                return True
        problems.append(text("{file} is far too large to be predictions.", file=table.path))
    except InputError as error:
        problems.append(error.message)
    return False


def _ranked(
    entries: Sequence[FileEntry], rank: Callable[[File], Rank], problems: list[Message]
) -> list[FileCandidate]:
    """The best first. Of equals, that is the deepest, and then the last by name."""
    candidates = []
    for entry in sorted(entries, key=lambda entry: len(entry.parts))[:MOST_CANDIDATES]:
        try:
            assert entry.read
            file = File(entry.path, entry.read())
        except InputError as error:
            problems.append(error.message)
            continue
        digest = hashlib.sha256(file.content).digest()
        candidates.append(FileCandidate(entry, digest, rank(file) if len(entries) > 1 else ()))
    return sorted(candidates, key=lambda candidate: candidate.rank)[::-1]


def _rank_code(file: File, grader: Grader) -> Rank:
    try:
        source = Program({file.name: file.content}, file.name, grader.limits).main
    except InputError:
        return (-1,)
    assignment, code = grader.assignment, code_of(source.cells)
    progress = sum(check.progress_in(source) for check in assignment.checks)
    return (
        bool(progress) or any(word in code for word in assignment.settings.recognise),
        not assignment.is_untouched(code),
        progress,
        -source.blanks,
        bool(FINAL_NAME.search(file.name.rpartition("/")[2])),
        ".ipynb" in file.name,
        sum(1 for statement in source.statements for top in statement.tree for _ in ast.walk(top)),
    )


def _rank_table(file: File, assignment: Assignment) -> Rank:
    """Never by score: that would let a student send many and keep the luckiest."""
    rank = next(check for check in assignment.checks if check.takes_table).rank_table(file)
    name = file.name.rpartition("/")[2].lower()
    return (rank.is_valid, rank.is_filled_in, rank.is_attempt, "final" in name, bool(FINAL_NAME.search(name)))


def _outranks_notebook(table: File, student: str, assignment: Assignment) -> bool:
    """A repository holds the template and other tables too, and those must not displace the notebook."""
    is_valid, is_filled_in, *_ = _rank_table(table, assignment)
    is_meant = FINAL_NAME.search(table.name) or stem_of(table.name).casefold() == student.casefold()
    return bool(is_valid or (is_filled_in and is_meant))


def _is_rival(other: FileCandidate, main: FileCandidate, assignment: Assignment) -> bool:
    """Whether it could have been graded instead of the main file, rather than along with it."""
    if all(check.needs.file for check in assignment.checks if check.needs) and assignment.wanted_files:
        return False
    name = other.entry.own_parts[-1]
    is_relevant_module = other.rank[0] and name.removesuffix(".py").encode() not in main.file.content
    return bool(is_relevant_module if name.endswith(".py") else name not in assignment.wanted_files)


def _choice_note(candidates: Sequence[FileCandidate]) -> list[Note]:
    if len(candidates) < 2:
        return []
    best, *others = candidates
    is_close = any(
        other.rank[:DECISIVE_RESPECTS] == best.rank[:DECISIVE_RESPECTS] and other.digest != best.digest
        for other in others
    )
    names = ", ".join(sorted(other.entry.path for other in others)[:10])
    message = text(
        "Of several files, {file} was graded. The others: {others}.", file=best.file.name, others=names
    )
    return [note("close_choice" if is_close else "file_chosen", message)]
