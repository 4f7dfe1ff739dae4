"""Each case of a worksheet as a kernel is to run it, worked out once from the teacher's files."""

import ast
import doctest
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from grader.code.imports import with_parents
from grader.code.index import NameIndex
from grader.code.names import names_in, quiet_parser
from grader.code.program import IPYTHON_NAME, module_name
from grader.code.reach import Reach, imports_in, reach_of, split_target
from grader.code.statements import given_statements
from grader.compat import inside
from grader.compat.otter.tests import NOTEBOOK_NAMES
from grader.compat.ownership import NameOwners, expected_names, hinted, owners_by_test, under_test
from grader.compat.worksheets import Style, Support, Test, Worksheet
from grader.files.disk import decode
from grader.model.errors import AssignmentError

# Their objects are no plain data, and tests still add them to numbers or compare them with numbers and text.
OPERATOR_LIBRARIES = {
    "sympy", "symengine", "mpmath", "z3", "cvxpy", "pulp", "qiskit", "pint", "astropy", "uncertainties",
    "networkx", "shapely", "polars", "xarray", "tensorflow", "jax", "pyspark", "Bio", "bs4", "nltk", "spacy",
}  # fmt: skip
CAPTURE = re.compile(r"\s*%%capture(?: +--[\w-]+)* +(\w+)")
CAPTURING = "import IPython.utils.capture\nwith IPython.utils.capture.capture_output() as {name}: pass"
OPERATOR_METHOD = re.compile(
    r"__(?:eq|[lg][te]|contains|[ri]?(?:add|sub|mul|truediv|matmul|pow|and|or))__|overload"
)


class TeacherModule(NamedTuple):
    path: str
    source: str
    tree: ast.Module


class ParsedCase(NamedTuple):
    pieces: list[str]
    examples: list[doctest.Example]
    tree: ast.Module


@dataclass(frozen=True, eq=False)
class Script:
    """A case, or the public part of one, with all that reading its code shows."""

    style: Style
    # The code to run: one piece for each example of a doctest, and otherwise one in all.
    pieces: Sequence[str]
    # For a doctest, what each piece should print.
    examples: Sequence[doctest.Example]
    tree: ast.Module
    owners: NameOwners
    reach: Reach
    # Empty if it can run outside the student's process.
    why_inside: str

    @cached_property
    def called(self) -> set[str]:
        calls = (node.func for node in self.reach.nodes if isinstance(node, ast.Call))
        return {each.id for each in calls if isinstance(each, ast.Name)}

    @cached_property
    def under_test(self) -> set[str]:
        return under_test(self.tree)

    @cached_property
    def expected_names(self) -> set[str]:
        return expected_names(self.tree)

    @cached_property
    def names(self) -> set[str]:
        """The notebook's names that it may read. A test function asks for them as text."""
        if self.style != "function":
            return self.reach.names
        return self.reach.names | {each for each in self.reach.strings if each.isidentifier()}


