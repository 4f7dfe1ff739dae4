"""Each job of a teacher's, done in a real browser on a real `grade review`."""

from playwright.sync_api import expect

from grader.classroom.store import Store
from grader.cli import main
from tests.helpers import write
from tests.review.app import go_to, press, saved, shown, type_in
from tests.review.homework import work


def kinds(page):
    saved(page)
    return [each.get_attribute("data-kind") for each in page.locator("[data-kind]").all()]


def test_the_queue_is_settled_gravest_first_and_stays_so_until_a_submission_changes(page, app, course):
    page.goto(app.link)
    assert kinds(page) == [
        "not_on_roster",
        "may_be_unmatched",
        "shared_work",
        "absent",
        "manual:why_ridge",
        "manual:plot",
    ]
    page.get_by_role("button", name="It is by Dina Kim: 2/7 so far").click()
    assert kinds(page)[0] == "shared_work"
    assert (course.gradebook("loss")["Dina Kim"], course.gradebook("score")["Jo"]) == ("2", "0")
    page.get_by_role("button", name="Undo").click()
    assert kinds(page)[:2] == ["not_on_roster", "may_be_unmatched"]
    assert (course.gradebook("loss")["Dina M Kim"], course.gradebook("score")["Jo"]) == ("2", "")

    expect(page.get_by_text("Release")).to_have_count(0)
    page.get_by_role("button", name="Nobody on the roster · Dina Kim: 0/7").click()
    assert kinds(page)[0] == "shared_work"
    page.locator("[data-kind=shared_work]").get_by_role("link", name="Compare").first.click()
    expect(page.locator(".sides > div .highlighted", has_text="acumulated_sqaures = sum")).to_have_count(2)
    for left in (1, 0):
        page.get_by_text("Dismiss this student's flag").first.click()
        expect(page.get_by_text("Dismiss this student's flag")).to_have_count(left)
    course.hand_in({"Eva": (course.folder / "class/Eva.ipynb").read_text().replace("Less", "Much less")})
    page.goto(app.link)
    assert "shared_work" not in kinds(page)
    graded = course.grade()
    assert (graded["Jo"].final, len(graded)) == (True, 8)
    expect(page.locator("[data-kind=shared_work] .concern > div > a:not(.button)")).to_have_text(["Eva"])


def test_a_question_is_graded_from_the_keyboard_and_reaches_the_student(page, app, course):
    page.goto(app.address("question", check="why_ridge"))
    press(page, "h")
    assert shown(page) not in page.locator("main").inner_text()
    go_to(page, "Chen", "Dina M Kim")
    expect(page.locator("#group .badge")).to_have_text("Blank × 2")
    press(page, "0")
    go_to(page, "Eva", "Farid")
    type_in(page, "n", "Does not say why", "1,5")
    go_to(page, "Boris")
    assert page.locator("#answer .theirs").all_inner_texts() == ["Smaller weights."]
    press(page, "1", "Enter")
    assert shown(page) in ("Ann Lee", "Пётр Иванов")
    go_to(page, "Ann Lee")
    assert page.locator("#answer math[display=block] msup").count() == 3
    press(page, "f")
    assert shown(page) == "Пётр Иванов"
    type_in(page, "c", "=Too short")
    type_in(page, "p", "0.5")
    expect(page.locator("#finished")).to_be_visible()

    page.get_by_role("button", name="Change this item").click()
    page.get_by_label("Points that it costs").fill("1")
    press(page, "Enter", "Escape")
    rubric = (2, "Does not say why (−1)")
    assert course.overrides() == {
        "Chen": (0, ""),
        "Dina M Kim": (0, ""),
        "Ann Lee": (3, ""),
        "Пётр Иванов": (0.5, "=Too short"),
        "Eva": rubric,
        "Farid": rubric,
        "Boris": rubric,
    }
    press(page, "u")
    assert course.overrides()["Boris"] == (1.5, "Does not say why (−1.5)")

    assert "up to date" in app.stop()
    assert "Points set by your teacher. =Too short" in (course.out / "students/Пётр Иванов.html").read_text(
        "utf-8"
    )
    export = course.folder / "lms.csv"
    assert main(["export", "csv", str(course.out), "--out", str(export), "--columns", "student,comment"]) == 0
    assert export.read_text("utf-8").count("Does not say why (−1.5)") == 3


