"""In a real browser: typed text decides nothing by accident, nothing typed is lost, and no screen goes stale."""

import random
import string

from playwright.sync_api import expect

from grader.classroom.journal import Journal, Mark, RubricItem
from tests.review.app import go_to, press, saved, shown, type_in

RUSSIAN = dict(zip("qwertyuiopasdfghjklzxcvbnm", "йцукенгшщзфывапролдячсмить", strict=True))
BOXES = "main :is(input:not([type=checkbox], [type=hidden]), textarea, select):visible"


def type_at_random(page, rng):
    """Each line starts with a letter, so that none is a number."""
    keyboard = page.context.new_cdp_session(page)
    for layout in ({}, RUSSIAN):
        for key in ["u", *rng.sample(string.ascii_lowercase, 4), *"f0x1u"]:
            code, letter = f"{'Digit' if key.isdigit() else 'Key'}{key.upper()}", layout.get(key, key)
            keyboard.send(
                "Input.dispatchKeyEvent", {"type": "keyDown", "code": code, "key": letter, "text": letter}
            )
        page.keyboard.press(rng.choice(["Enter", "Shift+Enter"]))
        saved(page)
    page.keyboard.type("uf")


def test_random_text_in_every_box_decides_only_what_that_box_is_for(page, app, course):
    page.goto(app.address("question", check="why_ridge"))
    go_to(page, "Ann Lee")
    press(page, "f")
    rng, boxes = random.Random(0), 0
    screens = {"question": {"check": "why_ridge"}, "student": {"student": "Boris"}, "": {}, "class": {}}
    for path, query in screens.items():
        page.goto(app.address(path, **query))
        if path == "question":
            go_to(page, "Boris")
        for number in range(page.locator(BOXES).count()):
            page.locator(BOXES).nth(number).focus()
            type_at_random(page, rng)
            page.evaluate("() => stopTyping()")
            saved(page)
            boxes += 1
        page.evaluate("() => { screenHooks.hasDrafts = () => false; }")
    first, *entries = Journal(course.out).entries
    changes = [change for entry in entries for change in entry.changes]
    marks = [change for change in changes if change.kind is Mark]
    assert (boxes > 15, first.changes[0].key, any(entry.undoes for entry in entries)) == (
        True,
        ("Ann Lee", "why_ridge"),
        False,
    )
    assert {change.kind for change in changes} == {Mark, RubricItem}
    assert {(each.key[0], each.after.start, each.after.extra) for each in marks} == {("Boris", None, 0)}


def test_a_comment_has_lines_and_outlasts_a_refusal(page, app, course):
    page.goto(app.address("question", check="why_ridge"))
    go_to(page, "Boris")
    press(page, "c")
    page.keyboard.type("Too brief.\nSay why, and for which features.")
    press(page, "Escape")
    expect(page.locator("#no-points")).to_be_visible()
    type_in(page, "p", "1")
    assert course.overrides() == {"Boris": (1, "Too brief.\nSay why, and for which features.")}

    page.goto(app.address("student", student="Boris"))
    card = page.locator("[data-check=loss]")
    card.get_by_label("Comment for the student").fill("Kept")
    card.get_by_label("Points", exact=True).fill("9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 2")
    page.get_by_label("Excuse this student").check()
    expect(page.locator(".total")).to_contain_text("excused")
    expect(card.get_by_label("Comment for the student")).to_have_value("Kept")
    leaving = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving)
    card.get_by_label("Points", exact=True).fill("")
    card.get_by_text("Save").dblclick()
    saved(page)
    assert (course.overrides("loss"), page.evaluate(leaving)) == ({"Boris": (0, "Kept")}, False)
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_remark_with_no_cost_gives_no_points_and_what_is_shown_adds_up(page, app, course):
    page.goto(app.address("question", check="loss"))
    type_in(page, "n", "See the lecture")
    assert course.overrides("loss")["Boris"] == (0, "See the lecture")

    page.goto(app.address("question", check="why_ridge"))
    go_to(page, "Boris")
    type_in(page, "n", "Vague", "1")
    type_in(page, "n", "Long", "0.5")
    assert course.overrides() == {"Boris": (1.5, "Vague (−1)\nLong (−0.5)")}
    type_in(page, "p", "3")
    assert course.overrides() == {"Boris": (3, "Vague\nLong")}
    go_to(page, "Boris")
    assert page.locator(".cost").all_inner_texts() == ["", ""]
    press(page, "1")
    assert course.overrides() == {"Boris": (2.5, "Long (−0.5)")}
    go_to(page, "Ann Lee")
    page.locator("#full").dblclick()
    saved(page)
    assert (set(course.overrides()), shown(page) != "Ann Lee") == ({"Boris", "Ann Lee"}, True)


def test_the_class_follows_an_undo_and_remembers_its_search_and_order(page, app):
    page.goto(app.address("student", student="Boris"))
    page.locator("[data-check=loss]").get_by_label("Points", exact=True).fill("1.25")
    page.keyboard.press("Enter")
    saved(page)
    other = page.context.new_page()
    rows = "tbody tr:visible"
    for tab in (other, page):
        tab.goto(app.address("class"))
        tab.get_by_role("searchbox").fill("wrong scale")
        expect(tab.locator(rows).first).to_contain_text("1.25")
    page.get_by_role("button", name="loss").click()
    page.keyboard.press("u")
    expect(page.locator("#notice")).to_have_text("Undone: Boris · loss · 1.25")
    for tab in (page, other):
        expect(tab.locator("tbody")).not_to_contain_text("1.25")
    expect(other.get_by_role("searchbox")).to_be_focused()
    page.locator(rows).get_by_role("link", name="Chen").click()
    page.go_back()
    expect(page.locator(rows)).to_have_count(2)
    expect(page.locator("th[aria-sort]")).to_have_text("loss")


def test_assign_takes_the_first_click_and_a_name_in_another_order(page, app, course):
    page.goto(app.link)
    page.get_by_label("Someone else, or a team").first.press_sequentially("kim dina")
    page.get_by_role("button", name="Assign").click()
    expect(page.locator("[data-kind=not_on_roster]")).to_have_count(0)
    page.get_by_role("button", name="Dismiss: 0/7").click()
    saved(page)
    page.goto(app.address("history", lang="ru"))
    assert course.gradebook("loss")["Dina Kim"] == "2"
    expect(page.locator("main")).not_to_contain_text("absent")
