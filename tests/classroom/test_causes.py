"""A zero needs a cause in the student's own work."""

import gzip
import json
import os
import shutil
import subprocess

import psutil
import pytest

import grader
from grader.assignment.catalogue import find
from grader.classroom.losses import Crashes, loss_flags
from grader.files.archives import zip_of
from grader.model.messages import Failure, text
from grader.model.result import CheckResult, Result
from tests.classroom.course import Course, worth
from tests.helpers import (
    GRADE,
    PREDICT,
    RIGHT_GRAD_F,
    environment,
    ids,
    notebook,
    run,
    wait_for,
    write,
)

WRITE = f"open('p.csv', 'w').write({worth(5)!r})"
CAN_MOUNT = (
    shutil.which("unshare") and not subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode
)


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path)


def test_a_crash_that_nearly_all_share_is_held_until_it_is_confirmed(course):
    files = {
        f"class/s{n}.py": f"import csv\nnext(csv.DictReader(open('test.csv')))['z']  # {n}" for n in range(9)
    }
    outcome = course.grade(files | {"class/fine.py": WRITE})
    assert "9 of 10 submissions fail in the same way, so their scores are held: KeyError" in str(
        outcome.alarm
    )
    assert course.export("csv")[:2] == [{"student": "fine", "score": "5"}, {"student": "s0", "score": ""}]
    assert course.grade().changes == []
    assert course.scores(confirm=True)["s0"] == 0
    assert course.grade().alarm is None


@pytest.mark.parametrize(
    ("failure", "way", "flags"),
    [
        (Failure("error", "KeyError", "'row 7'"), "KeyError: 'row …'", []),
        (
            Failure("error", "ImportError", "No module named 'a'"),
            "ImportError: No module named 'a'",
            ["lost_to_package"],
        ),
        (Failure("limit", "memory_mb"), "it went over the limit memory_mb", ["lost_to_limit"]),
        (Failure("ended"), "it shut Python", ["lost_to_ending"]),
    ],
)
def test_a_cause_is_read_from_fields_and_not_from_words(failure, way, flags):
    def failed_with(message):
        check = CheckResult(id="grad_f", status="failed", max_score=1, text=text("So: {why}", why=message))
        result, assignment = Result(student="ann", assignment="hw", checks=[check]), find("linear_models")
        return Crashes.of(result, assignment).ways, [flag.id for flag in loss_flags(result, assignment)]

    assert failed_with(text("any other words").telling_of(failure)) == ({way}, flags)
    assert failed_with(text(way)) == (set(), [])


@pytest.mark.parametrize(
    ("code", "kind"),
    [("{}['z']", "error"), ("import os; os._exit(1)", "ended"), ("while True: pass", "limit")],
)
def test_an_old_result_gets_the_failures_that_a_new_one_has(tmp_path, code, kind):
    write(tmp_path, {"ann.py": f"def grad_f(r):\n    {code}"})
    result = grader.grade(
        tmp_path / "ann.py", assignment="linear_models", limits={"check_seconds": 0.3, "search_seconds": 0}
    )
    as_released = json.loads(
        result.changed(versions={"grader": "0.2.0"}).to_json(),
        object_hook=lambda fields: {name: value for name, value in fields.items() if name != "failure"},
    )
    write(tmp_path, {"ann.json": json.dumps(as_released)})
    opened = grader.load_result(tmp_path / "ann.json")
    assert [each.kind for each in opened.checks_by_id["grad_f"].failures] == [kind]
    assert opened.checks == result.checks


def test_odd_data_holds_a_common_crash_in_a_class_of_any_size(course):
    resaved = (course.folder / "data/test.csv").read_text().replace(",", ";")
    assert course.scores(
        {"data/test.csv": resaved, "class/a.py": "import csv\nnext(csv.DictReader(open('test.csv')))['x']"}
    ) == {"a": None}


@pytest.mark.parametrize(
    ("resave", "cause"),
    [
        (lambda text: text.replace(",", ";").encode(), "semicolons"),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
        (lambda text: b"Training data\n" + text.encode(), "does not start with its columns"),
    ],
)
def test_course_data_that_was_saved_anew_is_refused(tmp_path, data, resave, cause):
    own = shutil.copytree(data, tmp_path / "data")
    write(
        tmp_path,
        {"data/train.csv": resave((data / "train.csv").read_text()), "class/a.ipynb": notebook(PREDICT)},
    )
    with pytest.raises(grader.GraderError, match=cause):
        grader.grade_class(tmp_path / "class", tmp_path / "out", data=own)


