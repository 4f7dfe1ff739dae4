"""Serve the app on 127.0.0.1 until the user stops it."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from waitress.server import create_server

from grader.model.errors import GraderError, InputError
from grader.model.messages import text
from grader.review.open_class import OpenClass
from grader.review.web.app import LARGEST_REQUEST_BYTES, create_app
from grader.review.web.context import ReviewContext

ADDRESS = "127.0.0.1"


@contextmanager
def serving(
    folder: Path, *, assignment: str | None, port: int, language: str, trust: bool
) -> Iterator[tuple[str, ReviewContext]]:
    """Gives the app's link. At the end, the gradebook is brought up to date with the last decision."""
    desk, token = ReviewContext(OpenClass(folder, assignment), trust=trust), secrets.token_urlsafe(24)
    # It would warn each time that a request waits for its turn.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(
            create_app(desk, token, language),
            host=ADDRESS,
            port=port,
            max_request_body_size=LARGEST_REQUEST_BYTES,
        )
    except OSError as error:
        raise InputError(text("Port {port} cannot be used: {why}.", port=port, why=error.strerror)) from None
    threading.Thread(target=server.run, daemon=True).start()
    threading.Thread(target=_read_ahead, args=[desk], daemon=True).start()
    desk.upkeep.start()
    try:
        yield f"http://{ADDRESS}:{vars(server)['effective_port']}/?token={token}", desk
    finally:
        # No request is served after the last update.
        desk.turn.acquire()
        desk.executions.stop()
        desk.upkeep.stop()


def _read_ahead(desk: ReviewContext) -> None:
    """Find everyone's answers while the teacher looks at the queue."""
    for student in list(desk.opened.people):
        with desk.turn, suppress(GraderError):
            if desk.groups.questions.by_id and (result := desk.opened.result(student)):
                desk.groups.read_answers(result)
        # Otherwise this thread would take the next turn too.
        threading.Event().wait(0.0005)