def test_plots_come_from_our_own_run_and_nothing_in_a_notebook_runs(page, app):
    page.goto(app.address("question", check="plot"))
    go_to(page, "Ann Lee")
    expect(page.locator(".ours img")).to_be_visible()
    assert page.locator(".ours img").evaluate("picture => picture.naturalWidth") > 300
    page.goto(app.address("student", student="Пётр Иванов"))
    expect(page.locator(".ours .error")).to_contain_text("NameError")
    expect(page.locator(".saved[open] summary")).to_have_text("saved by the student")
    assert page.locator(".saved img[src]").evaluate_all("all => all.map(each => each.naturalWidth)") == [1, 9]
    assert page.locator(".saved b").inner_text() == "table"
    assert page.locator("#notebook :is(script, svg, [onerror], [onload])").count() == 0


def test_one_mistake_is_graded_once_and_an_appeal_is_settled_on_one_screen(page, app, course):
    page.goto(app.address("question", check="loss"))
    expect(page.locator("#group .badge")).to_have_text("One mistake: wrong_scale × 2")
    type_in(page, "n", "A sum for a mean", "0.5")
    assert set(course.overrides("loss")) == {"Boris", "Chen"}
    page.goto(app.address("student", student="Boris"))
    card = page.locator("[data-check=loss]")
    expect(page.locator("#notebook .cell")).to_have_count(10)
    card.get_by_text("Show the line").click()
    expect(page.locator("#notebook .highlighted")).to_contain_text("def loss")
    card.get_by_label("Points").fill("3")
    card.get_by_text("Save").click()
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 2")
    card.get_by_label("A sum for a mean").uncheck()
    expect(card.locator(".verdict")).to_contain_text("0/2")
    card.get_by_label("Points").fill("2")
    card.get_by_label("Comment for the student").fill("The handout was unclear")
    card.get_by_text("Save").click()
    expect(page.locator(".total")).to_contain_text("2/7")
    assert course.overrides("loss") == {
        "Boris": (2, "The handout was unclear"),
        "Chen": (1.5, "A sum for a mean (−0.5)"),
    }
    card.get_by_label("Extra, + or −").fill("1,5")
    card.get_by_text("Save").click()
    expect(page.locator(".total")).to_contain_text("3.5/7")
    page.get_by_label("Excuse this student").check()
    expect(page.locator(".total")).to_contain_text("excused")


def test_two_tabs_a_run_and_a_crash_lose_nothing(page, app, course):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(app.address("question", check="why_ridge"))
        go_to(tab, "Ann Lee")
    # A tab that is being typed in does not redraw itself.
    press(other, "p")
    with Store(course.out).locked():
        press(page, "f")
        expect(page.get_by_role("status")).to_contain_text("A run is using the folder")
        other.keyboard.type("1")
        press(other, "Enter")
        expect(other.get_by_role("alert")).to_contain_text("changed in another tab")
        assert (shown(other), other.locator("#points").input_value()) == ("Ann Lee", "3")
        press(other, "Escape")
        go_to(other, "Boris")
        press(other, "0")
        app.process.kill()
        app.process.wait()
    page.keyboard.press("f")
    expect(page.get_by_role("alert")).to_contain_text("this was not saved")
    assert {name: row[0] for name, row in course.overrides().items()} == {"Ann Lee": 3, "Boris": 0}
    assert course.grade()["Ann Lee"].score == 5


def test_a_changed_submission_and_a_stale_sheet_come_back_for_a_look(page, app, course):
    page.goto(app.address("question", check="why_ridge", lang="ru"))
    go_to(page, "Ann Lee")
    press(page, "f")
    course.hand_in({"Ann Lee": work("I changed my mind.")})
    course.grade()
    go_to(page, "Ann Lee")
    expect(page.locator("#answer")).to_contain_text("I changed my mind.")
    expect(page.get_by_text("Работа изменилась после вашей оценки")).to_be_visible()
    press(page, "Enter")
    assert [flag.id for flag in course.grade()["Ann Lee"].flags] == []

    write(course.out, {"overrides.csv": "student,check,points\nChen,plot,1\n"})
    course.grade()
    write(course.out, {"overrides.csv": "student,check,points\n"})
    page.goto(app.link)
    page.get_by_text("Change to: nothing").click()
    expect(page.locator("#differences")).to_have_count(0)
    assert (course.overrides(), course.overrides("plot")) == ({"Ann Lee": (3, "")}, {})
    page.get_by_role("link", name="History").click()
    page.locator("main").get_by_text("Undo").first.click()
    saved(page)
    assert course.overrides("plot") == {"Chen": (1, "")}


def test_a_stale_link_gives_a_page_with_a_way_back(browser, app):
    with browser.new_page() as page:
        page.goto(app.address("student", student="Nobody"))
        page.get_by_role("link", name="Queue").click()
        expect(page.get_by_role("heading", name="What needs a person")).to_be_visible()
