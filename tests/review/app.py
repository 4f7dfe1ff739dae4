"""`grade review` as a process of its own, and the keys of its question screen."""

import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

from tests.helpers import GRADE, environment


class App:
    def __init__(self, process):
        self.process = process
        self.link = re.search(r"http://\S+", process.stdout.readline())[0]
        self.root, _, self.token = self.link.partition("?token=")

    def address(self, path="", **query):
        return f"{self.root}{path}?{urlencode({**query, 'token': self.token})}"

    def stop(self):
        self.process.terminate()
        return self.process.communicate(timeout=60)[0]


@contextmanager
def running(folder, *options, **variables):
    command = [*GRADE, "review", str(folder), *(options or ["--no-browser"])]
    with subprocess.Popen(
        command, env=environment(**variables), stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield App(process)
        finally:
            process.kill()


def shown(page):
    """Waits for the answer, and returns whose it is."""
    page.wait_for_selector("#answer[data-student]:not([aria-busy])", state="attached")
    return page.locator("#answer").get_attribute("data-student")


def press(page, *keys):
    for key in keys:
        shown(page)
        page.keyboard.press(key)
    saved(page)


def saved(page):
    page.evaluate("() => decisions")


def go_to(page, *students):
    for _ in range(20):
        if shown(page) in students:
            return
        page.keyboard.press("ArrowRight")
    raise AssertionError(f"{students} never came up")


def type_in(page, key, *fields):
    press(page, key)
    page.keyboard.type(fields[0])
    for field in fields[1:]:
        page.keyboard.press("Tab")
        page.keyboard.type(field)
    press(page, *([] if key == "c" else ["Enter"]), "Escape")
