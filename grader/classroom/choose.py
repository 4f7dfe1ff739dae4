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
from grader.files.trees import COPY_NUMBER, imports_module, lay_out
from grader.files.weights import is_weights
from grader.grading.grader import Grader
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.result import Note, note
from grader.model.settings import MEGABYTE
from grader.model.submission import File, Submission
from grader.predictions.settings import TEMPLATE

# How likely a file is to be the student's work. Ranks are compared as tuples, and the larger wins.
Rank = tuple[int, ...]
MOST_CANDIDATES = 200
# Two files are a close call if their ranks start with this many equal fields.
DECISIVE_FIELDS = 3
# No table of predictions is larger than this, for each line of the course's longest data file.
MOST_BYTES_PER_LINE, MOST_LINES_PER_LINE = 10_000, 20
FINAL_NAME = re.compile("final|submi|solution|итог|решен", re.IGNORECASE)


@dataclass
class Choice:
    """The files to grade, with notes on those that were passed over."""

    submission: Submission
    # Why there is nothing to grade.
    problem: Message | None = None
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class FileCandidate:
    """A file that could be graded. Its content is read on demand, so only one large file is in memory."""

    entry: FileEntry
    digest: bytes
    rank: Rank

    @cached_property
    def file(self) -> File:
        assert self.entry.read
        return File(self.entry.path, self.entry.read())


def choose(student: str, entries: Sequence[FileEntry], grader: Grader) -> Choice:
    """Build a submission from one student's files: the best code file, its modules, and the best table."""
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
        tree = lay_out(
            main.entry,
            main.file.content,
            others,
            assignment.wanted_files,
            grader.limits,
            takes_weights=assignment.takes_weights,
        )
        submission = replace(submission, files=tree.files, main=tree.main, main_name=main.file.name)
        problems += [problem for problem in tree.left_out if problem not in problems]
        code = [main, *(each for each in code[1:] if _is_rival(each, main, assignment))]
    notes = [note("file_skipped", problem) for problem in problems[:5]]
    return Choice(submission, None, [*notes, *_choice_note(code), *_choice_note(tables)])


def _with_zips_opened(
    entries: Sequence[FileEntry], grader: Grader, problems: list[Message]
) -> Iterator[FileEntry]:
    """Yield the entries, and the files inside any zip among them. A bad zip adds to `problems`."""
    for entry in entries:
        if entry.read and entry.name.lower().endswith(".zip"):
            try:
                content = entry.read()
                inner = (
                    [] if is_weights(content) else zip_entries(io.BytesIO(content), entry.name, grader.limits)
                )
                yield from (replace(each, parts=(*entry.parts, *each.parts)) for each in inner if each.read)
            except InputError as error:
                problems.append(error.message)
        yield entry


def _own_code(entries: Sequence[FileEntry], assignment: Assignment) -> list[FileEntry]:
    """Return the code files, without copies of the assignment's helper modules unless there is nothing else."""
    given = tuple(f"/{path}" for path in assignment.given.keys() - assignment.wanted_files)
    code = [entry for entry in entries if entry.name.lower().endswith(CODE_SUFFIXES)]
    return [entry for entry in code if not "/".join(("", *entry.own_parts)).endswith(given)] or code


def _with_named_first(code: list[FileCandidate], assignment: Assignment) -> list[FileCandidate]:
    """Move the notebook that the assignment names to the front, unless the work is in another notebook.

    It goes first if any of these holds:

    - It imports one of the student's modules. The notebook may then be untouched, with all the work in the module.
    - It shows as much work as the best file, and has no more blanks.
    - The best file is a script, and the notebook is of this assignment and has been edited.
    """
    names = {path.rpartition("/")[2] for path in assignment.notebooks}
    exact = [each for each in code if each.entry.own_parts[-1] in names]
    renumbered = [each for each in code if COPY_NUMBER.sub("", each.entry.own_parts[-1]) in names]
    named = next(iter(exact or renumbered), None)
    if named is None or named is code[0]:
        return code
    scripts = [each for each in code if each.entry.name.endswith(".py")]
    modules = [each for each in scripts if imports_module(named.file.content, each.entry.own_parts[-1])]
    shows_as_much_work = named.rank[: DECISIVE_FIELDS + 1] >= code[0].rank[: DECISIVE_FIELDS + 1]
    is_edited = all(named.rank[:2])
    if modules or shows_as_much_work or (code[0] in scripts and is_edited):
        return [named, *(each for each in code if each not in (named, *modules))]
    return code


def _own_tables(entries: Sequence[FileEntry], assignment: Assignment) -> list[FileEntry]:
    """Return the tables that could be predictions. The course's data files cannot, but its template can."""
    if not any(check.takes_table for check in assignment.checks):
        return []
    files = assignment.settings.files
    data_names = {name.lower() for role, file in files.items() if role != TEMPLATE for name in file.names}
    return [entry for entry in entries if is_table(entry.name) and entry.name.lower() not in data_names]


def _is_small(table: FileEntry, assignment: Assignment, problems: list[Message]) -> bool:
    """Return whether a table is small enough to be predictions, so that a huge training log is never parsed."""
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
    """Return the readable files, best first. A tie goes to the deepest file, and then to the last by name."""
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
    """Rank a notebook or script. The fields of the rank, from the most important, are:

    0. It belongs to this assignment.
    1. It differs from the handout.
    2. How many tasks it attempts.
    3. How few blanks are left.
    4. Its name says that it is final.
    5. It is a notebook.
    6. How much code it has.
    """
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
    """Rank a table by its form and name. Ranking by score would let a student send many and keep the luckiest."""
    rank = next(check for check in assignment.checks if check.takes_table).rank_table(file)
    name = file.name.rpartition("/")[2].lower()
    return (rank.is_valid, rank.is_filled_in, rank.is_attempt, "final" in name, bool(FINAL_NAME.search(name)))


def _outranks_notebook(table: File, student: str, assignment: Assignment) -> bool:
    """Return whether to grade this table in place of the one that the notebook writes.

    A repository also holds the template and other tables, and those must not displace the notebook's.
    """
    is_valid, is_filled_in, *_ = _rank_table(table, assignment)
    is_meant = FINAL_NAME.search(table.name) or stem_of(table.name).casefold() == student.casefold()
    return bool(is_valid or (is_filled_in and is_meant))


def _is_rival(other: FileCandidate, main: FileCandidate, assignment: Assignment) -> bool:
    """Return whether a file could have been graded instead of the main file, rather than along with it."""
    if all(check.needs.file for check in assignment.checks if check.needs) and assignment.wanted_files:
        return False
    name = other.entry.own_parts[-1]
    is_relevant_module = other.rank[0] and name.removesuffix(".py").encode() not in main.file.content
    return bool(is_relevant_module if name.endswith(".py") else name not in assignment.wanted_files)


def _choice_note(candidates: Sequence[FileCandidate]) -> list[Note]:
    """Return a note that says which file was graded, if there was more than one. The first is the chosen one."""
    if len(candidates) < 2:
        return []
    best, *others = candidates
    is_close = any(
        other.rank[:DECISIVE_FIELDS] == best.rank[:DECISIVE_FIELDS] and other.digest != best.digest
        for other in others
    )
    names = ", ".join(sorted(other.entry.path for other in others)[:10])
    message = text(
        "Of several files, {file} was graded. The others: {others}.", file=best.file.name, others=names
    )
    return [note("close_choice" if is_close else "file_chosen", message)]
