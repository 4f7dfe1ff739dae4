"""Choose the teacher's files to run, and start the code in them that would call a task: tests and doctests."""

import ast
import doctest
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from grader.checks.work import Work
from grader.code.program import SourceFile, imported_modules, module_name
from grader.code.statements import Statement, given_statements
from grader.derive.reading import MarkedSolution
from grader.files.notebooks import Cell
from grader.model.errors import InputError

RUN_TEST = "__import__('sys').modules['grader.derive.guest.interception'].run_with_pytest({name!r})"
RUN_TEST_CASE = "__import__('unittest').defaultTestLoader.loadTestsFromTestCase({name}).run(__import__('unittest').TestResult())"


def sources_to_run(work: Work, marked: MarkedSolution) -> list[SourceFile]:
    """Return the notebooks, and the Python files that may call a task. The main file comes first."""
    own, main = work.submission.files, work.program.main
    has_notebook = any(path.endswith(".ipynb") for path in own)
    sources = [work.program.source(path) for path in own if path.endswith(".ipynb")]
    for path in (each for each in {**work.spec.given, **own} if each.endswith(".py")):
        with suppress(InputError):
            source = work.program.source(path)
            leading = _leading_to_tasks(source, work, marked)
            is_script = any(
                each.names.reads_now & leading for each in source.statements if not each.names.defines
            )
            # Without a notebook, examples.py needs these for their names.
            is_at_top = not has_notebook and "/" not in path
            if leading and (is_script or is_at_top or test_calls(source, work, marked)):
                sources.append(source)
    return sorted(sources or [main], key=lambda source: (source is not main, source.path))


def preparation(source: SourceFile, work: Work) -> list[Statement]:
    """Return statements that let a Python file find its modules, as it would under Python or pytest."""
    if not source.path.endswith(".py"):
        return []
    folder = posixpath.dirname(source.path)
    code = f"__package__ = {folder.replace('/', '.')!r}\n__import__('sys').path.append({folder!r})\n"
    for path in sorted({**work.spec.given, **work.submission.files}, key=len):
        if posixpath.basename(path) == "conftest.py" and source.path.startswith(
            path.removesuffix("conftest.py")
        ):
            code += f"__import__('runpy').run_path({path!r})\n"
    return given_statements(code)


def test_calls(source: SourceFile, work: Work, marked: MarkedSolution) -> list[Statement]:
    """Return statements that run the file's doctests and tests.

    Any function that takes no argument and leads to a task counts as a test, unless the file calls it anyway.
    """
    leading = _leading_to_tasks(source, work, marked)
    tasks = {each.name for each in marked.tasks.values()}
    plain = (each for each in source.statements if not isinstance(each.tree[0], ast.If))
    nodes = (node for each in plain if not each.names.defines for node in each.walk())
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    calls: list[Statement] = []
    for statement in source.statements:
        # A cell of their own, so that the kernel does not take their code for that of the function.
        cell, top = replace(statement.cell), statement.tree[0]
        calls += _doctests(statement, cell)
        is_uncalled = isinstance(top, ast.FunctionDef | ast.ClassDef) and top.name not in tasks | called
        if is_uncalled and (code := _call_of(top, leading)):
            # It spans the test's lines, by which it is known whether the test is hidden.
            padding = "\n#" * (statement.last_line - statement.line)
            calls += [
                *_imports_in(top),
                Statement(cell, statement.line, code + padding, ast.parse(code).body),
            ]
    return calls


def _call_of(node: ast.stmt, leading: set[str]) -> str:
    """Return code that runs the function or class as a test, or "" if it is none. The prefixes are pytest's own."""
    match node:
        case ast.ClassDef() if any(ast.unparse(each).endswith("TestCase") for each in node.bases):
            return RUN_TEST_CASE.format(name=node.name)
        case ast.FunctionDef(decorator_list=[]) if len(node.args.args) == len(node.args.defaults):
            return f"{node.name}()" if node.name in leading else ""
        case ast.FunctionDef() if node.name.startswith("test") and leading:
            return RUN_TEST.format(name=node.name)
        case ast.ClassDef() if node.name.startswith("Test") and node.name in leading:
            return RUN_TEST.format(name=node.name)
    return ""


def _imports_in(node: ast.stmt) -> list[Statement]:
    """Return the imports inside a test, to be run before it. A task is watched from the statement after its import."""
    imports = (each for each in ast.walk(node) if isinstance(each, ast.Import | ast.ImportFrom))
    return given_statements("\n".join(f"exec({ast.unparse(each)!r}, {{}})" for each in imports))


def _doctests(statement: Statement, cell: Cell) -> Iterator[Statement]:
    for node in statement.walk() if ">>>" in statement.code else ():
        if isinstance(node, ast.Expr) and isinstance(docstring := getattr(node.value, "value", None), str):
            with suppress(ValueError, SyntaxError):
                for example in doctest.DocTestParser().get_examples(docstring):
                    if (tree := ast.parse(example.source).body) and not example.options.get(doctest.SKIP):
                        yield Statement(cell, node.lineno + example.lineno, example.source, tree)


def _leading_to_tasks(source: SourceFile, work: Work, marked: MarkedSolution) -> set[str]:
    """Return the file's names through which a task may be called. There are none if it has and imports no task."""
    files = {path for each in marked.tasks.values() for path in each.files}
    modules = [
        each
        for each in work.program.modules_used_by([source])
        if files & {each.path, *(used.path for used in work.program.modules_used_by([each]))}
    ]
    if not (modules or source.path in files):
        return set()
    stems = {module_name(each.path).rpartition(".")[2] for each in modules}
    leading = {each.name.partition(".")[0] for each in marked.tasks.values() if not each.is_variable}
    leading |= {each.name for each in marked.tasks.values() if each.file == source.path}
    # Twice, as a function may use one that is defined below it.
    for statement in [*source.statements] * 2:
        if statement.names.reads & leading or _imports_any(statement, stems):
            leading |= statement.names.binds
    return leading


def _imports_any(statement: Statement, stems: set[str]) -> bool:
    return any(name.rpartition(".")[2] in stems for name in imported_modules([statement]))