def test_a_zero_that_may_not_be_deserved_needs_attention(course):
    files = {
        "class/form.csv": "a,b\n1,2",
        "class/limit.py": "while True: pass",
        "class/package.py": "import nosuchthing",
        "class/ending.py": "import os; os._exit(0)",
    }
    outcome = course.grade(files, limits={"statement_seconds": 0.2})
    assert [f"lost_to_{row.student}" in ids(row.flags) for row in outcome.rows] == [True] * 4


@pytest.mark.parametrize(
    "code", ["import os; os.kill(os.getpid(), 9)", "raise OSError(28, 'No space left on device')"]
)
def test_a_student_cannot_pass_a_crash_off_as_the_machines(course, code):
    assert course.scores({"class/a.py": code}) == {"a": 0}


@pytest.mark.parametrize(("victim", "final"), [("kernel", True), ("server", False)])
def test_a_kill_from_outside_costs_nothing(course, victim, final):
    course.write(
        {
            "class/a.py": f"import time\nopen('started', 'w').close()\ntime.sleep(1) or {WRITE}",
            "tmp/.keep": "",
        }
    )
    command = [*GRADE, "class", "--assignment", "hw", "--data", "data", "--json"]
    with subprocess.Popen(
        command, cwd=course.folder, env=environment(TMPDIR=course.folder / "tmp"), stdout=subprocess.PIPE
    ) as grading:
        wait_for(lambda: list(course.folder.glob("tmp/*/*/content/started")))
        started = psutil.Process(grading.pid).children(recursive=True)
        kernel = min(
            (each for each in started if each.cwd().endswith("content")), key=lambda each: each.create_time()
        )
        (kernel if victim == "kernel" else kernel.parent()).kill()
        (result,) = json.load(grading.stdout)
    assert (result["final"], result["score"]) == (final, 5 * final)


@pytest.mark.skipif(not CAN_MOUNT, reason="needs to mount a small disk")
def test_a_disk_that_fills_during_a_run_leaves_it_unscored(course):
    course.write(
        {"class/a.py": f"open('model', 'wb').write(bytes(2_000_000)) and {WRITE}", "small/.keep": ""}
    )
    script = 'mount -t tmpfs -o size=1m tmpfs small && TMPDIR=$PWD/small "$@" class --assignment hw --data data --out out'
    done = subprocess.run(
        ["unshare", "-m", "sh", "-c", script, "-", *GRADE],
        cwd=course.folder,
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert "disk is full" in done.stdout
    assert course.scores() == {"a": 5}


def test_a_large_log_is_not_read_as_a_table(course):
    outcome = course.grade({"class/a/log.csv": b"1,2\n" * 2_000_000, "class/a/p.csv": worth(3)})
    assert (outcome["a"].score, ids(outcome["a"].flags)[-1]) == (3, "file_skipped")


PACKED = {
    "a.csv.gz": gzip.compress(worth(4).encode()),
    "a.csv.zip": zip_of({"p.csv": worth(4).encode()}),
    "a.csv": "".join(f'"{line}"{os.linesep}' for line in worth(4).splitlines()),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_table_scores_the_same_however_it_is_packed(course, name):
    assert course.scores({f"class/{name}": PACKED[name]}) == {"a": 4}
    alone = run(f"class/{name}", "--assignment", "hw", "--data", "data", "--json", cwd=course.folder)
    assert json.loads(alone.stdout)["score"] == 4


def test_a_notebook_that_a_browser_renamed_is_the_students(tmp_path):
    write(tmp_path, dict.fromkeys(("class/a.ipynb.json", "class/b.ipynb.txt"), notebook(RIGHT_GRAD_F)))
    rows = grader.grade_class(tmp_path / "class", tmp_path / "out").rows
    assert {row.student: row.score for row in rows} == {"a": 1, "b": 1}
    assert json.loads(run(tmp_path / "class/a.ipynb.json", "--json").stdout)["score"] == 1
