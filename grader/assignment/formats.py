"""What an assignment in another tool's format, such as nbgrader's, provides to the commands for authors.

Such an assignment holds its own solution and has its own rules for a release. It returns a FormatAuthoring from
`Assignment.format_authoring`, and the commands then use that in place of the reference solution.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from grader.code.markers import MarkedCell
from grader.model.submission import Submission

if TYPE_CHECKING:
    from grader.checks.work import Work
    from grader.sandbox.host.protocol import SandboxSpec


@dataclass(frozen=True)
class Finding:
    """One claim that `grade verify` has tested. It holds if there are no problems."""

    summary: str
    problems: Sequence[str] = ()
    # Worth knowing, and no reason to distrust the checks.
    remarks: Sequence[str] = ()
    # What to do about the problems. With none, it makes the finding a warning.
    advice: str = ""


@dataclass(frozen=True)
class FormatFiles:
    """The teacher's files, each as its name and its content. A name may repeat."""

    # What students fill in, what else is released to them, and what they must not have.
    handouts: list[tuple[str, bytes]] = field(default_factory=list)
    released: list[tuple[str, bytes]] = field(default_factory=list)
    solution: list[tuple[str, bytes]] = field(default_factory=list)


class FormatAuthoring(Protocol):
    def handout(self, spec: "SandboxSpec") -> dict[str, bytes]:
        """Return the files that the format's own tool would release, by path."""

    def marked_cells(self) -> list[MarkedCell]:
        """Return the teacher's cells, tests and modules, each with what students get of it."""

    def verify(self, spec: "SandboxSpec", work_on: Callable[[Submission], "Work"]) -> Iterator[Finding]:
        """Try the tests on the solution and on the handout. `work_on` prepares a submission for running."""

    def files(self) -> FormatFiles:
        """Return the files that students' work is compared with, in the search for shared work."""
