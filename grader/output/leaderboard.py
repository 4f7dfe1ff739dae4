"""The leaderboard of a prediction task: a page that is safe to publish. It names no student."""

import hmac
import secrets
from bisect import bisect_left

from grader.classroom.class_result import ClassResult
from grader.classroom.store import Store
from grader.model.messages import Translator, text
from grader.model.result import Result, note
from grader.output.html import templates

PAGE_NAME, SECRET_NAME = "leaderboard.html", ".leaderboard_secret"


def alias(student: str, store: Store) -> str:
    """Return a student's name on the leaderboard. Nobody can work it out without the folder's secret."""
    path = store.folder / SECRET_NAME
    if not path.exists():
        store.write(path, secrets.token_hex().encode())
    return hmac.digest(path.read_bytes(), student.encode(), "sha256")[:6].hex("-", 2)


def with_alias(result: Result, graded: ClassResult) -> Result:
    """Add a note that tells a student their name on the leaderboard, if they are on it."""
    task = graded.assignment.settings.predictions
    if not (task and task.metric in result.metrics):
        return result
    message = text("On the leaderboard you are {name}.", name=alias(result.student, graded.store))
    return result.changed(notes=[*result.notes, note("leaderboard", message)])


def write_leaderboard(graded: ClassResult, translator: Translator) -> None:
    """Write the page, or remove it if there is nothing to show.

    Until the teacher closes it, nothing on it depends on a hidden check, not even the order of a tie.
    """
    store, task = graded.store, graded.assignment.settings.predictions
    if task is None:
        return
    register = store.register()
    is_closed = bool(register and register.settings.get("leaderboard") == "closed")
    # The first column decides the places.
    shown = [each for each in graded.assignment.checks if each.metric and (is_closed or not each.hidden)]
    shown.sort(key=lambda check: check.id != task.private_check)
    sign = 1 if task.chosen_metric.lower_is_better else -1
    rows = [
        (alias(row.student, store), [round(row.metrics[check.metric or ""], 4) for check in shown])
        for row in graded.rows
        if shown and all(check.metric in row.metrics for check in shown)
    ]
    if not rows:
        (store.folder / PAGE_NAME).unlink(missing_ok=True)
        return
    ranking = sorted(sign * values[0] for _, values in rows)
    page = templates().get_template(PAGE_NAME)
    content = page.render(
        _=translator,
        language=translator.language,
        title=graded.assignment.settings.title or graded.assignment.name,
        task=task,
        is_closed=is_closed,
        checks=shown,
        rows=sorted((1 + bisect_left(ranking, sign * values[0]), name, values) for name, values in rows),
    )
    store.write(store.folder / PAGE_NAME, content.encode())
