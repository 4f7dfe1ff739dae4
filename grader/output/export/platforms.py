"""What runs inside a bundle: grade one student's folder, and write the result in the platform's form."""

import json
import math
import os
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from grader.assignment.catalogue import find
from grader.assignment.folder import Assignment
from grader.assignment.settings import Late
from grader.classroom.one_student import grade_folder, grade_one
from grader.files.disk import write_files
from grader.grading.options import Options
from grader.grading.scoring import totalled
from grader.model.errors import GraderError
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output import view
from grader.output.ci import markdown_report
from grader.sandbox.host.environments import python_with

SETTINGS_NAME = "bundle.json"
# What students read on Classroom 50. Without it they see only which checks passed.
RELEASE_BODY = "release-body.md"


class BundleSettings(msgspec.Struct):
    assignment: str
    language: str
    limits: dict[str, float]
    trust: bool

    @property
    def folder(self) -> Path:
        return Path("assignment", self.assignment)


def gradescope_results(
    result: Result, public: Result | None, _: Translator, *, lower_is_better: bool
) -> dict[str, Any]:
    """Return the content of Gradescope's results.json.

    If tests have hidden cases, `public` is the result of a run without them. Students then see only that until
    grades are published: even a public test's score could tell of the hidden cases that ran before it.
    """
    if not result.final and not any(check.max_score for check in result.checks if not check.is_pending):
        raise GraderError("Nothing could be scored, and Gradescope would show that as a zero.")
    tests = [
        _gradescope_test(item, _("{check} (public cases)", check=item.id), "visible")
        for item in (view.items(public, _) if public else ())
    ]
    for item in view.items(result, _):
        visibility = "after_published" if public or item.is_hidden else "visible"
        scored = {} if item.is_pending else {"score": item.score, "max_score": item.max_score}
        tests.append(_gradescope_test(item, _test_name(item, _), visibility) | scored)
    has_hidden = public is not None or any(check.hidden for check in result.checks)
    remarks = [f"{each.message} {each.where}".strip() for each in view.remarks((public or result).notes, _)]
    if has_hidden and result.due and result.submitted_at and result.submitted_at > result.due:
        remarks.append(_("This was handed in after the deadline, so the late rule applies to the score."))
    metrics = [
        (check.id, check.metric) for check in result.checks if check.metric is not None and not check.hidden
    ]
    return {
        "score": result.score,
        # The total would give the hidden checks' result away before it is published.
        "output": "\n".join(remarks if has_hidden else [view.total(result, _), *remarks]),
        "output_format": "text",
        "tests": tests,
        "leaderboard": [
            {
                "name": name,
                "value": value,
                "order": "asc" if lower_is_better else "desc",
            }
            for name, value in metrics
        ],
    }


def _gradescope_test(item: view.Item, name: str, visibility: str) -> dict[str, Any]:
    test = {"name": name, "output": item.explanation, "output_format": "text", "visibility": visibility}
    return test if item.is_pending else test | {"status": "passed" if item.status == "passed" else "failed"}


