import pytest

from tests.browser import watched_page


@pytest.fixture
def page(browser, outcome):
    with watched_page(browser, outcome.store.folder.as_uri(), 360) as page:
        page.goto((outcome.store.folder / "index.html").as_uri())
        yield page


def test_the_class_page_leads_with_attention_and_sorts_and_searches(page):
    assert page.locator("h2").first.inner_text() == "Needs attention"
    assert "2 × l2_scale" in page.locator(".mistake strong").first.inner_text()
    page.get_by_role("button", name="score").click()
    assert page.locator("tbody td:nth-child(2)").all_inner_texts() == ["0", "0", "7", "8", "10"]
    page.get_by_role("searchbox").fill("АНН")
    assert page.locator("tbody tr:visible a").all_inner_texts() == ["Анна"]


def test_every_page_fits_a_phone_and_keeps_student_text_as_text(page, outcome):
    links = [link.evaluate("a => a.href") for link in page.locator("tbody a").all()]
    for link, student in zip([page.url, *links], [None, *(row.student for row in outcome.rows)], strict=True):
        page.goto(link)
        assert student in (None, page.locator("h1").inner_text())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("img, main script:not(:last-child)").count() == 0


def test_a_students_page_shows_their_code_and_pictures_and_nothing_of_the_staffs(page):
    page.locator("tbody").get_by_text("bob").click()
    shown = page.locator("main").text_content()
    assert (page.locator("svg polyline").count(), page.locator(".track i").count()) == (2, 8)
    assert ("r - lr * r" in shown, "model.get_grad(np.array(" in shown, "Анна" in page.content()) == (
        True,
        True,
        False,
    )


def test_the_marked_line_has_its_number_and_bars_have_names_and_numbers(page):
    page.locator("tbody").get_by_text("bob").click()
    card = page.locator("section", has_text="elastic_get_grad")
    number = card.locator(".highlighted i").get_attribute("data-number")
    assert f", line {number} (the cell starts with “class MyElastic" in card.inner_text()
    assert card.locator(".bars code").all_inner_texts() == ["w[0]", "w[1]", "w[2]", "w[3]"]
    assert len([float(each.replace("−", "-")) for each in card.locator(".number").all_inner_texts()]) == 8


def test_pages_follow_the_dark_setting(page):
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_search_forgives_spelling_and_order_and_back_leaves_no_false_filter(page):
    for words, found in {"АННА": 1, "l2_scale": 2, "scale l2": 2, "alert img": 1, "invalid": 1}.items():
        page.get_by_role("searchbox").fill(words)
        assert page.locator("tbody tr:visible").count() == found
    page.locator("tbody a:visible").click()
    page.go_back()
    page.wait_for_function(
        "() => !document.querySelector('input').value === !document.querySelector('tr[hidden]')"
    )


def test_the_table_fits_a_laptop_and_its_header_stays_in_view(page):
    page.set_viewport_size({"width": 1280, "height": 200})
    page.evaluate("document.querySelector('tbody tr:nth-child(3)').scrollIntoView()")
    last = page.locator("thead th").last.bounding_box()
    assert last["x"] + last["width"] <= 1280
    assert abs(last["y"]) < 2
