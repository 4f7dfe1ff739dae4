"""Turn a notebook's Markdown, maths and HTML into HTML in which nothing can run, load or pose as part of the app."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import unquote

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

# In characters, without pictures. Longer text is shown as it was typed.
LONGEST_MARKUP, LONGEST_FORMULA = 200_000, 5000
PICTURE = re.compile(r"data:image/(?:png|jpe?g|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]+")
# Macros are refused, since each can double the length of a formula.
MACRO = re.compile(r"\\(?:[a-z]*def|[a-z]*newcommand|[a-z]*newenvironment|DeclareMathOperator)(?![a-z])")
MATHS_TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "ms", "mtext", "mspace", "mfrac", "msqrt", "mroot", "mstyle"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd", "mpadded"),
    *("mphantom", "menclose"),
}
MATHS_ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "stretchy", "fence", "form", "accent"),
    *("linethickness", "columnalign", "movablelimits", "minsize", "maxsize"),
}
TAGS = nh3.ALLOWED_TAGS - {"area", "map", "nav", "aside", "header", "footer"} | MATHS_TAGS | {"tfoot"}
ATTRIBUTES = {
    "a": {"href"},
    "img": {"src", "alt", "width"},
    "ol": {"start"},
    **{tag: {"colspan", "rowspan"} for tag in ("td", "th")},
    **dict.fromkeys(MATHS_TAGS, MATHS_ATTRIBUTES),
    "mspace": {"width", "linebreak"},
}


def from_markdown(source: str, attachments: Mapping[str, str] | None = None) -> Markup:
    """Render Markdown as safe HTML. `attachments` are the cell's pictures by name, each as a data URL."""
    pictures = {f"attachment:{name}": url for name, url in (attachments or {}).items()}
    source = _without_pictures(source, pictures)
    if len(source) > LONGEST_MARKUP:
        return Markup("<pre>{}</pre>").format(source)
    return _cleaned(_markdown().render(source), pictures)


def from_html(source: str) -> Markup:
    """Return the safe part of some HTML, or nothing if it is too long."""
    pictures: dict[str, str] = {}
    source = _without_pictures(source, pictures)
    return _cleaned(source, pictures) if len(source) <= LONGEST_MARKUP else Markup()


def _without_pictures(source: str, pictures: dict[str, str]) -> str:
    """Move the pictures that Colab puts in the text into `pictures`. Their size would slow the parser."""

    def set_aside(found: re.Match[str]) -> str:
        pictures[name := f"attachment:inline-{len(pictures)}"] = found[0]
        return name

    return PICTURE.sub(set_aside, source)


def _cleaned(html: str, pictures: Mapping[str, str]) -> Markup:
    """Keep only the allowed tags and attributes, and put the pictures back."""
    unused = dict(pictures)

    def address(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "src":
            # Once each, so that a short text cannot repeat a large picture without end.
            return unused.pop(unquote(value), None)
        return value if attribute != "href" or value.lower().startswith(("https://", "http://")) else None

    return Markup(
        nh3.clean(
            html,
            tags=TAGS,
            attributes=ATTRIBUTES,
            attribute_filter=address,
            url_schemes={"http", "https", "attachment"},
            set_tag_attribute_values={"a": {"target": "_blank"}},
        )
    )


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, double_inline=True, allow_labels=False, renderer=_formula)
    return parser.use(amsmath_plugin, renderer=lambda source: _formula(source, {"display_mode": True}))


def _formula(source: str, options: Mapping[str, Any]) -> str:
    """Convert LaTeX to MathML. A formula that cannot be converted is shown as it was typed."""
    typed = f"<code>{escape(source)}</code>"
    if len(source) > LONGEST_FORMULA or MACRO.search(source):
        return typed
    try:
        return convert(source, display="block" if options["display_mode"] else "inline")
    except Exception:
        return typed
