"""A real Chromium, in which anything unexpected fails the test."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def watched_page(browser, own_address, width):
    """Script errors, dialogs, refusals by the page's policy and requests to other places are all surprises."""
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        context.set_default_timeout(60_000)
        surprises = []
        for event in ("weberror", "dialog"):
            context.on(event, lambda what: surprises.append(getattr(what, "error", what)))
        context.on(
            "console",
            lambda said: (
                "status of 409" in said.text or "ERR_CONNECTION" in said.text or surprises.append(said.text)
            ),
        )
        context.on(
            "request",
            lambda request: request.url.startswith((own_address, "data:")) or surprises.append(request.url),
        )
        yield context.new_page()
        assert surprises == []
