"""Tells when a failure comes down to a package that this machine owes the student."""

from collections.abc import Sequence

from grader.checking.work import Work
from grader.model.messages import Message, text
from grader.sandbox.host.run import Fault, Run


def blocking_package(causes: Sequence[Fault], run: Run, work: Work) -> str | None:
    """The allowed package, absent from this machine, that one of `causes` comes down to."""
    # Some packages are imported only for the methods that they add to pandas.
    missed_methods = " ".join(c.error.message for c in causes if c.error and c.kind == "AttributeError")
    imports = [
        f for f in run.faults.values() if f.error and f.error.name and f"'{f.error.name}_" in missed_methods
    ]
    return next(filter(None, (_absent_package(fault, work) for fault in (*causes, *imports))), None)


def _absent_package(fault: Fault, work: Work) -> str | None:
    """The kernel's word counts only once it is confirmed here."""
    if fault.error is None or fault.kind != "ModuleNotFoundError":
        return None
    package = fault.error.name.partition(".")[0]
    own_files = (*work.spec.files, *work.spec.given)
    if not package.isidentifier() or work.spec.python.has_package(package):
        return None
    if any(path == f"{package}.py" or path.startswith(f"{package}/") for path in own_files):
        return None
    # What the assignment's own helper modules import is allowed in any case.
    importers = [*work.given_modules, *(work.sources if package in work.packages else ())]
    return package if any(package in source.libraries for source in importers) else None


def install_advice(package: str) -> Message:
    return text(
        "This needs the package {package}, which is allowed but not installed here. Install it and grade again.",
        package=package,
    )