class Scripts:
    """The scripts of all the cases of a worksheet: `whole`, and `public` for those with a part that students see.

    `is_installed` says whether the Python that runs student code has a package.
    """

    def __init__(self, worksheet: Worksheet, support: Support, is_installed: Callable[[str], bool]) -> None:
        self.worksheet = worksheet
        self._support = support
        self._is_installed = is_installed
        self.modules = dict(_modules_in(support))
        self.trees = {name: module.tree for name, module in self.modules.items()}
        cases = [(test, case) for test in worksheet.tests for case in test.cases]
        parsed = {case: _parsed(case.style, case.code, test) for test, case in cases}
        trees = {test: [parsed[case].tree for case in test.cases] for test in worksheet.tests}
        owners = owners_by_test(worksheet, self.trees, trees)
        self.whole = {case: self._script(case.style, parsed[case], owners[test]) for test, case in cases}
        self.public = {case: self.whole[case] for _, case in cases if case.is_public}
        for test, case in cases:
            if case.public_code is not None and not case.is_public:
                public = _parsed(case.style, case.public_code, test)
                self.public[case] = self._script(case.style, public, owners[test])

    @cached_property
    def notebook_names(self) -> set[str]:
        """The global names of the teacher's notebook, apart from those of its tests."""
        answers = (each.solved for each in self.worksheet.cells if each.role == "answer")
        quoted = re.findall(r"`(\w+)[`(]", self.worksheet.text)
        return self._index.mentioned | hinted("\n".join(answers)) | set(quoted)

    @cached_property
    def private_names(self) -> set[str]:
        """The names that only hidden code binds. Their values stay in the tester."""
        bound = set[str]()
        for case, script in self.whole.items():
            public = (
                {ast.dump(node) for node in self.public[case].tree.body} if case in self.public else set()
            )
            bound |= names_in([node for node in script.tree.body if ast.dump(node) not in public]).binds
        return bound - self._index.mentioned

    @cached_property
    def set_by_functions(self) -> set[str]:
        """The names that the teacher's functions bind anew."""
        return self._index.declared_global

    @cached_property
    def libraries(self) -> set[str]:
        """The modules that the tests use."""
        targets = {target for script in self.whole.values() for target in script.reach.targets}
        if any(
            IPYTHON_NAME.fullmatch(name) for script in self.whole.values() for name in script.reach.unbound
        ):
            targets.add("IPython")
        return with_parents(targets)

    def task_classes(self, script: Script) -> set[str]:
        """Return the classes and libraries whose objects may use their own operators, such as `==`, in this test."""
        built = {name for name in script.called - script.owners.scope.keys() if name[0].isupper()}
        return built | self._task_classes

    def hidden_files(self, students_code: str) -> set[str]:
        """Return the files that only hidden code names. With no notebook of the teacher's, the student's stands in."""
        public = self._public_text + ("" if self.worksheet.cells else students_code)
        return {path for path in self._files_of_hidden_code if not self._is_named(path, public)}

    @cached_property
    def files_of_tests(self) -> set[str]:
        """The files that only the tests name, so that a student's file of the same name is no answer."""
        strings = "\n".join(each for script in self.whole.values() for each in script.reach.strings)
        named = (path for path in self._support.files if path.rpartition("/")[2] in strings)
        return {
            path for path in named if self.worksheet.cells and not self._is_named(path, self.worksheet.text)
        }

    def names_a_file(self, script: Script) -> bool:
        return any(
            path.rpartition("/")[2] in each for each in script.reach.strings for path in self._support.files
        )

    @cached_property
    def _files_of_hidden_code(self) -> set[str]:
        hidden = [script.reach for case, script in self.whole.items() if not case.is_public]
        strings = "\n".join(each for reach in hidden for each in reach.strings)
        modules = {split_target(target, self.trees)[0] for reach in hidden for target in reach.targets}
        paths = {self.modules[name].path for name in modules if name}
        for path in self._support.files.keys() - self._support.answers.keys():
            folder, _, name = path.rpartition("/")
            # Students may be told to go through all the files of a folder.
            if name in strings and not (folder and folder.partition("/")[0] in self._public_text):
                paths.add(path)
        return paths | self._support.for_tests

    @cached_property
    def _public_text(self) -> str:
        """All the text and code that students see, with the source of every module that it names."""
        public = "\n".join([self.worksheet.text, *(case.public_code or "" for case in self.whole)])
        unnamed = {module.path: module.source for module in self.modules.values()}
        while named := [path for path in unnamed if self._is_named(path, public)]:
            public += "\n".join(unnamed.pop(path) for path in named)
        return public

    @staticmethod
    def _is_named(path: str, content: str) -> bool:
        """Return whether `content` has the file's name, or imports it."""
        name = path.rpartition("/")[2]
        module = re.escape(module_name(path).rpartition(".")[2])
        return name in content or bool(module and re.search(rf"\b(import|from)\b.*\b{module}\b", content))

    @cached_property
    def _index(self) -> NameIndex:
        """The names of the teacher's solved notebook, without its tests."""
        cells = (each for each in self.worksheet.cells if each.role in ("given", "locked", "answer"))
        return NameIndex([statement for each in cells for statement in given_statements(each.solved)])

    @cached_property
    def _task_classes(self) -> set[str]:
        everything = "\n".join([self.worksheet.text, *(each.source for each in self.modules.values())])
        libraries = re.findall(r"(?m)^\s*(?:import|from)\s+(\w+)", everything)
        libraries += re.findall(r"\w+", self._support.requirements)
        is_about_operators = OPERATOR_METHOD.search(everything) or not self.worksheet.cells
        classes = re.findall(r"\bclass\s+(\w+)|`([A-Z]\w+)", everything) if is_about_operators else []
        return OPERATOR_LIBRARIES.intersection(libraries) | {
            name for pair in classes for name in pair if name
        }

    def _script(self, style: Style, parsed: ParsedCase, owners: NameOwners) -> Script:
        pieces, examples, tree = parsed
        reach = reach_of(tree, owners.scope, self.trees)
        imports = {
            name for name, each in (owners.scope | imports_in(tree, self.trees)).items() if each.target
        }
        reason = inside.why_inside(
            tree, reach, lambda name: name not in self.trees and self._is_installed(name)
        )
        if not reason and inside.changes_a_module(tree, imports.__contains__):
            reason = "replaces part of a library"
        reach.names.discard(NOTEBOOK_NAMES)
        return Script(style, pieces, examples, tree, owners, reach, reason)


def _parsed(style: Style, code: str, test: Test) -> ParsedCase:
    examples, pieces = [], [code]
    if style == "doctest":
        try:
            examples = doctest.DocTestParser().get_examples(code, test.id)
        except ValueError as error:
            raise AssignmentError(str(error)) from None
        pieces = [example.source for example in examples]
    elif style == "cell":
        pieces = [_as_python(code)]
    body = []
    for piece in pieces:
        # A piece that does not compile fails when it runs, as it does in its own tool.
        with suppress(SyntaxError), quiet_parser():
            body += ast.parse(piece).body
    return ParsedCase(pieces, examples, ast.Module(body, []))


def _as_python(cell: str) -> str:
    """Return a test cell with IPython's magics rewritten as Python."""
    capture = CAPTURE.match(cell)
    statements = given_statements(cell[capture.end() :] if capture else cell)
    if any(each.bad_syntax or each.bad_methods for each in statements):
        return cell
    if capture:
        # What `%%capture` does, spelt out, so that the test can still run outside the student's process.
        tree = ast.parse(CAPTURING.format(name=capture[1]))
        assert isinstance(tree.body[1], ast.With)
        tree.body[1].body += [node for each in statements for node in each.tree]
        return ast.unparse(tree)
    code = ""
    for each in statements:
        code += "\n" * (each.line - 1 - code.count("\n")) + each.code
    # A final semicolon hides the cell's value, and so its partial credit.
    return f"{code}pass" if re.search(r";\s*(#.*\s*)?$", code) else code


def _modules_in(support: Support) -> Iterator[tuple[str, TeacherModule]]:
    """Yield the teacher's own modules that parse, each with its name."""
    for path, content in support.files.items():
        name = module_name(path)
        if name and path not in support.answers and name not in sys.stdlib_module_names:
            source = decode(content) or ""
            with suppress(SyntaxError, ValueError), quiet_parser():
                yield name, TeacherModule(path, source, ast.parse(source))
