"""The questions of derived checks: listed once, answered once in the app, and stored in tasks.toml."""

import shutil
import tomllib

import pytest
from playwright.sync_api import expect

import grader
from grader.assignment.folder import Assignment
from grader.classroom.journal import Ruling
from grader.model.errors import AssignmentError, InputError
from grader.model.messages import Translator
from grader.output.export.current import current_grades
from grader.output.html import student_page
from grader.output.terminal import print_report, print_summary
from grader.review.deciding import Decider
from grader.review.open_class import OpenClass
from grader.review.rulings import read_ruling, write_ruling
from grader.review.updater import UP_TO_DATE, Updater
from tests.browser import watched_page
from tests.derive.conftest import Lesson
from tests.helpers import write
from tests.review.app import running
from tests.review.homework import Homework

CELLS = [
    "import numpy as np",
    "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION",
    "double(np.array([1.5, 0.25, 4.0]))",
]
ANSWERS = {"ann": "x + x", "bob": "2 * abs(x)", "cat": "np.abs(x + x)", "dan": "2 * x[:, None]"}
KEY, ACCEPT, REJECT = "answers.both_signs", Ruling(decision="accept"), Ruling(decision="reject")


@pytest.fixture(scope="module")
def graded_once(tmp_path_factory):
    lesson = Lesson(tmp_path_factory.mktemp("asked"), CELLS)
    work = {f"{name}.ipynb": lesson.work(("2 * x", code)) for name, code in ANSWERS.items()}
    return grader.grade_class(
        write(lesson.root / "class", work),
        lesson.root / "grades",
        assignment=lesson.folder,
        jobs=1,
        limits={"search_seconds": 0},
    )


@pytest.fixture
def course(graded_once, tmp_path):
    return Homework(shutil.copytree(graded_once.store.folder.parent, tmp_path / "course"))


def scores(course, opened):
    updater = Updater(opened)
    updater.update()
    assert updater.status == UP_TO_DATE
    exported = [str(each.result.score) if each.result.final else "" for each in current_grades(course.out)]
    assert exported == list(course.gradebook("score").values())
    return exported


def test_a_run_lists_each_question_once(graded_once, course, capsys):
    print_summary(graded_once)
    said = capsys.readouterr().out
    assert said.count("double, answers.both_signs (students who wait: 2)") == 1
    assert said.count("double, other_shape (students accepted for now: 1)") == 1
    assert "Need attention" not in said
    assert (course.out / "index.html").read_text().count("both_signs") == 1
    assert course.gradebook("attention")["bob"] == "Waits for your answer to a question on: double."


@pytest.mark.parametrize(("language", "words"), [("en", "Your teacher will decide"), ("ru", "реподаватель")])
def test_a_student_sees_no_failure(graded_once, capsys, language, words):
    _ = Translator(language)
    print_report(graded_once["bob"], _)
    for shown in (capsys.readouterr().out, student_page(graded_once["bob"], _).partition("<body")[2]):
        assert words in shown
        assert not any(
            each in shown for each in ("✗", "failed", "<mark>", "both_signs", _("Hint: {hint}", hint=""))
        )


def test_an_answer_regrades_only_those_it_may_affect_and_can_be_undone(course):
    opened, rules = OpenClass(course.out), course.folder / "hw/tasks.toml"
    decider, before, anns = Decider(opened), rules.read_text(), opened.result("ann")
    number = decider.answer("double", KEY, ACCEPT)
    assert rules.read_text().removeprefix(before).strip() == '[tasks.double.answers]\nboth_signs = "accept"'
    with pytest.raises(InputError, match="has changed"):
        decider.answer("double", KEY, REJECT)
    assert scores(course, opened) == ["1", "1", "1", "1"]
    assert opened.result("ann").fingerprint == anns.fingerprint
    decider.undo(number)
    assert rules.read_text().strip() == before.strip()
    assert scores(course, opened) == ["1", "", "", "1"]
    decider.answer("double", KEY, REJECT)
    assert scores(course, opened) == ["1", "0", "0", "1"]
    assert opened.result("bob").checks[0].is_rejected


def test_tasks_toml_has_the_last_word(course):
    opened, rules = OpenClass(course.out), course.folder / "hw/tasks.toml"
    number = Decider(opened).answer("double", KEY, ACCEPT)
    rules.write_text(rules.read_text().replace('both_signs = "accept"', 'both_signs = "reject"'))
    assert scores(course, opened) == ["1", "0", "0", "1"]
    with pytest.raises(InputError, match="later decision"):
        Decider(opened).undo(number)
    rules.write_text("[all")
    with pytest.raises(AssignmentError, match=r"tasks\.toml"):
        Decider(opened).undo(number)
    assert rules.read_text() == "[all"


@pytest.mark.parametrize(
    "own",
    [
        "[tasks.double]  # mine\n",
        '[tasks.double]\nrounding = "reject"  # mine\n\n[all]\n',
        '[tasks]\ndouble = {rounding = "reject"}  # mine\n',
        '[tasks]\ndouble.rounding = "reject"  # mine\n',
        '[tasks.double.answers]\n# mine\nother = "reject"\n',
    ],
)
def test_the_teachers_own_layout_and_comments_are_kept(course, own):
    folder = write(course.folder / "hw", {"tasks.toml": own})
    for ruling in (ACCEPT, None):
        for key in (KEY, "other_shape"):
            write_ruling(Assignment(folder), "double", key, ruling)
        assert [read_ruling(Assignment(folder), "double", key) for key in (KEY, "other_shape")] == [
            ruling
        ] * 2
        assert "# mine" in (folder / "tasks.toml").read_text()
    assert tomllib.loads((folder / "tasks.toml").read_text()) == tomllib.loads(own)


def test_a_question_is_one_item_of_the_queue(browser, course):
    with running(course.out) as app, watched_page(browser, app.root, 1280) as page:
        page.goto(app.link)
        item = page.locator(f"[data-kind='question:double:{KEY}']")
        expect(page.locator("[data-kind]")).to_have_count(2)
        expect(item.locator(".sides pre")).to_have_count(2)
        for words in (
            "double: A difference from your solution",
            "answer = double(",
            "return 2 * abs(x)",
            "These students (2) get 0",
        ):
            expect(item).to_contain_text(words)
        item.get_by_role("button", name="Reject").click()
        expect(item).to_have_count(0)
        page.locator("[data-kind$=other_shape]").get_by_role("button", name="Reject").click()
        expect(page.locator("[data-kind]")).to_have_count(0)
        page.get_by_role("link", name="History").click()
        expect(page.locator(".concern").first).to_contain_text(
            "double · A difference from your solution · Rejected"
        )
        expect(page.locator("#status")).to_contain_text("up to date", timeout=60_000)
        assert list(course.gradebook("score").values()) == ["1", "0", "0", "0"]
        page.get_by_role("link", name="Queue").click()
        page.locator("#undo").click()
        expect(page.locator("[data-kind$=other_shape]")).to_be_visible(timeout=60_000)
        assert course.gradebook("score")["dan"] == "1"
