"""What a tester is told with each case, and what the student's kernel is given so that later cells still run."""

import ast
from collections.abc import Sequence
from typing import Any

from grader.code.index import NameIndex
from grader.code.names import ANY_NAME
from grader.code.reach import FAMILIAR, definitions_in, imports_in
from grader.code.statements import Statement
from grader.compat import inside
from grader.compat.ownership import BUILT_IN, JUDGING, is_judging, runs_in_tester
from grader.compat.scripts import Script, Scripts


class CaseSetup:
    """For one student's notebook. What it holds can have a name looked up there, and can never move a verdict there."""

    def __init__(
        self, scripts: Scripts, statements: Sequence[Statement], run_inside: Sequence[Script]
    ) -> None:
        self._scripts = scripts
        self._notebook = NameIndex(statements)
        # What the tests that run in the student's kernel expect to find there.
        self._read_inside = {name for script in run_inside for name in script.names & script.reach.unbound}
        self._mentioned = self._notebook.mentioned | self._read_inside

    def for_tester(
        self, script: Script, statements_since: Sequence[Statement], cells_run: Sequence[str]
    ) -> dict[str, Any]:
        """`statements_since` are those of the notebook that ran after the last test."""
        scripts, owners, names = self._scripts, script.owners, script.names
        teachers = {name: each for name, each in owners.scope.items() if self._is_teachers(name, script)}
        definitions = {name: ast.unparse(teachers[name].node) for name in names & teachers.keys()}
        unclaimed = [
            name
            for name in names - definitions.keys()
            if name not in self._notebook.assigned or JUDGING.search(name)
        ]
        private = scripts.private_names
        request = {
            "style": script.style,
            "pieces": script.pieces,
            # The teacher's names, each with the code that binds it, and the libraries imported with a star.
            "definitions": definitions | history_for(script, cells_run),
            "imported": [name for name in definitions if teachers[name].target],
            "given": list(owners.given),
            "starred": {name[1:]: unclaimed for name in teachers if name.startswith(ANY_NAME)},
            # Built-in names that the task has the student define, and names that they may have used for data.
            "students": list(names & BUILT_IN & (owners.answers | script.under_test)),
            "may_be_data": list(
                (names - script.called - owners.answers) & self._notebook.assigned & {*BUILT_IN, *definitions}
            ),
            # What earlier tests bound, and the notebook may have changed since.
            "forget": list(NameIndex(statements_since).mentioned - private - teachers.keys()),
            "task_classes": list(scripts.task_classes(script)),
            "uses_files": inside.uses_files(script.reach) or scripts.names_a_file(script),
        }
        shares = script.style == "cell"
        deleted = (
            node
            for node in script.reach.nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)
        )
        read = (
            names & (self._notebook.read_by_functions | self._notebook.declared_global) if shares else set()
        )
        # With no solution to go by, any name may be meant for the student's functions, but an expected value.
        shared = scripts.notebook_names | (
            set() if scripts.worksheet.solution else names - script.expected_names
        )
        return request | {
            # Of the names that the test binds: those that the student's kernel gets before each call, those that it
            # gets if they are an argument too, those that it may bind anew, and those that it gets afterwards.
            "shared": list(read & shared - private),
            "read_by_functions": list(read),
            "set_by_functions": list(
                read
                & (scripts.set_by_functions | script.under_test & self._notebook.declared_global) - private
            ),
            "for_later": list(names & (self._mentioned - private | self._read_inside)) if shares else [],
            "deleted": [node.id for node in deleted if shares],
        }

    def code_for_inside(self, script: Script, cells_run: Sequence[str]) -> list[str]:
        """What a test that runs inside needs of the earlier ones, which ran outside."""
        owners = script.owners
        needed = {
            name: each for name, each in owners.scope.items() if name in script.names or ANY_NAME in name
        }
        absent = (
            each
            for name, each in needed.items()
            if name not in self._notebook.bound and name not in owners.unsure
        )
        return [*(ast.unparse(each.node) for each in absent), *history_for(script, cells_run).values()]

    def code_before(self, script: Script) -> str:
        """The test's imports, which the student's code may count on."""
        imports = imports_in(script.tree, self._scripts.trees) if script.style == "cell" else {}
        wanted = (each for name, each in imports.items() if name in self._mentioned or ANY_NAME in name)
        return "\n".join(ast.unparse(each.node) for each in wanted if self._is_public(each.library))

    def code_after(self, public: Script) -> str:
        """The functions of a test cell's public part that later cells use."""
        defined = definitions_in(public.tree.body) if public.style == "cell" else ()
        return "\n".join(ast.unparse(each.node) for name, each in defined if name in self._mentioned)

    def _is_teachers(self, name: str, script: Script) -> bool:
        owners, binding = script.owners, script.owners.scope[name]
        if name in owners.unsure and self._notebook.bound.isdisjoint({name, ANY_NAME}):
            return False
        # No module can be called, so the test means another import, such as `from datetime import datetime`.
        if isinstance(binding.node, ast.Import) and name in script.called:
            return False
        # With no solution to go by, a later task may have the student define a name that a test has used.
        may_be_task = not (self._scripts.worksheet.solution or binding.target or name in owners.given)
        if (
            may_be_task
            and name in self._notebook.assigned
            and not is_judging(binding, owners, self._scripts.trees)
        ):
            return False
        return runs_in_tester(binding, self._scripts.trees)

    def _is_public(self, library: str) -> bool:
        return library in FAMILIAR or any(
            library in case.public_code for case in self._scripts.public if case.public_code
        )


def history_for(script: Script, cells_run: Sequence[str]) -> dict[str, str]:
    """Code for IPython's record of the cells so far, in which a test may look for a forbidden loop."""
    third, second, last = ["", "", "", *cells_run][-3:]
    inputs = ["", *cells_run, *script.pieces[:1]]
    values = {"In": inputs, "_ih": inputs, "_i": last, "_ii": second, "_iii": third}
    return {name: f"{name} = {values[name]!r}" for name in values.keys() & script.reach.unbound}