def with_gradescope_times(result: Result, metadata: Path, late: Late) -> Result:
    """Add the submission time and the due date. An extension on Gradescope moves the date by as much."""
    try:
        known = json.loads(metadata.read_bytes())
        submitted = datetime.fromisoformat(known["created_at"])
        own = [(user.get("assignment") or {}).get("due_date") for user in known.get("users") or ()]
        usual = (known.get("assignment") or {}).get("due_date")
        extensions = [
            datetime.fromisoformat(due) - datetime.fromisoformat(usual) for due in own if due and usual
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GraderError(f"The late rule needs the time in {metadata.name}: {error}") from None
    return result.changed(submitted_at=submitted, due=late.due + max([timedelta(), *extensions]))


def classroom50_result(result: Result, _: Translator) -> dict[str, Any]:
    """Return the content of Classroom 50's result.json.

    Points are whole there, so they are rounded down. What is not graded yet counts as 0 of 0.
    """
    tests: list[dict[str, Any]] = [
        {
            "test-name": _test_name(item, _),
            "passed": item.status == "passed",
            "score": math.floor(item.score),
            "max-score": 0 if item.is_pending else int(item.max_score),
            "output": item.explanation,
        }
        for item in view.items(result, _)
    ]
    variables = os.environ
    return {
        "schema": "classroom50/result/v1",
        "classroom": variables["CLASSROOM"],
        "assignment": variables["ASSIGNMENT"],
        "assignment_type": variables.get("ASSIGNMENT_TYPE") or "individual",
        "owner": variables.get("OWNER") or variables["USERNAME"],
        "submission": variables["SUBMISSION_TAG"],
        "commit": variables["COMMIT_URL"],
        "release": variables["RELEASE_URL"],
        "review": variables.get("REVIEW_URL") or variables["COMMIT_URL"],
        # The platform's runner replaces this with the time of the commit.
        "datetime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "score": sum(test["score"] for test in tests),
        "max-score": sum(test["max-score"] for test in tests),
        "tests": tests,
    }


def _test_name(item: view.Item, _: Translator) -> str:
    return f"{item.id} ({_(view.STATUS_WORDS['unscored'])})" if item.is_pending else item.id


def main(platform: str, submission: Path, output: Path) -> int:
    """Grade a submission, from the bundle's folder, and return the exit status.

    A failure leaves no result file, which both platforms show as their own error and not as a zero.
    """
    output.unlink(missing_ok=True)
    output.with_name(RELEASE_BODY).unlink(missing_ok=True)
    settings = _settings()
    data = Path("data") if Path("data").is_dir() else None
    try:
        options = Options(assignment=settings.folder, data=data, limits=settings.limits, trust=settings.trust)
        result, assignment = grade_one([submission], options)
        if result.has_fault:
            raise GraderError(next(check.message for check in result.checks if check.status == "unscored"))
        late = assignment.settings.late if platform == "gradescope" else None
        if late:
            result = with_gradescope_times(result, submission.with_name("submission_metadata.json"), late)
        result = totalled(_without_manual(result), late)
        translator = Translator(settings.language, [assignment.folder])
        if platform == "gradescope":
            lower_is_better = any(check.lower_is_better for check in assignment.checks)
            public = _public_result(submission, assignment, options)
            content = gradescope_results(result, public, translator, lower_is_better=lower_is_better)
        else:
            content = classroom50_result(result, translator)
        files = {output.name: json.dumps(content, indent=2).encode()}
        if platform == "classroom50":
            files[RELEASE_BODY] = "\n".join([*markdown_report(result, translator), ""]).encode()
    except GraderError as error:
        print("Not graded yet:", view.log_safe(str(error.message)), file=sys.stderr)
        return 1
    write_files(output.parent, files)
    return 0


def _public_result(submission: Path, assignment: Assignment, options: Options) -> Result | None:
    """Grade again without the hidden cases of nbgrader or Otter tests. Return None if there are none."""
    if (public := assignment.without_hidden_cases) is None:
        return None
    result, _ = grade_folder(submission.resolve(), public, replace(options, has_control=False))
    return _without_manual(result)


def _without_manual(result: Result) -> Result:
    """Drop the manual items. Each platform has its own way to grade by hand."""
    return result.changed(checks=[check for check in result.checks if check.cause != "manual"])


def install_requirements() -> None:
    """Install the assignment's packages while the platform builds its image, so no submission waits."""
    settings = find(_settings().folder.resolve()).settings
    if settings.requirements:
        python_with(settings.requirements, settings.python)


def _settings() -> BundleSettings:
    return msgspec.json.decode(Path(SETTINGS_NAME).read_bytes(), type=BundleSettings)


if __name__ == "__main__":
    if sys.argv[1] == "install":
        install_requirements()
    else:
        raise SystemExit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
