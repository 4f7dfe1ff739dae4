"""Build and serve the app. It answers only this machine, only with the token, and never another site."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from grader.model.errors import GraderError, InputError
from grader.model.messages import LANGUAGES, text
from grader.review.open_class import OpenClass
from grader.review.web import actions, answers, pages
from grader.review.web.context import ReviewContext, render, translator

LARGEST_REQUEST_BYTES = 8 << 20
# A site whose own name resolves to this machine still sends that name.
OWN_HOSTS = ("127.0.0.1", "localhost")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
ADDRESS = "127.0.0.1"


def create_app(context: ReviewContext, token: str, language: str) -> Flask:
    """Build the app. The token travels in every URL, as a cookie would also go to this machine's other ports."""
    app = Flask(__name__)
    app.extensions["context"] = context
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST_BYTES
    for module in (pages, answers, actions):
        app.register_blueprint(module.routes)

    @app.before_request
    def admit() -> None:
        has_token = secrets.compare_digest(request.args.get("token", "").encode(), token.encode())
        if not (has_token and _is_from_here()):
            abort(Response("Open the link that `grade review` printed.\n", 403, mimetype="text/plain"))
        g.language = request.args["lang"] if request.args.get("lang") in LANGUAGES else language
        if request.blueprint:
            g.has_turn = context.turn.acquire()
            context.opened.catch_up()
            g.version = context.opened.version

    @app.teardown_request
    def leave(error: BaseException | None) -> None:
        if g.pop("has_turn", False):
            context.turn.release()

    @app.url_defaults
    def carry_over(endpoint: str, values: dict[str, Any]) -> None:
        values["token"] = token
        values.setdefault("lang", g.language)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(GraderError)
    def refuse(error: GraderError) -> tuple[str, int]:
        return _explained(translator()(error.message)), 409

    @app.errorhandler(404)
    def not_found(error: HTTPException) -> tuple[str, int]:
        _ = translator()
        return _explained(_("This is not in the class any more, or never was.")), 404

    return app


def _is_from_here() -> bool:
    own = request.host_url.removesuffix("/")
    return (
        urlsplit(own).hostname in OWN_HOSTS
        and request.headers.get("Origin", own) == own
        and request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
    )


def _explained(why: str) -> str:
    """Render an error as a page for the browser, or as a fragment for the app's own scripts to show."""
    if "text/html" in request.accept_mimetypes.values():
        return render("error.html", why=why)
    return render("message.html", why=why)


@contextmanager
def serving(
    folder: Path, *, assignment: str | None, port: int, language: str, trust: bool
) -> Iterator[tuple[str, ReviewContext]]:
    """Serve the app, and yield its link and context. On exit, bring the gradebook up to date."""
    context, token = ReviewContext(OpenClass(folder, assignment), trust=trust), secrets.token_urlsafe(24)
    # It would warn each time that a request waits for its turn.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(
            create_app(context, token, language),
            host=ADDRESS,
            port=port,
            max_request_body_size=LARGEST_REQUEST_BYTES,
        )
    except OSError as error:
        raise InputError(text("Port {port} cannot be used: {why}.", port=port, why=error.strerror)) from None
    threading.Thread(target=server.run, daemon=True).start()
    threading.Thread(target=_read_ahead, args=[context], daemon=True).start()
    context.updater.start()
    try:
        yield f"http://{ADDRESS}:{vars(server)['effective_port']}/?token={token}", context
    finally:
        # No request is served after the last update.
        context.turn.acquire()
        context.runs.stop()
        context.updater.stop()


def _read_ahead(context: ReviewContext) -> None:
    """Find everyone's answers while the teacher looks at the queue."""
    for student in list(context.opened.people):
        with context.turn, suppress(GraderError):
            if context.groups.questions.by_id and (result := context.opened.result(student)):
                context.groups.read_answers(result)
        # Otherwise this thread would take the next turn too.
        time.sleep(0.0005)
