"""Time `grade review` on a large class, in a real browser: python -m tests.benchmarks.review [STUDENTS]

Each notebook has a written answer with maths, and a saved plot of 100 kB. The time from a key to the next
answer is taken inside the page, up to the frame that shows it.
"""

import base64
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.browser import chromium
from tests.review.app import running, saved, shown
from tests.review.homework import GOOD_ANSWER, PLOT, PNG, Homework, display, with_outputs, work

KEYS = 100
STOPWATCH = """
window.delays = [];
addEventListener("keydown", event => window.pressedAt = event.timeStamp, true);
new MutationObserver(() => {
  const started = window.pressedAt;
  window.pressedAt = null;
  if (started) requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - started)));
}).observe(document.querySelector("#answer"), {childList: true});
"""


def notebook(number):
    padding = random.Random(number).randbytes(75_000)
    picture = base64.b64encode(base64.b64decode(PNG) + padding).decode()
    plot = with_outputs(f"{PLOT}\nplt.title({number});", display(png=picture))
    return work(f"{GOOD_ANSWER} I tried $\\lambda = {number}$.", plot=plot, scale=number)


def report(what, started):
    print(f"{what}: {time.perf_counter() - started:.2f} s", flush=True)


def grade_by_keys(page, app, check, pause):
    started = time.perf_counter()
    page.goto(app.address("question", check=check))
    shown(page)
    report(f"Opening {check}", started)
    page.evaluate(STOPWATCH)
    for _ in range(KEYS):
        time.sleep(pause)
        shown(page)
        page.keyboard.press("f")
    started = time.perf_counter()
    saved(page)
    report("  the last key until it is saved", started)
    page.wait_for_function(f"() => delays.length === {KEYS}")
    delays = sorted(page.evaluate("delays"))
    print(
        f"  a key every {pause} s, to the next answer: median {statistics.median(delays):.0f} ms, "
        f"95% within {delays[int(0.95 * KEYS) - 1]:.0f} ms, slowest {delays[-1]:.0f} ms",
        flush=True,
    )


def main(folder, size):
    course = Homework(folder)
    course.hand_in({f"s{number:04}": notebook(number) for number in range(size)})
    course.grade(jobs=None)
    started = time.perf_counter()
    with running(course.out) as app, chromium() as browser:
        report("Starting the app and the browser", started)
        page = browser.new_page()
        page.set_default_timeout(300_000)
        for path in ("", "questions", "class", "shared"):
            started = time.perf_counter()
            page.goto(app.address(path))
            report(f"The screen /{path}", started)
        grade_by_keys(page, app, "why_ridge", 0.3)
        grade_by_keys(page, app, "plot", 0.3)
        started = time.perf_counter()
        app.stop()
        report("Stopping, with the gradebook up to date", started)
    assert len(course.overrides()) + len(course.overrides("plot")) == 2 * KEYS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
