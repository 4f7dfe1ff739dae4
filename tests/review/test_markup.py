from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from grader.files.notebooks import Cell
from grader.review.web.cells import shown
from grader.review.web.markup import from_markdown
from tests.review.homework import PNG

PIECES = [
    *("<script>a</script>", "<svg onload=a>", "<img src=x onerror=a>", "<iframe src=/>", "<style>*{}</style>"),
    *("[a](javascript:a)", "<a href='/undo'>", "![a](http://example.org/a.png)", "<form>", "<math><mtext>"),
    *("<p id=answer class=card style=a data-key=KeyF>", "$", "$$", r"\text{", r"\href{javascript:a}{a}", "}", "`", "\n\n"),
]  # fmt: skip
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["stream", "error", "<b>", PNG]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["output_type", "text", "data", "image/png", "text/html", "ename", "evalue"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=8,
)


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_no_markdown_can_run_load_or_pose_as_part_of_the_app(pieces):
    for tag in BeautifulSoup(from_markdown("".join(pieces)), "html.parser").find_all():
        assert tag.name not in ("script", "svg", "iframe", "style", "form")
        assert not {"onload", "onerror", "id", "class", "style", "data-key", "src", "href"} & set(tag.attrs)


@given(JSON, JSON)
def test_outputs_and_attachments_of_any_shape_are_shown_or_passed_over(outputs, attachments):
    assert all(
        each.picture[:11] in ("", "data:image/")
        for each in shown(Cell(1, "x", saved={"outputs": [outputs]})).saved
    )
    assert shown(Cell(1, "a", kind="markdown", saved={"attachments": attachments})).html == "<p>a</p>\n"


def test_pictures_in_a_text_cell_are_shown():
    source = f"![a](attachment:мой.png) ![b](data:image/png;base64,{PNG})"
    cell = Cell(1, source, kind="markdown", saved={"attachments": {"мой.png": {"image/png": PNG}}})
    assert shown(cell).html.count(f'src="data:image/png;base64,{PNG}"') == 2


def test_a_formula_that_cannot_be_converted_is_shown_as_typed():
    formulas = [r"\left( x<", r"\def\a{\a\a}\a"]
    page = BeautifulSoup(from_markdown(" ".join(f"${each}$" for each in formulas)), "html.parser")
    assert [each.get_text() for each in page.find_all("code")] == formulas
