"""What every request works with: the open class, and the user's language."""

import hashlib
import threading
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from flask import abort, current_app, g, request, url_for

from grader.checks.check import Check
from grader.classroom.concerns import is_final_without
from grader.model.messages import Translator
from grader.model.result import Result
from grader.output.html import templates
from grader.review.deciding import Decider
from grader.review.groups import Groups
from grader.review.notebook_runs import BackgroundRuns
from grader.review.open_class import OpenClass
from grader.review.updater import Updater

TEMPLATES = Path(__file__).with_name("templates")


class ReviewContext:
    """The objects that all requests share."""

    def __init__(self, opened: OpenClass, *, trust: bool) -> None:
        self.opened = opened
        self.decider = Decider(opened)
        self.updater = Updater(opened, trust=trust)
        self.runs = BackgroundRuns(opened, trust=trust)
        self.groups = Groups(opened, self.runs)
        # Requests take turns, so that none sees half a decision.
        self.turn = threading.Lock()

    def result(self, student: str) -> Result:
        return self.opened.result(student) or abort(404)

    def check(self, check_id: str) -> Check:
        found = next((each for each in self.opened.assignment.checks if each.id == check_id), None)
        return found or abort(404)


def context() -> ReviewContext:
    own: ReviewContext = current_app.extensions["context"]
    return own


def translator() -> Translator:
    return _translator(g.language, context().opened.assignment.folder)


def render(template: str, **values: object) -> str:
    """Render a template with `values`, and with the variables that every page has."""
    usual = {
        "_": translator(),
        "language": g.language,
        "url_for": url_for,
        "link": student_link,
        "alias": alias,
        "is_final_without": is_final_without,
        "opened": context().opened,
        "status": context().updater.status,
        "this_page": _this_page,
        "names_hidden": request.cookies.get("names") == "hidden",
    }
    return templates(TEMPLATES).get_template(template).render(usual | values)


def student_link(student: str) -> str:
    return url_for("pages.student", student=student)


def alias(student: str) -> str:
    """Return what stands for a student's name while names are hidden."""
    return "#" + hashlib.sha256(f"{context().opened.assignment.name} {student}".encode()).hexdigest()[:5]


def _this_page(**changed: object) -> str:
    return f"{request.path}?{urlencode(request.args.to_dict() | changed)}"


@cache
def _translator(language: str, folder: Path) -> Translator:
    return Translator(language, [folder])
