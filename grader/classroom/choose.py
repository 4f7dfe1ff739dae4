"""Among the files that a student sent, choose the notebook and the table to grade, by their content."""

import ast
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from grader.formats.archives import Entry, zip_entries
from grader.formats.notebooks import read_cells
from grader.grading.job import File, Submission, Terms
from grader.grading.request import CODE_SUFFIXES, is_table
from grader.kinds.predictions.form import judge_predictions
from grader.model.errors import InputError
from grader.model.messages import Message, text
from grader.model.result import Note, note

Rank = tuple[int, ...]
Ranking = Callable[[File, Terms], Rank]
MOST_CANDIDATES = 200
FINAL_NAME = re.compile("final|submi|solution|итог|решен", re.IGNORECASE)


@dataclass
class Choice:
    submission: Submission
    # Why there is nothing to grade.
    problem: Message | None = None
    notes: list[Note] = field(default_factory=list)


def choose(student: str, entries: Sequence[Entry], terms: Terms) -> Choice:
    problems: list[Message] = []
    entries = list(_with_zips_opened(entries, terms, problems))
    config = terms.assignment.config
    data_names = {
        name.lower() for role, file in config.files.items() if role != "template" for name in file.names
    }
    notebooks = [entry for entry in entries if entry.name.lower().endswith(CODE_SUFFIXES)]
    tables = [
        e for e in entries if config.predictions and is_table(e.name) and e.name.lower() not in data_names
    ]
    code, code_is_tied = _best(notebooks, terms, problems, _rank_code)
    table, table_is_tied = _best(tables, terms, problems, _rank_table)
    if code and table:
        # A repository holds the template and other tables too, and those must not displace the notebook.
        is_valid, is_filled_in, *_ = _rank_table(table, terms)
        is_meant = (
            FINAL_NAME.search(table.name) or table.name.rpartition(".")[0].casefold() == student.casefold()
        )
        table = table if is_valid or (is_filled_in and is_meant) else None
    choice = Choice(Submission(student, code, table))
    if not (code or table):
        names = ", ".join(entry.name for entry in entries[:10])
        no_file = (
            text("None of these files can be graded: {files}.", files=names)
            if entries
            else text("The folder is empty.")
        )
        choice.problem = problems[0] if problems else no_file
        return choice
    choice.notes += [note("file_skipped", problem) for problem in problems[:5]]
    for chosen, candidates, is_tied in ((code, notebooks, code_is_tied), (table, tables, table_is_tied)):
        if chosen and len(candidates) > 1:
            others = ", ".join([entry.path for entry in candidates if entry.path != chosen.name][:10])
            message = text(
                "Of several files, {file} was graded. The others: {others}.", file=chosen.name, others=others
            )
            choice.notes.append(note("close_choice" if is_tied else "file_chosen", message))
    return choice


def _with_zips_opened(entries: Sequence[Entry], terms: Terms, problems: list[Message]) -> Iterator[Entry]:
    for entry in entries:
        if entry.read and entry.name.lower().endswith(".zip"):
            try:
                inner = zip_entries(io.BytesIO(entry.read()), entry.name, terms.limits)
                yield from (Entry((*entry.parts, *each.parts), each.read) for each in inner if each.read)
            except InputError as error:
                problems.append(error.message)
        else:
            yield entry


def _best(
    entries: Sequence[Entry], terms: Terms, problems: list[Message], rank: Ranking
) -> tuple[File | None, bool]:
    """The best file, and whether another that differs from it was as good by every test that matters."""
    best: tuple[Rank, File] | None = None
    rivals: set[tuple[Rank, int]] = set()
    for entry in sorted(entries, key=lambda entry: len(entry.parts))[:MOST_CANDIDATES]:
        try:
            assert entry.read
            file = File(entry.path, entry.read())
        except InputError as error:
            problems.append(error.message)
            continue
        own_rank = rank(file, terms) if len(entries) > 1 else ()
        rivals.add((own_rank[:3], hash(file.content)))
        if best is None or own_rank >= best[0]:
            best = own_rank, file
    return (best[1], sum(rival == best[0][:3] for rival, _ in rivals) > 1) if best else (None, False)


def _rank_code(file: File, terms: Terms) -> Rank:
    from grader.authoring.handout import is_handout
    from grader.formats.code.statements import split_statements
    from grader.kinds.definitions.check import count_attempted

    try:
        cells = read_cells(file.name, file.content, terms.limits)
    except InputError:
        return (-1,)
    statements = split_statements(cells)
    code = "\n".join(cell.source for cell in cells)
    config = terms.assignment.config
    blanks = sum(bool(s.bad_syntax) + len(s.bad_methods) for s in statements) + code.count(
        "NotImplementedError"
    )
    if config.predictions:
        is_relevant = (
            any(word in code for word in config.recognise) or config.predictions.target_column in code
        )
        progress = (".fit(" in code) + (".predict" in code) + ("to_csv" in code) + (not blanks)
    else:
        progress = count_attempted(statements, terms.assignment)
        is_relevant = bool(progress) or any(word in code for word in config.recognise)
    size = sum(1 for statement in statements for top in statement.tree for _ in ast.walk(top))
    is_final = bool(FINAL_NAME.search(file.name.rpartition("/")[2]))
    return (
        is_relevant,
        not is_handout(cells, terms.assignment),
        progress,
        -blanks,
        is_final,
        file.name.endswith(".ipynb"),
        size,
    )


def _rank_table(file: File, terms: Terms) -> Rank:
    """Never by score: that would let a student send many and keep the luckiest."""
    judgement = judge_predictions(file.name, file.content, terms.data.expected)
    name = file.name.rpartition("/")[2].lower()
    is_filled_in = judgement.is_attempt and not judgement.is_template
    return (
        not judgement.problems,
        is_filled_in,
        judgement.is_attempt,
        "final" in name,
        bool(FINAL_NAME.search(name)),
    )
