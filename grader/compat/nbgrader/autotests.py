"""Write out `### AUTOTEST` lines as asserts, from autotests.yml and the values that the solution gives."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from grader.code.program import imported_modules
from grader.code.statements import given_statements
from grader.compat.kernels import run_case
from grader.compat.nbgrader.config import NbgraderConfig
from grader.compat.worksheets import Worksheet, read_yaml
from grader.model.errors import AssignmentError
from grader.model.settings import MEGABYTE
from grader.sandbox.host.protocol import KernelLost, SandboxSpec

# Prints a NUL, and then a value as IPython shows it.
SHOW = """
_ = {code}
print(end=chr(0))
print((_.__module__ + "." + _.__qualname__).removeprefix("builtins.") if isinstance(_, type) else repr(_), end="")
"""


def _directive(config: NbgraderConfig) -> re.Pattern[str]:
    return re.compile(rf"(?m)^[ \t]*#(.*?){re.escape(config.autotest_delimiter)}(.*)")


def are_in(worksheet: Worksheet, config: NbgraderConfig) -> bool:
    """Return whether any test cell of the worksheet has an AUTOTEST line."""
    return any(each.role == "test" and _directive(config).search(each.solved) for each in worksheet.cells)


def written_out(
    worksheet: Worksheet, templates: str | None, config: NbgraderConfig, spec: SandboxSpec
) -> dict[int, str]:
    """Run the solution, and return the new source of each cell with AUTOTEST lines, by its number.

    `templates` is the text of autotests.yml, and `spec` holds the solution's files.
    """
    from grader.sandbox.host.sandbox import Sandbox

    if templates is None:
        raise AssignmentError(
            f"{worksheet.name} has AUTOTEST lines, and no {config.autotest_filename} is beside it or in its course."
        )
    cells = [each for each in worksheet.cells if each.role != "text"]
    libraries = imported_modules(statement for each in cells for statement in given_statements(each.solved))
    with closing(Sandbox(replace(spec, libraries=sorted(libraries)), [])) as sandbox:
        sandbox.run_base()
        role = {"do": "become_student", "max_bytes": spec.limits.value_mb * MEGABYTE, "variables": {}}
        sandbox.kernel.request(role, {})

        def run(code: str) -> str:
            python = "".join(each.code for each in given_statements(code))
            request = {"style": "cell", "pieces": [python], "files": {}, "setup": []}
            try:
                (report,) = run_case(request, sandbox.kernel, None, spec.limits).pieces
            except KernelLost as lost:
                raise AssignmentError(f"{worksheet.name}: the solution was stopped, as {lost.why}.") from None
            if report.error:
                raise AssignmentError(f"{worksheet.name}: the solution raises {report.error.summary.strip()}")
            return report.printed

        writer, sources = _AssertWriter(read_yaml(templates, config.autotest_filename), config, run), {}
        for each in cells:
            if each.role == "test" and _directive(config).search(each.solved):
                number = each.cell.number or 0
                sources[number] = "\n".join(writer.lines(each.solved, number - 1))
            else:
                run(each.solved)
        return sources


class _AssertWriter:
    """Fills in the templates. `run` runs code among the solution's names, and returns what it printed."""

    def __init__(self, by_kernel: dict[str, Any], config: NbgraderConfig, run: Callable[[str], str]) -> None:
        self._config, self._run = config, run
        self._templates = by_kernel.get("python3") or by_kernel.get("python") or {}
        if absent := {"templates", "dispatch", "check", "normalize"} - self._templates.keys():
            raise AssignmentError(f"{config.autotest_filename} has no `{min(absent)}` under `python3`.")

    def lines(self, source: str, index: int) -> Iterator[str]:
        """Yield a test cell's lines with its directives written out, and run the other lines on the way."""
        # The same salts as nbgrader's, so that both write the same handout.
        salts = itertools.count(int(hashlib.sha256(f"{source}{index}".encode()).hexdigest(), 16) % 10**6 + 1)
        unrun, setup = [], [self._templates["setup"]] if self._templates.get("setup") else []
        for line in source.split("\n"):
            if not (directive := _directive(self._config).match(line)):
                unrun.append(line)
                yield line
                continue
            self._run("\n".join([*unrun, *setup]))
            yield from setup
            unrun, setup = [], []
            for snippet in filter(None, map(str.strip, directive[2].split(";"))):
                is_hashed = self._config.hashed_delimiter in directive[1]
                yield from self._asserts(snippet, f"{next(salts):x}" if is_hashed else None)
                yield ""
        self._run("\n".join(unrun))
        yield from [self._templates["success"]] if self._templates.get("success") else []

    def _asserts(self, snippet: str, salt: str | None) -> Iterator[str]:
        templates = self._templates
        kind = self._value(_filled(templates["dispatch"], snippet=snippet))
        try:
            for each in templates["templates"].get(kind) or templates["templates"]["default"]:
                code = _filled(templates["normalize"], snippet=_filled(each["test"], snippet=snippet))
                code = _filled(templates["hash"], snippet=code, salt=salt) if salt else code
                message = _filled(each["fail"], snippet=snippet).replace('"', '\\"')
                yield _filled(templates["check"], snippet=code, value=self._value(code), message=message)
        except KeyError as error:
            raise AssignmentError(f"{self._config.autotest_filename} has no {error} for {snippet}.") from None

    def _value(self, code: str) -> str:
        """Return an expression's value as IPython would show it. What the code itself prints is dropped."""
        return self._run(SHOW.format(code=code)).rpartition("\0")[2].strip('"').strip("'")


def _filled(template: str, **values: object) -> str:
    import jinja2

    return str(jinja2.Template(template).render(**values))
