"""An assignment and a submission in, a result out. Every command and the Python API grade through here."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from grader.assignment.data import read_downloads
from grader.assignment.folder import Assignment
from grader.assignment.shared_data import shared_file
from grader.checks.check import Check, Outcome, assignment_fault
from grader.checks.work import Needs, Work
from grader.grading.control import Control
from grader.grading.doubts import with_other_work, with_refusals
from grader.grading.fingerprint import fingerprint
from grader.grading.options import Options
from grader.grading.runs import failing_cells, record_of_runs, with_cell_order
from grader.grading.scoring import score
from grader.model.errors import AssignmentError, InputError, SystemFault
from grader.model.messages import Message, text
from grader.model.result import Cause, CheckResult, Result, __version__, note, unscored
from grader.model.settings import Limits
from grader.model.submission import Submission
from grader.sandbox.host import protection
from grader.sandbox.host.environments import python_with
from grader.sandbox.host.protocol import CourseFile, SandboxSpec
from grader.sandbox.host.python import Python, own_python, python_at

if TYPE_CHECKING:
    from grader.checks.given_code import GivenCode
    from grader.checks.work import Reference

# Colab has these, so any notebook may count on them. Each import name is paired with its package.
COLAB_LIBRARIES = {
    **{
        name: name
        for name in ("numpy", "pandas", "scipy", "matplotlib", "seaborn", "requests", "tqdm", "torch")
    },
    "sklearn": "scikit-learn",
    "PIL": "pillow",
    "h5py": "h5py",
    "IPython": "ipython",
}


class Grader:
    """Holds all that a result depends on, apart from the submission. One serves a whole class.

    `secrets` are paths that student code must not read. Bad options or data raise GraderError at once.
    """

    def __init__(
        self, assignment: Assignment, options: Options, *, has_code: bool = True, secrets: Sequence[Path] = ()
    ) -> None:
        self.assignment = replace(assignment, other_data=options.data, left_out=secrets)
        self.options = options
        self.limits = options.limits_for(assignment)
        self.runs_code = has_code and not options.csv_only
        self._secrets = secrets
        self.fingerprint = fingerprint(self.assignment, options, self.limits, self.versions, self.runs_code)

    def grade(self, submission: Submission) -> Result:
        """Run every check, and score the result. Raises InputError if the submission cannot be graded at all."""
        checks = [check for check in self.assignment.checks if self.options.only_check in (None, check.id)]
        notes = []
        if not submission.main and not any(check.takes_table for check in checks):
            raise InputError(text("{assignment} grades code, not a table.", assignment=self.assignment.name))
        work = self.work_on(submission, self.reference)
        try:
            if work.runs_code:
                assert work.program.main
        except InputError as error:
            if submission.table is None:
                raise
            notes.append(note("not_run", text("The notebook was not run. {why}", why=error.message)))
            work = Work(replace(submission, main=None), None, ())
        work.seeds = self.options.seeds
        with closing(work):
            outcomes = self._controlled_outcomes(checks, work)
            result = self._result(submission).changed(
                checks=[outcome.result for outcome in outcomes],
                notes=[*notes, *(each for outcome in outcomes for each in outcome.notes)],
                flags=[flag for outcome in outcomes for flag in outcome.flags],
                metrics={name: value for outcome in outcomes for name, value in outcome.metrics.items()},
            )
            if work.runs_code:
                result = self._with_runs(result, work)
            result = score(result, self.assignment)
            if work.runs_code:
                result = with_other_work(result, self.assignment, work)
        result = result.changed(awaits_search=bool(self.limits.search_seconds and searchable(result, checks)))
        return result if self.options.trust else with_refusals(result)

    def search(self, submission: Submission, result: Result) -> Result:
        """Add the lines to fix. This comes after the scores, since it takes longer and changes none."""
        if not result.awaits_search:
            return result
        # Nobody has vouched for edited code, so it runs confined or not at all.
        spec = replace(self.spec, limits=limits_for_search(self.limits), trust=False)
        with closing(self.work_on(submission, self.reference, spec)) as work:
            return with_lines_to_fix(result, self.assignment.checks, work)

    def advance(self, submission: Submission, scored: Result | None) -> Result:
        """Do a worker's next step: grade the submission or, once it is `scored`, search it."""
        return self.search(submission, scored) if scored else self.grade_whatever_happens(submission)

    def grade_whatever_happens(self, submission: Submission) -> Result:
        try:
            return self.grade(submission)
        except InputError as error:
            return self.ungraded(submission, error.message)
        except Exception as error:
            return self.failed(submission, error)

    def failed(self, submission: Submission, error: BaseException) -> Result:
        why = f"{type(error).__name__}: {error}"
        return self.ungraded(
            submission, text("The grader failed, which is not your fault: {why}", why=why), "environment"
        )

    def ungraded(self, submission: Submission, reason: Message, cause: Cause | None = None) -> Result:
        """Return the result where nothing could be graded: `missing` throughout, or `unscored` if there is a `cause`."""
        checks = [
            unscored(check.id, cause, reason)
            if cause
            else CheckResult(id=check.id, status="missing", text=reason)
            for check in self.assignment.checks
        ]
        flags = [] if cause else [note("nothing_graded", reason)]
        return score(self._result(submission).changed(checks=checks, flags=flags), self.assignment)

    def require_confinement(self) -> "Grader":
        """Raise SystemFault if code would run on this machine, and cannot be confined."""
        if self.runs_code:
            protection.describe(trust=self.options.trust)
            if not self.options.trust:
                from grader.sandbox.host.kernel import prove_confinement

                prove_confinement(self.python)
        return self

    def close(self) -> None:
        if reference := vars(self).get("reference"):
            reference.close()

    @cached_property
    def python(self) -> Python:
        settings = self.assignment.settings
        if self.options.python:
            return python_at(self.options.python)
        return python_with(settings.requirements, settings.python) if settings.requirements else own_python()

    @cached_property
    def versions(self) -> dict[str, str]:
        if not self.runs_code:
            return {"grader": __version__} | own_python().versions_of(())
        packages = [*COLAB_LIBRARIES.values(), *self.assignment.settings.packages, *self._required_packages]
        return {"grader": __version__} | self.python.versions_of(packages)

    @cached_property
    def reference(self) -> "Reference | None":
        """The source of right answers: the solution itself, or its recording in a copy that was handed out."""
        assignment = self.assignment
        if not (self.runs_code and any(check.needs for check in assignment.checks)):
            return None
        from grader.checks.reference import LiveReference, RecordedReference

        if assignment.reference_path:
            return LiveReference(self._work_on_reference)
        return RecordedReference(assignment.recording, self.limits) if assignment.recording else None

    def _controlled_outcomes(self, checks: Sequence[Check], work: Work) -> list[Outcome]:
        """Run the checks, and leave unscored those that the teacher's own solution does not pass."""
        control = self._control if work.runs_code else None
        if control:
            control.run_first(checks)
        done = _outcomes(checks, work)
        return [
            control.applied(each, done[each], work.submission) if control else done[each] for each in checks
        ]

    @cached_property
    def _control(self) -> Control | None:
        solution = self.assignment.solution
        if solution is None or not self.options.has_control:
            return None

        def grade_solution() -> dict[Check, Outcome]:
            with closing(self.work_on(solution, self.reference)) as work:
                return _outcomes(self.assignment.checks, work)

        return Control(grade_solution, self.fingerprint, self.spec)

    @cached_property
    def _given_code(self) -> "GivenCode | None":
        """Takes the place of the control run where there is no solution."""
        from grader.checks.given_code import GivenCode

        if not self.runs_code or self.assignment.solution:
            return None
        return GivenCode(lambda: self.assignment.teachers_code, self.spec)

    def _work_on_reference(self) -> Work:
        try:
            assert self.assignment.reference
            work = self.work_on(self.assignment.reference, None)
            assert work.program.main
        except InputError as error:
            raise AssignmentError(error.message) from None
        return work

    def work_on(
        self,
        submission: Submission,
        reference: "Reference | None",
        spec: SandboxSpec | None = None,
        needs: Sequence[Needs] = (),
    ) -> Work:
        """Prepare a submission for checks with these `needs`, or else for the assignment's checks."""
        needs = needs or [check.needs for check in self.assignment.checks if check.needs]
        required = [name.replace("-", "_") for name in self._required_packages]
        packages = [*COLAB_LIBRARIES, *self.assignment.settings.packages, *required]
        spec = (spec or self.spec) if self.runs_code else None
        work = Work(submission, spec, needs, reference, packages, self._given_code, self.assignment.notebooks)
        work.secret_seed = self.assignment.secret_seed if work.runs_code else ""
        work.is_untouched = lambda name, statements: self.assignment.blanks.is_untouched(name, statements)
        return work

    @cached_property
    def _required_packages(self) -> list[str]:
        return [re.split(r"[^\w.-]", each)[0].lower() for each in self.assignment.settings.requirements]

    @cached_property
    def spec(self) -> SandboxSpec:
        assignment, settings = self.assignment, self.assignment.settings
        private = [assignment.folder, assignment.data_folder, assignment.reference_path, *self._secrets]
        data = assignment.data
        key = Path(data.key.name) if data.key else None
        return SandboxSpec(
            python=self.python,
            limits=self.limits,
            seed=settings.seed,
            trust=self.options.trust,
            secrets=[path for path in private if path],
            course_files=[
                shared_file(file.names, file.drive_id, data.shared[role], key)
                if role in data.shared
                else CourseFile(file.names, file.drive_id, assignment.data_for_runs[role])
                for role, file in settings.files.items()
            ],
            given=assignment.given,
            downloads=read_downloads(assignment.folder),
            pace=self.options.pace,
        )

    def _result(self, submission: Submission) -> Result:
        return Result(
            student=submission.student,
            assignment=self.assignment.name,
            files=[file.name for file in submission.chosen],
            submission_hash=submission.digest,
            data=self.assignment.data.kind,
            versions=self.versions,
            fingerprint=self.fingerprint,
        )

    def _with_runs(self, result: Result, work: Work) -> Result:
        result = with_cell_order(record_of_runs(result, work), work).changed(seed=work.seed)
        with suppress(SystemFault):
            result = result.changed(protection=protection.describe(trust=self.options.trust))
        automatic = [check for check in result.checks if check.cause not in ("manual", "hidden")]
        if automatic and all(check.status == "missing" for check in automatic):
            flag = note("nothing_attempted", text("No task is attempted. It may be the wrong file."))
            result = result.changed(flags=[*result.flags, flag])
        return result.changed(notes=[*result.notes, *failing_cells(work)]) if self.options.full else result


