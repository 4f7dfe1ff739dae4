import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.files.notebooks import Cell
from grader.review.web import bounded
from grader.review.web.cells import TOO_COMPLEX, shown
from grader.review.web.markup import from_markdown
from tests.review.homework import PNG

PIECES = [
    *("<script>a</script>", "<svg onload=a>", "<img src=x onerror=a>", "<iframe src=/>", "<style>*{}</style>"),
    *("[a](javascript:a)", "<a href='/undo'>", "![a](http://example.org/a.png)", "<form>", "<math><mtext>"),
    *("<p id=answer class=card style=a data-key=KeyF>", "$", "$$", r"\text{", r"\href{javascript:a}{a}", "}", "`", "\n\n"),
    *("<img alt='", "'>", r"$\color{red}\text{' onload='a}$"),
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


def page_of(source):
    return BeautifulSoup(from_markdown(source, {}).html, "html.parser")


def text_cell(source, **saved):
    return Cell(1, source, kind="markdown", saved=saved)


@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_no_markdown_can_run_load_or_pose_as_part_of_the_app(pieces):
    for tag in page_of("".join(pieces)).find_all():
        assert tag.name not in ("script", "svg", "iframe", "style", "form")
        assert not {"onload", "onerror", "id", "class", "data-key", "src", "href"} & set(tag.attrs)
        assert "style" not in tag.attrs or tag.find_parent("math")


@settings(deadline=None)
@given(JSON, JSON)
def test_outputs_and_attachments_of_any_shape_are_shown_or_passed_over(outputs, attachments):
    code, text = shown([Cell(1, "x", saved={"outputs": [outputs]}), text_cell("a", attachments=attachments)])
    assert all(each.picture[:11] in ("", "data:image/") for each in code.saved)
    assert text.html == "<p>a</p>\n"


def test_pictures_in_a_text_cell_are_shown_or_else_named():
    source = f"![a](attachment:мой.png) ![b](data:image/png;base64,{PNG}) ![c](lost.png) ![d](https://example.org/d.png)"
    [cell] = shown([text_cell(source, attachments={"мой.png": {"image/png": PNG}})])
    assert cell.html.count(f'src="data:image/png;base64,{PNG}"') == 2
    assert str(cell.remark) == "These files cannot be shown here: lost.png, https://example.org/d.png."


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("depth<max and score>0.5", "depth<max and score>0.5"),
        ("if a<b and c>d, use List<int>", "if a<b and c>d, use List<int>"),
        ("<div>\ndepth<max and <b>score</b>>0.5\n</div>", "depth<max and score>0.5"),
        ("a <style> tag, and more", "a <style> tag, and more"),
        ("<font color=red>red</font><!-- unseen -->", "red"),
        ("`$a$` costs \\$5 or \\$6", "$a$ costs $5 or $6"),
        ("```\n$a$\n\n$b$\n```", "$a$\n\n$b$"),
        (r"$\left( x<$ and $\unknown{a}$", r"$\left( x<$ and $\unknown{a}$"),
    ],
)
def test_no_words_are_lost(source, words):
    assert page_of(source).get_text().strip() == words


@pytest.mark.parametrize(
    ("source", "rows"),
    [
        (r"$$\begin{aligned} a &= b \\ &= c \end{aligned}$$", ["a=b", "=c"]),
        ("So\n$$\n\\begin{split} a &= b \\\\\n\n- c &= d \\end{split}\n$$", ["a=b", "−c=d"]),
        (r"\begin{eqnarray*} a &=& b \\ c &=& d \tag{1} \end{eqnarray*}", ["a=b", "c=d(1)"]),
        (r"$\begin{cases} 1 & \text{if $x$ is max_depth} \\ 0 & \mbox{иначе} \end{cases}$", ["1ifxismax_depth", "0иначе"]),
        ("a|b\n-|-\n$|x|$|$\\begin{pmatrix} 1 & 2 \\\\ 3 & 4 \\end{pmatrix}$", ["12", "34"]),
        (r"<center>$$\Large a \\ b$$</center>", ["a", "b"]),
        (r"$$\newcommand{\w}{x} \w \newline \w^2$$", ["x", "x2"]),
    ],
)  # fmt: skip
def test_a_formula_keeps_its_rows(source, rows):
    innermost = page_of(source).select("mtr:not(:has(mtr))")
    assert ["".join(each.get_text().split()) for each in innermost] == rows


def test_a_text_that_blows_up_is_shown_as_typed_and_the_next_cell_is_formatted():
    long_link = "[a]: http://example.org/" + "x" * 50_000 + "\n\n" + "[a] " * 12_000
    reopened_tags = "".join(f"<p><b id={at}>" for at in range(200)) + "<p>x" * 1000
    doubling_macro = r"$\def\a#1{\a{#1#1}}\a{x}$"
    for source in (long_link, reopened_tags, doubling_macro):
        large, small = shown([text_cell(source), text_cell("*a*")])
        assert len(large.html) < 3 * len(source) + 100
        assert small.html == "<p><em>a</em></p>\n"


def test_many_slow_cells_share_one_limit(monkeypatch):
    monkeypatch.setattr(bounded, "PAGE_SECONDS", 0.2)
    cells = shown([text_cell("*a* " * 3000)] * 200)
    assert cells[-1].remark == TOO_COMPLEX and "*a* *a*" in cells[-1].html
