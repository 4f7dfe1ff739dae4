"""Sort the files around a teacher's notebooks into those that students are given and those that they write."""

import ast
import re
from collections.abc import Callable, Collection, Mapping, Sequence

from grader.compat.worksheets import Support, Worksheet
from grader.files.disk import decode

PLACE_TO_FILL = re.compile(r"your code (goes )?here", re.IGNORECASE)
WRITING = re.compile(r"""%%writefile|\.(to_\w+|save\w*|dump|write_\w+)\(|open\(.*["'][wx]b?\+?["']""")
REQUIREMENTS = ("requirements.txt", "environment.yml")


def support_of(
    files: Mapping[str, bytes],
    worksheets: Sequence[Worksheet],
    without_solutions: Callable[[str, str], str],
    named_answers: Collection[str] = (),
    for_tests: Collection[str] = (),
) -> Support:
    """Sort `files` into given ones and answers, and take the solutions out of the given copies.

    `without_solutions` takes a module's source and path. `named_answers` are known to be the students' to write.
    """
    notebook_text = "\n".join(each.text for each in worksheets)
    cells = (each for worksheet in worksheets for each in worksheet.cells if each.role != "text")
    notebook_code = [(each.role == "answer", line) for each in cells for line in each.solved.split("\n")]
    given, answers = dict(files), dict[str, bytes | None](dict.fromkeys(named_answers))
    for path, content in files.items():
        if _is_written_by(notebook_code, path):
            # It is left over from a run of the solution.
            del given[path]
            continue
        source = (decode(content) or "") if path.endswith(".py") else ""
        if (blank := without_solutions(source, path)) != source:
            given[path], answers[path] = blank.encode(), content
        elif source and _is_unfinished(source, is_named=path.rpartition("/")[2] in notebook_text):
            answers[path] = None
        elif path in named_answers:
            # It may be the teacher's own answer, with no markers.
            answers[path] = given.pop(path)
    requirements = "\n".join(decode(files[name]) or "" for name in REQUIREMENTS if name in files)
    return Support(given, answers, frozenset(for_tests), requirements)


def _is_written_by(code: list[tuple[bool, str]], path: str) -> bool:
    """Return whether the first line to name the file is in an answer, and writes it."""
    name = re.compile(rf"(?<![\w.-]){re.escape(path.rpartition('/')[2])}\b")
    naming = ((is_answer, line) for is_answer, line in code if name.search(line.partition("#")[0]))
    return next((is_answer and bool(WRITING.search(line)) for is_answer, line in naming), False)


def _is_unfinished(source: str, *, is_named: bool) -> bool:
    """Return whether a module has places for students to fill in.

    A finished helper may have an abstract method or an old TODO, so those count only if the notebook names
    the file.
    """
    if PLACE_TO_FILL.search(source):
        return True
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return is_named
    nodes = ast.walk(tree) if is_named else tree.body
    stubs = ("raise NotImplementedError", "...", *(["pass"] if is_named else []))
    has_stub = any(
        ast.unparse(node.body[-1]).startswith(stubs) for node in nodes if isinstance(node, ast.FunctionDef)
    )
    return has_stub or (is_named and "TODO" in source)