def again_if_killed(grade: Callable[[Submission], Result], submission: Submission) -> Result:
    """Grade twice if a kernel ended unexplained. The second result counts, so ending one's own gains nothing."""
    result = grade(submission)
    return grade(submission) if result.may_have_been_killed else result


def _outcomes(checks: Sequence[Check], work: Work) -> dict[Check, Outcome]:
    # Tables first: the notebook's files are read before any check calls code that may rewrite them.
    return {check: _outcome(check, work) for check in sorted(checks, key=lambda each: not each.takes_table)}


def _outcome(check: Check, work: Work) -> Outcome:
    try:
        return check.run(work)
    except AssignmentError as error:
        return Outcome(unscored(check.id, "assignment", assignment_fault(error.message)))
    except SystemFault as error:
        return Outcome(unscored(check.id, "environment", error.message))


def searchable(result: Result, checks: Sequence[Check]) -> list[Check]:
    results = {each.id: each for each in result.checks}
    return [check for check in checks if check.id in results and check.can_search(results[check.id])]


def limits_for_search(limits: Limits) -> Limits:
    """Tighten the limits, so that one slow notebook or call cannot use up the search's time."""
    return msgspec.structs.replace(
        limits,
        submission_seconds=min(limits.submission_seconds, limits.search_seconds),
        check_seconds=min(limits.check_seconds, limits.search_seconds / 4),
    )


def with_lines_to_fix(result: Result, checks: Sequence[Check], work: Work) -> Result:
    results = {each.id: each for each in result.checks}
    for check in (each for each in checks if each.id in results):
        work.note_verdict(check, results[check.id])
    pending, end = searchable(result, checks), work.seconds + work.spec.limits.search_seconds
    for number, check in enumerate(pending):
        if (share := (end - work.seconds) / (len(pending) - number)) > 0:
            # Whatever goes wrong here, the grade stands.
            with suppress(Exception):
                results[check.id] = check.searched(work, results[check.id], share)
    return result.changed(checks=list(results.values()), awaits_search=False)
