"""Tell whether a right answer is the student's own work, by reading their code."""

from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from grader.checks.check import Outcome
from grader.checks.connection import KernelConnection
from grader.checks.definitions.verdict import source_line_of, source_of
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import copy_of
from grader.checks.work import Needs, Work
from grader.code.bindings import FileScopes, ScopedNode
from grader.code.flow import Flow, FoundOrigin
from grader.code.shortcuts import NUMERIC_DERIVATIVES, finite_differences, library_used
from grader.code.statements import given_statements
from grader.model.messages import text
from grader.model.result import Place, note
from grader.sandbox.host.sandbox import Sandbox


def penalise_forbidden_libraries(
    outcome: Outcome, needs: Needs, forbidden: Sequence[str], work: Work
) -> Outcome:
    """Take the points if the answer certainly comes from a forbidden library. In doubt, flag it for staff."""
    if not (forbidden and outcome.result.fraction):
        return outcome
    finding = _find_origin(
        _own_names(needs, work), needs, work, lambda code: library_used(code, forbidden), forbidden
    )
    if finding is None:
        return outcome
    name, found = finding
    if not found.is_certain:
        message = text(
            "{name} may take its answer from {library}, which this task forbids. No points were taken.",
            name=name,
            library=found.what,
        )
        return replace(outcome, flags=[*outcome.flags, note("forbidden_library", message, found.code.place)])
    result = outcome.result.changed(
        status="failed",
        fraction=0,
        mistake="forbidden_library",
        text=text(
            "{name} takes its answer from {library}. This task asks you to write it yourself.",
            name=name,
            library=found.what,
        ),
        hint=text("You may use the library to check your own answer."),
        place=found.code.place,
        source=source_of(found.code.statement, None),
        source_line=source_line_of(found.code.statement, None),
        # These were about a mistake that cost less.
        snippet="",
        picture=None,
    )
    return replace(outcome, result=result)


def flag_finite_differences(
    outcome: Outcome, needs: Needs, gradients: Collection[str], work: Work
) -> Outcome:
    """Flag a right answer that uses finite differences. `gradients` names the functions judged as gradients."""
    if not (gradients and outcome.result.fraction):
        return outcome
    names = [name for name in needs.names if name.rpartition(".")[2] in gradients] or needs.names[:1]
    finding = _find_origin(
        names, needs, work, finite_differences, NUMERIC_DERIVATIVES, counted=outcome.result.place
    )
    if finding is None:
        return outcome
    name, found = finding
    message = text(
        "{name} seems to use finite differences in place of a derivative. No points were taken.", name=name
    )
    return replace(outcome, flags=[*outcome.flags, note("finite_differences", message, found.code.place)])


def _own_names(needs: Needs, work: Work) -> list[str]:
    """Return the needed names that no other check judges, so that one shortcut costs points once."""
    others = {each.judged for each in work.needs} - {needs.judged}
    return [name for name in needs.names if name not in others]


def _find_origin(
    names: Sequence[str],
    needs: Needs,
    work: Work,
    sought: Callable[[ScopedNode], str],
    libraries: Sequence[str],
    counted: Place | None = None,
) -> tuple[str, FoundOrigin] | None:
    """Return the one of `names` whose result most surely comes from code that `sought` finds, and that code.

    That code may lie in `libraries`. If one of a name's definitions is at `counted`, only that one is read.
    """
    packages = frozenset(each.partition(".")[0] for each in libraries)

    def exports(module: str) -> list[str]:
        if module.partition(".")[0] not in packages:
            return []
        return work.shared((_exports_of, module), lambda: _exports_of(module, work))

    files = work.shared((FileScopes, packages), lambda: FileScopes(work.sources, exports))
    findings = []
    for name in names:
        others = {other for each in work.needs for other in _own_names(each, work)} - {name}
        judged_elsewhere = {each.node for other in others for each in files.definitions(other)}
        definitions = [each for source in work.holders(needs) for each in files.definitions(name, source)]
        flow = Flow(files, sought, judged_elsewhere - {each.node for each in definitions})
        if found := flow.behind([each for each in definitions if each.place == counted] or definitions):
            findings.append((name, found))
    return max(findings, key=lambda finding: finding[1].is_certain, default=None)


def _exports_of(module: str, work: Work) -> list[str]:
    """Ask a kernel that has nothing of the student's which names `from module import *` binds."""
    code = given_statements(f"exec('from {module} import *', names := {{}})\nnames = list(names)")
    spec = replace(work.spec, files={}, modules=(), libraries=[module])
    with closing(Sandbox(spec, code)) as sandbox, suppress(ReferenceFailed):
        run = sandbox.run_base()
        names = Student(Session(lambda: KernelConnection(sandbox, run, ["__main__"]), None))["names"]
        return list(copy_of(names))
    return []
