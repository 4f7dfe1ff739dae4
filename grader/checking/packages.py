"""Tells when a failure comes down to a package that this machine owes the student."""

from collections.abc import Sequence

from grader.checking.work import Work
from grader.model.messages import Message, text
from grader.sandbox.host.run import Fault, Run

# Colab has these too. A notebook needs them without naming them, for `to_pandas` or `to_excel`.
LOADED_BY = {"pyarrow": "polars", "openpyxl": "pandas"}


def blocking_package(causes: Sequence[Fault], run: Run, work: Work) -> str | None:
    """The absent package that one of `causes` comes down to, then all others that are due, such as "a, b"."""
    # Some packages are imported only for the methods that they add to pandas.
    missed_methods = " ".join(c.error.message for c in causes if c.error and c.kind == "AttributeError")
    imports = [
        f for f in run.faults.values() if f.error and f.error.name and f"'{f.error.name}_" in missed_methods
    ]
    not_found = (f.error.name for f in (*causes, *imports) if f.error and f.kind == "ModuleNotFoundError")
    # The kernel's word counts only once it is confirmed here.
    blocking = [package for name in not_found if _is_owed(package := name.partition(".")[0], work)]
    if not blocking:
        return None
    # A run stops at the first one, and the teacher should not have to find them one run at a time.
    imported = {name for source in (*work.sources, *work.given_modules) for name in source.libraries}
    others = sorted(name for name in imported & work.packages if _is_owed(name, work))
    return ", ".join(dict.fromkeys([*blocking, *others]))


def _is_owed(package: str, work: Work) -> bool:
    """Whether the code imports it, it is allowed, and this machine lacks it."""
    own_files = (*work.spec.files, *work.spec.given)
    if not package.isidentifier() or work.spec.python.has_package(package):
        return False
    if any(path == f"{package}.py" or path.startswith(f"{package}/") for path in own_files):
        return False
    names = {package, LOADED_BY.get(package, package)}
    # What the assignment's own helper modules import is allowed in any case.
    importers = [*work.given_modules, *(work.sources if names & work.packages else ())]
    return any(names & source.libraries for source in importers)


def install_advice(package: str) -> Message:
    if "," in package:
        return text(
            "This needs the packages {packages}, which are allowed but not installed here. Install them and grade again.",
            packages=package,
        )
    return text(
        "This needs the package {package}, which is allowed but not installed here. Install it and grade again.",
        package=package,
    )
