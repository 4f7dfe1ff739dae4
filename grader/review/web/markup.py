"""Turn a notebook's Markdown, maths and HTML into HTML in which nothing can run, load or pose as part of the app.

A short text can take these functions minutes and gigabytes, so the app calls them through `bounded`.
"""

import posixpath
import re
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token

from grader.review.web import formulas

PICTURE = re.compile(r"data:image/(?:png|jpe?g|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]+")
TAGS = nh3.ALLOWED_TAGS - {"area", "map", "nav", "aside", "header", "footer"} | {"tfoot", "font", "big"}
ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt", "width"},
    "ol": {"start"},
    **{tag: {"colspan", "rowspan"} for tag in ("td", "th")},
}
# A comment, or a known tag whose attributes have values. "depth<max and score>0.5" and "a<b and c>d" hold neither.
TAG_OR_BRACKET = re.compile(
    rf"""<!--.*?-->|</?(?:{"|".join(TAGS)})(?:\s+(?:[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+)|open))*\s*/?>|<""",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class SafeHtml:
    html: str
    # How many of its characters are pictures.
    picture_size: int
    # The addresses of the pictures that it could not show.
    missing: Sequence[str]


def from_markdown(source: str, files: Mapping[str, str]) -> SafeHtml:
    """Render Markdown. `files` are the pictures that it may name, each as a data URL."""
    pictures, key = dict(files), secrets.token_hex(8)
    typed: dict[str, str] = {}
    typeset: dict[str, str] = {}

    def set_aside(found: re.Match[str]) -> str:
        if (html := formulas.formula_of(found)) is None:
            return found[0]
        name = f"f{key}n{len(typed)}x"
        typed[name], typeset[name] = found[0], html
        return name

    def put_back(text: str, parts: Mapping[str, str]) -> str:
        return re.sub(rf"f{key}n\d+x", lambda found: parts[found[0]], text)

    source = formulas.CODE_OR_FORMULA.sub(set_aside, _without_pictures(source, pictures))
    # A formula's tags must not land inside an attribute.
    safe = _cleaned(_markdown().render(source), pictures, lambda value: put_back(value, typed))
    return SafeHtml(put_back(safe.html, typeset), safe.picture_size, safe.missing)


def from_html(source: str) -> SafeHtml:
    """Return the safe part of some HTML."""
    pictures: dict[str, str] = {}
    return _cleaned(_without_pictures(source, pictures), pictures)


def _without_pictures(source: str, pictures: dict[str, str]) -> str:
    """Move the pictures that Colab puts in the text into `pictures`. Their size would slow the parser."""

    def set_aside(found: re.Match[str]) -> str:
        pictures[name := f"inline-{len(pictures)}"] = found[0]
        return f"attachment:{name}"

    return PICTURE.sub(set_aside, source)


def _cleaned(html: str, pictures: Mapping[str, str], as_typed: Callable[[str], str] = str) -> SafeHtml:
    """Keep only the allowed tags and attributes, and put the pictures back."""
    used: dict[str, str] = {}
    missing = []

    def filtered(tag: str, attribute: str, value: str) -> str | None:
        value = as_typed(value)
        if attribute != "src":
            return value if attribute != "href" or value.lower().startswith(("https://", "http://")) else None
        address = unquote(value).removeprefix("attachment:")
        name = posixpath.normpath(address.replace("\\", "/"))
        if not pictures.get(name):
            missing.append(address)
        elif name not in used:
            # Once each, so that a short text cannot repeat a large picture without end.
            return used.setdefault(name, pictures[name])
        return None

    safe = nh3.clean(
        html,
        tags=TAGS,
        attributes=ATTRIBUTES,
        attribute_filter=filtered,
        url_schemes={"http", "https", "attachment"},
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )
    return SafeHtml(safe, sum(map(len, used.values())), missing)


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for rule in ("html_inline", "html_block"):
        parser.add_render_rule(rule, _only_real_tags)
    return parser


def _only_real_tags(renderer: object, tokens: Sequence[Token], at: int, *settings: Any) -> str:
    """Render raw HTML so that whatever only looks like a tag stays text."""
    return TAG_OR_BRACKET.sub(lambda found: "&lt;" if found[0] == "<" else found[0], tokens[at].content)
