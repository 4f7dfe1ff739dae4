"""Work out what a tester is told with each case, and what the student's kernel needs so that later cells still run."""

import ast
from collections.abc import Sequence
from typing import Any

from grader.code.index import NameIndex
from grader.code.names import ANY_NAME
from grader.code.reach import FAMILIAR, Bindings, definitions_in, imports_in
from grader.code.statements import Statement
from grader.compat import inside
from grader.compat.ownership import BUILT_IN, JUDGING, is_judging, runs_in_tester
from grader.compat.scripts import Script, Scripts


class CaseSetup:
    """Sets up each case for one student's notebook.

    What the notebook holds can cause a name to be looked up in its kernel. It can never move the verdict into it.
    """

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
        """Return the request that has a tester run `script`.

        `statements_since` are those of the notebook that ran after the last test.
        """
        scripts = self._scripts
        teachers = {
            name: each for name, each in script.owners.scope.items() if self._is_teachers(name, script)
        }
        # Earlier tests may have bound these, and the notebook may have changed them since.
        stale = NameIndex(statements_since).mentioned - scripts.private_names - teachers.keys()
        return {
            "style": script.style,
            "pieces": script.pieces,
            **self._names_to_read(script, teachers, cells_run),
            "forget": list(stale),
            "task_classes": list(scripts.task_classes(script)),
            "uses_files": inside.uses_files(script.reach) or scripts.names_a_file(script),
            **self._names_to_share(script),
        }

    def code_for_inside(self, script: Script, cells_run: Sequence[str]) -> list[str]:
        """Return the code that gives a test which runs inside what it needs of the earlier ones, which ran outside."""
        owners = script.owners
        needed = {
            name: each for name, each in owners.scope.items() if name in script.names or ANY_NAME in name
        }
        absent = (
            each
            for name, each in needed.items()
            if name not in self._notebook.bound and name not in owners.unsure
        )
        return [*(ast.unparse(each.node) for each in absent), *_history_for(script, cells_run).values()]

    def code_before(self, script: Script) -> str:
        """Return the test's imports, which the student's code may count on."""
        imports = imports_in(script.tree, self._scripts.trees) if script.style == "cell" else {}
        wanted = (each for name, each in imports.items() if name in self._mentioned or ANY_NAME in name)
        return "\n".join(ast.unparse(each.node) for each in wanted if self._is_public(each.library))

    def code_after(self, public: Script) -> str:
        """Return the functions of a test cell's public part that later cells use."""
        defined = definitions_in(public.tree.body) if public.style == "cell" else ()
        return "\n".join(ast.unparse(each.node) for name, each in defined if name in self._mentioned)

    def _names_to_read(self, script: Script, teachers: Bindings, cells_run: Sequence[str]) -> dict[str, Any]:
        """Return the fields of a request that say where the tester gets each name from."""
        owners, names, assigned = script.owners, script.names, self._notebook.assigned
        definitions = {name: ast.unparse(teachers[name].node) for name in names & teachers.keys()}
        unclaimed = [
            name for name in names - definitions.keys() if name not in assigned or JUDGING.search(name)
        ]
        return {
            # The teacher's names, each with the code that binds it, and those of them that are imports.
            "definitions": definitions | _history_for(script, cells_run),
            "imported": [name for name in definitions if teachers[name].target],
            # The teacher's functions that the student's kernel has as well.
            "given": list(owners.given),
            # The libraries imported with a star, each with the names that may be taken from it.
            "starred": {name[1:]: unclaimed for name in teachers if name.startswith(ANY_NAME)},
            # Built-in names that the task has the student define.
            "students": list(names & BUILT_IN & (owners.answers | script.under_test)),
            # Built-in names and names of the teacher's that the student may have used for data.
            "may_be_data": list(
                (names - script.called - owners.answers) & assigned & {*BUILT_IN, *definitions}
            ),
        }

    def _names_to_share(self, script: Script) -> dict[str, list[str]]:
        """Return the fields of a request that say which of the test's variables the student's kernel gets."""
        scripts, notebook, private = self._scripts, self._notebook, self._scripts.private_names
        # Only a cell runs among the notebook's names.
        names, nodes = (script.names, script.reach.nodes) if script.style == "cell" else (set[str](), [])
        read = names & (notebook.read_by_functions | notebook.declared_global)
        shareable = scripts.notebook_names
        if not scripts.worksheet.solution:
            # With no solution to go by, any name but an expected value may be meant for the student's functions.
            shareable = shareable | (names - script.expected_names)
        rebindable = scripts.set_by_functions | (script.under_test & notebook.declared_global)
        return {
            # The student's kernel gets these before each call.
            "shared": list((read & shareable) - private),
            # It gets these if they are also an argument of the call.
            "read_by_functions": list(read),
            # It may bind these anew.
            "set_by_functions": list((read & rebindable) - private),
            # It gets these after the test.
            "for_later": list(names & ((self._mentioned - private) | self._read_inside)),
            "deleted": [
                node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)
            ],
        }

    def _is_teachers(self, name: str, script: Script) -> bool:
        """Return whether the tester binds `name` as the teacher did, and does not look it up in this notebook."""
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
        """Return whether importing `library` in the student's kernel gives away nothing about hidden tests."""
        return library in FAMILIAR or any(
            library in case.public_code for case in self._scripts.public if case.public_code
        )


def _history_for(script: Script, cells_run: Sequence[str]) -> dict[str, str]:
    """Return code for IPython's record of the cells so far, in which a test may look for a forbidden loop."""
    third, second, last = ["", "", "", *cells_run][-3:]
    inputs = ["", *cells_run, *script.pieces[:1]]
    values = {"In": inputs, "_ih": inputs, "_i": last, "_ii": second, "_iii": third}
    return {name: f"{name} = {values[name]!r}" for name in values.keys() & script.reach.unbound}
